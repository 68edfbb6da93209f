//! Seeing what a backend does: counts, times, and ranges for the vendors' profilers.

mod profile;
mod ranges;

pub use profile::{KernelReport, Summary};
pub(crate) use profile::{Profile, Record};
pub(crate) use ranges::Ranges;
