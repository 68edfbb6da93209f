//! Shape functions on cells that are not products of intervals: combinations of orthogonal
//! polynomials, chosen so that each is 1 at its own node and 0 at the others.

use nalgebra::DMatrix;

use super::jacobi::{Jet, scaled_jacobi};
use super::lattice::{Spacing, axes, face_normal, lattice, place};
use super::{Mapping, Quantity, Tabulation};
use crate::Cell;

/// Nodal shape functions, as combinations of modes that span the same space.
pub(super) struct Modal {
    cell: Cell,
    order: usize,
    mapping: Mapping,
    /// Shape functions × modes.
    coefficients: DMatrix<f64>,
}

impl Modal {
    /// The functions that are dual to the values at `nodes`, taken along `directions` if the
    /// element is a vector one.
    pub fn new(
        cell: Cell,
        order: usize,
        mapping: Mapping,
        nodes: &[[f64; 3]],
        directions: &[[f64; 3]],
    ) -> Self {
        let mut vandermonde = Vec::with_capacity(nodes.len() * nodes.len());
        for (index, &node) in nodes.iter().enumerate() {
            let [x, y, z] = directions.get(index).copied().unwrap_or([1.0, 0.0, 0.0]);
            let along = |mode: [Jet; 3]| mode[0].value * x + mode[1].value * y + mode[2].value * z;
            vandermonde.extend(modes(cell, order, mapping, node).into_iter().map(along));
        }
        let coefficients = DMatrix::from_vec(nodes.len(), nodes.len(), vandermonde)
            .lu()
            .try_inverse()
            .expect("the nodes of every order up to the limit determine a function");
        Self { cell, order, mapping, coefficients }
    }

    pub fn tabulate(&self, quantity: Quantity, points: &[[f64; 3]]) -> Tabulation {
        let parts = quantity.parts(self.mapping, self.cell.dimension());
        let count = self.coefficients.nrows();
        let mut table = Tabulation::zeros(parts.len(), points.len(), count);
        for (point, &position) in points.iter().enumerate() {
            let modes = modes(self.cell, self.order, self.mapping, position);
            for (component, parts) in parts.iter().enumerate() {
                let row = table.row_mut(component, point);
                for (mode, column) in modes.iter().zip(self.coefficients.as_slice().chunks(count)) {
                    let mut factor = 0.0;
                    for part in parts {
                        let jet = mode[part.component];
                        factor +=
                            part.sign * part.derivative.map_or(jet.value, |d| jet.gradient[d]);
                    }
                    if factor != 0.0 {
                        for (sum, entry) in row.iter_mut().zip(column) {
                            *sum += factor * entry;
                        }
                    }
                }
            }
        }
        table
    }
}

/// A basis of the element's space at one point. A scalar sits in the first component.
fn modes(cell: Cell, order: usize, mapping: Mapping, point: [f64; 3]) -> Vec<[Jet; 3]> {
    const ZERO: Jet = Jet::ZERO;
    if mapping == Mapping::Identity {
        let scalars = match cell {
            Cell::Pyramid => pyramid(order, point),
            _ => dubiner(cell, order, point),
        };
        return scalars.into_iter().map(|mode| [mode, ZERO, ZERO]).collect();
    }
    // All vectors of one degree less, and the highest of them times x, or crossed with it.
    let dimension = cell.dimension();
    let centre = Jet::constant(1.0 / (dimension + 1) as f64);
    let [x, y, z] = Jet::coordinates(point).map(|coordinate| coordinate - centre);
    let mut modes = Vec::new();
    for ([i, j, k], f) in lattice(cell, order - 1).zip(dubiner(cell, order - 1, point)) {
        modes.extend(&[[f, ZERO, ZERO], [ZERO, f, ZERO], [ZERO, ZERO, f]][..dimension]);
        if i + j + k + 1 < order {
            continue;
        }
        if mapping == Mapping::Contravariant {
            modes.push([x * f, y * f, z * f]);
            continue;
        }
        modes.push([y * f, ZERO - x * f, ZERO]);
        if dimension == 3 {
            modes.push([z * f, ZERO, ZERO - x * f]);
            // Since x × x = 0, the third family adds something only where f is free of x.
            if i == 0 {
                modes.push([ZERO, z * f, ZERO - y * f]);
            }
        }
    }
    modes
}

/// Dubiner's orthonormal polynomials on a triangle, tetrahedron or prism, in lattice order.
fn dubiner(cell: Cell, order: usize, point: [f64; 3]) -> Vec<Jet> {
    let [x, y, z] = Jet::coordinates(point);
    let solid = cell == Cell::Tetrahedron;
    let width = if solid { Jet::ONE - z } else { Jet::ONE };
    let first = scaled_jacobi(order, (0, 0), x, width - y);
    let second: Vec<_> =
        (0..=order).map(|i| scaled_jacobi(order - i, (2 * i + 1, 0), y, width)).collect();
    let third: Vec<_> = match solid {
        true => {
            (0..=order).map(|n| scaled_jacobi(order - n, (2 * n + 2, 0), z, Jet::ONE)).collect()
        }
        false => vec![scaled_jacobi(order, (0, 0), z, Jet::ONE)],
    };
    let mode = |[i, j, k]: [usize; 3]| {
        let (family, last) = if solid { (i + j, 2 * (i + j + k) + 3) } else { (0, 2 * k + 1) };
        let norm = (((2 * i + 1) * (2 * (i + j) + 2) * last) as f64).sqrt();
        first[i] * second[i][j] * third[family][k] * norm
    };
    lattice(cell, order).map(mode).collect()
}

/// The rational functions of Bergot, Cohen and Duruflé, whose traces on the faces are polynomials.
/// At the apex the gradient is the limit along the line from the middle of the base.
fn pyramid(order: usize, point: [f64; 3]) -> Vec<Jet> {
    let z = Jet::coordinates(point)[2];
    let width = 1.0 - z.value;
    // The Legendre polynomials of x / width and y / width, their gradients times the width.
    let [first, second] = [0, 1].map(|direction| {
        let value = if width.abs() < 1e-13 { 0.5 } else { point[direction] / width };
        let mut gradient = [0.0, 0.0, value];
        gradient[direction] = 1.0;
        scaled_jacobi(order, (0, 0), Jet { value, gradient }, Jet::ONE)
    });
    let third: Vec<_> =
        (0..=order).map(|n| scaled_jacobi(order - n, (2 * n + 2, 0), z, Jet::ONE)).collect();
    let mode = |[i, j, k]: [usize; 3]| {
        let n = i.max(j);
        let mut base = first[i] * second[j];
        if n > 0 {
            base.gradient[2] -= n as f64 * base.value;
            base.value *= width;
            base = base * width.powi(n as i32 - 1);
        }
        base * third[n][k]
    };
    lattice(Cell::Pyramid, order).map(mode).collect()
}

/// The nodes of a vector element on a simplex, each with its direction: those of the edges, of the
/// faces, then of the interior. The directions at one point follow one another.
pub(super) fn vector_nodes(
    cell: Cell,
    order: usize,
    mapping: Mapping,
) -> Vec<([f64; 3], [f64; 3])> {
    let mut nodes = Vec::new();
    let mut add = |vertices: &[usize], degree: Option<usize>, directions: &[[f64; 3]]| {
        let shape = [Cell::Line, Cell::Triangle, Cell::Tetrahedron][vertices.len() - 2];
        for point in degree.map_or(Vec::new(), |degree| Spacing::Gauss.nodes(shape, degree)) {
            nodes.extend(directions.iter().map(|&along| (place(cell, vertices, point), along)));
        }
    };
    let whole = &[0, 1, 2, 3][..=cell.dimension()];
    if mapping == Mapping::Covariant {
        let edges = cell.edges().iter().map(|edge| &edge[..]);
        let faces = cell.faces().iter().copied().filter(|face| face.len() == 3);
        for vertices in edges.chain(faces).chain([whole]) {
            add(vertices, order.checked_sub(vertices.len() - 1), &axes(cell, vertices));
        }
    } else {
        for (face, vertices) in cell.faces().iter().enumerate() {
            add(vertices, Some(order - 1), &[face_normal(cell, face)]);
        }
        add(whole, order.checked_sub(2), &axes(cell, whole));
    }
    nodes
}
