//! Functions of an angle that are smooth in its square, with series where the closed forms are 0 / 0.

use crate::trace::twin::compare::{gt, lt};
use crate::trace::twin::option::choose;
use crate::trace::twin::real::{Real, real};

/// `Σ (−x)ᵏ / divisor(k)`, to where the second derivative has all its digits for the `x` below.
fn alternating(x: Real, divisor: impl Fn(u32) -> f64) -> Real {
    (0..10).rev().fold(real(1.0 / divisor(10)), |sum, k| real(1.0 / divisor(k)) - x * sum)
}

/// `cos θ` and `sin θ / θ`, from `θ²`.
pub(super) fn cosine_and_sinc(square: Real) -> (Real, Real) {
    let factorial = |n: u32| (1..=n).map(f64::from).product::<f64>();
    let series = |shift: u32| alternating(square, |k| factorial(2 * k + shift));
    let closed = || {
        let angle = square.sqrt();
        (angle.cos(), angle.sin() / angle)
    };
    choose(lt(square, real(1.0)), || (series(0), series(1)), closed)
}

/// `atan2(s, c) / s`, from `s²` and `c`.
pub(crate) fn arc_over_sine(square: Real, cosine: Real) -> Real {
    let is_small = gt(cosine, real(0.0)) & lt(square, real(0.01) * cosine * cosine);
    let series = || alternating(square / (cosine * cosine), |k| f64::from(2 * k + 1)) / cosine;
    choose(is_small, series, || square.sqrt().atan2(cosine) / square.sqrt())
}
