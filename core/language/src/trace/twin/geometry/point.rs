//! The twin of `Point`.

use std::ops::{Deref, DerefMut, Index, IndexMut};

use nalgebra::{Point as Plain, SVector};

use super::Vector;
use crate::trace::twin::array::{Array, Slice};
use crate::trace::twin::compare::Equal;
use crate::trace::twin::constructors::MatrixFunctions;
use crate::trace::twin::integer::Int;
use crate::trace::twin::matrix::Matrix;
use crate::trace::twin::real::Real;
use crate::trace::twin::sequence::{Iter, Total};

#[derive(Clone, Copy)]
pub struct Point<const N: usize> {
    pub coords: Vector<N>,
}

traceable!([const N: usize] Plain<f64, N> => Point<N>, SVector<f64, N>, |point| &point.coords, Self::from);
traced!([const N: usize] Point<N>, coords);

impl<const N: usize> Equal for Point<N> {}

impl<const N: usize> Point<N> {
    pub fn lerp(&self, other: &Self, t: Real) -> Self {
        self.coords.lerp(&other.coords, t).into()
    }

    pub fn map(&self, function: impl FnMut(Real) -> Real) -> Self {
        self.coords.map(function).into()
    }

    pub fn iter(&self) -> Iter<'_, Real> {
        self.coords.iter()
    }
}

pub trait PointFunctions<const N: usize> {
    fn traced_origin() -> Point<N> {
        Point { coords: Vector::empty_sum() }
    }

    fn traced_from_slice(coordinates: &dyn Slice<Real>) -> Point<N> {
        Point { coords: SVector::<f64, N>::traced_from_column_slice(coordinates) }
    }
}

impl<const N: usize> PointFunctions<N> for Plain<f64, N> {}

macro_rules! new {
    ($($Trait:ident, $N:literal: $($axis:ident)*;)*) => {$(
        pub trait $Trait {
            fn traced_new($($axis: Real),*) -> Point<$N> {
                Matrix([[$($axis),*]]).into()
            }
        }

        impl $Trait for Plain<f64, $N> {}
    )*};
}

new! {
    NewPoint1, 1: x;
    NewPoint2, 2: x y;
    NewPoint3, 3: x y z;
}

impl<const N: usize> From<Vector<N>> for Point<N> {
    fn from(coords: Vector<N>) -> Self {
        Self { coords }
    }
}

impl<const N: usize> From<Array<Real, N>> for Point<N> {
    fn from(coordinates: Array<Real, N>) -> Self {
        Self { coords: coordinates.into() }
    }
}

impl<const N: usize> From<Point<N>> for Array<Real, N> {
    fn from(point: Point<N>) -> Self {
        point.coords.into()
    }
}

impl<const N: usize> Deref for Point<N>
where
    Vector<N>: Deref,
{
    type Target = <Vector<N> as Deref>::Target;

    fn deref(&self) -> &Self::Target {
        &self.coords
    }
}

impl<const N: usize> DerefMut for Point<N>
where
    Vector<N>: DerefMut,
{
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.coords
    }
}

impl<const N: usize> Index<Int<usize>> for Point<N> {
    type Output = Real;

    fn index(&self, axis: Int<usize>) -> &Real {
        &self.coords[axis]
    }
}

impl<const N: usize> IndexMut<Int<usize>> for Point<N> {
    fn index_mut(&mut self, axis: Int<usize>) -> &mut Real {
        &mut self.coords[axis]
    }
}

operator!([const N: usize] Sub::sub(a: Point<N>, b: Point<N>) -> Vector<N> { a.coords - b.coords });
operator!([const N: usize] Mul::mul(a: Real, b: Point<N>) -> Point<N> { b * a });
operator!([const R: usize, const N: usize] Mul::mul(a: Matrix<Real, R, N>, b: Point<N>) -> Point<R> {
    (a * b.coords).into()
});
assigning_operator!([const N: usize] Add::add, AddAssign::add_assign(a: Point<N>, b: Vector<N>) {
    (a.coords + b).into()
});
assigning_operator!([const N: usize] Sub::sub, SubAssign::sub_assign(a: Point<N>, b: Vector<N>) {
    (a.coords - b).into()
});
assigning_operator!([const N: usize] Mul::mul, MulAssign::mul_assign(a: Point<N>, b: Real) {
    (a.coords * b).into()
});
assigning_operator!([const N: usize] Div::div, DivAssign::div_assign(a: Point<N>, b: Real) {
    (a.coords / b).into()
});
unary_operator!([const N: usize] Neg::neg(a: Point<N>) { (-a.coords).into() });
