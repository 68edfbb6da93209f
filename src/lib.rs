//! High-order finite elements on every CPU core, or in fused GPU kernels.

pub mod cpu;
pub mod gpu;
#[cfg(feature = "mpi")]
pub mod mpi;

pub use quadrille_core::*;
pub use quadrille_fem as fem;
pub use quadrille_qfunctions as gallery;

#[cfg(doctest)]
#[doc = include_str!("../docs/language.md")]
struct Language;

#[cfg(doctest)]
#[doc = include_str!("../docs/derivatives.md")]
#[doc = include_str!("../docs/gallery.md")]
struct Physics;
