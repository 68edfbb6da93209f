//! Gmsh's element types, and the order in which it lists their nodes.

use quadrille_core::Cell;

use crate::mesh::lattice::{self, Point};
use crate::mesh::outline::{Outline, nested};

/// An element type of Gmsh.
#[derive(Clone)]
pub(super) struct ElementType {
    pub(super) code: i32,
    pub(super) cell: Cell,
    pub(super) order: usize,
    /// The lattice index of each node, in the file's order. A serendipity type, with nodes on its
    /// edges only, has fewer than the lattice.
    pub(super) places: Vec<usize>,
}

/// The codes of each shape's complete types from order 1, and serendipity types from order 2.
#[rustfmt::skip]
const CODES: [(Cell, &[i32], &[i32]); 8] = [
    (Cell::Point, &[15], &[]),
    (Cell::Line, &[1, 8, 26, 27, 28, 62, 63, 64, 65, 66], &[]),
    (Cell::Triangle, &[2, 9, 21, 23, 25, 42, 43, 44, 45, 46], &[9, 20, 22, 24, 52, 53, 54, 55, 56]),
    (Cell::Quadrilateral, &[3, 10, 36, 37, 38, 47, 48, 49, 50, 51], &[16, 39, 40, 41, 57, 58, 59, 60, 61]),
    (Cell::Tetrahedron, &[4, 11, 29, 30, 31, 71, 72, 73, 74, 75], &[11, 137, 32, 33, 79, 80, 81, 82, 83]),
    (Cell::Hexahedron, &[5, 12, 92, 93, 94, 95, 96, 97, 98], &[17, 99, 100, 101, 102, 103, 104, 105]),
    (Cell::Prism, &[6, 13, 90, 91, 106, 107, 108, 109, 110], &[18, 111, 112, 113, 114, 115, 116, 117]),
    (Cell::Pyramid, &[7, 14, 118, 119, 120, 121, 122, 123, 124], &[19]),
];

impl ElementType {
    pub(super) fn new(code: i32) -> Option<Self> {
        CODES.iter().find_map(|&(cell, complete, serendipity)| {
            let find = |codes: &[i32]| codes.iter().position(|&other| other == code);
            let (order, nodes) = match find(complete) {
                Some(at) => (at + 1, nodes(cell, at + 1)),
                None => find(serendipity).map(|at| (at + 2, outline(cell).frame(cell, at + 2)))?,
            };
            let points = lattice::points(cell, order);
            let places = nodes.into_iter().map(|node| lattice::index(&points, node)).collect();
            Some(Self { code, cell, order, places })
        })
    }
}

#[rustfmt::skip]
fn outline(cell: Cell) -> Outline {
    use Cell::{Quadrilateral as Q, Triangle as T};
    match cell {
        Cell::Line => Outline { vertices: &[0, 1], edges: &[[0, 1]], faces: &[] },
        T => Outline { vertices: &[0, 1, 2], edges: &[[0, 1], [1, 2], [2, 0]], faces: &[(T, [0, 1, 2])] },
        Q => Outline {
            vertices: &[0, 1, 3, 2],
            edges: &[[0, 1], [1, 3], [3, 2], [2, 0]],
            faces: &[(Q, [0, 1, 2])],
        },
        Cell::Tetrahedron => Outline {
            vertices: &[0, 1, 2, 3],
            edges: &[[0, 1], [1, 2], [2, 0], [3, 0], [3, 2], [3, 1]],
            faces: &[(T, [0, 2, 1]), (T, [0, 1, 3]), (T, [0, 3, 2]), (T, [3, 1, 2])],
        },
        Cell::Hexahedron => Outline {
            vertices: &[0, 1, 3, 2, 4, 5, 7, 6],
            edges: &[
                [0, 1], [0, 2], [0, 4], [1, 3], [1, 5], [3, 2], [3, 7], [2, 6], [4, 5], [4, 6], [5, 7], [7, 6],
            ],
            faces: &[
                (Q, [0, 2, 1]), (Q, [0, 1, 4]), (Q, [0, 4, 2]), (Q, [1, 3, 5]), (Q, [3, 2, 7]), (Q, [4, 5, 6]),
            ],
        },
        Cell::Prism => Outline {
            vertices: &[0, 1, 2, 3, 4, 5],
            edges: cell.edges(),
            faces: &[(T, [0, 2, 1]), (T, [3, 4, 5]), (Q, [0, 1, 3]), (Q, [0, 3, 2]), (Q, [1, 2, 4])],
        },
        Cell::Pyramid => Outline {
            vertices: &[0, 1, 3, 2, 4],
            edges: &[[0, 1], [0, 2], [0, 4], [1, 3], [1, 4], [3, 2], [3, 4], [2, 4]],
            faces: &[(T, [0, 1, 4]), (T, [2, 0, 4]), (T, [1, 3, 4]), (T, [3, 2, 4]), (Q, [0, 2, 1])],
        },
        _ => Outline { vertices: &[0], edges: &[], faces: &[] },
    }
}

fn nodes(cell: Cell, order: usize) -> Vec<Point> {
    let inside = |shape| nested(shape, order, nodes);
    outline(cell).nodes(cell, order, |shape| match shape {
        Cell::Prism => {
            let heights = inside(Cell::Line);
            let column = |[i, j, _]: Point| heights.iter().map(move |&[k, ..]| [i, j, k]);
            inside(Cell::Triangle).into_iter().flat_map(column).collect()
        }
        _ => inside(shape),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_complete_type_lists_each_lattice_point_once() {
        for (cell, complete, _) in CODES {
            for &code in complete {
                let ElementType { order, mut places, .. } = ElementType::new(code).unwrap();
                places.sort_unstable();
                assert!(places.into_iter().eq(0..lattice::points(cell, order).len()), "{code}");
            }
        }
    }

    #[test]
    fn quadratic_cells_follow_the_figures_of_the_gmsh_manual() {
        assert_eq!(ElementType::new(10).unwrap().places, [0, 2, 8, 6, 1, 5, 7, 3, 4]);
        assert_eq!(ElementType::new(11).unwrap().places, [0, 2, 5, 9, 1, 4, 3, 6, 8, 7]);
        assert_eq!(ElementType::new(12).unwrap().places[20..], [4, 10, 12, 14, 16, 22, 13]);
    }
}
