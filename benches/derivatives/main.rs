//! Times derived and compiled physics against the same written by hand.
//!
//! ```text
//! cargo bench --bench derivatives -- [RESOURCE [UNKNOWNS]]
//! ```
//! The defaults are `/cpu/self:threads=1` and 1e6; a GPU wants 1e7.

mod by_hand;
mod flux;
mod jacobian;

use std::time::Instant;

use quadrille::Backend;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;
type Work<'a> = &'a mut dyn FnMut() -> Outcome;

const ROUNDS: usize = 15;
const BATCH_SECONDS: f64 = 0.03;

fn main() -> Outcome {
    let mut arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let backend = Backend::new(&arguments.next().unwrap_or("/cpu/self:threads=1".into()))?;
    let unknowns = arguments.next().map_or(Ok(1e6), |text| text.parse())?;
    println!("{}", backend.resource());
    for order in [2, 3] {
        jacobian::compare(&backend, order, unknowns)?;
    }
    if !backend.capabilities().device_memory {
        flux::compare(&backend)?;
    }
    Ok(())
}

/// The seconds that one call of each piece of work takes, in its fastest batch. The pieces take
/// turns, so that a busy machine slows them alike.
fn race(backend: &Backend, works: &mut [Work]) -> Outcome<Vec<f64>> {
    let batch = |work: &mut Work, calls: usize| -> Outcome<f64> {
        backend.synchronize()?;
        let start = Instant::now();
        for _ in 0..calls {
            work()?;
        }
        backend.synchronize()?;
        Ok(start.elapsed().as_secs_f64() / calls as f64)
    };
    for work in &mut *works {
        batch(work, 1)?;
    }
    let mut best = works.iter_mut().map(|work| batch(work, 1)).collect::<Outcome<Vec<_>>>()?;
    for _ in 0..ROUNDS {
        for (work, best) in works.iter_mut().zip(&mut best) {
            *best = best.min(batch(work, (BATCH_SECONDS / *best).ceil() as usize)?);
        }
    }
    Ok(best)
}
