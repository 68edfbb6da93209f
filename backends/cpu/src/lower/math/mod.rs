//! The math functions as vector arithmetic, each within 2 ulp of the true value.
//!
//! Each reduces its argument and sums a Taylor series, carrying a second float wherever one would
//! lose the last bit. Arguments that are huge, tiny, infinite or NaN, and the edges of domains, are
//! mostly left to the standard library.

mod circular;
mod double;
mod exponential;
mod logarithm;

use quadrille_device::ir::Math;

pub(super) use circular::atan2;
pub(super) use logarithm::pow;

use super::scalar::Usual;
use super::term::Term;
use crate::program::Unary;

/// Squares and cubes of numbers between these neither overflow nor lose bits to underflow.
const TAME: (f64, f64) = (1e-90, 1e90);

/// Below this, an odd function that starts as `x` rounds to `x`.
const LINEAR_BELOW: f64 = 1.0 / (1 << 27) as f64;

pub(super) fn unary(function: Math, x: Term<'_>) -> Usual<'_> {
    match function {
        Math::Cbrt => cbrt(x),
        Math::Exp => exponential::exp(x, None).always(),
        Math::Exp2 => exponential::exp2(x).always(),
        Math::ExpM1 => exponential::exp_m1(x),
        Math::Sinh => exponential::sinh(x),
        Math::Cosh => exponential::cosh(x),
        Math::Tanh => exponential::tanh(x).always(),
        Math::Ln => logarithm::ln(x),
        Math::Ln1p => logarithm::ln_1p(x),
        Math::Log2 => logarithm::log2(x),
        Math::Log10 => logarithm::log10(x),
        Math::Asinh => logarithm::asinh(x),
        Math::Acosh => logarithm::acosh(x),
        Math::Atanh => logarithm::atanh(x),
        Math::Sin => circular::sin(x),
        Math::Cos => circular::cos(x),
        Math::Tan => circular::tan(x),
        Math::Asin => circular::asin(x),
        Math::Acos => circular::acos(x),
        Math::Atan => circular::atan(x).always(),
    }
}

/// `Σ coefficient(n) xⁿ` over `n < terms`, with even and odd powers in chains of their own.
fn series<'a>(x: Term<'a>, terms: u32, coefficient: impl Fn(u32) -> f64) -> Term<'a> {
    let chain = |first: u32| {
        let coefficients = (first..terms).step_by(2).rev().map(|n| x.lift(coefficient(n)));
        coefficients.reduce(|sum, next| sum.mul_add(x * x, next)).expect("there are two terms")
    };
    chain(1).mul_add(x, chain(0))
}

fn factorial(n: u32) -> f64 {
    (1..=n).map(f64::from).product()
}

/// `(-1)ⁿ`
fn alternating(n: u32) -> f64 {
    if n.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// An odd function of `x` that starts as `x`, given its value at `|x|`.
fn odd<'a>(x: Term<'a>, at_size: Term<'a>) -> Term<'a> {
    x.abs().lt(LINEAR_BELOW).select(x, at_size.copysign(x))
}

/// Newton's method for `|x|^(-1/3)`, which needs no division, and a last step on the root itself.
fn cbrt(x: Term<'_>) -> Usual<'_> {
    // A float's bits are nearly linear in its logarithm, which gives a first guess to 4%.
    const GUESS: u64 = (4.0 / 3.0 * (1023.0 - 0.05) * (1_u64 << 52) as f64) as u64;
    let size = x.abs();
    let mut r = x.lift(GUESS).int_sub(size.shr(32).half_mul(u64::from(u32::MAX / 3)));
    for _ in 0..3 {
        let error = x.lift(1.0).sub_product(size * r, r * r);
        r = (r * (1.0 / 3.0)).mul_add(error, r);
    }
    let root = size * (r * r);
    let square = double::Double::product(root, root);
    let excess = square.low.mul_add(root, square.high.mul_sub(root, size));
    let root = root.sub_product(excess, r * r * (1.0 / 3.0));
    x.eq(0.0).select(x, root.copysign(x)).unless(size.outside(TAME.0, TAME.1) & x.ne(0.0))
}

pub(super) fn hypot<'a>(x: Term<'a>, y: Term<'a>) -> Usual<'a> {
    let root = x.mul_add(x, y * y).sqrt();
    root.unless(root.outside(TAME.0, TAME.1) & (x | y).abs().int_gt(0))
}

/// `x % y`, which is exact whenever the quotient's integer part is right.
pub(super) fn remainder<'a>(x: Term<'a>, y: Term<'a>) -> Usual<'a> {
    let rest = x.abs().sub_product((x.abs() / y.abs()).unary(Unary::Trunc), y.abs());
    rest.copysign(x).unless(!(x.lift(0.0).le(rest) & rest.lt(y.abs())))
}
