//! The vectors that Quadrille's operators read, and the entries of them that are fixed or tied. Only [`Tie`] is public API.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "only quadrille-core uses these items"
)]

mod constraints;
mod data;

pub use constraints::ties::{RemoteTerms, Tie};
pub use constraints::{Constraints, ensure_entries};
pub use data::{Data, Refresh, StackedPart, Total};
