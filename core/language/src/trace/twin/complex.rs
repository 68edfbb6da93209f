//! The twin of `Complex<f64>`, with the formulas of the `num-complex` crate.

use nalgebra::Complex as Plain;

use super::compare::{Bool, Equal, ne};
use super::matrix::{Entry, Matrix};
use super::option::Maybe;
use super::real::{Real, real};
use super::sequence::Total;
use crate::trace::traceable::{Data, Factory, Parts, Place, Traceable, Traced};
use crate::trace::tracer::Leaf;
use crate::trace::words::{Sink, Source};

#[derive(Clone, Copy)]
pub struct Complex<T = Real> {
    pub re: T,
    pub im: T,
}

pub(super) fn complex(re: Real, im: Real) -> Complex {
    Complex { re, im }
}

impl Traceable for Plain<f64> {
    type Twin = Complex;
    const WORDS: usize = 2;

    fn encode(&self, sink: &mut Sink) {
        (self.re, self.im).encode(sink);
    }

    fn decode(source: &mut Source) -> Self {
        Self { re: f64::decode(source), im: f64::decode(source) }
    }
}

impl Traced for Complex {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        self.re.visit(visitor);
        self.im.visit(visitor);
    }

    fn build(factory: &mut Factory) -> Self {
        factory.complex();
        Self { re: factory.part(&"re"), im: factory.part(&"im") }
    }
}

impl Data for Plain<f64> {}
impl Place for Complex {}
impl Equal for Complex {}

impl Parts for Complex {
    type Parts = Self;

    fn traced_parts(self) -> Self {
        self
    }
}

impl<'a> Parts for &'a Complex {
    type Parts = Complex<&'a Real>;

    fn traced_parts(self) -> Self::Parts {
        Complex { re: &self.re, im: &self.im }
    }
}

impl<'a> Parts for &'a mut Complex {
    type Parts = Complex<&'a mut Real>;

    fn traced_parts(self) -> Self::Parts {
        Complex { re: &mut self.re, im: &mut self.im }
    }
}

impl Entry for Complex {
    type Plain = Plain<f64>;
    const UNSET: Self = Self { re: Real::UNSET, im: Real::UNSET };

    fn constant(value: f64) -> Self {
        real(value).into()
    }

    fn conjugate(self) -> Self {
        self.conj()
    }

    fn real_part(self) -> Real {
        self.re
    }

    fn size(self) -> Real {
        self.l1_norm()
    }

    fn determinant<const N: usize>(matrix: &Matrix<Self, N, N>) -> Self {
        if N > 3 {
            return matrix.lu().determinant();
        }
        let terms = (0..N).map(|j| matrix.0[j][0] * cofactor(matrix, 0, j));
        terms.reduce(std::ops::Add::add).unwrap_or_else(Self::empty_product)
    }

    fn try_inverse<const N: usize>(matrix: &Matrix<Self, N, N>) -> Maybe<Matrix<Self, N, N>> {
        if N > 3 {
            return matrix.lu().try_inverse();
        }
        let determinant = matrix.determinant();
        let inverse = Matrix::tabulate(|i, j| cofactor(matrix, j, i) / determinant);
        ne(determinant, Self::empty_sum()).then_some(inverse)
    }
}

/// A signed minor of a matrix of up to 3 × 3.
fn cofactor<const N: usize>(matrix: &Matrix<Complex, N, N>, row: usize, column: usize) -> Complex {
    let entry = |i: usize, j: usize| matrix.0[(column + j) % N][(row + i) % N];
    match N {
        1 => Complex::empty_product(),
        2 if row == column => entry(1, 1),
        2 => -entry(1, 1),
        _ => entry(1, 1) * entry(2, 2) - entry(2, 1) * entry(1, 2),
    }
}

impl Total for Complex {
    fn empty_sum() -> Self {
        Self::constant(0.0)
    }

    fn empty_product() -> Self {
        Self::constant(1.0)
    }
}

impl From<Real> for Complex {
    fn from(re: Real) -> Self {
        complex(re, real(0.0))
    }
}

pub trait ComplexFunctions {
    fn traced_new(re: Real, im: Real) -> Complex {
        complex(re, im)
    }

    fn traced_from_real(re: Real) -> Complex {
        re.into()
    }

    fn traced_zero() -> Complex {
        Complex::empty_sum()
    }

    fn traced_one() -> Complex {
        Complex::empty_product()
    }

    fn traced_i() -> Complex {
        complex(real(0.0), real(1.0))
    }

    fn traced_cis(phase: Real) -> Complex {
        complex(phase.cos(), phase.sin())
    }

    fn traced_from_polar(modulus: Real, phase: Real) -> Complex {
        modulus * Self::traced_cis(phase)
    }
}

impl ComplexFunctions for Plain<f64> {}

impl Complex {
    pub fn conj(&self) -> Self {
        complex(self.re, -self.im)
    }

    pub fn norm_sqr(&self) -> Real {
        self.re * self.re + self.im * self.im
    }

    pub fn norm(self) -> Real {
        self.re.hypot(self.im)
    }

    pub fn arg(self) -> Real {
        self.im.atan2(self.re)
    }

    pub fn to_polar(self) -> (Real, Real) {
        (self.norm(), self.arg())
    }

    pub fn scale(&self, factor: Real) -> Self {
        self * factor
    }

    pub fn unscale(&self, divisor: Real) -> Self {
        self / divisor
    }

    pub fn inv(&self) -> Self {
        self.conj() / self.norm_sqr()
    }

    pub fn finv(self) -> Self {
        self.conj() / self.norm() / self.norm()
    }

    pub fn fdiv(self, divisor: Self) -> Self {
        self * divisor.finv()
    }

    pub fn l1_norm(&self) -> Real {
        self.re.abs() + self.im.abs()
    }

    pub fn is_infinite(self) -> Bool {
        !self.is_nan() & !self.is_finite()
    }

    pub fn is_nan(self) -> Bool {
        self.re.is_nan() | self.im.is_nan()
    }

    pub fn is_finite(self) -> Bool {
        self.re.is_finite() & self.im.is_finite()
    }
}

/// Gives methods the other names that they have in nalgebra's `ComplexField`.
macro_rules! synonyms {
    ($($name:ident -> $Output:ty: |$z:ident| $body:expr;)*) => {
        impl Complex {$(
            pub fn $name(self) -> $Output {
                let $z = self;
                $body
            }
        )*}
    };
}

synonyms! {
    real -> Real: |z| z.re;
    imaginary -> Real: |z| z.im;
    abs -> Real: |z| z.norm();
    modulus -> Real: |z| z.norm();
    modulus_squared -> Real: |z| z.norm_sqr();
    argument -> Real: |z| z.arg();
    conjugate -> Self: |z| z.conj();
    recip -> Self: |z| z.inv();
}

/// Implements an operator between two complex numbers, and with a real on either side.
macro_rules! arithmetic {
    ($($Trait:ident::$method:ident, $Assign:ident::$assign:ident, |$a:ident, $b:ident| $both:expr, $right:expr, $left:expr;)*) => {$(
        assigning_operator!([] $Trait::$method, $Assign::$assign($a: Complex, $b: Complex) { $both });
        assigning_operator!([] $Trait::$method, $Assign::$assign($a: Complex, $b: Real) { $right });
        operator!([] $Trait::$method($a: Real, $b: Complex) -> Complex { $left });
    )*};
}

arithmetic! {
    Add::add, AddAssign::add_assign, |a, b|
        complex(a.re + b.re, a.im + b.im),
        complex(a.re + b, a.im),
        complex(a + b.re, b.im);
    Sub::sub, SubAssign::sub_assign, |a, b|
        complex(a.re - b.re, a.im - b.im),
        complex(a.re - b, a.im),
        complex(a - b.re, real(0.0) - b.im);
    Mul::mul, MulAssign::mul_assign, |a, b|
        complex(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re),
        complex(a.re * b, a.im * b),
        complex(a * b.re, a * b.im);
    Div::div, DivAssign::div_assign, |a, b|
        complex(a.re * b.re + a.im * b.im, a.im * b.re - a.re * b.im) / b.norm_sqr(),
        complex(a.re / b, a.im / b),
        complex(a * b.re / b.norm_sqr(), real(0.0) - a * b.im / b.norm_sqr());
}

unary_operator!([] Neg::neg(a: Complex) { complex(-a.re, -a.im) });
