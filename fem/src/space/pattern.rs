//! Which nodes of an element lie on each vertex, edge and face, and in what order its neighbours
//! see them.
//!
//! Cells that share an entity agree on a *frame* for it: the origin is its vertex of least number,
//! and the axes run to the adjacent vertices, the lesser first. The entity's unknowns are its nodes
//! sorted by their coordinates in that frame, and vector unknowns point along its axes or their
//! normal. All of this follows from the element's nodes and directions, whatever its family.

use std::cmp::Ordering;

use quadrille_core::vectors::{Point, cross, dot, dual_axes, minus};
use quadrille_core::{Cell, Element, Mapping};
use quadrille_mesh::mesh::{local_count, local_vertices};

/// Far above rounding error, and far below the distance between two nodes.
const TOLERANCE: f64 = 1e-10;

/// The row of a node whose coefficient is its unknown as it stands.
pub(super) const UNCHANGED: [i8; 3] = [0, 1, 0];

/// A vertex, edge or face of an element that has nodes inside it.
pub(super) struct Piece {
    pub dimension: usize,
    /// Its index among the cell's entities of that dimension.
    pub local: usize,
    pub vertices: &'static [usize],
    /// For each [`orientation`], the node that reads each of the entity's unknowns.
    pub readers: Vec<Vec<Reader>>,
}

/// A node of the element, and its coefficient in terms of what it and the nodes beside it read.
#[derive(Clone, Copy)]
pub(super) struct Reader {
    pub node: usize,
    pub row: [i8; 3],
}

/// The pieces of the element's boundary that have nodes.
pub(super) fn pieces(element: &Element) -> Vec<Piece> {
    let cell = element.cell();
    let mut is_taken = vec![false; element.len()];
    let mut pieces = Vec::new();
    for dimension in 0..cell.dimension() {
        for local in 0..local_count(cell, dimension) {
            let mut nodes = closure(element, dimension, local);
            nodes.retain(|&node| !std::mem::replace(&mut is_taken[node], true));
            if !nodes.is_empty() {
                let vertices = local_vertices(cell, dimension, local);
                let frames = (0..2 * vertices.len())
                    .map(|code| EntityCoordinates::new(cell, vertices, code));
                let readers = frames.map(|frame| frame.readers(element, &nodes)).collect();
                pieces.push(Piece { dimension, local, vertices, readers });
            }
        }
    }
    pieces
}

/// The nodes that lie on an entity of the cell, its own boundary included.
pub(super) fn closure(element: &Element, dimension: usize, local: usize) -> Vec<usize> {
    let cell = element.cell();
    let mut nodes: Vec<_> = (0..element.len()).collect();
    if dimension < cell.dimension() {
        let frame = EntityCoordinates::new(cell, local_vertices(cell, dimension, local), 0);
        nodes.retain(|&node| frame.holds(element.nodes()[node]));
    }
    nodes
}

/// The code of the frame of an entity whose vertices have the numbers `labels`: twice the origin's
/// index, plus 1 if its [`neighbours`] are swapped.
pub(super) fn orientation(labels: &[u32]) -> usize {
    if labels.len() == 1 {
        return 0;
    }
    let origin = (0..labels.len()).min_by_key(|&index| labels[index]).unwrap_or(0);
    let [first, second] = neighbours(labels.len(), origin);
    2 * origin + usize::from(labels[first] > labels[second])
}

/// The two vertices beside one of a face's; on an edge, the other end twice.
fn neighbours(count: usize, origin: usize) -> [usize; 2] {
    match count {
        4 => [origin ^ 1, origin ^ 2],
        3 => [(origin + 1) % 3, (origin + 2) % 3],
        _ => [count - 1 - origin; 2],
    }
}

/// Coordinates on an entity, within the reference cell.
struct EntityCoordinates {
    origin: Point,
    axes: Vec<Point>,
    duals: [Point; 3],
}

impl EntityCoordinates {
    fn new(cell: Cell, vertices: &[usize], code: usize) -> Self {
        let corner = |index: usize| cell.vertices()[vertices[index]];
        let origin = corner(code / 2);
        let mut ends = neighbours(vertices.len(), code / 2);
        ends.rotate_left(code % 2);
        let axes: Vec<_> =
            ends.iter().take(vertices.len() - 1).map(|&end| minus(corner(end), origin)).collect();
        Self { origin, duals: dual_axes(&axes).0, axes }
    }

    fn along_axes(&self, vector: Point) -> [f64; 2] {
        [dot(self.duals[0], vector), dot(self.duals[1], vector)]
    }

    fn holds(&self, point: Point) -> bool {
        let mut rest = minus(point, self.origin);
        for (axis, length) in self.axes.iter().zip(self.along_axes(rest)) {
            rest = minus(rest, axis.map(|x| x * length));
        }
        dot(rest, rest).sqrt() < TOLERANCE
    }

    fn readers(&self, element: &Element, nodes: &[usize]) -> Vec<Reader> {
        let position = |node: usize| self.along_axes(minus(element.nodes()[node], self.origin));
        let compare = |a: &usize, b: &usize| {
            let [s, t] = position(*a);
            let [u, v] = position(*b);
            let gap = [t - v, s - u].into_iter().find(|gap| gap.abs() > TOLERANCE);
            gap.map_or(Ordering::Equal, |gap| gap.total_cmp(&0.0))
        };
        let mut nodes = nodes.to_vec();
        nodes.sort_by(compare);
        let mut readers = Vec::new();
        for together in nodes.chunk_by(|a, b| compare(a, b).is_eq()) {
            readers.extend(together.iter().enumerate().map(|(index, &node)| {
                let [a, b] = self.weights(element, node);
                // Two nodes at one point of a triangle read the unknowns along its two axes.
                let row = match (together.len(), index) {
                    (1, _) => [0, a + b, 0],
                    (_, 0) => [0, a, b],
                    _ => [a, b, 0],
                };
                Reader { node, row }
            }));
        }
        readers
    }

    /// A node's direction in terms of the frame's axes, or of its normal.
    fn weights(&self, element: &Element, node: usize) -> [i8; 2] {
        let Some(&direction) = element.directions().get(node) else { return [1, 0] };
        if element.mapping() == Mapping::Covariant {
            return self.along_axes(direction).map(|weight| weight.round() as i8);
        }
        let normal = cross(self.axes[0], self.axes.get(1).copied().unwrap_or([0.0, 0.0, 1.0]));
        [dot(direction, normal).signum() as i8, 0]
    }
}
