//! Refusing what cannot fit, before any of it is allocated.
//!
//! Each stage of the library asks for the large arrays that it is about to make. A request is granted
//! only if it leaves a margin, which covers the small arrays beside them.

mod linux;
mod pages;

use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub use pages::{reserved, zeroed};

use crate::{Error, Result};

/// What must stay free, besides a share of the request.
const MARGIN: u128 = 32 << 20;

/// A request must leave one part in this many of its own size free too.
const MARGIN_SHARE: u128 = 8;

/// Asking the system takes as long as filling a few hundred kilobytes, so small requests are granted
/// without it until they add up to this much of the margin.
const CREDIT: usize = 4 << 20;

static CREDIT_LEFT: AtomicUsize = AtomicUsize::new(0);

/// The bytes of all [`Untouched`] memory.
static UNTOUCHED: AtomicUsize = AtomicUsize::new(0);

/// Checks that the process could have `bytes` more of host memory.
///
/// A system that overcommits grants any request and kills the process later, so this goes by
/// [`host_memory_left`] where that is known.
pub fn ensure_host_memory(bytes: u128) -> Result<()> {
    ensure_share(bytes, crate::cores::local_ranks)
}

/// The same for work that one rank does while the others wait, which may take all that the node has.
pub fn ensure_node_memory(bytes: u128) -> Result<()> {
    ensure_share(bytes, || 1)
}

fn ensure_share(bytes: u128, sharers: fn() -> usize) -> Result<()> {
    tracing::trace!(target: "quadrille::host_memory", bytes, "asked");
    let spend = |credit: usize| credit.checked_sub(bytes.try_into().ok()?);
    if CREDIT_LEFT.try_update(Relaxed, Relaxed, spend).is_ok() {
        return Ok(());
    }
    let is_granted =
        || usize::try_from(bytes).is_ok_and(|len| memmap2::MmapMut::map_anon(len).is_ok());
    if share_left(sharers()).map_or_else(is_granted, |left| bytes <= left) {
        CREDIT_LEFT.store(CREDIT, Relaxed);
        return Ok(());
    }
    Err(Error::OutOfMemory { bytes, place: "host".into() })
}

/// The most bytes that [`ensure_host_memory`] would grant now. Only Linux tells.
///
/// The ranks on a node ask at the same time, so each counts on its share of the free memory.
pub fn host_memory_left() -> Option<u128> {
    share_left(crate::cores::local_ranks())
}

fn share_left(sharers: usize) -> Option<u128> {
    let share = linux::free_memory(Path::new("/"))
        .map(|free| (free / sharers as u128).saturating_sub(UNTOUCHED.load(Relaxed) as u128));
    let left = share.into_iter().chain(address_space_left()).min()?;
    Some(left.saturating_sub(MARGIN) * MARGIN_SHARE / (MARGIN_SHARE + 1))
}

/// The bytes that the process may still map, if that has a limit.
#[doc(hidden)]
pub fn address_space_left() -> Option<u128> {
    linux::address_space_left(Path::new("/"))
}

/// Counts memory that is mapped, and that the system will take for free until it is written.
#[doc(hidden)]
pub struct Untouched(usize);

impl Untouched {
    #[doc(hidden)]
    pub fn new(bytes: usize) -> Self {
        UNTOUCHED.fetch_add(bytes, Relaxed);
        Self(bytes)
    }
}

impl Drop for Untouched {
    fn drop(&mut self) {
        UNTOUCHED.fetch_sub(self.0, Relaxed);
    }
}
