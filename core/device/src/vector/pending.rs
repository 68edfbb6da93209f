//! Whether a vector's values came from a kernel that refused a point.
//!
//! A GPU's verdict arrives after the launch returns. Until someone asks, it is pending, and passes from
//! each kernel's inputs to its outputs, so that nothing computed from a failure reads as valid.

use std::sync::Arc;

use parking_lot::Mutex;
use quadrille_base::{Error, Result};
use smallvec::SmallVec;

/// Past this many pending verdicts on one vector, they are waited for.
const MOST_PENDING: usize = 64;

enum Verdict {
    Pending(Box<dyn FnMut() -> Result<()> + Send>),
    Known(Result<()>),
}

/// The verdicts of the kernels that a vector was computed from, until all are known to have passed.
#[derive(Clone, Default)]
#[doc(hidden)]
pub struct PendingErrors(SmallVec<[Arc<Mutex<Verdict>>; 2]>);

impl PendingErrors {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a verdict that `wait` will give.
    pub(crate) fn defer(&mut self, wait: impl FnMut() -> Result<()> + Send + 'static) {
        self.0.push(Arc::new(Mutex::new(Verdict::Pending(Box::new(wait)))));
    }

    #[doc(hidden)]
    pub fn invalidate(&mut self, error: Error) {
        self.0.push(Arc::new(Mutex::new(Verdict::Known(Err(error)))));
    }

    /// Takes on the pending verdicts of an input, or fails if that is known to be invalid.
    pub(crate) fn inherit(&mut self, input: &Self) -> Result<()> {
        for entry in &input.0 {
            match &*entry.lock() {
                Verdict::Known(verdict) => verdict.clone()?,
                Verdict::Pending(_) if self.0.iter().any(|other| Arc::ptr_eq(other, entry)) => {}
                Verdict::Pending(_) => self.0.push(entry.clone()),
            }
        }
        if self.0.len() > MOST_PENDING { self.wait() } else { Ok(()) }
    }

    /// Waits for every verdict, and gives the first failure.
    pub(crate) fn wait(&mut self) -> Result<()> {
        for entry in &self.0 {
            let mut state = entry.lock();
            let verdict = match &mut *state {
                Verdict::Pending(wait) => wait(),
                Verdict::Known(verdict) => verdict.clone(),
            };
            // A failure to learn the verdict says nothing of the values, so it stays pending.
            if matches!(verdict, Ok(()) | Err(Error::PointFailure { .. })) {
                *state = Verdict::Known(verdict.clone());
            }
            verdict?;
        }
        self.0.clear();
        Ok(())
    }
}
