//! Traits, generics and enums with data. None has a product that a backend may fuse with a sum.

use std::ops::{Add, Div};

use renamed::qfunction;

use crate::{Body, Phase};

#[qfunction]
pub trait Response {
    const LIMIT: f64 = 1.0;

    fn force(&self, x: f64) -> f64;

    fn clipped(&self, x: f64) -> f64 {
        let force = self.force(x);
        if force > Self::LIMIT { Self::LIMIT } else { force }
    }
}

#[qfunction]
pub trait Settling: Response {
    type Memory: Default;

    fn step(memory: &mut Self::Memory, x: f64) -> f64;
}

#[qfunction]
#[derive(PartialEq)]
pub struct Spring(pub f64);

#[qfunction]
impl Response for Spring {
    const LIMIT: f64 = 0.5;

    fn force(&self, x: f64) -> f64 {
        x - self.0
    }
}

#[qfunction]
impl Settling for Spring {
    type Memory = (f64, i32);

    fn step(memory: &mut Self::Memory, x: f64) -> f64 {
        if x > memory.0 {
            *memory = (x, memory.1 + 1);
        }
        memory.0 - f64::from(memory.1)
    }
}

#[qfunction]
impl<const D: usize> Response for Body<D> {
    fn force(&self, x: f64) -> f64 {
        self.reach() - x
    }
}

#[qfunction]
pub struct Series<A, B> {
    pub first: A,
    pub second: B,
}

#[qfunction]
impl<A: Response, B: Response> Response for Series<A, B> {
    fn force(&self, x: f64) -> f64 {
        self.second.clipped(self.first.force(x))
    }
}

#[qfunction]
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Point,
    Rod(f64),
    Plate { width: f64, layers: i32 },
}

#[qfunction]
impl Shape {
    pub fn at(size: f64, phase: Phase) -> Self {
        match phase {
            Phase::Solid => Self::Plate { width: size, layers: 2 },
            Phase::Liquid => Self::Rod(size),
            Phase::Gas => Self::Point,
        }
    }

    pub fn grow(&mut self) {
        match self {
            Self::Point => *self = Self::Rod(0.25),
            Self::Rod(length) => *length += 1.0,
            Self::Plate { layers, .. } => *layers += 1,
        }
    }
}

#[qfunction]
impl Response for Shape {
    fn force(&self, x: f64) -> f64 {
        match self {
            Self::Point => x,
            Self::Rod(length) => Spring(*length).clipped(x),
            Self::Plate { width, layers } => width - f64::from(*layers),
        }
    }
}

#[qfunction]
pub fn respond<R: Response>(response: &R, x: f64) -> f64 {
    response.clipped(x) - R::LIMIT
}

#[qfunction]
pub fn reversed(response: &impl Response, x: f64) -> f64 {
    -respond(response, -x)
}

#[qfunction]
pub fn settled<S: Settling>(x: f64) -> f64 {
    let mut memory = S::Memory::default();
    S::step(&mut memory, x) + S::step(&mut memory, S::LIMIT)
}

#[qfunction]
pub fn midpoint<T>(a: T, b: T) -> T
where
    T: Add<Output = T> + Div<f64, Output = T>,
{
    (a + b) / 2.0
}

#[qfunction]
pub enum Flaw {
    Negative(f64),
    Large,
}

#[qfunction]
pub fn root(x: f64) -> Result<f64, Flaw> {
    if x < 0.0 {
        return Err(Flaw::Negative(x));
    }
    (x < 1.5).then(|| x.sqrt()).ok_or(Flaw::Large)
}

#[qfunction]
pub fn fourth_root(x: f64) -> Result<f64, Flaw> {
    root(root(x)? - 0.5)
}

#[allow(non_upper_case_globals)]
pub const k_B: f64 = 1.380_649;

#[qfunction]
#[allow(non_snake_case)]
pub fn W(x: f64) -> f64 {
    x / 3.0
}
