//! The meaning of each operation on known values, and the rewrites that change no bit.

use crate::Scalar::{Bool, Float, Int};
use crate::{Binary, Math, Node, Op, Scalar, Type, Unary, Value};

impl Math {
    /// The standard library's function.
    pub fn function(self) -> fn(f64) -> f64 {
        match self {
            Self::Cbrt => f64::cbrt,
            Self::Exp => f64::exp,
            Self::Exp2 => f64::exp2,
            Self::ExpM1 => f64::exp_m1,
            Self::Ln => f64::ln,
            Self::Ln1p => f64::ln_1p,
            Self::Log2 => f64::log2,
            Self::Log10 => f64::log10,
            Self::Sin => f64::sin,
            Self::Cos => f64::cos,
            Self::Tan => f64::tan,
            Self::Asin => f64::asin,
            Self::Acos => f64::acos,
            Self::Atan => f64::atan,
            Self::Sinh => f64::sinh,
            Self::Cosh => f64::cosh,
            Self::Tanh => f64::tanh,
            Self::Asinh => f64::asinh,
            Self::Acosh => f64::acosh,
            Self::Atanh => f64::atanh,
        }
    }
}

impl Unary {
    /// The result for a known operand.
    ///
    /// # Panics
    /// If the operation does not take that type.
    pub fn apply(self, a: Scalar) -> Scalar {
        self.checked(a).unwrap_or_else(|| panic!("{self:?} does not take {a:?}"))
    }

    fn checked(self, a: Scalar) -> Option<Scalar> {
        Some(match (self, a) {
            (Self::Neg, Float(x)) => Float(-x),
            (Self::Neg, Int(i)) => Int(i.wrapping_neg()),
            (Self::Abs, Float(x)) => Float(x.abs()),
            (Self::Sqrt, Float(x)) => Float(x.sqrt()),
            (Self::Reciprocal, Float(x)) => Float(x.recip()),
            (Self::Floor, Float(x)) => Float(x.floor()),
            (Self::Ceil, Float(x)) => Float(x.ceil()),
            (Self::Trunc, Float(x)) => Float(x.trunc()),
            (Self::Math(math), Float(x)) => Float(math.function()(x)),
            (Self::Not, Bool(b)) => Bool(!b),
            (Self::Not, Int(i)) => Int(!i),
            (Self::IntToFloat, Int(i)) => Float(i as f64),
            (Self::UintToFloat, Int(i)) => Float(i as u64 as f64),
            (Self::FloatToInt, Float(x)) => Int(x as i64),
            (Self::FloatToUint, Float(x)) => Int(x as u64 as i64),
            (Self::ToBits, Float(x)) => Int(x.to_bits() as i64),
            (Self::FromBits, Int(i)) => Float(f64::from_bits(i as u64)),
            (Self::Wrap { bits, signed: true }, Int(i)) => Int(i << (64 - bits) >> (64 - bits)),
            (Self::Wrap { bits, signed: false }, Int(i)) => Int(i & ((1 << bits) - 1)),
            _ => return None,
        })
    }

    /// The type of the result, if the operation takes this operand.
    pub(crate) fn checked_type(self, operand: Type) -> Option<Type> {
        self.checked(Scalar::from_word(operand, 0)).map(Scalar::ty)
    }
}

impl Binary {
    /// The result for known operands.
    ///
    /// # Panics
    /// If the operation does not take those types.
    pub fn apply(self, a: Scalar, b: Scalar) -> Scalar {
        self.checked(a, b).unwrap_or_else(|| panic!("{self:?} does not take {a:?} and {b:?}"))
    }

    fn checked(self, a: Scalar, b: Scalar) -> Option<Scalar> {
        match (a, b) {
            (Float(x), Float(y)) => self.on_floats(x, y),
            (Int(i), Int(j)) => self.on_integers(i, j),
            (Bool(p), Bool(q)) => self.on_bools(p, q),
            _ => None,
        }
    }

    /// The type of the result, if the operation takes these operands.
    pub(crate) fn checked_type(self, a: Type, b: Type) -> Option<Type> {
        self.checked(Scalar::from_word(a, 0), Scalar::from_word(b, 0)).map(Scalar::ty)
    }

    fn on_floats(self, x: f64, y: f64) -> Option<Scalar> {
        Some(match self {
            Self::Add => Float(x + y),
            Self::Sub => Float(x - y),
            Self::Mul => Float(x * y),
            Self::Div => Float(x / y),
            Self::Rem => Float(x % y),
            Self::Min => Float(x.min(y)),
            Self::Max => Float(x.max(y)),
            Self::CopySign => Float(x.copysign(y)),
            Self::Pow => Float(x.powf(y)),
            Self::Atan2 => Float(x.atan2(y)),
            Self::Hypot => Float(x.hypot(y)),
            Self::Eq => Bool(x == y),
            Self::Ne => Bool(x != y),
            Self::Lt => Bool(x < y),
            Self::Le => Bool(x <= y),
            _ => return None,
        })
    }

    fn on_integers(self, i: i64, j: i64) -> Option<Scalar> {
        let u = i as u64;
        let v = j as u64;
        Some(match self {
            Self::Add => Int(i.wrapping_add(j)),
            Self::Sub => Int(i.wrapping_sub(j)),
            Self::Mul => Int(i.wrapping_mul(j)),
            Self::Div | Self::Rem | Self::UDiv | Self::URem if j == 0 => Int(0),
            Self::Div => Int(i.wrapping_div(j)),
            Self::Rem => Int(i.wrapping_rem(j)),
            Self::UDiv => Int((u / v) as i64),
            Self::URem => Int((u % v) as i64),
            Self::And => Int(i & j),
            Self::Or => Int(i | j),
            Self::Xor => Int(i ^ j),
            Self::Shl => Int(i.wrapping_shl(j as u32)),
            Self::Shr => Int(i.wrapping_shr(j as u32)),
            Self::UShr => Int(u.wrapping_shr(j as u32) as i64),
            Self::Eq => Bool(i == j),
            Self::Ne => Bool(i != j),
            Self::Lt => Bool(i < j),
            Self::Le => Bool(i <= j),
            Self::ULt => Bool(u < v),
            Self::ULe => Bool(u <= v),
            _ => return None,
        })
    }

    fn on_bools(self, p: bool, q: bool) -> Option<Scalar> {
        Some(Bool(match self {
            Self::And => p & q,
            Self::Or => p | q,
            Self::Xor => p ^ q,
            _ => return None,
        }))
    }

    pub(super) fn commutes(self) -> bool {
        matches!(
            self,
            Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor | Self::Eq | Self::Ne
        )
    }
}

/// A cheaper way to say an operation.
pub(super) enum Folded {
    Known(Scalar),
    Same(Value),
    Other(Op),
}

pub(super) fn known(nodes: &[Node], value: Value) -> Option<Scalar> {
    match nodes[value.index()].op {
        Op::Constant(scalar) => Some(scalar),
        _ => None,
    }
}

pub(super) fn fold(nodes: &[Node], op: &Op) -> Option<Folded> {
    let known = |value| known(nodes, value);
    match *op {
        Op::Unary(op, a) => match (op, &nodes[a.index()].op) {
            (_, &Op::Constant(a)) => Some(Folded::Known(op.apply(a))),
            (Unary::Neg | Unary::Not, &Op::Unary(inner, x)) if inner == op => Some(Folded::Same(x)),
            (Unary::Wrap { .. } | Unary::Abs, &Op::Unary(inner, _)) if inner == op => {
                Some(Folded::Same(a))
            }
            _ => None,
        },
        Op::Binary(op, a, b) => match (known(a), known(b)) {
            (Some(a), Some(b)) => Some(Folded::Known(op.apply(a, b))),
            (None, Some(b)) => with_known(op, a, b),
            (Some(a), None) if op.commutes() => with_known(op, b, a),
            _ if a == b && matches!(op, Binary::And | Binary::Or) => Some(Folded::Same(a)),
            _ => None,
        },
        Op::MulAdd(a, b, c) => match (known(a)?, known(b)?, known(c)?) {
            (Float(a), Float(b), Float(c)) => Some(Folded::Known(Float(a.mul_add(b, c)))),
            _ => None,
        },
        Op::Select(condition, a, b) => match (known(condition), known(a), known(b)) {
            (Some(Bool(taken)), ..) => Some(Folded::Same(if taken { a } else { b })),
            _ if a == b => Some(Folded::Same(a)),
            (_, Some(Bool(true)), _) => Some(Folded::Other(Op::Binary(Binary::Or, condition, b))),
            (_, _, Some(Bool(false))) => Some(Folded::Other(Op::Binary(Binary::And, condition, a))),
            (_, Some(Bool(false)), Some(Bool(true))) => {
                Some(Folded::Other(Op::Unary(Unary::Not, condition)))
            }
            _ => None,
        },
        Op::Pick { index, ref choices } => match known(index) {
            Some(index) => {
                Some(Folded::Same(choices[index.to_word().min(choices.len() as u64 - 1) as usize]))
            }
            None => {
                choices.iter().all(|&choice| choice == choices[0]).then(|| Folded::Same(choices[0]))
            }
        },
        _ => None,
    }
}

/// `a op b` for a known `b`. Neither `x + 0.0` nor `x * 0.0` is here: both can change a float.
fn with_known(op: Binary, a: Value, b: Scalar) -> Option<Folded> {
    use Binary::{Add, And, Div, Mul, Or, Shl, Shr, Sub, UDiv, UShr, Xor};
    match (op, b) {
        (Mul | Div, Float(1.0)) | (Mul | Div | UDiv, Int(1)) => Some(Folded::Same(a)),
        (Mul | Div, Float(-1.0)) | (Xor, Bool(true)) => {
            Some(Folded::Other(Op::Unary(if op == Xor { Unary::Not } else { Unary::Neg }, a)))
        }
        (Add, _) if b == Float(-0.0) => Some(Folded::Same(a)),
        (Sub, _) if b == Float(0.0) => Some(Folded::Same(a)),
        (Add | Sub | Or | Xor | Shl | Shr | UShr, Int(0)) => Some(Folded::Same(a)),
        (And, Bool(true)) | (Or | Xor, Bool(false)) => Some(Folded::Same(a)),
        (Mul | And, Int(0)) | (And, Bool(false)) | (Or, Bool(true)) => Some(Folded::Known(b)),
        _ => None,
    }
}
