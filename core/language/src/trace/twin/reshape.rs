//! The twin of nalgebra's fixed-size matrices: results of another shape.
//!
//! Const generics have no arithmetic, so nalgebra's own bounds work the sizes out.

use nalgebra::{Const, DimAdd, DimMul, DimSub, U1};

use super::array::OUT_OF_BOUNDS;
use super::compare::{eq, le, lt};
use super::geometry::point::Point;
use super::integer::{Int, int};
use super::matrix::{Entry, Matrix};
use crate::trace::flow::require;

impl<T: Entry, const R: usize, const C: usize> Matrix<T, R, C> {
    pub fn kronecker<const M: usize, const N: usize, const P: usize, const Q: usize>(
        &self,
        other: &Matrix<T, M, N>,
    ) -> Matrix<T, P, Q>
    where
        Const<R>: DimMul<Const<M>, Output = Const<P>>,
        Const<C>: DimMul<Const<N>, Output = Const<Q>>,
    {
        Matrix::tabulate(|i, j| self.0[j / N][i / M] * other.0[j % N][i % M])
    }

    pub fn fixed_resize<const M: usize, const N: usize>(self, filler: T) -> Matrix<T, M, N> {
        Matrix::tabulate(|i, j| if i < R && j < C { self.0[j][i] } else { filler })
    }

    pub fn reshape_generic<const M: usize, const N: usize>(
        self,
        _: Const<M>,
        _: Const<N>,
    ) -> Matrix<T, M, N> {
        Matrix::tabulate(|i, j| self.0.as_flattened()[i + M * j])
    }

    pub fn remove_row<const M: usize>(self, row: Int<usize>) -> Matrix<T, M, C>
    where
        Const<R>: DimSub<U1, Output = Const<M>>,
    {
        require(lt(row, int(R)), OUT_OF_BOUNDS);
        Matrix::tabulate(|i, j| lt(int(i), row).select(self.0[j][i], self.0[j][i + 1]))
    }

    pub fn remove_column<const N: usize>(self, column: Int<usize>) -> Matrix<T, R, N>
    where
        Const<C>: DimSub<U1, Output = Const<N>>,
    {
        self.transpose().remove_row(column).transpose()
    }

    pub fn insert_row<const M: usize>(self, row: Int<usize>, filler: T) -> Matrix<T, M, C>
    where
        Const<R>: DimAdd<U1, Output = Const<M>>,
    {
        require(le(row, int(R)), OUT_OF_BOUNDS);
        let old = |i: usize, j: usize| *self.0[j].get(i).unwrap_or(&filler);
        Matrix::tabulate(|i, j| {
            let kept = lt(int(i), row).select(old(i, j), old(i.wrapping_sub(1), j));
            eq(int(i), row).select(filler, kept)
        })
    }

    pub fn insert_column<const N: usize>(self, column: Int<usize>, filler: T) -> Matrix<T, R, N>
    where
        Const<C>: DimAdd<U1, Output = Const<N>>,
    {
        self.transpose().insert_row(column, filler).transpose()
    }
}

impl<T: Entry, const N: usize> Matrix<T, N, 1> {
    pub fn push<const M: usize>(&self, last: T) -> Matrix<T, M, 1>
    where
        Const<N>: DimAdd<U1, Output = Const<M>>,
    {
        self.fixed_resize(last)
    }
}

macro_rules! swizzles {
    ($($size:literal: $($name:ident)*;)*) => {
        impl<T: Entry, const N: usize> Matrix<T, N, 1> {$($(
            pub fn $name(&self) -> Matrix<T, $size, 1> {
                self.swizzled(stringify!($name))
            }
        )*)*}

        impl<const N: usize> Point<N> {$($(
            pub fn $name(&self) -> Point<$size> {
                self.coords.$name().into()
            }
        )*)*}
    };
}

swizzles! {
    2: xx xy xz yx yy yz zx zy zz;
    3: xxx xxy xxz xyx xyy xyz xzx xzy xzz yxx yxy yxz yyx yyy yyz yzx yzy yzz
        zxx zxy zxz zyx zyy zyz zzx zzy zzz;
}

impl<T: Entry, const N: usize> Matrix<T, N, 1> {
    /// rustc has checked on the original that the vector has these axes.
    fn swizzled<const M: usize>(&self, axes: &str) -> Matrix<T, M, 1> {
        Matrix::tabulate(|i, _| self.0[0][usize::from(axes.as_bytes()[i] - b'x')])
    }
}
