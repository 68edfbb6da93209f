//! Boundary conditions, thermal strain, plane stress, axisymmetry and contact, in SI units, against closed forms.

use std::f64::consts::PI;

use quadrille::fem::solve::Solver;
use quadrille::fem::{FunctionSpace, Integration, Mesh};
use quadrille::field::{Normal, Position, Value, VectorGrad};
use quadrille::gallery::*;
use quadrille::nalgebra::{Matrix3, Vector2, Vector3};
use quadrille::{Backend, Cell, Operator, Shared, Vector};

use crate::harness::{Outcome, assert_close, assert_refused};

const STEEL: Elastic = Elastic { young: 210e9, poisson: 0.3 };
const EXPANSION: Expansion = Expansion { coefficient: 12e-6, reference: 293.0 };
const SIGMA: f64 = 5.670374419e-8;

/// A space on a box of quadrilaterals or hexahedra.
fn on_box(
    divisions: &[usize],
    lower: &[f64],
    upper: &[f64],
    order: usize,
) -> Outcome<FunctionSpace> {
    let cell = if divisions.len() == 2 { Cell::Quadrilateral } else { Cell::Hexahedron };
    let mesh = Mesh::cuboid(cell, divisions, lower, upper)?;
    Ok(FunctionSpace::h1(&Backend::new("/cpu/self")?, &mesh, order)?)
}

/// Displacements that slide along the lower face of each direction.
fn on_rollers(space: FunctionSpace) -> Outcome<FunctionSpace> {
    let dimension = space.mesh().dimension();
    let mut space = space.with_components(dimension)?;
    for (component, face) in ["xmin", "ymin", "zmin"].into_iter().take(dimension).enumerate() {
        space = space.with_fixed_component([face], component)?;
    }
    Ok(space)
}

fn solve(space: &FunctionSpace, terms: &[Operator]) -> Outcome<(Operator, Vector)> {
    let residual = Operator::sum(terms)?;
    let u = Solver::new(&residual, space).solve()?;
    Ok((residual, u))
}

fn at(space: &FunctionSpace, u: &Vector, point: &[f64]) -> Outcome<Vec<f64>> {
    Ok(space.probe([point])?.values(u)?)
}

#[test]
fn a_slab_loses_its_heat_by_convection_or_radiation() -> Outcome {
    let space = &on_box(&[4, 1], &[0.0, 0.0], &[0.1, 0.05], 1)?;
    let flux = 2e4;
    let inflow = load::on(&space.on_faces("xmin")?, &-flux)?;
    let face = &space.on_faces("xmax")?;
    let cases = [
        (robin::on(face, &Film { coefficient: 50.0, ambient: 300.0 })?, 300.0 + flux / 50.0),
        (
            radiation::on(face, &GreyBody { emissivity: 0.8, ambient: 300.0 })?,
            (300.0_f64.powi(4) + flux / (0.8 * SIGMA)).powf(0.25),
        ),
    ];
    for (loss, outside) in cases {
        let residual = Operator::sum([&conduction::on::<2>(space, &45.0)?, &inflow, &loss])?;
        let t = Solver::new(&residual, space).solve_from(&space.interpolate(|_| 300.0)?)?;
        assert_close(&at(space, &t, &[0.1, 0.02])?, &[outside], 1e-9);
        assert_close(&at(space, &t, &[0.0, 0.02])?, &[outside + flux * 0.1 / 45.0], 1e-9);
    }
    Ok(())
}

#[test]
fn radiation_rises_with_the_temperature_even_below_zero() {
    let surface = &GreyBody { emissivity: 1.0, ambient: 300.0 };
    let flux = [-400.0, -300.0, 0.0, 300.0].map(|t| radiation(Value(t), surface).0);
    assert!(flux.is_sorted() && flux[1] < 0.0 && flux[3] == 0.0);
}

#[test]
fn a_heated_wire_has_a_parabolic_profile() -> Outcome {
    let radius = 2e-3;
    let source = 5e7;
    let space = &on_box(&[2, 1], &[0.0, 0.0], &[radius, 0.01], 2)?;
    let face = &space.on_faces("xmax")?;
    let flux = source * radius / 2.0;
    let cases = [
        (
            axisymmetric_robin::on(face, &Film { coefficient: 500.0, ambient: 300.0 })?,
            300.0 + flux / 500.0,
        ),
        (
            axisymmetric_radiation::on(face, &GreyBody { emissivity: 0.5, ambient: 300.0 })?,
            (300.0_f64.powi(4) + flux / (0.5 * SIGMA)).powf(0.25),
        ),
    ];
    for (loss, outside) in cases {
        let body =
            [axisymmetric_conduction::on(space, &15.0)?, axisymmetric_load::on(space, &-source)?];
        let residual = Operator::sum(body.iter().chain([&loss]))?;
        let t = Solver::new(&residual, space).solve_from(&space.interpolate(|_| 300.0)?)?;
        let centre = outside + source * radius * radius / (4.0 * 15.0);
        assert_close(&at(space, &t, &[0.0, 0.004])?, &[centre], 1e-9);
    }
    let one = space.interpolate(|_| 1.0)?;
    let volume = axisymmetric_mass::on(space)?.applied(&one)?.dot(&one)?;
    assert_close(&[volume], &[PI * radius * radius * 0.01], 1e-13);
    Ok(())
}

#[test]
fn a_cross_section_beyond_the_axis_is_refused() -> Outcome {
    let space = &on_box(&[2, 1], &[-1.0, 0.0], &[1.0, 1.0], 1)?;
    let applied = axisymmetric_conduction::on(space, &1.0)?.applied(&space.zeros()?);
    assert_refused(applied, &["the radius is -8.87", "move the mesh"]);
    Ok(())
}

/// In plane strain, under a pressure inside.
#[test]
fn a_thick_cylinder_is_lames() -> Outcome {
    let [a, b, p] = [0.1, 0.2, 1e8];
    let space = on_box(&[8, 1], &[a, 0.0], &[b, 0.05], 5)?.with_components(2)?;
    let space = &space.with_fixed_component(["ymin", "ymax"], 1)?;
    let inside = axisymmetric_pressure::on(&space.on_faces("xmin")?, &p)?;
    let (residual, u) = solve(space, &[axisymmetric_elasticity::on(space, &STEEL)?, inside])?;
    let mean = p * a * a / (b * b - a * a);
    for r in [a, 0.13, b] {
        let expected = 1.3 / STEEL.young * mean * (0.4 * r + b * b / r);
        assert_close(&at(space, &u, &[r, 0.02])?, &[expected, 0.0], 1e-8);
    }
    // The axial stress is ν (σ_rr + σ_θθ).
    let force = space.reaction(&residual, &u, "ymax")?[1];
    assert_close(&[force], &[0.6 * mean * PI * (b * b - a * a)], 1e-8);
    Ok(())
}

#[test]
fn a_rod_in_tension_narrows_by_poissons_ratio() -> Outcome {
    let strain = 1e8 / STEEL.young;
    let expected = [-0.3 * strain * 0.01, strain * 0.1];
    let traction = Vector2::new(0.0, -1e8);
    let space = &on_rollers(on_box(&[2, 2], &[0.0, 0.0], &[0.01, 0.1], 2)?)?;
    let pull = vector_load::on::<2>(&space.on_faces("ymax")?, &traction)?;
    let (_, u) = solve(space, &[plane_stress::on(space, &STEEL)?, pull])?;
    assert_close(&at(space, &u, &[0.01, 0.1])?, &expected, 1e-9);

    // This rule has points on the axis.
    let space = &space.clone().with_integration(Integration::Lobatto(4))?;
    let pull = axisymmetric_vector_load::on(&space.on_faces("ymax")?, &traction)?;
    let (_, u) = solve(space, &[axisymmetric_elasticity::on(space, &STEEL)?, pull])?;
    assert_close(&at(space, &u, &[0.01, 0.1])?, &expected, 1e-9);
    Ok(())
}

#[test]
fn a_free_body_expands_with_its_temperature() -> Outcome {
    let strain = 100.0 * EXPANSION.coefficient;
    let corner = [0.3, 0.2, 0.1];
    for case in ["solid", "plane strain", "plane stress", "revolved"] {
        let dimension = if case == "solid" { 3 } else { 2 };
        let corner = &corner[..dimension];
        let heat = on_box(&[2; 3][..dimension], &[0.0; 3][..dimension], corner, 1)?;
        let temperature = &heat.field(&Shared::new(heat.interpolate(|_| 393.0)?));
        let out = &on_rollers(heat)?;
        let backend = out.backend();
        let material = &STEEL;
        let expansion = &EXPANSION;
        let terms = match case {
            "solid" => [
                linear_elasticity::on::<3>(out, material)?,
                Operator::new(
                    backend,
                    thermal_strain::Fields::<3> { temperature, material, expansion, out },
                )?,
            ],
            "plane strain" => [
                linear_elasticity::on::<2>(out, material)?,
                Operator::new(
                    backend,
                    thermal_strain::Fields::<2> { temperature, material, expansion, out },
                )?,
            ],
            "plane stress" => [
                plane_stress::on(out, material)?,
                Operator::new(
                    backend,
                    plane_stress_thermal_strain::Fields { temperature, material, expansion, out },
                )?,
            ],
            _ => [
                axisymmetric_elasticity::on(out, material)?,
                Operator::new(
                    backend,
                    axisymmetric_thermal_strain::Fields {
                        temperature,
                        x: out,
                        material,
                        expansion,
                        out,
                    },
                )?,
            ],
        };
        // What cannot go along the third direction goes into the other two.
        let strain = if case == "plane strain" { 1.3 * strain } else { strain };
        let expected: Vec<_> = corner.iter().map(|x| strain * x).collect();
        assert_close(&at(out, &solve(out, &terms)?.1, corner)?, &expected, 1e-9);
    }
    Ok(())
}

#[test]
fn a_follower_pressure_acts_on_the_deformed_faces() -> Outcome {
    let gradient = Matrix3::new(0.2, -0.7, 0.1, 0.5, -0.1, 0.3, 0.0, 0.4, 0.6);
    let f = Matrix3::identity() + gradient;
    let found = follower_pressure(VectorGrad(gradient), Normal(Vector3::z()), &3.0).0;
    assert_close(found.as_slice(), (3.0 * f.column(0).cross(&f.column(1))).as_slice(), 1e-14);

    // The Cauchy stress of a neo-Hookean body at the uniform stretch s is −p I.
    let rubber = Elastic { young: 1e6, poisson: 0.3 };
    let stretch: f64 = 0.9;
    for dimension in [2, 3] {
        let j = stretch.powi(dimension as i32);
        let p = -(rubber.mu() * (stretch * stretch - 1.0) + rubber.lambda() * j.ln()) / j;
        let corner = &[0.1; 3][..dimension];
        let space = &on_rollers(on_box(&[2; 3][..dimension], &[0.0; 3][..dimension], corner, 1)?)?;
        let faces = &space.on_boundary()?;
        let terms = match dimension {
            2 => [neo_hookean::on::<2>(space, &rubber)?, follower_pressure::on::<2>(faces, &p)?],
            _ => [neo_hookean::on::<3>(space, &rubber)?, follower_pressure::on::<3>(faces, &p)?],
        };
        assert_close(&at(space, &solve(space, &terms)?.1, corner)?, &[-0.01; 3][..dimension], 1e-9);
    }
    Ok(())
}

#[test]
fn a_block_that_is_pressed_on_a_plane_sinks_by_its_pressure() -> Outcome {
    let [p, stiffness] = [1e7, 1e14];
    let space = on_box(&[2, 2], &[0.0, 0.0], &[0.2, 0.1], 2)?.with_components(2)?;
    let space = &space.with_fixed_component(["xmin"], 0)?;
    let top = &space.on_faces("ymax")?;
    let all = &space.on_boundary()?;
    let floor = Obstacle::plane([5.0, 0.0], [0.0, 2.0]);
    let flat = [
        plane_stress::on(space, &STEEL)?,
        pressure::on::<2>(top, &p)?,
        rigid_contact::on::<2>(all, &floor, &stiffness)?,
    ];
    let revolved = [
        axisymmetric_elasticity::on(space, &STEEL)?,
        axisymmetric_pressure::on(top, &p)?,
        axisymmetric_rigid_contact::on(all, &floor, &stiffness)?,
    ];
    let strain = p / STEEL.young;
    for terms in [flat, revolved] {
        let expected = [0.3 * strain * 0.2, -p / stiffness - strain * 0.1];
        assert_close(&at(space, &solve(space, &terms)?.1, &[0.2, 0.1])?, &expected, 1e-9);
    }
    Ok(())
}

#[test]
fn a_sphere_pushes_along_its_radius() {
    let centre = Vector3::new(1.0, 2.0, 3.0);
    let direction = Vector3::new(0.48, 0.6, 0.64);
    let term = |radius: f64, distance: f64| {
        let obstacle = Obstacle::sphere(centre.into(), radius);
        let moved = Vector3::new(0.25, 0.0, 0.0);
        rigid_contact(
            Value(moved),
            Position(centre + distance * direction - moved),
            &obstacle,
            &10.0,
        )
        .0
    };
    assert_close(term(2.0, 1.5).as_slice(), (-5.0 * direction).as_slice(), 1e-14);
    assert_close(term(-2.0, 2.5).as_slice(), (5.0 * direction).as_slice(), 1e-14);
    assert_eq!([term(2.0, 2.5), term(-2.0, 1.5), term(-2.0, 0.0)], [Vector3::zeros(); 3]);
}

/// Hertz's force for a sphere that sinks by δ into a half-space is 4/3 E / (1 − ν²) √(R δ³).
#[test]
fn a_ball_indents_a_large_body_as_hertz_found() -> Outcome {
    let [radius, depth] = [0.01, 1e-6];
    // The cells grow from the axis and the surface, out to 1000 radii of the contact.
    let grade = |s: f64| 1e-4 * (s * 1001.0_f64.ln()).exp_m1();
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 30)?;
    let graded = mesh.coordinates().iter().map(|&s| grade(s));
    let mesh = mesh.with_coordinates(&Vec::from_iter(graded))?;
    let space = FunctionSpace::h1(&Backend::new("/cpu/self")?, &mesh, 2)?.with_components(2)?;
    let space = &space.with_fixed(["ymax"])?.with_fixed_component(["xmin"], 0)?;
    let ball = Obstacle::sphere([0.0, depth - radius], radius);
    let contact = axisymmetric_rigid_contact::on(&space.on_faces("ymin")?, &ball, &1e18)?;
    let (residual, u) = solve(space, &[axisymmetric_elasticity::on(space, &STEEL)?, contact])?;
    let force = -space.reaction(&residual, &u, "ymax")?[1];
    let expected = 4.0 / 3.0 * STEEL.young / 0.91 * (radius * depth.powi(3)).sqrt();
    assert_close(&[force], &[expected], 1e-2);
    Ok(())
}
