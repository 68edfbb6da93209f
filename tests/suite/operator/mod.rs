//! Operators and their assembly, and what those tests share.

mod assembly;
mod constraints;
mod derived;
mod faults;
mod geometry;
mod memory;
mod passive;
mod reductions;
mod refusals;
mod repeating;
mod shapes;

use quadrille::field::*;
use quadrille::{
    Assembler, Backend, Basis, Cell, Element, Geometry, Layout, Norm, Operator, Quadrature,
    Restriction, Shared, Space, Vector, qfunction,
};

use crate::harness::{Outcome, assert_close, seeded};

#[qfunction]
fn mass(u: Value) -> Value {
    u
}

#[qfunction]
fn laplace<const D: usize>(u: Grad<D>) -> Grad<D> {
    u
}

/// Every product of a value and a gradient, with no symmetry and with coefficients that vary.
#[qfunction]
fn transport<const D: usize>(u: (Value, Grad<D>), x: Position<D>) -> (Value, Grad<D>) {
    let value = u.0.0;
    let gradient = u.1.0;
    (Value(2.0 * value + gradient.dot(&x.0)), Grad(gradient * (1.0 + x.0[0]) + x.0 * (0.3 * value)))
}

/// Lagrange elements on consecutive intervals of length `width`, with Gauss points.
fn intervals(
    backend: &Backend,
    restriction: Restriction,
    points: usize,
    width: f64,
) -> Outcome<Space> {
    let cells = restriction.elements();
    let element = Element::lagrange(Cell::Line, restriction.nodes() - 1)?;
    let ends = Shared::new(Vector::from_fn(backend, cells + 1, |vertex| vertex as f64 * width)?);
    let geometry = Geometry::new(&ends, chain(cells, 1)?, Element::lagrange(Cell::Line, 1)?)?;
    let basis = Basis::new(&element, &Quadrature::gauss(Cell::Line, points)?)?;
    Ok(Space::new(restriction, basis)?.with_geometry(&geometry)?)
}

/// Intervals that share their ends.
fn chain(cells: usize, order: usize) -> Outcome<Restriction> {
    Ok(Restriction::strided(cells, order + 1, order, Layout::scalar(cells * order + 1))?)
}

/// Linear elements of length 1, with three points.
fn linear(backend: &Backend, cells: usize) -> Outcome<Space> {
    intervals(backend, chain(cells, 1)?, 3, 1.0)
}

fn ones(backend: &Backend, len: usize) -> Outcome<Vector> {
    Ok(Vector::from_fn(backend, len, |_| 1.0)?)
}

/// The sum of all the entries of a linear operator's matrix.
fn total(operator: &Operator) -> Outcome<f64> {
    let sums = operator.applied(&ones(operator.backend(), operator.input_len())?)?;
    // In blocks: one running sum of millions of small terms would itself be wrong in the 11th digit.
    Ok(sums.read()?.chunks(2048).map(|block| block.iter().sum::<f64>()).sum())
}

/// The assembled matrix, by rows.
fn dense(operator: &Operator) -> Outcome<Vec<f64>> {
    let matrix = operator.assemble()?;
    let width = operator.input_len();
    let mut entries = vec![0.0; operator.output_len() * width];
    for ((row, column), value) in matrix.indices().zip(matrix.values().read()?.iter()) {
        entries[row * width + column] = *value;
    }
    Ok(entries)
}

/// Asserts that the apply and the assembled matrix are both `expected`, by rows.
#[track_caller]
fn assert_matrix(operator: &Operator, expected: &[f64]) -> Outcome {
    let backend = operator.backend();
    let width = operator.input_len();
    let mut applied = vec![0.0; expected.len()];
    for column in 0..width {
        let y = operator.applied(&Vector::from_fn(backend, width, |i| f64::from(i == column))?)?;
        for (row, value) in y.read()?.iter().enumerate() {
            applied[row * width + column] = *value;
        }
    }
    assert_close(&applied, expected, 1e-13);
    assert_close(&dense(operator)?, expected, 1e-13);
    Ok(())
}

/// Asserts that the CSR and COO forms act as a linear operator does, that its diagonal is theirs, and
/// that its transpose is its adjoint.
#[track_caller]
fn assert_consistent(operator: &Operator) -> Outcome {
    let backend = operator.backend();
    let rows = operator.output_len();
    let columns = operator.input_len();
    let x = seeded(backend, columns, 1)?;
    let w = seeded(backend, rows, 2)?;
    let y = operator.applied(&x)?;
    let host = x.to_vec()?;
    assert!(y.norm(Norm::Max)? > 0.0);

    let matrix = operator.assemble()?;
    let csr = (matrix.indices().collect::<Vec<_>>(), matrix.values().to_vec()?);
    let coo = (operator.coo_indices()?, Assembler::coo(operator)?.values()?.to_vec()?);
    for (indices, values) in [&csr, &coo] {
        assert_eq!(indices.len(), values.len());
        let mut product = vec![0.0; rows];
        for (&(row, column), value) in indices.iter().zip(values) {
            product[row] += value * host[column];
        }
        assert_close(&product, &y.read()?, 1e-12);
    }
    if rows == columns {
        let mut diagonal = vec![0.0; rows];
        let on_diagonal = csr.0.iter().zip(&csr.1).filter(|((row, column), _)| row == column);
        for (&(row, _), &value) in on_diagonal {
            diagonal[row] = value;
        }
        assert_close(&operator.diagonal()?.read()?, &diagonal, 1e-12);
    }
    let forward = w.dot(&y)?;
    let backward = operator.transpose()?.applied(&w)?.dot(&x)?;
    assert!(
        (forward - backward).abs() <= 1e-12 * w.norm(Norm::Two)? * y.norm(Norm::Two)?,
        "{forward} against {backward}"
    );
    Ok(())
}
