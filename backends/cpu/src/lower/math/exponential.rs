//! The exponential, and the functions that are made of it.

use std::f64::consts::{LN_2, LOG2_E};

use super::double::Double;
use super::{factorial, odd, series};
use crate::lower::scalar::Usual;
use crate::lower::term::{SHIFTER, Term};

/// `ln 2 - LN_2`
pub(super) const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;

/// The exponential of anything less is finite, with room for a rounding.
const FINITE_BELOW: f64 = 709.0;

/// `2ᵏ`, for an integer from -1022 to 1023 to which `SHIFTER` has been added.
fn power_of_two(shifted: Term<'_>) -> Term<'_> {
    shifted.shl(52).int_add(1.0)
}

/// `(eʳ - 1 - r) / r²`, for `|r| <= ln 2 / 2`.
fn tail(r: Term<'_>) -> Term<'_> {
    series(r, 12, |n| 1.0 / factorial(n + 2))
}

/// `2ᵏ eʳ`. It scales in two steps, so that it overflows and underflows as it should.
fn scaled<'a>(k: Term<'a>, r: Term<'a>) -> Term<'a> {
    let half = k.mul_add(0.5, SHIFTER);
    let rest = k - (half - SHIFTER) + SHIFTER;
    (tail(r).mul_add(r * r, r) + 1.0) * power_of_two(half) * power_of_two(rest)
}

/// `e^(x + low)`, for a tiny `low`.
pub(super) fn exp<'a>(x: Term<'a>, low: Option<Term<'a>>) -> Term<'a> {
    let x = x.at_least(-750.0).at_most(750.0);
    let k = x.mul_add(LOG2_E, SHIFTER) - SHIFTER;
    let r = x.sub_product(k, LN_2);
    scaled(
        k,
        low.map_or_else(|| r.sub_product(k, LN_2_REST), |low| r + low.sub_product(k, LN_2_REST)),
    )
}

pub(super) fn exp2(x: Term<'_>) -> Term<'_> {
    let x = x.at_least(-1100.0).at_most(1100.0);
    let k = x + SHIFTER - SHIFTER;
    scaled(k, (x - k).mul_add(LN_2, (x - k) * LN_2_REST))
}

/// `eˣ - 1`, for `|x| < FINITE_BELOW`.
fn exp_m1_double(x: Term<'_>) -> Double<'_> {
    let shifted = x.mul_add(LOG2_E, SHIFTER);
    let k = shifted - SHIFTER;
    let scale = power_of_two(shifted);
    let r = x.sub_product(k, LN_2);
    let r_low = k * -LN_2_REST;
    let reduced = Double::ordered_sum(r, tail(r) * (r * r));
    let low = r_low.mul_add(reduced.high + 1.0, reduced.low);
    Double::sum(scale - 1.0, scale * reduced.high).nudged(scale * low).normalised()
}

pub(super) fn exp_m1(x: Term<'_>) -> Usual<'_> {
    exp_m1_double(x.at_least(-40.0)).high.copysign(x).unless(!x.lt(FINITE_BELOW))
}

pub(super) fn sinh(x: Term<'_>) -> Usual<'_> {
    let e = exp_m1_double(x.abs());
    odd(x, (e + e / e.plus(1.0)).rounded() * 0.5).unless(!x.abs().lt(FINITE_BELOW - 1.0))
}

pub(super) fn cosh(x: Term<'_>) -> Usual<'_> {
    let e = exp(x.abs(), None);
    e.mul_add(0.5, x.lift(0.5) / e).unless(!x.abs().lt(FINITE_BELOW))
}

pub(super) fn tanh(x: Term<'_>) -> Term<'_> {
    let e = exp_m1_double(x.abs().at_most(20.0) * 2.0);
    odd(x, (e / e.plus(2.0)).rounded())
}
