//! A function refuses a point.

use quadrille::field::{Stored, Value};
use quadrille::nalgebra::Matrix2;
use quadrille::{Backend, Error, Pointwise, QFunction, Vector, qfunction};

use super::apply;
use crate::harness::{Outcome, assert_refused};

#[qfunction]
#[derive(Clone, Copy)]
enum Fault {
    None,
    Assertion,
    Comparison,
    Panic,
    Index,
    Division,
    Singular,
    Unreachable,
}

#[qfunction]
fn checked(x: f64) -> f64 {
    assert!(x < 0.0, "the cell is {{inverted}}");
    x
}

#[qfunction]
fn faulty(fault: Stored<Fault>, x: Value) -> Value {
    let n = x.0 as i32;
    Value(match fault.0 {
        Fault::None => x.0,
        Fault::Assertion => checked(x.0),
        Fault::Comparison => {
            assert_eq!(n, 2, "two are needed");
            0.0
        }
        Fault::Panic => panic!("no convergence"),
        Fault::Index => [1.0, 2.0][n as usize],
        Fault::Division => f64::from(1 / (n - 5)),
        Fault::Singular => Matrix2::new(x.0, 5.0, 1.0, 1.0).try_inverse().expect("singular").sum(),
        Fault::Unreachable => unreachable!(),
    })
}

/// Asserts that `function` fails at `point`, with a message that starts with `words`.
#[track_caller]
fn assert_fails(
    backend: &Backend,
    function: &QFunction,
    points: &[f64],
    point: usize,
    words: &str,
) {
    match apply(backend, function, &[], points) {
        Err(Error::PointFailure { function: name, message, point: found, element: 0, .. }) => {
            assert_eq!((&*name, found), (function.name(), point));
            assert!(message.starts_with(words), "{message:?} does not start with {words:?}");
        }
        other => panic!("expected a failure at point {point}, not {other:?}"),
    }
}

pub fn the_error_holds_the_message_of_the_lowest_failing_point(backend: &Backend) -> Outcome {
    let messages = [
        "the cell is {inverted}",
        "assertion `left == right` failed: two are needed",
        "no convergence",
        "index out of bounds",
        "attempt to divide by zero",
        "singular",
        "internal error: entered unreachable code",
        "a field holds a number that is no variant of its enum",
    ];
    for (fault, message) in (1..).zip(messages) {
        let mut points = [[0.0, 5.0]; 700];
        (points[301][0], points[302][0], points[650][0]) = (fault.into(), 3.0, 1.0);
        assert_fails(backend, &faulty::qfunction()?, points.as_flattened(), 301, message);
    }
    Ok(())
}

#[qfunction]
fn doublings(x: Value) -> Value {
    assert!(x.0 > 0.0, "first");
    assert!(x.0 > 0.001, "second");
    let mut x = x.0;
    while x < 1.0 {
        x *= 2.0;
    }
    Value(x)
}

#[qfunction(derivative = scaled)]
fn normalise(mut x: f64) -> f64 {
    while x < 1.0 {
        x *= 2.0;
    }
    x
}

#[qfunction]
fn scaled(x: f64, result: f64, dx: f64) -> f64 {
    result / x * dx
}

#[qfunction]
fn doublings_in_a_helper(x: Value) -> Value {
    assert!(x.0 > 0.0, "first");
    Value(normalise(x.0))
}

pub fn a_point_that_has_failed_stops_there(backend: &Backend) -> Outcome {
    // Past its assertion, the second point would loop for ever.
    assert_fails(backend, &doublings::qfunction()?, &[0.3, -1.0], 1, "first");
    let function = doublings_in_a_helper::qfunction()?;
    assert_fails(backend, &function, &[0.3, -1.0], 1, "first");
    assert_eq!(apply(backend, &function.jacobian(&["x"])?, &[], &[0.25, 1.0])?, [4.0]);
    Ok(())
}

pub fn a_failed_output_cannot_be_read_until_it_is_written_again(backend: &Backend) -> Outcome {
    let pointwise = Pointwise::new(backend, &doublings::qfunction()?)?;
    let (bad, good) =
        (Vector::from_slice(backend, &[0.0])?, Vector::from_slice(backend, &[0.375])?);
    let mut out = Vector::zeros(backend, 1)?;
    let applied = pointwise.apply(doublings::Vectors { x: &bad, out: &mut out });
    assert_refused(applied.and_then(|()| out.check()), &["doublings", "first"]);
    assert_refused(out.to_vec(), &["first"]);
    pointwise.apply(doublings::Vectors { x: &good, out: &mut out })?;
    assert_eq!(out.to_vec()?, [1.5]);
    Ok(())
}
