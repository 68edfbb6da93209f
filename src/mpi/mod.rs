//! Ranks as MPI processes.
//!
//! ```no_run
//! use quadrille::fem::{self, FunctionSpace, Mesh};
//!
//! quadrille::mpi::run(|world| {
//!     let backend = quadrille::Backend::from_env()?.across(world)?;
//!     let mesh = Mesh::read("beam.msh")?.distributed(&backend, 2)?;
//!     let space = FunctionSpace::h1(&backend, &mesh, 4)?;
//!     // The rest is as on one process.
//!     Ok::<_, fem::Error>(space.total_len())
//! })?;
//! # Ok::<_, fem::Error>(())
//! ```
//!
//! Device memory goes straight to an MPI library that says it can take it. Open MPI before version 5
//! cannot tell, and is not asked. `QUADRILLE_GPU_AWARE_MPI`, set to `true` or `false`, overrides that.

mod awareness;
mod transport;

use std::fmt::Display;

use mpi::raw::AsRaw;
use mpi::{Threading, ffi};
use quadrille_core::{Communicator, Error};

use self::awareness::Awareness;
use self::transport::Mpi;

/// Starts MPI, runs this rank's part of a program on `MPI_COMM_WORLD`, and ends MPI.
///
/// It returns once every rank has. An error or a panic on one rank is an error on all.
pub fn run<T, E: From<Error> + Display>(
    program: impl FnOnce(&Communicator) -> Result<T, E>,
) -> Result<T, E> {
    let Some((universe, _)) = mpi::initialize_with_threading(Threading::Serialized) else {
        return Err(refusal("MPI can be started only once; if it is running, use `mpi::run_on`"));
    };
    // SAFETY: MPI runs until `universe` is dropped.
    unsafe { run_over(universe.world().as_raw(), program) }
}

/// The same for an application that has started MPI itself, with at least `MPI_THREAD_SERIALIZED`.
/// Messages go over a private copy of `communicator`, which is what `MPI_Comm_c2f` gives: an integer
/// under every MPI library and binding.
///
/// # Safety
/// `communicator` must be a live one of the MPI library that this crate is linked to. Until this returns,
/// MPI must not be ended; nor, below `MPI_THREAD_MULTIPLE`, called while another thread is in a
/// collective call of this library.
pub unsafe fn run_on<T, E: From<Error> + Display>(
    communicator: i32,
    program: impl FnOnce(&Communicator) -> Result<T, E>,
) -> Result<T, E> {
    let mut started = 0;
    let mut ended = 0;
    // SAFETY: both may be called at any time, and write one integer.
    unsafe { (ffi::MPI_Initialized(&mut started), ffi::MPI_Finalized(&mut ended)) };
    if started == 0 || ended != 0 {
        return Err(refusal("MPI is not running; start it first, or use `mpi::run`"));
    }
    // SAFETY: the caller vouches for the communicator.
    unsafe { run_over(ffi::RSMPI_Comm_f2c(communicator), program) }
}

/// # Safety
/// As for [`run_on`].
unsafe fn run_over<T, E: From<Error> + Display>(
    communicator: ffi::MPI_Comm,
    program: impl FnOnce(&Communicator) -> Result<T, E>,
) -> Result<T, E> {
    if mpi::environment::threading_support() < Threading::Serialized {
        return Err(refusal("MPI must be started with `MPI_THREAD_SERIALIZED` or higher"));
    }
    // A bad setting may be one rank's alone, so it is reported from within the run.
    let awareness = Awareness::from_env();
    // SAFETY: the caller vouches for the communicator, and the run closes the transport.
    let transport = unsafe { Mpi::new(communicator, awareness.clone().unwrap_or_default()) };
    let transport = transport.ok_or_else(|| refusal::<E>("a run needs an intracommunicator"))?;
    Communicator::run(transport, |world| awareness.map_err(E::from).and_then(|_| program(world)))
}

fn refusal<E: From<Error>>(message: &str) -> E {
    Error::Invalid { message: message.into() }.into()
}
