//! The Navier-Stokes flux on a backend, against a loop that calls the plain function.

use std::hint::black_box;

use quadrille::field::{Value, VectorGrad};
use quadrille::gallery::{self, Gas, navier_stokes};
use quadrille::nalgebra::{SMatrix, SVector};
use quadrille::{Backend, Pointwise};

use crate::{Outcome, race};

/// Few enough that the data stays in the second level of cache.
const POINTS: usize = 1000;
const GAS: Gas = Gas::new(1.4).with_viscosity(0.01, 0.71);

type State = (Value<SVector<f64, 5>>, VectorGrad<5, 3>);

pub fn compare(backend: &Backend) -> Outcome {
    let entry = gallery::find("navier_stokes")?;
    let mut sample = entry.sample(backend, POINTS)?;
    let q = &sample.inputs[0];
    let out = &mut sample.outputs[0];
    let compiled = Pointwise::new(backend, &entry.qfunction()?)?;

    // The loop has the layout that suits it, with each point's numbers together.
    let scalars = q.to_vec()?;
    let state = |point: usize| -> State {
        let at = |scalar: usize| scalars[scalar * POINTS + point];
        let gradient = SMatrix::from_fn(|i, j| at(5 + i + 5 * j));
        (Value(SVector::from_fn(|i, _| at(i))), VectorGrad(gradient))
    };
    let states: Vec<_> = (0..POINTS).map(state).collect();
    let mut fluxes = vec![VectorGrad::<5, 3>(Default::default()); POINTS];
    let mut scalar = || {
        let gas = black_box(GAS);
        for (flux, &state) in black_box(&mut fluxes).iter_mut().zip(black_box(&states)) {
            *flux = navier_stokes(state, &gas);
        }
        Ok(())
    };
    let mut vector = || Ok(compiled.apply(navier_stokes::Vectors::<3, 5> { q, gas: &GAS, out })?);
    let seconds = race(backend, &mut [&mut scalar, &mut vector])?;

    let agrees = |(index, found): (usize, &f64)| {
        let scalar = index / POINTS;
        let point = index % POINTS;
        (found - fluxes[point][scalar]).abs() < 1e-13
    };
    if !out.read()?.iter().enumerate().all(agrees) {
        return Err("the backend disagrees with the plain function".into());
    }
    let [scalar, vector] = [0, 1].map(|i| 1e9 * seconds[i] / POINTS as f64);
    println!("\nNavier-Stokes flux, {POINTS} points");
    println!("scalar loop {scalar:.2} ns a point, backend {vector:.2} ns: {:.2}x", scalar / vector);
    Ok(())
}
