//! Finding values that are equal as real numbers, by evaluating a function modulo a prime.
//!
//! Inputs take scattered residues, arithmetic is exact, and any other operation is one more
//! unknown. Two rational functions of degree d that differ then agree with a chance near d / 2⁶⁴
//! (the Schwartz-Zippel lemma). A choice `if c { a } else { b }` is the polynomial `c a + (1 - c) b`.

use std::hash::{Hash, Hasher};
use std::ops::{Add, Mul, Neg, Sub};

use crate::{Binary, Function, Op, Scalar, Type, Unary, Value};

/// The largest prime below 2⁶⁴. A Mersenne prime would confuse powers of two.
const PRIME: u64 = u64::MAX - 58;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Residue(u64);

impl Residue {
    pub const ZERO: Self = Self(0);
    const ONE: Self = Self(1);

    fn reduce(wide: u128) -> Self {
        Self((wide % u128::from(PRIME)) as u64)
    }

    fn power(self, exponent: u64) -> Self {
        (0..u64::BITS - exponent.leading_zeros()).rev().fold(Self::ONE, |result, bit| {
            if exponent >> bit & 1 == 1 { result * result * self } else { result * result }
        })
    }

    fn inverse(self) -> Self {
        self.power(PRIME - 2)
    }

    /// A finite float is an integer times a power of two.
    fn of_float(x: f64) -> Self {
        let fraction = x.to_bits() & ((1 << 52) - 1);
        let exponent = x.to_bits() >> 52 & 0x7ff;
        let integer = Self(if exponent == 0 { fraction } else { fraction | 1 << 52 });
        let magnitude = integer * Self(2).power(exponent.max(1)) * Self(2).power(1075).inverse();
        if x < 0.0 { -magnitude } else { magnitude }
    }

    fn of_hash(key: impl Hash) -> Self {
        let mut mixer = Mixer(0);
        key.hash(&mut mixer);
        Self::reduce(mixer.finish().into())
    }

    fn choose(self, a: Self, b: Self) -> Self {
        b + self * (a - b)
    }
}

impl Add for Residue {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::reduce(u128::from(self.0) + u128::from(other.0))
    }
}

impl Neg for Residue {
    type Output = Self;

    fn neg(self) -> Self {
        Self((PRIME - self.0) % PRIME)
    }
}

impl Sub for Residue {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(-other)
    }
}

impl Mul for Residue {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::reduce(u128::from(self.0) * u128::from(other.0))
    }
}

/// SplitMix64's finaliser, byte by byte: the same on every run, and far from linear, which the
/// hash that the IR's tables use is not.
struct Mixer(u64);

impl Hasher for Mixer {
    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let mut z = (self.0 ^ u64::from(byte)).wrapping_add(0x9e37_79b9_7f4a_7c15);
            z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            self.0 = z ^ z >> 31;
        }
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// The residue of each node.
pub(super) fn fingerprints(function: &Function) -> Vec<Residue> {
    let mut prints = Vec::with_capacity(function.nodes.len());
    for value in function.values() {
        prints.push(fingerprint(function, value, &prints));
    }
    prints
}

fn fingerprint(function: &Function, value: Value, prints: &[Residue]) -> Residue {
    let node = &function[value];
    let of = |value: Value| prints[value.index()];
    if let Some((condition, a, b)) = function.choice(value) {
        return of(condition).choose(of(a), of(b));
    }
    match (&node.op, node.ty) {
        (&Op::Constant(Scalar::Float(x)), _) if x.is_finite() => Residue::of_float(x),
        (&Op::Constant(Scalar::Bool(b)), _) => Residue(b.into()),
        (&Op::Unary(Unary::Neg, a), Type::Float) => -of(a),
        (&Op::Binary(Binary::Add, a, b), Type::Float) => of(a) + of(b),
        (&Op::Binary(Binary::Sub, a, b), Type::Float) => of(a) - of(b),
        (&Op::Binary(Binary::Mul, a, b), Type::Float) => of(a) * of(b),
        (&Op::Binary(Binary::Div, a, b), Type::Float) if of(b) != Residue::ZERO => {
            of(a) * of(b).inverse()
        }
        (&Op::MulAdd(a, b, c), _) => of(a) * of(b) + of(c),
        (&Op::Unary(Unary::Not, a), Type::Bool) => Residue::ONE - of(a),
        (&Op::Binary(Binary::And, a, b), Type::Bool) => of(a) * of(b),
        (&Op::Binary(Binary::Or, a, b), Type::Bool) => of(a).choose(Residue::ONE, of(b)),
        (Op::Pick { index, choices }, _) => {
            let last = of(choices[choices.len() - 1]);
            choices[..choices.len() - 1].iter().enumerate().fold(last, |sum, (place, &choice)| {
                sum + Residue::of_hash((of(*index), place)) * (of(choice) - last)
            })
        }
        // Where rounding is the point, as in `(x + big) - big`, equal reals are not equal operands.
        // So any other operation stands for itself alone; the builder has merged its repeats.
        _ => Residue::of_hash(value),
    }
}
