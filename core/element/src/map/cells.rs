//! The nodes of cells, among the coordinates of a mesh.

use super::vectors::{Point, magnitude, minus};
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
