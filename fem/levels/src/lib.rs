//! What Quadrille's multigrid makes from an operator's element matrices, where the backend computes.
//!
//! [`LocalMatrices`] finds the matrix of a few functions on each cell, or on each group of cells, by applying the
//! operator to them. Any linear operator will do, whatever its terms and their data. On that stand the operator of
//! a refined mesh's parents ([`Parents`]), and the approximate inverse of each element ([`ElementInverse`]).

mod inverse;
mod local;
mod parents;

pub use inverse::{ElementInverse, Stiffness};
pub use local::LocalMatrices;
pub use parents::Parents;
