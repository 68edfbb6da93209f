//! Runs a program on several ranks, which are threads.

use quadrille::{Backend, Communicator, fem};

use crate::harness::Outcome;

/// Runs a program on `backend`, and then on three ranks that each open its resource.
pub fn alone_and_on_ranks(
    backend: &Backend,
    program: impl Fn(&Backend) -> fem::Result<()> + Sync,
) -> Outcome {
    program(backend)?;
    let run = |world: &Communicator| program(&Backend::new(backend.resource())?.across(world)?);
    Ok(Communicator::run_on_threads(3, run).into_iter().collect::<fem::Result<()>>()?)
}
