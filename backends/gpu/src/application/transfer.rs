//! Page-locked host memory, and copies that overlap other work.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;
use quadrille_core::plugin::caller;
use quadrille_core::{Error, Result};

use super::buffer::padded_bytes;
use super::{Buffer, Gpu};
use crate::context::{Context, warn};
use crate::driver::Status;
use crate::observe::Direction;
use crate::queue::Queue;
use crate::stream::{Event, Stream};

/// Makes the memory count as pinned for every device, on both vendors.
const PORTABLE: u32 = 1;

/// A host array that a device can copy at full speed, and in the background.
pub struct Pinned<T> {
    values: NonNull<[T]>,
    context: Arc<Context>,
}

// SAFETY: it owns its values, as a `Box` does.
unsafe impl<T: Send> Send for Pinned<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Pinned<T> {}

impl Gpu {
    /// `len` zeros in pinned memory, which is slow to allocate and so is best kept.
    pub fn pinned<T: Pod>(&self, len: usize) -> Result<Pinned<T>> {
        Pinned::zeros(self.queue.context(), len)
    }
}

impl<T: Pod> Pinned<T> {
    pub(crate) fn address(&self) -> *mut T {
        self.values.as_ptr().cast()
    }

    pub(crate) fn zeros(context: &Arc<Context>, len: usize) -> Result<Self> {
        const PLACE: &str = "pinned host";
        let bytes = padded_bytes::<T>(len, PLACE)?;
        let exhausted = || Error::OutOfMemory { bytes: bytes as u128, place: PLACE.into() };
        let mut address = std::ptr::null_mut();
        let _entered = context.enter()?;
        // SAFETY: the call writes one address.
        unsafe { context.runtime.allocate_pinned(&mut address, bytes, PORTABLE) }.map_err(
            |status| if status.code == Status::OUT_OF_MEMORY { exhausted() } else { status.into() },
        )?;
        let first = NonNull::new(address).ok_or_else(exhausted)?;
        tracing::debug!(target: "quadrille::memory", bytes, "pinned");
        // SAFETY: the allocation is that long.
        unsafe { first.write_bytes(0, bytes) };
        let values = NonNull::slice_from_raw_parts(first.cast(), len);
        Ok(Self { values, context: context.clone() })
    }
}

impl<T> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the values are ours, aligned, and plain; a copy in flight owns the whole `Pinned`.
        unsafe { self.values.as_ref() }
    }
}

impl<T> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { self.values.as_mut() }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        let address = self.values.as_ptr().cast();
        // SAFETY: the memory is ours, and a transfer waits before it lets go.
        self.context.clean_up(|runtime| Ok(unsafe { runtime.free_pinned(address) }?));
    }
}

impl<T> std::fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pinned").field("len", &self.len()).finish_non_exhaustive()
    }
}

/// A copy between a buffer and pinned memory. It starts after the work that the backend has been
/// given, and overlaps what it is given later. It holds both arrays until it is finished.
#[derive(Debug)]
#[must_use = "dropping a transfer waits for it, and frees both arrays"]
pub struct Transfer<T> {
    // Declared first, so that dropping waits before it frees.
    flight: Flight,
    arrays: (Buffer<T>, Pinned<T>),
}

/// Waits for a copy when dropped.
#[derive(Debug)]
struct Flight {
    gpu: Gpu,
    end: Option<Event>,
}

impl Drop for Flight {
    fn drop(&mut self) {
        let ended =
            self.end.as_ref().is_some_and(|end| end.synchronize().inspect_err(warn).is_ok());
        if let Some(stream) = self.gpu.queue.copy_stream.get().filter(|_| !ended) {
            stream.drain();
        }
    }
}

impl<T: Pod> Buffer<T> {
    /// Starts to copy `source`, which is as long, into this buffer.
    #[track_caller]
    pub fn start_upload(self, source: Pinned<T>) -> Result<Transfer<T>> {
        Transfer::start(self, source, Direction::Upload)
    }

    /// Starts to copy this buffer into `target`, which is as long.
    #[track_caller]
    pub fn start_download(self, target: Pinned<T>) -> Result<Transfer<T>> {
        Transfer::start(self, target, Direction::Download)
    }
}

impl<T: Pod> Transfer<T> {
    #[track_caller]
    fn start(buffer: Buffer<T>, host: Pinned<T>, direction: Direction) -> Result<Self> {
        if host.len() != buffer.len() {
            let what = "the length of the pinned array".into();
            let reason = "the buffer has".into();
            return Err(Error::SizeMismatch {
                what,
                found: host.len(),
                reason,
                expected: buffer.len(),
            });
        }
        let queue = buffer.gpu.queue.clone();
        let bytes = size_of_val(&*host);
        let device = buffer.block.address;
        let address = host.values.as_ptr().cast::<u8>();
        let stream = queue.copy_stream()?;
        let runtime = queue.context().runtime;
        stream.wait_for(&queue.stream()?.record()?)?;
        let flight = Flight { gpu: buffer.gpu.clone(), end: None };
        let mut transfer = Self { flight, arrays: (buffer, host) };
        let _entered = queue.context().enter()?;
        // SAFETY: both arrays are that long, and the transfer holds them until the copy is done.
        unsafe {
            match direction {
                _ if bytes == 0 => {}
                Direction::Upload => runtime.upload(device, address, bytes, stream.handle)?,
                Direction::Download => runtime.download(address, device, bytes, stream.handle)?,
            }
        }
        queue.counters.transferred(direction, bytes, caller());
        transfer.flight.end = Some(stream.record()?);
        Ok(transfer)
    }

    /// Whether [`Transfer::finish`] would return at once.
    pub fn is_done(&self) -> Result<bool> {
        self.flight.end.as_ref().map_or(Ok(true), Event::is_done)
    }

    /// Waits for the copy, and gives back both arrays.
    pub fn finish(self) -> Result<(Buffer<T>, Pinned<T>)> {
        self.flight.end.as_ref().map_or(Ok(()), Event::synchronize)?;
        Ok(self.arrays)
    }
}

impl Queue {
    pub(crate) fn copy_stream(&self) -> Result<&Stream> {
        if let Some(stream) = self.copy_stream.get() {
            return Ok(stream);
        }
        let stream = Stream::new(self.context().clone())?;
        Ok(self.copy_stream.get_or_init(|| stream))
    }
}
