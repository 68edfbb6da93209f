//! Every entry and its derivatives, with respect to all its inputs and parameters at once.

use quadrille::gallery::entries;

use super::*;
use crate::harness::assert_close;

/// No whole number of vectors or warps.
const POINTS: usize = 37;

on_every_backend!(each_entry_agrees_with_its_plain_function, each_transpose_is_the_adjoint);

fn names(data: &Data) -> Vec<&str> {
    data.keys().map(String::as_str).collect()
}

/// A direction `dx` for each `x`, on the scale of its entries.
fn directions(data: &Data, seed: u64) -> Data {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut direction = |x: &f64| x.abs().max(0.01) * (2.0 * rng.f64() - 1.0);
    data.iter()
        .map(|(name, x)| (format!("d{name}"), x.iter().map(&mut direction).collect()))
        .collect()
}

fn joined(a: &Data, b: &Data) -> Data {
    a.clone().into_iter().chain(b.clone()).collect()
}

/// The terms of the dot product over the arguments of `a`.
fn products(a: &Data, b: &Data) -> Vec<f64> {
    a.iter().flat_map(|(name, a)| a.iter().zip(&b[name]).map(|(a, b)| a * b)).collect()
}

fn each_entry_agrees_with_its_plain_function(backend: &Backend) -> Outcome {
    for entry in entries() {
        println!("{}", entry.name());
        let function = entry.qfunction()?;
        let data = sample(entry, POINTS)?;
        let expected = run(&oracle()?, &function, &data, POINTS)?;
        for (name, found) in run(backend, &function, &data, POINTS)? {
            assert_close(&found, &expected[&name], 1e-13);
        }
    }
    Ok(())
}

#[test]
fn each_jacobian_agrees_with_finite_differences() -> Outcome {
    const STEP: f64 = 1e-5;
    let backend = &oracle()?;
    for entry in entries() {
        println!("{}", entry.name());
        let function = entry.qfunction()?;
        let data = sample(entry, POINTS)?;
        let along = directions(&data, 1);
        let output = &function.arguments().last().ok_or("it has no output")?.name;
        let at = |steps: f64| -> Outcome<Vec<f64>> {
            let mut moved = data.clone();
            for (name, x) in &mut moved {
                for (x, dx) in x.iter_mut().zip(&along[&format!("d{name}")]) {
                    *x += steps * STEP * dx;
                }
            }
            Ok(run(backend, &function, &moved, POINTS)?[&**output].clone())
        };
        let a = at(-2.0)?;
        let b = at(-1.0)?;
        let c = at(1.0)?;
        let d = at(2.0)?;
        let difference = |i: usize| (8.0 * (c[i] - b[i]) - (d[i] - a[i])) / (12.0 * STEP);
        let jacobian = function.jacobian(&names(&data))?;
        let found = run(backend, &jacobian, &joined(&data, &along), POINTS)?;
        let found: Vec<_> = found.into_values().flatten().collect();
        assert_close(&found, &Vec::from_iter((0..a.len()).map(difference)), 1e-8);
    }
    Ok(())
}

/// `w · (J d) = (Jᵀ w) · d`, with both sides from the backend and `J d` as the oracle has it.
fn each_transpose_is_the_adjoint(backend: &Backend) -> Outcome {
    for entry in entries() {
        println!("{}", entry.name());
        let function = entry.qfunction()?;
        let data = sample(entry, POINTS)?;
        let jacobian = function.jacobian(&names(&data))?;
        let along = directions(&data, 2);
        let forward = run(backend, &jacobian, &joined(&data, &along), POINTS)?;
        let expected = run(&oracle()?, &jacobian, &joined(&data, &along), POINTS)?;
        let mut rng = fastrand::Rng::with_seed(3);
        let mut weights = Data::new();
        for (name, found) in &forward {
            assert_close(found, &expected[name], 1e-12);
            weights.insert(name.clone(), found.iter().map(|_| rng.f64() - 0.5).collect());
        }
        let transpose = function.jacobian_transpose(&names(&data))?;
        let backward = run(backend, &transpose, &joined(&data, &weights), POINTS)?;
        let left = products(&forward, &weights);
        let right = products(&backward, &along);
        let size = left.iter().map(|term| term * term).sum::<f64>().sqrt();
        let gap = left.iter().sum::<f64>() - right.iter().sum::<f64>();
        assert!(size > 0.0 && gap.abs() <= 1e-12 * size, "the sides differ by {gap:e} in {size:e}");
    }
    Ok(())
}
