//! The pinned memory through which ranks exchange their shared values.

use std::ops::Range;
use std::sync::Arc;

use quadrille_device::Result;
use quadrille_device::plugin::{Staging, caller};

use super::pinned::Pinned;
use super::queue::Queue;
use crate::counters::Direction;

pub(crate) struct Staged {
    queue: Arc<Queue>,
    pinned: Pinned<f64>,
}

impl Staged {
    pub fn new(queue: &Arc<Queue>, len: usize) -> Result<Self> {
        Ok(Self { queue: queue.clone(), pinned: Pinned::zeros(queue.context(), len)? })
    }

    fn bytes(&self, part: Range<usize>) -> (*mut u8, usize) {
        (self.host().wrapping_add(part.start).cast(), part.len() * size_of::<f64>())
    }
}

// SAFETY: pinned memory has the length that was asked for, and stays where it is.
unsafe impl Staging for Staged {
    fn host(&self) -> *mut f64 {
        self.pinned.address()
    }

    unsafe fn download(&self, part: Range<usize>, source: *const f64) -> Result<()> {
        let (target, bytes) = self.bytes(part);
        // SAFETY: the caller vouches for both ranges.
        unsafe { self.queue.download(std::slice::from_raw_parts_mut(target, bytes), source.addr()) }
    }

    unsafe fn upload(&self, part: Range<usize>, target: *mut f64) -> Result<()> {
        let context = self.queue.context();
        let stream = self.queue.copy_stream()?;
        let (source, bytes) = self.bytes(part);
        let _entered = context.enter()?;
        // SAFETY: the caller vouches for both ranges, and the copy is waited for below.
        unsafe { context.runtime.upload(target.addr(), source, bytes, stream.handle) }?;
        self.queue.counters.transferred(Direction::Upload, bytes, caller());
        stream.synchronize()
    }

    fn while_current(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let _entered = self.queue.context().enter()?;
        work()
    }
}
