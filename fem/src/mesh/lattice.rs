//! The equispaced nodes of a reference cell, as points with integer coordinates.

use quadrille_core::Cell;

/// A node of a cell of order `n`: its reference coordinates times `n`.
pub(crate) type Point = [usize; 3];

/// The nodes of a complete Lagrange cell, first coordinate fastest.
pub(crate) fn points(cell: Cell, order: usize) -> Vec<Point> {
    let extent = |axis| if axis < cell.dimension() { order } else { 0 };
    let mut points = Vec::new();
    for k in 0..=extent(2) {
        for j in 0..=extent(1) {
            points.extend((0..=extent(0)).map(|i| [i, j, k]).filter(|&p| contains(cell, order, p)));
        }
    }
    points
}

fn contains(cell: Cell, order: usize, [i, j, k]: Point) -> bool {
    match cell {
        Cell::Triangle | Cell::Prism => i + j <= order,
        Cell::Tetrahedron => i + j + k <= order,
        Cell::Pyramid => i.max(j) + k <= order,
        _ => true,
    }
}

/// Where a vertex of the reference cell lies in the lattice.
pub(crate) fn vertex(cell: Cell, order: usize, vertex: usize) -> Point {
    cell.vertices()[vertex].map(|x| x as usize * order)
}

/// The index of a point among [`points`], which must hold it.
pub(crate) fn index(points: &[Point], [i, j, k]: Point) -> usize {
    points
        .binary_search_by_key(&[k, j, i], |&[i, j, k]| [k, j, i])
        .expect("the point is in the lattice")
}
