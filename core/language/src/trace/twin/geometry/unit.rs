//! The twin of `Unit`.

use nalgebra::{SVector, Unit as Plain};

use super::Vector;
use super::quaternion::Quaternion;
use crate::trace::traceable::{Data, Place, assign};
use crate::trace::twin::compare::{Equal, gt};
use crate::trace::twin::option::Maybe;
use crate::trace::twin::real::Real;

#[derive(Clone, Copy)]
pub struct Unit<T>(pub(crate) T);

traceable!([T: Data] Plain<T> => Unit<T::Twin>, T, |unit| unit.as_ref(), Self::new_unchecked);
traced!([T: Place] Unit<T>, 0);

impl<const N: usize> Equal for Unit<Vector<N>> {}

/// The twin of what a `Unit` holds.
pub trait Normed: Place {
    type Plain;

    fn square(self) -> Real;

    fn over(self, divisor: Real) -> Self;
}

impl<const N: usize> Normed for Vector<N> {
    type Plain = SVector<f64, N>;

    fn square(self) -> Real {
        self.norm_squared()
    }

    fn over(self, divisor: Real) -> Self {
        self / divisor
    }
}

impl Normed for Quaternion {
    type Plain = nalgebra::Quaternion<f64>;

    fn square(self) -> Real {
        self.norm_squared()
    }

    fn over(self, divisor: Real) -> Self {
        self / divisor
    }
}

impl<T: Normed> Unit<T> {
    pub fn into_inner(self) -> T {
        self.0
    }

    pub fn renormalize(&mut self) -> Real {
        let (unit, norm) = Self::with_norm(self.0);
        assign(unit, self);
        norm
    }

    pub(super) fn with_norm(value: T) -> (Self, Real) {
        let norm = value.square().sqrt();
        (Self(value.over(norm)), norm)
    }

    pub(super) fn beyond(value: T, least_norm: Real) -> Maybe<Self> {
        gt(value.square(), least_norm * least_norm).then_some(Self::with_norm(value).0)
    }
}

pub trait UnitFunctions<T: Normed> {
    fn traced_new_unchecked(value: T) -> Unit<T> {
        Unit(value)
    }

    fn traced_new_normalize(value: T) -> Unit<T> {
        Unit::with_norm(value).0
    }

    fn traced_new_and_get(value: T) -> (Unit<T>, Real) {
        Unit::with_norm(value)
    }

    fn traced_try_new(value: T, least_norm: Real) -> Maybe<Unit<T>> {
        Unit::beyond(value, least_norm)
    }

    fn traced_try_new_and_get(value: T, least_norm: Real) -> Maybe<(Unit<T>, Real)> {
        Unit::beyond(value, least_norm).is_some.then_some(Unit::with_norm(value))
    }
}

impl<P: Data<Twin = T>, T: Normed<Plain = P>> UnitFunctions<T> for Plain<P> {}

impl<T> std::ops::Deref for Unit<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> AsRef<T> for Unit<T> {
    fn as_ref(&self) -> &T {
        &self.0
    }
}

unary_operator!([const N: usize] Neg::neg(a: Unit<Vector<N>>) { Unit(-a.0) });
