//! Approximate inverses, for Krylov methods.

mod chebyshev;
pub(super) mod cycle;
mod jacobi;
pub(super) mod level;
mod multigrid;
pub(super) mod spectrum;
mod split;

pub use chebyshev::Chebyshev;
pub use jacobi::{BlockJacobi, Jacobi};
pub use multigrid::Multigrid;
pub use split::FieldSplit;
