//! The twin of nalgebra's fixed-size matrices: entries and parts. A view is a copy.

use std::ops::{Deref, DerefMut, Index, IndexMut};

use super::array::{OUT_OF_BOUNDS, Slice, pick, pick_mut, slice_methods};
use super::compare::{le, lt};
use super::integer::{Int, int};
use super::matrix::{Entry, Matrix};
use crate::trace::flow::require;
use crate::trace::traceable::{Place, assign};

type Position = (Int<usize>, Int<usize>);

impl<T: Entry, const R: usize, const C: usize> Slice<T> for Matrix<T, R, C> {
    fn as_slice(&self) -> &dyn Slice<T> {
        self
    }

    fn len(&self) -> Int<usize> {
        int(R * C)
    }

    fn element(&self, index: Int<usize>) -> &T {
        pick(self.0.as_flattened(), index)
    }

    fn elements_mut(&mut self) -> &mut [T] {
        self.0.as_flattened_mut()
    }
}

slice_methods!([T: Entry, const R: usize, const C: usize] Matrix<T, R, C>);

impl<T: Entry, const R: usize, const C: usize> Index<Position> for Matrix<T, R, C> {
    type Output = T;

    fn index(&self, (row, column): Position) -> &T {
        require(lt(row, int(R)) & lt(column, int(C)), OUT_OF_BOUNDS);
        match column.known().and_then(|column| self.0.get(column)) {
            Some(column) => pick(column, row),
            None => self.element(column * int(R) + row),
        }
    }
}

impl<T: Entry, const R: usize, const C: usize> IndexMut<Position> for Matrix<T, R, C> {
    fn index_mut(&mut self, (row, column): Position) -> &mut T {
        require(lt(row, int(R)) & lt(column, int(C)), OUT_OF_BOUNDS);
        match column.known().filter(|&column| column < C) {
            Some(column) => pick_mut(&mut self.0[column], row),
            None => pick_mut(self.elements_mut(), column * int(R) + row),
        }
    }
}

impl<T: Entry, const R: usize, const C: usize> Matrix<T, R, C> {
    pub fn nrows(&self) -> Int<usize> {
        int(R)
    }

    pub fn ncols(&self) -> Int<usize> {
        int(C)
    }

    pub fn shape(&self) -> Position {
        (int(R), int(C))
    }

    pub fn into_owned(self) -> Self {
        self
    }

    pub fn clone_owned(&self) -> Self {
        *self
    }

    pub fn fixed_view<const M: usize, const N: usize>(
        &self,
        row: Int<usize>,
        column: Int<usize>,
    ) -> Matrix<T, M, N> {
        require(le(row, int(R)) & le(column, int(C)), OUT_OF_BOUNDS);
        Matrix::tabulate(|i, j| self[(row + int(i), column + int(j))])
    }

    pub fn fixed_rows<const M: usize>(&self, first: Int<usize>) -> Matrix<T, M, C> {
        self.fixed_view(first, int(0))
    }

    pub fn fixed_columns<const N: usize>(&self, first: Int<usize>) -> Matrix<T, R, N> {
        self.fixed_view(int(0), first)
    }

    pub fn row(&self, index: Int<usize>) -> Matrix<T, 1, C> {
        self.fixed_rows(index)
    }

    pub fn column(&self, index: Int<usize>) -> Matrix<T, R, 1> {
        self.fixed_columns(index)
    }

    pub fn set_row(&mut self, index: Int<usize>, row: &Matrix<T, 1, C>) {
        for j in 0..C {
            assign(row.0[j][0], &mut self[(index, int(j))]);
        }
    }

    pub fn set_column(&mut self, index: Int<usize>, column: &Matrix<T, R, 1>) {
        for i in 0..R {
            assign(column.0[0][i], &mut self[(int(i), index)]);
        }
    }

    pub fn swap_rows(&mut self, a: Int<usize>, b: Int<usize>) {
        let at_a = self.row(a);
        let at_b = self.row(b);
        self.set_row(a, &at_b);
        self.set_row(b, &at_a);
    }

    pub fn swap_columns(&mut self, a: Int<usize>, b: Int<usize>) {
        let at_a = self.column(a);
        let at_b = self.column(b);
        self.set_column(a, &at_b);
        self.set_column(b, &at_a);
    }

    pub fn copy_from(&mut self, other: &Self) {
        assign(*other, self);
    }

    pub fn fill_diagonal(&mut self, value: T) {
        for i in 0..R.min(C) {
            assign(value, &mut self.0[i][i]);
        }
    }
}

/// Gives small matrices their named entries, such as `v.x` and `m.m12`, listed column by column.
macro_rules! coordinates {
    ($($Name:ident, $R:literal, $C:literal: $($entry:ident)*;)*) => {$(
        #[repr(C)]
        pub struct $Name<T> {
            $(pub $entry: T,)*
        }

        const _: () = assert!(size_of::<$Name<u8>>() == $R * $C);

        impl<T> Deref for Matrix<T, $R, $C> {
            type Target = $Name<T>;

            fn deref(&self) -> &$Name<T> {
                // SAFETY: both are as many values of `T`, one after another: the matrix is
                // transparent over nested arrays, and the struct is `repr(C)` with one field type.
                unsafe { &*std::ptr::from_ref(self).cast() }
            }
        }

        impl<T> DerefMut for Matrix<T, $R, $C> {
            fn deref_mut(&mut self) -> &mut $Name<T> {
                // SAFETY: as for `deref`, and the result borrows `self` exclusively.
                unsafe { &mut *std::ptr::from_mut(self).cast() }
            }
        }
    )*};
}

coordinates! {
    X, 1, 1: x;
    Xy, 2, 1: x y;
    Xyz, 3, 1: x y z;
    Xyzw, 4, 1: x y z w;
    M2x2, 2, 2: m11 m21 m12 m22;
    M3x3, 3, 3: m11 m21 m31 m12 m22 m32 m13 m23 m33;
}
