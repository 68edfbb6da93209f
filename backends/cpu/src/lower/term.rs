//! Values with operators, so that formulas read as formulas.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

use crate::program::{Binary, Builder, Fused, Op, Unary, Value};

pub(super) const SIGN: u64 = 1 << 63;

/// Adding this to a float below 2⁵¹ rounds it to an integer, which is then its low bits.
pub(super) const SHIFTER: f64 = 6_755_399_441_055_744.0;

/// A value, and the builder that records what is done with it. The arithmetic operators are those of floats.
#[derive(Clone, Copy)]
pub(super) struct Term<'a> {
    builder: &'a RefCell<&'a mut Builder>,
    pub value: Value,
}

/// A term, or a constant: a float, or a pattern of bits.
pub(super) trait Operand {
    fn value(self, builder: &mut Builder) -> Value;
}

impl Operand for Term<'_> {
    fn value(self, _: &mut Builder) -> Value {
        self.value
    }
}

impl Operand for f64 {
    fn value(self, builder: &mut Builder) -> Value {
        builder.float(self)
    }
}

impl Operand for u64 {
    fn value(self, builder: &mut Builder) -> Value {
        builder.bits(self)
    }
}

macro_rules! binary_methods {
    ($($name:ident => $op:ident),*) => {$(
        pub fn $name(self, other: impl Operand) -> Self {
            self.binary(Binary::$op, other)
        }
    )*};
}

impl<'a> Term<'a> {
    pub fn new(builder: &'a RefCell<&'a mut Builder>, value: Value) -> Self {
        Self { builder, value }
    }

    /// A term of the same builder.
    pub fn record(self, make: impl FnOnce(&mut Builder) -> Value) -> Self {
        Self { value: make(&mut self.builder.borrow_mut()), ..self }
    }

    /// `operand` as a term of the same builder.
    pub fn lift(self, operand: impl Operand) -> Self {
        self.record(|builder| operand.value(builder))
    }

    pub fn known(self) -> Option<u64> {
        self.builder.borrow().known(self.value)
    }

    pub fn unary(self, op: Unary) -> Self {
        self.record(|builder| builder.pure(Op::Unary(op), &[self.value]))
    }

    pub fn binary(self, op: Binary, other: impl Operand) -> Self {
        let other = self.lift(other).value;
        self.record(|builder| builder.binary(op, self.value, other))
    }

    binary_methods! {
        eq => Eq, ne => Ne, lt => Lt, le => Le, int_add => IntAdd, int_sub => IntSub,
        int_eq => IntEq, int_gt => IntGt, half_mul => HalfMul, shl => Shl, shr => Shr
    }

    pub fn gt(self, other: impl Operand) -> Self {
        self.lift(other).lt(self)
    }

    /// Whether this is NaN, or beyond either bound.
    pub fn outside(self, low: f64, high: f64) -> Self {
        !(self.lift(low).le(self) & self.le(high))
    }

    /// The lesser of the two, or this if it is NaN.
    pub fn at_most(self, bound: impl Operand) -> Self {
        self.lift(bound).binary(Binary::Min, self)
    }

    /// The greater of the two, or this if it is NaN.
    pub fn at_least(self, bound: impl Operand) -> Self {
        self.lift(bound).binary(Binary::Max, self)
    }

    pub fn abs(self) -> Self {
        self & !SIGN
    }

    pub fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    pub fn copysign(self, sign: Self) -> Self {
        self.abs() | (sign & SIGN)
    }

    pub fn has_fma(self) -> bool {
        self.builder.borrow().target().has_fma
    }

    fn fused(self, signs: Fused, b: impl Operand, c: impl Operand) -> Self {
        let operands = [self.value, self.lift(b).value, self.lift(c).value];
        self.record(|builder| builder.pure(Op::Fused(signs), &operands))
    }

    /// `self * b + c`, rounded once.
    pub fn mul_add(self, b: impl Operand, c: impl Operand) -> Self {
        self.fused(Fused::Add, b, c)
    }

    /// `self * b - c`, rounded once.
    pub fn mul_sub(self, b: impl Operand, c: impl Operand) -> Self {
        self.fused(Fused::Sub, b, c)
    }

    /// `self - a * b`, rounded once.
    pub fn sub_product(self, a: Self, b: impl Operand) -> Self {
        a.fused(Fused::SubFrom, b, self)
    }

    /// `then` where this mask is set, and `otherwise` elsewhere.
    pub fn select(self, then: impl Operand, otherwise: impl Operand) -> Self {
        let then = self.lift(then).value;
        let otherwise = self.lift(otherwise).value;
        self.record(|builder| builder.select(self.value, then, otherwise))
    }

    /// The mask of the lanes whose top bit is set.
    pub fn sign_mask(self) -> Self {
        self.lift(0).int_gt(self)
    }

    /// The float of an integer below 2⁵¹ in size.
    pub fn small_int_to_float(self) -> Self {
        self.int_add(SHIFTER) - SHIFTER
    }
}

macro_rules! operators {
    ($($trait:ident $name:ident => $op:ident),*) => {$(
        impl<T: Operand> $trait<T> for Term<'_> {
            type Output = Self;

            fn $name(self, other: T) -> Self {
                self.binary(Binary::$op, other)
            }
        }
    )*};
}

operators! {
    Add add => Add, Sub sub => Sub, Mul mul => Mul, Div div => Div,
    BitAnd bitand => And, BitOr bitor => Or, BitXor bitxor => Xor
}

impl Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self ^ SIGN
    }
}

impl Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ u64::MAX
    }
}
