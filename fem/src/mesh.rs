//! Meshes: cells, the nodes that shape them, and named groups of their parts.
//!
//! A [`Mesh`] is a list of [`CellBlock`]s over one array of nodes. A block holds cells of one shape
//! and one geometric order, and cells are numbered through the blocks in turn. A cell lists the
//! nodes of a complete, equispaced Lagrange element in lattice order: first coordinate fastest,
//! skipping the lattice points that lie outside the reference cell. The nodes at its corners are
//! its vertices, and cells are neighbours when they share vertices.
//!
//! Every part of a mesh is an [`Entity`]: a cell, with the local number of one of its faces, edges
//! or vertices. A [`Group`] is a list of entities of one dimension.

pub use quadrille_mesh::GmshReader;
pub use quadrille_mesh::mesh::{
    CellBlock, Entity, Group, GroupKey, Location, Locator, MAX_ENTITIES, MAX_GEOMETRIC_ORDER, Mesh,
    PeriodicLink,
};
