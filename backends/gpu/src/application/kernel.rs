//! The application's own kernels.

use std::sync::Arc;

use bytemuck::Pod;
use quadrille_device::{Result, Vector};
use smallvec::SmallVec;

use super::{Buffer, Gpu};
use crate::compile::Author;
use crate::driver::Usage;
use crate::runtime::module::{Function, Module, Shape};

/// The threads of a block, unless a kernel allows fewer.
const USUAL_THREADS: usize = 256;

/// A kernel of the application's own source. Dropping the last one of a source unloads that.
#[derive(Clone)]
pub struct Kernel {
    pub(super) function: Arc<Function>,
    pub(super) gpu: Gpu,
}

/// An argument of a [`Kernel`]. A vector or a buffer converts into one, and arrives as a pointer;
/// only one that was borrowed mutably may be written.
#[derive(Debug)]
pub struct Argument<'a>(Kind<'a>);

#[derive(Debug)]
enum Kind<'a> {
    Value(&'a [u8]),
    Read(&'a Vector),
    Update(&'a mut Vector),
    Buffer { gpu: &'a Gpu, address: usize, bytes: usize },
}

impl<'a> Argument<'a> {
    /// A number or a plain struct, passed by value. A raw device pointer goes as its `usize` address.
    pub fn value<T: Pod>(value: &'a T) -> Self {
        Self(Kind::Value(bytemuck::bytes_of(value)))
    }
}

impl<'a> From<&'a Vector> for Argument<'a> {
    fn from(vector: &'a Vector) -> Self {
        Self(Kind::Read(vector))
    }
}

impl<'a> From<&'a mut Vector> for Argument<'a> {
    fn from(vector: &'a mut Vector) -> Self {
        Self(Kind::Update(vector))
    }
}

impl<'a, T: Pod> From<&'a Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        let bytes = buffer.len() * size_of::<T>();
        Self(Kind::Buffer { gpu: &buffer.gpu, address: buffer.block.address, bytes })
    }
}

impl<'a, T: Pod> From<&'a mut Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        Self::from(&*buffer)
    }
}

impl Gpu {
    /// The kernel `name`, declared `extern "C" __global__` in `source`, which is compiled through
    /// the cache with this backend's options. Text that keeps to what CUDA and HIP share runs on both.
    pub fn compile(&self, source: &str, name: &str) -> Result<Kernel> {
        let module = Module::written_by(Author::Application, &self.queue, name, source)?;
        let function = Arc::new(Function::new(&self.queue, &module, name)?);
        Ok(Kernel { function, gpu: self.clone() })
    }
}

impl Kernel {
    /// Its registers, spills and shared memory.
    pub fn usage(&self) -> Usage {
        self.function.record.lock().usage.clone()
    }

    /// The most threads that a block of it can have.
    pub fn max_threads(&self) -> usize {
        self.function.most_threads
    }

    /// A shape along x with a thread for each of `count` items, and fewer than a block to spare.
    pub fn shape_for(&self, count: usize) -> Shape {
        let threads = self.max_threads().clamp(1, USUAL_THREADS);
        Shape::new([count.div_ceil(threads), 1, 1], [threads, 1, 1])
    }

    /// Queues the kernel on the backend's stream, having checked the shape against its limits and
    /// the device's.
    ///
    /// # Safety
    /// The arguments must match the kernel's parameters in number and type. The kernel must stay
    /// within its arrays, write only those that were borrowed mutably, and be free of races.
    #[track_caller]
    pub unsafe fn launch<'a>(
        &self,
        shape: Shape,
        arguments: impl IntoIterator<Item = Argument<'a>>,
    ) -> Result<()> {
        let mut arguments: SmallVec<[_; 16]> = arguments.into_iter().map(|it| (it.0, 0)).collect();
        let mut bytes = 0;
        for (kind, address) in &mut arguments {
            let size;
            (*address, size) = self.array(kind)?;
            bytes += size;
        }
        let mut pointers: SmallVec<[_; 16]> = arguments
            .iter_mut()
            .map(|(kind, address)| match kind {
                Kind::Value(value) => value.as_ptr().cast_mut().cast(),
                _ => std::ptr::from_mut(address).cast(),
            })
            .collect();
        let entered = self.gpu.queue.context().enter()?;
        // SAFETY: the caller vouches for the arguments, which the driver only reads.
        unsafe { self.function.launch(&entered, shape, &mut pointers, bytes) }
    }

    /// The address and size of an argument's array, which is brought to the device if need be.
    #[track_caller]
    fn array(&self, kind: &mut Kind<'_>) -> Result<(usize, usize)> {
        let ensure_owns = |owner| self.gpu.ensure_owns("an argument of a kernel", owner);
        Ok(match kind {
            Kind::Value(_) => (0, 0),
            Kind::Read(vector) => {
                ensure_owns(vector.backend())?;
                (vector.device_read()?.as_ptr().addr(), vector.len() * size_of::<f64>())
            }
            Kind::Update(vector) => {
                ensure_owns(vector.backend())?;
                (vector.device_read_write()?.as_mut_ptr().addr(), vector.len() * size_of::<f64>())
            }
            Kind::Buffer { gpu, address, bytes } => {
                ensure_owns(&gpu.backend)?;
                (*address, *bytes)
            }
        })
    }
}

impl std::fmt::Debug for Kernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Kernel").field(&self.usage().name).finish()
    }
}
