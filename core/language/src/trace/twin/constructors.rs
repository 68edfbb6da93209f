//! The twins of nalgebra's constructors, as hidden functions of the plain types.
//!
//! Each plain scalar `T` and its twin `E` determine one another, so that rustc infers both from
//! either, as it does the sizes.

use nalgebra::SMatrix;

use super::array::{Array, Slice, pick_mut};
use super::compare::{eq, le};
use super::geometry::unit::Unit;
use super::integer::{Int, int};
use super::matrix::{Entry, Matrix};
use super::sequence::{IntoSequence, Sequence, Total};
use crate::trace::flow::require;
use crate::trace::traceable::{Traceable, assign};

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

    fn traced_from_partial_diagonal(diagonal: &dyn Slice<E>) -> Matrix<E, R, C> {
        require(le(diagonal.len(), int(R.min(C))), WRONG_COUNT);
        let zero = E::constant(0.0);
        Matrix::tabulate(
            |i, j| if i == j { diagonal.get(int(i)).copied().unwrap_or(zero) } else { zero },
        )
    }

    fn traced_from_iterator(
        entries: impl IntoSequence<Sequence: Sequence<Item = E>>,
    ) -> Matrix<E, R, C> {
        let mut matrix = Matrix::<E, R, C>::empty_sum();
        let count = entries.into_iter().take(int(R * C)).fold(int(0), |index, entry| {
            assign(entry, pick_mut(matrix.elements_mut(), index));
            index + int(1)
        });
        require(eq(count, int(R * C)), WRONG_COUNT);
        matrix
    }

    fn traced_from_row_iterator(
        entries: impl IntoSequence<Sequence: Sequence<Item = E>>,
    ) -> Matrix<E, R, C> {
        Self::traced_from_row_slice(&Self::traced_from_iterator(entries))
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
        assign(entry, &mut vector[index]);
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

    fn traced_w() -> Matrix<E, N, 1> {
        Self::traced_ith(int(3), E::constant(1.0))
    }

    fn traced_ith_axis(index: Int<usize>) -> Unit<Matrix<E, N, 1>> {
        Unit(Self::traced_ith(index, E::constant(1.0)))
    }

    fn traced_x_axis() -> Unit<Matrix<E, N, 1>> {
        Unit(Self::traced_x())
    }

    fn traced_y_axis() -> Unit<Matrix<E, N, 1>> {
        Unit(Self::traced_y())
    }

    fn traced_z_axis() -> Unit<Matrix<E, N, 1>> {
        Unit(Self::traced_z())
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
    )*

        pub mod new {
            $(pub use super::$Trait as _;)*
        }
    };
}

new! {
    New1(a) for 1 x 1;
    New2(a b) for 1 x 2, 2 x 1;
    New3(a b c) for 1 x 3, 3 x 1;
    New4(a b c d) for 1 x 4, 2 x 2, 4 x 1;
    New5(a b c d e) for 1 x 5, 5 x 1;
    New6(a b c d e f) for 1 x 6, 2 x 3, 3 x 2, 6 x 1;
    New8(a b c d e f g h) for 2 x 4, 4 x 2;
    New9(a b c d e f g h k) for 3 x 3;
    New10(a b c d e f g h k l) for 2 x 5, 5 x 2;
    New12(a b c d e f g h k l m n) for 2 x 6, 3 x 4, 4 x 3, 6 x 2;
    New15(a b c d e f g h k l m n o p q) for 3 x 5, 5 x 3;
    New16(a b c d e f g h k l m n o p q r) for 4 x 4;
    New18(a b c d e f g h k l m n o p q r s t) for 3 x 6, 6 x 3;
    New20(a b c d e f g h k l m n o p q r s t u v) for 4 x 5, 5 x 4;
    New24(a b c d e f g h k l m n o p q r s t u v w x y z) for 4 x 6, 6 x 4;
    New25(a b c d e f g h k l m n o p q r s t u v w x y z aa) for 5 x 5;
    New30(a b c d e f g h k l m n o p q r s t u v w x y z aa bb cc dd ee ff) for 5 x 6, 6 x 5;
    New36(a b c d e f g h k l m n o p q r s t u v w x y z aa bb cc dd ee ff gg hh kk ll mm nn)
        for 6 x 6;
}

/// `matrix![..]` and `vector![..]`, from the columns.
pub fn columns<E: Entry, const R: usize, const C: usize>(columns: [[E; R]; C]) -> Matrix<E, R, C> {
    Matrix(columns)
}
