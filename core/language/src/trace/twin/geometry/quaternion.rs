//! The twins of `Quaternion` and `UnitQuaternion`.

use nalgebra::{Quaternion as Plain, UnitQuaternion, Vector4};

use super::Vector;
use super::point::Point;
use super::rotation::Rotation;
use super::series::{arc_over_sine, cosine_and_sinc};
use super::unit::Unit;
use crate::trace::twin::compare::{Bool, eq, ge, gt, le, lt};
use crate::trace::twin::matrix::Matrix;
use crate::trace::twin::option::{Maybe, choose};
use crate::trace::twin::real::{Real, real};
use crate::trace::twin::sequence::Total;

#[derive(Clone, Copy)]
pub struct Quaternion {
    /// The scalar part comes last.
    pub coords: Vector<4>,
}

/// The twin of `UnitQuaternion`.
pub(super) type Versor = Unit<Quaternion>;

traceable!([] Plain<f64> => Quaternion, Vector4<f64>, |quaternion| &quaternion.coords, Self::from);
traced!([] Quaternion, coords);

impl From<Vector<4>> for Quaternion {
    fn from(coords: Vector<4>) -> Self {
        Self { coords }
    }
}

fn from_parts(scalar: Real, vector: Vector<3>) -> Quaternion {
    Quaternion { coords: vector.fixed_resize(scalar) }
}

pub(super) fn identity() -> Versor {
    Unit(from_parts(real(1.0), Vector::empty_sum()))
}

pub trait QuaternionFunctions {
    fn traced_new(w: Real, i: Real, j: Real, k: Real) -> Quaternion {
        Matrix([[i, j, k, w]]).into()
    }

    fn traced_identity() -> Quaternion {
        identity().0
    }

    fn traced_from_parts(scalar: Real, vector: Vector<3>) -> Quaternion {
        from_parts(scalar, vector)
    }

    fn traced_from_imag(vector: Vector<3>) -> Quaternion {
        from_parts(real(0.0), vector)
    }

    fn traced_from_real(scalar: Real) -> Quaternion {
        from_parts(scalar, Vector::empty_sum())
    }

    fn traced_from_vector(coords: Vector<4>) -> Quaternion {
        coords.into()
    }
}

impl QuaternionFunctions for Plain<f64> {}

impl Quaternion {
    pub fn scalar(&self) -> Real {
        self.w
    }

    pub fn imag(&self) -> Vector<3> {
        self.coords.xyz()
    }

    pub fn vector(&self) -> Vector<3> {
        self.imag()
    }

    pub fn as_vector(&self) -> &Vector<4> {
        &self.coords
    }

    pub fn conjugate(&self) -> Self {
        from_parts(self.w, -self.imag())
    }

    pub fn dot(&self, other: &Self) -> Real {
        self.coords.dot(&other.coords)
    }

    pub fn norm_squared(&self) -> Real {
        self.coords.norm_squared()
    }

    pub fn norm(&self) -> Real {
        self.coords.norm()
    }

    pub fn magnitude(&self) -> Real {
        self.norm()
    }

    pub fn normalize(&self) -> Self {
        self.coords.normalize().into()
    }

    pub fn lerp(&self, other: &Self, t: Real) -> Self {
        self.coords.lerp(&other.coords, t).into()
    }

    pub fn try_inverse(&self) -> Maybe<Self> {
        let square = self.norm_squared();
        ge(square, real(f64::EPSILON)).then_some(self.conjugate() / square)
    }
}

pub trait UnitQuaternionFunctions {
    fn traced_identity() -> Versor {
        identity()
    }

    fn traced_from_quaternion(quaternion: Quaternion) -> Versor {
        Unit(quaternion.normalize())
    }

    fn traced_new(scaled_axis: Vector<3>) -> Versor {
        Versor::exponential(scaled_axis)
    }

    fn traced_from_scaled_axis(scaled_axis: Vector<3>) -> Versor {
        Versor::exponential(scaled_axis)
    }

    fn traced_from_axis_angle(axis: &Unit<Vector<3>>, angle: Real) -> Versor {
        let (sine, cosine) = (angle * real(0.5)).sin_cos();
        Unit(from_parts(cosine, axis.0 * sine))
    }

    fn traced_from_euler_angles(roll: Real, pitch: Real, yaw: Real) -> Versor {
        let [(sx, cx), (sy, cy), (sz, cz)] =
            [roll, pitch, yaw].map(|angle| (angle * real(0.5)).sin_cos());
        let vector =
            [sx * cy * cz - cx * sy * sz, cx * sy * cz + sx * cy * sz, cx * cy * sz - sx * sy * cz];
        Unit(from_parts(cx * cy * cz + sx * sy * sz, Matrix([vector])))
    }

    fn traced_from_rotation_matrix(rotation: &Rotation<3>) -> Versor {
        Versor::from(*rotation)
    }

    fn traced_rotation_between(from: &Vector<3>, to: &Vector<3>) -> Maybe<Versor> {
        let is_opposite = le(from.normalize().dot(&to.normalize()), real(-1.0));
        let between = Versor::between(from, to);
        (between.is_some & !is_opposite).then_some(between.value)
    }
}

impl UnitQuaternionFunctions for UnitQuaternion<f64> {}

impl Versor {
    pub(super) fn exponential(scaled_axis: Vector<3>) -> Self {
        let half = scaled_axis * real(0.5);
        let (cosine, sinc) = cosine_and_sinc(half.norm_squared());
        Self(from_parts(cosine, half * sinc))
    }

    /// The least rotation from one direction to another, unless they are opposite.
    pub(super) fn between(from: &Vector<3>, to: &Vector<3>) -> Maybe<Self> {
        let [a, b] = [from, to].map(Vector::normalize);
        let normal = a.cross(&b);
        let is_zero = eq(from.norm(), real(0.0)) | eq(to.norm(), real(0.0));
        let is_parallel = le(normal.norm_squared(), real(f64::EPSILON * f64::EPSILON));
        // The scalar part is `1 + cos θ`, in a form that keeps its digits near a half turn.
        let turn = Self(from_parts((a + b).norm_squared() * real(0.5), normal).normalize());
        (!(is_parallel & lt(a.dot(&b), real(0.0)))).then_some(is_zero.select(identity(), turn))
    }

    pub fn quaternion(&self) -> &Quaternion {
        &self.0
    }

    pub fn conjugate(&self) -> Self {
        Self(self.0.conjugate())
    }

    pub fn inverse(&self) -> Self {
        self.conjugate()
    }

    /// The vector part of whichever of `q` and `−q` turns by at most π.
    fn shorter(&self) -> Vector<3> {
        ge(self.w, real(0.0)).select(self.imag(), -self.imag())
    }

    fn angle_over_sine(&self) -> Real {
        let cosine = ge(self.w, real(0.0)).select(self.w, -self.w);
        real(2.0) * arc_over_sine(self.imag().norm_squared(), cosine)
    }

    pub fn angle(&self) -> Real {
        self.imag().norm() * self.angle_over_sine()
    }

    pub fn axis(&self) -> Maybe<Unit<Vector<3>>> {
        Unit::beyond(self.shorter(), real(0.0))
    }

    pub fn axis_angle(&self) -> Maybe<(Unit<Vector<3>>, Real)> {
        self.axis().map(|axis| (axis, self.angle()))
    }

    pub fn scaled_axis(&self) -> Vector<3> {
        self.shorter() * self.angle_over_sine()
    }

    pub fn euler_angles(&self) -> (Real, Real, Real) {
        self.to_rotation_matrix().euler_angles()
    }

    pub fn rotation_to(&self, other: &Self) -> Self {
        other * self.inverse()
    }

    pub fn angle_to(&self, other: &Self) -> Real {
        self.rotation_to(other).angle()
    }

    pub fn powf(&self, exponent: Real) -> Self {
        Self::exponential(self.scaled_axis() * exponent)
    }

    pub fn nlerp(&self, other: &Self, t: Real) -> Self {
        Self(self.lerp(other, t).normalize())
    }

    pub fn slerp(&self, other: &Self, t: Real) -> Self {
        self * (self.inverse() * other).powf(t)
    }

    pub fn transform_vector(&self, vector: &Vector<3>) -> Vector<3> {
        self * vector
    }

    pub fn transform_point(&self, point: &Point<3>) -> Point<3> {
        self * point
    }

    pub fn inverse_transform_vector(&self, vector: &Vector<3>) -> Vector<3> {
        self.inverse() * vector
    }

    pub fn inverse_transform_point(&self, point: &Point<3>) -> Point<3> {
        self.inverse() * point
    }

    pub fn to_rotation_matrix(self) -> Rotation<3> {
        let [[i, j, k, w]] = self.coords.0;
        let [ww, ii, jj, kk] = [w, i, j, k].map(|part| part * part);
        let twice = |a: Real, b: Real| a * b * real(2.0);
        Rotation(Matrix([
            [ww + ii - jj - kk, twice(i, j) + twice(w, k), twice(i, k) - twice(w, j)],
            [twice(i, j) - twice(w, k), ww - ii + jj - kk, twice(j, k) + twice(w, i)],
            [twice(i, k) + twice(w, j), twice(j, k) - twice(w, i), ww - ii - jj + kk],
        ]))
    }
}

/// Shepperd's method: one part that is far from zero comes from the diagonal, and is taken positive.
impl From<Rotation<3>> for Versor {
    fn from(rotation: Rotation<3>) -> Self {
        let m = rotation.0.transpose().0;
        let axial = rotation.axial().0[0];
        // `products` holds four times each part's product with part `lead`.
        let scaled = |lead: usize, products: [Real; 4]| {
            let divisor = products[lead].sqrt() * real(2.0);
            let part =
                |i: usize, _| if i == lead { real(0.25) * divisor } else { products[i] / divisor };
            Self(Quaternion { coords: Matrix::tabulate(part) })
        };
        let from_axis = |lead: usize| {
            let others = (0..3).filter(|&i| i != lead);
            let square = others.fold(real(1.0) + m[lead][lead], |sum, i| sum - m[i][i]);
            let [x, y, z] =
                [0, 1, 2].map(|i| if i == lead { square } else { m[i][lead] + m[lead][i] });
            scaled(lead, [x, y, z, axial[lead]])
        };
        let trace = m[0][0] + m[1][1] + m[2][2];
        let exceeds = |a: usize, b: usize| -> Bool { gt(m[a][a], m[b][b]) };
        let from_later = || choose(exceeds(1, 2), || from_axis(1), || from_axis(2));
        choose(
            gt(trace, real(0.0)),
            || scaled(3, [axial[0], axial[1], axial[2], trace + real(1.0)]),
            || choose(exceeds(0, 1) & exceeds(0, 2), || from_axis(0), from_later),
        )
    }
}

assigning_operator!([] Add::add, AddAssign::add_assign(a: Quaternion, b: Quaternion) {
    (a.coords + b.coords).into()
});
assigning_operator!([] Sub::sub, SubAssign::sub_assign(a: Quaternion, b: Quaternion) {
    (a.coords - b.coords).into()
});
assigning_operator!([] Mul::mul, MulAssign::mul_assign(a: Quaternion, b: Quaternion) {
    let i = a.w * b.i + a.i * b.w + a.j * b.k - a.k * b.j;
    let j = a.w * b.j - a.i * b.k + a.j * b.w + a.k * b.i;
    let k = a.w * b.k + a.i * b.j - a.j * b.i + a.k * b.w;
    Matrix([[i, j, k, a.w * b.w - a.i * b.i - a.j * b.j - a.k * b.k]]).into()
});
assigning_operator!([] Mul::mul, MulAssign::mul_assign(a: Quaternion, b: Real) { (a.coords * b).into() });
assigning_operator!([] Div::div, DivAssign::div_assign(a: Quaternion, b: Real) { (a.coords / b).into() });
operator!([] Mul::mul(a: Real, b: Quaternion) -> Quaternion { b * a });
unary_operator!([] Neg::neg(a: Quaternion) { (-a.coords).into() });

assigning_operator!([] Mul::mul, MulAssign::mul_assign(a: Versor, b: Versor) { Unit(a.0 * b.0) });
assigning_operator!([] Div::div, DivAssign::div_assign(a: Versor, b: Versor) { b.rotation_to(&a) });
operator!([] Mul::mul(a: Versor, b: Rotation<3>) -> Versor { a * Versor::from(b) });
operator!([] Mul::mul(a: Rotation<3>, b: Versor) -> Versor { Versor::from(a) * b });
operator!([] Mul::mul(a: Versor, b: Point<3>) -> Point<3> { (a * b.coords).into() });
operator!([] Mul::mul(a: Versor, b: Unit<Vector<3>>) -> Unit<Vector<3>> { Unit(a * b.0) });
operator!([] Mul::mul(a: Versor, b: Vector<3>) -> Vector<3> {
    let across = a.imag().cross(&b) * real(2.0);
    across * a.w + a.imag().cross(&across) + b
});
