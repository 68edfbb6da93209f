//! Meshes, function spaces, solvers and output for Quadrille.

mod error;
pub mod mesh;

pub use error::{Error, Result};
pub use mesh::Mesh;
