//! The operations.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use crate::{Callee, Region, Value};

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The operator's floating-point type.
    Float,
    /// 64 bits, signed unless the operation says otherwise.
    Int,
    /// True or false.
    Bool,
}

/// A known value. Floats compare by their bits.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Scalar {
    Float(f64),
    Int(i64),
    Bool(bool),
}

impl Scalar {
    /// Its type.
    pub fn ty(self) -> Type {
        match self {
            Self::Float(_) => Type::Float,
            Self::Int(_) => Type::Int,
            Self::Bool(_) => Type::Bool,
        }
    }

    /// Its form as a parameter word.
    pub fn to_word(self) -> u64 {
        match self {
            Self::Float(x) => x.to_bits(),
            Self::Int(i) => i as u64,
            Self::Bool(b) => u64::from(b),
        }
    }

    /// The value of type `ty` that a parameter word holds.
    pub fn from_word(ty: Type, word: u64) -> Self {
        match ty {
            Type::Float => Self::Float(f64::from_bits(word)),
            Type::Int => Self::Int(word as i64),
            Type::Bool => Self::Bool(word != 0),
        }
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.ty() == other.ty() && self.to_word() == other.to_word()
    }
}

impl Eq for Scalar {}

impl std::hash::Hash for Scalar {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.ty(), self.to_word()).hash(state);
    }
}

/// What a node computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A known value.
    Constant(Scalar),
    /// One of the function's inputs.
    Input(u32),
    /// A word of a parameter, the same at every point.
    Parameter {
        /// The parameter argument.
        block: u32,
        /// The word within it.
        word: u32,
    },
    /// A loop's variable: its initial value on the first pass, then what the last pass yielded.
    Carried,
    /// A word of a parameter's table, or a word of zeros if `index` (unsigned) is beyond its end.
    Lookup {
        /// The parameter argument.
        block: u32,
        /// The word within its table.
        index: Value,
    },
    /// An operation on one value.
    Unary(Unary, Value),
    /// An operation on two values of one type.
    Binary(Binary, Value, Value),
    /// `a * b + c` on floats, rounded once, in strict mode too.
    MulAdd(Value, Value, Value),
    /// The second value if the first is true, else the third.
    Select(Value, Value, Value),
    /// `choices[index]`, or the last choice if `index` (unsigned) is beyond them.
    Pick {
        /// Which to take.
        index: Value,
        /// At least one value, all of one type.
        choices: Arc<[Value]>,
    },
    /// A conditional, whose values are read through [`Op::Result`].
    If(Box<If>),
    /// A loop, whose values are read through [`Op::Result`].
    Loop(Box<Loop>),
    /// A call, whose values are read through [`Op::Result`]. [`crate::Function::inlined`] removes them.
    Call(Box<Call>),
    /// One value of an `if`, loop or call. It follows that node directly, among its siblings.
    Result(Value, u32),
}

/// Runs one of two regions, whose results have the same types.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct If {
    /// Which to run.
    pub condition: Value,
    /// The region for true.
    pub then: Region,
    /// The region for false.
    pub otherwise: Region,
}

/// Runs its body once, and again while `repeat` is true. Its values are the last pass's results.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    /// The [`Op::Carried`] nodes.
    pub carried: Vec<Value>,
    /// Their values on the first pass.
    pub initial: Vec<Value>,
    /// The body. Its results become the carried values, all at once.
    pub body: Region,
    /// A value that is visible at the end of the body.
    pub repeat: Value,
}

/// Calls a function. Its values are the callee's outputs, then its status if it has one.
#[derive(Clone, Debug)]
pub struct Call {
    /// What is called.
    pub callee: Arc<Callee>,
    /// Its inputs.
    pub arguments: Vec<Value>,
    /// The caller's parameter argument that stands for each of the callee's.
    pub blocks: Vec<u32>,
}

impl PartialEq for Call {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.callee, &other.callee)
            && self.arguments == other.arguments
            && self.blocks == other.blocks
    }
}

impl Eq for Call {}

impl std::hash::Hash for Call {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.arguments.hash(state);
    }
}

/// Operations on one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Negation of a float or an integer.
    Neg,
    /// A float with its sign cleared.
    Abs,
    /// The correctly rounded square root.
    Sqrt,
    /// `1 / x` to an ulp, for the library's own formulas. Unless `x` and the result are normal
    /// numbers, it may be any value that is not one.
    Reciprocal,
    /// Rounding down, as a float.
    Floor,
    /// Rounding up, as a float.
    Ceil,
    /// Rounding toward zero, as a float.
    Trunc,
    /// A function whose last bits may differ between backends.
    Math(Math),
    /// The complement of a bool, or of each bit of an integer.
    Not,
    /// `i64 as f64`.
    IntToFloat,
    /// `u64 as f64`.
    UintToFloat,
    /// `f64 as i64`, which saturates and takes NaN to 0.
    FloatToInt,
    /// `f64 as u64`, likewise.
    FloatToUint,
    /// A float's bits, as an integer.
    ToBits,
    /// The float with an integer's bits.
    FromBits,
    /// The low 8, 16 or 32 bits of an integer, extended to 64.
    Wrap {
        /// How many bits are kept.
        bits: u8,
        /// Whether the top one fills the rest.
        signed: bool,
    },
}

/// The `f64` methods of these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Math {
    Cbrt,
    Exp,
    Exp2,
    ExpM1,
    Ln,
    Ln1p,
    Log2,
    Log10,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
}

/// Operations on two values of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// Floats or integers.
    Add,
    /// Floats or integers.
    Sub,
    /// Floats or integers.
    Mul,
    /// Floats or integers. An integer divided by 0 is 0, and `MIN / -1` wraps.
    Div,
    /// Rust's `%` on floats or integers. An integer's remainder by 0 is 0.
    Rem,
    /// Unsigned division; by 0 it gives 0.
    UDiv,
    /// Unsigned remainder; by 0 it gives 0.
    URem,
    /// `f64::min`: a NaN gives way to the other operand.
    Min,
    /// `f64::max`, likewise.
    Max,
    /// `f64::copysign`.
    CopySign,
    /// `f64::powf`.
    Pow,
    /// `f64::atan2`.
    Atan2,
    /// `f64::hypot`.
    Hypot,
    /// Bools, or the bits of integers.
    And,
    /// Bools, or the bits of integers.
    Or,
    /// Bools, or the bits of integers.
    Xor,
    /// Shift left, by the low six bits of the count.
    Shl,
    /// Shift right, filling with the sign.
    Shr,
    /// Shift right, filling with zeros.
    UShr,
    /// `==` on floats or integers.
    Eq,
    /// `!=` on floats or integers; true for a NaN.
    Ne,
    /// `<` on floats or integers.
    Lt,
    /// `<=` on floats or integers.
    Le,
    /// `<` on unsigned integers.
    ULt,
    /// `<=` on unsigned integers.
    ULe,
}

impl Binary {
    /// Whether the result is a bool, whatever the operands are.
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::ULt | Self::ULe)
    }
}

impl Op {
    /// Whether the node belongs to no region.
    pub fn is_leaf(&self) -> bool {
        matches!(self, Self::Constant(_) | Self::Input(_) | Self::Parameter { .. } | Self::Carried)
    }

    /// The values that the node reads before any region of its own runs.
    pub fn operands(&self) -> SmallVec<[Value; 3]> {
        match self {
            Self::Constant(_) | Self::Input(_) | Self::Parameter { .. } | Self::Carried => {
                smallvec![]
            }
            Self::Lookup { index: a, .. } | Self::Unary(_, a) | Self::Result(a, _) => smallvec![*a],
            Self::Binary(_, a, b) => smallvec![*a, *b],
            Self::MulAdd(a, b, c) | Self::Select(a, b, c) => smallvec![*a, *b, *c],
            Self::Pick { index, choices } => {
                [*index].iter().chain(choices.iter()).copied().collect()
            }
            Self::If(branch) => smallvec![branch.condition],
            Self::Loop(repeat) => repeat.initial.iter().copied().collect(),
            Self::Call(call) => call.arguments.iter().copied().collect(),
        }
    }

    /// The same operation with every value in it replaced, those of its regions too.
    #[must_use]
    pub(crate) fn map_values(&self, f: impl Fn(Value) -> Value) -> Self {
        let all = |values: &[Value]| values.iter().map(|&value| f(value)).collect::<Vec<_>>();
        let region =
            |r: &Region| Region { statements: all(&r.statements), results: all(&r.results) };
        match self {
            Self::Constant(_) | Self::Input(_) | Self::Parameter { .. } | Self::Carried => {
                self.clone()
            }
            Self::Lookup { block, index } => Self::Lookup { block: *block, index: f(*index) },
            Self::Unary(op, a) => Self::Unary(*op, f(*a)),
            Self::Binary(op, a, b) => Self::Binary(*op, f(*a), f(*b)),
            Self::MulAdd(a, b, c) => Self::MulAdd(f(*a), f(*b), f(*c)),
            Self::Select(a, b, c) => Self::Select(f(*a), f(*b), f(*c)),
            Self::Pick { index, choices } => {
                Self::Pick { index: f(*index), choices: all(choices).into() }
            }
            Self::If(branch) => Self::If(Box::new(If {
                condition: f(branch.condition),
                then: region(&branch.then),
                otherwise: region(&branch.otherwise),
            })),
            Self::Loop(repeat) => Self::Loop(Box::new(Loop {
                carried: all(&repeat.carried),
                initial: all(&repeat.initial),
                body: region(&repeat.body),
                repeat: f(repeat.repeat),
            })),
            Self::Call(call) => {
                Self::Call(Box::new(Call { arguments: all(&call.arguments), ..(**call).clone() }))
            }
            Self::Result(node, index) => Self::Result(f(*node), *index),
        }
    }
}
