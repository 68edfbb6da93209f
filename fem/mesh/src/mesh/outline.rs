//! Node orders of file formats, which list vertices, then edges, then faces, then the inside.

use quadrille_core::Cell;

use super::lattice::{self, Point};

/// A format's vertices, edges and faces, each in its order and direction but in our vertex numbers.
#[doc(hidden)]
pub struct Outline {
    #[doc(hidden)]
    pub vertices: &'static [usize],
    #[doc(hidden)]
    pub edges: &'static [[usize; 2]],
    /// A face's shape; its origin and the ends of its two axes.
    #[doc(hidden)]
    pub faces: &'static [(Cell, [usize; 3])],
}

impl Outline {
    /// The nodes on the vertices, then those inside the edges.
    pub(crate) fn frame(&self, cell: Cell, order: usize) -> Vec<Point> {
        let vertex = |&vertex| lattice::vertex(cell, order, vertex);
        let mut nodes: Vec<_> = self.vertices.iter().map(vertex).collect();
        for edge in self.edges {
            let ends = edge.map(|vertex| lattice::vertex(cell, 1, vertex));
            nodes.extend((1..order).map(|i| lattice::embed(&ends, order, [i, 0, 0])));
        }
        nodes
    }

    /// All nodes. `inside` lists those strictly inside a face's shape, or inside the solid.
    #[doc(hidden)]
    pub fn nodes(
        &self,
        cell: Cell,
        order: usize,
        inside: impl Fn(Cell) -> Vec<Point>,
    ) -> Vec<Point> {
        if order == 0 {
            return vec![[0; 3]];
        }
        let mut nodes = self.frame(cell, order);
        for &(face, axes) in self.faces {
            let axes = axes.map(|vertex| lattice::vertex(cell, 1, vertex));
            nodes.extend(inside(face).into_iter().map(|p| lattice::embed(&axes, order, p)));
        }
        if cell.dimension() == 3 {
            nodes.extend(inside(cell));
        }
        nodes
    }
}

/// The nodes strictly inside a cell, in the order that `nodes` gives to a whole cell of lower
/// order. Not for prisms, whose inside is no prism.
#[doc(hidden)]
pub fn nested(cell: Cell, order: usize, nodes: fn(Cell, usize) -> Vec<Point>) -> Vec<Point> {
    let shell = match cell {
        Cell::Tetrahedron => 4,
        Cell::Triangle | Cell::Pyramid => 3,
        _ => 2,
    };
    let shift = |p: Point| std::array::from_fn(|i| p[i] + usize::from(i < cell.dimension()));
    let inner = order.checked_sub(shell).map(|order| nodes(cell, order));
    inner.into_iter().flatten().map(shift).collect()
}
