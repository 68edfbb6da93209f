//! Meshes, function spaces, solvers and output for Quadrille.

mod error;
mod memory;
pub mod mesh;

pub use error::{Error, Position, Result};
pub use mesh::Mesh;
