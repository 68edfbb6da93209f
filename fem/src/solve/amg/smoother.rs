//! Symmetric Gauss-Seidel within each chunk of rows, and Jacobi between chunks.

use std::ops::Range;

use rayon::prelude::*;

use super::inverse;
use super::sparse::{CHUNK, Sparse};

pub(super) struct Smoother {
    /// The inverse of the diagonal that it divides by.
    scales: Vec<f64>,
    /// For each row, where its entries in its own chunk start, reach the diagonal, and end.
    marks: Vec<[usize; 3]>,
}

impl Smoother {
    pub(super) fn new(matrix: &Sparse) -> Self {
        let marks = |row: usize| {
            let range = matrix.range(row);
            let first = row / CHUNK * CHUNK;
            let columns = &matrix.columns[range.clone()];
            let reach = |end| range.start + columns.partition_point(|&at| (at as usize) < end);
            [first, row, first + CHUNK].map(reach)
        };
        let marks = (0..matrix.height()).into_par_iter().with_min_len(CHUNK).map(marks).collect();
        Self { scales: scales(matrix), marks }
    }

    /// Improves `x` as a solution of A x = b; `rest` is scratch.
    pub(super) fn smooth(&self, matrix: &Sparse, b: &[f64], x: &mut [f64], rest: &mut [f64]) {
        let product = |entries: Range<usize>, x: &[f64], first: usize| -> f64 {
            let entries = matrix.columns[entries.clone()].iter().zip(&matrix.values[entries]);
            entries.map(|(&column, value)| value * x[column as usize - first]).sum()
        };
        rest.par_iter_mut().with_min_len(CHUNK).enumerate().for_each(|(row, rest)| {
            let range = matrix.range(row);
            let [start, _, end] = self.marks[row];
            *rest = b[row] - product(range.start..start, x, 0) - product(end..range.end, x, 0);
        });
        let chunks = x.par_chunks_mut(CHUNK).zip(rest.par_chunks_mut(CHUNK));
        chunks.enumerate().for_each(|(chunk, (x, rest))| {
            let first = chunk * CHUNK;
            let relax = |at: usize, x: &mut [f64], rest: f64| {
                let [_, diagonal, end] = self.marks[first + at];
                x[at] += (rest - product(diagonal..end, x, first)) * self.scales[first + at];
            };
            // The backward sweep reaches a row before those above it change, so it can reuse their sum.
            for at in 0..x.len() {
                let [start, diagonal, _] = self.marks[first + at];
                rest[at] -= product(start..diagonal, x, first);
                relax(at, x, rest[at]);
            }
            for at in (0..x.len()).rev() {
                relax(at, x, rest[at]);
            }
        });
    }
}

/// The ℓ₁ diagonal of Baker, Falgout, Kolev and Yang, with which the smoother always converges:
/// half of a row's entries outside its chunk join it, where they are large enough to matter.
fn scales(matrix: &Sparse) -> Vec<f64> {
    let diagonal = matrix.diagonal();
    let scale = |(row, &own): (usize, &f64)| {
        let outside = matrix.row(row).filter(|entry| entry.0 / CHUNK != row / CHUNK);
        let relative = |(column, value): (usize, f64)| {
            value.abs() * (inverse(own) * inverse(diagonal[column])).abs().sqrt()
        };
        let growth = 1.0 + 0.5 * outside.map(relative).sum::<f64>();
        inverse(if growth > 4.0 / 3.0 { growth * own } else { own })
    };
    diagonal.par_iter().with_min_len(CHUNK).enumerate().map(scale).collect()
}
