//! Sparse matrices of dense blocks.

use std::ops::Range;
use std::sync::Arc;

use quadrille_base::Result;
use quadrille_sparse::{Array, Pattern, Transpose, for_each_chunk, share};

use crate::block::{for_square, inverse, size};

/// A matrix in compressed rows of blocks. A row or a column of blocks is a node.
pub struct Matrix {
    /// The nodes that are coupled. Work is quickest if a row starts with its diagonal block.
    pub pattern: Arc<Pattern>,
    /// The rows and columns of a block.
    pub block: [usize; 2],
    /// Each block in turn, by rows.
    pub values: Array<f64>,
}

impl Matrix {
    pub(crate) fn new(block: [usize; 2], (pattern, values): (Pattern, Array<f64>)) -> Self {
        Self { pattern: Arc::new(pattern), block, values }
    }

    /// The number of rows of blocks.
    pub fn height(&self) -> usize {
        self.pattern.height()
    }

    /// The number of rows of numbers.
    pub fn unknowns(&self) -> usize {
        self.height() * self.block[0]
    }

    /// The blocks of a row, with their columns.
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (usize, &[f64])> {
        self.row_of::<0, 0>(row)
    }

    /// The same where the shape of a block may be a constant.
    #[inline(always)]
    pub(crate) fn row_of<const R: usize, const C: usize>(
        &self,
        row: usize,
    ) -> impl ExactSizeIterator<Item = (usize, &[f64])> {
        let len = size::<R>(self.block[0]) * size::<C>(self.block[1]);
        let range = self.pattern.range(row);
        let blocks = self.values[range.start * len..range.end * len].chunks_exact(len);
        self.pattern.columns[range].iter().map(|&column| column as usize).zip(blocks)
    }

    /// The block at a place within a row.
    #[inline(always)]
    pub(crate) fn block_at<const R: usize, const C: usize>(
        &self,
        row: usize,
        place: usize,
    ) -> &[f64] {
        let len = size::<R>(self.block[0]) * size::<C>(self.block[1]);
        &self.values[(self.pattern.starts[row] + place) * len..][..len]
    }

    /// The block that joins a node to itself.
    pub(crate) fn diagonal_block(&self, node: usize) -> Option<&[f64]> {
        let place = self.pattern.row(node).iter().position(|&column| column as usize == node)?;
        Some(self.block_at::<0, 0>(node, place))
    }

    /// The diagonal entry of each unknown.
    pub fn diagonal(&self) -> Result<Array<f64>> {
        let size = self.block[0];
        let mut diagonal = Array::zeros(self.unknowns())?;
        for_each_chunk(&mut diagonal, size, |nodes, diagonal| {
            for (node, diagonal) in nodes.zip(diagonal.chunks_exact_mut(size)) {
                let Some(block) = self.diagonal_block(node) else { continue };
                for i in 0..size {
                    diagonal[i] = block[i * size + i];
                }
            }
        });
        Ok(diagonal)
    }

    /// Calls `change` in parallel with the row, the column and the values of each block.
    pub fn change_blocks(&mut self, change: impl Fn(usize, usize, &mut [f64]) + Sync) {
        let len = self.block[0] * self.block[1];
        let pattern = &*self.pattern;
        let task = |(): &mut (), (rows, values): (Range<usize>, &mut [f64])| {
            let mut blocks = values.chunks_exact_mut(len);
            for row in rows {
                for (&column, block) in pattern.row(row).iter().zip(&mut blocks) {
                    change(row, column as usize, block);
                }
            }
        };
        share(pattern.split(&mut self.values, len), || (), task);
    }

    /// y = A x, for square blocks.
    pub(crate) fn apply(&self, x: &[f64], y: &mut [f64]) {
        for_each_chunk(y, self.block[0], |rows, y| {
            for_square!(self.block, |B| self.apply_rows::<B>(rows, x, y))
        });
    }

    #[inline(always)]
    fn apply_rows<const B: usize>(&self, rows: Range<usize>, x: &[f64], y: &mut [f64]) {
        let b = size::<B>(self.block[0]);
        for (row, y) in rows.zip(y.chunks_exact_mut(b)) {
            let mut local = [0.0; B];
            y.fill(0.0);
            let sums = if B == 0 { &mut *y } else { &mut local[..] };
            for (column, block) in self.row_of::<B, B>(row) {
                let x = &x[column * b..][..b];
                for i in 0..b {
                    sums[i] += crate::block::dot(&block[i * b..][..b], x);
                }
            }
            y[..B].copy_from_slice(&local);
        }
    }

    /// The transpose, given that of the pattern.
    pub(crate) fn transposed_by(&self, transpose: &Transpose) -> Result<Self> {
        let [rows, columns] = self.block;
        let mut values = Array::zeros(self.values.len())?;
        let task = |(): &mut (), (range, values): (Range<usize>, &mut [f64])| {
            let mut blocks = values.chunks_exact_mut(rows * columns);
            for column in range {
                for ((row, place), target) in transpose.column(column).zip(&mut blocks) {
                    let block = self.block_at::<0, 0>(row, place);
                    for i in 0..rows {
                        for j in 0..columns {
                            target[j * rows + i] = block[i * columns + j];
                        }
                    }
                }
            }
        };
        let Pattern { width, starts, columns: indices } = &transpose.pattern;
        share(transpose.pattern.split(&mut values, rows * columns), || (), task);
        let pattern = Pattern {
            width: *width,
            starts: Array::from_fn(starts.len(), |row| starts[row])?,
            columns: Array::from_fn(indices.len(), |entry| indices[entry])?,
        };
        Ok(Self::new([columns, rows], (pattern, values)))
    }

    /// The transpose, whose rows have rising columns.
    pub fn transposed(&self) -> Result<Self> {
        self.transposed_by(&self.pattern.transposed()?)
    }
}

/// The factors that make a matrix's diagonal ±1 from both sides.
pub(crate) fn roots(diagonal: &[f64]) -> Result<Array<f64>> {
    Array::from_fn(diagonal.len(), |row| inverse(diagonal[row].abs().sqrt()))
}
