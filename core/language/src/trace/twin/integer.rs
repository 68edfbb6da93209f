//! The twins of the integer types, and `as`. Arithmetic wraps, as in a release build.

use std::marker::PhantomData;

use quadrille_ir::{Binary, Scalar, Unary};

use super::compare::{Bool, Equal, Ordered, PartlyOrdered, eq, gt, le, lt, ne};
use super::option::Maybe;
use crate::trace::flow::require;
use crate::trace::repeat::Loop;
use crate::trace::traceable::{
    Data, Factory, Kind, Place, Traceable, Traced, assign, from_leaves, leaves,
};
use crate::trace::tracer::Leaf;
use crate::trace::words::{NOT_AN_INTEGER, Sink, Source};

/// An integer type of the language.
#[diagnostic::on_unimplemented(message = "integers in a QFunction have at most 64 bits")]
pub trait Integer: Copy + 'static {
    /// The unsigned type of the same width.
    type Unsigned: Integer;
    /// The signed one.
    type Signed: Integer;
    const BITS: u8;
    const SIGNED: bool;

    /// Its value, sign- or zero-extended, as the IR holds it.
    fn extend(self) -> i64;
}

#[derive(Clone, Copy)]
pub struct Int<T>(pub(crate) Leaf, PhantomData<T>);

/// An integer literal.
pub fn int<T: Integer>(value: T) -> Int<T> {
    Int::constant(value.extend())
}

macro_rules! integers {
    ($($T:ty, $Unsigned:ty, $Signed:ty;)*) => {$(
        impl Integer for $T {
            type Unsigned = $Unsigned;
            type Signed = $Signed;
            const BITS: u8 = <$T>::BITS as u8;
            const SIGNED: bool = <$T>::MIN != 0;

            fn extend(self) -> i64 {
                self as i64
            }
        }

        impl Traceable for $T {
            type Twin = Int<$T>;
            const WORDS: usize = 1;

            fn encode(&self, sink: &mut Sink) {
                sink.integer(self.extend() as u64, || *self as f64);
            }

            fn decode(source: &mut Source) -> Self {
                let exactly = |float| Some(float as $T).filter(|&whole| whole as f64 == float);
                source.integer(|word| word as $T, exactly, NOT_AN_INTEGER)
            }
        }

        impl Data for $T {}
    )*};
}

integers! {
    i8, u8, i8; i16, u16, i16; i32, u32, i32; i64, u64, i64; isize, usize, isize;
    u8, u8, i8; u16, u16, i16; u32, u32, i32; u64, u64, i64; usize, usize, isize;
}

macro_rules! widenings {
    ($($From:ty => $($To:ty)*;)*) => {$($(
        impl From<Int<$From>> for Int<$To> {
            fn from(value: Int<$From>) -> Self {
                cast(value)
            }
        }
    )*)*};
}

widenings! {
    i8 => i16 i32 i64 isize; i16 => i32 i64 isize; i32 => i64;
    u8 => u16 u32 u64 usize i16 i32 i64 isize; u16 => u32 u64 usize i32 i64; u32 => u64 i64;
}

impl<T: Integer> From<Bool> for Int<T> {
    fn from(value: Bool) -> Self {
        cast(value)
    }
}

impl<T: Integer> Traced for Int<T> {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        visitor(&self.0);
    }

    fn build(factory: &mut Factory) -> Self {
        Self::new(factory.leaf(Self::KIND))
    }
}

impl<T: Integer> Primitive for Int<T> {
    const KIND: Kind = Kind::Int { bits: T::BITS, signed: T::SIGNED };
}

impl<T: Integer> PartlyOrdered for Int<T> {
    const IS_UNSIGNED: bool = !T::SIGNED && T::BITS == 64;
}

impl<T: Integer> Ordered for Int<T> {}
impl<T: Integer> Place for Int<T> {}
impl<T: Integer> Equal for Int<T> {}

impl Int<usize> {
    pub(crate) fn known(self) -> Option<usize> {
        self.0.known().map(|known| known.to_word() as usize)
    }
}

impl<T: Integer> Int<T> {
    pub(crate) fn new(leaf: Leaf) -> Self {
        Self(leaf, PhantomData)
    }

    pub fn constant(value: i64) -> Self {
        Self::new(Leaf::constant(Scalar::Int(value)))
    }

    fn wrapping(self, op: Binary, other: Leaf) -> Self {
        Self::new(wrap(self.0.binary(op, other), T::BITS, T::SIGNED))
    }

    /// A quotient or a remainder. Rust checks both for overflow even in a release build.
    fn divide(self, divisor: Self, ops: [Binary; 2], by_zero: &str, overflow: &str) -> Self {
        require(ne(divisor, Self::constant(0)), by_zero);
        if T::SIGNED {
            let least = Self::constant(i64::MIN >> (64 - T::BITS));
            require(ne(divisor, Self::constant(-1)) | ne(self, least), overflow);
        }
        Self::new(self.0.binary(ops[usize::from(Self::IS_UNSIGNED)], divisor.0))
    }

    fn shift<U: Integer>(self, op: Binary, count: Int<U>) -> Leaf {
        self.0.binary(op, count.0.binary(Binary::And, Self::constant(i64::from(T::BITS) - 1).0))
    }

    pub fn greatest() -> Self {
        Self::constant((u64::MAX >> (64 - T::BITS + u8::from(T::SIGNED))) as i64)
    }

    pub fn min(self, other: Self) -> Self {
        lt(other, self).select(other, self)
    }

    pub fn max(self, other: Self) -> Self {
        gt(other, self).select(other, self)
    }

    pub fn clamp(self, min: Self, max: Self) -> Self {
        require(le(min, max), "min > max");
        self.max(min).min(max)
    }

    pub fn abs(self) -> Self {
        self.is_negative().select(-self, self)
    }

    pub fn abs_diff(self, other: Self) -> Int<T::Unsigned> {
        cast(self.max(other) - self.min(other))
    }

    pub fn unsigned_abs(self) -> Int<T::Unsigned> {
        cast(self.abs())
    }

    pub fn signum(self) -> Self {
        Self::from(self.is_positive()) - Self::from(self.is_negative())
    }

    pub fn is_positive(self) -> Bool {
        gt(self, Self::constant(0))
    }

    pub fn is_negative(self) -> Bool {
        lt(self, Self::constant(0))
    }

    pub fn is_multiple_of(self, divisor: Self) -> Bool {
        let zero = Self::constant(0);
        let one = Self::constant(1);
        eq(eq(divisor, zero).select(self, self % divisor.max(one)), zero)
    }

    pub fn pow(self, exponent: Int<u32>) -> Self {
        let mut product = Self::constant(1);
        let mut base = self;
        let mut bits = exponent;
        let mut repeat = Loop::new();
        while repeat.begin() {
            if repeat.proceed(ne(bits, int(0))) {
                assign(eq(bits & int(1), int(1)).select(product * base, product), &mut product);
                assign(base * base, &mut base);
                bits >>= int(1);
            }
        }
        repeat.end();
        product
    }

    pub fn rem_euclid(self, divisor: Self) -> Self {
        let remainder = self % divisor;
        remainder.is_negative().select(remainder + divisor.abs(), remainder)
    }

    pub fn div_euclid(self, divisor: Self) -> Self {
        let quotient = self / divisor;
        (self % divisor).is_negative().select(quotient - divisor.signum(), quotient)
    }

    pub fn div_ceil(self, divisor: Self) -> Self {
        self / divisor + Self::from((self % divisor).is_positive())
    }

    pub fn wrapping_add(self, other: Self) -> Self {
        self + other
    }

    pub fn wrapping_sub(self, other: Self) -> Self {
        self - other
    }

    pub fn wrapping_mul(self, other: Self) -> Self {
        self * other
    }

    pub fn wrapping_neg(self) -> Self {
        -self
    }

    pub fn wrapping_abs(self) -> Self {
        self.abs()
    }

    pub fn wrapping_pow(self, exponent: Int<u32>) -> Self {
        self.pow(exponent)
    }

    pub fn wrapping_shl(self, count: Int<u32>) -> Self {
        self << count
    }

    pub fn wrapping_shr(self, count: Int<u32>) -> Self {
        self >> count
    }

    pub fn checked_add(self, other: Self) -> Maybe<Self> {
        let sum = self + other;
        eq(lt(sum, self), other.is_negative()).then_some(sum)
    }

    pub fn checked_sub(self, other: Self) -> Maybe<Self> {
        let difference = self - other;
        eq(gt(difference, self), other.is_negative()).then_some(difference)
    }

    pub fn saturating_add(self, other: Self) -> Self {
        let most = Self::greatest();
        self.checked_add(other).unwrap_or(other.is_negative().select(!most, most))
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        let most = Self::greatest();
        self.checked_sub(other).unwrap_or(other.is_negative().select(most, !most))
    }
}

macro_rules! arithmetic {
    ($($Trait:ident::$method:ident, $Assign:ident::$assign:ident, |$a:ident, $b:ident| $body:expr;)*) => {$(
        assigning_operator!([T: Integer] $Trait::$method, $Assign::$assign($a: Int<T>, $b: Int<T>) { $body });
    )*};
}

arithmetic! {
    Add::add, AddAssign::add_assign, |a, b| a.wrapping(Binary::Add, b.0);
    Sub::sub, SubAssign::sub_assign, |a, b| a.wrapping(Binary::Sub, b.0);
    Mul::mul, MulAssign::mul_assign, |a, b| a.wrapping(Binary::Mul, b.0);
    Div::div, DivAssign::div_assign, |a, b| a.divide(
        b, [Binary::Div, Binary::UDiv], "attempt to divide by zero", "attempt to divide with overflow"
    );
    Rem::rem, RemAssign::rem_assign, |a, b| a.divide(
        b,
        [Binary::Rem, Binary::URem],
        "attempt to calculate the remainder with a divisor of zero",
        "attempt to calculate the remainder with overflow",
    );
    BitAnd::bitand, BitAndAssign::bitand_assign, |a, b| Int::new(a.0.binary(Binary::And, b.0));
    BitOr::bitor, BitOrAssign::bitor_assign, |a, b| Int::new(a.0.binary(Binary::Or, b.0));
    BitXor::bitxor, BitXorAssign::bitxor_assign, |a, b| Int::new(a.0.binary(Binary::Xor, b.0));
}

assigning_operator!([T: Integer, U: Integer] Shl::shl, ShlAssign::shl_assign(a: Int<T>, b: Int<U>) {
    Int::new(wrap(a.shift(Binary::Shl, b), T::BITS, T::SIGNED))
});
assigning_operator!([T: Integer, U: Integer] Shr::shr, ShrAssign::shr_assign(a: Int<T>, b: Int<U>) {
    Int::new(a.shift(if T::SIGNED { Binary::Shr } else { Binary::UShr }, b))
});
unary_operator!([T: Integer] Neg::neg(a: Int<T>) { Int::new(wrap(a.0.unary(Unary::Neg), T::BITS, T::SIGNED)) });
unary_operator!([T: Integer] Not::not(a: Int<T>) { Int::new(wrap(a.0.unary(Unary::Not), T::BITS, T::SIGNED)) });

fn wrap(leaf: Leaf, bits: u8, signed: bool) -> Leaf {
    if bits == 64 { leaf } else { leaf.unary(Unary::Wrap { bits, signed }) }
}

/// A type that `as` converts.
#[diagnostic::on_unimplemented(
    message = "`as` in a QFunction converts only between numbers, and from a bool or an enum"
)]
pub trait Primitive: Traced {
    const KIND: Kind;
}

/// `value as To`.
pub fn cast<To: Primitive, From: Primitive>(value: From) -> To {
    from_leaves(&[convert(leaves(&value)[0], From::KIND, To::KIND)])
}

pub(crate) fn convert(leaf: Leaf, from: Kind, to: Kind) -> Leaf {
    let constant = |value: i64| Leaf::constant(Scalar::Int(value));
    let float = |value: f64| Leaf::constant(Scalar::Float(value));
    match (from, to) {
        _ if from == to => leaf,
        (Kind::Bool, Kind::Float) => leaf.select(float(1.0), float(0.0)),
        (Kind::Bool, _) => leaf.select(constant(1), constant(0)),
        (Kind::Float, Kind::Bool) => leaf.binary(Binary::Ne, float(0.0)),
        (Kind::Float, Kind::Int { bits: 64, signed: false }) => leaf.unary(Unary::FloatToUint),
        (Kind::Float, Kind::Int { bits, signed }) if bits < 64 => {
            let most = (1_i64 << (bits - u8::from(signed))) - 1;
            let wide = Int::<i64>::new(leaf.unary(Unary::FloatToInt));
            wide.max(int(if signed { !most } else { 0 })).min(int(most)).0
        }
        (Kind::Float, _) => leaf.unary(Unary::FloatToInt),
        (Kind::Int { bits: 64, signed: false }, Kind::Float) => leaf.unary(Unary::UintToFloat),
        (_, Kind::Float) => leaf.unary(Unary::IntToFloat),
        (_, Kind::Int { bits, signed }) => wrap(leaf, bits, signed),
        _ => leaf,
    }
}
