//! From a form to a plan: what is stored is split off, and the rest is lowered.

pub(crate) mod lower;
pub(crate) mod single;
pub(crate) mod store;
