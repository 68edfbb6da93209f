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
//!     fem::Result::Ok(space.total_len())
//! })?;
//! # fem::Result::Ok(())
//! ```

use std::fmt::Display;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mpi::Threading;
use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as _, Destination, Source};
use quadrille_core::{Communicator, Error, Transport};

/// Starts MPI, runs this rank's part of a program as [`Communicator::run`] does, and ends MPI.
///
/// An application that starts MPI itself gives [`Mpi::new`] to [`Communicator::run`] instead.
pub fn run<T, E: From<Error> + Display>(
    program: impl FnOnce(&Communicator) -> Result<T, E>,
) -> Result<T, E> {
    let Some((universe, _)) = mpi::initialize_with_threading(Threading::Serialized) else {
        return Err(refusal(
            "MPI has already been started; use `Mpi::new` and `Communicator::run`",
        )
        .into());
    };
    Communicator::run(Mpi::new(&universe.world())?, program)
}

/// Messages over a private copy of an MPI communicator. It must be the only user of MPI while it works,
/// unless MPI was started with `Threading::Multiple`.
pub struct Mpi {
    rank: usize,
    size: usize,
    /// `None` once the run has ended.
    link: Mutex<Option<Link>>,
}

struct Link {
    communicator: SimpleCommunicator,
    sending: Vec<Sending>,
}

/// A send under way, with the buffer that it reads.
type Sending = (Request<'static, [u64], StaticScope>, NonNull<[u64]>);

// SAFETY: MPI's handles may be used from any thread at the level that `Mpi::new` requires, one call at a
// time, which the mutex around each `Link` ensures. The buffers are owned, and hold plain integers.
unsafe impl Send for Link {}

impl Mpi {
    /// Collective over `communicator`. MPI must have been started with at least `Threading::Serialized`.
    pub fn new(communicator: &impl mpi::traits::Communicator) -> Result<Self, Error> {
        if mpi::environment::threading_support() < Threading::Serialized {
            return Err(refusal("MPI must be started with `Threading::Serialized` or higher"));
        }
        let communicator = communicator.duplicate();
        let (rank, size) = (communicator.rank() as usize, communicator.size() as usize);
        Ok(Self { rank, size, link: Mutex::new(Some(Link { communicator, sending: Vec::new() })) })
    }

    fn link(&self) -> MutexGuard<'_, Option<Link>> {
        self.link.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Transport for Mpi {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn send(&self, to: usize, message: Vec<u64>) {
        let mut link = self.link();
        let link = link.as_mut().expect("nothing is sent after the end");
        for (request, buffer) in std::mem::take(&mut link.sending) {
            match request.test() {
                // SAFETY: the send that read the buffer is complete.
                Ok(_) => unsafe { free(buffer) },
                Err(request) => link.sending.push((request, buffer)),
            }
        }
        let buffer = NonNull::from(Box::leak(message.into_boxed_slice()));
        // SAFETY: the buffer is neither changed nor freed until its request has completed.
        let words: &'static [u64] = unsafe { buffer.as_ref() };
        let request =
            link.communicator.process_at_rank(to as i32).immediate_send(StaticScope, words);
        link.sending.push((request, buffer));
    }

    fn receive(&self) -> (usize, Vec<u64>) {
        let link = self.link();
        let link = link.as_ref().expect("nothing is received after the end");
        let (message, status) = link.communicator.any_process().receive_vec();
        (status.source_rank() as usize, message)
    }

    fn close(&self) {
        for (request, buffer) in self.link().take().map(|link| link.sending).unwrap_or_default() {
            request.wait();
            // SAFETY: the send that read the buffer is complete.
            unsafe { free(buffer) };
        }
    }
}

/// # Safety
/// `buffer` must come from `Box::leak`, and nothing may refer to it any more.
unsafe fn free(buffer: NonNull<[u64]>) {
    // SAFETY: the caller vouches for it.
    drop(unsafe { Box::from_raw(buffer.as_ptr()) });
}

fn refusal(message: &str) -> Error {
    Error::Invalid { message: message.into() }
}
