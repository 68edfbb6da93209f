//! Making functions: from single operations, and from other functions.

pub(crate) mod builder;
mod fold;
mod inline;
mod prune;
pub(crate) mod replay;
