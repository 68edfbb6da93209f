//! What an application does with a GPU beside applying operators: its own data, streams and kernels.

mod bandwidth;
mod buffer;
mod kernel;
mod mirror;
mod selection;
mod transfer;

use std::ffi::c_void;
use std::sync::Arc;

use quadrille_device::plugin::{self, DeviceReport};
use quadrille_device::{Backend, Error, Result, Vector};

pub use bandwidth::Bandwidth;
pub use buffer::{Buffer, Fill};
pub use kernel::{Argument, Kernel};
pub use mirror::{Mirror, Mirrors};
pub use selection::Selection;
pub use transfer::Transfer;

use crate::counters::Statistics;
use crate::device::GpuDevice;
use crate::driver::Handle;
use crate::runtime::observe::Summary;
use crate::runtime::queue::Queue;
use crate::runtime::stream::{Event, Stream};

/// A GPU backend's own methods. Clones refer to the same backend.
///
/// A backend is one stream on one device. Its work runs in the order in which it is given, from
/// whichever thread, and the host does not wait for it until it reads or sends values. Backends on one device
/// share their compiled kernels.
#[derive(Clone)]
pub struct Gpu {
    backend: Backend,
    queue: Arc<Queue>,
}

impl Gpu {
    /// Fails unless `backend` is a CUDA or HIP one.
    pub fn new(backend: &Backend) -> Result<Self> {
        let device: &GpuDevice = backend.downcast().ok_or_else(|| {
            invalid(format!("`{}` is no GPU backend; open `/gpu` instead", backend.resource()))
        })?;
        Ok(Self { backend: backend.clone(), queue: device.queue.clone() })
    }

    /// The backend.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// The device that it runs on.
    pub fn device(&self) -> DeviceReport {
        self.queue.context().properties.report()
    }

    /// The bytes of the device's memory that no process holds.
    pub fn free_bytes(&self) -> Result<usize> {
        self.queue.context().free_bytes()
    }

    /// Counts of compilations, launches, allocations and transfers.
    pub fn statistics(&self) -> Statistics {
        self.queue.statistics()
    }

    /// The counts, and each kernel's launches, bytes, registers and time.
    pub fn summary(&self) -> Result<Summary> {
        self.queue.summary()
    }

    /// Waits for the stream, and gives the memory that the pool holds back to the driver.
    pub fn release_idle_memory(&self) {
        self.queue.release_idle();
    }

    /// Closes the backend, and fails if anything that was made on it still holds device memory.
    /// Dropping every handle closes it too, but cannot tell of what was leaked.
    pub fn close(self) -> Result<()> {
        let Self { backend, queue } = self;
        let resource = backend.resource().to_owned();
        backend.synchronize()?;
        drop(backend);
        queue.release_idle();
        match queue.statistics() {
            Statistics { live_buffers: 0, .. } => Ok(()),
            Statistics { live_buffers, live_bytes, .. } => Err(invalid(format!(
                "`{resource}` still holds {live_bytes} bytes in {live_buffers} buffers; \
                 drop its vectors, operators and every other `Backend` or `Gpu` handle before closing it"
            ))),
        }
    }

    /// Its `CUstream` or `hipStream_t`, in the device's primary context. Whatever a batch was holding
    /// is sent to it first.
    pub fn stream(&self) -> *mut c_void {
        self.queue.flushed().handle.0
    }

    /// A backend like this one, with a new stream, whose work can overlap this one's. It has the same
    /// options, and spans the same ranks.
    pub fn fork(&self) -> Result<Self> {
        self.sibling(Stream::new(self.queue.context().clone())?)
    }

    /// A backend like this one, on the application's own `CUstream` or `hipStream_t`.
    ///
    /// # Safety
    /// The stream must belong to this device's primary context, mean the same on every thread, and
    /// outlive the new backend and all that is made on it.
    pub unsafe fn on_stream(&self, stream: *mut c_void) -> Result<Self> {
        // SAFETY: the caller vouches for the stream.
        self.sibling(unsafe { Stream::borrowed(self.queue.context().clone(), Handle(stream)) })
    }

    fn sibling(&self, stream: Stream) -> Result<Self> {
        let queue = Queue::new(stream, self.queue.config.clone())?;
        let device = GpuDevice::new(self.backend.resource().into(), self.inner().form, queue);
        let sibling = Backend::from_device(Box::new(device));
        Self::new(&match self.backend.communicator() {
            Some(world) => sibling.across(world)?,
            None => sibling,
        })
    }

    fn inner(&self) -> &GpuDevice {
        self.backend.downcast().expect("`Gpu::new` has checked the type")
    }

    /// Marks the end of the work given so far.
    pub fn record(&self) -> Result<Event> {
        self.queue.stream()?.record()
    }

    /// Holds back the work given from now on until `event` is reached.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.queue.stream()?.wait_for(event)
    }

    /// A copy of another backend's vector. From the same device, it does not pass through the host.
    #[track_caller]
    pub fn import(&self, vector: &Vector) -> Result<Vector> {
        let is_near = |other: &Self| Arc::ptr_eq(other.queue.context(), self.queue.context());
        let Some(other) = Self::new(vector.backend()).ok().filter(is_near) else {
            return vector.to_backend(&self.backend);
        };
        // SAFETY: it is returned only once it has been copied into.
        let copy = unsafe { self.uninitialized_buffer::<f64>(vector.len())? };
        let source = vector.device_read()?.as_ptr().addr();
        let target = copy.as_ptr().addr();
        self.wait_for(&other.record()?)?;
        // SAFETY: both hold that many values, and each stream waits for the other's use of the source.
        unsafe { self.queue.copy(target, source, vector.len() * size_of::<f64>())? };
        self.record()
            .and_then(|copied| other.wait_for(&copied))
            .inspect_err(|_| self.queue.flushed().drain())?;
        copy.into_vector()
    }

    /// A vector whose device copy is the application's own memory, which it never frees. That may be
    /// device, managed or mapped pinned memory.
    ///
    /// Values that are written on the host, by a view or by the library, reach that memory with the next
    /// use on the device, with [`Vector::check`], or when the vector is dropped. Call [`Vector::check`] before dropping an output whose
    /// QFunction can refuse a point, since the application's own reads cannot report that.
    ///
    /// # Safety
    /// `address` must point to `len` values on this device. They must stay allocated until the vector
    /// is dropped and the work on it is done. Meanwhile the application may touch them only in the
    /// order of this backend's stream, and only under a device view of the vector. Two vectors may
    /// overlap only if neither is written. The memory of a vector that is never borrowed mutably is
    /// only read.
    pub unsafe fn wrap(&self, address: *mut f64, len: usize) -> Result<Vector> {
        if len > 0 && (address.is_null() || !address.is_aligned()) {
            return Err(invalid(format!(
                "{address:?} cannot point to `f64`s; pass a device address"
            )));
        }
        let queue = self.queue.clone();
        let _owner = Application::new(&queue, address.addr());
        let window = Window { queue, address: address.addr(), len, is_borrowed: true, _owner };
        // SAFETY: the caller vouches for the memory.
        unsafe { Vector::from_buffer(&self.backend, Box::new(window), len) }
    }

    fn ensure_owns(&self, what: &str, owner: &Backend) -> Result<()> {
        if *owner == self.backend {
            return Ok(());
        }
        let found = owner.resource().into();
        let expected = self.backend.resource().into();
        Err(Error::WrongBackend { what: what.into(), found, expected })
    }
}

impl std::fmt::Debug for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Gpu").field(&self.backend.resource()).finish()
    }
}

fn invalid(message: String) -> Error {
    Error::Invalid { message }
}

/// Stands for the application as the owner of some memory. That goes back to it with all the work
/// that a batch was holding on the stream, where the application can wait for it.
struct Application {
    queue: Arc<Queue>,
    address: usize,
}

impl Application {
    fn new(queue: &Arc<Queue>, address: usize) -> Self {
        queue.wrapped.lock().push(address);
        Self { queue: queue.clone(), address }
    }
}

impl Drop for Application {
    fn drop(&mut self) {
        self.queue.flushed();
        let mut wrapped = self.queue.wrapped.lock();
        if let Some(place) = wrapped.iter().position(|&address| address == self.address) {
            wrapped.swap_remove(place);
        }
    }
}

/// `len` floats of device memory that stay valid while their owner lives, and that nothing else uses.
struct Window<Owner> {
    queue: Arc<Queue>,
    address: usize,
    len: usize,
    is_borrowed: bool,
    _owner: Owner,
}

impl<Owner: Send + Sync> plugin::Buffer for Window<Owner> {
    fn address(&self) -> *mut f64 {
        std::ptr::without_provenance_mut(self.address)
    }

    fn zero(&mut self) -> Result<()> {
        // SAFETY: the range is the window.
        unsafe { self.queue.fill(self.address, 0, self.len * size_of::<f64>()) }
    }

    fn upload(&mut self, source: &[f64]) -> Result<()> {
        // SAFETY: the range is the window.
        unsafe { self.queue.upload(self.address, bytemuck::cast_slice(&source[..self.len])) }
    }

    fn download(&self, target: &mut [f64]) -> Result<()> {
        // SAFETY: the range is the window.
        unsafe {
            self.queue.download(bytemuck::cast_slice_mut(&mut target[..self.len]), self.address)
        }
    }

    fn is_borrowed(&self) -> bool {
        self.is_borrowed
    }
}
