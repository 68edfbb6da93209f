//! Running an operator: its kernels in order, with ties, ghosts and computed data kept up to date.

mod exchange;
pub(crate) mod ghost_copy;
pub(crate) mod schedule;
pub(crate) mod stage;
mod ties;
mod totals;
