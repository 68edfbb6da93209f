//! Running under `mpirun` or `srun`.

use std::sync::OnceLock;

use quadrille::plugin::launcher;
use quadrille::{Backend, Communicator};

use crate::Outcome;
use crate::output::Output;

static WORLD: OnceLock<Communicator> = OnceLock::new();

/// Runs `command` on each rank that a launcher started, and silences all but the first.
pub fn run(output: &mut Output, command: impl FnOnce(&mut Output) -> Outcome) -> Outcome {
    match launcher::size() {
        None | Some(0 | 1) => command(output),
        #[cfg(feature = "mpi")]
        Some(_) => {
            // A rank can fail before MPI has told it which it is.
            output.is_silent = launcher::rank().is_some_and(|rank| rank > 0);
            quadrille::mpi::run(|world| {
                output.is_silent = WORLD.get_or_init(|| world.clone()).rank() > 0;
                command(output)
            })
        }
        #[cfg(not(feature = "mpi"))]
        Some(size) => Err(format!(
            "this was started as {size} ranks, but built without MPI; build it with `--features mpi`"
        )
        .into()),
    }
}

/// The backend as this rank's share of the run.
pub fn across(backend: Backend) -> Outcome<Backend> {
    Ok(WORLD.get().into_iter().try_fold(backend, Backend::across)?)
}

/// The sum of a number over the ranks of a backend.
pub fn total(backend: &Backend, own: f64) -> Outcome<f64> {
    let mut sum = [own];
    backend.communicator().map(|world| world.sum(&mut sum)).transpose()?;
    Ok(sum[0])
}

/// The greatest of a number over the ranks of a backend.
pub fn greatest(backend: &Backend, own: f64) -> Outcome<f64> {
    let mut greatest = [own];
    backend.communicator().map(|world| world.max(&mut greatest)).transpose()?;
    Ok(greatest[0])
}
