//! The file formats of meshes.

pub(crate) mod gmsh;
