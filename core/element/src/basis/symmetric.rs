//! Rules that have every symmetry of a triangle or a tetrahedron, and so need few points.
//!
//! The tables came from solving the moment equations of the symmetric polynomials by the
//! Levenberg-Marquardt method, dropping or exchanging orbits for as long as a solution with positive
//! weights and interior points remained. The tests check each rule against the exact moments.

use crate::Cell;

/// Each line is an orbit: the rule's degree, the weight of one point as a share of the cell, and
/// that point's barycentric coordinates, whose distinct permutations are the other points.
const TRIANGLE: &str = include_str!("rules/triangle.txt");
const TETRAHEDRON: &str = include_str!("rules/tetrahedron.txt");

/// The points and weights of the smallest tabulated rule of at least `degree`, if there is one and
/// the collapsed Gauss rule is no smaller.
pub(super) fn rule(cell: Cell, degree: usize) -> Option<(Vec<[f64; 3]>, Vec<f64>)> {
    let (table, measure) = match cell {
        Cell::Triangle => (TRIANGLE, 1.0 / 2.0),
        Cell::Tetrahedron => (TETRAHEDRON, 1.0 / 6.0),
        _ => return None,
    };
    let number = |word: &str| word.parse::<f64>().expect("the tables hold only numbers");
    let orbits = table.lines().map(|line| line.split_whitespace().map(number).collect::<Vec<_>>());
    let mut orbits = orbits.skip_while(|orbit| orbit[0] < degree as f64).peekable();
    let found = orbits.peek()?[0];
    let mut points = Vec::new();
    let mut weights = Vec::new();
    for orbit in orbits.take_while(|orbit| orbit[0] == found) {
        let images = permutations(&orbit[2..]);
        points.extend(images.iter().map(|b| [b[1], b[2], b.get(3).copied().unwrap_or(0.0)]));
        weights.resize(points.len(), orbit[1] * measure);
    }
    (points.len() <= (degree / 2 + 1).pow(cell.dimension() as u32)).then_some((points, weights))
}

/// The distinct orders of `values`.
fn permutations(values: &[f64]) -> Vec<Vec<f64>> {
    if values.is_empty() {
        return vec![Vec::new()];
    }
    let mut orders = Vec::new();
    for last in (0..values.len()).filter(|&index| !values[..index].contains(&values[index])) {
        for mut order in permutations(&[&values[..last], &values[last + 1..]].concat()) {
            order.push(values[last]);
            orders.push(order);
        }
    }
    orders
}
