//! Passive data: at points, on elements, from other QFunctions, and as state.

use quadrille::{Error, Expression, Factors, PointData, PointState};

use super::*;
use crate::harness::assert_refused;

#[qfunction]
fn build(x: RefGrad<1>, w: Weight) -> Stored<f64> {
    Stored(w.0 / x.0[0])
}

#[qfunction]
fn apply(u: RefGrad<1>, factor: Stored<f64>) -> RefGrad<1> {
    RefGrad(u.0 * factor.0)
}

pub fn factors_can_be_built_by_hand_or_inlined(backend: &Backend) -> Outcome {
    let s = &intervals(backend, chain(1, 1)?, 2, 0.25)?;
    let x = &s.coordinates()?;
    let stored = PointData::zeros(backend, s, 1)?;
    Operator::new(backend, build::Fields { x, w: s, out: &stored })?.evaluate()?;
    assert_close(&stored.to_vec()?, &[2.0, 2.0], 1e-14);
    let expression = Expression::new(build::Fields { x, w: s, out: s })?;
    for operator in [
        Operator::new(backend, apply::Fields { u: s, factor: &stored, out: s })?,
        Operator::new(backend, apply::Fields { u: s, factor: &expression, out: s })?
            .with_factors(Factors::Stored),
        Operator::new(backend, apply::Fields { u: s, factor: &expression, out: s })?
            .with_factors(Factors::Recomputed),
    ] {
        assert_matrix(&operator, &[4.0, -4.0, -4.0, 4.0])?;
    }
    Ok(())
}

#[qfunction]
fn dense_mass(u: Value, density: PerElement<f64>) -> Value {
    Value(density.0 * u.0)
}

pub fn materials_are_terms_of_a_sum(backend: &Backend) -> Outcome {
    let whole = linear(backend, 3)?;
    let ends = &whole.subset(&[2, 0])?;
    let middle = &whole.subset(&[1])?;
    let density = PointData::element_zeros(backend, ends, 1)?;
    density.set(&[100.0, 10.0])?;
    let heavy =
        Operator::new(backend, dense_mass::Fields { u: ends, density: &density, out: ends })?;
    let sum =
        Operator::sum([&heavy, &Operator::new(backend, mass::Fields { u: middle, out: middle })?])?;
    assert_close(&sum.applied(&ones(backend, 4)?)?.read()?, &[5.0, 5.5, 50.5, 50.0], 1e-14);
    Ok(())
}

#[qfunction]
fn accumulate(u: Value, history: &mut State<f64>) -> Value {
    assert!(u.0 >= 0.0, "the load is negative");
    history.0 += u.0;
    Value(history.0)
}

pub fn only_a_commit_advances_state(backend: &Backend) -> Outcome {
    let s = &linear(backend, 1)?;
    let history = PointState::zeros(backend, s, 1)?;
    let operator = Operator::new(backend, accumulate::Fields { u: s, history: &history, out: s })?;
    assert_close(&[total(&operator)?, total(&operator)?], &[1.0, 1.0], 1e-14);
    history.commit()?;
    assert_close(&[total(&operator)?], &[2.0], 1e-14);

    let failed =
        operator.applied(&Vector::from_slice(backend, &[5.0, -5.0])?).and_then(|y| y.check());
    assert_refused(failed, &["the load is negative"]);
    assert_refused(history.commit(), &["the load is negative"]);
    assert_close(&history.committed().to_vec()?, &[1.0; 3], 1e-14);
    assert_close(&[total(&operator)?], &[2.0], 1e-14);
    Ok(())
}

pub fn a_failure_names_the_element_of_the_whole_mesh(backend: &Backend) -> Outcome {
    let s = &linear(backend, 40)?.subset(&(10..40).collect::<Vec<_>>())?;
    let history = PointState::zeros(backend, s, 1)?;
    let operator = Operator::new(backend, accumulate::Fields { u: s, history: &history, out: s })?;
    let x = Vector::from_fn(backend, 41, |node| 22.7 - node as f64)?;
    let mut y = Vector::zeros(backend, 41)?;
    let error = operator.apply(&x, &mut y).and_then(|()| y.check()).err();
    assert!(matches!(error, Some(Error::PointFailure { element: 22, point: 2, .. })), "{error:?}");
    assert_refused(y.read(), &["point 2 of element 22"]);
    assert_refused(y.norm(Norm::Two), &["point 2 of element 22"]);
    operator.apply(&ones(backend, 41)?, &mut y)?;
    assert_close(&[y.norm(Norm::One)?], &[30.0], 1e-14);
    Ok(())
}

#[qfunction]
fn positive(u: Value, k: Value) -> Value {
    assert!(k.0 > 0.0, "k is not positive");
    Value(k.0.sqrt() * u.0)
}

#[qfunction]
fn both_positive(u: Value, k: Value) -> Value {
    assert!(u.0 > 0.0, "u is not positive");
    positive(u, k)
}

pub fn the_lowest_failure_is_named_whatever_is_stored(backend: &Backend) -> Outcome {
    let s = &linear(backend, 40)?;
    let falling = |zero: f64| Vector::from_fn(backend, 41, |node| zero - node as f64);
    let k = &s.field(&Shared::new(falling(22.7)?));
    for factors in [Factors::Stored, Factors::Recomputed] {
        let operator = Operator::new(backend, both_positive::Fields { u: s, k, out: s })?
            .with_factors(factors);
        for (zero, words) in [
            (5.7, "point 2 of element 5: u is"),
            (22.3, "point 1 of element 22: u is"),
            (22.7, "point 2 of element 22: u is"),
            (30.0, "point 2 of element 22: k is"),
        ] {
            assert_refused(operator.applied(&falling(zero)?).and_then(|y| y.check()), &[words]);
        }
    }
    Ok(())
}

pub fn a_failure_in_any_kernel_spoils_every_output(backend: &Backend) -> Outcome {
    for (factors, comes_first) in [(Factors::Stored, true), (Factors::Recomputed, false)] {
        let s = &linear(backend, 1)?;
        let k = Shared::new(ones(backend, 2)?);
        let history = PointState::zeros(backend, s, 1)?;
        let stateful =
            Operator::new(backend, accumulate::Fields { u: s, history: &history, out: s })?;
        let wary = Operator::new(backend, positive::Fields { u: s, k: &s.field(&k), out: s })?
            .with_factors(factors);
        let sum = Operator::sum(if comes_first { [&wary, &stateful] } else { [&stateful, &wary] })?;
        let x = ones(backend, 2)?;
        let mut y = ones(backend, 2)?;
        sum.apply(&x, &mut y)?;
        k.write()?.fill(-1.0)?;
        assert_refused(
            sum.apply(&x, &mut y).and_then(|()| history.commit()),
            &["k is not positive"],
        );
        assert_refused(y.read(), &["k is not positive"]);
        assert_refused(history.commit(), &["k is not positive"]);
        assert_eq!(history.committed().to_vec()?, [0.0; 3]);
        k.write()?.fill(4.0)?;
        assert_close(&[total(&sum)?], &[3.0], 1e-14);
        history.commit()?;
    }
    Ok(())
}

pub fn an_operator_with_no_blocks_clears_its_passive_fields(backend: &Backend) -> Outcome {
    let s = &linear(backend, 1)?.subset(&[])?;
    let saved = Shared::new(ones(backend, 2)?);
    Operator::new(backend, mass::Fields { u: s, out: &s.field(&saved) })?
        .applied(&ones(backend, 2)?)?;
    assert_eq!(saved.read()?.to_vec()?, [0.0; 2]);
    Ok(())
}
