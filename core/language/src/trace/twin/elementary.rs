//! The twin of `Complex<f64>`: powers, roots and transcendental functions, with the branch cuts of the
//! `num-complex` crate.

use std::f64::consts::{LN_2, LN_10};

use nalgebra::Complex as Plain;

use super::compare::{Bool, eq, gt, ne};
use super::complex::{Complex, ComplexFunctions, complex};
use super::integer::{Int, int};
use super::matrix::Entry;

use super::real::{Real, real};
use crate::trace::repeat::Loop;
use crate::trace::traceable::assign;

impl Complex {
    pub fn exp(self) -> Self {
        Plain::traced_from_polar(self.re.exp(), self.im)
    }

    pub fn ln(self) -> Self {
        complex(self.norm().ln(), self.arg())
    }

    pub fn sin(self) -> Self {
        complex(self.re.sin() * self.im.cosh(), self.re.cos() * self.im.sinh())
    }

    pub fn cos(self) -> Self {
        complex(self.re.cos() * self.im.cosh(), -self.re.sin() * self.im.sinh())
    }

    pub fn powf(self, exponent: Real) -> Self {
        let power = Plain::traced_from_polar(self.norm().powf(exponent), self.arg() * exponent);
        // The angle has no derivative at 0, where only the first two powers have a slope or a curvature.
        let zero = Self::constant(0.0);
        let square = eq(exponent, real(2.0)).select(self * self, zero);
        let at_zero = eq(exponent, real(1.0)).select(self, square);
        let power = (eq(self, zero) & gt(exponent, real(0.0))).select(at_zero, power);
        // The formula gives 1 for an exponent of 0 too, with a derivative, unless the base has none.
        let is_one = eq(exponent, real(0.0)) & !self.ln().is_finite();
        is_one.select(Self::constant(1.0), power)
    }

    /// The principal root, from the larger of its two parts, which has no cancellation.
    pub fn sqrt(self) -> Self {
        let larger = ((self.norm() + self.re.abs()) * real(0.5)).sqrt();
        let smaller = eq(larger, real(0.0)).select(self.im, self.im / (larger + larger));
        let turned = complex(smaller.abs(), larger.copysign(self.im));
        self.re.is_sign_negative().select(turned, complex(larger, smaller))
    }

    pub fn cbrt(self) -> Self {
        let root = Plain::traced_from_polar(self.norm().cbrt(), self.arg() / real(3.0));
        eq(self, Self::constant(0.0)).select(self, root)
    }

    pub fn powu(&self, exponent: Int<u32>) -> Self {
        let mut product = Self::constant(1.0);
        let mut has_factor = Bool::known(false);
        let mut base = *self;
        let mut bits = exponent;
        let mut repeat = Loop::new();
        while repeat.begin() {
            if repeat.proceed(ne(bits, int(0))) {
                let is_odd = eq(bits & int(1), int(1));
                assign(
                    is_odd.select(has_factor.select(product * base, base), product),
                    &mut product,
                );
                has_factor |= is_odd;
                assign(base * base, &mut base);
                bits >>= int(1);
            }
        }
        repeat.end();
        product
    }

    pub fn powi(&self, exponent: Int<i32>) -> Self {
        exponent.is_negative().select(self.inv(), *self).powu(exponent.unsigned_abs())
    }

    pub fn powc(self, exponent: Self) -> Self {
        let is_one = eq(exponent, Self::constant(0.0)) & !self.ln().is_finite();
        let logarithm = exponent * self.ln();
        let power =
            eq(logarithm.re, real(f64::NEG_INFINITY)).select(Self::constant(0.0), logarithm.exp());
        is_one.select(Self::constant(1.0), power)
    }

    pub fn expf(self, base: Real) -> Self {
        Plain::traced_from_polar(base.powf(self.re), self.im * base.ln())
    }

    pub fn exp2(self) -> Self {
        Plain::traced_from_polar(self.re.exp2(), self.im * real(LN_2))
    }

    pub fn log(self, base: Real) -> Self {
        self.ln() / base.ln()
    }

    pub fn log2(self) -> Self {
        self.ln() / real(LN_2)
    }

    pub fn log10(self) -> Self {
        self.ln() / real(LN_10)
    }

    pub fn sinh(self) -> Self {
        complex(self.re.sinh() * self.im.cos(), self.re.cosh() * self.im.sin())
    }

    pub fn cosh(self) -> Self {
        complex(self.re.cosh() * self.im.cos(), self.re.sinh() * self.im.sin())
    }

    pub fn tanh(self) -> Self {
        let twice = self + self;
        complex(twice.re.sinh(), twice.im.sin()) / (twice.re.cosh() + twice.im.cos())
    }

    pub fn tan(self) -> Self {
        let mirrored = complex(self.im, self.re).tanh();
        complex(mirrored.im, mirrored.re)
    }

    pub fn asin(self) -> Self {
        let i = Plain::traced_i();
        -i * ((real(1.0) - self * self).sqrt() + i * self).ln()
    }

    pub fn acos(self) -> Self {
        let i = Plain::traced_i();
        -i * (i * (real(1.0) - self * self).sqrt() + self).ln()
    }

    pub fn atan(self) -> Self {
        let turned = (Plain::traced_i() * self).atanh();
        complex(turned.im, -turned.re)
    }

    pub fn asinh(self) -> Self {
        (self + (Self::constant(1.0) + self * self).sqrt()).ln()
    }

    pub fn acosh(self) -> Self {
        let root = |shifted: Self| (shifted / Self::constant(2.0)).sqrt();
        (root(self + Self::constant(1.0)) + root(self - Self::constant(1.0))).ln() * real(2.0)
    }

    pub fn atanh(self) -> Self {
        let one = Self::constant(1.0);
        ((one + self).ln() - (one - self).ln()) * real(0.5)
    }
}
