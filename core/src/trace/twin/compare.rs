//! The twin of `bool`, and comparisons.

use super::integer::Primitive;
use super::option::Maybe;
use crate::field::Data;
use crate::field::words::{Sink, Source};
use crate::ir::{Binary, Scalar, Type, Unary};
use crate::trace::stage::{Factory, Kind, Place, Stage, Traced, from_leaves, leaves};
use crate::trace::tracer::{Leaf, compute};

#[derive(Clone, Copy)]
pub struct Bool(pub(crate) Leaf);

impl Bool {
    pub(crate) fn known(value: bool) -> Self {
        Self(Leaf::constant(Scalar::Bool(value)))
    }

    /// `if self { a } else { b }`, for values that have both been computed.
    pub(crate) fn select<T: Traced>(self, a: T, b: T) -> T {
        from_leaves(leaves(&a).into_iter().zip(leaves(&b)).map(|(a, b)| self.0.select(a, b)))
    }

    pub fn then_some<T>(self, value: T) -> Maybe<T> {
        Maybe { is_some: self, value }
    }
}

impl Stage for bool {
    type Twin = Bool;
    const WORDS: usize = 1;

    fn encode(&self, sink: &mut Sink) {
        sink.integer(u64::from(*self), || f64::from(*self));
    }

    fn decode(source: &mut Source) -> Self {
        source.integer(|word| word != 0, |float| float != 0.0)
    }
}

impl Traced for Bool {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        visitor(&self.0);
    }

    fn build(factory: &mut Factory) -> Self {
        Self(factory.leaf(Kind::Bool))
    }
}

impl Primitive for Bool {
    const KIND: Kind = Kind::Bool;
}

impl Data for bool {}
impl Place for Bool {}
impl Equal for Bool {}

unary_operator!([] Not::not(a: Bool) { Bool(a.0.unary(Unary::Not)) });
assigning_operator!([] BitAnd::bitand, BitAndAssign::bitand_assign(a: Bool, b: Bool) {
    Bool(a.0.binary(Binary::And, b.0))
});
assigning_operator!([] BitOr::bitor, BitOrAssign::bitor_assign(a: Bool, b: Bool) {
    Bool(a.0.binary(Binary::Or, b.0))
});
assigning_operator!([] BitXor::bitxor, BitXorAssign::bitxor_assign(a: Bool, b: Bool) {
    Bool(a.0.binary(Binary::Xor, b.0))
});

/// A type whose values are equal when all their scalars are.
#[diagnostic::on_unimplemented(
    message = "a QFunction cannot compare these values with `==` or `!=`",
    label = "not numbers, enums, or tuples, arrays or matrices of them",
    note = "compare the fields of a struct one by one, and test an `Option` with `is_some` or `if let`"
)]
pub trait Equal: Traced {}

#[diagnostic::do_not_recommend]
impl<T: Equal> Equal for &T {}

/// A number.
#[diagnostic::on_unimplemented(
    message = "a QFunction can only order floats and integers",
    label = "not a number",
    note = "compare one field or entry at a time, and an enum `as i32`"
)]
pub trait Ordered: Traced {
    /// Whether it is an integer whose top bit is not a sign.
    const IS_UNSIGNED: bool;
}

#[diagnostic::do_not_recommend]
impl<T: Ordered> Ordered for &T {
    const IS_UNSIGNED: bool = T::IS_UNSIGNED;
}

pub fn eq<T: Equal>(a: T, b: T) -> Bool {
    let equal = |(a, b)| {
        Bool(compute([a, b], |builder, [a, b]| match builder.ty(a) {
            Type::Bool => {
                let differ = builder.binary(Binary::Xor, a, b);
                builder.unary(Unary::Not, differ)
            }
            _ => builder.binary(Binary::Eq, a, b),
        }))
    };
    leaves(&a)
        .into_iter()
        .zip(leaves(&b))
        .map(equal)
        .fold(Bool::known(true), |all, next| all & next)
}

pub fn ne<T: Equal>(a: T, b: T) -> Bool {
    !eq(a, b)
}

pub fn lt<T: Ordered>(a: T, b: T) -> Bool {
    Bool(leaves(&a)[0].binary(if T::IS_UNSIGNED { Binary::ULt } else { Binary::Lt }, leaves(&b)[0]))
}

pub fn le<T: Ordered>(a: T, b: T) -> Bool {
    Bool(leaves(&a)[0].binary(if T::IS_UNSIGNED { Binary::ULe } else { Binary::Le }, leaves(&b)[0]))
}

pub fn gt<T: Ordered>(a: T, b: T) -> Bool {
    lt(b, a)
}

pub fn ge<T: Ordered>(a: T, b: T) -> Bool {
    le(b, a)
}
