//! The twin of nalgebra's fixed-size matrices: operators.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::matrix::{Entry, Matrix};
use super::real::Real;
use crate::trace::traceable::assign;

assigning_operator!(
    [T: Entry, const R: usize, const C: usize] Add::add, AddAssign::add_assign
    (a: Matrix<T, R, C>, b: Matrix<T, R, C>) { a.zip_map(&b, Add::add) }
);
assigning_operator!(
    [T: Entry, const R: usize, const C: usize] Sub::sub, SubAssign::sub_assign
    (a: Matrix<T, R, C>, b: Matrix<T, R, C>) { a.zip_map(&b, Sub::sub) }
);
unary_operator!([T: Entry, const R: usize, const C: usize] Neg::neg(a: Matrix<T, R, C>) { a.map(Neg::neg) });
operator!(
    [T: Entry, const R: usize, const K: usize, const C: usize]
    Mul::mul(a: Matrix<T, R, K>, b: Matrix<T, K, C>) -> Matrix<T, R, C> {
        Matrix::tabulate(|i, j| {
            (0..K).map(|k| a.0[k][i] * b.0[j][k]).reduce(Add::add).unwrap_or_else(|| T::constant(0.0))
        })
    }
);
operator!(
    [const R: usize, const C: usize]
    Mul::mul(a: Real, b: Matrix<Real, R, C>) -> Matrix<Real, R, C> { b.map(|entry| a * entry) }
);

impl<T: Entry, const R: usize, const C: usize> std::ops::MulAssign<Matrix<T, C, C>>
    for Matrix<T, R, C>
{
    fn mul_assign(&mut self, other: Matrix<T, C, C>) {
        assign(*self * other, self);
    }
}

impl<T: Entry, const R: usize, const C: usize> std::ops::MulAssign<&Matrix<T, C, C>>
    for Matrix<T, R, C>
{
    fn mul_assign(&mut self, other: &Matrix<T, C, C>) {
        assign(*self * other, self);
    }
}

/// Implements an operator with a scalar on its right.
macro_rules! scaling {
    ($($Trait:ident::$method:ident, $Assign:ident::$assign:ident;)*) => {$(
        impl<T: Entry, const R: usize, const C: usize> $Trait<T> for Matrix<T, R, C> {
            type Output = Self;

            fn $method(self, scalar: T) -> Self {
                self.map(|entry| <T as $Trait>::$method(entry, scalar))
            }
        }

        impl<T: Entry, const R: usize, const C: usize> $Trait<T> for &Matrix<T, R, C> {
            type Output = Matrix<T, R, C>;

            fn $method(self, scalar: T) -> Matrix<T, R, C> {
                $Trait::$method(*self, scalar)
            }
        }

        impl<T: Entry, const R: usize, const C: usize> std::ops::$Assign<T> for Matrix<T, R, C> {
            fn $assign(&mut self, scalar: T) {
                assign($Trait::$method(*self, scalar), self);
            }
        }
    )*};
}

scaling! {
    Mul::mul, MulAssign::mul_assign;
    Div::div, DivAssign::div_assign;
}
