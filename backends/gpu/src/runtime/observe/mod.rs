//! Seeing what a backend does: counts, times, and ranges for the vendors' profilers.

mod counters;
mod profile;
mod ranges;

pub use counters::Statistics;
pub(crate) use counters::{Counters, Direction};
pub use profile::{KernelReport, Summary};
pub(crate) use profile::{Profile, Record};
pub(crate) use ranges::Ranges;
