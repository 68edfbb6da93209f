//! The types and helpers that generated programs use, which for them lie in another crate.

#![allow(missing_docs)]

mod items;

use std::ops::{Add, MulAssign, Neg};
use std::thread;

use renamed::nalgebra::{Matrix2, Matrix3, Vector3};
use renamed::qfunction;
use renamed::tensor::{Complex, Sym};

pub use items::*;

/// What a program reads and writes at a point.
#[qfunction]
#[derive(Clone, Copy, Debug)]
pub struct World {
    /// Results of math functions. Their last bits differ between backends, so nothing reads them.
    pub rough: [f64; ROUGH],
    pub a: f64,
    pub b: f64,
    pub c: f64,
    pub count: i32,
    pub byte: u8,
    pub long: i64,
    pub wide: u64,
    pub flag: bool,
    pub phase: Phase,
    pub list: [f64; 4],
    pub grid: [[f64; 2]; 3],
    pub pair: (f64, i32),
    pub vector: Vector3<f64>,
    pub matrix: Matrix3<f64>,
    pub tensor: Sym<3>,
    pub wave: Complex<f64>,
    pub body: Body<2>,
}

pub const ROUGH: usize = 4;
pub const WEIGHTS: [f64; 4] = [0.25, -1.5, 3.0, 0.1];

#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Solid,
    Liquid,
    Gas,
}

#[qfunction]
impl Phase {
    #[must_use]
    pub fn next(self) -> Self {
        match self {
            Self::Solid => Self::Liquid,
            Self::Liquid => Self::Gas,
            Self::Gas => Self::Solid,
        }
    }
}

#[qfunction]
#[derive(Clone, Copy, Debug)]
pub struct Body<const D: usize> {
    pub mass: f64,
    pub place: [f64; D],
}

#[qfunction]
impl<const D: usize> Body<D> {
    pub fn at(coordinate: f64) -> Self {
        Self { mass: D as f64, place: [coordinate; D] }
    }

    pub fn reach(&self) -> f64 {
        self.place.iter().map(|x| x.abs()).sum::<f64>() + self.mass
    }

    /// Moves towards 0 along each axis, and stops at the first on which it gets there.
    pub fn settle(&mut self, step: f64) {
        for x in &mut self.place {
            if x.abs() <= step {
                *x = 0.0;
                return;
            }
            *x -= step;
        }
        self.mass += 1.0;
    }
}

#[qfunction]
impl<const D: usize> Add for Body<D> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let place = std::array::from_fn(|i| self.place[i] + other.place[i]);
        Self { mass: self.mass + other.mass, place }
    }
}

#[qfunction]
impl<const D: usize> Neg for Body<D> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { place: self.place.map(|x| -x), ..self }
    }
}

#[qfunction]
impl<const D: usize> MulAssign<f64> for Body<D> {
    fn mul_assign(&mut self, factor: f64) {
        self.mass *= factor;
    }
}

/// The parameter of every program.
#[qfunction]
#[derive(Clone, Debug)]
pub struct Settings {
    pub scale: f64,
    pub limit: i32,
    pub is_on: bool,
    pub phase: Phase,
    pub origin: Body<2>,
    pub table: Vec<f64>,
    pub bodies: Vec<Body<2>>,
}

/// A number of moderate size, even from an infinity or a NaN.
#[qfunction]
pub fn tame(x: f64) -> f64 {
    if x.abs() < 8.0 { x } else { 1.5 }
}

/// A number with so few bits that a product of two is exact, whether or not it is fused.
#[qfunction]
pub fn snap(x: f64) -> f64 {
    (tame(x) * 64.0).floor() / 64.0
}

/// Counts a call, and says whether the count is even.
#[qfunction]
pub fn tick(count: &mut i32) -> bool {
    *count = count.wrapping_add(1);
    *count & 1 == 0
}

#[qfunction]
pub fn largest(values: &[f64]) -> usize {
    let mut best = 0;
    for (index, &value) in values.iter().enumerate() {
        if value > values[best] {
            best = index;
        }
    }
    best
}

#[qfunction]
pub fn twice(x: f64, function: impl Fn(f64) -> f64) -> f64 {
    function(function(x))
}

#[qfunction]
pub fn halved(x: Option<f64>) -> Option<f64> {
    Some(x? / 2.0)
}

/// A step of a sum that tells the order of its terms.
#[qfunction]
pub fn mix(total: f64, x: f64) -> f64 {
    x - total / 3.0
}

#[qfunction]
pub fn digest(values: &[f64]) -> f64 {
    values.iter().copied().fold(values.len() as f64, mix)
}

#[qfunction]
pub fn moderate(matrix: Matrix3<f64>) -> Matrix3<f64> {
    matrix.map(tame)
}

/// A deformation gradient that is never near a singular one, and is the identity at rest.
#[qfunction]
pub fn strained(x: f64, y: f64) -> Matrix2<f64> {
    Matrix2::identity() + Matrix2::new(x, y, -0.5 * x, 0.0).map(|entry| 0.3 * entry.tanh())
}

/// A few of the least floats, so that an iteration ends among those too.
const LEAST_TOLERANCE: f64 = 5e-323;

/// The root of `y + y³ = x`, by a loop that tests first.
#[qfunction]
pub fn newton(x: f64) -> f64 {
    let mut y: f64 = 0.0;
    while (y + y.powi(3) - x).abs() > 1e-15 * x.abs() + LEAST_TOLERANCE {
        y -= (y + y.powi(3) - x) / (1.0 + 3.0 * y * y);
    }
    y
}

/// The root of `y = x − sin(y) / 2`, by a loop that steps first.
#[qfunction]
pub fn fixed_point(x: f64) -> f64 {
    let mut y: f64 = 0.0;
    for _ in 0..200 {
        let old = y;
        y = x - 0.5 * y.sin();
        if (y - old).abs() <= 1e-15 * x.abs() + LEAST_TOLERANCE {
            return y;
        }
    }
    panic!("no convergence")
}

/// Euler's method for `y′ = cos y` from 0, up to a time.
#[qfunction]
pub fn sub_steps(end: f64) -> f64 {
    let mut y: f64 = 0.0;
    let mut time = 0.0;
    while (end - time).abs() > 1e-12 {
        let step = (end - time).min(0.24);
        y += step * y.cos();
        time += step;
    }
    y
}

/// Gives each core a share of the items, and joins what comes back, in order.
pub fn on_every_core<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&[T]) -> Vec<R> + Sync,
) -> Vec<R> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(cores).max(1));
        let workers = Vec::from_iter(shares.map(|share| scope.spawn(|| work(share))));
        workers
            .into_iter()
            .flat_map(|worker| worker.join().expect("a worker has panicked"))
            .collect()
    })
}
