//! Physical quantities: in cells, on faces, on surfaces and at scattered points.

use quadrille::Factors;
use quadrille::fem::{FunctionSpace, Integration, Mesh};
use quadrille::nalgebra::{Vector3, Vector4};

use super::*;
use crate::meshes::{mixed_solid, scrambled_box};

/// A map of the unit cube that keeps its cells valid.
fn warped([a, b, c]: [f64; 3], amount: f64) -> [f64; 3] {
    [a + amount * b * c, b + amount * (a * a - c), c - amount * a * b]
}

fn warp(space: &FunctionSpace, amount: f64) -> Outcome {
    for x in space.coordinates().write()?.read_write()?.as_chunks_mut().0 {
        *x = warped(*x, amount);
    }
    Ok(())
}

#[qfunction]
fn inside(u: Grad<3>) -> Value<Vector4<f64>> {
    Value(Vector4::new(3.0, u.0[0], u.0[1], u.0[2]))
}

/// For a linear u, `∇u · x` is u itself, which takes the volume gradient on a face.
#[qfunction]
fn through_faces(u: Grad<3>, at: (Position<3>, Normal<3>)) -> Value<Vector4<f64>> {
    let x = at.0.0;
    let n = at.1.0;
    let flux = n * u.0.dot(&x);
    Value(Vector4::new(x.dot(&n), flux[0], flux[1], flux[2]))
}

pub fn the_divergence_theorem_holds_on_every_shape(backend: &Backend) -> Outcome {
    // A GPU compiles a kernel for each local face of each shape, so one shape is enough there.
    let mut meshes = vec![scrambled_box(Cell::Hexahedron, 2)?];
    if backend.resource().starts_with("/cpu") {
        meshes.extend([mixed_solid()?, scrambled_box(Cell::Tetrahedron, 2)?]);
    }
    for mesh in meshes {
        let space = FunctionSpace::h1(backend, &mesh, 1)?;
        let linear = |[x, y, z]: [f64; 3]| 2.0 * x - y + 0.5 * z;
        let u = Shared::new(space.interpolate(|x| linear(warped(x, 0.1)))?);
        warp(&space, 0.1)?;
        let cells = space.space();
        let faces = &space.on_boundary()?;
        let volume = Operator::new(
            backend,
            inside::Fields { u: &cells.field(&u), out: &cells.constants(4)? },
        )?
        .evaluate()?;
        let fields =
            through_faces::Fields { u: &faces.field(&u), at: faces, out: &faces.constants(4)? };
        assert_close(&Operator::new(backend, fields)?.evaluate()?.read()?, &volume.read()?, 1e-13);
        let volume = volume.read()?;
        assert_close(&volume, &[3.0, 2.0, -1.0, 0.5].map(|factor| factor * volume[0] / 3.0), 1e-13);
    }
    Ok(())
}

pub fn a_moved_mesh_is_seen_whatever_is_stored(backend: &Backend) -> Outcome {
    let oracle = Backend::new("/cpu/self/ref")?;
    // Mass on hexahedra has a way of its own to the determinant.
    for (cell, is_mass) in
        [(Cell::Hexahedron, false), (Cell::Hexahedron, true), (Cell::Tetrahedron, false)]
    {
        let mesh = scrambled_box(cell, 2)?;
        let s = &FunctionSpace::h1(backend, &mesh, 2)?;
        let plain = &FunctionSpace::h1(&oracle, &mesh, 2)?;
        let on = |u: &FunctionSpace| match is_mass {
            true => Operator::new(u.backend(), mass::Fields { u, out: u }),
            false => Operator::new(u.backend(), laplace::Fields::<3> { u, out: u }),
        };
        let expected = on(plain)?;
        let make = |factors| on(s).map(|op| op.with_factors(factors));
        let operators = [make(Factors::Stored)?, make(Factors::Recomputed)?, make(Factors::Auto)?];
        for amount in [0.0, 0.1] {
            for space in [s, plain] {
                warp(space, amount)?;
            }
            let expected = expected.applied(&seeded(&oracle, s.len(), 1)?)?;
            for operator in &operators {
                assert_close(
                    &operator.applied(&seeded(backend, s.len(), 1)?)?.read()?,
                    &expected.read()?,
                    1e-12,
                );
            }
        }
    }
    Ok(())
}

/// A negative scale turns every cell inside out.
pub fn mirrored_tiny_and_huge_cells_scale_as_they_should(backend: &Backend) -> Outcome {
    let s = &FunctionSpace::h1(backend, &scrambled_box(Cell::Hexahedron, 2)?, 2)?;
    warp(s, 0.1)?;
    let x = seeded(backend, s.len(), 1)?;
    let original = s.coordinates().read()?.try_clone()?;
    for factors in [Factors::Stored, Factors::Recomputed] {
        let operators = [
            (3, Operator::new(backend, mass::Fields { u: s, out: s })?),
            (1, Operator::new(backend, laplace::Fields::<3> { u: s, out: s })?),
        ];
        for (power, operator) in operators {
            let operator = operator.with_factors(factors);
            let at = |scale: f64| -> Outcome<Vec<f64>> {
                s.coordinates().write()?.axpby(scale, &original, 0.0)?;
                let y = operator.applied(&x)?.to_vec()?;
                Ok(y.iter().map(|y| y / scale.abs().powi(power)).collect())
            };
            let expected = at(1.0)?;
            for scale in [-1.0, 1e-60, -1e-60, 1e60] {
                assert_close(&at(scale)?, &expected, 1e-13);
            }
        }
    }
    Ok(())
}

pub fn affine_cells_are_noticed_until_they_bend(backend: &Backend) -> Outcome {
    let s = &FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Hexahedron, 6)?, 1)?
        .with_integration(Integration::Gauss(8))?;
    let make = || Operator::new(backend, laplace::Fields::<3> { u: s, out: s });
    let auto = make()?;
    let stored = make()?.with_factors(Factors::Stored);
    let x = seeded(backend, s.len(), 1)?;
    let is_planned = !backend.device().profile().runs_plain_functions;
    for (stretch, bend) in [(1.0, 0.0), (2.0, 0.0), (1.0, 1e-9), (1.0, 0.1)] {
        s.coordinates().write()?.scale(stretch)?;
        warp(s, bend)?;
        assert_close(&auto.applied(&x)?.read()?, &stored.applied(&x)?.read()?, 1e-12);
        assert_eq!(
            auto.to_string().contains("reads 6 stored values an element"),
            is_planned && bend == 0.0,
            "{auto}"
        );
    }
    Ok(())
}

#[qfunction]
fn on_surface(u: Grad<3>, n: Normal<3>) -> Value<[Vector3<f64>; 2]> {
    Value([n.0, u.0])
}

pub fn a_surface_has_an_area_a_normal_and_a_tangential_gradient(backend: &Backend) -> Outcome {
    // A triangle of area √2 in the plane y = z, and the function u = y on it.
    let element = Element::lagrange(Cell::Triangle, 1)?;
    let rule = Quadrature::exact_to(Cell::Triangle, 2)?;
    let corners =
        Shared::new(Vector::from_slice(backend, &[0.0, 0.0, 0.0, 2.0, 0.0, 0.0, 0.0, 1.0, 1.0])?);
    let geometry = Geometry::new(
        &corners,
        Restriction::new([0, 1, 2], 3, Layout::interleaved(3, 3))?,
        element.clone(),
    )?;
    let space = Space::new(Restriction::elementwise(1, 3, 1)?, Basis::new(&element, &rule)?)?
        .with_geometry(&geometry)?;
    let u = Shared::new(Vector::from_slice(backend, &[0.0, 0.0, 1.0])?);
    let fields = on_surface::Fields { u: &space.field(&u), n: &space, out: &space.constants(6)? };
    let half = 0.5_f64.sqrt();
    assert_close(
        &Operator::new(backend, fields)?.evaluate()?.read()?,
        &[0.0, -1.0, 1.0, 0.0, half, half],
        1e-14,
    );
    Ok(())
}

#[qfunction]
fn sample(u: (Value, Grad<2>), x: Position<2>) -> Stored<[f64; 5]> {
    Stored([x.0[0], x.0[1], u.0.0, u.1.0[0], u.1.0[1]])
}

#[qfunction]
fn pick(u: Value) -> Stored<f64> {
    Stored(u.0)
}

pub fn evaluation_at_points_reproduces_polynomials(backend: &Backend) -> Outcome {
    for cell in [Cell::Quadrilateral, Cell::Triangle] {
        let space = FunctionSpace::h1(backend, &scrambled_box(cell, 2)?, 3)?;
        let mut rng = fastrand::Rng::with_seed(3);
        let places: Vec<_> =
            (0..11).map(|_| (rng.usize(..4), [0.5 * rng.f64(), 0.5 * rng.f64(), 0.0])).collect();
        let points = &space.space().at_points(&places)?;
        let operator = Operator::new(
            backend,
            sample::Fields { u: points, x: points, out: &points.point_values(5)? },
        )?;
        for found in operator
            .applied(&space.interpolate(|x| x[0] * x[0] * x[1] - x[1].powi(3))?)?
            .read()?
            .chunks(5)
        {
            let x = found[0];
            let y = found[1];
            assert_close(
                &[&found[2..], &[1.0]].concat(),
                &[x * x * y - y.powi(3), 2.0 * x * y, x * x - 3.0 * y * y, 1.0],
                1e-12,
            );
        }
        // Depositing at the points is the transpose of sampling there.
        let values = points.point_values(1)?;
        let sampling = Operator::new(backend, pick::Fields { u: points, out: &values })?;
        let deposit = Operator::new(backend, mass::Fields { u: &values, out: points })?;
        let charges = seeded(backend, 11, 4)?;
        assert_close(
            &deposit.applied(&charges)?.read()?,
            &sampling.transpose()?.applied(&charges)?.read()?,
            1e-13,
        );
        assert_close(&[total(&deposit)?], &[11.0], 1e-13);
    }
    Ok(())
}
