//! The twin of `Ordering`, as two flags: most of what reads one then folds to a single comparison.

use std::cmp::Ordering;

use quadrille_ir::Unary;

use super::compare::{Bool, Equal, Ordered, gt, lt};
use super::integer::{Int, Integer, int};
use super::option::{Maybe, choose, some};
use super::real::Real;
use crate::trace::cue::Cue;
use crate::trace::traceable::{Factory, Place, Traceable, Traced};
use crate::trace::tracer::Leaf;
use crate::trace::words::{Sink, Source};

#[derive(Clone, Copy)]
pub struct Order {
    is_less: Bool,
    is_greater: Bool,
}

impl Traceable for Ordering {
    type Twin = Order;
    const WORDS: usize = 2;

    fn encode(&self, sink: &mut Sink) {
        (self.is_lt(), self.is_gt()).encode(sink);
    }

    fn decode(source: &mut Source) -> Self {
        let (is_less, is_greater) = <(bool, bool)>::decode(source);
        is_greater.cmp(&is_less)
    }
}

impl Traced for Order {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        self.is_less.visit(visitor);
        self.is_greater.visit(visitor);
    }

    fn build(factory: &mut Factory) -> Self {
        factory.cue(Cue::Ordering);
        Self { is_less: factory.part(&"is_less"), is_greater: factory.part(&"is_greater") }
    }
}

impl Place for Order {}
impl Equal for Order {}

pub fn compare<T: Ordered>(a: T, b: T) -> Order {
    Order { is_less: lt(a, b), is_greater: gt(a, b) }
}

impl Order {
    pub fn is_lt(self) -> Bool {
        self.is_less
    }

    pub fn is_gt(self) -> Bool {
        self.is_greater
    }

    pub fn is_le(self) -> Bool {
        !self.is_greater
    }

    pub fn is_ge(self) -> Bool {
        !self.is_less
    }

    pub fn is_ne(self) -> Bool {
        self.is_less | self.is_greater
    }

    pub fn is_eq(self) -> Bool {
        !self.is_ne()
    }

    pub fn reverse(self) -> Self {
        Self { is_less: self.is_greater, is_greater: self.is_less }
    }

    pub fn then(self, other: Self) -> Self {
        self.is_ne().select(self, other)
    }

    pub fn then_with(self, other: impl FnOnce() -> Self) -> Self {
        choose(self.is_ne(), || self, other)
    }
}

impl Real {
    pub fn partial_cmp(&self, other: &Self) -> Maybe<Order> {
        (!self.is_nan() & !other.is_nan()).then_some(compare(self, other))
    }

    pub fn total_cmp(&self, other: &Self) -> Order {
        compare(self.rank(), other.rank())
    }

    /// An integer that rises with the float: its bits, with the magnitude inverted if it is negative.
    fn rank(self) -> Int<i64> {
        let bits = Int::<i64>::new(self.0.unary(Unary::ToBits));
        bits ^ ((bits >> int(63)) & int(i64::MAX))
    }
}

impl<T: Integer> Int<T> {
    #[allow(clippy::should_implement_trait)]
    pub fn cmp(&self, other: &Self) -> Order {
        compare(self, other)
    }

    pub fn partial_cmp(&self, other: &Self) -> Maybe<Order> {
        some(compare(self, other))
    }
}
