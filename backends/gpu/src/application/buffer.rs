//! Typed arrays that live only on the device.

use std::marker::PhantomData;

use bytemuck::Pod;
use quadrille_device::{Error, Result, Vector};

use super::{Gpu, Window, invalid};
use crate::runtime::pinned::padded_bytes;
use crate::runtime::pool::Allocation;

/// What new entries hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fill {
    /// Zero.
    Zero,
    /// Every bit set: NaN in a float, and -1 or the maximum in an integer.
    Poison,
}

/// An array on the device, from the pool, of any plain type: floats, integers, and complex numbers
/// as `[f64; 2]` or any other [`Pod`], which num-complex's are under its feature `bytemuck`. It is
/// padded to a multiple of 256 bytes.
pub struct Buffer<T> {
    pub(super) block: Allocation,
    len: usize,
    pub(super) gpu: Gpu,
    entries: PhantomData<T>,
}

impl Gpu {
    /// A buffer of `len` entries. Its padding is filled too.
    pub fn buffer<T: Pod>(&self, len: usize, fill: Fill) -> Result<Buffer<T>> {
        // SAFETY: it is filled at once.
        let buffer = unsafe { self.uninitialized_buffer(len)? };
        buffer.fill_from(0, fill)?;
        Ok(buffer)
    }

    /// A buffer of `len` entries that hold whatever the memory held before.
    ///
    /// # Safety
    /// Each entry must be written before it is read.
    pub unsafe fn uninitialized_buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let bytes = padded_bytes::<T>(len, &self.queue.context().properties.name)?;
        let block = self.queue.allocate(bytes)?;
        Ok(Buffer { block, len, gpu: self.clone(), entries: PhantomData })
    }

    /// A buffer that holds a copy of `values`.
    #[track_caller]
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        // SAFETY: it is written whole at once.
        let mut buffer = unsafe { self.uninitialized_buffer(values.len())? };
        buffer.write(0, values)?;
        Ok(buffer)
    }
}

impl<T: Pod> Buffer<T> {
    /// The number of entries.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of entries that fit, padding included.
    pub fn capacity(&self) -> usize {
        self.block.bytes / size_of::<T>()
    }

    /// The device address of the first entry, to be used in the order of the backend's stream.
    pub fn as_ptr(&self) -> *const T {
        std::ptr::without_provenance(self.block.address)
    }

    /// The same, for writing.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.as_ptr().cast_mut()
    }

    /// Changes the length, keeping the entries that remain. Growing past the capacity moves them.
    pub fn resize(&mut self, len: usize, fill: Fill) -> Result<()> {
        let queue = &self.gpu.queue;
        let kept = self.len.min(len);
        if len > self.capacity() {
            let room = len.max(self.capacity() + self.capacity() / 2);
            // SAFETY: the entries that remain are copied below, and the rest are filled.
            let allocate = |len| unsafe { self.gpu.uninitialized_buffer::<T>(len) };
            let Self { block, .. } = match allocate(room) {
                Err(Error::OutOfMemory { .. }) => allocate(len)?,
                roomy => roomy?,
            };
            // SAFETY: both blocks are ours, and hold that many entries.
            unsafe { queue.copy(block.address, self.block.address, kept * size_of::<T>())? };
            self.block = block;
        }
        self.fill_from(kept, fill)?;
        self.len = len;
        Ok(())
    }

    fn fill_from(&self, first: usize, fill: Fill) -> Result<()> {
        let byte = match fill {
            Fill::Zero => 0,
            Fill::Poison => 0xff,
        };
        let Allocation { queue, address, bytes, .. } = &self.block;
        let offset = first * size_of::<T>();
        // SAFETY: the range is the end of this block.
        unsafe { queue.fill(address + offset, byte, bytes - offset) }
    }

    /// Copies `values` to the entries from `first` on.
    #[track_caller]
    pub fn write(&mut self, first: usize, values: &[T]) -> Result<()> {
        self.ensure_holds(first.saturating_add(values.len()))?;
        self.block.write(first * size_of::<T>(), bytemuck::cast_slice(values))
    }

    /// Copies the entries from `first` on to `values`.
    #[track_caller]
    pub fn read(&self, first: usize, values: &mut [T]) -> Result<()> {
        self.ensure_holds(first.saturating_add(values.len()))?;
        self.block.read(first * size_of::<T>(), bytemuck::cast_slice_mut(values))
    }

    /// A copy on the host.
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = Vec::new();
        let exhausted =
            |_| Error::OutOfMemory { bytes: self.block.bytes as u128, place: "host".into() };
        values.try_reserve_exact(self.len).map_err(exhausted)?;
        values.resize(self.len, T::zeroed());
        self.read(0, &mut values)?;
        Ok(values)
    }

    pub(super) fn ensure_holds(&self, end: usize) -> Result<()> {
        let len = self.len;
        if end <= len {
            return Ok(());
        }
        Err(invalid(format!("a copy needs {end} entries, but its buffer has {len}; resize that")))
    }
}

impl Buffer<f64> {
    /// The vector of these values, with no copy.
    pub fn into_vector(self) -> Result<Vector> {
        let Self { block, len, gpu, .. } = self;
        let window = Window {
            queue: gpu.queue,
            address: block.address,
            len,
            is_borrowed: false,
            _owner: block,
        };
        // SAFETY: the window owns the block, which holds `len` values.
        unsafe { Vector::from_buffer(&gpu.backend, Box::new(window), len) }
    }
}

impl<T> std::fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut debug = f.debug_struct("Buffer");
        debug.field("len", &self.len).field("gpu", &self.gpu).finish_non_exhaustive()
    }
}
