//! Faults that users of similar libraries have met. Each expected value was worked out by hand.

use quadrille::nalgebra::{Matrix2, Vector1, Vector2};
use quadrille::{Factors, PointData};

use super::*;
use crate::harness::assert_refused;

#[qfunction]
fn value_first(u: (Value, Grad<1>)) -> (Value, Grad<1>) {
    let value = u.0.0;
    let slope = u.1.0[0];
    (Value(value + 2.0 * slope), Grad(Vector1::new(3.0 * value + 4.0 * slope)))
}

#[qfunction]
fn inputs_swapped(u: (Grad<1>, Value)) -> (Value, Grad<1>) {
    value_first((u.1, u.0))
}

#[qfunction]
fn outputs_swapped(u: (Value, Grad<1>)) -> (Grad<1>, Value) {
    let (value, gradient) = value_first(u);
    (gradient, value)
}

#[qfunction]
fn separate_fields(slope: Grad<1>, value: Value, flux: &mut Grad<1>) -> Value {
    let (source, gradient) = value_first((value, slope));
    *flux = gradient;
    source
}

pub fn the_order_of_fields_does_not_change_the_matrix(backend: &Backend) -> Outcome {
    let s = &linear(backend, 1)?;
    for operator in [
        Operator::new(backend, value_first::Fields { u: s, out: s })?,
        Operator::new(backend, inputs_swapped::Fields { u: s, out: s })?,
        Operator::new(backend, outputs_swapped::Fields { u: s, out: s })?,
        Operator::new(backend, separate_fields::Fields { slope: s, value: s, flux: s, out: s })?,
    ] {
        assert_matrix(&operator, &[11.0 / 6.0, -13.0 / 3.0, -10.0 / 3.0, 41.0 / 6.0])?;
    }
    Ok(())
}

pub fn a_rectangular_operator_assembles(backend: &Backend) -> Outcome {
    let trial = intervals(backend, chain(1, 2)?, 3, 1.0)?;
    let test = linear(backend, 1)?;
    let operator = Operator::new(backend, mass::Fields { u: &trial, out: &test })?;
    let expected = [1.0, 2.0, 0.0, 0.0, 2.0, 1.0].map(|entry| entry / 6.0);
    assert_close(&operator.element_matrices()?[0].values.read()?, &expected, 1e-14);
    assert_matrix(&operator, &expected)
}

pub fn orientation_signs_do_not_reach_the_diagonal(backend: &Backend) -> Outcome {
    let restriction = Restriction::new([0, 1, 1, 2], 2, Layout::scalar(3))?
        .with_flips(&[false, true, false, false])?;
    let space = intervals(backend, restriction, 3, 1.0)?;
    let operator = Operator::new(backend, mass::Fields { u: &space, out: &space })?;
    assert_close(&operator.diagonal()?.read()?, &[1.0 / 3.0, 2.0 / 3.0, 1.0 / 3.0], 1e-14);
    assert_matrix(
        &operator,
        &[2.0, -1.0, 0.0, -1.0, 4.0, 1.0, 0.0, 1.0, 2.0].map(|entry| entry / 6.0),
    )
}

pub fn a_node_may_repeat_within_an_element(backend: &Backend) -> Outcome {
    let space = intervals(backend, Restriction::new([0, 0], 2, Layout::scalar(1))?, 3, 1.0)?;
    let operator = Operator::new(backend, mass::Fields { u: &space, out: &space })?;
    assert_close(&operator.diagonal()?.read()?, &[1.0], 1e-14);
    assert_matrix(&operator, &[1.0])
}

#[qfunction]
fn triple(u: Value) -> Value {
    Value(3.0 * u.0)
}

pub fn a_field_with_no_basis_assembles(backend: &Backend) -> Outcome {
    let space = Space::nodal(Restriction::new([0, 1, 1, 2], 2, Layout::scalar(3))?);
    let operator = Operator::new(backend, triple::Fields { u: &space, out: &space })?;
    assert_eq!(*operator.diagonal()?.read()?, [3.0, 6.0, 3.0]);
    assert_matrix(&operator, &[3.0, 0.0, 0.0, 0.0, 6.0, 0.0, 0.0, 0.0, 3.0])
}

#[qfunction]
fn mix(u: Value<Vector2<f64>>) -> Value<Vector2<f64>> {
    Value(Matrix2::new(1.0, 2.0, 3.0, 4.0) * u.0)
}

pub fn point_blocks_follow_the_layout(backend: &Backend) -> Outcome {
    let whole = Space::nodal(Restriction::strided(2, 1, 2, Layout::interleaved(2, 2))?);
    let on = |u: &Space| Operator::new(backend, mix::Fields { u, out: u });
    let sum = Operator::sum([&on(&whole)?, &on(&whole.subset(&[1])?)?])?;
    assert_eq!(*sum.block_diagonal()?.read()?, [1.0, 2.0, 3.0, 4.0, 2.0, 4.0, 6.0, 8.0]);
    let astride = Space::nodal(Restriction::strided(2, 1, 1, Layout::interleaved(3, 2))?);
    assert_refused(on(&astride)?.block_diagonal(), &["blocked or interleaved"]);

    for (layout, second_component) in [(Layout::blocked(2, 2), 2), (Layout::interleaved(2, 2), 1)] {
        let space = intervals(backend, Restriction::new([0, 1], 2, layout)?, 3, 1.0)?;
        let operator = Operator::new(backend, mix::Fields { u: &space, out: &space })?;
        let blocks = [1.0, 2.0, 3.0, 4.0, 1.0, 2.0, 3.0, 4.0].map(|entry| entry / 3.0);
        assert_close(&operator.block_diagonal()?.read()?, &blocks, 1e-14);
        let matrix = dense(&operator)?;
        assert_close(
            &[matrix[second_component], matrix[4 * second_component]],
            &[2.0 / 3.0, 1.0],
            1e-14,
        );
    }
    Ok(())
}

#[qfunction]
fn weighted_mass(u: Value, k: Value, density: &f64) -> Value {
    Value(*density * k.0 * u.0)
}

pub fn nothing_cached_outlives_a_change(backend: &Backend) -> Outcome {
    for factors in [Factors::Stored, Factors::Recomputed] {
        let space = linear(backend, 1)?;
        let density = Shared::new(1.0);
        let k = Shared::new(ones(backend, 2)?);
        let fields = weighted_mass::Fields {
            u: &space,
            k: &space.field(&k),
            density: &density,
            out: &space,
        };
        let operator = Operator::new(backend, fields)?.with_factors(factors);
        let mut matrix = operator.assemble()?;
        let diagonal = Assembler::diagonal(&operator)?;
        let mut expect = |sum: f64| -> Outcome {
            matrix.refill()?;
            let sums = [
                total(&operator)?,
                matrix.values().norm(Norm::One)?,
                1.5 * diagonal.values()?.norm(Norm::One)?,
            ];
            assert_close(&sums, &[sum; 3], 1e-14);
            Ok(())
        };
        expect(1.0)?;
        *density.write()? = 5.0;
        expect(5.0)?;
        k.write()?.scale(2.0)?;
        expect(10.0)?;
        *k.write()? = Vector::from_slice(backend, &[3.0, 3.0])?;
        expect(15.0)?;
    }
    Ok(())
}

pub fn an_operator_on_no_elements_is_zero(backend: &Backend) -> Outcome {
    let empty = intervals(backend, Restriction::new([], 2, Layout::scalar(5))?, 3, 1.0)?;
    for space in [linear(backend, 4)?.subset(&[])?, empty] {
        let operator = Operator::new(backend, mass::Fields { u: &space, out: &space })?;
        let x = ones(backend, 5)?;
        let mut y = Vector::from_slice(backend, &[7.0; 5])?;
        operator.apply_add(&x, &mut y)?;
        assert_eq!(*y.read()?, [7.0; 5]);
        operator.apply(&x, &mut y)?;
        assert_eq!((y.to_vec()?, operator.diagonal()?.to_vec()?), (vec![0.0; 5], vec![0.0; 5]));
        assert_eq!((operator.coo_len()?, operator.assemble()?.values().norm(Norm::Two)?), (0, 0.0));
    }
    Ok(())
}

#[qfunction]
fn mass_that_saves(u: Value, saved: &mut Stored<f64>) -> Value {
    saved.0 = u.0;
    u
}

#[qfunction]
fn save(u: Value) -> Stored<f64> {
    Stored(u.0)
}

pub fn apply_add_overwrites_saved_values(backend: &Backend) -> Outcome {
    let space = linear(backend, 1)?;
    let saved = PointData::zeros(backend, &space, 1)?;
    let u = ones(backend, 2)?;
    let operator =
        Operator::new(backend, mass_that_saves::Fields { u: &space, saved: &saved, out: &space })?;
    let mut y = Vector::zeros(backend, 2)?;
    operator.apply_add(&u, &mut y)?;
    operator.apply_add(&u, &mut y)?;
    assert_close(&y.read()?, &[1.0; 2], 1e-14);
    assert_close(&saved.to_vec()?, &[1.0; 3], 1e-14);

    let only_saves = Operator::new(backend, save::Fields { u: &space, out: &saved })?;
    assert!(only_saves.applied(&Vector::from_slice(backend, &[4.0, 4.0])?)?.is_empty());
    assert_close(&saved.to_vec()?, &[4.0; 3], 1e-14);
    Ok(())
}
