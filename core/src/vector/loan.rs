//! Vectors whose host copy is the application's own slice.
//!
//! A `&mut Vector` lets its holder move the vector out, beyond the life of the slice. So a lent
//! slice is used only while the vector is *at home*, in the frame of [`Vector::with_slice`], where
//! every borrow of it ends with the closure. Anywhere else, the vector first takes a copy.

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Vector;
use super::copies::Copies;
use super::host::HostBuffer;
use crate::error::ensure_size;
use crate::{Backend, Error, Result};

/// A slice that a vector may use.
pub(super) struct Loan {
    values: NonNull<[f64]>,
    /// Absent for a slice that is only read, whose vector cannot be moved.
    terms: Option<Arc<Mutex<Terms>>>,
}

// SAFETY: it stands for a slice of floats, and is used under the same rules.
unsafe impl Send for Loan {}
// SAFETY: as above.
unsafe impl Sync for Loan {}

enum Terms {
    /// The slice is alive, and this is the address of the loan at home.
    Open(usize),
    /// The slice has been given back, and these were its values.
    Ended(Result<HostBuffer>),
}

impl Loan {
    /// The buffer that must take this one's place before it is used, if it has left home.
    pub(super) fn replacement(&self) -> Result<Option<HostBuffer>> {
        let Some(terms) = &self.terms else { return Ok(None) };
        match &*terms.lock() {
            Terms::Open(home) if *home == self.place() => Ok(None),
            // SAFETY: the loan cannot end while its terms are locked, and nothing else uses the slice.
            Terms::Open(_) => HostBuffer::copy_of(unsafe { self.values.as_ref() }).map(Some),
            Terms::Ended(Ok(values)) => HostBuffer::copy_of(values.values()).map(Some),
            Terms::Ended(Err(error)) => Err(error.clone()),
        }
    }

    /// The slice, which is valid if there is no [`Loan::replacement`].
    pub(super) fn values(&self) -> NonNull<[f64]> {
        self.values
    }

    fn place(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

/// Ends a loan, even during a panic, leaving a copy for a vector that has been moved away.
struct Lender(Loan);

impl Drop for Lender {
    fn drop(&mut self) {
        let Some(terms) = self.0.terms.as_ref().filter(|terms| Arc::strong_count(terms) > 1) else {
            return;
        };
        let mut terms = terms.lock();
        // SAFETY: the slice is still borrowed, and a vector away from home never writes to it.
        *terms = Terms::Ended(HostBuffer::copy_of(unsafe { self.0.values.as_ref() }));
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
        let vector = Self::on_loan(backend, Loan { values: values.into(), terms: None })?;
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
        let terms = Arc::new(Mutex::new(Terms::Open(0)));
        let lender = Lender(Loan { values: slice, terms: Some(terms.clone()) });
        let mut vector = Self::on_loan(backend, Loan { values: slice, terms: Some(terms) })?;
        if let Some(loan @ Loan { terms: Some(terms), .. }) = vector.state.get_mut().copies.loan() {
            *terms.lock() = Terms::Open(loan.place());
        }
        let outcome = work(&mut vector)?;
        let what = "the length of the vector that took the place of a lent one";
        ensure_size(what, vector.len(), "the slice has", slice.len())?;
        let last = vector.read()?;
        if !std::ptr::eq(last.as_ptr(), slice.as_ptr().cast()) {
            drop(lender);
            // SAFETY: the loan has ended, so only this function can reach the slice.
            unsafe { &mut *slice.as_ptr() }.copy_from_slice(&last);
        }
        Ok(outcome)
    }

    fn on_loan(backend: &Backend, loan: Loan) -> Result<Self> {
        let len = loan.values.len();
        let copies = Copies::on_host(backend.device().memory(), HostBuffer::Lent(loan), len)?;
        Ok(Self::holding(backend, len, copies))
    }
}
