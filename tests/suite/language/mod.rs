//! The QFunction language means what Rust means, on every backend.

mod alone;
mod control;
mod failure;
mod generics;
mod names;
mod outputs;
mod stored;
mod tracing;
mod translating;
mod types;
mod variants;

use quadrille::ir::{Evaluator, Parameters};
use quadrille::{Backend, ParameterSource, Pointwise, QFunction, Role, Vector};

use crate::harness::{Outcome, assert_close};

/// Applies `function` to points that are given one after another, each as the scalars of its input
/// fields in order. Gives the scalars of the output fields likewise.
fn apply(
    backend: &Backend,
    function: &QFunction,
    parameters: &[&dyn ParameterSource],
    points: &[f64],
) -> quadrille::Result<Vec<f64>> {
    let sizes =
        |role| function.arguments().iter().filter(move |a| a.role == role).map(|a| a.scalars());
    let width: usize = sizes(Role::Input).sum();
    let (count, mut first) = (points.len() / width, 0);
    let mut inputs = Vec::new();
    for size in sizes(Role::Input) {
        inputs.push(Vector::from_fn(backend, size * count, |i| {
            points[i % count * width + first + i / count]
        })?);
        first += size;
    }
    let outputs: Result<Vec<_>, _> =
        sizes(Role::Output).map(|size| Vector::zeros(backend, size * count)).collect();
    let mut outputs = outputs?;
    let (inputs, mut written): (Vec<_>, Vec<_>) =
        (inputs.iter().collect(), outputs.iter_mut().collect());
    Pointwise::new(backend, function)?.apply_slices(&inputs, parameters, &mut written)?;
    let columns = outputs.iter().map(Vector::to_vec).collect::<Result<Vec<_>, _>>()?.concat();
    Ok((0..count).flat_map(|point| columns[point..].iter().step_by(count).copied()).collect())
}

/// `count` reproducible points for `function`, with scalars between -2 and 2.
fn sample(function: &QFunction, count: usize) -> Vec<f64> {
    let inputs = function.arguments().iter().filter(|argument| argument.role == Role::Input);
    let mut rng = fastrand::Rng::with_seed(1);
    (0..count * inputs.map(|input| input.scalars()).sum::<usize>())
        .map(|_| 4.0 * rng.f64() - 2.0)
        .collect()
}

/// What the IR of `function` gives, with no backend.
fn evaluate(
    function: &QFunction,
    parameters: &[&dyn ParameterSource],
    points: &[f64],
) -> Outcome<Vec<f64>> {
    let ir = function.ir().ok_or("a host closure has no IR")?;
    let mut encoded = vec![Parameters::default(); parameters.len()];
    for (parameter, encoded) in parameters.iter().zip(&mut encoded) {
        parameter.encode(encoded)?;
    }
    let mut evaluator = Evaluator::new(ir, &encoded.iter().collect::<Vec<_>>());
    let mut results = vec![0.0; points.len() / ir.inputs().len() * ir.outputs().len()];
    for (point, result) in
        points.chunks(ir.inputs().len()).zip(results.chunks_mut(ir.outputs().len()))
    {
        evaluator
            .run(point, result)
            .map_err(|refusal| format!("{refusal:?} at {point:?} in\n{ir}"))?;
    }
    Ok(results)
}

/// Checks `backend`, and the IR by itself, against the plain function at seeded points.
fn agrees(backend: &Backend, function: &QFunction, parameters: &[&dyn ParameterSource]) -> Outcome {
    let points = sample(function, 67);
    let expected = apply(&Backend::new("/cpu/self/ref")?, function, parameters, &points)?;
    assert_close(&evaluate(function, parameters, &points)?, &expected, 1e-13);
    assert_close(&apply(backend, function, parameters, &points)?, &expected, 1e-13);
    Ok(())
}

/// Defines behaviours that check one function each with [`agrees`].
macro_rules! agree_with_plain_rust {
    ($($behaviour:ident: $function:expr $(, $parameter:expr)*;)*) => {
        $(fn $behaviour(backend: &quadrille::Backend) -> crate::harness::Outcome {
            super::agrees(backend, &$function?, &[$(&$parameter),*])
        })*

        on_every_backend!($($behaviour),*);
    };
}

use agree_with_plain_rust;
