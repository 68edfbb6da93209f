//! The missing nodes of a cell that has nodes on its edges only.
//!
//! The cell's map is the multilinear one of its vertices, plus each edge's bulge carried inwards so
//! that it vanishes on the other edges. That spans the serendipity space of quadrilaterals,
//! hexahedra and quadratic prisms. On a face it depends on that face's edges alone, so neighbours
//! agree.

use quadrille_core::Cell;

use crate::mesh::lattice::{self, Point};

/// For each lattice point that is not among `known`: its index, and the weights of known ones.
pub(super) fn missing_nodes(
    cell: Cell,
    order: usize,
    known: &[usize],
) -> Vec<(usize, Vec<(usize, f64)>)> {
    let points = lattice::points(cell, order);
    let weights = |point| {
        let terms = weights(cell, order, point).into_iter();
        let terms = terms.filter(|&(_, weight)| weight != 0.0);
        terms.map(|(node, weight)| (lattice::index(&points, node), weight)).collect()
    };
    let missing = points.iter().enumerate().filter(|(place, _)| !known.contains(place));
    missing.map(|(place, &point)| (place, weights(point))).collect()
}

fn weights(cell: Cell, order: usize, point: Point) -> Vec<(Point, f64)> {
    // All that a quadratic pyramid lacks is the centre of its base.
    let cell = if cell == Cell::Pyramid { Cell::Quadrilateral } else { cell };
    let corner = |vertex| lattice::vertex(cell, order, vertex);
    let shares = |vertex| -> Vec<f64> {
        let shares = lattice::barycentric(cell, order, point, vertex);
        shares.map(|share| share as f64 / order as f64).collect()
    };
    let mut terms: Vec<_> =
        (0..cell.vertices().len()).map(|v| (corner(v), shares(v).iter().product())).collect();
    for &[a, b] in cell.edges() {
        let ends = [a, b].map(|vertex| lattice::vertex(cell, 1, vertex));
        let mut blend = 1.0;
        let mut t = 0.0;
        let along = lattice::barycentric(cell, 1, ends[0], b).map(|share| share == 0);
        for ((along, from), to) in along.zip(shares(a)).zip(shares(b)) {
            blend *= if along { from * to } else { from };
            t = if along { (1.0 + to - from) / 2.0 } else { t };
        }
        let at = |node: usize| node as f64 / order as f64;
        for node in 1..order {
            let s = at(node);
            let others = (1..order).filter(|&other| other != node);
            let lagrange: f64 = others.map(|other| (t - at(other)) / (s - at(other))).product();
            let weight = blend * lagrange / (s * (1.0 - s));
            terms.push((lattice::embed(&ends, order, [node, 0, 0]), weight));
            terms.extend([(corner(a), -weight * (1.0 - s)), (corner(b), -weight * s)]);
        }
    }
    terms
}
