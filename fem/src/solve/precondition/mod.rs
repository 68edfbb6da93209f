//! Approximate inverses, for Krylov methods.

mod chebyshev;
pub(super) mod cycle;
mod hierarchy;
mod jacobi;
pub(super) mod level;
mod multigrid;
mod schwarz;
pub(super) mod spectrum;
mod split;

pub use chebyshev::Chebyshev;
pub use jacobi::{BlockJacobi, Jacobi};
pub use multigrid::Multigrid;
pub use schwarz::Schwarz;
pub use split::FieldSplit;
