//! Vectors whose host copy is the application's own slice.
//!
//! A `&mut Vector` lets its holder move the vector out, beyond the life of the slice. So a borrowed
//! slice is used only while the vector is at its first address, in the frame of [`Vector::with_slice`],
//! where every borrow of it ends with the closure. Anywhere else, the vector first takes a copy.

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

use parking_lot::Mutex;
use quadrille_base::{Error, Result, ensure_size};

use super::Vector;
use super::copies::Copies;
use super::host::HostBuffer;
use crate::Backend;

/// A slice that a vector may use.
pub(super) struct BorrowedSlice {
    values: NonNull<[f64]>,
    /// Absent for a slice that is only read, whose vector cannot be moved.
    state: Option<Arc<Mutex<BorrowState>>>,
}

// SAFETY: it stands for a slice of floats, and is used under the same rules.
unsafe impl Send for BorrowedSlice {}
// SAFETY: as above.
unsafe impl Sync for BorrowedSlice {}

enum BorrowState {
    /// The slice is alive, and this is the first address of the [`BorrowedSlice`].
    Open(usize),
    /// The slice has been given back, and these were its values.
    Ended(Result<HostBuffer>),
}

impl BorrowedSlice {
    /// The buffer that must take this one's place before it is used, if it has moved.
    pub(super) fn replacement(&self) -> Result<Option<HostBuffer>> {
        let Some(state) = &self.state else { return Ok(None) };
        match &*state.lock() {
            BorrowState::Open(first) if *first == self.place() => Ok(None),
            // SAFETY: the borrow cannot end while its state is locked, and nothing else uses the slice.
            BorrowState::Open(_) => HostBuffer::copy_of(unsafe { self.values.as_ref() }).map(Some),
            BorrowState::Ended(Ok(values)) => HostBuffer::copy_of(values.values()).map(Some),
            BorrowState::Ended(Err(error)) => Err(error.clone()),
        }
    }

    /// The slice, which is valid if there is no [`BorrowedSlice::replacement`].
    pub(super) fn values(&self) -> NonNull<[f64]> {
        self.values
    }

    fn place(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

/// Ends a borrow, even during a panic, leaving a copy for a vector that has been moved away.
struct BorrowGuard(BorrowedSlice);

impl Drop for BorrowGuard {
    fn drop(&mut self) {
        let Some(state) = self.0.state.as_ref().filter(|state| Arc::strong_count(state) > 1) else {
            return;
        };
        let mut state = state.lock();
        // SAFETY: the slice is still borrowed, and a vector that has moved never writes to it.
        *state = BorrowState::Ended(HostBuffer::copy_of(unsafe { self.0.values.as_ref() }));
    }
}

/// A vector that reads the application's own slice, from [`Vector::borrowing`].
#[derive(Debug)]
pub struct BorrowedVector<'a> {
    vector: Vector,
    borrow: PhantomData<&'a [f64]>,
}

impl Deref for BorrowedVector<'_> {
    type Target = Vector;

    fn deref(&self) -> &Vector {
        &self.vector
    }
}

impl Vector {
    /// A vector whose host copy is `values` itself. A GPU uploads them when it first needs them.
    pub fn borrowing<'a>(backend: &Backend, values: &'a [f64]) -> Result<BorrowedVector<'a>> {
        let vector =
            Self::over_slice(backend, BorrowedSlice { values: values.into(), state: None })?;
        Ok(BorrowedVector { vector, borrow: PhantomData })
    }

    /// Does `work` on a vector whose host copy is `values` itself, and leaves its last values there.
    /// On a CPU nothing is copied. After an error, `values` may hold old entries or new ones.
    ///
    /// `Vector::with_slice(&backend, &mut output, |y| operator.apply(&x, y))` applies an operator
    /// straight into the application's array.
    #[track_caller]
    pub fn with_slice<T, E: From<Error>>(
        backend: &Backend,
        values: &mut [f64],
        work: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let slice = NonNull::from(values);
        let state = Arc::new(Mutex::new(BorrowState::Open(0)));
        let guard = BorrowGuard(BorrowedSlice { values: slice, state: Some(state.clone()) });
        let mut vector =
            Self::over_slice(backend, BorrowedSlice { values: slice, state: Some(state) })?;
        if let Some(borrowed @ BorrowedSlice { state: Some(state), .. }) =
            vector.state.get_mut().copies.borrowed()
        {
            *state.lock() = BorrowState::Open(borrowed.place());
        }
        let outcome = work(&mut vector)?;
        let what = "the length of the vector that took the place of a borrowed one";
        ensure_size(what, vector.len(), "the slice has", slice.len())?;
        let last = vector.read()?;
        if !std::ptr::eq(last.as_ptr(), slice.as_ptr().cast()) {
            drop(guard);
            // SAFETY: the borrow has ended, so only this function can reach the slice.
            unsafe { &mut *slice.as_ptr() }.copy_from_slice(&last);
        }
        Ok(outcome)
    }

    fn over_slice(backend: &Backend, borrowed: BorrowedSlice) -> Result<Self> {
        let len = borrowed.values.len();
        let copies =
            Copies::on_host(backend.device().memory(), HostBuffer::Borrowed(borrowed), len)?;
        Ok(Self::holding(backend, len, copies))
    }
}
