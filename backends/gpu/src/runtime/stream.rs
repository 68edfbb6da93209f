//! Streams and events.

use std::sync::Arc;
use std::time::Duration;

use quadrille_device::{Error, Result};

use super::context::Context;
use crate::driver::{Handle, Status};

/// Keeps a stream from waiting for the default one, on both vendors.
const NON_BLOCKING: u32 = 1;

/// A sequence of work on a device.
pub(crate) struct Stream {
    pub context: Arc<Context>,
    pub handle: Handle,
    owned: bool,
}

impl Stream {
    pub fn new(context: Arc<Context>) -> Result<Self> {
        let mut handle = Handle::NULL;
        let entered = context.enter()?;
        // SAFETY: the call writes one handle.
        unsafe { context.runtime.stream_create(&mut handle, NON_BLOCKING)? };
        drop(entered);
        Ok(Self { context, handle, owned: true })
    }

    /// # Safety
    /// `handle` must be a stream of the context's device, and outlive the result.
    pub unsafe fn borrowed(context: Arc<Context>, handle: Handle) -> Self {
        Self { context, handle, owned: false }
    }

    pub fn synchronize(&self) -> Result<()> {
        let _entered = self.context.enter()?;
        // SAFETY: the stream is alive.
        Ok(unsafe { self.context.runtime.stream_synchronize(self.handle) }?)
    }

    /// Waits for the stream, where no caller could be told of a failure.
    pub fn drain(&self) {
        // SAFETY: the stream is alive.
        self.context.clean_up(|runtime| Ok(unsafe { runtime.stream_synchronize(self.handle) }?));
    }

    pub fn record(&self) -> Result<Event> {
        let _entered = self.context.enter()?;
        let runtime = self.context.runtime;
        let mut handle = Handle::NULL;
        // SAFETY: the call writes one handle.
        unsafe { runtime.event_create(&mut handle, 0)? };
        let event = Event { context: self.context.clone(), handle };
        // SAFETY: both are alive, and on one device.
        unsafe { runtime.event_record(handle, self.handle)? };
        Ok(event)
    }

    pub fn wait_for(&self, event: &Event) -> Result<()> {
        if !std::ptr::eq(event.context.runtime, self.context.runtime) {
            return event.synchronize();
        }
        let _entered = self.context.enter()?;
        // SAFETY: both are alive and of one vendor, who lets a stream wait for any device's event.
        Ok(unsafe { self.context.runtime.stream_wait(self.handle, event.handle, 0) }?)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: the stream is ours, and the vendor lets its work finish.
            self.context.clean_up(|runtime| Ok(unsafe { runtime.stream_destroy(self.handle) }?));
        }
    }
}

/// A point in a backend's stream, reached when all the work before it is done.
pub struct Event {
    context: Arc<Context>,
    handle: Handle,
}

impl Event {
    /// Whether the point has been reached.
    pub fn is_done(&self) -> Result<bool> {
        let _entered = self.context.enter()?;
        // SAFETY: the event is alive.
        match unsafe { self.context.runtime.event_query(self.handle) } {
            Ok(()) => Ok(true),
            Err(status) if status.code == Status::NOT_READY => Ok(false),
            Err(status) => Err(status.into()),
        }
    }

    /// Waits until it has.
    pub fn synchronize(&self) -> Result<()> {
        let _entered = self.context.enter()?;
        // SAFETY: the event is alive.
        Ok(unsafe { self.context.runtime.event_synchronize(self.handle) }?)
    }

    /// Waits for both events, and gives the device's time from `earlier` to this one, or zero.
    pub fn duration_since(&self, earlier: &Self) -> Result<Duration> {
        if !Arc::ptr_eq(&self.context, &earlier.context) {
            let message =
                "two events of different devices share no clock; record both on one".into();
            return Err(Error::Invalid { message });
        }
        earlier.synchronize()?;
        self.synchronize()?;
        let _entered = self.context.enter()?;
        let mut milliseconds = 0.0;
        // SAFETY: both events are alive and done, and the call writes one float.
        unsafe {
            self.context.runtime.event_elapsed(&mut milliseconds, earlier.handle, self.handle)?
        };
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and the vendor keeps it for any stream that still waits.
        self.context.clean_up(|runtime| Ok(unsafe { runtime.event_destroy(self.handle) }?));
    }
}

impl std::fmt::Debug for Event {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Event").field(&self.handle.0).finish()
    }
}
