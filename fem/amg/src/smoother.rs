//! Symmetric Gauss-Seidel within each chunk of rows, and Jacobi between chunks.

use std::ops::Range;

use quadrille_base::Result;
use quadrille_sparse::{Array, for_each_chunk, share};

use crate::block::{dot, for_square, inverse, size};
use crate::matrix::roots;
use crate::packed::{Entry, Parts, for_precision};
use crate::{Matrix, Packed, Precision};

/// The unknowns that one thread sweeps through at a time. Their rows stay in its cache between the forward
/// and the backward sweep.
const CHUNK: usize = 4096;

/// The parts of a row: within its chunk before and after its node, and outside its chunk.
const LOWER: usize = 0;
const UPPER: usize = 1;
const OUTSIDE: usize = 2;

struct Triangles;

impl Parts for Triangles {
    const COUNT: usize = 3;

    #[inline(always)]
    fn of(rows: &Range<usize>, row: usize, column: usize) -> (usize, usize) {
        let within = column.wrapping_sub(rows.start);
        let part = usize::from(column > row) + Self::COUNT * usize::from(column == row);
        std::hint::select_unpredictable(within < rows.len(), (part, within), (OUTSIDE, column))
    }
}

/// What a sweep does, named after the method of [`GaussSeidel`] that it serves.
#[derive(Clone, Copy)]
enum Pass {
    /// From b, x = 0 is smoothed, and `rest` is the residual as far as the chunk knows it.
    Start,
    /// x is smoothed, given b less the outside part in `rest`.
    Smooth,
    /// The same, and then `rest` is the residual as far as the chunk knows it.
    Restart,
}

/// A matrix, and the means to smooth with it.
pub struct GaussSeidel {
    /// All but the diagonal blocks.
    couplings: Packed,
    /// The diagonal blocks, by rows.
    blocks: Array<f64>,
    /// The inverse of the diagonal that it divides by.
    scales: Array<f64>,
}

impl GaussSeidel {
    /// For a square matrix.
    pub fn new(matrix: &Matrix, precision: Precision) -> Result<Self> {
        let size = matrix.block[0];
        let mut smoother = Self {
            couplings: Packed::in_parts::<Triangles>(matrix, precision, CHUNK.div_ceil(size))?,
            blocks: Array::zeros(matrix.unknowns() * size)?,
            scales: Array::zeros(matrix.unknowns())?,
        };
        smoother.fill_diagonal(matrix).map(|()| smoother)
    }

    /// Takes the values of a matrix with the same pattern.
    pub fn refill(&mut self, matrix: &Matrix) -> Result<()> {
        self.couplings.fill::<Triangles>(matrix);
        self.fill_diagonal(matrix)
    }

    /// It divides by the ℓ₁ diagonal of Baker, Falgout, Kolev and Yang, with which it always converges:
    /// half of a row's entries outside its chunk join it, where they are large enough to matter.
    fn fill_diagonal(&mut self, matrix: &Matrix) -> Result<()> {
        let b = matrix.block[0];
        for_each_chunk(&mut self.blocks, b * b, |nodes, blocks| {
            for (node, target) in nodes.zip(blocks.chunks_exact_mut(b * b)) {
                for (target, value) in
                    target.iter_mut().zip(matrix.diagonal_block(node).unwrap_or(&[]))
                {
                    *target = *value;
                }
            }
        });
        let mut diagonal = Array::<f64>::zeros(matrix.unknowns())?;
        for_each_chunk(&mut diagonal, b, |nodes, diagonal| {
            for (node, diagonal) in nodes.zip(diagonal.chunks_exact_mut(b)) {
                for i in 0..b {
                    diagonal[i] = self.blocks[(node * b + i) * b + i];
                }
            }
        });
        let roots = roots(&diagonal)?;
        let couplings = &self.couplings;
        let task = |(): &mut (), (index, scales): (usize, &mut [f64])| {
            let rows = rows_of(couplings, index, scales);
            for_precision!(couplings.precision, |T| for_square!(matrix.block, |B| {
                let outside = couplings.part::<Triangles, T>(&rows, OUTSIDE);
                for (row, sums) in scales.chunks_exact_mut(b).enumerate() {
                    outside.mapped_product::<B, B>(row, &roots, sums, f64::abs);
                }
            }));
            for (row, scale) in (rows.start * b..).zip(scales) {
                let growth = 1.0 + 0.5 * *scale * roots[row];
                *scale = inverse(diagonal[row] * if growth > 4.0 / 3.0 { growth } else { 1.0 });
            }
        };
        share(self.scales.chunks_mut(couplings.chunk * b).enumerate(), || (), task);
        Ok(())
    }

    /// Whether a sweep is shared between threads, and so needs a pool.
    pub fn is_parallel(&self) -> bool {
        self.scales.len() > CHUNK
    }

    /// Improves `x` as a solution of A x = b; `rest` is scratch.
    pub fn smooth(&self, b: &[f64], x: &mut [f64], rest: &mut [f64]) {
        self.subtract_outside(Some(b), x, rest);
        self.sweep(Pass::Smooth, b, x, rest);
    }

    /// The same from x = 0, whatever it holds, and then sets `residual` to b − A x.
    pub fn start(&self, b: &[f64], x: &mut [f64], residual: &mut [f64]) {
        self.sweep(Pass::Start, b, x, residual);
        self.subtract_outside(None, x, residual);
    }

    /// The same from the `x` that is given.
    pub fn restart(&self, b: &[f64], x: &mut [f64], residual: &mut [f64]) {
        self.subtract_outside(Some(b), x, residual);
        self.sweep(Pass::Restart, b, x, residual);
        self.subtract_outside(None, x, residual);
    }

    /// Sets `rest` to `b`, or to itself, less the part of A x that joins different chunks.
    fn subtract_outside(&self, b: Option<&[f64]>, x: &[f64], rest: &mut [f64]) {
        let couplings = &self.couplings;
        let n = couplings.block[0];
        let task = |sums: &mut Vec<f64>, (index, rest): (usize, &mut [f64])| {
            let rows = rows_of(couplings, index, rest);
            if let Some(b) = b {
                rest.copy_from_slice(&b[rows.start * n..rows.end * n]);
            }
            for_precision!(couplings.precision, |T| for_square!(couplings.block, |B| {
                let outside = couplings.part::<Triangles, T>(&rows, OUTSIDE);
                let mut local = [0.0; B];
                let sums = if B == 0 { &mut sums[..] } else { &mut local[..] };
                for (row, rest) in rest.chunks_exact_mut(size::<B>(n)).enumerate() {
                    outside.product::<B, B>(row, x, sums);
                    for (rest, sum) in rest.iter_mut().zip(&*sums) {
                        *rest -= sum;
                    }
                }
            }));
        };
        share(rest.chunks_mut(couplings.chunk * n).enumerate(), || vec![0.0; n], task);
    }

    fn sweep(&self, pass: Pass, b: &[f64], x: &mut [f64], rest: &mut [f64]) {
        let couplings = &self.couplings;
        let len = couplings.chunk * couplings.block[0];
        let chunks = x.chunks_mut(len).zip(rest.chunks_mut(len)).zip(b.chunks(len));
        share(chunks.enumerate(), Vec::new, |scratch, (index, ((x, rest), b))| {
            let rows = rows_of(couplings, index, x);
            scratch.resize(x.len(), 0.0);
            for_precision!(couplings.precision, |T| for_square!(couplings.block, |B| {
                self.sweep_chunk::<T, B>(pass, &rows, b, [x, rest, scratch])
            }));
        });
    }

    /// `above` gets the upper part of A x for each row.
    #[inline(always)]
    fn sweep_chunk<T: Entry, const B: usize>(
        &self,
        pass: Pass,
        rows: &Range<usize>,
        b: &[f64],
        [x, rest, above]: [&mut [f64]; 3],
    ) {
        let n = size::<B>(self.couplings.block[0]);
        let lower = self.couplings.part::<Triangles, T>(rows, LOWER);
        let upper = self.couplings.part::<Triangles, T>(rows, UPPER);
        let blocks = &self.blocks[rows.start * n * n..rows.end * n * n];
        let scales = &self.scales[rows.start * n..rows.end * n];
        let mut local = [0.0; B];
        let mut any = vec![0.0; if B == 0 { n } else { 0 }];
        let sums = if B == 0 { &mut any[..] } else { &mut local[..] };
        let own = |row: usize, i: usize, x: &[f64]| {
            dot(&blocks[(row * n + i) * n..][..n], &x[row * n..][..n])
        };
        let is_from_zero = matches!(pass, Pass::Start);
        if is_from_zero {
            x.fill(0.0);
            rest.copy_from_slice(b);
        }
        // The backward sweep reaches a row before those above it change, so it can reuse their sum.
        for row in 0..rows.len() {
            lower.product::<B, B>(row, x, sums);
            for i in 0..n {
                rest[row * n + i] -= sums[i];
            }
            if is_from_zero {
                sums.fill(0.0);
            } else {
                upper.product::<B, B>(row, x, sums);
            }
            for i in 0..n {
                let at = row * n + i;
                x[at] += (rest[at] - sums[i] - own(row, i, x)) * scales[at];
            }
        }
        for row in (0..rows.len()).rev() {
            upper.product::<B, B>(row, x, sums);
            for i in (0..n).rev() {
                let at = row * n + i;
                above[at] = sums[i];
                x[at] += (rest[at] - sums[i] - own(row, i, x)) * scales[at];
            }
        }
        if matches!(pass, Pass::Smooth) {
            return;
        }
        for row in 0..rows.len() {
            lower.product::<B, B>(row, x, sums);
            for i in 0..n {
                let at = row * n + i;
                rest[at] = b[at] - sums[i] - own(row, i, x) - above[at];
            }
        }
    }
}

/// The nodes of a chunk, given its number and its entries of a vector.
fn rows_of(couplings: &Packed, index: usize, entries: &[f64]) -> Range<usize> {
    let first = index * couplings.chunk;
    first..first + entries.len() / couplings.block[0]
}
