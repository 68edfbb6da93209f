//! The twin of `Rotation2` and `Rotation3`.

use std::f64::consts::FRAC_PI_2;

use nalgebra::{Rotation as Plain, SMatrix};

use super::Vector;
use super::point::Point;
use super::quaternion::Versor;
use super::series::arc_over_sine;
use super::unit::Unit;
use crate::trace::twin::array::Array;
use crate::trace::twin::compare::{Equal, eq, le, lt};
use crate::trace::twin::integer::Int;
use crate::trace::twin::matrix::Matrix;
use crate::trace::twin::option::{Maybe, choose};
use crate::trace::twin::real::{Real, real};
use crate::trace::twin::sequence::Total;

#[derive(Clone, Copy)]
pub struct Rotation<const N: usize>(pub(super) Matrix<Real, N, N>);

traceable!(
    [const N: usize] Plain<f64, N> => Rotation<N>,
    SMatrix<f64, N, N>, |rotation| rotation.matrix(), Self::from_matrix_unchecked
);
traced!([const N: usize] Rotation<N>, 0);

impl<const N: usize> Equal for Rotation<N> {}

pub trait RotationFunctions<const N: usize> {
    fn traced_identity() -> Rotation<N> {
        Rotation(Matrix::empty_product())
    }

    fn traced_from_matrix_unchecked(matrix: Matrix<Real, N, N>) -> Rotation<N> {
        Rotation(matrix)
    }

    fn traced_from_basis_unchecked(basis: &Array<Vector<N>, N>) -> Rotation<N> {
        Rotation(Matrix(basis.0.map(|axis| axis.0[0])))
    }
}

impl<const N: usize> RotationFunctions<N> for Plain<f64, N> {}

impl<const N: usize> Rotation<N> {
    pub fn matrix(&self) -> &Matrix<Real, N, N> {
        &self.0
    }

    pub fn into_inner(self) -> Matrix<Real, N, N> {
        self.0
    }

    pub fn transpose(&self) -> Self {
        Self(self.0.transpose())
    }

    pub fn inverse(&self) -> Self {
        self.transpose()
    }

    pub fn rotation_to(&self, other: &Self) -> Self {
        other * self.inverse()
    }

    pub fn transform_vector(&self, vector: &Vector<N>) -> Vector<N> {
        self * vector
    }

    pub fn transform_point(&self, point: &Point<N>) -> Point<N> {
        self * point
    }

    pub fn inverse_transform_vector(&self, vector: &Vector<N>) -> Vector<N> {
        self.0.tr_mul(vector)
    }

    pub fn inverse_transform_point(&self, point: &Point<N>) -> Point<N> {
        self.0.tr_mul(&point.coords).into()
    }
}

pub trait Rotation2Functions {
    fn traced_new(angle: Real) -> Rotation<2> {
        Rotation::planar(angle.sin_cos())
    }

    fn traced_rotation_between(from: &Vector<2>, to: &Vector<2>) -> Rotation<2> {
        let [a, b] = [from, to].map(Vector::normalize);
        let is_zero = eq(from.norm(), real(0.0)) | eq(to.norm(), real(0.0));
        Rotation::planar(is_zero.select((real(0.0), real(1.0)), (a.perp(&b), a.dot(&b))))
    }
}

impl Rotation2Functions for Plain<f64, 2> {}

impl Rotation<2> {
    fn planar((sine, cosine): (Real, Real)) -> Self {
        Self(Matrix([[cosine, sine], [-sine, cosine]]))
    }

    pub fn angle(&self) -> Real {
        self.0.m21.atan2(self.0.m11)
    }

    pub fn angle_to(&self, other: &Self) -> Real {
        self.rotation_to(other).angle()
    }

    pub fn powf(&self, exponent: Real) -> Self {
        Self::planar((self.angle() * exponent).sin_cos())
    }
}

pub trait Rotation3Functions {
    fn traced_new(scaled_axis: Vector<3>) -> Rotation<3> {
        Versor::exponential(scaled_axis).into()
    }

    fn traced_from_scaled_axis(scaled_axis: Vector<3>) -> Rotation<3> {
        Self::traced_new(scaled_axis)
    }

    /// Rodrigues' formula.
    fn traced_from_axis_angle(axis: &Unit<Vector<3>>, angle: Real) -> Rotation<3> {
        let (sine, cosine) = angle.sin_cos();
        let along = axis.0 * axis.transpose();
        let across = axis.cross_matrix();
        Rotation(Matrix::tabulate(|i, j| {
            let along = along.0[j][i];
            let turned = if i == j {
                along + (real(1.0) - along) * cosine
            } else {
                along * (real(1.0) - cosine) + across.0[j][i] * sine
            };
            // With no angle, even the axis of a vector of zeros gives the identity.
            let is_idle = eq(angle, real(0.0)) & !turned.is_finite();
            is_idle.select(real(f64::from(i == j)), turned)
        }))
    }

    fn traced_from_euler_angles(roll: Real, pitch: Real, yaw: Real) -> Rotation<3> {
        let [(sx, cx), (sy, cy), (sz, cz)] = [roll, pitch, yaw].map(Real::sin_cos);
        Rotation(Matrix([
            [cz * cy, sz * cy, -sy],
            [cz * sy * sx - sz * cx, sz * sy * sx + cz * cx, cy * sx],
            [cz * sy * cx + sz * sx, sz * sy * cx - cz * sx, cy * cx],
        ]))
    }

    fn traced_rotation_between(from: &Vector<3>, to: &Vector<3>) -> Maybe<Rotation<3>> {
        Versor::between(from, to).map(Rotation::from)
    }
}

impl Rotation3Functions for Plain<f64, 3> {}

impl Rotation<3> {
    /// The axis times `2 sin θ`.
    pub(super) fn axial(&self) -> Vector<3> {
        let m = self.0;
        Matrix([[m.m32 - m.m23, m.m13 - m.m31, m.m21 - m.m12]])
    }

    fn angle_over_axial(&self) -> Real {
        arc_over_sine(self.axial().norm_squared(), self.0.trace() - real(1.0))
    }

    pub fn angle(&self) -> Real {
        let angle = ((self.0.trace() - real(1.0)) / real(2.0)).acos();
        angle.changing_as(self.axial().norm() * self.angle_over_axial())
    }

    pub fn axis(&self) -> Maybe<Unit<Vector<3>>> {
        Unit::beyond(self.axial(), real(f64::EPSILON))
    }

    pub fn axis_angle(&self) -> Maybe<(Unit<Vector<3>>, Real)> {
        self.axis().map(|axis| (axis, self.angle()))
    }

    pub fn scaled_axis(&self) -> Vector<3> {
        let value = self.axis().map_or(Vector::empty_sum(), |axis| axis.0 * self.angle());
        value.zip_map(&(self.axial() * self.angle_over_axial()), Real::changing_as)
    }

    pub fn angle_to(&self, other: &Self) -> Real {
        self.rotation_to(other).angle()
    }

    pub fn powf(&self, exponent: Real) -> Self {
        Versor::from(*self).powf(exponent).into()
    }

    /// Roll, pitch and yaw. At a pitch of a quarter turn, the yaw is 0.
    pub fn euler_angles(&self) -> (Real, Real, Real) {
        let m = self.0;
        let regular = || (m.m32.atan2(m.m33), -m.m31.asin(), m.m21.atan2(m.m11));
        let locked = || {
            let sign = le(m.m31, real(-1.0)).select(real(1.0), real(-1.0));
            (sign * m.m12.atan2(sign * m.m13), sign * real(FRAC_PI_2), real(0.0))
        };
        choose(lt(m.m31.abs(), real(1.0)), regular, locked)
    }
}

impl<const N: usize> std::ops::Index<(Int<usize>, Int<usize>)> for Rotation<N> {
    type Output = Real;

    fn index(&self, position: (Int<usize>, Int<usize>)) -> &Real {
        &self.0[position]
    }
}

impl<const N: usize> From<Rotation<N>> for Matrix<Real, N, N> {
    fn from(rotation: Rotation<N>) -> Self {
        rotation.0
    }
}

impl From<Versor> for Rotation<3> {
    fn from(versor: Versor) -> Self {
        versor.to_rotation_matrix()
    }
}

impl From<Versor> for Matrix<Real, 3, 3> {
    fn from(versor: Versor) -> Self {
        versor.to_rotation_matrix().0
    }
}

assigning_operator!([const N: usize] Mul::mul, MulAssign::mul_assign(a: Rotation<N>, b: Rotation<N>) {
    Rotation(a.0 * b.0)
});
assigning_operator!([const N: usize] Div::div, DivAssign::div_assign(a: Rotation<N>, b: Rotation<N>) {
    b.rotation_to(&a)
});
assigning_operator!(
    [const R: usize, const N: usize] Mul::mul, MulAssign::mul_assign
    (a: Matrix<Real, R, N>, b: Rotation<N>) { a * b.0 }
);
operator!(
    [const N: usize, const C: usize]
    Mul::mul(a: Rotation<N>, b: Matrix<Real, N, C>) -> Matrix<Real, N, C> { a.0 * b }
);
operator!([const N: usize] Mul::mul(a: Rotation<N>, b: Point<N>) -> Point<N> { a.0 * b });
operator!([const N: usize] Mul::mul(a: Rotation<N>, b: Unit<Vector<N>>) -> Unit<Vector<N>> {
    Unit(a.0 * b.0)
});
