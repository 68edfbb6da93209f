//! Versions of data. Whatever is cached records the versions of what it was made from.

use std::sync::atomic::{AtomicU64, Ordering};

/// A number that this process has never seen, and that is not 0.
#[doc(hidden)]
pub fn next() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}
