//! What one apply of a small QFunction costs on the backend that `QUADRILLE_BACKEND` names.
//!
//! `cargo bench --bench launch` prints microseconds an apply, the median of several rounds. Each
//! round ends by waiting for the device.

use std::time::Instant;

use quadrille::field::Stored;
use quadrille::{Backend, Pointwise, Result, Vector, qfunction};

const POINTS: usize = 1000;
const APPLIES: u32 = 10_000;

#[qfunction]
fn kinetic(speed: Stored<f64>, mass: &f64) -> Stored<f64> {
    Stored(0.5 * *mass * speed.0 * speed.0)
}

fn main() -> Result<()> {
    let backend = Backend::from_env()?;
    let function = Pointwise::new(&backend, &kinetic::qfunction()?)?;
    let speed = Vector::from_slice(&backend, &[3.0; POINTS])?;
    let mut out = Vector::zeros(&backend, POINTS)?;
    let mut rounds = [0.0; 9];
    for round in &mut rounds {
        let start = Instant::now();
        for _ in 0..APPLIES {
            function.apply(kinetic::Vectors { speed: &speed, mass: &2.0, out: &mut out })?;
        }
        backend.synchronize()?;
        *round = start.elapsed().as_secs_f64() * 1e6 / f64::from(APPLIES);
    }
    assert_eq!(out.to_vec()?, [9.0; POINTS]);
    rounds.sort_by(f64::total_cmp);
    println!("{}: {:.2} µs an apply at {POINTS} points", backend.resource(), rounds[4]);
    Ok(())
}
