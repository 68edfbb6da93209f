//! The Navier-Stokes flux on one core: `/cpu/self` against a loop that calls the plain function.
//!
//! `cargo bench --bench flux` prints nanoseconds a point, the least of many runs.

use std::hint::black_box;
use std::time::Instant;

use quadrille::field::{Value, VectorGrad};
use quadrille::gallery::{Gas, navier_stokes};
use quadrille::nalgebra::{SMatrix, SVector};
use quadrille::{Backend, Error, Pointwise, Result, Vector};

const GAS: Gas = Gas { gamma: 1.4, viscosity: 0.01, prandtl: 0.7 };
/// The points that each timing covers, in several runs if need be.
const BATCH: usize = 100_000;
const TIMINGS: usize = 30;

type State = (SVector<f64, 5>, SMatrix<f64, 5, 3>);

fn main() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    for points in [1_000, 1_000_000] {
        let mut state = |_| -> State {
            let offset = SVector::from([1.0, -0.5, -0.5, -0.5, 5.0]);
            (offset.map(|x| x + rng.f64()), SMatrix::from_fn(|_, _| rng.f64()))
        };
        let states: Vec<_> = (0..points).map(&mut state).collect();
        let mut fluxes = vec![SMatrix::zeros(); points];
        let plain = nanoseconds(points, || {
            let gas = black_box(&GAS);
            for (flux, &(q, gradient)) in fluxes.iter_mut().zip(black_box(&states)) {
                *flux = navier_stokes::<3, 5>((Value(q), VectorGrad(gradient)), gas).0;
            }
            Ok(())
        })?;
        println!("{points} points, plain loop: {plain:.2} ns");
        for isa in ["avx2", "avx512", "cranelift"] {
            match Backend::new(&format!("/cpu/self:threads=1,isa={isa}")) {
                Err(Error::Unavailable { .. }) => {}
                backend => {
                    let time = compiled(&backend?, &states, &fluxes)?;
                    println!("{points} points, {isa}: {time:.2} ns, {:.2}x", plain / time);
                }
            }
        }
    }
    Ok(())
}

fn compiled(backend: &Backend, states: &[State], expected: &[SMatrix<f64, 5, 3>]) -> Result<f64> {
    let by_rows: Vec<_> = states.iter().map(|(q, gradient)| (*q, gradient.transpose())).collect();
    let q = Vector::from_points(backend, &by_rows)?;
    let mut out = Vector::zeros(backend, 15 * states.len())?;
    let flux = Pointwise::new(backend, &navier_stokes::qfunction::<3, 5>()?)?;
    let time = nanoseconds(states.len(), || flux.apply_slices(&[&q], &[&GAS], &mut [&mut out]))?;
    for (found, expected) in out.to_points::<SMatrix<f64, 3, 5>>()?.iter().zip(expected) {
        assert!((found.transpose() - expected).norm() < 1e-13 * expected.norm());
    }
    Ok(time)
}

fn nanoseconds(points: usize, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    let (runs, mut least) = (BATCH.div_ceil(points), f64::INFINITY);
    for _ in 0..TIMINGS {
        let start = Instant::now();
        (0..runs).try_for_each(|_| run())?;
        least = least.min(start.elapsed().as_secs_f64());
    }
    Ok(1e9 * least / (runs * points) as f64)
}
