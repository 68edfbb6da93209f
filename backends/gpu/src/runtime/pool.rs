//! Device memory, and the pool that keeps it for reuse.
//!
//! A block goes back to the pool while work on it may still be queued. That is safe because it is
//! handed out again only to the same stream, and given to the driver only after waiting.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use quadrille_device::{Error, Result};
use rustc_hash::FxHashMap;

use super::context::Context;
use super::queue::Queue;
use crate::driver::{Status, warn};

/// An idle block. The order of the fields groups blocks by queue and sorts them by size.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Idle {
    queue: u64,
    capacity: usize,
    address: usize,
}

#[derive(Default)]
struct FreeList {
    blocks: BTreeSet<Idle>,
    bytes: usize,
    /// The idle blocks that still hold a copy of a host array, by their addresses.
    copies: FxHashMap<usize, Original>,
}

/// A constant array of the host. While this lasts, no other can have its address.
pub(crate) type Original = Weak<dyn Any + Send + Sync>;

/// The idle blocks of one device.
#[derive(Default)]
pub(crate) struct Pool(Mutex<FreeList>);

impl Pool {
    /// The smallest of a queue's blocks that holds `bytes` and wastes at most an eighth as much.
    fn take(&self, queue: u64, bytes: usize) -> Option<Idle> {
        let least = Idle { queue, capacity: bytes, address: 0 };
        let most = Idle { queue, capacity: bytes.saturating_add(bytes / 8), address: usize::MAX };
        let mut free_list = self.0.lock();
        let block = *free_list.blocks.range(least..=most).next()?;
        free_list.blocks.remove(&block);
        free_list.copies.remove(&block.address);
        free_list.bytes -= block.capacity;
        Some(block)
    }

    /// The block of a queue that nothing has used since it held a copy of `original`.
    fn take_copy(&self, queue: u64, original: &Original) -> Option<Idle> {
        let mut free_list = self.0.lock();
        let holds_it = |block: &&Idle| {
            block.queue == queue
                && free_list.copies.get(&block.address).is_some_and(|own| own.ptr_eq(original))
        };
        let block = *free_list.blocks.iter().find(holds_it)?;
        free_list.blocks.remove(&block);
        free_list.copies.remove(&block.address);
        free_list.bytes -= block.capacity;
        Some(block)
    }

    /// Keeps a block, making room under `cap` at the expense of its queue's largest, so that sizes
    /// which are no longer asked for cannot fill the pool. Returns the blocks that are not kept.
    fn keep(&self, block: Idle, original: Option<Original>, cap: usize) -> Vec<Idle> {
        let mut free_list = self.0.lock();
        let mut evicted = Vec::new();
        let own = Idle { capacity: 0, ..block }..Idle { capacity: usize::MAX, ..block };
        while free_list.bytes + block.capacity > cap {
            let largest = free_list.blocks.range(own.clone()).next_back().copied();
            let Some(largest) = largest.filter(|_| block.capacity <= cap) else {
                evicted.push(block);
                return evicted;
            };
            free_list.blocks.remove(&largest);
            free_list.copies.remove(&largest.address);
            free_list.bytes -= largest.capacity;
            evicted.push(largest);
        }
        free_list.bytes += block.capacity;
        free_list.blocks.insert(block);
        free_list.copies.extend(original.map(|original| (block.address, original)));
        evicted
    }

    fn remove(&self, chosen: impl Fn(&Idle) -> bool) -> Vec<Idle> {
        let mut free_list = self.0.lock();
        let removed: Vec<_> = free_list.blocks.extract_if(.., chosen).collect();
        for block in &removed {
            free_list.bytes -= block.capacity;
            free_list.copies.remove(&block.address);
        }
        removed
    }

    pub fn idle_bytes(&self, queue: u64) -> usize {
        let free_list = self.0.lock();
        free_list
            .blocks
            .iter()
            .filter(|block| block.queue == queue)
            .map(|block| block.capacity)
            .sum()
    }
}

/// Gives blocks to the driver. No queued work may use them.
fn free(context: &Context, blocks: &[Idle]) {
    context.clean_up(|runtime| {
        for &Idle { address, capacity, .. } in blocks {
            tracing::debug!(target: "quadrille::memory", bytes = capacity, address, "freed");
            // SAFETY: the driver gave this address, and nothing refers to it any more.
            unsafe { runtime.free(address) }.unwrap_or_else(|status| warn(&status.into()));
        }
        Ok(())
    });
}

impl Queue {
    /// Gives this queue's idle blocks to the driver.
    pub fn release_idle(&self) {
        let blocks = self.context().pool.remove(|block| block.queue == self.id);
        self.flushed().drain();
        free(self.context(), &blocks);
    }

    /// A block of `bytes`, at least one, with any contents.
    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Allocation> {
        let reused = self.context().pool.take(self.id, bytes);
        let (address, capacity) = match reused {
            Some(block) => (block.address, block.capacity),
            None => (self.allocate_fresh(bytes)?, bytes),
        };
        let pooled = reused.is_some();
        tracing::debug!(target: "quadrille::memory", bytes, address, pooled, "allocated");
        self.counters.allocated(capacity, pooled);
        Ok(Allocation { queue: self.clone(), address, bytes, capacity, original: None })
    }

    /// A block that holds `bytes`, which are all of `original`. It must never be written. If one that held them has
    /// been idle ever since, nothing is sent.
    pub fn copy_of(self: &Arc<Self>, original: Original, bytes: &[u8]) -> Result<Allocation> {
        let Some(Idle { address, capacity, .. }) =
            self.context().pool.take_copy(self.id, &original)
        else {
            let mut block = self.allocate(bytes.len())?;
            block.write(0, bytes)?;
            block.original = Some(original);
            return Ok(block);
        };
        let bytes = bytes.len();
        tracing::debug!(target: "quadrille::memory", bytes, address, pooled = true, "allocated");
        self.counters.allocated(capacity, true);
        Ok(Allocation { queue: self.clone(), address, bytes, capacity, original: Some(original) })
    }

    fn allocate_fresh(&self, bytes: usize) -> Result<usize> {
        let context = self.context();
        let exhausted =
            || Error::OutOfMemory { bytes: bytes as u128, place: context.properties.name.clone() };
        if bytes > context.properties.memory_bytes {
            return Err(exhausted());
        }
        let _entered = context.enter()?;
        let attempt = || {
            let mut address = 0;
            // SAFETY: the call writes one address.
            match unsafe { context.runtime.allocate(&mut address, bytes) } {
                Ok(()) => Ok(Some(address)),
                Err(status) if status.code == Status::OUT_OF_MEMORY => Ok(None),
                Err(status) => Err(Error::from(status)),
            }
        };
        if let Some(address) = attempt()? {
            return Ok(address);
        }
        let idle = context.pool.remove(|_| true);
        context.quiesce();
        free(context, &idle);
        attempt()?.ok_or_else(exhausted)
    }
}

/// Device memory that belongs to one queue.
pub(crate) struct Allocation {
    pub queue: Arc<Queue>,
    pub address: usize,
    pub bytes: usize,
    capacity: usize,
    /// What it is a copy of, if anything.
    original: Option<Original>,
}

impl Allocation {
    /// Sets every byte.
    pub fn fill(&self, byte: u8) -> Result<()> {
        // SAFETY: the range is this block's.
        unsafe { self.queue.fill(self.address, byte, self.bytes) }
    }

    /// Copies from the host to the bytes from `offset` on.
    #[track_caller]
    pub fn write(&self, offset: usize, source: &[u8]) -> Result<()> {
        assert!(offset <= self.bytes && source.len() <= self.bytes - offset);
        // SAFETY: the range lies within this block.
        unsafe { self.queue.upload(self.address + offset, source) }
    }

    /// Copies the bytes from `offset` on to the host.
    #[track_caller]
    pub fn read(&self, offset: usize, target: &mut [u8]) -> Result<()> {
        assert!(offset <= self.bytes && target.len() <= self.bytes - offset);
        // SAFETY: the range lies within this block.
        unsafe { self.queue.download(target, self.address + offset) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let queue = &self.queue;
        let idle = Idle { queue: queue.id, capacity: self.capacity, address: self.address };
        // Any queue may free an idle block, after waiting only for work that is on a stream.
        let stream = queue.flushed();
        queue.counters.released(self.capacity);
        let evicted = queue.context().pool.keep(idle, self.original.take(), queue.pool_bytes);
        if !evicted.is_empty() {
            stream.drain();
            free(queue.context(), &evicted);
        }
    }
}
