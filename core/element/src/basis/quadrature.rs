//! Quadrature rules on reference cells and on their faces.

use std::fmt;
use std::sync::Arc;

use quadrille_base::{Error, Result, checked_product, ensure_size};

use super::jacobi::LineRule;
use super::lattice::{face_normal, grid, place};
use super::symmetric;
use crate::Cell;

/// Points of a reference cell with weights: ∫ f ≈ Σ wᵢ f(xᵢ).
///
/// A rule is *tensor* if it is a product of rules on [0, 1]. Its points then run with the first
/// direction fastest, and a tensor element is evaluated on them one direction at a time.
///
/// ```
/// use quadrille_element::{Cell, Quadrature};
///
/// let rule = Quadrature::exact_to(Cell::Triangle, 2)?;
/// let xy: f64 = rule.points().iter().zip(rule.weights()).map(|(x, w)| x[0] * x[1] * w).sum();
/// assert!((xy - 1.0 / 24.0).abs() < 1e-15);
/// # Ok::<(), quadrille_base::Error>(())
/// ```
#[derive(Clone)]
pub struct Quadrature(Arc<Rule>);

#[derive(PartialEq)]
struct Rule {
    cell: Cell,
    points: Vec<[f64; 3]>,
    weights: Vec<f64>,
    /// The factors of a tensor rule. Directions that the cell lacks hold one point at 0.
    lines: Option<[LineRule; 3]>,
    face: Option<usize>,
}

impl Quadrature {
    /// The most points that a rule may have in one direction.
    pub const MAX_POINTS_PER_DIRECTION: usize = 64;

    /// The Gauss rule with n points per direction, exact to degree 2n − 1.
    ///
    /// On cells that are not products of intervals it is the collapsed Gauss-Jacobi rule, for
    /// which [`exact_to`](Self::exact_to) often has a substitute with fewer points.
    pub fn gauss(cell: Cell, points_per_direction: usize) -> Result<Self> {
        let n = check_count(points_per_direction, 1, "Gauss")?;
        if cell.is_tensor() {
            return Ok(Self::power(cell, &LineRule::gauss(n)));
        }
        let (points, weights) = collapsed(cell, n);
        Ok(Self::scattered(cell, points, weights))
    }

    /// The Gauss-Lobatto rule with n ≥ 2 points per direction, exact to degree 2n − 3. Its points
    /// are the nodes of the Lagrange element of order n − 1. The cell must be a tensor one.
    pub fn lobatto(cell: Cell, points_per_direction: usize) -> Result<Self> {
        require_tensor(cell, "a Gauss-Lobatto rule", "Quadrature::exact_to")?;
        let n = check_count(points_per_direction, 2, "Gauss-Lobatto")?;
        Ok(Self::power(cell, &LineRule::lobatto(n)))
    }

    /// A rule with positive weights and interior points that integrates polynomials of `degree`:
    /// in each coordinate on a tensor cell, in (x, y) and in z on a prism, and in total elsewhere.
    ///
    /// On triangles up to degree 17, and tetrahedra up to 13, it is symmetric where that saves points.
    pub fn exact_to(cell: Cell, degree: usize) -> Result<Self> {
        checked_product("the degree of a rule", &[degree], 2 * Self::MAX_POINTS_PER_DIRECTION - 1)?;
        let n = degree / 2 + 1;
        if cell == Cell::Prism {
            return Ok(Self::exact_to(Cell::Triangle, degree)?.extruded(&LineRule::gauss(n)));
        }
        match symmetric::rule(cell, degree) {
            Some((points, weights)) => Ok(Self::scattered(cell, points, weights)),
            None => Self::gauss(cell, n),
        }
    }

    /// The tensor rule that has the given points of [0, 1] and weights in every direction.
    pub fn from_line(cell: Cell, points: &[f64], weights: &[f64]) -> Result<Self> {
        require_tensor(cell, "a rule from one-dimensional points", "Quadrature::from_points")?;
        check_count(points.len(), 1, "tensor")?;
        let padded: Vec<_> = points.iter().map(|&x| [x, 0.0, 0.0]).collect();
        check_points(Cell::Line, &padded, weights)?;
        Ok(Self::power(cell, &LineRule { points: points.to_vec(), weights: weights.to_vec() }))
    }

    /// The rule with the given points of the reference cell, padded with zeros, and weights.
    pub fn from_points(cell: Cell, points: &[[f64; 3]], weights: &[f64]) -> Result<Self> {
        check_points(cell, points, weights)?;
        Ok(Self::scattered(cell, points.to_vec(), weights.to_vec()))
    }

    /// This rule, placed on a face of `cell`. The weights and the order of the points stay, and a
    /// tensor rule on a tensor cell stays one, with one point in the normal direction.
    pub fn on_face(&self, cell: Cell, face: usize) -> Result<Self> {
        let Some(face_cell) = cell.face_cell(face) else {
            let count = cell.faces().len();
            return Err(Error::bad_element(format!(
                "a {cell} has no face {face}: its {count} faces count from 0"
            )));
        };
        if self.cell() != face_cell || self.face().is_some() {
            return Err(Error::bad_element(format!(
                "face {face} of a {cell} takes a rule over a whole {face_cell}, not {self}"
            )));
        }
        let vertices = cell.faces()[face];
        let lines = self.0.lines.clone().filter(|_| cell.is_tensor()).map(|mut lines| {
            let normal = face_normal(cell, face);
            let across = normal.iter().take_while(|&&entry| entry == 0.0).count();
            lines[across..].rotate_right(1);
            lines[across] = LineRule::at(cell.vertices()[vertices[0]][across]);
            lines
        });
        let points = self.points().iter().map(|&point| place(cell, vertices, point)).collect();
        let weights = self.0.weights.clone();
        Ok(Self(Arc::new(Rule { cell, points, weights, lines, face: Some(face) })))
    }

    /// The cell in whose coordinates the points are given.
    pub fn cell(&self) -> Cell {
        self.0.cell
    }

    /// The number of points, which is at least 1.
    #[expect(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.0.points.len()
    }

    /// The reference coordinates of the points, padded with zeros.
    pub fn points(&self) -> &[[f64; 3]] {
        &self.0.points
    }

    /// The weight of each point.
    pub fn weights(&self) -> &[f64] {
        &self.0.weights
    }

    /// Whether the rule is a product of rules on [0, 1].
    pub fn is_tensor(&self) -> bool {
        self.0.lines.is_some()
    }

    /// The number of points in each direction, or `[len, 1, 1]` if the rule is not tensor.
    pub fn shape(&self) -> [usize; 3] {
        match &self.0.lines {
            Some(lines) => lines.each_ref().map(|line| line.points.len()),
            None => [self.len(), 1, 1],
        }
    }

    /// The points of a tensor rule along a direction below 3. A direction that the cell lacks has
    /// one point, at 0 and of weight 1.
    pub fn line_points(&self, direction: usize) -> Option<&[f64]> {
        Some(&self.0.lines.as_ref()?.get(direction)?.points)
    }

    /// The weights that go with [`line_points`](Self::line_points).
    pub fn line_weights(&self, direction: usize) -> Option<&[f64]> {
        Some(&self.0.lines.as_ref()?.get(direction)?.weights)
    }

    /// The face of the cell on which the points lie, if the rule came from
    /// [`on_face`](Self::on_face).
    pub fn face(&self) -> Option<usize> {
        self.0.face
    }

    /// The outward reference normal n of a rule on a face, scaled so that |cof(J) n| w is the
    /// surface measure at a point of weight w, where cof(J) = det(J) J⁻ᵀ.
    pub fn normal(&self) -> Option<[f64; 3]> {
        self.0.face.map(|face| face_normal(self.0.cell, face))
    }

    /// The points of a tensor rule along each direction.
    pub(super) fn lines(&self) -> Option<[&[f64]; 3]> {
        Some(self.0.lines.as_ref()?.each_ref().map(|line| &line.points[..]))
    }

    /// The grid of `lines`, each point of weight 1.
    pub(super) fn unweighted(cell: Cell, lines: &[Vec<f64>; 3]) -> Self {
        let rule = |points: Vec<f64>| LineRule { weights: vec![1.0; points.len()], points };
        Self::tensor(cell, lines.clone().map(rule))
    }

    /// The product of `line` with itself over the directions of `cell`.
    fn power(cell: Cell, line: &LineRule) -> Self {
        let factor = |d| if d < cell.dimension() { line.clone() } else { LineRule::at(0.0) };
        Self::tensor(cell, [0, 1, 2].map(factor))
    }

    fn tensor(cell: Cell, lines: [LineRule; 3]) -> Self {
        let (points, weights) = product(&lines);
        Self(Arc::new(Rule { cell, points, weights, lines: Some(lines), face: None }))
    }

    /// The rule on a prism that has this one, on a triangle, at each point of `line`.
    fn extruded(&self, line: &LineRule) -> Self {
        let layer = |&z: &f64| self.points().iter().map(move |&[x, y, _]| [x, y, z]);
        let scaled = |&factor: &f64| self.weights().iter().map(move |weight| weight * factor);
        let points = line.points.iter().flat_map(layer).collect();
        Self::scattered(Cell::Prism, points, line.weights.iter().flat_map(scaled).collect())
    }

    pub(super) fn scattered(cell: Cell, points: Vec<[f64; 3]>, weights: Vec<f64>) -> Self {
        Self(Arc::new(Rule { cell, points, weights, lines: None, face: None }))
    }
}

impl PartialEq for Quadrature {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

/// Points and weights are finite, so a rule equals itself.
impl Eq for Quadrature {}

impl fmt::Display for Quadrature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a {}-point rule on ", self.len())?;
        if let Some(face) = self.face() {
            write!(f, "face {face} of ")?;
        }
        write!(f, "a {}", self.cell())
    }
}

impl fmt::Debug for Quadrature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Quadrature({self})")
    }
}

fn product(lines: &[LineRule; 3]) -> (Vec<[f64; 3]>, Vec<f64>) {
    let points = grid(lines.each_ref().map(|line| &line.points[..])).collect();
    let weights = grid(lines.each_ref().map(|line| &line.weights[..])).map(|[x, y, z]| x * y * z);
    (points, weights.collect())
}

/// A rule on the cube, mapped onto the cell by shrinking sides to edges or points. The Jacobi
/// weights absorb the map's determinant.
fn collapsed(cell: Cell, n: usize) -> (Vec<[f64; 3]>, Vec<f64>) {
    let line = |power| LineRule::gauss_jacobi(n, power);
    let (mut points, weights) = product(&match cell {
        Cell::Triangle => [line(0), line(1), LineRule::at(0.0)],
        Cell::Prism => [line(0), line(1), line(0)],
        Cell::Pyramid => [line(0), line(0), line(2)],
        _ => [line(0), line(1), line(2)],
    });
    for [x, y, z] in &mut points {
        if cell != Cell::Pyramid {
            *x *= 1.0 - *y;
        }
        if cell != Cell::Prism {
            *x *= 1.0 - *z;
            *y *= 1.0 - *z;
        }
    }
    (points, weights)
}

pub(super) fn require_tensor(cell: Cell, what: &str, instead: &str) -> Result<()> {
    if cell.is_tensor() {
        return Ok(());
    }
    Err(Error::bad_element(format!(
        "{what} needs a line, quadrilateral or hexahedron; on a {cell} use `{instead}`"
    )))
}

fn check_count(count: usize, least: usize, name: &str) -> Result<usize> {
    if count < least {
        return Err(Error::bad_element(format!(
            "a {name} rule needs {least} or more points per direction, not {count}"
        )));
    }
    let what = "the number of points per direction";
    checked_product(what, &[count], Quadrature::MAX_POINTS_PER_DIRECTION)
}

fn check_points(cell: Cell, points: &[[f64; 3]], weights: &[f64]) -> Result<()> {
    ensure_size("the number of weights", weights.len(), "the number of points is", points.len())?;
    if points.is_empty() {
        return Err(Error::bad_element("a rule needs at least one point"));
    }
    if let Some(index) = weights.iter().position(|weight| !weight.is_finite()) {
        return Err(Error::bad_element(format!(
            "weight {index} of the rule is {}",
            weights[index]
        )));
    }
    super::lattice::check_inside(cell, points, "point")
}
