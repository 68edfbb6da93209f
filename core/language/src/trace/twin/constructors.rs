//! The twins of nalgebra's constructors, as hidden functions of the plain types.
//!
//! Each plain scalar `T` and its twin `E` determine one another, so that rustc infers both from
//! either, as it does the sizes.

use nalgebra::SMatrix;

use super::array::{Array, Slice};
use super::compare::eq;
use super::integer::{Int, int};
use super::matrix::{Entry, Matrix};
use super::sequence::Total;
use crate::trace::flow::require;
use crate::trace::traceable::Traceable;

const WRONG_COUNT: &str = "the number of entries, rows or columns does not match the matrix";

pub trait MatrixFunctions<E: Entry, const R: usize, const C: usize> {
    fn traced_zeros() -> Matrix<E, R, C> {
        Matrix::empty_sum()
    }

    fn traced_identity() -> Matrix<E, R, C> {
        Matrix::empty_product()
    }

    fn traced_repeat(entry: E) -> Matrix<E, R, C> {
        Matrix([[entry; R]; C])
    }

    fn traced_from_element(entry: E) -> Matrix<E, R, C> {
        Self::traced_repeat(entry)
    }

    fn traced_from_fn(mut entry: impl FnMut(Int<usize>, Int<usize>) -> E) -> Matrix<E, R, C> {
        Matrix::tabulate(|i, j| entry(int(i), int(j)))
    }

    fn traced_from_diagonal_element(entry: E) -> Matrix<E, R, C> {
        Matrix::tabulate(|i, j| if i == j { entry } else { E::constant(0.0) })
    }

    fn traced_from_diagonal(diagonal: &Matrix<E, R, 1>) -> Matrix<E, R, R> {
        Matrix::tabulate(|i, j| if i == j { diagonal.0[0][i] } else { E::constant(0.0) })
    }

    fn traced_from_columns<const N: usize>(columns: &Array<Matrix<E, R, 1>, N>) -> Matrix<E, R, C> {
        require(eq(columns.len(), int(C)), WRONG_COUNT);
        Matrix::tabulate(|i, j| columns.element(int(j)).0[0][i])
    }

    fn traced_from_rows<const N: usize>(rows: &Array<Matrix<E, 1, C>, N>) -> Matrix<E, R, C> {
        require(eq(rows.len(), int(R)), WRONG_COUNT);
        Matrix::tabulate(|i, j| rows.element(int(i)).0[j][0])
    }

    fn traced_from_column_slice(entries: &dyn Slice<E>) -> Matrix<E, R, C> {
        require(eq(entries.len(), int(R * C)), WRONG_COUNT);
        Matrix::tabulate(|i, j| *entries.element(int(j * R + i)))
    }

    fn traced_from_row_slice(entries: &dyn Slice<E>) -> Matrix<E, R, C> {
        require(eq(entries.len(), int(R * C)), WRONG_COUNT);
        Matrix::tabulate(|i, j| *entries.element(int(i * C + j)))
    }
}

impl<T, E, const R: usize, const C: usize> MatrixFunctions<E, R, C> for SMatrix<T, R, C>
where
    T: Traceable<Twin = E>,
    E: Entry<Plain = T>,
{
}

pub trait UnitVectors<E: Entry, const N: usize> {
    fn traced_ith(index: Int<usize>, entry: E) -> Matrix<E, N, 1> {
        let mut vector = Matrix::empty_sum();
        crate::trace::traceable::assign(entry, &mut vector[index]);
        vector
    }

    fn traced_x() -> Matrix<E, N, 1> {
        Self::traced_ith(int(0), E::constant(1.0))
    }

    fn traced_y() -> Matrix<E, N, 1> {
        Self::traced_ith(int(1), E::constant(1.0))
    }

    fn traced_z() -> Matrix<E, N, 1> {
        Self::traced_ith(int(2), E::constant(1.0))
    }
}

impl<T: Traceable<Twin = E>, E: Entry<Plain = T>, const N: usize> UnitVectors<E, N>
    for SMatrix<T, N, 1>
{
}

/// Defines `new`, which takes the entries row by row, for the shapes of each size.
macro_rules! new {
    ($($Trait:ident($($entry:ident)*) for $($R:literal x $C:literal),*;)*) => {$(
        pub trait $Trait<E: Entry, const R: usize, const C: usize> {
            #[allow(clippy::too_many_arguments)]
            fn traced_new($($entry: E),*) -> Matrix<E, R, C> {
                Matrix::tabulate(|i, j| [$($entry),*][i * C + j])
            }
        }

        $(impl<T: Traceable<Twin = E>, E: Entry<Plain = T>> $Trait<E, $R, $C> for SMatrix<T, $R, $C> {})*
    )*};
}

new! {
    New1(a) for 1 x 1;
    New2(a b) for 2 x 1, 1 x 2;
    New3(a b c) for 3 x 1, 1 x 3;
    New4(a b c d) for 4 x 1, 1 x 4, 2 x 2;
    New5(a b c d e) for 5 x 1, 1 x 5;
    New6(a b c d e f) for 6 x 1, 1 x 6, 2 x 3, 3 x 2;
    New9(a b c d e f g h k) for 3 x 3;
}
