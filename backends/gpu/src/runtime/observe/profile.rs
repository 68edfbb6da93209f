//! Time and bytes by kernel.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use quadrille_device::Result;
use rustc_hash::FxHashMap;

use crate::counters::Statistics;
use crate::driver::Usage;
use crate::runtime::queue::Queue;
use crate::runtime::stream::Event;

/// How many timed launches may be in flight before the host waits for the oldest.
const UNSETTLED: usize = 1024;

/// One kernel, and what it has done on a backend.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelReport {
    /// Its name, registers, spills and shared memory.
    pub usage: Usage,
    /// How often it was launched.
    pub launches: usize,
    /// The sizes of the arrays that its launches were given, summed.
    pub bytes: usize,
    /// Its time on the device, if the option `profile` is set.
    pub time: Option<Duration>,
    /// Why its operator runs in stages, if one fused kernel was asked for.
    pub unfused: Option<String>,
}

/// What a backend has done, in total and by kernel. It prints as a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The totals.
    pub statistics: Statistics,
    /// The kernels, the slowest first.
    pub kernels: Vec<KernelReport>,
}

pub(crate) type Record = Arc<Mutex<KernelReport>>;

#[derive(Default)]
pub(crate) struct Profile {
    records: Mutex<FxHashMap<(u128, String), Record>>,
    timed: Mutex<VecDeque<(Record, Event, Event)>>,
}

impl Profile {
    /// The record of a kernel of the program whose digest is given.
    pub fn record(&self, program: u128, usage: Usage) -> Record {
        let key = (program, usage.name.clone());
        let fresh = || Arc::new(Mutex::new(KernelReport { usage, ..KernelReport::default() }));
        self.records.lock().entry(key).or_insert_with(fresh).clone()
    }

    pub fn time(&self, record: &Record, start: Event, end: Event) -> Result<()> {
        self.timed.lock().push_back((record.clone(), start, end));
        self.settle(UNSETTLED)
    }

    fn settle(&self, leaving: usize) -> Result<()> {
        let mut timed = self.timed.lock();
        let count = timed.len().saturating_sub(leaving);
        for (record, start, end) in timed.drain(..count) {
            let elapsed = end.duration_since(&start)?;
            *record.lock().time.get_or_insert_default() += elapsed;
        }
        Ok(())
    }
}

impl Queue {
    pub fn statistics(&self) -> Statistics {
        let launches = self.profile.records.lock().values().map(|it| it.lock().launches).sum();
        let idle_bytes = self.context().pool.idle_bytes(self.id);
        Statistics { launches, idle_bytes, ..self.counters.get() }
    }

    pub fn summary(&self) -> Result<Summary> {
        self.profile.settle(0)?;
        let mut kernels: Vec<_> =
            self.profile.records.lock().values().map(|record| record.lock().clone()).collect();
        kernels.sort_by(|a, b| {
            (b.time, b.bytes).cmp(&(a.time, a.bytes)).then_with(|| a.usage.name.cmp(&b.usage.name))
        });
        Ok(Summary { statistics: self.statistics(), kernels })
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            " launches         ms         MB     GB/s  registers  spilled   shared  kernel"
        )?;
        for KernelReport { usage, launches, bytes, time, .. } in &self.kernels {
            let Usage { name, registers, spilled_bytes, shared_bytes } = usage;
            let megabytes = *bytes as f64 / 1e6;
            write!(f, "{launches:9} ")?;
            match time.map(|time| time.as_secs_f64() * 1e3) {
                Some(ms) => write!(f, "{ms:10.3} {megabytes:10.1} {:8.1}", megabytes / ms)?,
                None => write!(f, "{:>10} {megabytes:10.1} {:>8}", "-", "-")?,
            }
            writeln!(f, " {registers:10} {spilled_bytes:8} {shared_bytes:8}  {name}")?;
        }
        let Statistics { compilations, cache_hits, allocations, pool_hits, peak_bytes, .. } =
            self.statistics;
        let Statistics { uploads, uploaded_bytes, downloads, downloaded_bytes, .. } =
            self.statistics;
        writeln!(f, "programs: {compilations} compiled, {cache_hits} from the disk cache")?;
        writeln!(
            f,
            "buffers: {allocations}, {pool_hits} from the pool; {peak_bytes} bytes at most"
        )?;
        write!(f, "uploads: {uploads}, {uploaded_bytes} bytes; ")?;
        write!(f, "downloads: {downloads}, {downloaded_bytes} bytes")
    }
}
