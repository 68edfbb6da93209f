//! Matrices in compressed sparse row form.

use std::io::Write;

use quadrille_base::{Error, Result, ensure_size};

use super::pieces::Pieces;
use super::routing::Places;
use super::{Assembler, sparsity};
use crate::{Operator, Vector};

/// An integer type that a caller's sparse pattern may use: `i32`, `u32`, `i64`, `u64` or `usize`.
pub trait SparseIndex: Copy + Sync + sealed::Index {}

mod sealed {
    pub trait Index {
        /// The index, or `usize::MAX` if it is negative or too large.
        fn index(self) -> usize;
    }
}

macro_rules! sparse_index {
    ($($integer:ty),*) => {$(
        impl SparseIndex for $integer {}

        impl sealed::Index for $integer {
            fn index(self) -> usize {
                usize::try_from(self).unwrap_or(usize::MAX)
            }
        }
    )*};
}

sparse_index!(i32, u32, i64, u64, usize);

/// A pattern that has been checked.
pub(super) struct Pattern<'a, O, C> {
    row_offsets: &'a [O],
    columns: &'a [C],
}

impl<'a, O: SparseIndex, C: SparseIndex> Pattern<'a, O, C> {
    pub(super) fn new(operator: &Operator, row_offsets: &'a [O], columns: &'a [C]) -> Result<Self> {
        let rows = operator.output_len();
        ensure_size(
            "the number of row offsets",
            row_offsets.len(),
            format_args!("{rows} rows need"),
            rows + 1,
        )?;
        if row_offsets[0].index() != 0 || !row_offsets.is_sorted_by_key(|offset| offset.index()) {
            return Err(Error::bad_matrix(
                "a pattern's row offsets must start at 0 and never fall",
            ));
        }
        ensure_size(
            "the pattern's number of columns",
            columns.len(),
            "its row offsets end at",
            row_offsets[rows].index(),
        )?;
        if let Some(place) =
            columns.iter().position(|column| column.index() >= operator.input_len())
        {
            let count = operator.input_len();
            return Err(Error::bad_matrix(format!(
                "entry {place} of the pattern is outside the operator's {count} columns, counted from 0"
            )));
        }
        Ok(Self { row_offsets, columns })
    }

    pub(super) fn locate(&self, row: usize, column: usize) -> Result<usize> {
        let start = self.row_offsets[row].index();
        let columns = &self.columns[start..self.row_offsets[row + 1].index()];
        // In a row that is not sorted, a bisection that hits is still right.
        let found = columns.binary_search_by_key(&column, |other| other.index()).ok();
        let found = found.or_else(|| columns.iter().position(|other| other.index() == column));
        found.map(|place| start + place).ok_or_else(|| {
            Error::bad_matrix(format!("the pattern lacks the entry at row {row}, column {column}, which the operator has; add it"))
        })
    }
}

/// The matrix of a linear operator, from [`Operator::assemble`] or [`CsrMatrix::new`]. Its pattern is
/// on the host, with the columns of each row in rising order, and its values are on the operator's backend.
#[derive(Debug)]
pub struct CsrMatrix {
    row_offsets: Vec<usize>,
    columns: Vec<u32>,
    values: Vector,
    operator: Operator,
    /// Made by the first refill, unless the matrix was assembled with it.
    assembler: Option<Box<Assembler>>,
}

impl Operator {
    /// The sparse matrix of a linear operator, in at most half as much memory again as the two take,
    /// unless they are small. One too large for the memory is refused before it is allocated.
    ///
    /// For a matrix that will be refilled, [`CsrMatrix::new`] is quicker.
    #[track_caller]
    pub fn assemble(&self) -> Result<CsrMatrix> {
        let (row_offsets, columns) = sparsity::pattern(self)?;
        let bytes = columns.len() * (size_of::<u32>() + size_of::<f64>());
        // A backend's own tables for each piece may take another fifth.
        let Some(pieces) = Pieces::new(self, bytes / 5)? else {
            return CsrMatrix::refillable(self, row_offsets, columns);
        };
        let pattern = Pattern { row_offsets: &row_offsets, columns: &columns };
        let locate = |row, column| pattern.locate(row, column).map(Some);
        let values = pieces.values(Places::Found(&locate), columns.len())?;
        Ok(CsrMatrix { row_offsets, columns, values, operator: self.clone(), assembler: None })
    }
}

impl CsrMatrix {
    /// The sparse matrix of a linear operator, with the place of each entry of each element's matrix
    /// kept for [`CsrMatrix::refill`]. Those places can take more memory than the matrix.
    #[track_caller]
    pub fn new(operator: &Operator) -> Result<Self> {
        let (row_offsets, columns) = sparsity::pattern(operator)?;
        Self::refillable(operator, row_offsets, columns)
    }

    #[track_caller]
    fn refillable(operator: &Operator, row_offsets: Vec<usize>, columns: Vec<u32>) -> Result<Self> {
        let assembler = Assembler::csr(operator, &row_offsets, &columns)?;
        let values = assembler.values()?;
        let operator = operator.clone();
        Ok(Self { row_offsets, columns, values, operator, assembler: Some(assembler.into()) })
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.row_offsets.len() - 1, self.operator.input_len())
    }

    /// Where each row starts among the entries, and then where the last one ends.
    pub fn row_offsets(&self) -> &[usize] {
        &self.row_offsets
    }

    /// The column of each entry.
    pub fn columns(&self) -> &[u32] {
        &self.columns
    }

    /// The value of each entry.
    pub fn values(&self) -> &Vector {
        &self.values
    }

    /// Computes the values again, from the operator's data as it is now. The first refill after
    /// [`Operator::assemble`] also finds the places that [`CsrMatrix::new`] keeps.
    #[track_caller]
    pub fn refill(&mut self) -> Result<()> {
        let assembler = match &mut self.assembler {
            Some(assembler) => assembler,
            none => none
                .insert(Assembler::csr(&self.operator, &self.row_offsets, &self.columns)?.into()),
        };
        assembler.assemble(&mut self.values)
    }

    /// The row and column of each entry.
    pub fn indices(&self) -> impl Iterator<Item = (usize, usize)> {
        let row = |(row, ends): (usize, &[usize])| {
            self.columns[ends[0]..ends[1]].iter().map(move |&column| (row, column as usize))
        };
        self.row_offsets.windows(2).enumerate().flat_map(row)
    }

    /// The row, column and value of each entry of the complex matrix that this one stands for, where
    /// entries 2i and 2i + 1 of a vector are the real and imaginary parts of its complex entry i.
    ///
    /// It fails if the operator is not complex-linear, as one that conjugates is not.
    pub fn complex_entries(&self) -> Result<Vec<(usize, usize, nalgebra::Complex<f64>)>> {
        let (rows, columns) = self.shape();
        let values = self.values.read()?;
        if rows % 2 == 1 || columns % 2 == 1 {
            return Err(Error::bad_matrix(format!(
                "a {rows} × {columns} matrix is not complex; interleave real and imaginary parts"
            )));
        }
        let mut blocks = std::collections::BTreeMap::<_, [[f64; 2]; 2]>::new();
        let mut sizes = vec![0.0_f64; rows / 2];
        for ((row, column), value) in self.indices().zip(values.iter()) {
            blocks.entry((row / 2, column / 2)).or_default()[row % 2][column % 2] = *value;
            sizes[row / 2] = sizes[row / 2].max(value.abs());
        }
        let entry = |((row, column), [[a, b], [c, d]]): ((usize, usize), [[f64; 2]; 2])| {
            if (a - d).abs().max((b + c).abs()) > 1e-10 * sizes[row] {
                return Err(Error::bad_matrix(format!(
                    "the block at complex row {row}, column {column} is not a complex number; use the real form, \
                     or interleave real and imaginary parts"
                )));
            }
            Ok((row, column, nalgebra::Complex::new(a, c)))
        };
        blocks.into_iter().map(entry).collect()
    }

    /// Writes the matrix in Matrix Market's coordinate format, with values that read back exactly.
    pub fn write_matrix_market(&self, writer: impl Write) -> std::io::Result<()> {
        let values = self.values.read().map_err(std::io::Error::other)?;
        let mut writer = std::io::BufWriter::new(writer);
        let (rows, columns) = self.shape();
        writeln!(
            writer,
            "%%MatrixMarket matrix coordinate real general\n{rows} {columns} {}",
            values.len()
        )?;
        for ((row, column), value) in self.indices().zip(values.iter()) {
            writeln!(writer, "{} {} {value:e}", row + 1, column + 1)?;
        }
        writer.flush()
    }

    /// A copy as `nalgebra-sparse`'s matrix.
    #[cfg(feature = "nalgebra-sparse")]
    pub fn to_nalgebra(&self) -> Result<nalgebra_sparse::CsrMatrix<f64>> {
        let (rows, width) = self.shape();
        let columns = self.columns.iter().map(|&column| column as usize).collect();
        nalgebra_sparse::CsrMatrix::try_from_csr_data(
            rows,
            width,
            self.row_offsets.clone(),
            columns,
            self.values.to_vec()?,
        )
        .map_err(|error| Error::bad_matrix(error.to_string()))
    }
}
