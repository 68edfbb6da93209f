//! Host memory that is zeroed, and aligned for the widest SIMD loads.

use memmap2::MmapMut;
use quadrille_base::{Error, Result, Untouched};

use super::borrowed::BorrowedSlice;

/// From this size on, memory is mapped: its pages then go to the thread that first touches them,
/// and can be huge ones.
const MAPPED_BYTES: usize = 1 << 20;
const LINE: usize = 64 / size_of::<f64>();

pub(super) enum HostBuffer {
    /// The values start at `skip`.
    Heap {
        values: Vec<f64>,
        skip: usize,
    },
    /// The second part lasts until the values are first written.
    Mapped(MmapMut, Option<Untouched>),
    Borrowed(BorrowedSlice),
}

impl HostBuffer {
    pub(super) fn zeros(len: usize) -> Result<Self> {
        let exhausted = || Error::OutOfMemory {
            bytes: len as u128 * size_of::<f64>() as u128,
            place: "host".into(),
        };
        let bytes = len.checked_mul(size_of::<f64>()).ok_or_else(exhausted)?;
        quadrille_base::ensure_host_memory(bytes as u128)?;
        if bytes < MAPPED_BYTES {
            let mut values = Vec::<f64>::new();
            values.try_reserve_exact(len + LINE).map_err(|_| exhausted())?;
            let skip = values.as_ptr().align_offset(LINE * size_of::<f64>()) % LINE;
            values.resize(skip + len, 0.0);
            return Ok(Self::Heap { values, skip });
        }
        let map = MmapMut::map_anon(bytes).map_err(|_| exhausted())?;
        // Only a hint: without huge pages the memory works as well, a little more slowly.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self::Mapped(map, Some(Untouched::new(bytes))))
    }

    pub(super) fn copy_of(values: &[f64]) -> Result<Self> {
        let mut copy = Self::zeros(values.len())?;
        copy.values_mut().copy_from_slice(values);
        Ok(copy)
    }

    /// Makes the values safe to reach. This must come first, each time that they are asked for.
    pub(super) fn secure(&mut self) -> Result<()> {
        if let Self::Borrowed(borrowed) = self
            && let Some(replacement) = borrowed.replacement()?
        {
            *self = replacement;
        }
        Ok(())
    }

    pub(super) fn values(&self) -> &[f64] {
        match self {
            Self::Heap { values, skip } => &values[*skip..],
            Self::Mapped(map, _) => bytemuck::cast_slice(map),
            // SAFETY: `secure` has left only a borrowed slice that outlives this borrow.
            Self::Borrowed(borrowed) => unsafe { borrowed.values().as_ref() },
        }
    }

    pub(super) fn values_mut(&mut self) -> &mut [f64] {
        match self {
            Self::Heap { values, skip } => &mut values[*skip..],
            Self::Mapped(map, untouched) => {
                *untouched = None;
                bytemuck::cast_slice_mut(map)
            }
            // SAFETY: as in `values`; and a vector on a shared slice is never borrowed mutably.
            Self::Borrowed(borrowed) => unsafe { borrowed.values().as_mut() },
        }
    }
}
