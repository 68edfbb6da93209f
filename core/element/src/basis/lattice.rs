//! Sets of points in reference cells.

use quadrille_base::{Error, Result};

use super::jacobi::LineRule;
use crate::Cell;

/// How n + 1 points are spread over [0, 1].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Spacing {
    Lobatto,
    Gauss,
    Equal,
}

impl Spacing {
    /// The points that fix a polynomial of `order`.
    pub fn line(self, order: usize) -> Vec<f64> {
        match self {
            _ if order == 0 => vec![0.5],
            Self::Lobatto => LineRule::lobatto(order + 1).points,
            Self::Gauss => LineRule::gauss(order + 1).points,
            Self::Equal => (0..=order).map(|index| index as f64 / order as f64).collect(),
        }
    }

    /// The nodes of `order` in `cell`, in the order of [`lattice`].
    pub fn nodes(self, cell: Cell, order: usize) -> Vec<[f64; 3]> {
        let lines: Vec<_> = (0..=order).map(|order| self.line(order)).collect();
        let line = &lines[order];
        let node = |[i, j, k]: [usize; 3]| match cell {
            Cell::Point => [0.0; 3],
            Cell::Line => [line[i], 0.0, 0.0],
            Cell::Quadrilateral => [line[i], line[j], 0.0],
            _ if self == Self::Equal && order > 0 => [i, j, k].map(|index| line[index]),
            Cell::Triangle | Cell::Prism => {
                let weights = barycentric(&lines, &[order - i - j, i, j]);
                [weights[1], weights[2], if cell == Cell::Prism { line[k] } else { 0.0 }]
            }
            Cell::Tetrahedron => {
                let weights = barycentric(&lines, &[order - i - j - k, i, j, k]);
                [weights[1], weights[2], weights[3]]
            }
            Cell::Hexahedron | Cell::Pyramid => [line[i], line[j], line[k]],
        };
        lattice(cell, order).map(node).collect()
    }
}

/// The integer points of `cell` magnified `order` times, with the first coordinate fastest.
pub(super) fn lattice(cell: Cell, order: usize) -> impl Iterator<Item = [usize; 3]> {
    let last = move |direction| if direction < cell.dimension() { order } else { 0 };
    (0..=last(2))
        .flat_map(move |k| (0..=last(1)).map(move |j| (j, k)))
        .flat_map(move |(j, k)| (0..=last(0)).map(move |i| [i, j, k]))
        .filter(move |index| gauge(cell, index.map(|entry| entry as f64)) <= order as f64)
}

/// The least magnification of `cell` that holds a point with no negative coordinate.
fn gauge(cell: Cell, [x, y, z]: [f64; 3]) -> f64 {
    match cell {
        Cell::Triangle | Cell::Tetrahedron => x + y + z,
        Cell::Prism => (x + y).max(z),
        Cell::Pyramid => x.max(y) + z,
        _ => x.max(y).max(z),
    }
}

/// Isaac's recursive node for a barycentric multi-index: a weighted mean of the nodes that the
/// index gives on each face. The set has the simplex's symmetries, and with Gauss-Lobatto lines its
/// trace on a face is the face's own set, so neighbours of any shape and orientation agree.
fn barycentric(lines: &[Vec<f64>], index: &[usize]) -> Vec<f64> {
    if index.len() == 1 {
        return vec![1.0];
    }
    let order: usize = index.iter().sum();
    let mut sum = vec![0.0; index.len()];
    let mut total = 0.0;
    for skipped in 0..index.len() {
        let weight = lines[order][order - index[skipped]];
        let mut on_face = barycentric(lines, &[&index[..skipped], &index[skipped + 1..]].concat());
        on_face.insert(skipped, 0.0);
        for (sum, entry) in sum.iter_mut().zip(on_face) {
            *sum += weight * entry;
        }
        total += weight;
    }
    sum.into_iter().map(|entry| entry / total).collect()
}

/// Every triple with one entry from each line, the first line fastest.
pub(super) fn grid([xs, ys, zs]: [&[f64]; 3]) -> impl Iterator<Item = [f64; 3]> {
    zs.iter().flat_map(move |&z| ys.iter().flat_map(move |&y| xs.iter().map(move |&x| [x, y, z])))
}

/// The axes of an edge, a face or a whole simplex, from its first vertex to the next ones.
pub(super) fn axes(cell: Cell, vertices: &[usize]) -> Vec<[f64; 3]> {
    let whole = vertices.len() == cell.vertices().len();
    let count = (vertices.len() - 1).min(cell.dimension() - usize::from(!whole));
    let origin = cell.vertices()[vertices[0]];
    let axis = |&vertex: &usize| [0, 1, 2].map(|d| cell.vertices()[vertex][d] - origin[d]);
    vertices[1..=count].iter().map(axis).collect()
}

/// The point of `cell` that has the coordinates `point` along the [`axes`] of `vertices`.
pub(super) fn place(cell: Cell, vertices: &[usize], point: [f64; 3]) -> [f64; 3] {
    let mut placed = cell.vertices()[vertices[0]];
    for (axis, coordinate) in axes(cell, vertices).into_iter().zip(point) {
        placed = [0, 1, 2].map(|d| placed[d] + coordinate * axis[d]);
    }
    placed
}

/// The outward normal whose length is the measure of the parallelogram on the face's axes.
pub(super) fn face_normal(cell: Cell, face: usize) -> [f64; 3] {
    let vertices = cell.faces()[face];
    let normal = match axes(cell, vertices)[..] {
        [a, b] => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]],
        [a] => [a[1], -a[0], 0.0],
        _ => [1.0, 0.0, 0.0],
    };
    let origin = cell.vertices()[vertices[0]];
    let height =
        |vertex: &[f64; 3]| (0..3).map(|d| (vertex[d] - origin[d]) * normal[d]).sum::<f64>();
    let sign = if cell.vertices().iter().map(height).sum::<f64>() > 0.0 { -1.0 } else { 1.0 };
    // Adding zero turns -0 into 0.
    normal.map(|entry| sign * entry + 0.0)
}

/// Refuses points outside the reference cell, which most often were meant for [-1, 1].
pub(super) fn check_inside(cell: Cell, points: &[[f64; 3]], noun: &str) -> Result<()> {
    const SLACK: f64 = 1e-12;
    let inside = |point: &[f64; 3]| {
        let (used, padding) = point.split_at(cell.dimension());
        used.iter().all(|&x| x >= -SLACK)
            && padding.iter().all(|&x| x == 0.0)
            && gauge(cell, *point) <= 1.0 + SLACK
    };
    match points.iter().position(|point| !inside(point)) {
        None => Ok(()),
        Some(index) => Err(Error::bad_element(format!(
            "{noun} {index} is {:?}, outside the reference {cell}, whose coordinates run from 0 to \
             1 and are padded with zeros",
            points[index]
        ))),
    }
}
