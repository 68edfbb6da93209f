//! Device copies of the application's host arrays, found by their host addresses.
//!
//! The table only compares the addresses that it holds. It reaches host memory through the slices
//! that a call is given, so a mirror that outlives its array is stale but harmless.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use bytemuck::Pod;
use parking_lot::Mutex;
use quadrille_device::{Error, Result, Vector};

use super::{Buffer, Fill, Gpu, Window, invalid};

/// A mirror starts this far into its buffer at most, so that it is aligned as the host's array is.
const ALIGNMENT: usize = 16;

/// A table from ranges of host memory to their copies on the device. Any number of threads may share it.
///
/// Nothing is copied unless it is asked for. Any part of a mapped range can be mapped again, updated,
/// or used as a vector.
#[derive(Debug)]
pub struct Mirrors {
    gpu: Gpu,
    /// By the start of the range. No two live ranges overlap.
    table: Mutex<BTreeMap<usize, Weak<Mapped>>>,
}

#[derive(Debug)]
struct Mapped {
    host: Range<usize>,
    buffer: Buffer<u8>,
    /// The parts that are being copied, or used as vectors.
    claimed: Mutex<Vec<Range<usize>>>,
}

/// One reference to a mapped range. The range's device copy is freed when the last is dropped.
#[derive(Clone, Debug)]
#[must_use = "the range is mapped only while this is kept"]
pub struct Mirror {
    mapped: Arc<Mapped>,
    host: Range<usize>,
}

impl Mirror {
    /// The device address of the part that was asked for, to be used in the order of the backend's stream.
    pub fn as_ptr<T>(&self) -> *mut T {
        std::ptr::without_provenance_mut(self.mapped.buffer.block.address + self.offset())
    }

    fn offset(&self) -> usize {
        self.mapped.host.start % ALIGNMENT + (self.host.start - self.mapped.host.start)
    }

    fn claim(self) -> Result<Claim> {
        let mut claimed = self.mapped.claimed.lock();
        if claimed.iter().any(|other| overlap(other, &self.host)) {
            let message = "a part of this mirror is already in use, as a vector or in an update; \
                           use ranges that do not overlap, or one at a time";
            return Err(invalid(message.into()));
        }
        claimed.push(self.host.clone());
        drop(claimed);
        Ok(Claim(self))
    }
}

/// The sole right to a part of a mirror.
struct Claim(Mirror);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.mapped.claimed.lock().retain(|other| *other != self.0.host);
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

fn range_of<T>(values: &[T]) -> Range<usize> {
    values.as_ptr().addr()..values.as_ptr().addr() + size_of_val(values)
}

impl Mirrors {
    /// An empty table.
    pub fn new(gpu: &Gpu) -> Self {
        Self { gpu: gpu.clone(), table: Mutex::default() }
    }

    /// Maps `values`, whose device copy starts as zeros, or counts one more reference to the mapped
    /// range that holds them. Drop the mirror with its array: a later array at that address would inherit it.
    pub fn map<T: Pod>(&self, values: &[T]) -> Result<Mirror> {
        let host = range_of(values);
        let mut table = self.table.lock();
        if let Some(mirror) = Self::search(&table, &host)? {
            return Ok(mirror);
        }
        let buffer = self.gpu.buffer(host.start % ALIGNMENT + host.len(), Fill::Zero)?;
        let mapped = Arc::new(Mapped { host: host.clone(), buffer, claimed: Mutex::default() });
        table.retain(|_, mapped| mapped.strong_count() > 0);
        if !host.is_empty() {
            table.insert(host.start, Arc::downgrade(&mapped));
        }
        Ok(Mirror { mapped, host })
    }

    /// One more reference to the mapped range that holds `values`.
    pub fn find<T: Pod>(&self, values: &[T]) -> Result<Mirror> {
        if values.is_empty() {
            return self.map(values);
        }
        let host = range_of(values);
        Self::search(&self.table.lock(), &host)?.ok_or_else(|| {
            invalid(format!(
                "the host range {host:x?} has no mirror; map it, and keep the `Mirror`"
            ))
        })
    }

    fn search(
        table: &BTreeMap<usize, Weak<Mapped>>,
        host: &Range<usize>,
    ) -> Result<Option<Mirror>> {
        let last = table.range(..host.end).rev().find_map(|(_, mapped)| mapped.upgrade());
        match last.filter(|mapped| overlap(&mapped.host, host)) {
            None => Ok(None),
            Some(mapped) if mapped.host.start <= host.start && host.end <= mapped.host.end => {
                Ok(Some(Mirror { mapped, host: host.clone() }))
            }
            Some(mapped) => Err(invalid(format!(
                "the host range {host:x?} lies only partly in the mapped range {:x?}; \
                 map a whole array before its parts",
                mapped.host
            ))),
        }
    }

    /// Copies `values` to their mirror.
    #[track_caller]
    pub fn update_device<T: Pod>(&self, values: &[T]) -> Result<()> {
        let Claim(mirror) = &self.find(values)?.claim()?;
        mirror.mapped.buffer.block.write(mirror.offset(), bytemuck::cast_slice(values))
    }

    /// Copies their mirror to `values`.
    #[track_caller]
    pub fn update_host<T: Pod>(&self, values: &mut [T]) -> Result<()> {
        let Claim(mirror) = &self.find(values)?.claim()?;
        mirror.mapped.buffer.block.read(mirror.offset(), bytemuck::cast_slice_mut(values))
    }

    /// Does `work` on vectors whose device copies are the mirrors of `arrays`, which must not
    /// overlap. It leaves their last values in the mirrors, and reports any refused point behind them.
    /// The vectors may be swapped or replaced, but one that outlives `work` is an error.
    #[track_caller]
    pub fn with_vectors<const N: usize, T, E: From<Error>>(
        &self,
        arrays: [&[f64]; N],
        work: impl FnOnce(&mut [Vector; N]) -> Result<T, E>,
    ) -> Result<T, E> {
        let borrowed: Vec<_> =
            arrays.iter().map(|array| self.borrow_mirror(array)).collect::<Result<_>>()?;
        let (claims, vectors): (Vec<_>, Vec<_>) = borrowed.into_iter().unzip();
        let mut vectors: [_; N] =
            vectors.try_into().unwrap_or_else(|_| unreachable!("there are N"));
        let outcome = work(&mut vectors)?;
        // A vector that was swapped may lie in another's mirror, so all are set aside before any is written.
        let mut replacements = Vec::new();
        for (claim, vector) in claims.iter().zip(&vectors) {
            let address = claim.0.as_ptr::<f64>();
            let len = claim.0.host.len() / size_of::<f64>();
            if vector.len() != len {
                let what = "the length of the vector that took the place of a mirror's".into();
                let found = vector.len();
                let reason = "the array has".into();
                return Err(Error::SizeMismatch { what, found, reason, expected: len }.into());
            }
            if vector.device_read()?.as_ptr() != address || *vector.backend() != self.gpu.backend {
                replacements.push((address, self.gpu.import(vector)?));
            }
        }
        drop(vectors);
        if claims.iter().any(|claim| Arc::strong_count(claim) > 1) {
            let message = "a mirror's vector was moved out of `with_vectors`, so the mirror cannot \
                           take new values; use `copy_from` in place of a swap";
            return Err(invalid(message.into()).into());
        }
        for (address, vector) in replacements {
            let source = vector.device_read()?.as_ptr().addr();
            // SAFETY: the mirror is claimed and is as long as the vector, which is a fresh copy.
            unsafe {
                self.gpu.queue.copy(address.addr(), source, vector.len() * size_of::<f64>())?
            };
        }
        Ok(outcome)
    }

    fn borrow_mirror(&self, array: &[f64]) -> Result<(Arc<Claim>, Vector)> {
        let claim = Arc::new(self.find(array)?.claim()?);
        let len = array.len();
        let queue = self.gpu.queue.clone();
        let address = claim.0.as_ptr::<f64>().addr();
        let window = Window { queue, address, len, is_borrowed: false, _owner: claim.clone() };
        // SAFETY: the claim keeps the memory alive, and keeps any other vector off it.
        Ok((claim, unsafe { Vector::from_buffer(&self.gpu.backend, Box::new(window), len)? }))
    }
}
