//! Products of sparse matrices, a row at a time.

use std::hint::select_unpredictable;
use std::ops::Range;

use quadrille_base::Result;
use quadrille_sparse::{Array, Pattern, Rows, Transpose, for_each_chunk};

use crate::Matrix;
use crate::block::{add_transposed_product, for_prolongation, size};

/// One row of a result while its terms are added up.
pub(crate) struct RowSum {
    /// One more than each column's place in the row, or 0 if it has none.
    places: Vec<u32>,
    /// The row's columns, and then room for more.
    columns: Vec<u32>,
    /// A block for each of `columns`. Those past the row's end are zero.
    values: Vec<f64>,
    len: usize,
    block_len: usize,
}

impl RowSum {
    pub fn new(width: usize, block_len: usize) -> Self {
        Self { places: vec![0; width], columns: Vec::new(), values: Vec::new(), len: 0, block_len }
    }

    /// Calls `add` with each term, and the block of `block_len` values for its column.
    #[inline(always)]
    pub fn add<T>(
        &mut self,
        block_len: usize,
        terms: impl ExactSizeIterator<Item = (usize, T)>,
        mut add: impl FnMut(T, &mut [f64]),
    ) {
        if self.len + terms.len() > self.columns.len() {
            self.grow(self.len + terms.len());
        }
        let places = &mut self.places[..];
        let columns = &mut self.columns[..];
        let values = &mut self.values[..];
        let mut len = self.len;
        for (column, term) in terms {
            // No branch could foresee which columns are new.
            let known = places[column] as usize;
            columns[len] = column as u32;
            len += usize::from(known == 0);
            let place = select_unpredictable(known == 0, len, known);
            places[column] = place as u32;
            add(term, &mut values[(place - 1) * block_len..][..block_len]);
        }
        self.len = len;
    }

    #[cold]
    fn grow(&mut self, least: usize) {
        self.columns.resize(2 * least, 0);
        self.values.resize(2 * least * self.block_len, 0.0);
    }

    /// Adds one block.
    #[inline(always)]
    pub fn add_block(&mut self, column: usize, block: impl Iterator<Item = f64> + Clone) {
        self.add(self.block_len, std::iter::once((column, ())), |(), sum| {
            for (sum, value) in sum.iter_mut().zip(block.clone()) {
                *sum += value;
            }
        });
    }

    #[inline(always)]
    fn clear(&mut self) {
        for &column in &self.columns[..self.len] {
            self.places[column as usize] = 0;
        }
        self.values[..self.len * self.block_len].fill(0.0);
        self.len = 0;
    }

    /// Appends the row to `rows`, and starts another.
    #[inline(always)]
    pub fn finish(&mut self, rows: &mut Rows<f64>) {
        rows.columns.extend_from_slice(&self.columns[..self.len]);
        rows.values.extend_from_slice(&self.values[..self.len * self.block_len]);
        rows.end_row();
        self.clear();
    }
}

/// PᵀAP, as (PᵀA) P. Each row of PᵀA is used at once, so no intermediate matrix is stored.
///
/// `transpose` is that of the rows of P that A has too. P has a row for each column of A.
pub(crate) fn galerkin(a: &Matrix, p: &Matrix, transpose: &Transpose) -> Result<Matrix> {
    let [fine, coarse] = p.block;
    let nodes = p.pattern.width;
    let scratch =
        || [RowSum::new(a.pattern.width, fine * coarse), RowSum::new(nodes, coarse * coarse)];
    let rows = Pattern::from_rows([nodes; 2], coarse * coarse, scratch, |sums, range, rows| {
        for_prolongation!(p.block, |B, M| galerkin_rows::<B, M>(a, p, transpose, range, sums, rows))
    })?;
    Ok(Matrix::new([coarse; 2], rows))
}

#[inline(always)]
fn galerkin_rows<const B: usize, const M: usize>(
    a: &Matrix,
    p: &Matrix,
    transpose: &Transpose,
    range: Range<usize>,
    [middle, sum]: &mut [RowSum; 2],
    rows: &mut Rows<f64>,
) {
    let b = size::<B>(p.block[0]);
    let m = size::<M>(p.block[1]);
    for node in range {
        // The blocks of PᵀA are kept transposed, so that every inner loop runs over the modes.
        for (row, place) in transpose.column(node) {
            let weight = p.block_at::<B, M>(row, place);
            middle.add(
                b * m,
                a.row_of::<B, B>(row),
                #[inline(always)]
                |block, sum| add_transposed_product::<B, B, M>([b, b, m], block, weight, sum),
            );
        }
        sum.add_block(node, std::iter::empty());
        let blocks = middle.values.chunks_exact(b * m);
        for (&row, left) in middle.columns[..middle.len].iter().zip(blocks) {
            sum.add(
                m * m,
                p.row_of::<B, M>(row as usize),
                #[inline(always)]
                |block, sum| add_transposed_product::<B, M, M>([b, m, m], left, block, sum),
            );
        }
        middle.clear();
        sum.finish(rows);
    }
}

/// The diagonal of PᵀDP, for a `diagonal` D.
pub(crate) fn diagonal_energies(
    p: &Matrix,
    transpose: &Transpose,
    diagonal: &[f64],
) -> Result<Array<f64>> {
    let [fine, coarse] = p.block;
    let mut energies = Array::<f64>::zeros(p.pattern.width * coarse)?;
    for_each_chunk(&mut energies, coarse, |nodes, energies| {
        for (node, energies) in nodes.zip(energies.chunks_exact_mut(coarse)) {
            for (row, place) in transpose.column(node) {
                let block = p.block_at::<0, 0>(row, place);
                for i in 0..fine {
                    for (energy, value) in energies.iter_mut().zip(&block[i * coarse..]) {
                        *energy += value * value * diagonal[row * fine + i];
                    }
                }
            }
        }
    });
    Ok(energies)
}
