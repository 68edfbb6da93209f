//! Bounds on a cell's map, and on its Jacobian determinant, that hold over the whole cell.
//!
//! Every reference cell is the image of a cube with some sides collapsed, on which the map and its
//! Jacobian are polynomials. In Bernstein form their coefficients bound them.

use std::sync::{Arc, OnceLock};

use nalgebra::DMatrix;
use quadrille_base::Result;

use super::bernstein::{MAX_DEGREE, Polynomial, binomial_grid, from_values, grid};
use super::vectors::{Point, blend, cross, dot, minus, unit};
use crate::{Basis, Cell, Element, Quadrature, Quantity};

/// How often a determinant is split in the search for a point where it has the wrong sign.
const MAX_SPLITS: usize = 500;

/// How often a cell of a curve or a surface is split in the search for pieces that each face one way.
const MAX_DEPTH: usize = 3;

/// Bounds the maps of cells that have one element. It holds scratch memory, so each thread needs a clone.
#[derive(Clone)]
pub struct MapBounds {
    element: Element,
    space_dimension: usize,
    conversion: Arc<Conversion>,
    /// The nodes, relative to the first, and then perhaps the map's coefficients.
    map: Polynomial<3>,
    /// The columns of the Jacobian.
    tangents: [Polynomial<3>; 3],
    /// For each column, the weights of its coefficients at the centre.
    centre: Arc<OnceLock<Vec<Vec<f64>>>>,
}

/// How coefficients follow from nodes.
enum Conversion {
    /// A line at a time, by this matrix unless it is the identity.
    Lines(Option<DMatrix<f64>>),
    /// By dense tables, for the map and for its Jacobian.
    Tables([OnceLock<NodeWeights>; 2]),
    /// They would be mostly rounding at this order, so the Jacobian is sampled.
    Samples(Basis),
}

/// Weights of nodes, ordered `[component][coefficient][node]`.
struct NodeWeights {
    shape: [usize; 3],
    weights: Vec<f64>,
}

/// A column of the Jacobian, as weights of each node but the first, less the first.
#[derive(Clone, Default)]
#[doc(hidden)]
pub struct ColumnWeights {
    pub centre: Vec<f64>,
    pub coefficients: Vec<Vec<f64>>,
}

/// The least and the greatest determinant that were found in a tangled cell.
pub type Tangle = [f64; 2];

impl MapBounds {
    /// For a scalar element of order 1 or more, whose nodes have `space_dimension` coordinates.
    pub fn new(element: &Element, space_dimension: usize) -> Result<Self> {
        let cell = element.cell();
        let order = element.order();
        let conversion = if !cell.is_tensor() {
            Conversion::Tables(Default::default())
        } else if order > MAX_DEGREE {
            Conversion::Samples(Basis::new(element, &Quadrature::gauss(cell, order + 2)?)?)
        } else {
            let line: Vec<_> = element.nodes().iter().take(order + 1).map(|x| x[0]).collect();
            Conversion::Lines((line != [0.0, 1.0]).then(|| from_values(&line)))
        };
        Ok(Self {
            element: element.clone(),
            space_dimension,
            conversion: conversion.into(),
            map: Polynomial::default(),
            tangents: Default::default(),
            centre: Default::default(),
        })
    }

    /// Points whose convex hull holds the cell that has these nodes.
    pub fn hull(&mut self, nodes: impl Iterator<Item = Point>) -> impl Iterator<Item = Point> {
        let (origin, _) = self.load(nodes);
        let mut points = &self.map.coefficients;
        if let Conversion::Tables([table, _]) = &*self.conversion {
            let table = table.get_or_init(|| NodeWeights::new(&self.element, Quantity::Value));
            table.apply(0, &self.map.coefficients, &mut self.tangents[0]);
            points = &self.tangents[0].coefficients;
        }
        points.iter().map(move |x| [0, 1, 2].map(|axis| origin[axis] + x[axis]))
    }

    /// Whether the determinant of the cell that has these nodes is negative; on a surface or a curve it
    /// never is. It may vanish on the cell's boundary, but it must not change sign.
    pub fn is_mirrored(&mut self, nodes: impl Iterator<Item = Point>) -> Result<bool, Tangle> {
        let dimension = self.element.cell().dimension();
        if dimension == 0 {
            return Ok(false);
        }
        let (_, reach) = self.load(nodes);
        if let Conversion::Samples(basis) = &*self.conversion {
            return self.sampled(basis);
        }
        self.differentiate();
        self.judge(&self.tangents[..dimension], reach.map(|x| 2.0 * f64::EPSILON * x), 0)
    }

    /// The columns of the Jacobian as linear functions of the nodes; none if it is only sampled.
    #[doc(hidden)]
    pub fn column_weights(&mut self) -> Vec<ColumnWeights> {
        if matches!(*self.conversion, Conversion::Samples(_)) {
            return Vec::new();
        }
        let mut columns = vec![ColumnWeights::default(); self.element.cell().dimension()];
        for node in 1..self.element.len() {
            self.load((0..self.element.len()).map(|other| [f64::from(other == node), 0.0, 0.0]));
            self.differentiate();
            for (column, tangent) in columns.iter_mut().zip(&self.tangents) {
                column.centre.push(blend(&tangent.coefficients, &centre_weights(tangent))[0]);
                column.coefficients.resize(tangent.coefficients.len(), Vec::new());
                for (weights, value) in column.coefficients.iter_mut().zip(&tangent.coefficients) {
                    weights.push(value[0]);
                }
            }
        }
        columns
    }

    /// Finds the tangents of the cell that was loaded.
    fn differentiate(&mut self) {
        let tangents = &mut self.tangents[..self.element.cell().dimension()];
        for (axis, tangent) in tangents.iter_mut().enumerate() {
            match &*self.conversion {
                Conversion::Tables([_, table]) => {
                    let table =
                        table.get_or_init(|| NodeWeights::new(&self.element, Quantity::Gradient));
                    table.apply(axis, &self.map.coefficients, tangent);
                }
                _ => tangent.set_derivative(&self.map, axis),
            }
        }
    }

    /// Takes in a cell's nodes. Returns the first, and the greatest magnitude of each coordinate.
    fn load(&mut self, nodes: impl Iterator<Item = Point>) -> (Point, Point) {
        let mut origin = None;
        let mut reach = [0.0_f64; 3];
        self.map.coefficients.clear();
        for node in nodes {
            self.map.coefficients.push(minus(node, *origin.get_or_insert(node)));
            for axis in 0..3 {
                reach[axis] = reach[axis].max(node[axis].abs());
            }
        }
        if let Conversion::Lines(matrix) = &*self.conversion {
            self.map.shape = cube(self.element.cell(), self.element.order());
            if let Some(matrix) = matrix {
                for axis in 0..self.element.cell().dimension() {
                    self.map.sweep(axis, matrix);
                }
            }
        }
        (origin.unwrap_or_default(), reach)
    }

    /// A cell of a surface may turn far from its normal at the centre, so one that fails is judged again
    /// in pieces. They overlap, so that no fold falls between two.
    fn judge(&self, tangents: &[Polynomial<3>], ulps: Point, depth: usize) -> Result<bool, Tangle> {
        let verdict = self.judge_whole(tangents, ulps);
        if verdict.is_ok() || tangents.len() == self.space_dimension || depth == MAX_DEPTH {
            return verdict;
        }
        for corner in 0..1 << tangents.len() {
            let mut pieces = tangents.to_vec();
            for axis in 0..tangents.len() {
                for piece in &mut pieces {
                    let side = corner >> axis & 1;
                    *piece = std::mem::take(&mut piece.split(axis, [0.6, 0.4][side])[side]);
                }
            }
            self.judge(&pieces, ulps, depth + 1).or(verdict)?;
        }
        Ok(false)
    }

    /// `ulps` is the rounding of each coordinate.
    fn judge_whole(&self, tangents: &[Polynomial<3>], ulps: Point) -> Result<bool, Tangle> {
        let weights = self.centre.get_or_init(|| tangents.iter().map(centre_weights).collect());
        let mut frame = [[0.0; 3]; 3];
        for ((column, tangent), weights) in frame.iter_mut().zip(tangents).zip(weights) {
            *column = blend(&tangent.coefficients, weights);
        }
        self.complete(&mut frame);
        let [a, b, c] = frame;
        let cofactors = [cross(b, c), cross(c, a), cross(a, b)];
        let centre = dot(a, cofactors[0]);
        let noise: f64 =
            cofactors[..tangents.len()].iter().map(|row| dot(ulps, row.map(f64::abs))).sum();
        let is_solid = centre.abs() > noise && centre.is_finite();
        if is_solid && is_nearly_affine(tangents, &cofactors, centre) {
            return Ok(centre < 0.0);
        }
        let [a, b, c] = [0, 1, 2].map(|axis| match tangents.get(axis) {
            Some(tangent) => tangent.clone(),
            None => Polynomial::constant(frame[axis]),
        });
        let sign = if centre < 0.0 { -1.0 } else { 1.0 };
        let determinant = b.product(&c, cross).product(&a, |x, y| [sign * dot(x, y)]);
        let allowance = (2 * self.element.order().pow(2)) as f64 * noise + 1e-9 * centre.abs();
        let [least, greatest] = range(determinant, centre.abs(), -allowance);
        if is_solid && least >= -allowance {
            return Ok(centre < 0.0);
        }
        Err(if centre < 0.0 { [-greatest, -least] } else { [least, greatest] })
    }

    fn sampled(&self, basis: &Basis) -> Result<bool, Tangle> {
        let gradients = basis.apply(Quantity::Gradient, self.map.coefficients.as_flattened());
        let gradients = gradients.expect("the nodes are the element's");
        let columns: &[Point] = gradients.as_chunks().0;
        let [mut least, mut greatest] = [f64::INFINITY, f64::NEG_INFINITY];
        for point in 0..basis.points() {
            let column = |axis| columns.get(axis * basis.points() + point).copied();
            let mut frame = [0, 1, 2].map(|axis| column(axis).unwrap_or_default());
            self.complete(&mut frame);
            let determinant = dot(frame[0], cross(frame[1], frame[2]));
            least = least.min(determinant);
            greatest = greatest.max(determinant);
        }
        let is_sound = (least > 0.0 || greatest < 0.0) && (greatest - least).is_finite();
        if is_sound { Ok(greatest < 0.0) } else { Err([least, greatest]) }
    }

    /// Fills the columns that a Jacobian lacks with unit vectors across the cell.
    fn complete(&self, frame: &mut [Point; 3]) {
        match (self.element.cell().dimension(), self.space_dimension) {
            (1, 1) => frame[1..].copy_from_slice(&[[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]),
            (2, 2) => frame[2] = [0.0, 0.0, 1.0],
            (2, _) => frame[2] = unit(cross(frame[0], frame[1])),
            (1, _) => {
                let [x, y, z] = frame[0];
                frame[1] = unit(if x.abs() > z.abs() { [-y, x, 0.0] } else { [0.0, -z, y] });
                frame[2] = unit(cross(frame[0], frame[1]));
            }
            _ => {}
        }
    }
}

/// Whether the Jacobian J stays so near its value A at the centre that it cannot be singular. That is
/// so if I − E is an M-matrix, where E bounds each entry of A⁻¹J − I. Most cells pass, however thin.
fn is_nearly_affine(tangents: &[Polynomial<3>], cofactors: &[Point; 3], determinant: f64) -> bool {
    let mut m = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    let reciprocal = determinant.recip();
    for (row, cofactor) in cofactors[..tangents.len()].iter().enumerate() {
        for (column, tangent) in tangents.iter().enumerate() {
            let mut bound = 0.0_f64;
            for &coefficient in &tangent.coefficients {
                bound =
                    bound.max((dot(*cofactor, coefficient) * reciprocal - m[row][column]).abs());
            }
            m[row][column] -= bound;
        }
    }
    m[0][0] > 0.0 && m[0][0] * m[1][1] > m[0][1] * m[1][0] && dot(m[0], cross(m[1], m[2])) > 0.0
}

/// The least and the greatest of one `known` value and those that are met in a search for one below
/// `target`. The piece with the lowest bound is split first. If the search neither finds such a value nor
/// rules it out, the least is that bound.
fn range(whole: Polynomial<1>, known: f64, target: f64) -> [f64; 2] {
    let widen = |range: [f64; 2], piece: &Polynomial<1>| {
        piece.corners().iter().fold(range, |[low, high], &x| [low.min(x), high.max(x)])
    };
    let mut range = widen([known; 2], &whole);
    let mut pieces = vec![(whole.floor(), whole)];
    for _ in 0..MAX_SPLITS {
        pieces.retain(|(floor, _)| *floor < target);
        let lowest = (0..pieces.len()).min_by(|&a, &b| pieces[a].0.total_cmp(&pieces[b].0));
        let Some(lowest) = lowest.filter(|_| range[0] >= target) else { return range };
        let (_, piece) = pieces.swap_remove(lowest);
        for half in piece.split(piece.most_curved_axis(), 0.5) {
            range = widen(range, &half);
            pieces.push((half.floor(), half));
        }
    }
    [pieces.iter().fold(range[0], |least, (floor, _)| least.min(*floor)), range[1]]
}

fn centre_weights(polynomial: &Polynomial<3>) -> Vec<f64> {
    let weights = binomial_grid(polynomial.shape);
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

/// The shape of a polynomial that has one degree along each of a cell's axes.
fn cube(cell: Cell, degree: usize) -> [usize; 3] {
    [0, 1, 2].map(|axis| if axis < cell.dimension() { degree + 1 } else { 1 })
}

/// The point of a reference cell that a point of the cube collapses onto.
fn collapsed(cell: Cell, [u, v, w]: Point) -> Point {
    match cell {
        Cell::Tetrahedron => [u * (1.0 - v) * (1.0 - w), v * (1.0 - w), w],
        Cell::Pyramid => [u * (1.0 - w), v * (1.0 - w), w],
        _ => [u * (1.0 - v), v, w],
    }
}

impl NodeWeights {
    fn new(element: &Element, quantity: Quantity) -> Self {
        let cell = element.cell();
        let loses_degree =
            quantity == Quantity::Gradient && matches!(cell, Cell::Triangle | Cell::Tetrahedron);
        let shape = cube(cell, element.order() - usize::from(loses_degree));
        // Chebyshev's points keep the conversion accurate, and avoid a pyramid's apex.
        let angle = |k| std::f64::consts::PI * (k as f64 + 0.5) / shape[0] as f64;
        let line: Vec<_> = (0..shape[0]).map(|k| 0.5 - 0.5 * angle(k).cos()).collect();
        let place = |index: [usize; 3]| {
            [0, 1, 2].map(|axis| if axis < cell.dimension() { line[index[axis]] } else { 0.0 })
        };
        let points: Vec<_> = grid(shape).map(|index| collapsed(cell, place(index))).collect();
        let values = element.tabulate(quantity, &points).expect("the table is within the limit");
        let matrix = from_values(&line);
        let nodes = element.len();
        let mut weights = values.as_slice().to_vec();
        for component in weights.chunks_mut(points.len() * nodes) {
            for node in 0..nodes {
                let coefficients = component[node..].iter().step_by(nodes).map(|&x| [x]).collect();
                let mut function = Polynomial { shape, coefficients };
                for axis in 0..cell.dimension() {
                    function.sweep(axis, &matrix);
                }
                for (at, [coefficient]) in function.coefficients.into_iter().enumerate() {
                    component[at * nodes + node] = coefficient;
                }
            }
        }
        Self { shape, weights }
    }

    fn apply(&self, component: usize, nodes: &[Point], result: &mut Polynomial<3>) {
        let len = self.shape.iter().product::<usize>() * nodes.len();
        let rows = self.weights[component * len..][..len].chunks_exact(nodes.len());
        result.shape = self.shape;
        result.coefficients.clear();
        result.coefficients.extend(rows.map(|row| blend(nodes, row)));
    }
}
