//! One backend's stream, and the copies that it makes.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use quadrille_device::Result;
use quadrille_device::plugin::caller;

use super::batch::{Batch, Replays};
use super::constant::DeviceConstants;
use super::context::Context;
use super::observe::{Profile, Ranges};
use super::stream::Stream;
use crate::compile::Background;
use crate::config::Config;
use crate::counters::{Counters, Direction};
use crate::driver::warn;

/// A stream, with the settings and records of the backend that feeds it.
pub(crate) struct Queue {
    pub id: u64,
    pub config: Config,
    pub pool_bytes: usize,
    pub counters: Counters,
    pub profile: Profile,
    pub ranges: Option<Ranges>,
    pub constants: DeviceConstants,
    pub batch: Batch,
    pub background: Background,
    /// The address of each vector that lies in memory of the application's.
    pub wrapped: Mutex<Vec<usize>>,
    stream: Stream,
    /// For copies that overlap the main stream's work. It is made on first use.
    pub copy_stream: OnceLock<Stream>,
}

impl Queue {
    pub(crate) fn copy_stream(&self) -> Result<&Stream> {
        if let Some(stream) = self.copy_stream.get() {
            return Ok(stream);
        }
        let stream = Stream::new(self.context().clone())?;
        Ok(self.copy_stream.get_or_init(|| stream))
    }
    pub fn new(stream: Stream, config: Config) -> Result<Arc<Self>> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let context = &stream.context;
        Ok(Arc::new(Self {
            id: NEXT.fetch_add(1, Ordering::Relaxed),
            pool_bytes: config.pool_bytes.unwrap_or(context.properties.memory_bytes / 4),
            ranges: config.ranges.then(|| Ranges::load(context.driver)).transpose()?,
            background: Background::new(config.threads.count() - 1),
            config,
            counters: Counters::default(),
            profile: Profile::default(),
            constants: DeviceConstants::default(),
            batch: Batch::default(),
            wrapped: Mutex::default(),
            stream,
            copy_stream: OnceLock::new(),
        }))
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.stream.context
    }

    /// The stream, with all the work given so far on it.
    pub fn stream(&self) -> Result<&Stream> {
        self.batch.flush(&self.stream).map(|()| &self.stream)
    }

    /// The same, where no caller could be told of a failure.
    pub fn flushed(&self) -> &Stream {
        self.stream().inspect_err(warn).unwrap_or(&self.stream)
    }

    pub fn end_batch(self: &Arc<Self>, replays: &Mutex<Replays>) -> Result<()> {
        self.batch.end(self, &self.stream, replays)
    }

    /// # Safety
    /// The range must be device memory that only this stream uses meanwhile.
    pub unsafe fn fill(&self, target: usize, byte: u8, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let _entered = self.context().enter()?;
        // SAFETY: the caller vouches for the range.
        Ok(unsafe { self.context().runtime.fill(target, byte, bytes, self.stream()?.handle) }?)
    }

    /// # Safety
    /// As for [`Queue::fill`], for two ranges that do not overlap.
    pub unsafe fn copy(&self, target: usize, source: usize, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let _entered = self.context().enter()?;
        // SAFETY: the caller vouches for the ranges.
        Ok(unsafe { self.context().runtime.copy(target, source, bytes, self.stream()?.handle) }?)
    }

    /// Copies to the device and waits, since `source` might be pinned and so be read only later.
    ///
    /// # Safety
    /// As for [`Queue::fill`].
    #[track_caller]
    pub unsafe fn upload(&self, target: usize, source: &[u8]) -> Result<()> {
        if source.is_empty() {
            return Ok(());
        }
        let runtime = self.context().runtime;
        let stream = self.stream()?.handle;
        let _entered = self.context().enter()?;
        let _range = self.ranges.as_ref().map(|ranges| ranges.open(c"upload"));
        // SAFETY: the caller vouches for the target, and the source is borrowed until the copy is done.
        unsafe {
            runtime.upload(target, source.as_ptr(), source.len(), stream)?;
            runtime.stream_synchronize(stream)?;
        }
        self.counters.transferred(Direction::Upload, source.len(), caller());
        Ok(())
    }

    /// Copies to the host, once earlier work is done.
    ///
    /// # Safety
    /// As for [`Queue::fill`].
    #[track_caller]
    pub unsafe fn download(&self, target: &mut [u8], source: usize) -> Result<()> {
        if target.is_empty() {
            return Ok(());
        }
        let runtime = self.context().runtime;
        let stream = self.stream()?.handle;
        let _entered = self.context().enter()?;
        let _range = self.ranges.as_ref().map(|ranges| ranges.open(c"download"));
        // SAFETY: the caller vouches for the source, and the target is borrowed until the copy is done.
        unsafe {
            runtime.download(target.as_mut_ptr(), source, target.len(), stream)?;
            runtime.stream_synchronize(stream)?;
        }
        self.counters.transferred(Direction::Download, target.len(), caller());
        Ok(())
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.release_idle();
        if self.config.profile
            && let Ok(summary) = self.summary()
        {
            use std::io::Write;
            // A closed standard error is no reason to panic in a destructor.
            let _ = writeln!(std::io::stderr(), "{summary}");
        }
    }
}
