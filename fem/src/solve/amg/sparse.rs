//! The sparse products that algebraic multigrid needs, on the host's threads.

use std::ops::Range;

use rayon::prelude::*;

/// The rows that one task takes. It is fixed, so results do not depend on the number of threads.
pub(super) const CHUNK: usize = 4096;

/// A matrix with at most this many rows is best factored.
pub(super) const FACTORED_ROWS: usize = 300;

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
        // A coarse level has few rows, but long ones.
        let rows = (height / 256).clamp(32, CHUNK);
        let piece = |(sum, scratch): &mut (RowSum, Self), first: usize| {
            scratch.starts.truncate(1);
            scratch.columns.clear();
            scratch.values.clear();
            for row in first..height.min(first + rows) {
                fill(row, sum);
                scratch.push_row(sum.drain());
            }
            scratch.clone()
        };
        let firsts = (0..height).into_par_iter().step_by(rows);
        let scratch = || (RowSum::new(width), Self::new(width));
        Self::stacked(width, firsts.map_init(scratch, piece).collect())
    }

    /// The rows of all the pieces. Every thread copies, which spreads the page faults.
    fn stacked(width: usize, pieces: Vec<Self>) -> Self {
        let mut starts = vec![0];
        for piece in &pieces {
            let first = starts[starts.len() - 1];
            starts.extend(piece.starts[1..].iter().map(|start| first + start));
        }
        let entries = starts[starts.len() - 1];
        let mut columns = vec![0; entries];
        let mut values = vec![0.0; entries];
        let mut rest = (&mut columns[..], &mut values[..]);
        let place = |piece: Self| {
            let len = ..piece.values.len();
            (piece, rest.0.split_off_mut(len).zip(rest.1.split_off_mut(len)))
        };
        let places: Vec<_> = pieces.into_iter().map(place).collect();
        places.into_par_iter().for_each(|(piece, place)| {
            let (columns, values) = place.expect("there is room for every piece");
            columns.copy_from_slice(&piece.columns);
            values.copy_from_slice(&piece.values);
        });
        Self { width, starts, columns, values }
    }

    pub(super) fn is_small(&self) -> bool {
        self.height() <= FACTORED_ROWS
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

    pub(super) fn scale_diagonal(&mut self, factor: f64) {
        for row in 0..self.height() {
            for entry in self.range(row).filter(|&entry| self.columns[entry] as usize == row) {
                self.values[entry] *= factor;
            }
        }
    }

    pub(super) fn diagonal(&self) -> Vec<f64> {
        let entry = |row| self.row(row).find(|entry| entry.0 == row).map_or(0.0, |entry| entry.1);
        (0..self.height()).into_par_iter().with_min_len(CHUNK).map(entry).collect()
    }

    pub(super) fn inverse_diagonal(&self) -> Vec<f64> {
        self.diagonal().into_iter().map(super::inverse).collect()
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
            for (middle, factor) in self.row(row) {
                sum.add_row(factor, right, middle);
            }
        })
    }

    /// The same matrix with each row's columns in rising order.
    pub(super) fn sorted(&self) -> Self {
        Self::from_sums(self.height(), self.width, |row, sum| {
            sum.add_row(1.0, self, row);
            // Only `drain` follows, which needs no entry's place.
            sum.entries.sort_unstable_by_key(|entry| entry.0);
        })
    }

    pub(super) fn transposed(&self) -> Self {
        let mut starts = vec![0; self.width + 1];
        for &column in &self.columns {
            starts[column as usize + 1] += 1;
        }
        for column in 0..self.width {
            starts[column + 1] += starts[column];
        }
        let mut columns = vec![0; self.values.len()];
        let mut values = vec![0.0; self.values.len()];
        // Each thread reads every column number, but fills only its own band of the result.
        let band = self.width.div_ceil(rayon::current_num_threads().min(8)).max(CHUNK);
        let mut rest = (&mut columns[..], &mut values[..]);
        let cut = |first: usize| {
            let own = first..self.width.min(first + band);
            let len = ..starts[own.end] - starts[first];
            (own, rest.0.split_off_mut(len).zip(rest.1.split_off_mut(len)))
        };
        let bands: Vec<_> = (0..self.width).step_by(band).map(cut).collect();
        bands.into_par_iter().for_each(|(own, place)| {
            let (columns, values) = place.expect("there is room for every band");
            let mut next: Vec<_> = own.clone().map(|at| starts[at] - starts[own.start]).collect();
            for row in 0..self.height() {
                for (column, value) in self.row(row).filter(|entry| own.contains(&entry.0)) {
                    let next = &mut next[column - own.start];
                    (columns[*next], values[*next]) = (row as u32, value);
                    *next += 1;
                }
            }
        });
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
    pub(super) fn new(width: usize) -> Self {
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
        for (column, value) in matrix.row(row) {
            self.add(column, factor * value);
        }
    }

    /// Gives up the row's entries, and starts another.
    pub(super) fn drain(&mut self) -> std::vec::Drain<'_, (usize, f64)> {
        for &(column, _) in &self.entries {
            self.places[column] = 0;
        }
        self.entries.drain(..)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transposing_twice_in_bands_sorts_each_row() {
        let width = 3 * CHUNK + 5;
        let matrix = Sparse::from_sums(2 * CHUNK, width, |row, sum| {
            for k in 0..row % 4 {
                sum.add((7 * row + 5000 * k) % width, (row + k) as f64);
            }
        });
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        let twice = pool.install(|| matrix.transposed().transposed());
        let sorted = matrix.sorted();
        assert_ne!(matrix.columns, sorted.columns);
        assert!(twice.starts == sorted.starts && twice.columns == sorted.columns);
        assert_eq!(twice.values, sorted.values);
    }
}
