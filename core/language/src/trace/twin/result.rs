//! The twin of `Result`: a flag, a value and an error, of which the flag says which one counts.

use super::compare::{Bool, Equal};
use super::option::{Maybe, choose, none};
use super::variant::{decode_member, encode_member};
use crate::trace::flow::require;
use crate::trace::traceable::{Factory, Place, Traceable, Traced, undefined};
use crate::trace::tracer::Leaf;
use crate::trace::words::{Sink, Source};

#[derive(Clone, Copy)]
pub struct Outcome<T, E> {
    pub is_ok: Bool,
    pub value: T,
    pub error: E,
}

pub fn ok<T, E: Traced>(value: T) -> Outcome<T, E> {
    Outcome { is_ok: Bool::known(true), value, error: undefined() }
}

pub fn err<T: Traced, E>(error: E) -> Outcome<T, E> {
    Outcome { is_ok: Bool::known(false), value: undefined(), error }
}

impl<T: Traceable, E: Traceable> Traceable for Result<T, E> {
    type Twin = Outcome<T::Twin, E::Twin>;
    const WORDS: usize = 1 + T::WORDS + E::WORDS;

    fn encode(&self, sink: &mut Sink) {
        self.is_ok().encode(sink);
        encode_member(self.as_ref().ok(), sink);
        encode_member(self.as_ref().err(), sink);
    }

    fn decode(source: &mut Source) -> Self {
        let is_ok = bool::decode(source);
        let value = decode_member(is_ok, source);
        let error = decode_member(!is_ok, source);
        value.ok_or_else(|| error.expect("one of the two is read"))
    }
}

impl<T: Traced, E: Traced> Traced for Outcome<T, E> {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        self.is_ok.visit(visitor);
        self.value.visit(visitor);
        self.error.visit(visitor);
    }

    fn build(factory: &mut Factory) -> Self {
        let is_ok = factory.part(&"is_ok");
        Self { is_ok, value: T::build(factory), error: factory.part(&"error") }
    }
}

impl<T: Place, E: Place> Place for Outcome<T, E> {}

impl<T: Equal, E: Equal> Equal for Outcome<T, E> {
    fn equals(&self, other: &Self) -> Bool {
        self.ok().equals(&other.ok()) & self.err().equals(&other.err())
    }
}

impl<T: Traced, E: Traced> Outcome<T, E> {
    pub fn is_ok(&self) -> Bool {
        self.is_ok
    }

    pub fn is_err(&self) -> Bool {
        !self.is_ok
    }

    pub fn is_ok_and(self, test: impl FnOnce(T) -> Bool) -> Bool {
        self.ok().is_some_and(test)
    }

    pub fn ok(self) -> Maybe<T> {
        self.is_ok.then_some(self.value)
    }

    pub fn err(self) -> Maybe<E> {
        self.is_err().then_some(self.error)
    }

    pub fn unwrap(self) -> T {
        self.expect("called `Result::unwrap()` on an `Err` value")
    }

    pub fn expect(self, message: &str) -> T {
        require(self.is_ok, message);
        self.value
    }

    pub fn unwrap_or(self, default: T) -> T {
        self.ok().unwrap_or(default)
    }

    pub fn unwrap_or_else(self, default: impl FnOnce(E) -> T) -> T {
        choose(self.is_ok, || self.value, || default(self.error))
    }

    pub fn map<U: Traced>(self, function: impl FnOnce(T) -> U) -> Outcome<U, E> {
        self.ok().map(function).ok_or(self.error)
    }

    pub fn map_or<U: Traced>(self, default: U, function: impl FnOnce(T) -> U) -> U {
        self.ok().map_or(default, function)
    }

    pub fn map_err<F: Traced>(self, function: impl FnOnce(E) -> F) -> Outcome<T, F> {
        self.ok().ok_or_else(|| function(self.error))
    }

    pub fn and_then<U: Traced>(self, function: impl FnOnce(T) -> Outcome<U, E>) -> Outcome<U, E> {
        self.ok().map_or(err(self.error), function)
    }

    pub fn or_else<F: Traced>(self, function: impl FnOnce(E) -> Outcome<T, F>) -> Outcome<T, F> {
        self.err().map_or(ok(self.value), function)
    }

    /// For `?`: whether to go on, with what, and what to return if not.
    pub fn traced_try(self) -> (Bool, T, Failed<E>) {
        (self.is_ok, self.value, Failed(self.error))
    }
}

impl<T: Traced> Maybe<T> {
    pub fn ok_or<E>(self, error: E) -> Outcome<T, E> {
        Outcome { is_ok: self.is_some, value: self.value, error }
    }

    pub fn ok_or_else<E: Traced>(self, error: impl FnOnce() -> E) -> Outcome<T, E> {
        self.ok_or(choose(self.is_some, undefined, error))
    }

    pub fn traced_try(self) -> (Bool, T, Missing) {
        (self.is_some, self.value, Missing)
    }
}

/// The `Err` that `?` returns.
pub struct Failed<E>(E);

/// The `None` that `?` returns.
pub struct Missing;

impl<E> Failed<E> {
    pub fn returned<T: Traced, F: From<E>>(self) -> Outcome<T, F> {
        err(self.0.into())
    }
}

impl Missing {
    pub fn returned<T: Traced>(self) -> Maybe<T> {
        none()
    }
}
