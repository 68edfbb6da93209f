//! Counts of what a backend has done.

use std::panic::Location;

use parking_lot::Mutex;

/// What a backend has done since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Runs of the device compiler.
    pub compilations: usize,
    /// Programs that were read from the disk cache instead.
    pub cache_hits: usize,
    /// Kernel launches.
    pub launches: usize,
    /// Batches of them that went to the device as one graph.
    pub replays: usize,
    /// Buffers that were asked for.
    pub allocations: usize,
    /// Those of them that the pool supplied, with no call to the driver.
    pub pool_hits: usize,
    /// Copies from the host to the device.
    pub uploads: usize,
    /// Their total size.
    pub uploaded_bytes: usize,
    /// Copies from the device to the host.
    pub downloads: usize,
    /// Their total size.
    pub downloaded_bytes: usize,
    /// The buffers in use now.
    pub live_buffers: usize,
    /// Their total size.
    pub live_bytes: usize,
    /// The most that `live_bytes` has been.
    pub peak_bytes: usize,
    /// The memory that the pool holds for reuse now.
    pub idle_bytes: usize,
}

impl Statistics {
    /// What has happened since `earlier`. The fields that describe the present keep their values.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let change = |field: fn(&Self) -> usize| field(self).saturating_sub(field(earlier));
        Self {
            compilations: change(|counts| counts.compilations),
            cache_hits: change(|counts| counts.cache_hits),
            launches: change(|counts| counts.launches),
            replays: change(|counts| counts.replays),
            allocations: change(|counts| counts.allocations),
            pool_hits: change(|counts| counts.pool_hits),
            uploads: change(|counts| counts.uploads),
            uploaded_bytes: change(|counts| counts.uploaded_bytes),
            downloads: change(|counts| counts.downloads),
            downloaded_bytes: change(|counts| counts.downloaded_bytes),
            ..*self
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Direction {
    Upload,
    Download,
}

#[derive(Default)]
pub(crate) struct Counters(Mutex<Statistics>);

impl Counters {
    pub fn get(&self) -> Statistics {
        *self.0.lock()
    }

    pub fn update(&self, change: impl FnOnce(&mut Statistics)) {
        change(&mut self.0.lock());
    }

    pub fn allocated(&self, bytes: usize, pooled: bool) {
        self.update(|counts| {
            counts.allocations += 1;
            counts.pool_hits += usize::from(pooled);
            counts.live_buffers += 1;
            counts.live_bytes += bytes;
            counts.peak_bytes = counts.peak_bytes.max(counts.live_bytes);
        });
    }

    pub fn released(&self, bytes: usize) {
        self.update(|counts| {
            counts.live_buffers -= 1;
            counts.live_bytes -= bytes;
        });
    }

    pub fn transferred(&self, direction: Direction, bytes: usize, caller: &Location<'_>) {
        let file = caller.file();
        let line = caller.line();
        tracing::debug!(target: "quadrille::transfer", ?direction, bytes, file, line);
        self.update(|counts| {
            let (count, total) = match direction {
                Direction::Upload => (&mut counts.uploads, &mut counts.uploaded_bytes),
                Direction::Download => (&mut counts.downloads, &mut counts.downloaded_bytes),
            };
            *count += 1;
            *total += bytes;
        });
    }
}
