//! The direct solver of the last level, which has a few hundred unknowns at most.

use super::aggregate::dot;
use super::sparse::Sparse;
use crate::{Error, Result};

/// What is left of a diagonal entry, at most, when only rounding is.
pub(super) const NO_ENERGY: f64 = 1e-12;

/// L U without pivoting, which suits a definite matrix. A pivot vanishes for each null vector of
/// the finest matrix, since every level keeps the modes.
pub(super) struct DenseLu {
    /// L below the diagonal, U above it, and on it the inverse of U's diagonal.
    rows: Vec<Vec<f64>>,
}

impl DenseLu {
    pub(super) fn new(matrix: &Sparse) -> Result<Self> {
        let mut rows: Vec<Vec<f64>> = Vec::new();
        for (at, diagonal) in matrix.diagonal().into_iter().enumerate() {
            let mut row = vec![0.0; matrix.width];
            for (column, value) in matrix.row(at) {
                row[column] = value;
            }
            for (pivot, above) in rows.iter().enumerate() {
                let factor = row[pivot] * above[pivot];
                row[pivot] = factor;
                if factor != 0.0 {
                    let rest = row.iter_mut().zip(above).skip(pivot + 1);
                    for (entry, above) in rest {
                        *entry -= factor * above;
                    }
                }
            }
            if row[at].abs() < NO_ENERGY * diagonal.abs() {
                return Err(Error::Singular);
            }
            row[at] = super::inverse(row[at]);
            rows.push(row);
        }
        Ok(Self { rows })
    }

    pub(super) fn solve(&self, b: &[f64], x: &mut [f64]) {
        for (at, row) in self.rows.iter().enumerate() {
            x[at] = b[at] - dot(&row[..at], x);
        }
        for (at, row) in self.rows.iter().enumerate().rev() {
            x[at] = (x[at] - dot(&row[at + 1..], &x[at + 1..])) * row[at];
        }
    }
}
