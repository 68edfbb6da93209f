//! Numbers held as the sum of two floats.

use std::ops::{Add, Div, Mul, Neg};

use crate::lower::term::{Operand, Term};

/// `high + low`, where `low` is no more than a few of `high`'s last bits.
#[derive(Clone, Copy)]
pub(super) struct Double<'a> {
    pub high: Term<'a>,
    pub low: Term<'a>,
}

impl<'a> Double<'a> {
    pub fn exact(high: Term<'a>) -> Self {
        Self { high, low: high.lift(0.0) }
    }

    pub fn constant(like: Term<'a>, [high, low]: [f64; 2]) -> Self {
        Self { high: like.lift(high), low: like.lift(low) }
    }

    /// `a + b`, exactly.
    pub fn sum(a: Term<'a>, b: impl Operand) -> Self {
        let b = a.lift(b);
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// `large + small`, exactly if `large` is zero or no smaller than `small`.
    pub fn ordered_sum(large: Term<'a>, small: Term<'a>) -> Self {
        let high = large + small;
        Self { high, low: small - (high - large) }
    }

    /// `a * b`, exactly.
    pub fn product(a: Term<'a>, b: impl Operand) -> Self {
        let b = a.lift(b);
        Self { high: a * b, low: a.mul_sub(b, a * b) }
    }

    pub fn rounded(self) -> Term<'a> {
        self.high + self.low
    }

    /// The same number, with `high` as near to it as can be.
    pub fn normalised(self) -> Self {
        Self::ordered_sum(self.high, self.low)
    }

    /// With a small correction added.
    pub fn nudged(self, by: Term<'a>) -> Self {
        Self { low: if by.known() == Some(0) { self.low } else { self.low + by }, ..self }
    }

    pub fn plus(self, other: impl Operand) -> Self {
        Self::sum(self.high, other).nudged(self.low)
    }

    pub fn sqrt(self) -> Self {
        let high = self.high.sqrt();
        let rest = self.high.sub_product(high, high) + self.low;
        Self { high, low: rest / (high + high).at_least(f64::MIN_POSITIVE) }
    }

    pub fn select(mask: Term<'a>, then: Self, otherwise: Self) -> Self {
        Self {
            high: mask.select(then.high, otherwise.high),
            low: mask.select(then.low, otherwise.low),
        }
    }
}

impl Add for Double<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.plus(other.high).nudged(other.low)
    }
}

impl Neg for Double<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Mul for Double<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let Self { high, low } = Self::product(self.high, other.high);
        Self { high, low: self.low.mul_add(other.high, self.high.mul_add(other.low, low)) }
    }
}

impl Div for Double<'_> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let reciprocal = other.high.lift(1.0) / other.high;
        let high = self.high * reciprocal;
        let rest = self.high.sub_product(high, other.high) + self.low.sub_product(high, other.low);
        Self { high, low: rest * reciprocal }
    }
}
