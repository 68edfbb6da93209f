//! Lagrange polynomials on [0, 1], and the one-dimensional tables of tensor bases.

/// The polynomial of each node at `x`. At a node these are exactly 0 and 1.
pub(super) fn values(nodes: &[f64], x: f64) -> Vec<f64> {
    (0..nodes.len()).map(|node| evaluate(nodes, node, x).0).collect()
}

/// The derivative of the polynomial of each node at `x`.
pub(super) fn slopes(nodes: &[f64], x: f64) -> Vec<f64> {
    (0..nodes.len()).map(|node| evaluate(nodes, node, x).1).collect()
}

fn evaluate(nodes: &[f64], node: usize, x: f64) -> (f64, f64) {
    let mut value = 1.0;
    let mut slope = 0.0;
    for other in (0..nodes.len()).filter(|&other| other != node) {
        let gap = nodes[node] - nodes[other];
        let factor = (x - nodes[other]) / gap;
        slope = slope * factor + value / gap;
        value *= factor;
    }
    (value, slope)
}

/// The values, or if `differentiate` the slopes, at `points`, as rows of one entry per node.
///
/// Backends find zeros, identities and even-odd structure by comparing entries, so what is exact in
/// real arithmetic is made exact here.
pub(super) fn table(nodes: &[f64], points: &[f64], differentiate: bool) -> Vec<f64> {
    let row = if differentiate { slopes } else { values };
    let mut entries: Vec<f64> = points.iter().flat_map(|&x| row(nodes, x)).collect();
    for row in entries.chunks_mut(nodes.len()) {
        round_to_integers(row);
    }
    if is_symmetric(nodes) && is_symmetric(points) {
        let count = entries.len();
        let sign = if differentiate { -1.0 } else { 1.0 };
        for index in 0..count / 2 {
            entries[count - 1 - index] = sign * entries[index] + 0.0;
        }
        if differentiate && count % 2 == 1 {
            entries[count / 2] = 0.0;
        }
    }
    entries
}

/// Replaces each entry that is an integer but for the row's rounding error by that integer.
pub(super) fn round_to_integers(row: &mut [f64]) {
    let noise =
        16.0 * f64::EPSILON * row.iter().fold(0.0, |largest, entry| entry.abs().max(largest));
    for entry in row.iter_mut().filter(|entry| (**entry - entry.round()).abs() <= noise) {
        *entry = entry.round() + 0.0;
    }
}

fn is_symmetric(points: &[f64]) -> bool {
    points.iter().zip(points.iter().rev()).all(|(a, b)| (a + b - 1.0).abs() <= 4.0 * f64::EPSILON)
}

/// Whether no two points are so close that interpolating between them would lose accuracy.
pub(super) fn are_distinct(points: &[f64]) -> bool {
    (0..points.len()).all(|i| points[..i].iter().all(|other| (points[i] - other).abs() > 1e-8))
}
