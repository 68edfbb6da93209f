//! The error function and the logarithm of the gamma function.
//!
//! The polynomials interpolate at Chebyshev points, and are listed from the constant term up.

use std::f64::consts::{FRAC_2_SQRT_PI, PI};

use quadrille_language::qfunction;

/// `erf(x) / x − 1` in `x²`, for `|x| ≤ 1`.
const ERF: [f64; 13] = [
    0.1283791670955126,
    -0.3761263890318375,
    0.11283791670954879,
    -0.026866170645076792,
    0.0052239776248180145,
    -0.000854832698083379,
    0.0001205533111164271,
    -1.4925595266831182e-05,
    1.6461000484121368e-06,
    -1.6350312701054695e-07,
    1.4659775274047436e-08,
    -1.1372848856791674e-09,
    5.957176147748911e-11,
];

/// `(1 + 2x) exp(x²) erfc(x) − 1` in `(x − 4) / (x + 4)`, for `x` from 1/2 to 30 (after Shepherd and Laframboise).
const ERFC: [f64; 23] = [
    0.2329951186255525,
    -0.13962111684056247,
    0.01537965210261996,
    0.06809705425468769,
    -0.10103906603631871,
    0.09373283499856475,
    -0.06633036581184117,
    0.037167515533234205,
    -0.016197734062926277,
    0.005031970024218403,
    -0.0007577732474822507,
    -0.00019925699969127454,
    0.00015062147040146312,
    -2.4397928476741228e-05,
    -1.1221376245967419e-05,
    5.7061886446522065e-06,
    2.9248912875742084e-07,
    -8.190639454198523e-07,
    7.627984893220228e-08,
    1.0289613588779314e-07,
    -1.9079218143985362e-08,
    -9.52716974057811e-09,
    2.194670117254976e-09,
];

/// `ln Γ(2 + z) / z`, for `z` from −3/4 to 1/4.
const LN_GAMMA: [f64; 21] = [
    0.42278433509846713,
    0.3224670334241132,
    -0.06735230105319823,
    0.02058080842778444,
    -0.007385551028649568,
    0.0028905103307947477,
    -0.001192753913439862,
    0.0005096695185614742,
    -0.00022315470468798278,
    9.945780353777825e-05,
    -4.492679365957888e-05,
    2.0500993799998817e-05,
    -9.445886656193155e-06,
    4.426760701307675e-06,
    -1.8662273006662246e-06,
    1.0097988830992574e-06,
    -1.2200711395016354e-06,
    -1.8113133156469553e-06,
    -2.578971781823122e-06,
    -1.5632566725962541e-06,
    -4.938973877783741e-07,
];

/// The Bernoulli numbers from `B₂` to `B₁₆`, for Stirling's series.
const BERNOULLI: [f64; 8] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
];

/// From here that series reaches the last bit.
const LARGE: f64 = 10.0;

/// Beyond this, `exp(−x²)` is 0.
const TAIL: f64 = 30.0;

#[qfunction]
fn polynomial<const N: usize>(coefficients: [f64; N], x: f64) -> f64 {
    coefficients.into_iter().rev().reduce(|sum, coefficient| coefficient + x * sum).unwrap_or(0.0)
}

/// The error function, to a few units in the last place.
///
/// ```
/// # mod quadrille { pub use quadrille_language::*; pub mod tensor { pub use quadrille_tensor::*; } }
/// assert!((quadrille::tensor::erf(1.0) - 0.842_700_792_949_714_9).abs() < 1e-15);
/// ```
#[qfunction(derivative = erf_change)]
pub fn erf(x: f64) -> f64 {
    if x.abs() < 1.0 { near_zero(x) } else { (1.0 - tail(x.abs())).copysign(x) }
}

/// `1 − erf(x)`, to a few units in the last place however small it is.
#[qfunction(derivative = erfc_change)]
pub fn erfc(x: f64) -> f64 {
    if x.abs() < 0.5 {
        return 1.0 - near_zero(x);
    }
    let tail = tail(x.abs());
    if x < 0.0 { 2.0 - tail } else { tail }
}

#[qfunction]
fn erf_change(x: f64, _erf: f64, dx: f64) -> f64 {
    FRAC_2_SQRT_PI * gaussian(x) * dx
}

#[qfunction]
fn erfc_change(x: f64, erfc: f64, dx: f64) -> f64 {
    -erf_change(x, erfc, dx)
}

/// `erf(x)`, for `|x| ≤ 1`.
#[qfunction]
fn near_zero(x: f64) -> f64 {
    x + x * polynomial(ERF, x * x)
}

/// `erfc(x)`, for `x ≥ 1/2`.
#[qfunction]
fn tail(x: f64) -> f64 {
    let x = if x > TAIL { TAIL } else { x };
    (1.0 + polynomial(ERFC, (x - 4.0) / (x + 4.0))) / (1.0 + 2.0 * x) * gaussian(x)
}

/// `exp(−x²)`. The rounding of the square is put back, since the exponential would magnify it by `x²`.
#[qfunction(derivative = gaussian_change)]
fn gaussian(x: f64) -> f64 {
    let x = if x.abs() > TAIL { TAIL } else { x };
    let square = x * x;
    let rounded = (-square).exp();
    rounded - rounded * x.mul_add(x, -square)
}

#[qfunction]
fn gaussian_change(x: f64, gaussian: f64, dx: f64) -> f64 {
    (if x.abs() > TAIL { 0.0 } else { -2.0 * x * gaussian }) * dx
}

/// `ln |Γ(x)|`, which is infinite at 0 and at the negative integers.
///
/// For `x > 0` it is right to a few units in the last place, near its zeros at 1 and 2 too. Below −1/2 it
/// comes from the reflection formula, so the error is that of the larger of `ln Γ(−x)` and 1.
///
/// ```
/// # mod quadrille { pub use quadrille_language::*; pub mod tensor { pub use quadrille_tensor::*; } }
/// assert!((quadrille::tensor::ln_gamma(5.0) - 24.0_f64.ln()).abs() < 1e-15);
/// ```
#[qfunction(derivative = ln_gamma_change)]
pub fn ln_gamma(x: f64) -> f64 {
    let is_reflected = x < -0.5;
    let direct = unreflected(if is_reflected { -x } else { x });
    if !is_reflected {
        direct
    } else if x == x.trunc() {
        f64::INFINITY
    } else {
        (PI / (x * (PI * (x - x.round())).sin()).abs()).ln() - direct
    }
}

/// `ln |Γ(x)|` for `x ≥ −1/2`: by Stirling's series, or by stepping to the range of the polynomial.
#[qfunction]
fn unreflected(x: f64) -> f64 {
    if x >= LARGE {
        let terms: [f64; 8] =
            std::array::from_fn(|k| BERNOULLI[k] / ((2 * k + 2) * (2 * k + 1)) as f64);
        let half_ln_tau_less_half = 0.418_938_533_204_672_7;
        return (x - 0.5) * (x.ln() - 1.0)
            + (half_ln_tau_less_half + polynomial(terms, 1.0 / (x * x)) / x);
    }
    let z = x - (x - 0.25).ceil();
    let near_two = z * polynomial(LN_GAMMA, z);
    if x <= 0.25 {
        near_two - x.ln_1p() - x.abs().ln()
    } else if x <= 1.25 {
        near_two - x.ln()
    } else {
        let factor = |k: usize| if x - k as f64 > 1.25 { x - k as f64 } else { 1.0 };
        near_two + (1..9).map(factor).product::<f64>().ln()
    }
}

#[qfunction]
fn ln_gamma_change(x: f64, _ln_gamma: f64, dx: f64) -> f64 {
    digamma(x) * dx
}

/// The derivative of `ln |Γ|`, from its asymptotic series well to the right. Every formula here is
/// analytic, so further derivatives follow from it.
#[qfunction]
fn digamma(x: f64) -> f64 {
    const STEPS: usize = 12;
    let is_reflected = x < -0.5;
    let start = if is_reflected { 1.0 - x } else { x };
    let far = start + STEPS as f64;
    let small = 1.0 / far;
    let terms: [f64; 8] = std::array::from_fn(|k| BERNOULLI[k] / (2 * k + 2) as f64);
    let asymptotic = far.ln() - small * (0.5 + small * polynomial(terms, small * small));
    let direct = asymptotic - (0..STEPS).rev().map(|k| 1.0 / (start + k as f64)).sum::<f64>();
    if is_reflected {
        let (sine, cosine) = (PI * (x - x.round())).sin_cos();
        direct - PI * cosine / sine
    } else {
        direct
    }
}
