//! The nodes of cells, among the coordinates of a mesh.

use super::vectors::{Point, cross, dot, magnitude, minus};
use crate::{Element, Restriction};

/// The elements of one block, and where their nodes are among the coordinates.
pub type Cells = (Restriction, Element);

/// The position of one of an element's nodes. An absent node reads as zero.
#[inline]
pub fn position(
    restriction: &Restriction,
    coordinates: &[f64],
    element: usize,
    node: usize,
) -> Point {
    let at = |axis| restriction.entry(element, node, axis).map_or(0.0, |entry| coordinates[entry]);
    [at(0), at(1), at(2)]
}

/// The positions of an element's nodes.
pub fn nodes(
    restriction: &Restriction,
    coordinates: &[f64],
    element: usize,
) -> impl Iterator<Item = Point> {
    (0..restriction.nodes()).map(move |node| position(restriction, coordinates, element, node))
}

/// Whether a multilinear cell is a parallelogram or a parallelepiped, to the rounding of its coordinates.
pub fn is_flat(restriction: &Restriction, coordinates: &[f64], element: usize) -> bool {
    let count = restriction.nodes();
    let mut x = [[0.0; 3]; 8];
    for (vertex, point) in x.iter_mut().zip(nodes(restriction, coordinates, element)) {
        *vertex = point;
    }
    let rounding = 4.0 * f64::EPSILON * (magnitude(x[0]) + magnitude(x[count - 1]));
    // In a thin cell, or far from the origin, even that much may be a part of its shape.
    let edges = (0..count.ilog2()).map(|axis| magnitude(minus(x[1 << axis], x[0])));
    let tolerance = edges.fold(rounding, |least, edge| least.min(1e-10 * edge));
    // A vertex beyond the first few closes a parallelogram, along its lowest direction.
    let is_true = |vertex: usize| {
        let step = 1 << vertex.trailing_zeros();
        let twist = minus(minus(x[vertex], x[vertex - step]), minus(x[step], x[0]));
        twist.iter().all(|entry| entry.abs() <= tolerance)
    };
    restriction.addressing().transform.is_none() && (3..count).all(is_true)
}

/// Whether the determinant at the centre of a multilinear quadrilateral or hexahedron is at least
/// a `share` of the terms that it is the sum of. Rounding is magnified by the inverse of that.
pub fn is_well_conditioned(
    restriction: &Restriction,
    coordinates: &[f64],
    element: usize,
    share: f64,
) -> bool {
    let count = restriction.nodes();
    let dimension = count.ilog2() as usize;
    let mut x = [[0.0; 3]; 8];
    for (vertex, point) in x.iter_mut().zip(nodes(restriction, coordinates, element)) {
        *vertex = point;
    }
    // The Jacobian's columns at the centre, and the largest that their entries are in the cell.
    let mut columns = [[0.0; 3]; 3];
    let mut bounds = [[0.0_f64; 3]; 3];
    for direction in 0..dimension {
        let step = 1 << direction;
        for vertex in (0..count).filter(|vertex| vertex & step == 0) {
            for (axis, entry) in minus(x[vertex + step], x[vertex]).into_iter().enumerate() {
                columns[direction][axis] += entry * (2.0 / count as f64);
                bounds[direction][axis] = bounds[direction][axis].max(entry.abs());
            }
        }
    }
    let normal = cross(columns[0], columns[1]);
    let [a, b, c] = bounds;
    let terms =
        [0, 1, 2].map(|i| a[(i + 1) % 3] * b[(i + 2) % 3] + a[(i + 2) % 3] * b[(i + 1) % 3]);
    let is_large = match (dimension, restriction.components()) {
        (3, _) => dot(normal, columns[2]).abs() >= share * dot(terms, c),
        (_, 2) => normal[2].abs() >= share * terms[2],
        // On a surface it is the determinant of JᵀJ.
        _ => magnitude(normal) >= share.sqrt() * magnitude(a) * magnitude(b),
    };
    is_large && restriction.addressing().transform.is_none()
}
