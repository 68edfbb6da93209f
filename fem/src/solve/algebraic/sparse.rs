//! The sparse products that algebraic multigrid needs, on the host's threads.

use std::ops::Range;

use rayon::prelude::*;

/// The rows that one task takes. It is fixed, so results do not depend on the number of threads.
pub(super) const CHUNK: usize = 4096;

/// A matrix in compressed rows, whose columns need not be sorted.
#[derive(Clone)]
pub(super) struct Sparse {
    pub(super) width: usize,
    pub(super) starts: Vec<usize>,
    pub(super) columns: Vec<u32>,
    pub(super) values: Vec<f64>,
}

impl Sparse {
    /// A matrix with no rows yet.
    pub(super) fn new(width: usize) -> Self {
        Self { width, starts: vec![0], columns: Vec::new(), values: Vec::new() }
    }

    pub(super) fn push_row(&mut self, entries: impl IntoIterator<Item = (usize, f64)>) {
        for (column, value) in entries {
            self.columns.push(column as u32);
            self.values.push(value);
        }
        self.starts.push(self.columns.len());
    }

    /// The matrix whose rows `fill` sums up, in parallel.
    pub(super) fn from_sums(
        height: usize,
        width: usize,
        fill: impl Fn(usize, &mut RowSum) + Sync,
    ) -> Self {
        let piece = |sum: &mut RowSum, chunk: usize| {
            let mut piece = Self::new(width);
            for row in chunk * CHUNK..height.min((chunk + 1) * CHUNK) {
                fill(row, sum);
                sum.move_to(&mut piece);
            }
            piece
        };
        let chunks = (0..height.div_ceil(CHUNK)).into_par_iter();
        let pieces: Vec<_> = chunks.map_init(|| RowSum::new(width), piece).collect();
        let mut whole = Self::new(width);
        let entries = pieces.iter().map(|piece| piece.values.len()).sum();
        whole.columns.reserve_exact(entries);
        whole.values.reserve_exact(entries);
        for piece in pieces {
            whole.starts.extend(piece.starts[1..].iter().map(|start| start + whole.values.len()));
            whole.columns.extend(piece.columns);
            whole.values.extend(piece.values);
        }
        whole
    }

    pub(super) fn height(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn range(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let entries = self.columns[self.range(row)].iter().zip(&self.values[self.range(row)]);
        entries.map(|(&column, &value)| (column as usize, value))
    }

    pub(super) fn diagonal(&self) -> Vec<f64> {
        let entry = |row| self.row(row).find(|entry| entry.0 == row).map_or(0.0, |entry| entry.1);
        (0..self.height()).into_par_iter().with_min_len(CHUNK).map(entry).collect()
    }

    /// Calls `store` with each row's index, its product with `x`, and its entry of `y`.
    pub(super) fn apply(
        &self,
        x: &[f64],
        y: &mut [f64],
        store: impl Fn(usize, f64, &mut f64) + Sync,
    ) {
        y.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, y)| {
            for (row, y) in (chunk * CHUNK..).zip(y) {
                store(row, self.row(row).map(|(column, value)| value * x[column]).sum(), y);
            }
        });
    }

    pub(super) fn times(&self, right: &Self) -> Self {
        Self::from_sums(self.height(), right.width, |row, sum| {
            self.row(row).for_each(|(middle, factor)| sum.add_row(factor, right, middle));
        })
    }

    pub(super) fn transposed(&self) -> Self {
        let mut starts = vec![0; self.width + 1];
        self.columns.iter().for_each(|&column| starts[column as usize + 1] += 1);
        (0..self.width).for_each(|column| starts[column + 1] += starts[column]);
        let mut next = starts.clone();
        let (mut columns, mut values) = (vec![0; self.values.len()], vec![0.0; self.values.len()]);
        for row in 0..self.height() {
            for (column, value) in self.row(row) {
                (columns[next[column]], values[next[column]]) = (row as u32, value);
                next[column] += 1;
            }
        }
        Self { width: self.height(), starts, columns, values }
    }
}

/// One row of a result while its terms are added up.
pub(super) struct RowSum {
    /// One more than each column's place in `entries`, or 0 if it has none.
    places: Vec<u32>,
    entries: Vec<(usize, f64)>,
}

impl RowSum {
    fn new(width: usize) -> Self {
        Self { places: vec![0; width], entries: Vec::new() }
    }

    pub(super) fn add(&mut self, column: usize, value: f64) {
        match self.places[column] {
            0 => {
                self.entries.push((column, value));
                self.places[column] = self.entries.len() as u32;
            }
            place => self.entries[place as usize - 1].1 += value,
        }
    }

    pub(super) fn add_row(&mut self, factor: f64, matrix: &Sparse, row: usize) {
        matrix.row(row).for_each(|(column, value)| self.add(column, factor * value));
    }

    fn move_to(&mut self, matrix: &mut Sparse) {
        self.entries.iter().for_each(|&(column, _)| self.places[column] = 0);
        matrix.push_row(self.entries.drain(..));
    }
}
