//! The members of a user's struct.
//!
//! A member's type is named in many of a twin's items, and rustc would report one that is outside the
//! language at each. So those items go through [`Member`], which every type has, and one other reports it.

use std::marker::PhantomData;

use super::traceable::{Traceable, Traced};
use super::twin::text::SkippedMember;
use super::words::{Sink, Source};

/// Tells whether a type is in the language: rustc prefers the inherent constant, where its bound holds.
pub struct Probe<T>(PhantomData<T>);

impl<T: Traceable> Probe<T> {
    pub const IS_TRACEABLE: bool = true;
}

pub trait Untraceable {
    const IS_TRACEABLE: bool = false;
}

impl<T> Untraceable for Probe<T> {}

/// [`Traceable`], or a stand-in for it in a program that does not compile.
pub trait Member<const IS_TRACEABLE: bool> {
    type Twin: Traced;
    const WORDS: usize;

    fn encode(&self, sink: &mut Sink);

    fn decode(source: &mut Source) -> Self;
}

impl<T: Traceable> Member<true> for T {
    type Twin = T::Twin;
    const WORDS: usize = T::WORDS;

    fn encode(&self, sink: &mut Sink) {
        Traceable::encode(self, sink);
    }

    fn decode(source: &mut Source) -> Self {
        Traceable::decode(source)
    }
}

impl<T> Member<false> for T {
    type Twin = SkippedMember;
    const WORDS: usize = 0;

    fn encode(&self, _: &mut Sink) {}

    fn decode(_: &mut Source) -> Self {
        unreachable!("the member has been refused")
    }
}
