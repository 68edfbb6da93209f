//! Quadrille's meshes and their file formats, and the error type of everything that is built on them.

pub mod error;
pub mod mesh;

mod formats;

pub use error::{Error, FilePosition, Result};
pub use formats::gmsh::GmshReader;
pub use mesh::Mesh;
