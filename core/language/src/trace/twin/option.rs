//! The twin of `Option`: a flag, and a value that means nothing unless the flag is set.

use super::compare::{Bool, Equal, eq};
use super::variant::{decode_member, encode_member};
use crate::trace::cue::Cue;
use crate::trace::flow::{Branch, Join, require};
use crate::trace::generic::{Mirror, default};
use crate::trace::traceable::{Factory, Place, Traceable, Traced, undefined};
use crate::trace::tracer::Leaf;
use crate::trace::words::{Sink, Source};

#[derive(Clone, Copy)]
pub struct Maybe<T> {
    pub is_some: Bool,
    pub value: T,
}

pub fn some<T>(value: T) -> Maybe<T> {
    Maybe { is_some: Bool::known(true), value }
}

pub fn none<T: Traced>() -> Maybe<T> {
    Maybe { is_some: Bool::known(false), value: undefined() }
}

/// `if condition { then() } else { otherwise() }`.
pub fn choose<T: Traced>(
    condition: Bool,
    then: impl FnOnce() -> T,
    otherwise: impl FnOnce() -> T,
) -> T {
    let result = Join::new();
    let mut branch = Branch::new(condition);
    if branch.then() {
        result.set(then());
    }
    if branch.otherwise() {
        result.set(otherwise());
    }
    branch.end();
    result.get()
}

impl<T: Traceable> Traceable for Option<T> {
    type Twin = Maybe<T::Twin>;
    const WORDS: usize = 1 + T::WORDS;

    fn encode(&self, sink: &mut Sink) {
        self.is_some().encode(sink);
        encode_member(self.as_ref(), sink);
    }

    fn decode(source: &mut Source) -> Self {
        decode_member(bool::decode(source), source)
    }
}

impl<T: Traced> Traced for Maybe<T> {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        self.is_some.visit(visitor);
        self.value.visit(visitor);
    }

    fn build(factory: &mut Factory) -> Self {
        factory.cue(Cue::Tag);
        let is_some = factory.part(&"is_some");
        factory.cue(Cue::Variant(0, "None"));
        factory.cue(Cue::Variant(1, "Some"));
        let value = T::build(factory);
        factory.cue(Cue::End);
        Self { is_some, value }
    }
}

impl<T: Place> Place for Maybe<T> {}

impl<T: Equal> Equal for Maybe<T> {
    fn equals(&self, other: &Self) -> Bool {
        let both = self.is_some & other.is_some;
        choose(both, || self.value.equals(&other.value), || eq(self.is_some, other.is_some))
    }
}

impl<T> Maybe<T> {
    pub fn is_some(&self) -> Bool {
        self.is_some
    }

    pub fn is_none(&self) -> Bool {
        !self.is_some
    }

    pub fn unwrap(self) -> T {
        self.expect("called `Option::unwrap()` on a `None` value")
    }

    pub fn expect(self, message: &str) -> T {
        require(self.is_some, message);
        self.value
    }
}

impl<T: Traced> Maybe<T> {
    pub fn is_some_and(self, test: impl FnOnce(T) -> Bool) -> Bool {
        self.map_or(Bool::known(false), test)
    }

    pub fn is_none_or(self, test: impl FnOnce(T) -> Bool) -> Bool {
        self.map_or(Bool::known(true), test)
    }

    pub fn filter(self, test: impl FnOnce(&T) -> Bool) -> Self {
        self.is_some_and(|value| test(&value)).then_some(self.value)
    }

    pub fn zip<U>(self, other: Maybe<U>) -> Maybe<(T, U)> {
        (self.is_some & other.is_some).then_some((self.value, other.value))
    }

    pub fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        choose(self.is_some, || self, other)
    }

    pub fn map_or_else<U: Traced>(
        self,
        default: impl FnOnce() -> U,
        function: impl FnOnce(T) -> U,
    ) -> U {
        choose(self.is_some, || function(self.value), default)
    }

    pub fn unwrap_or_default(self) -> T
    where
        T: Mirror<Plain: Default>,
    {
        self.unwrap_or(default())
    }

    pub fn as_ref(&self) -> Maybe<&T> {
        self.is_some.then_some(&self.value)
    }

    pub fn unwrap_or(self, default: T) -> T {
        self.is_some.select(self.value, default)
    }

    pub fn unwrap_or_else(self, default: impl FnOnce() -> T) -> T {
        choose(self.is_some, || self.value, default)
    }

    pub fn or(self, other: Self) -> Self {
        self.is_some.select(self, other)
    }

    pub fn map<U: Traced>(self, function: impl FnOnce(T) -> U) -> Maybe<U> {
        self.is_some.then_some(self.map_or(undefined(), function))
    }

    pub fn map_or<U: Traced>(self, default: U, function: impl FnOnce(T) -> U) -> U {
        choose(self.is_some, || function(self.value), || default)
    }

    pub fn and_then<U: Traced>(self, function: impl FnOnce(T) -> Maybe<U>) -> Maybe<U> {
        self.map_or(none(), function)
    }
}

impl<T: Traced> Maybe<&T> {
    pub fn copied(self) -> Maybe<T> {
        self.is_some.then_some(*self.value)
    }

    pub fn cloned(self) -> Maybe<T> {
        self.copied()
    }
}

impl Bool {
    pub fn then<T: Traced>(self, function: impl FnOnce() -> T) -> Maybe<T> {
        self.then_some(choose(self, function, undefined))
    }
}
