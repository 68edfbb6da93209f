//! Small tensors, solvers and special functions for use at a point, beyond nalgebra's fixed-size vectors and matrices.
//!
//! Everything public is written in the QFunction language, so it runs as plain Rust and in kernels alike.

#[allow(
    dead_code,
    missing_docs,
    reason = "only the twins are called, and they mirror documented originals"
)]
mod decomposition;
mod root;
mod special;
mod stretch;
mod symmetric;
#[allow(missing_docs, clippy::wrong_self_convention, reason = "twins mirror documented originals")]
mod twin;

#[doc(no_inline)]
pub use nalgebra::Complex;
#[doc(inline)]
pub use quadrille_language::__private::dense::{determinant, inverse, solve};
pub use root::find_root;
pub use special::{erf, erfc, ln_gamma};
pub use stretch::{Polar, polar};
pub use symmetric::Sym;
pub use symmetric::eigen::Eigen;

/// What generated code refers to. Nothing here is part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::symmetric::__TwinOfSym;

    /// The traits whose methods a twin calls.
    pub mod prelude {
        pub use quadrille_language::__private::prelude::*;

        pub use crate::decomposition::{Decompose as _, NewDecomposition as _, NewSvd as _};
        pub use crate::twin::prelude::*;
    }
}
