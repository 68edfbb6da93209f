//! Messages over a private copy of an MPI communicator.
//!
//! These calls are raw, because the safe ones take slices, which device memory is not. MPI's own errors
//! end the job, so no return code is looked at.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mpi::ffi;
use quadrille_core::plugin::{Envelope, Tag, Transport};

use super::awareness::Awareness;

pub(super) struct Mpi {
    rank: usize,
    size: usize,
    awareness: Awareness,
    link: Mutex<Link>,
}

struct Link {
    communicator: ffi::MPI_Comm,
    /// The sends under way, each with its words unless they are sent in place.
    sending: Vec<(ffi::MPI_Request, Option<Vec<u64>>)>,
}

// SAFETY: under `MPI_THREAD_SERIALIZED` handles may be used from any thread, one call at a time, which
// the mutex around each `Link` ensures.
unsafe impl Send for Link {}

impl Mpi {
    /// Collective over `original`, and `None` if that is null or joins two groups.
    ///
    /// # Safety
    /// MPI must run with `MPI_THREAD_SERIALIZED` or higher until this is closed, after which it must
    /// not be used, and `original` must be a live handle.
    pub(super) unsafe fn new(original: ffi::MPI_Comm, awareness: Awareness) -> Option<Self> {
        let mut communicator = original;
        let mut is_inter = 0;
        let mut rank = 0;
        let mut size = 0;
        // SAFETY: the caller vouches for the handle, and each call writes one value.
        unsafe {
            (original != ffi::RSMPI_COMM_NULL)
                .then(|| ffi::MPI_Comm_test_inter(original, &mut is_inter))?;
            (is_inter == 0).then(|| ffi::MPI_Comm_dup(original, &mut communicator))?;
            ffi::MPI_Comm_set_errhandler(communicator, ffi::RSMPI_ERRORS_ARE_FATAL);
            ffi::MPI_Comm_rank(communicator, &mut rank);
            ffi::MPI_Comm_size(communicator, &mut size);
        }
        let link = Mutex::new(Link { communicator, sending: Vec::new() });
        Some(Self { rank: rank as usize, size: size as usize, awareness, link })
    }

    fn link(&self) -> MutexGuard<'_, Link> {
        self.link.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Link {
    /// # Safety
    /// `source` must address `len` words until the request is complete.
    unsafe fn start(
        &self,
        to: usize,
        tag: Tag,
        source: *const u64,
        len: usize,
    ) -> ffi::MPI_Request {
        // SAFETY: the caller vouches for the words, and the call writes one request.
        unsafe {
            let mut request = ffi::RSMPI_REQUEST_NULL;
            let word = ffi::RSMPI_UINT64_T;
            let to = to as c_int;
            let tag = tag.into();
            ffi::MPI_Isend(
                source.cast(),
                count(len),
                word,
                to,
                tag,
                self.communicator,
                &mut request,
            );
            request
        }
    }

    /// Forgets the sends that are complete.
    fn reap(&mut self) {
        self.sending.retain_mut(|(request, _)| {
            let mut is_complete = 0;
            // SAFETY: the request is live, and the call writes one integer.
            unsafe { ffi::MPI_Test(request, &mut is_complete, ffi::RSMPI_STATUS_IGNORE) };
            is_complete == 0
        });
    }
}

// SAFETY: a send in place is listed until it is complete, and a receive is given the envelope's length.
unsafe impl Transport for Mpi {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn reaches(&self, resource: &str) -> bool {
        self.awareness.covers(resource)
    }

    fn send(&self, to: usize, tag: Tag, message: Vec<u64>) {
        let mut link = self.link();
        // SAFETY: the words stay in the list, where they do not move, until the request is complete.
        let request = unsafe { link.start(to, tag, message.as_ptr(), message.len()) };
        link.sending.push((request, Some(message)));
        link.reap();
    }

    unsafe fn send_in_place(&self, to: usize, tag: Tag, source: *const u64, len: usize) {
        let mut link = self.link();
        // SAFETY: the caller vouches for the words.
        let request = unsafe { link.start(to, tag, source, len) };
        link.sending.push((request, None));
    }

    fn is_sending_in_place(&self) -> bool {
        let mut link = self.link();
        link.reap();
        link.sending.iter().any(|(_, words)| words.is_none())
    }

    fn probe(&self, from: Option<usize>, tag: Option<Tag>) -> Option<Envelope> {
        let link = self.link();
        let mut has_come = 0;
        let mut len = 0;
        let mut status = MaybeUninit::<ffi::MPI_Status>::zeroed();
        // SAFETY: the communicator is live, each call writes its last arguments, and a status is integers.
        let status = unsafe {
            let from = from.map_or(ffi::RSMPI_ANY_SOURCE, |from| from as c_int);
            let tag = tag.map_or(ffi::RSMPI_ANY_TAG, c_int::from);
            ffi::MPI_Iprobe(from, tag, link.communicator, &mut has_come, status.as_mut_ptr());
            (has_come != 0)
                .then(|| ffi::MPI_Get_count(status.as_ptr(), ffi::RSMPI_UINT64_T, &mut len))?;
            status.assume_init()
        };
        let from = status.MPI_SOURCE as usize;
        let tag = status.MPI_TAG as Tag;
        Some(Envelope { from, tag, len: len as usize })
    }

    /// A probe drives MPI's progress, and yields the core if MPI was told to.
    fn idle(&self) {}

    unsafe fn receive(&self, Envelope { from, tag, len }: Envelope, target: *mut u64) {
        let link = self.link();
        // SAFETY: the caller vouches for the target.
        unsafe {
            let word = ffi::RSMPI_UINT64_T;
            let status = ffi::RSMPI_STATUS_IGNORE;
            let from = from as c_int;
            let tag = tag.into();
            ffi::MPI_Recv(target.cast(), count(len), word, from, tag, link.communicator, status);
        }
    }

    fn close(&self) {
        let link = &mut *self.link();
        while !link.sending.is_empty() {
            link.reap();
        }
        // SAFETY: the communicator is ours, and nothing is sent after the end.
        unsafe { ffi::MPI_Comm_free(&mut link.communicator) };
    }
}

fn count(len: usize) -> c_int {
    len.try_into().expect("a message is a part of one rank's share, which has under 2³¹ entries")
}
