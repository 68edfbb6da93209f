//! The twin of `bool`, and comparisons.

use quadrille_ir::{Binary, Builder, Op, Scalar, Type, Unary, Value};

use super::integer::Primitive;
use super::option::Maybe;
use crate::trace::traceable::{
    Data, Erased, Factory, Kind, Leaves, Place, Traceable, Traced, from_leaves, leaves,
};
use crate::trace::tracer::{Leaf, compute};
use crate::trace::words::{NOT_A_BOOL, Sink, Source};

#[derive(Clone, Copy)]
pub struct Bool(pub(crate) Leaf);

impl Bool {
    pub(crate) fn known(value: bool) -> Self {
        Self(Leaf::constant(Scalar::Bool(value)))
    }

    /// `if self { a } else { b }`, for values that have both been computed.
    pub(crate) fn select<T: Traced>(self, a: T, b: T) -> T {
        from_leaves(&self.select_leaves(&a, &b))
    }

    fn select_leaves(self, a: &dyn Erased, b: &dyn Erased) -> Leaves {
        leaves(a).into_iter().zip(leaves(b)).map(|(a, b)| self.0.select(a, b)).collect()
    }

    pub fn then_some<T>(self, value: T) -> Maybe<T> {
        Maybe { is_some: self, value }
    }
}

impl Traceable for bool {
    type Twin = Bool;
    const WORDS: usize = 1;

    fn encode(&self, sink: &mut Sink) {
        sink.integer(u64::from(*self), || f64::from(*self));
    }

    fn decode(source: &mut Source) -> Self {
        let exactly = |float| (float == 0.0 || float == 1.0).then_some(float == 1.0);
        source.integer(|word| word != 0, exactly, NOT_A_BOOL)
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

/// A type that has `==`.
#[diagnostic::on_unimplemented(
    message = "a QFunction cannot compare these values with `==` or `!=`",
    label = "compared here",
    note = "write `#[derive(PartialEq)]` below the type's `#[qfunction]`, or mark its `impl PartialEq`",
    note = "text and tables cannot be compared; test a field-less enum or an integer instead"
)]
pub trait Equal: Traced {
    fn equals(&self, other: &Self) -> Bool {
        all_equal(self, other)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Equal> Equal for &T {
    fn equals(&self, other: &Self) -> Bool {
        T::equals(self, other)
    }
}

/// A type that has `<`.
#[diagnostic::on_unimplemented(
    message = "a QFunction cannot compare these values with `<` or `>`",
    label = "compared here",
    note = "for a struct or a field-less enum, write `#[derive(PartialOrd)]` below its `#[qfunction]`",
    note = "for anything else, compare one member or entry at a time"
)]
pub trait PartlyOrdered: Traced {
    /// Whether it is an integer whose top bit is not a sign.
    const IS_UNSIGNED: bool = false;

    /// `<`, or `<=` if `or_equals`. The default is for one number.
    fn precedes(&self, other: &Self, or_equals: bool) -> Bool {
        let compare = if or_equals { at_most } else { less };
        compare(self, other, Self::IS_UNSIGNED)
    }
}

/// A type whose `Ord`, if it has one, is known to agree with its `<`.
#[diagnostic::on_unimplemented(
    message = "a QFunction cannot sort these values, or find the least or the greatest",
    label = "ordered here",
    note = "write `#[derive(PartialOrd, Ord)]` below the type's `#[qfunction]`, or order by a key that is a number"
)]
pub trait Ordered: PartlyOrdered {}

#[diagnostic::do_not_recommend]
impl<T: PartlyOrdered> PartlyOrdered for &T {
    fn precedes(&self, other: &Self, or_equals: bool) -> Bool {
        T::precedes(self, other, or_equals)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Ordered> Ordered for &T {}

/// Whether one list precedes another, from their first members and from whether the rest of it does.
pub fn in_sequence<T: PartlyOrdered>(a: T, b: T, rest: Bool) -> Bool {
    lt(a, b) | (le(a, b) & rest)
}

macro_rules! tuples {
    ($(($($T:ident $index:tt)*; $Last:ident $last:tt))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($T: PartlyOrdered,)* $Last: PartlyOrdered> PartlyOrdered for ($($T,)* $Last) {
            fn precedes(&self, other: &Self, or_equals: bool) -> Bool {
                let members = [$((lt(self.$index, other.$index), le(self.$index, other.$index))),*];
                let last = self.$last.precedes(&other.$last, or_equals);
                members.into_iter().rfold(last, |rest, (is_less, is_at_most)| is_less | (is_at_most & rest))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($T: Ordered,)* $Last: Ordered> Ordered for ($($T,)* $Last) {}
    )*};
}

tuples! { (A 0; B 1) (A 0 B 1; C 2) (A 0 B 1 C 2; D 3) }

pub fn eq<T: Equal>(a: T, b: T) -> Bool {
    a.equals(&b)
}

fn all_equal(a: &dyn Erased, b: &dyn Erased) -> Bool {
    let equal = |(a, b)| {
        Bool(compute([a, b], |builder, [a, b]| match builder.ty(a) {
            Type::Bool => {
                let differ = builder.binary(Binary::Xor, a, b);
                builder.unary(Unary::Not, differ)
            }
            _ => builder.binary(Binary::Eq, a, b),
        }))
    };
    leaves(a).into_iter().zip(leaves(b)).map(equal).fold(Bool::known(true), |all, next| all & next)
}

pub fn ne<T: Equal>(a: T, b: T) -> Bool {
    !eq(a, b)
}

pub fn lt<T: PartlyOrdered>(a: T, b: T) -> Bool {
    a.precedes(&b, false)
}

fn less(a: &dyn Erased, b: &dyn Erased, is_unsigned: bool) -> Bool {
    Bool(compute([leaves(a)[0], leaves(b)[0]], |builder, [a, b]| match builder.known(b) {
        _ if !is_unsigned => builder.binary(Binary::Lt, a, b),
        // Most bounds checks end here, and a kernel that cannot fail needs no status.
        Some(limit) if greatest(builder, a, 4) < limit.to_word() => builder.bool(true),
        _ => builder.binary(Binary::ULt, a, b),
    }))
}

/// An upper bound on an unsigned integer, from the last `depth` operations that made it.
fn greatest(builder: &Builder, value: Value, depth: usize) -> u64 {
    let of = |operand| greatest(builder, operand, depth - 1);
    match builder.function()[value].op {
        Op::Constant(constant) => constant.to_word(),
        _ if depth == 0 => u64::MAX,
        Op::Select(condition, a, b) => match builder.function()[condition].op {
            Op::Binary(Binary::ULt, less, more) if (less, more) == (a, b) => of(a).min(of(b)),
            _ => of(a).max(of(b)),
        },
        Op::Binary(Binary::And, a, b) => of(a).min(of(b)),
        Op::Binary(Binary::URem, _, divisor) => of(divisor).saturating_sub(1),
        Op::Binary(Binary::UDiv, a, divisor) => {
            of(a) / builder.known(divisor).map_or(1, |divisor| divisor.to_word().max(1))
        }
        Op::Binary(Binary::Add, a, b) => of(a).saturating_add(of(b)),
        _ => u64::MAX,
    }
}

pub fn le<T: PartlyOrdered>(a: T, b: T) -> Bool {
    a.precedes(&b, true)
}

fn at_most(a: &dyn Erased, b: &dyn Erased, is_unsigned: bool) -> Bool {
    Bool(leaves(a)[0].binary(if is_unsigned { Binary::ULe } else { Binary::Le }, leaves(b)[0]))
}

pub fn gt<T: PartlyOrdered>(a: T, b: T) -> Bool {
    lt(b, a)
}

pub fn ge<T: PartlyOrdered>(a: T, b: T) -> Bool {
    le(b, a)
}
