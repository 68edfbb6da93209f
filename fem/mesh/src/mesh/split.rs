//! How a reference cell is cut in two along each direction.

use quadrille_core::Cell;

use super::lattice::{self, Point};
use super::topology::{local_count, local_vertices};

/// The children of a reference cell of any shape but the pyramid.
pub(super) struct Split {
    cell: Cell,
    /// Each child's origin and the ends of its axes, in the parent's lattice of order 2.
    frames: Vec<Vec<Point>>,
}

const TRIANGLES: [[Point; 3]; 4] = [
    [[0, 0, 0], [1, 0, 0], [0, 1, 0]],
    [[1, 0, 0], [2, 0, 0], [1, 1, 0]],
    [[1, 1, 0], [0, 1, 0], [1, 0, 0]],
    [[0, 1, 0], [1, 1, 0], [0, 2, 0]],
];

/// Freudenthal's subdivision, whose descendants have at most three shapes. Exchanging vertices 0
/// and 2, as the last two children do to keep their orientation, is one of its symmetries.
const TETRAHEDRA: [[Point; 4]; 8] = [
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]],
    [[1, 0, 0], [2, 0, 0], [1, 1, 0], [1, 0, 1]],
    [[0, 1, 0], [1, 1, 0], [0, 2, 0], [0, 1, 1]],
    [[0, 0, 1], [1, 0, 1], [0, 1, 1], [0, 0, 2]],
    [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1]],
    [[0, 1, 0], [0, 0, 1], [1, 0, 1], [0, 1, 1]],
    [[1, 1, 0], [0, 1, 0], [1, 0, 0], [1, 0, 1]],
    [[1, 0, 1], [1, 1, 0], [0, 1, 0], [0, 1, 1]],
];

/// The vertices of each child of a cell in turn, as places in the cell's lattice of order 2.
pub fn child_vertices(cell: Cell) -> Vec<usize> {
    Split::new(cell).child_nodes(1)
}

impl Split {
    pub(super) fn new(cell: Cell) -> Self {
        let step = |mut point: Point, axis: usize, length: usize| {
            point[axis] += length;
            point
        };
        let frames = match cell {
            Cell::Triangle => TRIANGLES.map(Vec::from).into(),
            Cell::Tetrahedron => TETRAHEDRA.map(Vec::from).into(),
            Cell::Prism => (0..8)
                .map(|child| TRIANGLES[child % 4].map(|point| step(point, 2, child / 4)))
                .map(|[origin, x, y]| vec![origin, x, y, step(origin, 2, 1)])
                .collect(),
            _ => (lattice::points(cell, 1).into_iter())
                .map(|origin| {
                    let ends = (0..cell.dimension()).map(|axis| step(origin, axis, 1));
                    std::iter::once(origin).chain(ends).collect()
                })
                .collect(),
        };
        Self { cell, frames }
    }

    /// The nodes of each child of an order in turn, as places in the parent's lattice of twice it.
    pub(super) fn child_nodes(&self, order: usize) -> Vec<usize> {
        let own = lattice::points(self.cell, order);
        let fine = lattice::points(self.cell, 2 * order);
        let place =
            |frame: &[Point], point| lattice::index(&fine, lattice::embed(frame, order, point));
        self.frames.iter().flat_map(|frame| own.iter().map(|&point| place(frame, point))).collect()
    }

    /// The set of the parent's vertices that a child's vertex is the midpoint of.
    pub(super) fn parents(&self, child: usize, vertex: usize) -> u8 {
        let point = lattice::embed(&self.frames[child], 1, lattice::vertex(self.cell, 1, vertex));
        lattice::support(self.cell, 2, point)
    }

    /// For each of the parent's entities of a dimension: its pieces, as `(child, local)`.
    pub(super) fn pieces(&self, dimension: usize) -> Vec<Vec<(usize, usize)>> {
        let locals = 0..local_count(self.cell, dimension);
        let vertices = |local| local_vertices(self.cell, dimension, local).iter();
        let pieces_of = |whole| {
            let outside = !vertices(whole).map(|vertex| 1 << vertex).sum::<u8>();
            (0..self.frames.len())
                .flat_map(|child| locals.clone().map(move |local| (child, local)))
                .filter(|&(child, local)| {
                    vertices(local).all(|&v| self.parents(child, v) & outside == 0)
                })
                .collect()
        };
        locals.clone().map(pieces_of).collect()
    }
}
