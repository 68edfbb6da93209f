//! The point of one cell that is nearest to a given one.
//!
//! Each Gauss-Newton step goes to the nearest point of the linearised cell, so it never leaves the cell,
//! and measures in physical space, so a thin cell is no harder than a thick one.

use quadrille_core::vectors::{
    Point, blend, centre, combine, dot, dual_axes, length, magnitude, minus,
};
use quadrille_core::{Cell, Element, Quantity};

use super::{local_count, local_vertices};
use crate::Result;

/// Enough for a corner of 180°, where each step only halves the error.
const MAX_STEPS: usize = 60;

/// How often a step is halved before the search ends.
const MAX_HALVINGS: usize = 10;

/// A cell, moved so that its first node is the origin, and a point that is sought in it.
pub(super) struct PointSearch<'a> {
    element: &'a Element,
    nodes: Vec<Point>,
    target: Point,
    /// How far its nodes reach from the first, along any axis.
    pub size: f64,
}

/// Reference coordinates, and how far their image is from the point that is sought.
#[derive(Clone, Copy)]
pub(super) struct Nearest {
    pub reference: Point,
    pub distance: f64,
}

impl<'a> PointSearch<'a> {
    pub fn new(element: &'a Element, mut nodes: Vec<Point>, point: Point) -> Self {
        let origin = nodes[0];
        let mut size = 0.0;
        for node in &mut nodes {
            *node = minus(*node, origin);
            size = magnitude(*node).max(size);
        }
        Self { element, nodes, target: minus(point, origin), size }
    }

    /// The nearest point that a descent from the centre finds.
    pub fn descend_from_centre(&self) -> Result<Nearest> {
        self.descend(centre(self.element.cell()))
    }

    /// The best of `known` and of descents from the nearest nodes, which a much curved cell may need.
    pub fn improve(&self, mut known: Nearest) -> Result<Nearest> {
        if self.nodes.len() == self.element.cell().dimension() + 1 {
            return Ok(known);
        }
        let distance = |node: usize| length(minus(self.nodes[node], self.target));
        let mut starts: Vec<_> = (0..self.nodes.len()).collect();
        starts.sort_by(|&a, &b| distance(a).total_cmp(&distance(b)));
        for &node in starts.iter().take(3) {
            let found = self.descend(self.element.nodes()[node])?;
            if found.distance < known.distance {
                known = found;
            }
        }
        Ok(known)
    }

    /// How far the nodes are from those of the straight cell on the same `corners`, whose element is `linear`.
    pub fn bulge(&self, linear: &Element, corners: &[usize]) -> Result<f64> {
        let weights = linear.tabulate(Quantity::Value, self.element.nodes())?;
        let vertices: Vec<_> = corners.iter().map(|&corner| self.nodes[corner]).collect();
        let offset = |node| length(minus(self.nodes[node], blend(&vertices, weights.row(0, node))));
        Ok((0..self.nodes.len()).map(offset).fold(0.0, f64::max))
    }

    fn miss(&self, reference: Point) -> Result<Point> {
        let values = self.element.tabulate(Quantity::Value, &[reference])?;
        Ok(minus(self.target, blend(&self.nodes, values.row(0, 0))))
    }

    fn descend(&self, mut reference: Point) -> Result<Nearest> {
        let cell = self.element.cell();
        let mut miss = self.miss(reference)?;
        'steps: for _ in 0..MAX_STEPS {
            let gradients = self.element.tabulate(Quantity::Gradient, &[reference])?;
            let mut axes = [[0.0; 3]; 3];
            for axis in 0..cell.dimension() {
                axes[axis] = blend(&self.nodes, gradients.row(axis, 0));
            }
            let mut next = linear_step(cell, &axes, reference, miss);
            if length(miss) - next.distance <= 2.0 * f64::EPSILON * self.size {
                break;
            }
            for _ in 0..MAX_HALVINGS {
                let trial = self.miss(next.reference)?;
                if length(trial) < length(miss) {
                    reference = next.reference;
                    miss = trial;
                    continue 'steps;
                }
                next.reference = [0, 1, 2].map(|i| 0.5 * (reference[i] + next.reference[i]));
            }
            break;
        }
        Ok(Nearest { reference, distance: length(miss) })
    }
}

/// The nearest point of the cell whose Jacobian has the columns `axes` everywhere, given the `miss` at one
/// point. It is the projection onto the whole cell, or else onto one of its faces, edges or vertices.
fn linear_step(cell: Cell, axes: &[Point; 3], from: Point, miss: Point) -> Nearest {
    let onto = |dimension: usize, origin: Point, directions: [Point; 3]| {
        let rest = minus(miss, combine(axes, minus(origin, from)));
        let spans = directions.map(|direction| combine(axes, direction));
        let amounts = dual_axes(&spans[..dimension]).0.map(|dual| dot(dual, rest));
        let step = combine(&directions, amounts);
        let reference = [0, 1, 2].map(|i| origin[i] + step[i]);
        (amounts, Nearest { reference, distance: length(minus(rest, combine(&spans, amounts))) })
    };
    let identity = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    let (_, whole) = onto(cell.dimension(), from, identity);
    if contains(cell, whole.reference) {
        return whole;
    }
    let mut best = Nearest { reference: from, distance: length(miss) };
    for dimension in 0..cell.dimension() {
        for local in 0..local_count(cell, dimension) {
            let own = local_vertices(cell, dimension, local);
            let origin = cell.vertices()[own[0]];
            let mut directions = [[0.0; 3]; 3];
            for axis in 0..dimension {
                directions[axis] = minus(cell.vertices()[own[axis + 1]], origin);
            }
            let (amounts, found) = onto(dimension, origin, directions);
            let shape = if own.len() == 3 { Cell::Triangle } else { Cell::Quadrilateral };
            if contains(shape, amounts) && found.distance < best.distance {
                best = found;
            }
        }
    }
    best
}

/// Whether a point is in a reference cell. One that is not finite is in none.
fn contains(cell: Cell, point @ [x, y, z]: Point) -> bool {
    let reach = match cell {
        Cell::Triangle | Cell::Prism => (x + y).max(z),
        Cell::Tetrahedron => x + y + z,
        Cell::Pyramid => x.max(y) + z,
        _ => x.max(y).max(z),
    };
    reach <= 1.0 && point.iter().all(|&coordinate| coordinate >= 0.0)
}
