//! The trigonometric functions and their inverses.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, SQRT_2};

use super::double::Double;
use super::{LINEAR_BELOW, TAME, alternating, factorial, odd, series};
use crate::lower::scalar::Usual;
use crate::lower::term::{SHIFTER, Term};

/// π/2 as the sum of three floats.
const RIGHT_ANGLE: [f64; 3] = [FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];

/// Up to here those three floats leave a full mantissa after any cancellation.
const REDUCIBLE: f64 = 1e9;

/// An angle as a number of quarter turns, and the sine and cosine of what remains.
struct Reduced<'a> {
    /// An integer in the low bits.
    quarters: Term<'a>,
    sin: Double<'a>,
    cos: Double<'a>,
    rare: Term<'a>,
}

fn reduce(x: Term<'_>) -> Reduced<'_> {
    let quarters = x.mul_add(FRAC_2_PI, SHIFTER);
    let k = quarters - SHIFTER;
    let rest = Double::product(k, -RIGHT_ANGLE[1]).plus(x.sub_product(k, RIGHT_ANGLE[0]));
    let r = rest.high;
    let low = rest.low.sub_product(k, RIGHT_ANGLE[2]);
    let z = r * r;
    let leading = x.lift(1.0).sub_product(z, 0.5);
    let sin_tail = series(z, 8, |n| -alternating(n) / factorial(2 * n + 3));
    let cos_tail = series(z, 7, |n| alternating(n) / factorial(2 * n + 4));
    let lost = (x.lift(1.0) - leading).sub_product(r * 0.5, r);
    Reduced {
        quarters,
        sin: Double::ordered_sum(r, (r * z).mul_add(sin_tail, low * leading)),
        cos: Double::ordered_sum(leading, (z * z).mul_add(cos_tail, lost.sub_product(r, low))),
        rare: !x.abs().lt(REDUCIBLE),
    }
}

impl<'a> Reduced<'a> {
    /// The sine of the angle that is `ahead` quarter turns greater.
    fn sine(&self, ahead: u64) -> Term<'a> {
        let quarters = self.quarters.int_add(ahead);
        quarters.shl(63).sign_mask().select(self.cos.high, self.sin.high) ^ quarters.shr(1).shl(63)
    }
}

pub(super) fn sin(x: Term<'_>) -> Usual<'_> {
    let angle = reduce(x);
    x.abs().lt(LINEAR_BELOW).select(x, angle.sine(0)).unless(angle.rare)
}

pub(super) fn cos(x: Term<'_>) -> Usual<'_> {
    let angle = reduce(x);
    angle.sine(1).unless(angle.rare)
}

pub(super) fn tan(x: Term<'_>) -> Usual<'_> {
    let Reduced { quarters, sin, cos, rare } = reduce(x);
    let is_odd = quarters.shl(63).sign_mask();
    let ratio = Double::select(is_odd, -cos, sin) / Double::select(is_odd, sin, cos);
    x.abs().lt(LINEAR_BELOW).select(x, ratio.rounded()).unless(rare)
}

/// `turns` times π/2, for a power of two.
fn right_angles(like: Term<'_>, turns: f64) -> Double<'_> {
    Double::constant(like, [turns * RIGHT_ANGLE[0], turns * RIGHT_ANGLE[1]])
}

/// The angle of the point `(x, y)` in the first quadrant, measured from the nearest multiple of π/4.
fn first_quadrant<'a>(y: Double<'a>, x: Double<'a>) -> Double<'a> {
    let is_low = y.high.lt(x.high * (SQRT_2 - 1.0));
    let is_high = x.high.lt(y.high * (SQRT_2 - 1.0));
    let choose =
        |low, middle, high| Double::select(is_low, low, Double::select(is_high, high, middle));
    let t = choose(y, (y + -x).normalised(), -x) / choose(x, x + y, y);
    let base =
        choose(right_angles(x.high, 0.0), right_angles(x.high, 0.5), right_angles(x.high, 1.0));
    let z = t.high * t.high;
    let tail = series(z, 21, |n| -alternating(n) / f64::from(2 * n + 3));
    base.plus(t.high).nudged((t.high * z).mul_add(tail, t.low.sub_product(t.low, z))).normalised()
}

/// `angle`, or `π - angle` where `x` is negative.
fn mirrored<'a>(angle: Double<'a>, x: Term<'a>) -> Term<'a> {
    x.sign_mask().select((right_angles(x, 2.0) + -angle).rounded(), angle.high)
}

/// `√(1 - x²)`
fn other_side(x: Term<'_>) -> Double<'_> {
    (-Double::product(x, x)).plus(1.0).normalised().sqrt()
}

pub(super) fn atan(x: Term<'_>) -> Term<'_> {
    odd(x, first_quadrant(Double::exact(x.abs().at_most(TAME.1)), Double::exact(x.lift(1.0))).high)
}

pub(in crate::lower) fn atan2<'a>(y: Term<'a>, x: Term<'a>) -> Usual<'a> {
    let angle = first_quadrant(Double::exact(y.abs()), Double::exact(x.abs()));
    mirrored(angle, x).copysign(y).unless((x.abs() + y.abs()).outside(TAME.0, TAME.1))
}

pub(super) fn asin(x: Term<'_>) -> Usual<'_> {
    odd(x, first_quadrant(Double::exact(x.abs()), other_side(x)).high).unless(!x.abs().le(1.0))
}

pub(super) fn acos(x: Term<'_>) -> Usual<'_> {
    mirrored(first_quadrant(other_side(x), Double::exact(x.abs())), x).unless(!x.abs().le(1.0))
}
