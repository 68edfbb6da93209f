//! The twin of `f64`.

use std::f64::consts::PI;

use quadrille_ir::{Binary, Math, Scalar, Unary};
use quadrille_macros::qfunction;

use super::compare::{Bool, Equal, Ordered, PartlyOrdered, eq, gt, le, lt, ne};
use super::integer::{Int, Integer, Primitive, cast};
use crate::trace::flow::require;
use crate::trace::traceable::{Data, Factory, Kind, Place, Traceable, Traced};
use crate::trace::tracer::{Leaf, compute};
use crate::trace::words::{Sink, Source};

#[derive(Clone, Copy)]
pub struct Real(pub(crate) Leaf);

/// A float literal.
pub fn real(value: f64) -> Real {
    Real(Leaf::constant(Scalar::Float(value)))
}

impl Traceable for f64 {
    type Twin = Real;
    const WORDS: usize = 1;

    #[inline]
    fn encode(&self, sink: &mut Sink) {
        sink.word(self.to_bits());
    }

    #[inline]
    fn decode(source: &mut Source) -> Self {
        Self::from_bits(source.word())
    }
}

impl Traced for Real {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        visitor(&self.0);
    }

    fn build(factory: &mut Factory) -> Self {
        Self(factory.leaf(Kind::Float))
    }
}

impl Primitive for Real {
    const KIND: Kind = Kind::Float;
}

impl PartlyOrdered for Real {}
impl Ordered for Real {}

impl Data for f64 {}
impl Place for Real {}
impl Equal for Real {}

impl<T: Integer> From<Int<T>> for Real {
    fn from(value: Int<T>) -> Self {
        cast(value)
    }
}

impl From<Bool> for Real {
    fn from(value: Bool) -> Self {
        cast(value)
    }
}

macro_rules! arithmetic {
    ($($Trait:ident::$method:ident, $Assign:ident::$assign:ident;)*) => {$(
        assigning_operator!([] $Trait::$method, $Assign::$assign(a: Real, b: Real) {
            Real(a.0.binary(Binary::$Trait, b.0))
        });
    )*};
}

arithmetic! {
    Add::add, AddAssign::add_assign;
    Sub::sub, SubAssign::sub_assign;
    Mul::mul, MulAssign::mul_assign;
    Div::div, DivAssign::div_assign;
    Rem::rem, RemAssign::rem_assign;
}

unary_operator!([] Neg::neg(a: Real) { Real(a.0.unary(Unary::Neg)) });

macro_rules! nodes {
    (exact: $($exact:ident $Exact:ident),*; math: $($math:ident $Math:ident),*; binary: $($binary:ident $Binary:ident),*) => {
        impl Real {
            $(pub fn $exact(self) -> Self { Self(self.0.unary(Unary::$Exact)) })*
            $(pub fn $math(self) -> Self { Self(self.0.unary(Unary::Math(Math::$Math))) })*
            $(pub fn $binary(self, other: Self) -> Self { Self(self.0.binary(Binary::$Binary, other.0)) })*
        }
    };
}

nodes! {
    exact: abs Abs, sqrt Sqrt, floor Floor, ceil Ceil, trunc Trunc;
    math: cbrt Cbrt, exp Exp, exp2 Exp2, exp_m1 ExpM1, ln Ln, ln_1p Ln1p, log2 Log2, log10 Log10,
        sin Sin, cos Cos, tan Tan, asin Asin, acos Acos, atan Atan,
        sinh Sinh, cosh Cosh, tanh Tanh, asinh Asinh, acosh Acosh, atanh Atanh;
    binary: min Min, max Max, copysign CopySign, powf Pow, atan2 Atan2, hypot Hypot
}

impl Real {
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(compute([self.0, factor.0, term.0], |builder, [a, b, c]| builder.mul_add(a, b, c)))
    }

    pub fn powi(self, exponent: Int<i32>) -> Self {
        power::Twin::call(self, exponent)
    }

    pub fn recip(self) -> Self {
        real(1.0) / self
    }

    pub fn log(self, base: Self) -> Self {
        self.ln() / base.ln()
    }

    pub fn sin_cos(self) -> (Self, Self) {
        (self.sin(), self.cos())
    }

    pub fn to_radians(self) -> Self {
        self * real(PI / 180.0)
    }

    pub fn to_degrees(self) -> Self {
        self * real(180.0 / PI)
    }

    pub fn signum(self) -> Self {
        self.is_nan().select(real(f64::NAN), real(1.0).copysign(self))
    }

    pub fn clamp(self, min: Self, max: Self) -> Self {
        require(le(min, max), "min > max, or either was NaN");
        let raised = lt(self, min).select(min, self);
        gt(raised, max).select(max, raised).changing_as(self.max(min).min(max))
    }

    /// The same number, with the derivatives of `model`.
    pub(super) fn changing_as(self, model: Self) -> Self {
        Self(compute([self.0, model.0], |builder, [value, model]| builder.modelled(value, model)))
    }

    pub fn round(self) -> Self {
        // Adding a whole half would carry the float just below it up to 1.
        (self + real(0.5_f64.next_down()).copysign(self)).trunc()
    }

    pub fn fract(self) -> Self {
        self - self.trunc()
    }

    pub fn rem_euclid(self, divisor: Self) -> Self {
        let remainder = self % divisor;
        lt(remainder, real(0.0)).select(remainder + divisor.abs(), remainder)
    }

    pub fn div_euclid(self, divisor: Self) -> Self {
        let quotient = (self / divisor).trunc();
        let lowered = quotient - gt(divisor, real(0.0)).select(real(1.0), real(-1.0));
        lt(self % divisor, real(0.0)).select(lowered, quotient)
    }

    pub fn midpoint(self, other: Self) -> Self {
        let most = real(f64::MAX / 2.0);
        let is_safe = le(self.abs(), most) & le(other.abs(), most);
        is_safe.select((self + other) * real(0.5), self * real(0.5) + other * real(0.5))
    }

    pub fn is_normal(self) -> Bool {
        self.is_finite() & le(real(f64::MIN_POSITIVE), self.abs())
    }

    pub fn is_nan(self) -> Bool {
        ne(self, self)
    }

    pub fn is_finite(self) -> Bool {
        lt(self.abs(), real(f64::INFINITY))
    }

    pub fn is_infinite(self) -> Bool {
        eq(self.abs(), real(f64::INFINITY))
    }

    pub fn is_sign_negative(self) -> Bool {
        lt(real(1.0).copysign(self), real(0.0))
    }

    pub fn is_sign_positive(self) -> Bool {
        !self.is_sign_negative()
    }
}

/// `f64::powi`, by repeated squaring in the order in which rustc's run-time library does it.
#[qfunction]
#[allow(dead_code, reason = "only its twin is called")]
fn power(mut base: f64, exponent: i32) -> f64 {
    let mut product = 1.0;
    let mut bits = exponent.unsigned_abs();
    while bits != 0 {
        if bits & 1 == 1 {
            product *= base;
        }
        base *= base;
        bits >>= 1;
    }
    if exponent < 0 { 1.0 / product } else { product }
}
