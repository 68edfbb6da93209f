//! The twin of nalgebra's fixed-size matrices: entries and parts. A view is a copy, and a mutable
//! one passes its writes on.

use std::ops::{AddAssign, Deref, DerefMut, DivAssign, Index, IndexMut, MulAssign, SubAssign};

use super::array::{OUT_OF_BOUNDS, Slice, attach, pick, pick_mut, slice_methods};
use super::compare::{Bool, eq, le, lt};
use super::integer::{Int, int};
use super::matrix::{Entry, Matrix};
use super::sequence::{Adapter, Borrows, Extent, Fresh};
use crate::trace::flow::require;
use crate::trace::repeat::Counter;
use crate::trace::traceable::{Erased, Place, assign, from_leaves, keep};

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

    pub fn is_square(&self) -> Bool {
        Bool::known(R == C)
    }

    pub fn as_mut_slice(&mut self) -> &mut dyn Slice<T> {
        self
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

    pub fn row_iter(&self) -> impl Fresh<Item = Matrix<T, 1, C>> {
        Adapter::new(Extent::full(int(R), Counter::Index), |index, _| Some(self.row(index)))
    }

    pub fn column_iter(&self) -> impl Fresh<Item = Matrix<T, R, 1>> {
        Adapter::new(Extent::full(int(C), Counter::Index), |index, _| Some(self.column(index)))
    }

    pub fn fixed_view_mut<const M: usize, const N: usize>(
        &mut self,
        row: Int<usize>,
        column: Int<usize>,
    ) -> ViewMut<'_, T, M, N> {
        ViewMut(self.proxy(row, column))
    }

    pub fn fixed_rows_mut<const M: usize>(&mut self, first: Int<usize>) -> ViewMut<'_, T, M, C> {
        self.fixed_view_mut(first, int(0))
    }

    pub fn fixed_columns_mut<const N: usize>(&mut self, first: Int<usize>) -> ViewMut<'_, T, R, N> {
        self.fixed_view_mut(int(0), first)
    }

    pub fn row_mut(&mut self, index: Int<usize>) -> ViewMut<'_, T, 1, C> {
        self.fixed_rows_mut(index)
    }

    pub fn column_mut(&mut self, index: Int<usize>) -> ViewMut<'_, T, R, 1> {
        self.fixed_columns_mut(index)
    }

    pub fn row_iter_mut(&mut self) -> Borrows<ViewMut<'_, T, 1, C>> {
        Borrows::new((0..R).map(|i| ViewMut(self.proxy(int(i), int(0)))))
    }

    pub fn column_iter_mut(&mut self) -> Borrows<ViewMut<'_, T, R, 1>> {
        Borrows::new((0..C).map(|j| ViewMut(self.proxy(int(0), int(j)))))
    }

    /// A copy of a block, whose writes the tracer passes on to each entry that they may stand for.
    fn proxy<'a, const M: usize, const N: usize>(
        &mut self,
        row: Int<usize>,
        column: Int<usize>,
    ) -> &'a mut Matrix<T, M, N> {
        let proxy = keep(self.fixed_view::<M, N>(row, column));
        for (j, entries) in self.0.iter_mut().enumerate() {
            for (i, entry) in entries.iter_mut().enumerate() {
                let mut stand_ins = Vec::new();
                for l in offsets(j, column, N, C) {
                    for k in offsets(i, row, M, R) {
                        let is_here = eq(row, int(i - k)) & eq(column, int(j - l));
                        stand_ins.push((&proxy.0[l][k] as &dyn Erased, is_here));
                    }
                }
                if !stand_ins.is_empty() {
                    *entry = from_leaves(&attach(&stand_ins, entry));
                }
            }
        }
        proxy
    }

    pub fn fill_row(&mut self, index: Int<usize>, value: T) {
        self.set_row(index, &Matrix([[value]; C]));
    }

    pub fn fill_column(&mut self, index: Int<usize>, value: T) {
        self.set_column(index, &Matrix([[value; R]]));
    }

    pub fn swap(&mut self, a: Position, b: Position) {
        let [at_a, at_b] = [self[a], self[b]];
        assign(at_b, &mut self[a]);
        assign(at_a, &mut self[b]);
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

/// The places at which `index` may lie in a block of `size` that begins at `start`, within `total`.
fn offsets(index: usize, start: Int<usize>, size: usize, total: usize) -> Vec<usize> {
    let fits = |offset: &usize| {
        index - offset + size <= total && start.known().is_none_or(|start| start == index - offset)
    };
    (0..size.min(index + 1)).filter(fits).collect()
}

/// The twin of a mutable view.
pub struct ViewMut<'a, T, const R: usize, const C: usize>(&'a mut Matrix<T, R, C>);

impl<T, const R: usize, const C: usize> Deref for ViewMut<'_, T, R, C> {
    type Target = Matrix<T, R, C>;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl<T, const R: usize, const C: usize> DerefMut for ViewMut<'_, T, R, C> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0
    }
}

macro_rules! view_assignments {
    ($($Assign:ident::$assign:ident)*) => {$(
        impl<T, X, const R: usize, const C: usize> $Assign<X> for ViewMut<'_, T, R, C>
        where
            Matrix<T, R, C>: $Assign<X>,
        {
            fn $assign(&mut self, other: X) {
                self.0.$assign(other);
            }
        }
    )*};
}

view_assignments!(AddAssign::add_assign SubAssign::sub_assign MulAssign::mul_assign DivAssign::div_assign);
