//! Faults that other translators of Rust to GPU code have had.

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::field::{PerElement, Stored, Value};
use quadrille::gpu::Language;
use quadrille::nalgebra::{Matrix2, Vector2};
use quadrille::{Backend, Cell, Error, Operator, PointData, Vector, qfunction, tensor};

use super::apply;
use crate::harness::{Outcome, assert_close};

#[qfunction]
fn count_runs(t: Stored<[i32; 3]>) -> Stored<[u32; 2]> {
    let (mut known, mut at_run_time) = (0, 0);
    for i in 0..3 {
        if i == 0 || t[i - 1] != t[i] {
            known += 1;
        }
    }
    // The first entry is 2, which the tracer cannot know.
    for i in 0..t[0] as usize + 1 {
        if i == 0 || t[i - 1] != t[i] {
            at_run_time += 1;
        }
    }
    Stored([known, at_run_time])
}

#[qfunction]
fn counted(counter: &mut u32) -> bool {
    *counter += 1;
    true
}

#[qfunction]
fn count_right_sides(u: Value) -> Stored<[u32; 2]> {
    let (mut after_and, mut after_or) = (0, 0);
    let _ = u.0 > 0.0 && counted(&mut after_and);
    let _ = u.0 > 0.0 || counted(&mut after_or);
    Stored([after_and, after_or])
}

pub fn logical_operators_keep_their_short_circuit(backend: &Backend) -> Outcome {
    assert_eq!(apply(backend, &count_runs::qfunction()?, &[], &[2.0, 2.0, 5.0])?, [2.0, 2.0]);
    let counters = apply(backend, &count_right_sides::qfunction()?, &[], &[1.0, -1.0])?;
    assert_eq!(counters, [1.0, 0.0, 0.0, 1.0]);
    Ok(())
}

#[qfunction]
fn step(u: Value) -> Value {
    Value(if u.0 > 0.0 { 1.0 } else { 0.0 })
}

pub fn an_if_used_as_a_value_heeds_its_condition(backend: &Backend) -> Outcome {
    assert_eq!(apply(backend, &step::qfunction()?, &[], &[-1.0, 2.0, f64::NAN])?, [0.0, 1.0, 0.0]);
    Ok(())
}

#[qfunction]
fn halvings(divisor: Stored<i32>) -> Stored<[i32; 2]> {
    let (mut s, mut known) = (256 / 2, 0);
    while s > 0 {
        s /= 2;
        known += 1;
    }
    let (mut s, mut at_run_time) = (256 / 2, 0);
    while s > 0 {
        s /= divisor.0;
        at_run_time += 1;
    }
    Stored([known, at_run_time])
}

pub fn a_variable_that_starts_as_a_constant_can_change(backend: &Backend) -> Outcome {
    assert_eq!(apply(backend, &halvings::qfunction()?, &[], &[2.0, 4.0])?, [8.0, 8.0, 8.0, 4.0]);
    Ok(())
}

#[qfunction]
fn passes(stop: Stored<usize>) -> Stored<[u32; 2]> {
    let (mut known, mut at_run_time) = (0, 0);
    for i in 0..4 {
        match i {
            2 => break,
            3.. => known += 10,
            _ => {}
        }
        known += 1;
    }
    for i in 0..4 {
        match i == stop.0 {
            true => break,
            false => at_run_time += 1,
        }
    }
    Stored([known, at_run_time])
}

pub fn a_break_in_a_match_leaves_the_loop(backend: &Backend) -> Outcome {
    assert_eq!(apply(backend, &passes::qfunction()?, &[], &[2.0, 9.0])?, [2.0, 2.0, 2.0, 4.0]);
    Ok(())
}

#[qfunction]
fn solve_elsewhere(b: Stored<Vector2<f64>>) -> Stored<Vector2<f64>> {
    Stored(tensor::solve(&Matrix2::new(0.0, 2.0, 4.0, 1.0), &b))
}

pub fn a_helper_of_another_crate_needs_no_file(backend: &Backend) -> Outcome {
    let function = solve_elsewhere::qfunction()?;
    for language in [Language::Cuda, Language::Hip] {
        assert!(!language.source(&function)?.contains("#include"));
    }
    assert_eq!(apply(backend, &function, &[], &[6.0, 7.0])?, [1.0, 3.0]);
    Ok(())
}

#[qfunction]
fn material_mass(u: Value, id: PerElement<usize>, densities: &[f64]) -> Value {
    Value(densities[id.0] * u.0)
}

pub fn integers_are_fields_and_index_tables(backend: &Backend) -> Outcome {
    let space = FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Line, 4)?, 1)?;
    let total = |ids: [usize; 4]| -> quadrille::Result<f64> {
        let id = PointData::per_element(backend, space.space(), &ids)?;
        let densities = vec![1.0, 10.0, 100.0];
        let fields =
            material_mass::Fields { u: &space, id: &id, densities: &densities, out: &space };
        let ones = Vector::from_slice(backend, &[1.0; 5])?;
        Ok(Operator::new(backend, fields)?.applied(&ones)?.to_vec()?.iter().sum())
    };
    assert_close(&[total([0, 2, 1, 2])?], &[52.75], 1e-14);
    let error = total([0, 2, 3, 2]).expect_err("there is no material 3");
    assert!(matches!(error, Error::PointFailure { element: 2, point: 0, .. }), "{error}");
    assert!(error.to_string().contains("index out of bounds"), "{error}");
    Ok(())
}
