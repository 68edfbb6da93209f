//! The vectors that an operator reads and writes.

use std::ops::Range;
use std::sync::Arc;

use quadrille_base::{Reduction, Result};
use quadrille_comm::Communicator;
use quadrille_device::{Backend, Vector};
use quadrille_language::{Shared, SharedRef};

/// The prescribed values of one space of a stack, and its entries in the long vector.
pub type StackedPart = (Data, Range<usize>);

/// A vector that is computed from others, and again whenever one of them has changed.
pub trait Refresh: Send + Sync {
    /// Lets the backend compile what computes it, in the background.
    fn prepare(&self, backend: &Backend);

    /// Brings it up to date.
    #[track_caller]
    fn refresh(&self, backend: &Backend) -> Result<()>;

    /// The vector, once it has been computed.
    fn vector(&self) -> Option<&Shared<Vector>>;

    /// What it was stacked from, if it holds the prescribed values of stacked spaces. Two that were
    /// stacked from the same parts hold the same values.
    fn parts(&self) -> &[StackedPart];
}

/// An output that is reduced over the points. Terms that have equal ones are reduced together.
#[derive(PartialEq)]
pub struct Total {
    pub reduction: Reduction,
    /// The vector that gets the results, their entries in it, and its length.
    pub target: Data,
    pub range: Range<usize>,
    pub len: usize,
    pub world: Option<Communicator>,
}

/// The vector behind a source.
#[derive(Clone)]
pub enum Data {
    /// The operator's input where it is read, and its output where it is written.
    Active,
    /// The user's vector, and what errors call it.
    Shared(Shared<Vector>, Arc<str>),
    /// A vector that the library keeps up to date.
    Computed(Arc<dyn Refresh>),
    /// The terms of a reduction, which get a vector once an apply is scheduled.
    Total(Arc<Total>),
}

impl PartialEq for Data {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Active, Self::Active) => true,
            (Self::Shared(a, _), Self::Shared(b, _)) => a.is(b),
            (Self::Computed(a), Self::Computed(b)) => {
                Arc::ptr_eq(a, b) || (!a.parts().is_empty() && a.parts() == b.parts())
            }
            (Self::Total(a), Self::Total(b)) => a == b,
            _ => false,
        }
    }
}

impl std::fmt::Debug for Data {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Active => "the active vector",
            Self::Shared(_, label) => label,
            Self::Computed(_) => "a computed vector",
            Self::Total(_) => "a reduction",
        })
    }
}

impl Data {
    /// A passive vector, brought up to date.
    #[track_caller]
    pub fn read(&self, backend: &Backend) -> Result<SharedRef<'_, Vector>> {
        if let Self::Computed(computed) = self {
            computed.refresh(backend)?;
        }
        self.vector().expect("the data is passive").read()
    }

    pub fn vector(&self) -> Option<&Shared<Vector>> {
        match self {
            Self::Active | Self::Total(_) => None,
            Self::Shared(vector, _) => Some(vector),
            Self::Computed(computed) => computed.vector(),
        }
    }
}
