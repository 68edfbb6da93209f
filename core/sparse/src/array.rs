//! Large arrays on the host.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use bytemuck::Pod;
use memmap2::MmapMut;
use quadrille_base::{Error, Result, ensure_host_memory};

use crate::for_each_chunk;

const HUGE_PAGE: usize = 2 << 20;

/// Asking the system takes longer than filling a smaller array. A stage that makes many asks once for all.
const CHECKED_BYTES: u128 = 16 << 20;

/// An array of fixed length. A large one lies in huge pages, since faults on small ones would take
/// longer than most passes over it.
pub struct Array<T> {
    /// All of a `Heap` owner, or the start of a `Mapped` one. Neither moves its memory.
    values: NonNull<[T]>,
    _owner: Owner<T>,
}

#[expect(dead_code, reason = "an owner is only dropped")]
enum Owner<T> {
    Heap(Vec<T>),
    Mapped(MmapMut),
}

// SAFETY: it owns its values, as a `Vec` does.
unsafe impl<T: Send> Send for Array<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Array<T> {}

impl<T: Pod> Array<T> {
    /// That many zeros, if the memory can be had.
    pub fn zeros(len: usize) -> Result<Self> {
        let bytes = len as u128 * size_of::<T>() as u128;
        if bytes >= CHECKED_BYTES {
            ensure_host_memory(bytes)?;
        }
        if bytes < HUGE_PAGE as u128 {
            return Ok(vec![T::zeroed(); len].into());
        }
        let mut map = MmapMut::map_anon((bytes as usize).next_multiple_of(HUGE_PAGE))
            .map_err(|_| Error::OutOfMemory { bytes, place: "host".into() })?;
        // Only a hint: without huge pages the memory works as well, a little more slowly.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        let values = bytemuck::cast_slice_mut(&mut map[..bytes as usize]).into();
        Ok(Self { values, _owner: Owner::Mapped(map) })
    }

    /// The array whose entry `i` is `entry(i)`, computed in parallel.
    pub fn from_fn(len: usize, entry: impl Fn(usize) -> T + Sync) -> Result<Self>
    where
        T: Send,
    {
        let mut array = Self::zeros(len)?;
        for_each_chunk(&mut array, 1, |range, chunk| {
            for (index, value) in range.zip(chunk) {
                *value = entry(index);
            }
        });
        Ok(array)
    }
}

impl<T> From<Vec<T>> for Array<T> {
    fn from(mut values: Vec<T>) -> Self {
        Self { values: values.as_mut_slice().into(), _owner: Owner::Heap(values) }
    }
}

impl<T> Deref for Array<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the owner keeps the values alive, and nothing reaches them through it.
        unsafe { self.values.as_ref() }
    }
}

impl<T> DerefMut for Array<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and the borrow is exclusive.
        unsafe { self.values.as_mut() }
    }
}
