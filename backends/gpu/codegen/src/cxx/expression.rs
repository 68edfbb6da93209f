//! The IR's operations as C++ expressions.
//!
//! An integer is a `u64`, so that it wraps; the signed operations cast. What C++ leaves undefined
//! goes through a [`Helper`].

use quadrille_element::plan::Precision;
use quadrille_ir::{Binary, Math, Scalar, Type, Unary};

use super::helper::{Helper, Helpers};

/// How tightly an expression holds together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Loose,
    Sum,
    Product,
    Prefix,
    Atom,
}

/// Text that knows when it needs parentheses.
#[derive(Clone, Debug)]
pub(super) struct Expression {
    pub text: String,
    binding: Precedence,
}

/// The C++ name of a type.
pub(super) fn type_name(ty: Type, precision: Precision) -> &'static str {
    match ty {
        Type::Float if precision == Precision::Single => "float",
        Type::Float => "double",
        Type::Int => "u64",
        Type::Bool => "bool",
    }
}

impl Expression {
    /// A name, an array's element or a call.
    pub fn atom(text: impl Into<String>) -> Self {
        Self { text: text.into(), binding: Precedence::Atom }
    }

    /// A literal with exactly the bits of `scalar`.
    pub fn constant(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Float(x) if !x.is_finite() => {
                Self::atom(format!("__longlong_as_double((i64){:#x}ull)", x.to_bits()))
            }
            Scalar::Float(x) if x.is_sign_negative() => {
                Self::atom(format!("{:?}", -x)).prefixed("-")
            }
            Scalar::Float(x) => Self::atom(format!("{x:?}")),
            Scalar::Int(i) if i < 0 => Self::atom(format!("{}ull", i.unsigned_abs())).prefixed("-"),
            Scalar::Int(i) => Self::atom(format!("{i}ull")),
            Scalar::Bool(b) => Self::atom(b.to_string()),
        }
    }

    /// The literal in some precision that is nearest to a finite number.
    pub fn literal(x: f64, precision: Precision) -> Self {
        match precision {
            Precision::Double => Self::constant(Scalar::Float(x)),
            Precision::Single if x.is_sign_negative() => Self::literal(-x, precision).prefixed("-"),
            Precision::Single => Self::atom(format!("{:?}f", x as f32)),
        }
    }

    /// The value of type `ty` that this word holds.
    pub fn decoded(self, ty: Type) -> Self {
        match ty {
            Type::Float => Self::call("__longlong_as_double", [self.cast("i64")]),
            Type::Int => self,
            Type::Bool => self.cast("bool"),
        }
    }

    pub fn call<const N: usize>(function: &str, arguments: [Self; N]) -> Self {
        Self::atom(format!("{function}({})", arguments.map(|argument| argument.text).join(", ")))
    }

    pub fn prefixed(self, operator: &str) -> Self {
        Self {
            text: format!("{operator}{}", self.within(Precedence::Atom)),
            binding: Precedence::Prefix,
        }
    }

    pub fn select(self, then: Self, otherwise: Self) -> Self {
        let [condition, then, otherwise] =
            [self, then, otherwise].map(|e| e.within(Precedence::Sum));
        Self { text: format!("{condition} ? {then} : {otherwise}"), binding: Precedence::Loose }
    }

    /// Joins two expressions, keeping the order of evaluation that the IR gives.
    pub fn infix(self, operator: &str, other: Self) -> Self {
        let (binding, left, right) = match operator {
            "+" | "-" => (Precedence::Sum, Precedence::Sum, Precedence::Product),
            "*" | "/" => (Precedence::Product, Precedence::Product, Precedence::Prefix),
            _ => (Precedence::Loose, Precedence::Product, Precedence::Product),
        };
        Self { text: format!("{} {operator} {}", self.within(left), other.within(right)), binding }
    }

    fn cast(self, ty: &str) -> Self {
        Self {
            text: format!("({ty}){}", self.within(Precedence::Prefix)),
            binding: Precedence::Prefix,
        }
    }

    fn within(self, least: Precedence) -> String {
        if self.binding >= least { self.text } else { format!("({})", self.text) }
    }

    /// `op self`, where `self` has the type `ty`.
    pub fn unary(self, op: Unary, ty: Type, helpers: &mut Helpers) -> Self {
        match op {
            Unary::Neg => self.prefixed("-"),
            Unary::Not => self.prefixed(if ty == Type::Bool { "!" } else { "~" }),
            Unary::Abs => Self::call("fabs", [self]),
            Unary::Sqrt => Self::call("sqrt", [self]),
            Unary::Reciprocal => Self::call(helpers.name(Helper::Reciprocal), [self]),
            Unary::Floor => Self::call("floor", [self]),
            Unary::Ceil => Self::call("ceil", [self]),
            Unary::Trunc => Self::call("trunc", [self]),
            Unary::Math(math) => Self::call(math_name(math), [self]),
            Unary::IntToFloat => self.cast("i64").cast("double"),
            Unary::UintToFloat => self.cast("double"),
            Unary::FloatToInt => Self::call(helpers.name(Helper::ToSigned), [self]),
            Unary::FloatToUint => Self::call(helpers.name(Helper::ToUnsigned), [self]),
            Unary::ToBits => Self::call("__double_as_longlong", [self]).cast("u64"),
            Unary::FromBits => self.decoded(Type::Float),
            Unary::Wrap { bits, signed } => self.cast(narrow_type(bits, signed)).cast("u64"),
        }
    }

    /// `self op other`, where both have the type `ty`.
    pub fn binary(self, op: Binary, other: Self, ty: Type, helpers: &mut Helpers) -> Self {
        let signed = |e: Self| if ty == Type::Int { e.cast("i64") } else { e };
        let count = |e: Self| e.infix("&", Self::atom("63"));
        let pair = |function: &str| Self::call(function, [self.clone(), other.clone()]);
        match (op, ty) {
            (Binary::Div, Type::Int) => pair(helpers.name(Helper::SignedQuotient)),
            (Binary::Rem, Type::Int) => pair(helpers.name(Helper::SignedRemainder)),
            (Binary::UDiv, _) => pair(helpers.name(Helper::UnsignedQuotient)),
            (Binary::URem, _) => pair(helpers.name(Helper::UnsignedRemainder)),
            (Binary::Rem, _) => pair("fmod"),
            (Binary::Min, _) => pair("fmin"),
            (Binary::Max, _) => pair("fmax"),
            (Binary::CopySign, _) => pair("copysign"),
            (Binary::Pow, _) => pair("pow"),
            (Binary::Atan2, _) => pair("atan2"),
            (Binary::Hypot, _) => pair("hypot"),
            (Binary::Add, _) => self.infix("+", other),
            (Binary::Sub, _) => self.infix("-", other),
            (Binary::Mul, _) => self.infix("*", other),
            (Binary::Div, _) => self.infix("/", other),
            (Binary::And, Type::Bool) => self.infix("&&", other),
            (Binary::Or, Type::Bool) => self.infix("||", other),
            (Binary::Xor, Type::Bool) | (Binary::Ne, _) => self.infix("!=", other),
            (Binary::And, _) => self.infix("&", other),
            (Binary::Or, _) => self.infix("|", other),
            (Binary::Xor, _) => self.infix("^", other),
            (Binary::Shl, _) => self.infix("<<", count(other)),
            (Binary::UShr, _) => self.infix(">>", count(other)),
            (Binary::Shr, _) => signed(self).infix(">>", count(other)).cast("u64"),
            (Binary::Eq, _) => self.infix("==", other),
            (Binary::Lt, _) => signed(self).infix("<", signed(other)),
            (Binary::Le, _) => signed(self).infix("<=", signed(other)),
            (Binary::ULt, _) => self.infix("<", other),
            (Binary::ULe, _) => self.infix("<=", other),
        }
    }
}

fn narrow_type(bits: u8, signed: bool) -> &'static str {
    match (bits, signed) {
        (8, true) => "signed char",
        (8, false) => "unsigned char",
        (16, true) => "short",
        (16, false) => "unsigned short",
        (32, true) => "int",
        (32, false) => "unsigned",
        _ => unreachable!("no integer has {bits} bits"),
    }
}

fn math_name(math: Math) -> &'static str {
    match math {
        Math::Cbrt => "cbrt",
        Math::Exp => "exp",
        Math::Exp2 => "exp2",
        Math::ExpM1 => "expm1",
        Math::Ln => "log",
        Math::Ln1p => "log1p",
        Math::Log2 => "log2",
        Math::Log10 => "log10",
        Math::Sin => "sin",
        Math::Cos => "cos",
        Math::Tan => "tan",
        Math::Asin => "asin",
        Math::Acos => "acos",
        Math::Atan => "atan",
        Math::Sinh => "sinh",
        Math::Cosh => "cosh",
        Math::Tanh => "tanh",
        Math::Asinh => "asinh",
        Math::Acosh => "acosh",
        Math::Atanh => "atanh",
    }
}
