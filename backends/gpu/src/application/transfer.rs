//! Copies that overlap other work.

use bytemuck::Pod;
use quadrille_device::plugin::caller;
use quadrille_device::{Error, Result};

use super::{Buffer, Gpu};
use crate::counters::Direction;
use crate::driver::warn;
use crate::runtime::pinned::Pinned;
use crate::runtime::stream::Event;

impl Gpu {
    /// `len` zeros in pinned memory, which is slow to allocate and so is best kept.
    pub fn pinned<T: Pod>(&self, len: usize) -> Result<Pinned<T>> {
        Pinned::zeros(self.queue.context(), len)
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
