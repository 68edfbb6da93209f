//! Jacobi polynomials, and the rules on [0, 1] that come from their roots.

use std::f64::consts::PI;
use std::ops::{Add, Mul, Sub};

/// The value of a function at a point, with its gradient.
#[derive(Clone, Copy, Debug)]
pub(super) struct Jet {
    pub value: f64,
    pub gradient: [f64; 3],
}

impl Jet {
    pub const ZERO: Self = Self::constant(0.0);
    pub const ONE: Self = Self::constant(1.0);

    pub const fn constant(value: f64) -> Self {
        Self { value, gradient: [0.0; 3] }
    }

    /// The three coordinate functions at `point`.
    pub fn coordinates([x, y, z]: [f64; 3]) -> [Self; 3] {
        [
            Self { value: x, gradient: [1.0, 0.0, 0.0] },
            Self { value: y, gradient: [0.0, 1.0, 0.0] },
            Self { value: z, gradient: [0.0, 0.0, 1.0] },
        ]
    }
}

impl Add for Jet {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let a = self.gradient;
        let b = other.gradient;
        Self { value: self.value + other.value, gradient: [a[0] + b[0], a[1] + b[1], a[2] + b[2]] }
    }
}

impl Sub for Jet {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self + other * -1.0
    }
}

impl Mul<f64> for Jet {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        let [x, y, z] = self.gradient;
        Self { value: self.value * factor, gradient: [x * factor, y * factor, z * factor] }
    }
}

impl Mul for Jet {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        let gradient = (self * other.value + other * self.value).gradient;
        Self { value: self.value * other.value, gradient }
    }
}

/// `tⁿ Pₙ(2x/t − 1)` for n = 0..=degree, where Pₙ is the Jacobi polynomial with parameters (a, b).
/// These are polynomials in x and t, so t = 0 needs no care.
pub(super) fn scaled_jacobi(degree: usize, (a, b): (usize, usize), x: Jet, t: Jet) -> Vec<Jet> {
    let a = a as f64;
    let b = b as f64;
    let u = x * 2.0 - t;
    let mut sequence = vec![Jet::ONE, (u * (a + b + 2.0) + t * (a - b)) * 0.5];
    for index in 2..=degree {
        let n = index as f64;
        let s = 2.0 * n + a + b;
        let last = (u * (s * (s - 2.0)) + t * (a * a - b * b)) * sequence[index - 1] * (s - 1.0);
        let earlier = t * t * sequence[index - 2] * (2.0 * (n + a - 1.0) * (n + b - 1.0) * s);
        sequence.push((last - earlier) * (2.0 * n * (n + a + b) * (s - 2.0)).recip());
    }
    sequence.truncate(degree + 1);
    sequence
}

/// `Pₙ(2x − 1)` and its derivative in x.
fn jacobi(n: usize, parameters: (usize, usize), x: f64) -> (f64, f64) {
    let jet = scaled_jacobi(n, parameters, Jet::coordinates([x, 0.0, 0.0])[0], Jet::ONE)[n];
    (jet.value, jet.gradient[0])
}

/// The roots of `Pₙ(2x − 1)` in rising order, by Newton's method with the known roots divided out.
fn roots(n: usize, parameters: (usize, usize)) -> Vec<f64> {
    let mut roots: Vec<f64> = Vec::with_capacity(n);
    for index in 0..n {
        let chebyshev = 0.5 - 0.5 * (PI * (index as f64 + 0.5) / n as f64).cos();
        let mut x = roots.last().map_or(chebyshev, |last| 0.5 * (last + chebyshev));
        for _ in 0..100 {
            let (value, slope) = jacobi(n, parameters, x);
            let deflation: f64 = roots.iter().map(|root| (x - root).recip()).sum();
            let step = value / (slope - value * deflation);
            x -= step;
            if step.abs() <= 2.0 * f64::EPSILON {
                break;
            }
        }
        roots.push(x);
    }
    roots.sort_by(f64::total_cmp);
    roots
}

/// A rule on [0, 1].
#[derive(Clone, Debug, PartialEq)]
pub(super) struct LineRule {
    pub points: Vec<f64>,
    pub weights: Vec<f64>,
}

impl LineRule {
    /// One point of weight 1.
    pub fn at(point: f64) -> Self {
        Self { points: vec![point], weights: vec![1.0] }
    }

    /// Gauss-Legendre: exact to degree 2n − 1.
    pub fn gauss(n: usize) -> Self {
        Self::gauss_jacobi(n, 0).mirrored()
    }

    /// Exact for `(1 − x)^power` times a polynomial of degree 2n − 1.
    pub fn gauss_jacobi(n: usize, power: usize) -> Self {
        let points = roots(n, (power, 0));
        let weight = |&x: &f64| (x * (1.0 - x) * jacobi(n, (power, 0), x).1.powi(2)).recip();
        Self { weights: points.iter().map(weight).collect(), points }
    }

    /// Gauss-Lobatto with n ≥ 2 points, both ends among them: exact to degree 2n − 3.
    pub fn lobatto(n: usize) -> Self {
        let points = [vec![0.0], roots(n - 2, (1, 1)), vec![1.0]].concat();
        let weight = |&x: &f64| ((n * (n - 1)) as f64 * jacobi(n - 1, (0, 0), x).0.powi(2)).recip();
        Self { weights: points.iter().map(weight).collect(), points }.mirrored()
    }

    /// Makes the second half the image of the first, which rounding does not.
    fn mirrored(mut self) -> Self {
        let n = self.points.len();
        for index in 0..n / 2 {
            self.points[n - 1 - index] = 1.0 - self.points[index];
            self.weights[n - 1 - index] = self.weights[index];
        }
        if n % 2 == 1 {
            self.points[n / 2] = 0.5;
        }
        self
    }
}
