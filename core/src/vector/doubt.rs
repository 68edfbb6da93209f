//! Whether a vector's values came from a kernel that refused a point.
//!
//! A GPU's verdict arrives after the launch returns. Until someone asks, it travels as a doubt from
//! each kernel's inputs to its outputs, so that nothing computed from a failure reads as valid.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::{Error, Result};

/// Past this many open doubts on one vector, they are settled, which waits for the device.
const MOST_OPEN: usize = 64;

enum State {
    Open(Box<dyn FnMut() -> Result<()> + Send>),
    Settled(Result<()>),
}

#[derive(Clone, Default)]
pub(crate) struct Doubts(SmallVec<[Arc<Mutex<State>>; 2]>);

impl Doubts {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a verdict that `wait` will give.
    pub(crate) fn defer(&mut self, wait: impl FnMut() -> Result<()> + Send + 'static) {
        self.0.push(Arc::new(Mutex::new(State::Open(Box::new(wait)))));
    }

    pub(crate) fn condemn(&mut self, error: Error) {
        self.0.push(Arc::new(Mutex::new(State::Settled(Err(error)))));
    }

    /// Takes on the open doubts of an input, or fails if that is known to be invalid.
    pub(crate) fn inherit(&mut self, input: &Self) -> Result<()> {
        for doubt in &input.0 {
            match &*doubt.lock() {
                State::Settled(verdict) => verdict.clone()?,
                State::Open(_) if self.0.iter().any(|other| Arc::ptr_eq(other, doubt)) => {}
                State::Open(_) => self.0.push(doubt.clone()),
            }
        }
        if self.0.len() > MOST_OPEN { self.settle() } else { Ok(()) }
    }

    /// Waits for every verdict, and gives the first failure.
    pub(crate) fn settle(&mut self) -> Result<()> {
        for doubt in &self.0 {
            let mut state = doubt.lock();
            let verdict = match &mut *state {
                State::Open(wait) => wait(),
                State::Settled(verdict) => verdict.clone(),
            };
            // A failure to learn the verdict says nothing of the values, so the doubt stays open.
            if matches!(verdict, Ok(()) | Err(Error::PointFailure { .. })) {
                *state = State::Settled(verdict.clone());
            }
            verdict?;
        }
        self.0.clear();
        Ok(())
    }
}
