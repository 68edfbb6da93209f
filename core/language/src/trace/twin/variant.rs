//! What the twins of enums with data share. Such a twin holds the number of its variant and the members
//! of every variant; those of the others mean nothing.

use super::compare::{Bool, eq};
use super::integer::{Int, int};
use crate::trace::traceable::Traceable;
use crate::trace::tracer::{Leaf, with};
use crate::trace::words::{Sink, Source};

/// The number of a variant, counted from 0.
pub type Tag = Int<usize>;

/// Whether `tag` is that of variant number `index`.
pub fn is_variant(tag: Tag, index: usize) -> Bool {
    eq(tag, int(index))
}

/// Whether a value has the variant of a constant in a pattern. `with_data` lists those that hold any.
pub fn has_variant_of(tag: Tag, constant: Tag, with_data: &[usize]) -> Bool {
    if constant.known().is_some_and(|index| with_data.contains(&index)) {
        with(|tracer| tracer.give_up("a pattern is a constant that holds data; compare with `==`"));
    }
    eq(tag, constant)
}

/// `==` for an enum with no data. Its `PartialEq`, derived or not, is asked on the host about each pair of `variants`.
pub fn variants_equal<T: Traceable + PartialEq>(variants: &[T], a: Leaf, b: Leaf) -> Bool {
    let [a, b] = [a, b].map(Int::<i64>::new);
    let mut is_equal = eq(a, b);
    for (left, &(i, _)) in variants.iter().zip(T::VARIANTS) {
        for (right, &(j, _)) in variants.iter().zip(T::VARIANTS) {
            if (left == right) != (i == j) {
                is_equal ^= eq(a, int(i)) & eq(b, int(j));
            }
        }
    }
    is_equal
}

/// Writes a member, or zeros if it belongs to another variant.
pub fn encode_member<T: Traceable>(member: Option<&T>, sink: &mut Sink) {
    match member {
        Some(member) => member.encode(sink),
        None => {
            for _ in 0..T::WORDS {
                sink.word(0);
            }
        }
    }
}

/// Reads a member, or passes over it if it belongs to another variant.
pub fn decode_member<T: Traceable>(is_present: bool, source: &mut Source) -> Option<T> {
    if !is_present {
        source.skip(T::WORDS);
    }
    is_present.then(|| T::decode(source))
}

/// The twin of an enum, or a reference to one, as a pattern sees it.
pub struct Variants<T>(pub T);

/// A variant, by the hash of its name.
#[diagnostic::on_unimplemented(
    message = "a QFunction finds a variant by its own name",
    label = "write `Enum::Variant` here, and not an alias of the variant"
)]
pub trait Variant<const NAME: u64> {
    /// Its members, or references to them.
    type Members;

    fn members(self) -> (Bool, Self::Members);
}

impl<T> Variants<T> {
    /// Whether the value has this variant, and its members if so.
    pub fn traced_variant<const NAME: u64>(self) -> (Bool, T::Members)
    where
        T: Variant<NAME>,
    {
        self.0.members()
    }
}

/// What patterns ask of any value.
pub trait Subject: Sized {
    /// A struct has one variant, whatever a pattern calls it.
    fn traced_variant<const NAME: u64>(self) -> (Bool, Self) {
        (Bool::known(true), self)
    }

    /// The value itself. A method call borrows a `&mut` anew, where a `let` would move it.
    fn traced_reborrow(self) -> Self {
        self
    }

    /// Whether it matches a constant in a pattern.
    fn traced_matches(self, constant: Self) -> Bool
    where
        Self: super::compare::Equal,
    {
        eq(self, constant)
    }
}

impl<T> Subject for T {}
