//! High-order finite elements on every CPU core, or in fused GPU kernels.

pub mod gpu;

pub use quadrille_core::*;
pub use quadrille_fem as fem;
pub use quadrille_qfunctions as gallery;

// A crate that nothing names is not linked, and its backends would be missing from the registry.
use quadrille_cpu as _;

#[cfg(doctest)]
#[doc = include_str!("../docs/language.md")]
struct Language;
