//! VTK's Lagrange cells, and the order in which it lists their nodes in a file of version 1.0.

use quadrille_core::Cell;
use quadrille_mesh::mesh::lattice::{self, Point};
use quadrille_mesh::mesh::outline::{Outline, nested};

/// VTK's number for a cell of an order.
pub(super) fn code(cell: Cell, order: usize) -> u8 {
    let [linear, lagrange] = match cell {
        Cell::Line => [3, 68],
        Cell::Triangle => [5, 69],
        Cell::Quadrilateral => [9, 70],
        Cell::Tetrahedron => [10, 71],
        Cell::Hexahedron => [12, 72],
        // VTK's releases disagree on which way a linear wedge turns, but not on the Lagrange one.
        _ => [73, 73],
    };
    if order == 1 { linear } else { lagrange }
}

/// The lattice points of a cell, in VTK's order.
pub(super) fn nodes(cell: Cell, order: usize) -> Vec<Point> {
    outline(cell).nodes(cell, order, |shape| match cell {
        Cell::Triangle | Cell::Tetrahedron => nested(shape, order, nodes),
        _ => {
            let all = lattice::support(shape, 3, [1; 3]);
            let points = lattice::points(shape, order).into_iter();
            points.filter(|&point| lattice::support(shape, order, point) == all).collect()
        }
    })
}

#[rustfmt::skip]
fn outline(cell: Cell) -> Outline {
    use Cell::{Quadrilateral as Q, Triangle as T};
    match cell {
        Cell::Line => Outline { vertices: &[0, 1], edges: &[[0, 1]], faces: &[] },
        T => Outline { vertices: &[0, 1, 2], edges: &[[0, 1], [1, 2], [2, 0]], faces: &[(T, [0, 1, 2])] },
        Q => Outline {
            vertices: &[0, 1, 3, 2],
            edges: &[[0, 1], [1, 3], [2, 3], [0, 2]],
            faces: &[(Q, [0, 1, 2])],
        },
        Cell::Tetrahedron => Outline {
            vertices: &[0, 1, 2, 3],
            edges: &[[0, 1], [1, 2], [2, 0], [0, 3], [1, 3], [2, 3]],
            faces: &[(T, [0, 1, 3]), (T, [2, 3, 1]), (T, [0, 3, 2]), (T, [0, 2, 1])],
        },
        // VTK 9 swaps the last two edges as it reads such a file.
        Cell::Hexahedron => Outline {
            vertices: &[0, 1, 3, 2, 4, 5, 7, 6],
            edges: &[
                [0, 1], [1, 3], [2, 3], [0, 2], [4, 5], [5, 7], [6, 7], [4, 6], [0, 4], [1, 5], [2, 6], [3, 7],
            ],
            faces: &[
                (Q, [0, 2, 4]), (Q, [1, 3, 5]), (Q, [0, 1, 4]), (Q, [2, 3, 6]), (Q, [0, 1, 2]), (Q, [4, 5, 6]),
            ],
        },
        _ => Outline {
            vertices: &[0, 1, 2, 3, 4, 5],
            edges: &[[0, 1], [1, 2], [2, 0], [3, 4], [4, 5], [5, 3], [0, 3], [1, 4], [2, 5]],
            faces: &[(T, [0, 1, 2]), (T, [3, 4, 5]), (Q, [0, 1, 3]), (Q, [1, 2, 4]), (Q, [2, 0, 5])],
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected digits are `GetParametricCoords()` of VTK 9.7's own cells, times the order,
    /// with a hexahedron's nodes taken through `NodeNumberingMappingFromVTK8To9`.
    #[test]
    fn nodes_come_in_the_order_of_vtk() {
        let from = |cell, order, first| {
            let nodes = nodes(cell, order).into_iter().skip(first).take(13);
            nodes.map(|[i, j, k]| format!("{i}{j}{k}")).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(from(Cell::Triangle, 5, 13), "020 010 110 310 130 210 220 120");
        assert_eq!(from(Cell::Quadrilateral, 3, 8), "130 230 010 020 110 210 120 220");
        assert_eq!(
            from(Cell::Tetrahedron, 5, 43),
            "012 022 021 110 130 310 120 220 210 111 211 121 112"
        );
        assert_eq!(
            from(Cell::Hexahedron, 3, 28),
            "031 032 331 332 011 021 012 022 311 321 312 322 101"
        );
        assert_eq!(from(Cell::Prism, 5, 94), "043 033 023 013 044 034 024 014 111 211 311 121 221");
    }
}
