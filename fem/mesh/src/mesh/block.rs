//! Cells of one shape and geometric order.

use std::ops::Range;

use quadrille_core::{Cell, Element};

use super::{MAX_GEOMETRIC_ORDER, lattice};
use crate::{Error, Result};

/// Cells of one shape and geometric order, each a list of nodes in lattice order.
#[derive(Clone, PartialEq)]
pub struct CellBlock {
    cell: Cell,
    order: usize,
    nodes_per_cell: usize,
    corners: Vec<usize>,
    pub(super) nodes: Vec<u32>,
    pub(super) tags: Vec<u64>,
    /// The mesh's number for the first cell.
    pub(super) first: usize,
}

impl CellBlock {
    /// Cells whose nodes are listed one cell after another, each in lattice order. At order 1 that
    /// is the order of [`Cell::vertices`]: a quadrilateral's nodes do not run in a ring.
    pub fn new(cell: Cell, order: usize, nodes: Vec<u32>) -> Result<Self> {
        if !(1..=MAX_GEOMETRIC_ORDER).contains(&order) {
            return Err(Error::bad_mesh(format!(
                "the geometric order is {order}, but must be from 1 to {MAX_GEOMETRIC_ORDER}"
            )));
        }
        let points = lattice::points(cell, order);
        if !nodes.len().is_multiple_of(points.len()) {
            return Err(Error::bad_mesh(format!(
                "{} nodes do not make whole cells: a {cell} of order {order} has {}",
                nodes.len(),
                points.len()
            )));
        }
        let corners = (0..cell.vertices().len())
            .map(|vertex| lattice::index(&points, lattice::vertex(cell, order, vertex)))
            .collect();
        let nodes_per_cell = points.len();
        Ok(Self { cell, order, nodes_per_cell, corners, nodes, tags: Vec::new(), first: 0 })
    }

    /// Gives each cell the number by which errors and checkpoints name it. Without this, a cell's
    /// tag is its index in the mesh that it first joins.
    pub fn with_tags(mut self, tags: Vec<u64>) -> Result<Self> {
        if tags.len() != self.len() {
            return Err(Error::bad_mesh(format!("{} tags for {} cells", tags.len(), self.len())));
        }
        self.tags = tags;
        Ok(self)
    }

    /// A block of the same kind with no cells.
    pub(super) fn emptied(&self) -> Self {
        Self { corners: self.corners.clone(), nodes: Vec::new(), tags: Vec::new(), ..*self }
    }

    pub(super) fn tag_from(&mut self, first: usize) {
        if self.tags.is_empty() {
            self.tags = (first as u64..).take(self.len()).collect();
        }
    }

    /// The shape of the cells.
    pub fn cell(&self) -> Cell {
        self.cell
    }

    /// The polynomial order of the map from the reference cell: 1 for straight edges.
    pub fn order(&self) -> usize {
        self.order
    }

    /// The shape functions that map the reference cell onto each cell from its nodes.
    pub fn element(&self) -> Result<Element> {
        Ok(Element::lagrange_equispaced(self.cell, self.order)?)
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        self.nodes.len() / self.nodes_per_cell
    }

    /// Whether there are no cells.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// The numbers that the mesh gives to these cells.
    pub fn range(&self) -> Range<usize> {
        self.first..self.first + self.len()
    }

    /// The number of nodes of one cell.
    pub fn nodes_per_cell(&self) -> usize {
        self.nodes_per_cell
    }

    /// The nodes of every cell in turn.
    pub fn nodes(&self) -> &[u32] {
        &self.nodes
    }

    /// Where each vertex of the reference cell stands among a cell's nodes.
    pub fn corners(&self) -> &[usize] {
        &self.corners
    }

    /// Each cell's tag in its file. A refined cell has the tag of the cell that it was cut from.
    pub fn tags(&self) -> &[u64] {
        &self.tags
    }

    #[doc(hidden)]
    pub fn cell_nodes(&self, index: usize) -> &[u32] {
        &self.nodes[index * self.nodes_per_cell..][..self.nodes_per_cell]
    }

    /// The nodes at the vertices of a cell, padded with `u32::MAX`.
    #[doc(hidden)]
    pub fn vertices(&self, index: usize) -> [u32; 8] {
        let nodes = self.cell_nodes(index);
        let mut vertices = [u32::MAX; 8];
        for (vertex, &corner) in vertices.iter_mut().zip(&self.corners) {
            *vertex = nodes[corner];
        }
        vertices
    }
}

impl std::fmt::Debug for CellBlock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} × {} of order {}", self.len(), self.cell, self.order)
    }
}
