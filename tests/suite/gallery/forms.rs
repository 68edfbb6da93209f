//! The linear entries as operators, on fields whose integrals are known.

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::gallery::*;
use quadrille::nalgebra::{SVector, Vector3};
use quadrille::tensor::{Complex, Sym};
use quadrille::{Cell, Fields, Norm, Operator, PointData};

use super::*;
use crate::harness::{assert_close, seeded};

/// The box [0, 2] × [0, 1] × [0, 3], in as many dimensions as the cell has.
fn slab(cell: Cell) -> Outcome<Mesh> {
    let d = cell.dimension();
    Ok(Mesh::cuboid(cell, &[2, 1, 2][..d], &[0.0; 3][..d], &[2.0, 1.0, 3.0][..d])?)
}

fn energy(fields: impl Fields, u: &Vector) -> Outcome<f64> {
    Ok(Operator::new(u.backend(), fields)?.applied(u)?.dot(u)?)
}

#[test]
fn mass_laplace_and_loads_integrate_polynomials() -> Outcome {
    let backend = &oracle()?;
    let scalar = &FunctionSpace::h1(backend, &slab(Cell::Hexahedron)?, 2)?;
    let u = &scalar.interpolate(|[x, y, _]| x * y)?;
    assert_near(energy(mass::Fields { u: scalar, out: scalar }, u)?, 8.0 / 3.0, 1e-14);
    assert_near(energy(laplace::Fields::<3> { u: scalar, out: scalar }, u)?, 10.0, 1e-14);
    let source = Operator::new(backend, load::Fields { source: &5.0, out: scalar })?;
    assert_near(source.evaluate()?.dot(u)?, 15.0, 1e-14);

    let vector = &scalar.clone().with_components(2)?;
    let u = &vector.interpolate(|[x, y, z]| [x * y, z])?;
    assert_near(
        energy(vector_mass::Fields::<2> { u: vector, out: vector }, u)?,
        8.0 / 3.0 + 18.0,
        1e-14,
    );
    assert_near(energy(vector_laplace::Fields::<2, 3> { u: vector, out: vector }, u)?, 16.0, 1e-14);
    let force = Operator::new(
        backend,
        vector_load::Fields::<2> { force: &SVector::from([5.0, 1.0]), out: vector },
    )?;
    assert_near(force.evaluate()?.dot(u)?, 24.0, 1e-14);
    Ok(())
}

fn check_pairs<const D: usize>(cell: Cell) -> Outcome {
    let backend = &oracle()?;
    let bent = slab(cell)?
        .mapped(1, |[x, y, z]| [x + 0.1 * x * (x + y), y + 0.1 * x * z, z + 0.2 * x * y])?;
    let scalar = &FunctionSpace::h1(backend, &bent, 2)?;
    let vector = &scalar.clone().with_components(3)?;
    let jacobian = &scalar.space().coordinates()?;
    let volume = &PointData::zeros(backend, scalar.space(), 1)?;
    let metric = &PointData::zeros(backend, scalar.space(), D * (D + 1) / 2)?;
    Operator::new(backend, mass_build::Fields::<D> { jacobian, weight: scalar, out: volume })?
        .evaluate()?;
    Operator::new(backend, poisson_build::Fields::<D> { jacobian, weight: scalar, out: metric })?
        .evaluate()?;

    let u = scalar;
    let out = scalar;
    assert_same(mass_apply::Fields { u, factor: volume, out }, mass::Fields { u, out }, u)?;
    assert_same(
        poisson_apply::Fields::<D> { u, factor: metric, out },
        laplace::Fields::<D> { u, out },
        u,
    )?;
    let u = vector;
    let out = vector;
    let stored = vector_mass_apply::Fields::<3> { u, factor: volume, out };
    assert_same(stored, vector_mass::Fields::<3> { u, out }, u)?;
    let stored = vector_poisson_apply::Fields::<3, D> { u, factor: metric, out };
    assert_same(stored, vector_laplace::Fields::<3, D> { u, out }, u)
}

fn assert_same(a: impl Fields, b: impl Fields, space: &FunctionSpace) -> Outcome {
    let backend = space.backend();
    let x = &seeded(space.backend(), space.len(), 1)?;
    let a = Operator::new(backend, a)?.applied(x)?;
    let b = Operator::new(backend, b)?.applied(x)?;
    assert_close(&a.read()?, &b.read()?, 1e-13);
    Ok(())
}

#[test]
fn each_build_and_apply_pair_is_its_physical_form() -> Outcome {
    check_pairs::<1>(Cell::Line)?;
    check_pairs::<2>(Cell::Quadrilateral)?;
    check_pairs::<3>(Cell::Hexahedron)
}

#[test]
fn vector_elements_weigh_a_field_and_its_derivative_by_the_material() -> Outcome {
    let backend = &oracle()?;
    let mesh = &slab(Cell::Tetrahedron)?;
    let material = &Sym::from_diagonal(&Vector3::new(2.0, 4.0, 8.0));

    let edges = &FunctionSpace::hcurl(backend, mesh, 1)?;
    let swirl = &edges.interpolate(|[x, y, _]| [-y, x, 0.0])?;
    let u = edges;
    let out = edges;
    assert_near(
        energy(hcurl_mass::Fields::<3> { u, permittivity: material, out }, swirl)?,
        36.0,
        1e-13,
    );
    assert_near(
        energy(curl_curl::Fields::<3> { u, permeability: material, out }, swirl)?,
        3.0,
        1e-13,
    );

    let faces = &FunctionSpace::hdiv(backend, mesh, 1)?;
    let spring = &faces.interpolate(|position| position)?;
    let u = faces;
    let out = faces;
    assert_near(
        energy(hdiv_mass::Fields::<3> { u, conductivity: material, out }, spring)?,
        6.75,
        1e-13,
    );
    assert_near(energy(div_div::Fields { u, coefficient: &0.5, out }, spring)?, 27.0, 1e-13);
    Ok(())
}

#[test]
fn a_damped_plane_wave_solves_helmholtz_and_leaves_without_reflection() -> Outcome {
    let backend = &oracle()?;
    let wavenumber = &Complex::new(3.0, 0.4);
    let space = &FunctionSpace::h1(backend, &slab(Cell::Line)?, 14)?.with_components(2)?;
    let end = &space.on_faces("xmax")?;
    let volume =
        Operator::new(backend, helmholtz::Fields::<1> { u: space, wavenumber, out: space })?;
    let boundary =
        Operator::new(backend, absorbing_boundary::Fields { u: end, wavenumber, out: end })?;
    let wave = space.interpolate(|[x, ..]| {
        let value = (Complex::<f64>::i() * wavenumber * x).exp();
        [value.re, value.im]
    })?;
    // All that is left is −u'(0) = −ik, where the wave is fed in.
    let residual = Operator::sum([&volume, &boundary])?.applied(&wave)?;
    assert_near(residual.norm(Norm::One)?, 3.4, 1e-10);
    assert_close(&residual.read()?[..2], &[0.4, -3.0], 1e-10);
    Ok(())
}
