//! Small tensors and solvers for use at a point, beyond nalgebra's fixed-size vectors and matrices.
//!
//! Everything here is written in the QFunction language, so it runs as plain Rust and in kernels alike.

mod eigen;
mod root;
pub(crate) mod symmetric;
mod triangle;

pub use crate::trace::twin::dense::{determinant, inverse, solve};
pub use eigen::Eigen;
#[doc(no_inline)]
pub use nalgebra::Complex;
pub use root::find_root;
pub use symmetric::Sym;
