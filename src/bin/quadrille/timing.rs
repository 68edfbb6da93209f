//! How the tool times things.

use std::time::Instant;

use quadrille::Backend;

use crate::{Outcome, ranks};

const BATCHES: usize = 5;
const BATCH_SECONDS: f64 = 0.1;

/// The time that `work` takes, until the backend has finished it, and its result.
pub fn once<T>(backend: &Backend, work: impl FnOnce() -> Outcome<T>) -> Outcome<(f64, T)> {
    backend.synchronize()?;
    // Ranks start together, and all report the slowest, so that they repeat the work alike.
    ranks::greatest(backend, 0.0)?;
    let start = Instant::now();
    let result = work()?;
    backend.synchronize()?;
    Ok((ranks::greatest(backend, start.elapsed().as_secs_f64())?, result))
}

/// The time of one call of `work`: the median of five batches of about 0.1 s, after a warm-up.
pub fn typical(backend: &Backend, mut work: impl FnMut() -> Outcome) -> Outcome<f64> {
    let mut batch =
        |calls: usize| Ok(once(backend, || (0..calls).try_for_each(|_| work()))?.0 / calls as f64);
    batch(1)?;
    // One call alone is mostly latency on a GPU, so the batch grows until it can be trusted.
    let mut calls: usize = 1;
    let mut seconds: f64 = batch(1)?;
    while seconds * (calls as f64) < 0.1 * BATCH_SECONDS {
        calls *= 4;
        seconds = batch(calls)?;
    }
    let calls = (BATCH_SECONDS / seconds).ceil() as usize;
    let mut times = (0..BATCHES).map(|_| batch(calls)).collect::<Outcome<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[BATCHES / 2])
}
