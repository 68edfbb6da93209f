//! Elastic and plastic materials.

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::field::*;
use quadrille::gallery::*;
use quadrille::nalgebra::{Matrix2, Matrix3, Rotation3};
use quadrille::tensor::Sym;
use quadrille::{Bind, Cell, Factors, Operator, PointState, Shared, qfunction};

use super::*;
use crate::harness::{assert_close, assert_refused, seeded};

on_every_backend!(
    ogden_from_its_energy_is_hookes_law_when_undeformed,
    ogden_has_its_tangent_where_two_stretches_are_equal,
    a_law_in_principal_stretches_needs_no_rule_for_seven_digits,
    a_law_from_its_energy_is_the_law_from_its_stress,
    the_plastic_tangent_follows_the_committed_state,
);

/// Its Lamé parameters are λ = 0.6 and μ = 0.4.
const ELASTIC: Elastic = Elastic { young: 1.04, poisson: 0.3 };
const GENERAL: [f64; 9] = [0.2, -0.1, 0.05, 0.15, -0.1, 0.3, 0.0, 0.1, 0.25];
const DIRECTION: [f64; 9] = [0.7, -0.3, 0.2, 0.9, -0.5, 0.4, -0.8, 0.1, 0.6];

fn gradient(rows: &[f64]) -> VectorGrad<3, 3> {
    VectorGrad(Matrix3::from_row_slice(rows))
}

fn rows(matrix: VectorGrad<3, 3>) -> Vec<f64> {
    matrix.transpose().as_slice().into()
}

fn shear(amount: f64) -> [f64; 9] {
    std::array::from_fn(|i| if i == 1 { amount } else { 0.0 })
}

fn stress(energy: &QFunction, material: &[f64], u: &[f64]) -> Outcome<Vec<f64>> {
    let at = data([("u", u), ("material", material)]);
    Ok(run(&oracle()?, &energy.gradient(&["u"])?, &at, 1)?["du"].clone())
}

fn tangent(
    backend: &Backend,
    energy: &QFunction,
    material: &[f64],
    u: &[f64],
) -> Outcome<Vec<f64>> {
    let at = data([("u", u), ("material", material), ("du", &DIRECTION)]);
    Ok(run(backend, &energy.gradient(&["u"])?.jacobian(&["u"])?, &at, 1)?["ddu"].clone())
}

#[test]
fn a_bar_in_tension_shows_youngs_modulus_and_poissons_ratio() {
    let stretched_and_spun = gradient(&[1.0, 0.2, 0.0, -0.2, -0.3, 0.5, 0.0, -0.5, -0.3]);
    let expected = [1.04, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    assert_close(&rows(linear_elasticity(stretched_and_spun, &ELASTIC)), &expected, 1e-15);
}

#[test]
fn simple_shear_is_linear_in_neo_hookean_and_mooney_rivlin_materials() -> Outcome {
    assert_near(neo_hookean(gradient(&shear(1.5)), &ELASTIC)[(0, 1)], 0.4 * 1.5, 1e-15);
    let energy = mooney_rivlin_energy::qfunction::<3>()?;
    assert_near(stress(&energy, &[0.3, 0.2, 0.6], &shear(1.5))?[1], 0.5 * 1.5, 1e-15);
    let small = tangent(&oracle()?, &energy, &[0.3, 0.1, 0.4], &[0.0; 9])?;
    assert_close(&small, &rows(linear_elasticity(gradient(&DIRECTION), &ELASTIC)), 1e-14);
    Ok(())
}

#[test]
fn the_neo_hookean_stress_is_the_gradient_of_three_energies() -> Outcome {
    let expected = rows(neo_hookean(gradient(&GENERAL), &ELASTIC));
    for (energy, material) in [
        (neo_hookean_energy::qfunction::<3>()?, &[1.04, 0.3][..]),
        (mooney_rivlin_energy::qfunction::<3>()?, &[0.4, 0.0, 0.6]),
        (ogden_energy::qfunction::<3, 1>()?, &[0.4, 2.0, 0.6]),
    ] {
        assert_close(&stress(&energy, material, &GENERAL)?, &expected, 1e-14);
    }
    Ok(())
}

#[test]
fn an_energy_depends_on_the_principal_stretches_alone() {
    let turn = Rotation3::from_euler_angles(0.3, -1.1, 2.0);
    let axes = Rotation3::from_euler_angles(1.0, 0.4, 0.2);
    let stretches = [0.8_f64, 1.1, 1.7];
    let deformation = turn * Matrix3::from_diagonal(&stretches.into()) * axes;
    let u = VectorGrad(deformation - Matrix3::identity());
    let volume = stretches.iter().product::<f64>();
    let sum = |power: f64| stretches.iter().map(|s| s.powf(power)).sum::<f64>();
    let log = volume.ln();
    let bulk = 0.3 * volume.ln().powi(2);

    assert_near(
        neo_hookean_energy(u, &ELASTIC).0,
        0.2 * (sum(2.0) - 3.0) - 0.4 * log + bulk,
        1e-14,
    );
    let distortion = 0.15 * (sum(2.0) - 3.0) + 0.1 * (volume * volume * sum(-2.0) - 3.0);
    let mooney = MooneyRivlin { mu_1: 0.3, mu_2: 0.2, lambda: 0.6 };
    assert_near(mooney_rivlin_energy(u, &mooney).0, distortion - 0.7 * log + bulk, 1e-14);
    let ogden = Ogden { moduli: [0.5, -0.1], exponents: [1.3, -2.0], lambda: 0.6 };
    let distortion = 0.5 * (sum(1.3) - 3.0) / 1.3 + 0.05 * (sum(-2.0) - 3.0);
    assert_near(ogden_energy(u, &ogden).0, distortion - 0.4 * log + bulk, 1e-14);
}

#[test]
fn two_dimensions_are_plane_strain() {
    let flat = VectorGrad(Matrix2::new(0.2, -0.1, 0.15, 0.3));
    let solid = gradient(&[0.2, -0.1, 0.0, 0.15, 0.3, 0.0, 0.0, 0.0, 0.0]);
    let mooney = MooneyRivlin { mu_1: 0.3, mu_2: 0.2, lambda: 0.6 };
    let ogden = Ogden { moduli: [0.5], exponents: [1.3], lambda: 0.6 };
    assert_near(neo_hookean_energy(flat, &ELASTIC).0, neo_hookean_energy(solid, &ELASTIC).0, 1e-14);
    assert_near(
        mooney_rivlin_energy(flat, &mooney).0,
        mooney_rivlin_energy(solid, &mooney).0,
        1e-14,
    );
    assert_near(ogden_energy(flat, &ogden).0, ogden_energy(solid, &ogden).0, 1e-14);
    let mut flat_history = State(Default::default());
    let mut solid_history = State(Default::default());
    let expected =
        j2_plasticity(solid, &mut solid_history, &VOCE).fixed_view::<2, 2>(0, 0).into_owned();
    assert_eq!(
        (j2_plasticity(flat, &mut flat_history, &VOCE).0, flat_history),
        (expected, solid_history)
    );
}

/// Moduli, exponents and λ, with `Σ μα / 2 = 0.4`.
const OGDEN: [f64; 7] = [0.4, 0.02, -0.09, 1.3, 5.0, -2.0, 0.6];

fn ogden_from_its_energy_is_hookes_law_when_undeformed(backend: &Backend) -> Outcome {
    let found = tangent(backend, &ogden_energy::qfunction::<3, 3>()?, &OGDEN, &[0.0; 9])?;
    assert_close(&found, &rows(linear_elasticity(gradient(&DIRECTION), &ELASTIC)), 1e-14);
    Ok(())
}

fn ogden_has_its_tangent_where_two_stretches_are_equal(backend: &Backend) -> Outcome {
    let energy = ogden_energy::qfunction::<3, 3>()?;
    for gap in [0.0, 1e-15, 1e-9] {
        let u = [0.4, 0.0, 0.0, 0.0, -0.1, gap, 0.0, gap, -0.1];
        let at = |step: f64| {
            stress(
                &energy,
                &OGDEN,
                &[0, 1, 2, 3, 4, 5, 6, 7, 8].map(|i| u[i] + step * DIRECTION[i]),
            )
        };
        let difference: Vec<_> =
            at(1e-5)?.iter().zip(at(-1e-5)?).map(|(a, b)| (a - b) / 2e-5).collect();
        assert_close(&tangent(backend, &energy, &OGDEN, &u)?, &difference, 1e-8);
    }
    Ok(())
}

#[qfunction]
fn plain_ogden(u: VectorGrad<3, 3>, material: &Ogden<3>) -> Value {
    let deformation = Matrix3::identity() + u.0;
    let log_volume = deformation.determinant().ln();
    let squares = Sym::gram(&deformation).eigen().values;
    let term = |p: usize| {
        let exponent = material.exponents[p];
        let sum = squares.map(|square| square.powf(0.5 * exponent)).sum();
        material.moduli[p] * ((sum - 3.0) / exponent - log_volume)
    };
    Value((0..3).map(term).sum::<f64>() + 0.5 * material.lambda * log_volume.powi(2))
}

fn a_law_in_principal_stretches_needs_no_rule_for_seven_digits(backend: &Backend) -> Outcome {
    let plain = plain_ogden::qfunction()?;
    let exact = ogden_energy::qfunction::<3, 3>()?;
    let uniaxial = [0.4, 0.0, 0.0, 0.0, -0.1, 0.0, 0.0, 0.0, -0.1];
    for (u, tolerance) in
        [([0.0; 9], 2e-7), (shear(1e-14), 2e-7), (uniaxial, 2e-7), (GENERAL, 1e-13)]
    {
        let expected = tangent(&oracle()?, &exact, &OGDEN, &u)?;
        assert_close(&tangent(backend, &plain, &OGDEN, &u)?, &expected, tolerance);
    }
    assert_close(&stress(&plain, &OGDEN, &uniaxial)?, &stress(&exact, &OGDEN, &uniaxial)?, 1e-14);
    Ok(())
}

fn square(backend: &Backend) -> Outcome<(FunctionSpace, Vector)> {
    let space = FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Quadrilateral, 3)?, 2)?
        .with_components(2)?;
    let u = space.interpolate(|[x, y, _]| [0.2 * x * y, 0.1 * (3.0 * x).sin() * y])?;
    Ok((space, u))
}

fn a_law_from_its_energy_is_the_law_from_its_stress(backend: &Backend) -> Outcome {
    let (space, u) = &square(backend)?;
    let derived = neo_hookean_energy::qfunction::<2>()?.gradient(&["u"])?;
    let derived = Operator::new(backend, (&derived, &[space as &dyn Bind, &ELASTIC, space][..]))?;
    let written = Operator::new(
        backend,
        neo_hookean::Fields::<2> { u: space, material: &ELASTIC, out: space },
    )?;
    assert_close(&derived.applied(u)?.read()?, &written.applied(u)?.read()?, 1e-13);
    let state = Shared::new(u.try_clone()?);
    let x = seeded(backend, space.len(), 1)?;
    let derived = derived.linearize(&state)?;
    let written = written.linearize(&state)?;
    assert_close(&derived.applied(&x)?.read()?, &written.applied(&x)?.read()?, 1e-13);

    state.write()?.scale(-40.0)?;
    assert_refused(written.applied(&x).and_then(|y| y.check()), &["inverts the material"]);
    Ok(())
}

const VOCE: Plastic = Plastic::new(ELASTIC, 0.1).with_hardening(0.05).with_saturation(0.04, 20.0);

/// In shear, `τ = μ (γ − √3 a)` and `√3 τ` is the yield stress.
#[test]
fn a_sheared_metal_yields_hardens_and_unloads_elastically() {
    let root = 3.0_f64.sqrt();
    let linear = VOCE.with_saturation(0.0, 0.0);
    let tau = |amount, history: &mut _, law| {
        j2_plasticity(gradient(&shear(amount)), history, law)[(0, 1)]
    };
    let mut history = State(PlasticHistory::default());
    assert_near(tau(0.1, &mut history, &linear), 0.04, 1e-15);
    assert_eq!(history.0, PlasticHistory::default());

    let accumulated = (root * 0.4 * 0.5 - 0.1) / (1.2 + 0.05);
    let peak = tau(0.5, &mut history, &linear);
    assert_near(peak, (0.1 + 0.05 * accumulated) / root, 1e-14);
    assert_near(history.strain[(0, 1)], 0.5 * root * accumulated, 1e-14);
    assert_near(tau(0.4, &mut history, &linear), peak - 0.04, 1e-14);
    assert_near(history.accumulated, accumulated, 1e-14);

    let peak = tau(0.9, &mut history, &VOCE);
    let a = history.accumulated;
    assert_near(peak, 0.4 * (0.9 - root * a), 1e-14);
    assert_near(root * peak, 0.1 + 0.05 * a + 0.04 * (1.0 - (-20.0 * a).exp()), 1e-14);
}

fn the_plastic_tangent_follows_the_committed_state(backend: &Backend) -> Outcome {
    let (space, u) = &square(backend)?;
    let history = &PointState::zeros(backend, space.space(), 7)?;
    let x = seeded(backend, space.len(), 2)?;
    let fields = j2_plasticity::Fields::<2> { u: space, history, material: &VOCE, out: space };
    let residual = Operator::new(backend, fields)?;
    let state = Shared::new(u.try_clone()?);
    let tangents = [Factors::Stored, Factors::Recomputed]
        .map(|factors| residual.linearize(&state).map(|tangent| tangent.with_factors(factors)));
    for _ in 0..2 {
        let at = |step: f64| -> Outcome<Vector> {
            let mut moved = state.read()?.try_clone()?;
            moved.axpy(step, &x)?;
            Ok(residual.applied(&moved)?)
        };
        let mut difference = at(1e-7)?;
        difference.axpby(-0.5e7, &at(-1e-7)?, 0.5e7)?;
        for tangent in &tangents {
            let found = tangent.as_ref().map_err(Clone::clone)?.applied(&x)?;
            assert_close(&found.read()?, &difference.read()?, 1e-7);
        }
        at(0.0)?;
        history.commit()?;
        state.write()?.scale(1.3)?;
    }
    let accumulated = history.committed().to_values::<PlasticHistory>()?;
    let yielded = accumulated.iter().filter(|point| point.accumulated > 0.0).count();
    assert!(0 < yielded && yielded < accumulated.len());
    Ok(())
}
