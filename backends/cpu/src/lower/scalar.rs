//! The IR's operations on one or two values, in terms of those that every target has.

use quadrille_device::ir::{Binary, Math, Op, Type, Unary};

use super::math;
use super::term::{SHIFTER, SIGN, Term};
use crate::program::{self, Builder, Service, Value};

const MANTISSA_BITS: u64 = 52;
const TWO_TO_52: f64 = (1_u64 << 52) as f64;
const TWO_TO_63: f64 = (1_u64 << 63) as f64;
const TWO_TO_84: f64 = (1_u128 << 84) as f64;

/// A result that holds in most lanes, and the mask of those in which Rust must supply it.
pub(super) struct Usual<'a> {
    pub value: Term<'a>,
    pub rare: Option<Term<'a>>,
}

impl<'a> Term<'a> {
    pub fn always(self) -> Usual<'a> {
        Usual { value: self, rare: None }
    }

    /// Leaves every lane to Rust. That is faster than a math function of ours with no FMA.
    fn never(self) -> Usual<'a> {
        self.unless(self.lift(u64::MAX))
    }

    pub fn unless(self, rare: Self) -> Usual<'a> {
        Usual { value: self, rare: Some(rare) }
    }
}

impl<'a> Usual<'a> {
    fn complete(self, service: Service, mask: Term<'a>, a: Term<'a>, b: Term<'a>) -> Term<'a> {
        let Some(rare) = self.rare else { return self.value };
        let operands = [rare & mask, a, b, self.value].map(|term| term.value);
        mask.record(|builder| builder.serve(service, operands))
    }
}

/// `op a` for an operand of type `ty`, in the lanes of `mask` at least.
pub(super) fn unary<'a>(op: Unary, ty: Type, a: Term<'a>, mask: Term<'a>) -> Term<'a> {
    match op {
        Unary::Neg if ty == Type::Int => a.lift(0).int_sub(a),
        Unary::Neg => -a,
        Unary::Abs => a.abs(),
        Unary::Sqrt => a.sqrt(),
        Unary::Reciprocal => a.lift(1.0) / a,
        Unary::Floor => a.unary(program::Unary::Floor),
        Unary::Ceil => a.unary(program::Unary::Ceil),
        Unary::Trunc => a.unary(program::Unary::Trunc),
        Unary::Math(function) => {
            // The standard library loses digits in these.
            let is_inverse_hyperbolic = matches!(function, Math::Asinh | Math::Acosh | Math::Atanh);
            let is_ours = a.has_fma() || is_inverse_hyperbolic;
            let usual = if is_ours { math::unary(function, a) } else { a.never() };
            usual.complete(Service::Unary(op), mask, a, a)
        }
        Unary::Not => !a,
        Unary::IntToFloat => to_float(a ^ SIGN, TWO_TO_63),
        Unary::UintToFloat => to_float(a, 0.0),
        Unary::FloatToInt => {
            let negative = a.sign_mask();
            let extreme = negative ^ !SIGN;
            let signed = (truncated_size(a) ^ negative).int_sub(negative);
            a.eq(a) & a.abs().lt(TWO_TO_63).select(signed, extreme)
        }
        Unary::FloatToUint => a.gt(0.0) & a.lt(2.0 * TWO_TO_63).select(truncated_size(a), u64::MAX),
        Unary::ToBits | Unary::FromBits => a,
        Unary::Wrap { bits, signed } => {
            let low = a & ((1_u64 << bits) - 1);
            let top = 1_u64 << (bits - 1);
            if signed { (low ^ top).int_sub(top) } else { low }
        }
    }
}

/// The unsigned integer `a`, less `bias`, rounded once. Each half is laid into a float's mantissa.
fn to_float(a: Term<'_>, bias: f64) -> Term<'_> {
    let high = a.shr(32) | TWO_TO_84;
    let low = a & u64::from(u32::MAX) | TWO_TO_52;
    high - (TWO_TO_84 + TWO_TO_52 + bias) + low
}

/// The integer part of `|a|`, if it is below 2⁶⁴.
fn truncated_size(a: Term<'_>) -> Term<'_> {
    let exponent = a.abs().shr(MANTISSA_BITS);
    (a.shl(63 - MANTISSA_BITS) | SIGN).shr(a.lift(1023 + 63).int_sub(exponent))
}

/// `a op b` for operands of type `ty`, in the lanes of `mask` at least.
pub(super) fn binary<'a>(op: Binary, ty: Type, [a, b]: [Term<'a>; 2], mask: Term<'a>) -> Term<'a> {
    let usual = match op {
        Binary::Pow | Binary::Atan2 | Binary::Hypot if !a.has_fma() => a.never(),
        Binary::Pow => math::pow(a, b),
        Binary::Atan2 => math::atan2(a, b),
        Binary::Hypot => math::hypot(a, b),
        Binary::Rem if ty == Type::Float => math::remainder(a, b),
        _ if ty == Type::Float => on_floats(op, a, b).always(),
        Binary::Div | Binary::Rem | Binary::UDiv | Binary::URem => divide(op, a, b),
        _ => on_integers(op, a, b).always(),
    };
    usual.complete(Service::Binary(op, ty), mask, a, b)
}

fn on_floats<'a>(op: Binary, a: Term<'a>, b: Term<'a>) -> Term<'a> {
    match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Min => a.ne(a).select(b, a.at_most(b)),
        Binary::Max => a.ne(a).select(b, a.at_least(b)),
        Binary::CopySign => a.copysign(b),
        Binary::Eq => a.eq(b),
        Binary::Ne => a.ne(b),
        Binary::Lt => a.lt(b),
        Binary::Le => a.le(b),
        _ => unreachable!("{op:?} does not take floats"),
    }
}

fn on_integers<'a>(op: Binary, a: Term<'a>, b: Term<'a>) -> Term<'a> {
    let count = || b.known().map_or_else(|| b & 63, |count| b.lift(count & 63));
    match op {
        Binary::Add => a.int_add(b),
        Binary::Sub => a.int_sub(b),
        Binary::Mul => {
            let cross = a.shr(32).half_mul(b).int_add(b.shr(32).half_mul(a));
            a.half_mul(b).int_add(cross.shl(32))
        }
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a.shl(count()),
        Binary::UShr => a.shr(count()),
        Binary::Shr => (a ^ a.sign_mask()).shr(count()) ^ a.sign_mask(),
        Binary::Eq => a.int_eq(b),
        Binary::Ne => !a.int_eq(b),
        Binary::Lt => b.int_gt(a),
        Binary::Le => !a.int_gt(b),
        Binary::ULt => (b ^ SIGN).int_gt(a ^ SIGN),
        Binary::ULe => !(a ^ SIGN).int_gt(b ^ SIGN),
        _ => unreachable!("{op:?} does not take integers"),
    }
}

/// Integers of up to 50 bits are divided as floats, whose truncated quotient is exact.
fn divide<'a>(op: Binary, a: Term<'a>, b: Term<'a>) -> Usual<'a> {
    let bias = if matches!(op, Binary::Div | Binary::Rem) { 1_u64 << 49 } else { 0 };
    let are_small = (a.int_add(bias) | b.int_add(bias)).shr(50).int_eq(0);
    let x = a.small_int_to_float();
    let y = b.small_int_to_float();
    let quotient = (x / y).unary(program::Unary::Trunc);
    let wants_quotient = matches!(op, Binary::Div | Binary::UDiv);
    let result = if wants_quotient { quotient } else { x.sub_product(quotient, y) };
    b.int_eq(0).select(0, (result + SHIFTER).int_sub(SHIFTER)).unless(!are_small)
}

/// An operation of a function in single precision.
pub(super) fn single(builder: &mut Builder, op: &Op, operands: &[Value]) -> Value {
    use program::Binary::{Add, And, AndNot, Div, Mul, Or, Sub, Xor};
    let signs = builder.real(-0.0);
    match (op, operands) {
        (Op::Unary(Unary::Neg, _), &[a]) => builder.binary(Xor, a, signs),
        (Op::Unary(Unary::Abs, _), &[a]) => builder.binary(AndNot, signs, a),
        (Op::Unary(Unary::Reciprocal, _), &[a]) => {
            let one = builder.real(1.0);
            builder.arithmetic(Div, one, a)
        }
        (Op::Binary(Binary::CopySign, ..), &[a, b]) => {
            let size = builder.binary(AndNot, signs, a);
            let sign = builder.binary(And, signs, b);
            builder.binary(Or, size, sign)
        }
        (Op::Binary(Binary::Add, ..), &[a, b]) => builder.arithmetic(Add, a, b),
        (Op::Binary(Binary::Sub, ..), &[a, b]) => builder.arithmetic(Sub, a, b),
        (Op::Binary(Binary::Mul, ..), &[a, b]) => builder.arithmetic(Mul, a, b),
        (Op::Binary(Binary::Div, ..), &[a, b]) => builder.arithmetic(Div, a, b),
        _ => unreachable!("a function in single precision has no {op:?}"),
    }
}
