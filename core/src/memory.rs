//! Refusing what cannot fit, before any of it is allocated.

use crate::{Error, Result};

/// Checks that the process could have `bytes` more of host memory.
///
/// A system that overcommits grants any request and kills the process later, so what it says is
/// available counts as well as what the allocator grants.
pub fn ensure_host_memory(bytes: u128) -> Result<()> {
    const TOO_SMALL_TO_MATTER: u128 = 1 << 24;
    let granted = |bytes| Vec::<u8>::new().try_reserve_exact(bytes).is_ok();
    let fits = || {
        available().is_none_or(|available| bytes <= available)
            && usize::try_from(bytes).is_ok_and(granted)
    };
    if bytes < TOO_SMALL_TO_MATTER || fits() {
        return Ok(());
    }
    Err(Error::OutOfMemory { bytes, place: "host".into() })
}

/// The free memory of a Linux machine, or the limit of the container if that is less.
fn available() -> Option<u128> {
    let machine = std::fs::read_to_string("/proc/meminfo").ok()?;
    let line = machine.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    let free = line.trim().strip_suffix(" kB")?.parse::<u128>().ok()? * 1024;
    let limit = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok();
    Some(limit.and_then(|limit| limit.trim().parse().ok()).map_or(free, |limit| free.min(limit)))
}
