//! Matrices laid out for products with vectors, in single precision if that will do.
//!
//! Each row is divided by a power of two, so that any units fit and a symmetric matrix stays so. Vectors
//! and sums are always in double precision.

use std::ops::Range;

use bytemuck::Pod;
use quadrille_base::Result;
use quadrille_sparse::{Array, Pattern, rows_per_task, share, split_rows};

use crate::Matrix;
use crate::block::{size, specialize};

/// A row of a scalar matrix is padded with zeros to a multiple of this many entries.
const GROUP: usize = 4;

/// How a matrix's entries are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// As `f32`.
    Single,
    /// As `f64`.
    Double,
}

/// A stored entry.
pub(crate) trait Entry: Pod + Send + Sync + Into<f64> {
    fn rounded(value: f64) -> Self;
}

impl Entry for f32 {
    #[inline(always)]
    fn rounded(value: f64) -> Self {
        value as f32
    }
}

impl Entry for f64 {
    #[inline(always)]
    fn rounded(value: f64) -> Self {
        value
    }
}

/// Evaluates `$body` with `$entry` as the type for a precision.
macro_rules! for_precision {
    ($precision:expr, |$entry:ident| $body:expr) => {
        match $precision {
            $crate::Precision::Single => {
                type $entry = f32;
                $body
            }
            $crate::Precision::Double => {
                type $entry = f64;
                $body
            }
        }
    };
}

/// As `for_square`, for the blocks of matrices, prolongations and restrictions.
macro_rules! for_any_block {
    ($shape:expr, |$rows:ident, $columns:ident| $body:expr) => {
        specialize!(
            $shape,
            [[1, 1], [2, 3], [3, 2], [3, 3], [3, 6], [6, 3], [6, 6]],
            |$rows, $columns| $body
        )
    };
}

pub(crate) use for_precision;

/// How the entries of each row are dealt to several parts.
pub(crate) trait Parts: Sync {
    /// How many parts there are, at most 3.
    const COUNT: usize;

    /// The part of an entry in one of some `rows`, or `COUNT` to leave it out; and its column there.
    fn of(rows: &Range<usize>, row: usize, column: usize) -> (usize, usize);
}

/// What [`Packed::apply_with`] hands its products to.
type Store<'a> = dyn Fn(usize, &[f64], &mut [f64]) + Sync + 'a;

struct Whole;

impl Parts for Whole {
    const COUNT: usize = 1;

    #[inline(always)]
    fn of(_: &Range<usize>, _: usize, column: usize) -> (usize, usize) {
        (0, column)
    }
}

/// A matrix whose rows come in chunks. A chunk holds its first part for all its rows, then its second,
/// and so on, so that a pass over one part reads nothing else.
pub struct Packed {
    pub(crate) block: [usize; 2],
    pub(crate) precision: Precision,
    /// The rows of blocks in a chunk.
    pub(crate) chunk: usize,
    /// A row for each part of each row.
    pattern: Pattern,
    /// The bytes of the blocks, each by columns.
    values: Array<u64>,
    /// What each row of numbers was divided by.
    pub(crate) scales: Array<f64>,
}

impl Packed {
    /// A copy of `matrix`.
    pub fn new(matrix: &Matrix, precision: Precision) -> Result<Self> {
        Self::in_parts::<Whole>(matrix, precision, rows_per_task(matrix.height()).max(256))
    }

    pub(crate) fn in_parts<P: Parts>(
        matrix: &Matrix,
        precision: Precision,
        chunk: usize,
    ) -> Result<Self> {
        let group = if matrix.block == [1, 1] { GROUP } else { 1 };
        let mut lengths = Array::zeros(P::COUNT * matrix.height() + 1)?;
        let count = |(): &mut (), (index, lengths): (usize, &mut [usize])| {
            let rows = index * chunk..index * chunk + lengths.len() / P::COUNT;
            for (at, row) in rows.clone().enumerate() {
                let mut counts = [0_usize; 3];
                for &column in matrix.pattern.row(row) {
                    let (part, _) = P::of(&rows, row, column as usize);
                    for (index, count) in counts.iter_mut().enumerate() {
                        *count += usize::from(part == index);
                    }
                }
                for part in 0..P::COUNT {
                    lengths[part * rows.len() + at] = (counts[part] + group - 1) & !(group - 1);
                }
            }
        };
        share(lengths[1..].chunks_mut(P::COUNT * chunk).enumerate(), || (), count);
        let pattern = Pattern::with_lengths(matrix.pattern.width, lengths)?;
        let entries = pattern.columns.len() * matrix.block[0] * matrix.block[1];
        let words = for_precision!(precision, |T| (entries * size_of::<T>()).div_ceil(8));
        let values = Array::zeros(words)?;
        let scales = Array::zeros(matrix.unknowns())?;
        let mut packed = Self { block: matrix.block, precision, chunk, pattern, values, scales };
        packed.fill::<P>(matrix);
        Ok(packed)
    }

    /// Takes the values of a matrix with the pattern that this was made from.
    pub(crate) fn fill<P: Parts>(&mut self, matrix: &Matrix) {
        let Pattern { starts, columns, .. } = &mut self.pattern;
        let step = P::COUNT * self.chunk;
        let [r, c] = self.block;
        for_precision!(self.precision, |T| {
            let values = bytemuck::cast_slice_mut::<_, T>(&mut self.values);
            let tasks = split_rows(starts, step, columns, 1).into_iter();
            let tasks = tasks.zip(split_rows(starts, step, values, r * c));
            let tasks = tasks.zip(self.scales.chunks_mut(self.chunk * r));
            share(
                tasks,
                || (),
                |(), (((parts, columns), (_, values)), scales)| {
                    let rows = parts.start / P::COUNT..parts.end / P::COUNT;
                    let starts = &starts[parts];
                    for_any_block!([r, c], |R, C| fill_chunk::<P, T, R, C>(
                        matrix, rows, starts, columns, values, scales
                    ))
                },
            );
        });
    }

    /// One part of a chunk that has these `rows`.
    #[inline(always)]
    pub(crate) fn part<P: Parts, T: Entry>(&self, rows: &Range<usize>, part: usize) -> Part<'_, T> {
        Part {
            block: self.block,
            starts: &self.pattern.starts[P::COUNT * rows.start + part * rows.len()..]
                [..=rows.len()],
            columns: &self.pattern.columns,
            values: bytemuck::cast_slice(&self.values),
            scales: &self.scales[rows.start * self.block[0]..rows.end * self.block[0]],
        }
    }

    /// Takes the values of a matrix with the same pattern.
    pub fn refill(&mut self, matrix: &Matrix) {
        self.fill::<Whole>(matrix);
    }

    /// y = A x, or y += A x if it `adds`.
    pub fn apply(&self, x: &[f64], y: &mut [f64], adds: bool) {
        self.apply_with(Some(x), y, &|_, products, y| {
            for (y, product) in y.iter_mut().zip(products) {
                *y = if adds { *y + product } else { *product };
            }
        });
    }

    /// Hands `store` the first row of each chunk, its entries of A x, and its entries of y. With no x the
    /// products are zero.
    pub fn apply_with(&self, x: Option<&[f64]>, y: &mut [f64], store: &Store<'_>) {
        let r = self.block[0];
        share(y.chunks_mut(self.chunk * r).enumerate(), Vec::new, |products, (index, y)| {
            let rows = index * self.chunk..index * self.chunk + y.len() / r;
            products.resize(y.len(), 0.0);
            if let Some(x) = x {
                for_precision!(self.precision, |T| for_any_block!(self.block, |R, C| {
                    let part = self.part::<Whole, T>(&rows, 0);
                    for (row, sums) in products.chunks_exact_mut(size::<R>(r)).enumerate() {
                        part.product::<R, C>(row, x, sums);
                    }
                }));
            }
            store(rows.start * r, products, y);
        });
    }
}

/// Sets `scales` to a power of two near the largest entry in each of a node's rows, and `factors` to their
/// inverses.
#[inline(always)]
fn find_scales<const R: usize, const C: usize>(
    matrix: &Matrix,
    node: usize,
    scales: &mut [f64],
    factors: &mut [f64],
) {
    let r = size::<R>(matrix.block[0]);
    let c = size::<C>(matrix.block[1]);
    let range = matrix.pattern.range(node);
    let values = &matrix.values[range.start * r * c..range.end * r * c];
    for i in 0..r {
        let mut exponent = 1;
        for block in values.chunks_exact(r * c) {
            for value in &block[i * c..][..c] {
                exponent = exponent.max((value.to_bits() >> 52) as u32 & 0x7ff);
            }
        }
        let exponent = u64::from(exponent.min(2045));
        scales[i] = f64::from_bits(exponent << 52);
        factors[i] = f64::from_bits((2046 - exponent) << 52);
    }
}

#[inline(always)]
fn fill_chunk<P: Parts, T: Entry, const R: usize, const C: usize>(
    matrix: &Matrix,
    rows: Range<usize>,
    starts: &[usize],
    columns: &mut [u32],
    values: &mut [T],
    scales: &mut [f64],
) {
    let r = size::<R>(matrix.block[0]);
    let c = size::<C>(matrix.block[1]);
    let factors = &mut vec![0.0; r][..r];
    for (at, (row, scales)) in rows.clone().zip(scales.chunks_exact_mut(r)).enumerate() {
        find_scales::<R, C>(matrix, row, scales, factors);
        let mut next = [0; 3];
        for part in 0..P::COUNT {
            next[part] = starts[part * rows.len() + at] - starts[0];
        }
        for (column, block) in matrix.row_of::<R, C>(row) {
            let (part, column) = P::of(&rows, row, column);
            if part == P::COUNT {
                continue;
            }
            let place = next[part];
            next[part] += 1;
            columns[place] = column as u32;
            let target = &mut values[place * r * c..][..r * c];
            for i in 0..r {
                for j in 0..c {
                    target[j * r + i] = T::rounded(block[i * c + j] * factors[i]);
                }
            }
        }
    }
}

/// Writes what a device needs of a matrix: a scale for each row of numbers, and the blocks, each by rows and
/// divided by those scales. In single precision two entries share a word of `values`.
pub fn pack_rows(matrix: &Matrix, precision: Precision, scales: &mut [f64], values: &mut [f64]) {
    let [r, c] = matrix.block;
    let scales = scales.chunks_mut(rows_per_task(matrix.height()) * r);
    for_precision!(precision, |T| {
        let tasks = matrix.pattern.split(bytemuck::cast_slice_mut::<_, T>(values), r * c);
        share(
            tasks.into_iter().zip(scales),
            || vec![0.0; r],
            |factors, ((rows, values), scales)| {
                for_any_block!([r, c], |R, C| {
                    let r = size::<R>(r);
                    let c = size::<C>(c);
                    let mut targets = values.chunks_exact_mut(r * c);
                    for (row, scales) in rows.zip(scales.chunks_exact_mut(r)) {
                        find_scales::<R, C>(matrix, row, scales, factors);
                        for ((_, block), target) in matrix.row_of::<R, C>(row).zip(&mut targets) {
                            for i in 0..r {
                                for j in 0..c {
                                    target[i * c + j] = T::rounded(block[i * c + j] * factors[i]);
                                }
                            }
                        }
                    }
                })
            },
        );
    });
}

/// One part of the rows of one chunk.
pub(crate) struct Part<'a, T> {
    block: [usize; 2],
    starts: &'a [usize],
    columns: &'a [u32],
    values: &'a [T],
    scales: &'a [f64],
}

impl<T: Entry> Part<'_, T> {
    /// Sets `sums` to the product of a row with `x`.
    #[inline(always)]
    pub fn product<const R: usize, const C: usize>(&self, row: usize, x: &[f64], sums: &mut [f64]) {
        self.mapped_product::<R, C>(row, x, sums, |value| value);
    }

    /// The same after `map` has changed each entry, whose scale it must keep.
    #[inline(always)]
    pub fn mapped_product<const R: usize, const C: usize>(
        &self,
        row: usize,
        x: &[f64],
        sums: &mut [f64],
        map: impl Fn(f64) -> f64,
    ) {
        let r = size::<R>(self.block[0]);
        let c = size::<C>(self.block[1]);
        let range = self.starts[row]..self.starts[row + 1];
        let values = &self.values[range.start * r * c..range.end * r * c];
        let columns = &self.columns[range];
        let sums = &mut sums[..r];
        if R == 1 && C == 1 {
            let mut lanes = [0.0; GROUP];
            let groups = columns.as_chunks::<GROUP>().0.iter().zip(values.as_chunks::<GROUP>().0);
            for (columns, values) in groups {
                // Padding has the value 0 and the column 0.
                let x: [f64; GROUP] = std::array::from_fn(|lane| x[columns[lane] as usize]);
                for lane in 0..GROUP {
                    lanes[lane] += map(values[lane].into()) * x[lane];
                }
            }
            sums[0] = (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
        } else if R == 0 {
            sums.fill(0.0);
            for (&column, block) in columns.iter().zip(values.chunks_exact(r * c)) {
                for (values, x) in block.chunks_exact(r).zip(&x[column as usize * c..]) {
                    for (sum, &value) in sums.iter_mut().zip(values) {
                        *sum += map(value.into()) * x;
                    }
                }
            }
        } else {
            // A sum for each column of a block keeps the additions independent.
            let mut lanes = [[0.0; R]; C];
            for (&column, block) in columns.iter().zip(values.chunks_exact(R * C)) {
                let x = &x[column as usize * C..][..C];
                for j in 0..C {
                    for i in 0..R {
                        lanes[j][i] += map(block[j * R + i].into()) * x[j];
                    }
                }
            }
            for i in 0..R {
                sums[i] = lanes.iter().map(|lane| lane[i]).sum();
            }
        }
        for (sum, scale) in sums.iter_mut().zip(&self.scales[row * r..][..r]) {
            *sum *= scale;
        }
    }
}
