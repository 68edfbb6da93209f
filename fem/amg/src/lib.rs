//! Smoothed-aggregation multigrid (Vaněk, Mandel and Brezina), as far as it needs only a matrix.
//!
//! A [`Matrix`] has a dense block for each pair of coupled nodes. Strong couplings gather the nodes into
//! aggregates, each of which becomes one coarse node with an unknown for each of the [`Modes`]. A Jacobi
//! step smooths the prolongation P, and PᵀAP is the next matrix. A [`Hierarchy`] holds all of that in
//! double precision. A cycle on the host reads compact copies: [`Packed`] and [`GaussSeidel`].
//!
//! Everything runs on the threads of the current rayon pool, and no result depends on their number.

mod aggregate;
mod block;
mod dense;
mod drift;
mod hierarchy;
mod matrix;
mod modes;
mod packed;
mod product;
mod prolongation;
pub mod ranks;
mod smoother;
mod spectrum;
mod strength;
#[cfg(test)]
mod tests;

pub use dense::DenseLu;
pub use hierarchy::{Analysis, Coarsening, Hierarchy, Singular, visits};
pub use matrix::Matrix;
pub use modes::Modes;
pub use packed::{Packed, Precision, pack_rows};
pub use quadrille_sparse::Array;
pub use smoother::GaussSeidel;
