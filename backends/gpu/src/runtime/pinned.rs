//! Page-locked host memory.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;
use quadrille_device::{Error, Result};

use super::context::Context;
use crate::driver::Status;

/// Buffers are padded to this, which is also how the vendors align them.
const ALIGNMENT: usize = 256;

/// Makes the memory count as pinned for every device, on both vendors.
const PORTABLE: u32 = 1;

/// A host array that a device can copy at full speed, and in the background.
pub struct Pinned<T> {
    pub(crate) values: NonNull<[T]>,
    context: Arc<Context>,
}

// SAFETY: it owns its values, as a `Box` does.
unsafe impl<T: Send> Send for Pinned<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Pinned<T> {}

impl<T: Pod> Pinned<T> {
    pub(crate) fn address(&self) -> *mut T {
        self.values.as_ptr().cast()
    }

    pub(crate) fn zeros(context: &Arc<Context>, len: usize) -> Result<Self> {
        const PLACE: &str = "pinned host";
        let bytes = padded_bytes::<T>(len, PLACE)?;
        let exhausted = || Error::OutOfMemory { bytes: bytes as u128, place: PLACE.into() };
        let mut address = std::ptr::null_mut();
        let _entered = context.enter()?;
        // SAFETY: the call writes one address.
        unsafe { context.runtime.allocate_pinned(&mut address, bytes, PORTABLE) }.map_err(
            |status| if status.code == Status::OUT_OF_MEMORY { exhausted() } else { status.into() },
        )?;
        let first = NonNull::new(address).ok_or_else(exhausted)?;
        tracing::debug!(target: "quadrille::memory", bytes, "pinned");
        // SAFETY: the allocation is that long.
        unsafe { first.write_bytes(0, bytes) };
        let values = NonNull::slice_from_raw_parts(first.cast(), len);
        Ok(Self { values, context: context.clone() })
    }
}

impl<T> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the values are ours, aligned, and plain; a copy in flight owns the whole `Pinned`.
        unsafe { self.values.as_ref() }
    }
}

impl<T> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { self.values.as_mut() }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        let address = self.values.as_ptr().cast();
        // SAFETY: the memory is ours, and a transfer waits before it lets go.
        self.context.clean_up(|runtime| Ok(unsafe { runtime.free_pinned(address) }?));
    }
}

impl<T> std::fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pinned").field("len", &self.len()).finish_non_exhaustive()
    }
}

/// The size of an allocation for `len` entries, which is never 0.
pub(crate) fn padded_bytes<T>(len: usize, place: &str) -> Result<usize> {
    const { assert!(size_of::<T>() > 0 && align_of::<T>() <= ALIGNMENT) };
    let bytes = (len as u128 * size_of::<T>() as u128).max(1).next_multiple_of(ALIGNMENT as u128);
    let fitting = isize::try_from(bytes).map(isize::unsigned_abs);
    fitting.map_err(|_| Error::OutOfMemory { bytes, place: place.into() })
}
