//! What a QFunction can hold but not read: text, and members that exist only on the host.
//!
//! The twin of a text is its number among those that the trace has met, so that an `Err` can carry it to
//! the top. The text in a parameter stays on the host, and has the number 0.

use std::cell::RefCell;
use std::marker::PhantomData;

use super::integer::{Int, int};
use crate::trace::cue::Cue;
use crate::trace::traceable::{Factory, Place, Traceable, Traced};
use crate::trace::tracer::Leaf;
use crate::trace::words::{Sink, Source};

thread_local! {
    /// The texts of the running trace, if there is one.
    static TEXTS: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Runs a trace, whose texts are numbered from 1.
pub(crate) fn with_texts<R>(trace: impl FnOnce() -> R) -> R {
    let outer = TEXTS.replace(Some(Vec::new()));
    let result = trace();
    TEXTS.set(outer);
    result
}

/// The texts that the trace has met, in the order of their numbers.
pub(crate) fn texts() -> Vec<String> {
    TEXTS.with_borrow(|texts| texts.clone().unwrap_or_default())
}

fn number(text: &str) -> usize {
    TEXTS.with_borrow_mut(|texts| match texts {
        Some(texts) if !text.is_empty() => {
            let known = texts.iter().position(|known| known == text);
            1 + known.unwrap_or_else(|| {
                texts.push(text.into());
                texts.len() - 1
            })
        }
        _ => 0,
    })
}

/// The twin of `String` and of `&str`.
pub struct Text<T>(Int<usize>, PhantomData<T>);

impl<T> Copy for Text<T> {}

impl<T> Clone for Text<T> {
    fn clone(&self) -> Self {
        *self
    }
}

/// A string literal.
pub fn text(literal: &str) -> Text<&'static str> {
    Text(int(number(literal)), PhantomData)
}

#[allow(clippy::wrong_self_convention, reason = "these are the names of the originals")]
impl<T> Text<T> {
    pub fn to_string(&self) -> Text<String> {
        Text(self.0, PhantomData)
    }

    pub fn to_owned(&self) -> Text<String> {
        self.to_string()
    }

    pub fn as_str(&self) -> Text<&'static str> {
        Text(self.0, PhantomData)
    }
}

impl From<Text<&'static str>> for Text<String> {
    fn from(text: Text<&'static str>) -> Self {
        text.to_string()
    }
}

macro_rules! texts {
    ($($T:ty),*) => {$(
        impl Traceable for $T {
            type Twin = Text<$T>;
            const WORDS: usize = 1;

            fn encode(&self, sink: &mut Sink) {
                number(self).encode(sink);
            }

            fn decode(source: &mut Source) -> Self {
                source.skip(1);
                Self::default()
            }
        }
    )*};
}

texts!(String, &'static str);

impl<T> Traced for Text<T> {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        self.0.visit(visitor);
    }

    fn build(factory: &mut Factory) -> Self {
        factory.cue(Cue::Text);
        Self(Int::build(factory), PhantomData)
    }
}

impl<T> Place for Text<T> {}

/// The type of a member that stays on the host.
#[diagnostic::on_unimplemented(
    message = "a member that a QFunction skips must have a default, and `{Self}` has none",
    label = "an operator's copy of the parameter holds the default here",
    note = "implement `Default` for it, or wrap it in an `Option`"
)]
pub trait Skipped {
    fn blank() -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Default> Skipped for T {
    fn blank() -> Self {
        T::default()
    }
}

/// The twin of a member that is marked `#[qfunction(skip)]`.
#[derive(Clone, Copy)]
pub struct SkippedMember;

impl Traced for SkippedMember {
    fn visit(&self, _: &mut dyn FnMut(&Leaf)) {}

    fn build(_: &mut Factory) -> Self {
        Self
    }
}
