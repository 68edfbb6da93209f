//! The symmetries of a point, a line, a triangle or a quadrilateral, and what they do to values on it.

use nalgebra::DMatrix;
use quadrille_core::vectors::{Point, combine, dot, dual_axes, magnitude, minus};
use quadrille_core::{Cell, Element, Mapping, Quantity};
use quadrille_fem::Result;

use super::points::ROUNDING;

/// The highest degree of a polynomial that is fitted to values at points.
const MAX_FIT: usize = 16;

/// For each vertex of an element as it was saved, the number that the vertex has now.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Symmetry(pub(super) [u8; 4]);

/// A sparse matrix that takes an element's saved values to its own: for each row, its columns and weights.
pub(super) struct Transfer(Vec<Vec<(usize, f64)>>);

impl Symmetry {
    pub(super) const IDENTITY: Self = Self([0, 1, 2, 3]);

    /// Those of a shape, the identity first. A solid has only that.
    pub(super) fn all(shape: Cell) -> impl Iterator<Item = Self> {
        #[rustfmt::skip]
        let others: &[[u8; 4]] = match shape {
            Cell::Line => &[[1, 0, 2, 3]],
            Cell::Triangle => &[[0, 2, 1, 3], [1, 0, 2, 3], [1, 2, 0, 3], [2, 0, 1, 3], [2, 1, 0, 3]],
            Cell::Quadrilateral => &[
                [0, 2, 1, 3], [1, 0, 3, 2], [1, 3, 0, 2], [2, 0, 3, 1], [2, 3, 0, 1], [3, 1, 2, 0],
                [3, 2, 1, 0],
            ],
            _ => &[],
        };
        std::iter::once(Self::IDENTITY).chain(others.iter().copied().map(Self))
    }

    /// The number that a saved vertex has now.
    pub(super) fn vertex(self, saved: usize) -> usize {
        self.0.get(saved).map_or(saved, |&own| own.into())
    }

    /// The reference coordinates that a saved point has now.
    pub(super) fn point(self, shape: Cell, saved: Point) -> Point {
        let origin = shape.vertices()[self.vertex(0)];
        let step = combine(&self.axes(shape), saved);
        [0, 1, 2].map(|axis| origin[axis] + step[axis])
    }

    /// The same for the reference axes.
    fn axes(self, shape: Cell) -> [Point; 3] {
        let corner = |saved| shape.vertices()[self.vertex(saved)];
        [0, 1, 2].map(|axis| match axis < shape.dimension() {
            true => minus(corner(axis + 1), corner(0)),
            false => [0.0; 3],
        })
    }

    fn inverse(self) -> Self {
        let mut inverse = self;
        for (saved, own) in (0..).zip(self.0) {
            inverse.0[usize::from(own)] = saved;
        }
        inverse
    }

    /// For the coefficients of an element's shape functions. No surface or curve has an H(div) space.
    pub(super) fn on_nodes(self, element: &Element) -> Result<Transfer> {
        let shape = element.cell();
        let back = self.inverse();
        let nodes: Vec<_> = element.nodes().iter().map(|&node| back.point(shape, node)).collect();
        let table = element.tabulate(Quantity::Value, &nodes)?;
        let axes = back.axes(shape);
        let row = |node: usize| {
            let direction = match element.mapping() {
                Mapping::Covariant => combine(&axes, element.directions()[node]),
                _ => [1.0, 0.0, 0.0],
            };
            let weight = |saved: usize| -> f64 {
                (0..table.shape()[0]).map(|at| direction[at] * table.row(at, node)[saved]).sum()
            };
            sparse((0..element.len()).map(weight))
        };
        Ok(Transfer((0..element.len()).map(row).collect()))
    }

    /// For values at the `points` of a rule. If the rule lacks this symmetry, the saved points lie elsewhere,
    /// and the values are those of the polynomial of the highest degree that they determine.
    pub(super) fn on_points(self, shape: Cell, points: &[Point]) -> Result<Transfer> {
        let saved: Vec<_> = points.iter().map(|&point| self.point(shape, point)).collect();
        let twin = |&own: &Point| {
            let place = saved.iter().position(|&other| magnitude(minus(own, other)) <= ROUNDING)?;
            Some(vec![(place, 1.0)])
        };
        if let Some(rows) = points.iter().map(twin).collect() {
            return Ok(Transfer(rows));
        }
        let mut fit = DMatrix::zeros(0, 0);
        for degree in 0..=MAX_FIT {
            let element = Element::discontinuous(shape, degree)?;
            let values = |points: &[Point]| -> Result<_> {
                let table = element.tabulate(Quantity::Value, points)?;
                Ok(DMatrix::from_row_slice(points.len(), element.len(), table.as_slice()))
            };
            let factors = values(&saved)?.svd(true, true);
            if factors.rank(1e-6 * factors.singular_values.max()) < element.len() {
                break;
            }
            fit = values(points)? * factors.pseudo_inverse(0.0).expect("both factors were found");
        }
        Ok(Transfer(fit.row_iter().map(|row| sparse(row.iter().copied())).collect()))
    }
}

impl Transfer {
    /// Replaces values that have `width` numbers at each node or point.
    pub(super) fn apply(&self, values: &mut [f64], width: usize) {
        let saved = values.to_vec();
        for (at, value) in values.iter_mut().enumerate() {
            let row = self.0[at / width].iter();
            *value = row.map(|&(column, weight)| weight * saved[column * width + at % width]).sum();
        }
    }
}

/// The coordinates of some points of a cell along the axes of the face that they lie on.
pub(super) fn on_face(cell: Cell, face: usize, points: &[Point]) -> Vec<Point> {
    let corner = |place: usize| cell.vertices()[cell.faces()[face][place]];
    let axes: Vec<_> = (1..cell.dimension()).map(|end| minus(corner(end), corner(0))).collect();
    let (duals, _) = dual_axes(&axes);
    points.iter().map(|&point| duals.map(|dual| dot(dual, minus(point, corner(0))))).collect()
}

/// Weights that are whole numbers but for rounding become so, which keeps every bit of a value that only moves.
fn sparse(weights: impl Iterator<Item = f64>) -> Vec<(usize, f64)> {
    let snap = |x: f64| if (x - x.round()).abs() < 1e-13 { x.round() } else { x };
    weights.map(snap).enumerate().filter(|&(_, weight)| weight != 0.0).collect()
}
