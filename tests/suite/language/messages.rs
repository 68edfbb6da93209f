//! A failure's message shows the values of the point that is reported.

use std::collections::BTreeSet;

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::field::{Grad, Position, State, Stored, Value, Weight};
use quadrille::ir::Function;
use quadrille::{
    Backend, Cell, Error, Factors, Operator, PointData, Pointwise, QFunction, Shared, Vector,
    qfunction,
};

use crate::harness::{Outcome, assert_close};

on_every_backend!(
    a_message_is_formatted_as_rust_formats_it,
    a_message_holds_the_values_of_its_own_run,
    values_leave_loops_and_helpers_with_rules,
    the_first_failure_on_any_path_gives_the_values,
    an_operator_shows_the_reported_point_whatever_it_stores,
    a_linear_operator_may_show_its_input_and_its_weight,
);

/// The element, the point and the message of a failure.
#[track_caller]
fn failure<T: std::fmt::Debug>(outcome: quadrille::Result<T>) -> (usize, usize, String) {
    match outcome {
        Err(Error::PointFailure { element, point, message, .. }) => (element, point, message),
        other => panic!("expected a refused point, not {other:?}"),
    }
}

/// Applies a function of single scalars, and reads its output.
fn apply(
    backend: &Backend,
    function: &QFunction,
    inputs: &[&[f64]],
) -> quadrille::Result<Vec<f64>> {
    let vectors = inputs.iter().map(|input| Vector::from_slice(backend, input));
    let vectors = vectors.collect::<quadrille::Result<Vec<_>>>()?;
    let mut out = Vector::zeros(backend, inputs[0].len())?;
    let pointwise = Pointwise::new(backend, function)?;
    pointwise.apply_slices(&Vec::from_iter(&vectors), &[], &mut [&mut out])?;
    out.to_vec()
}

const LAW: &str = "the law";

#[qfunction]
fn formats(case: Stored<u8>, x: Value) -> Value {
    let j = x.0;
    let n = j as i32;
    let digits = usize::from(case.0);
    let pair = [j, 2.0 * j];
    match case.0 {
        1 => assert!(j > 0.0, "J = {j}"),
        2 => panic!("{j:.3e}, {:+08.2}, {0:?} and {twice}", j, twice = 2.0 * j),
        3 => assert!(j > 0.0, "{} {n:#x} {} {}", n, u64::MAX - digits as u64, j < 0.0),
        4 => assert_eq!(n, 2),
        5 => assert_ne!(pair, [j, j + j], "in {LAW} at {}", j.abs()),
        6 => unreachable!("{j:.digits$} {:.*} {j:}>9.1}", digits, j),
        7 => assert!(j > 0.0, "*/ \"%s\\n\0 {{j}} ü {j} {}", "{text}"),
        8 => assert!(j > 0.0, "no values"),
        9 => panic!("{} {:?}", j * f64::NAN, j * 0.0),
        // The arguments are not evaluated where it holds.
        _ => assert!(n < 0, "{}", pair[n as usize]),
    }
    x
}

fn a_message_is_formatted_as_rust_formats_it(backend: &Backend) -> Outcome {
    let messages = [
        "J = -301.125",
        "-3.011e2, -0301.12, -301.125 and -602.25",
        "-301 0xfffffed3 18446744073709551612 true",
        "assertion `left == right` failed\n  left: -301\n right: 2",
        "assertion `left != right` failed: in the law at 301.125\n  left: [-301.125, -602.25]\n right: [-301.125, -602.25]",
        "internal error: entered unreachable code: -301.125000 -301.125000 }}}-301.1",
        "*/ \"%s\\n\0 {j} ü -301.125 {text}",
        "no values",
        "NaN -0.0",
    ];
    let pointwise = Pointwise::new(backend, &formats::qfunction()?)?;
    let x = &Vector::from_fn(backend, 5000, |point| -0.125 - point.max(1) as f64)?;
    let out = &mut Vector::zeros(backend, 5000)?;
    for (own, message) in (1..).zip(messages) {
        // Every later point fails too, in each way in turn.
        let case = |point: usize| if point < 301 { 0 } else { 1 + (point - 301 + own - 1) % 9 };
        let case = &Vector::from_fn(backend, 5000, |point| case(point) as f64)?;
        let applied = pointwise.apply(formats::Vectors { case, x, out });
        assert_eq!(failure(applied.and_then(|()| out.check())), (0, 301, message.into()));
    }
    Ok(())
}

#[qfunction]
fn drain(level: &mut State<f64>, flow: &f64) {
    level.0 -= *flow;
    assert!(level.0 >= 0.0, "{} is left after {flow}", level.0);
}

/// By the time that a GPU is asked, the parameter has changed and the input has been overwritten.
fn a_message_holds_the_values_of_its_own_run(backend: &Backend) -> Outcome {
    let pointwise = Pointwise::new(backend, &drain::qfunction()?)?;
    let mut runs = Vec::new();
    for run in 0..600 {
        let mut level = Vector::from_slice(backend, &[1000.0, 1.5, 0.25])?;
        let applied = pointwise.apply(drain::Vectors { level: &mut level, flow: &f64::from(run) });
        runs.push((applied, level));
    }
    for (run, (applied, level)) in runs.into_iter().enumerate().skip(2) {
        let message = format!("{} is left after {run}", 1.5 - run as f64);
        assert_eq!(failure(applied.and_then(|()| level.check())), (0, 1, message));
    }
    Ok(())
}

#[qfunction(derivative = logarithm_changes)]
fn logarithm(x: f64) -> f64 {
    assert!(x != 3.0, "the helper has {x}");
    x.ln()
}

#[qfunction]
fn logarithm_changes(x: f64, _result: f64, dx: f64) -> f64 {
    assert!(x != 5.0, "the rule has {x}");
    dx / x
}

/// ln x + √x, by Heron's method from a guess that is exact for x = 4.
#[qfunction]
fn heron(x: Value) -> Value {
    let mut root = 2.0;
    let mut passes = 0;
    loop {
        let residual: f64 = root * root - x.0;
        if residual.abs() < 1e-12 {
            break;
        }
        assert!(root < 100.0, "pass {passes} has reached {root} from {}", x.0);
        root -= residual / (2.0 * root);
        passes += 1;
    }
    Value(logarithm(x.0) + root)
}

fn values_leave_loops_and_helpers_with_rules(backend: &Backend) -> Outcome {
    let function = heron::qfunction()?;
    let jacobian = function.jacobian(&["x"])?;
    let transpose = function.jacobian_transpose(&["x"])?;
    let cases = [(1000.0, "pass 1 has reached 251 from 1000"), (3.0, "the helper has 3")];
    for (x, message) in cases {
        let x = [4.0, 9.0, x, 2000.0];
        assert_eq!(failure(apply(backend, &function, &[&x])), (0, 2, message.into()));
    }
    for derivative in [&jacobian, &transpose] {
        for (x, message) in cases.into_iter().chain([(5.0, "the rule has 5")]) {
            let found = failure(apply(backend, derivative, &[&[4.0, 9.0, x, 2000.0], &[1.0; 4]]));
            assert_eq!(found, (0, 2, message.into()));
        }
        let slopes = apply(backend, derivative, &[&[4.0, 9.0], &[1.0; 2]])?;
        assert_close(&slopes, &[0.5, 1.0 / 9.0 + 1.0 / 6.0], 1e-12);
    }
    Ok(())
}

/// A walk that goes on past a failure, in loops that only their counts end.
#[qfunction]
fn walk(x: Value) -> Value {
    let mut n = x.0 as u64;
    'rows: for row in 0..70_u64 {
        for column in 0..n % 5 {
            n = (n * 31 + column + 7) % 1009;
            match n % 97 {
                0 => panic!("{n} in column {column}"),
                1 if row > 2 => return Value(1.0),
                2 => assert!(row < 1, "row {row}"),
                3 => assert_eq!(row % 2, column % 2, "at {}", n / 2),
                4 => assert!(n > 500, "no values"),
                5..=30 => continue 'rows,
                31 => break 'rows,
                _ => {}
            }
        }
        n += 1;
    }
    assert!(n.is_multiple_of(2), "it ends on {n} from {}", x.0);
    x
}

fn the_first_failure_on_any_path_gives_the_values(backend: &Backend) -> Outcome {
    let oracle = &Backend::new("/cpu/self/ref")?;
    let plain = Pointwise::new(oracle, &walk::qfunction()?)?;
    let compiled = Pointwise::new(backend, &walk::qfunction()?)?;
    let run = |pointwise: &Pointwise, backend: &Backend, first: usize| {
        let x = &Vector::from_fn(backend, 11, |point| (first + point) as f64)?;
        let out = &mut Vector::zeros(backend, 11)?;
        pointwise.apply(walk::Vectors { x, out })?;
        out.to_vec()
    };
    let mut kinds = BTreeSet::new();
    for first in 0..150 {
        let expected = run(&plain, oracle, first).map_err(|error| error.to_string());
        assert_eq!(run(&compiled, backend, first).map_err(|error| error.to_string()), expected);
        kinds.extend(expected.err().map(|text| text.replace(char::is_numeric, "")));
    }
    assert_eq!(kinds.len(), 5, "{kinds:?}");
    Ok(())
}

#[qfunction]
fn stretch(u: Grad<2>, tag: Stored<f64>) -> Grad<2> {
    assert!(tag.0 >= 0.0, "the tag is {}", tag.0);
    let j = 1.0 + u.0.x * tag.0.sqrt().powi(2);
    assert!(j > 0.0, "J = {j:.6} at tag {}", tag.0);
    Grad(j.ln() * u.0)
}

#[qfunction]
fn stretch_with_no_values(u: Grad<2>, tag: Stored<f64>) -> Grad<2> {
    assert!(tag.0 >= 0.0, "the tag is negative");
    let j = 1.0 + u.0.x * tag.0.sqrt().powi(2);
    assert!(j > 0.0, "J is not positive");
    Grad(j.ln() * u.0)
}

/// A space with 9 points in each of 36 elements, and the number of each point.
fn numbered(backend: &Backend, cell: Cell) -> Outcome<(FunctionSpace, PointData)> {
    let space = FunctionSpace::h1(backend, &Mesh::unit_box(cell, 6)?, 1)?;
    let tag = PointData::zeros(backend, space.space(), 1)?;
    tag.set(&Vec::from_iter((0..tag.len()).map(|point| point as f64)))?;
    Ok((space, tag))
}

fn an_operator_shows_the_reported_point_whatever_it_stores(backend: &Backend) -> Outcome {
    for factors in [Factors::Auto, Factors::Stored, Factors::Recomputed] {
        let (space, tag) = numbered(backend, Cell::Quadrilateral)?;
        let u = Shared::new(space.interpolate(|[x, _, _]| -x / 199.5)?);
        let residual = stretch::on(&space, &tag)?.with_factors(factors);
        let jacobian = residual.linearize(&u)?;
        let check = |expected: (usize, usize, &str)| -> Outcome {
            for operator in [&residual, &jacobian, &jacobian.transpose()?] {
                let found = failure(operator.applied(&*u.read()?).and_then(|y| y.check()));
                assert_eq!((found.0, found.1, &*found.2), expected);
            }
            let found = failure(jacobian.diagonal().and_then(|diagonal| diagonal.check()));
            assert_eq!((found.0, found.1, &*found.2), expected);
            Ok(())
        };
        check((22, 2, "J = -0.002506 at tag 200"))?;
        tag.set(&Vec::from_iter((0..tag.len()).map(|point| 99.5 - point as f64)))?;
        check((11, 1, "the tag is -0.5"))?;
    }
    Ok(())
}

#[qfunction]
fn scaled(u: Value, x: Position<2>, scale: &f64) -> Value {
    assert!(*scale > 0.0, "u is {:.3} times x", u.0 / x.0.x);
    Value(*scale * x.0.x.exp() * u.0)
}

#[qfunction]
fn weighted(u: Grad<2>, weight: Weight, scale: &f64) -> Grad<2> {
    assert!(*scale > 0.0, "the weight is {:.3}", weight.0);
    u
}

fn a_linear_operator_may_show_its_input_and_its_weight(backend: &Backend) -> Outcome {
    let (space, _) = numbered(backend, Cell::Triangle)?;
    let u = space.interpolate(|[x, _, _]| 7.0 * x)?;
    let message = |operator: Operator, factors| {
        failure(operator.with_factors(factors).applied(&u).and_then(|y| y.check())).2
    };
    assert_eq!(message(scaled::on(&space, &-1.0)?, Factors::Stored), "u is 7.000 times x");
    assert_eq!(message(weighted::on(&space, &-1.0)?, Factors::Stored), "the weight is 0.167");
    // It is still linear, and so has a matrix and a transpose.
    let operator = scaled::on(&space, &1.0)?;
    operator.assemble()?;
    assert_close(
        &operator.transpose()?.applied(&u)?.read()?,
        &operator.applied(&u)?.read()?,
        1e-13,
    );
    Ok(())
}

/// What a backend has that reports only a status.
#[test]
fn an_inlined_function_is_that_with_no_values() -> Outcome {
    let inlined = |function: QFunction| function.ir().map(Function::inlined).ok_or("no IR");
    let showing = inlined(stretch::qfunction()?)?;
    let plain = inlined(stretch_with_no_values::qfunction()?)?;
    assert_eq!(showing.nodes().len(), plain.nodes().len());
    assert_eq!(&*showing.failures()[1].message, "J = {j:.6} at tag {}");
    Ok(())
}

#[test]
fn values_add_nothing_to_the_apply_of_a_stored_jacobian() -> Outcome {
    let (space, tag) = numbered(&Backend::new("/cpu/self")?, Cell::Quadrilateral)?;
    let u = Shared::new(space.zeros()?);
    let cost = |residual: Operator| residual.with_factors(Factors::Stored).linearize(&u)?.cost();
    assert_eq!(cost(stretch::on(&space, &tag)?)?, cost(stretch_with_no_values::on(&space, &tag)?)?);
    Ok(())
}
