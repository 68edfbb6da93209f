//! The direct solver of the last level, which has a few hundred unknowns at most.

use quadrille_base::Result;
use quadrille_sparse::{Array, Pattern, for_each_chunk};

use crate::Matrix;
use crate::block::inverse;

/// L U without pivoting, which suits a definite matrix. A pivot vanishes for each null vector of
/// the finest matrix, since every level keeps the modes.
pub struct DenseLu {
    size: usize,
    /// By columns: L below the diagonal, U above it, and on it the pivots.
    factors: Vec<f64>,
}

impl DenseLu {
    pub(crate) fn new(matrix: &Matrix) -> Self {
        let size = matrix.unknowns();
        let b = matrix.block[0];
        let mut factors = vec![0.0; size * size];
        for row in 0..matrix.height() {
            for (column, block) in matrix.row(row) {
                for (at, value) in block.iter().enumerate() {
                    factors[(column * b + at % b) * size + row * b + at / b] = *value;
                }
            }
        }
        for at in 0..size {
            let (done, rest) = factors.split_at_mut(at * size);
            let column = &mut rest[..size];
            eliminate(done, column);
            let scale = inverse(column[at]);
            for entry in &mut column[at + 1..] {
                *entry *= scale;
            }
        }
        Self { size, factors }
    }

    pub(crate) fn pivots(&self) -> Vec<f64> {
        self.factors.iter().copied().step_by(self.size + 1).collect()
    }

    /// Replaces `x` by A⁻¹ x.
    pub fn solve(&self, x: &mut [f64]) {
        eliminate(&self.factors, x);
        for at in (0..self.size).rev() {
            let column = &self.factors[at * self.size..];
            let value = x[at] * inverse(column[at]);
            x[at] = value;
            for (x, above) in x[..at].iter_mut().zip(column) {
                *x -= value * above;
            }
        }
    }

    /// A⁻¹, with every entry.
    pub fn inverse(&self) -> Result<Matrix> {
        let size = self.size;
        let mut columns = Array::zeros(size * size)?;
        for_each_chunk(&mut columns, size.max(1), |range, columns| {
            for (at, column) in range.zip(columns.chunks_exact_mut(size)) {
                column[at] = 1.0;
                self.solve(column);
            }
        });
        let pattern = Pattern {
            width: size,
            starts: Array::from_fn(size + 1, |row| row * size)?,
            columns: Array::from_fn(size * size, |entry| (entry % size) as u32)?,
        };
        let values = Array::from_fn(size * size, |at| columns[at % size * size + at / size])?;
        Ok(Matrix::new([1, 1], (pattern, values)))
    }
}

/// Forward substitution with the first `columns` of L.
fn eliminate(columns: &[f64], x: &mut [f64]) {
    for (at, column) in columns.chunks_exact(x.len().max(1)).enumerate() {
        let value = x[at];
        if value != 0.0 {
            for (x, below) in x[at + 1..].iter_mut().zip(&column[at + 1..]) {
                *x -= value * below;
            }
        }
    }
}
