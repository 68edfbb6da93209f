//! Compressed rows, with no values.

use std::ops::Range;

use quadrille_base::{Result, checked_product};

use crate::{Array, for_each_chunk, rows_per_task, share};

/// A column that stands for no entry. A transpose leaves it out.
pub const ABSENT: u32 = u32::MAX;

/// The rows whose least and greatest column a transposition notes together.
const SPAN_ROWS: usize = 256;

/// The fewest entries that are worth a thread of a transposition.
const BAND_ENTRIES: usize = 1 << 14;

/// The columns of each row of a matrix, in any order.
pub struct Pattern {
    /// The number of columns.
    pub width: usize,
    /// Where each row starts among the entries, and then where the last one ends.
    pub starts: Array<usize>,
    /// The column of each entry.
    pub columns: Array<u32>,
}

/// A pattern by columns.
pub struct Transpose {
    /// The rows of each column, rising.
    pub pattern: Pattern,
    /// The place of each entry within its row of the original.
    pub places: Array<u32>,
}

impl Pattern {
    /// The pattern whose rows have the `lengths` that follow a leading 0. All its columns are 0.
    pub fn with_lengths(width: usize, mut lengths: Array<usize>) -> Result<Self> {
        let mut total = 0;
        for length in lengths.iter_mut() {
            total += *length;
            *length = total;
        }
        Ok(Self { width, starts: lengths, columns: Array::zeros(total)? })
    }

    /// The number of rows.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.starts.len() - 1
    }

    /// The entries of a row.
    #[inline(always)]
    pub fn range(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    /// The columns of a row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[u32] {
        &self.columns[self.range(row)]
    }

    /// Cuts an array with `per_entry` values for each entry into tasks of whole rows.
    pub fn split<'a, T>(
        &self,
        values: &'a mut [T],
        per_entry: usize,
    ) -> Vec<(Range<usize>, &'a mut [T])> {
        split_rows(&self.starts, rows_per_task(self.height()), values, per_entry)
    }

    /// Each thread fills a band of columns, and reads only the rows that may reach it.
    pub fn transposed(&self) -> Result<Transpose> {
        checked_product("the number of rows of a matrix", &[self.height()], ABSENT as usize)?;
        let rows_of = |span: usize| span * SPAN_ROWS..self.height().min((span + 1) * SPAN_ROWS);
        let mut spans = vec![0..0; self.height().div_ceil(SPAN_ROWS)];
        for_each_chunk(&mut spans, 1, |range, spans| {
            for (rows, span) in range.map(rows_of).zip(spans) {
                let columns = &self.columns[self.starts[rows.start]..self.starts[rows.end]];
                let first = columns.iter().fold(ABSENT, |first, &column| first.min(column));
                let end = columns.iter().fold(0, |end, column| column.wrapping_add(1).max(end));
                *span = first as usize..end as usize;
            }
        });
        let reaching = |band: Range<usize>| {
            let reaches = move |span: &Range<usize>| span.start < band.end && band.start < span.end;
            spans.iter().enumerate().filter(move |it| reaches(it.1)).map(|it| rows_of(it.0))
        };
        let bands = rayon::current_num_threads().min(self.columns.len() / BAND_ENTRIES + 1);
        let band = self.width.div_ceil(bands).max(1);

        let mut lengths = Array::<usize>::zeros(self.width + 1)?;
        let count = |(): &mut (), (index, lengths): (usize, &mut [usize])| {
            let first = index * band;
            for rows in reaching(first..first + lengths.len()) {
                for &column in &self.columns[self.starts[rows.start]..self.starts[rows.end]] {
                    if let Some(length) = lengths.get_mut((column as usize).wrapping_sub(first)) {
                        *length += 1;
                    }
                }
            }
        };
        share(lengths[1..].chunks_mut(band).enumerate(), || (), count);
        let mut pattern = Self::with_lengths(self.height(), lengths)?;
        let mut places = Array::zeros(pattern.columns.len())?;
        let starts = &pattern.starts;
        let tasks = split_rows(starts, band, &mut pattern.columns, 1);
        let tasks = tasks.into_iter().zip(split_rows(starts, band, &mut places, 1));
        share(tasks, Vec::new, |next, ((band, rows), (_, places))| {
            next.clear();
            next.extend(starts[band.clone()].iter().map(|start| start - starts[band.start]));
            for row in reaching(band.clone()).flatten() {
                for (place, &column) in (0..).zip(self.row(row)) {
                    if let Some(next) = next.get_mut((column as usize).wrapping_sub(band.start)) {
                        rows[*next] = row as u32;
                        places[*next] = place;
                        *next += 1;
                    }
                }
            }
        });
        Ok(Transpose { pattern, places })
    }
}

impl Transpose {
    /// The rows that have an entry in a column, each with the place of that entry within it.
    #[inline(always)]
    pub fn column(&self, column: usize) -> impl Iterator<Item = (usize, usize)> {
        let range = self.pattern.range(column);
        let entries = self.pattern.columns[range.clone()].iter().zip(&self.places[range]);
        entries.map(|(&row, &place)| (row as usize, place as usize))
    }
}

/// Cuts an array with `per_entry` values for each entry into runs of `rows` of the rows at `starts`.
pub fn split_rows<'a, T>(
    starts: &[usize],
    rows: usize,
    mut values: &'a mut [T],
    per_entry: usize,
) -> Vec<(Range<usize>, &'a mut [T])> {
    let height = starts.len() - 1;
    let cut = |first: usize| {
        let end = height.min(first + rows);
        let own = values.split_off_mut(..(starts[end] - starts[first]) * per_entry);
        (first..end, own.expect("the array has values for every entry"))
    };
    (0..height).step_by(rows).map(cut).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transpose_lists_every_entry_once_on_any_number_of_threads() -> Result<()> {
        let width = 30_011;
        let columns = |row: usize| {
            (0..row % 5)
                .map(move |k| if k == 2 { ABSENT } else { ((row + 9000 * k) % width) as u32 })
        };
        let mut expected = vec![Vec::new(); width];
        for row in 0..40_000 {
            for (place, column) in columns(row).enumerate().filter(|it| it.1 != ABSENT) {
                expected[column as usize].push((row, place));
            }
        }
        for threads in [1, 3] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let transpose = pool.install(|| {
                let fill = |(): &mut (), range: Range<usize>, rows: &mut crate::Rows<u8>| {
                    for row in range {
                        rows.columns.extend(columns(row));
                        rows.end_row();
                    }
                };
                Pattern::from_rows([40_000, width], 0, || (), fill)?.0.transposed()
            })?;
            assert!((0..width).all(|at| transpose.column(at).eq(expected[at].iter().copied())));
        }
        Ok(())
    }
}
