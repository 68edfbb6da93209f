//! The logarithm, and the functions that are made of it.
//!
//! With `x = 2ᵏ (1 + f)` and `s = f / (2 + f)`, `ln x = k ln 2 + 2s + 2s³/3 + 2s⁵/5 + …`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_E};

use super::double::Double;
use super::exponential::{LN_2_REST, exp};
use super::{TAME, odd, series};
use crate::lower::scalar::Usual;
use crate::lower::term::Term;

/// `k` and `f`, with `1 + f` within a factor `√2` of 1.
fn reduce(x: Term<'_>) -> (Term<'_>, Term<'_>) {
    let biased = x.int_add(1_f64.to_bits() - FRAC_1_SQRT_2.to_bits()).shr(52);
    let k = biased.int_sub(1023);
    (k.small_int_to_float(), x.int_sub(k.shl(52)) - 1.0)
}

fn is_irregular(x: Term<'_>) -> Term<'_> {
    x.outside(f64::MIN_POSITIVE, f64::MAX)
}

pub(super) fn ln(x: Term<'_>) -> Usual<'_> {
    let (k, f) = reduce(x);
    let s = f / (f + 2.0);
    // `2s = f - sf`, which leaves the largest term exact.
    let rest = f.sub_product(s * s, series(s * s, 10, |n| 2.0 / f64::from(2 * n + 3)));
    k.mul_add(LN_2, f - s.mul_sub(rest, k * LN_2_REST)).unless(is_irregular(x))
}

/// `ln x` to about 64 bits.
fn ln_double(x: Term<'_>) -> Double<'_> {
    let (k, f) = reduce(x);
    let s = Double::exact(f) / Double::ordered_sum(f.lift(2.0), f);
    let square = s * s;
    let z = square.rounded();
    let higher = z * series(z, 11, |n| 2.0 / f64::from(2 * n + 5));
    let factor = Double::ordered_sum(x.lift(2.0 / 3.0), higher).nudged(x.lift(f64::EPSILON / 6.0));
    let twice = Double { high: s.high + s.high, low: s.low + s.low };
    let whole = Double::product(k, LN_2).nudged(k * LN_2_REST);
    (whole + twice + s * square * factor).normalised()
}

fn ln_of_sum(x: Double<'_>) -> Term<'_> {
    ln_double(x.high).nudged(x.low / x.high).rounded()
}

pub(super) fn log2(x: Term<'_>) -> Usual<'_> {
    let factor = Double::constant(x, [LOG2_E, 2.035_527_374_093_103_3e-17]);
    (ln_double(x) * factor).rounded().unless(is_irregular(x))
}

pub(super) fn log10(x: Term<'_>) -> Usual<'_> {
    let factor = Double::constant(x, [LOG10_E, 1.098_319_650_216_765e-17]);
    (ln_double(x) * factor).rounded().unless(is_irregular(x))
}

pub(super) fn ln_1p(x: Term<'_>) -> Usual<'_> {
    let sum = Double::sum(x, 1.0);
    ln_of_sum(sum).copysign(x).unless(is_irregular(sum.high))
}

pub(in crate::lower) fn pow<'a>(x: Term<'a>, y: Term<'a>) -> Usual<'a> {
    let ln = ln_double(x);
    let Double { high, low } = Double::product(ln.high, y).nudged(ln.low * y);
    exp(high, Some(low)).unless(is_irregular(x) | !high.abs().lt(700.0))
}

pub(super) fn asinh(x: Term<'_>) -> Usual<'_> {
    let size = x.abs();
    let sum = Double::product(x, x).plus(1.0).sqrt().plus(size);
    odd(x, ln_of_sum(sum)).unless(!size.lt(TAME.1))
}

pub(super) fn acosh(x: Term<'_>) -> Usual<'_> {
    let root = Double::product(x, x).plus(-1.0).normalised().sqrt();
    ln_of_sum(root.plus(x)).unless(x.outside(1.0, TAME.1))
}

pub(super) fn atanh(x: Term<'_>) -> Usual<'_> {
    let one = x.lift(1.0);
    let size = x.abs();
    let ratio = Double::ordered_sum(one, size) / Double::ordered_sum(one, -size);
    odd(x, ln_of_sum(ratio) * 0.5).unless(!size.lt(1.0))
}
