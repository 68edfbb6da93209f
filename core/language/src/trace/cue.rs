//! What a value says of itself as it is built, so that a message can print it.

use super::traceable::Kind;

/// The most numbers of one value that are shown.
pub(super) const MOST_NUMBERS: usize = 16;

/// One step in the description of a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Cue {
    Leaf(Kind),
    /// The next leaf is the number of a text.
    Text,
    /// The next two are the flags of an `Ordering`.
    Ordering,
    /// The next says which of the variants that follow is the value's.
    Tag,
    /// The members of the variant with this tag and name come next.
    Variant(i64, &'static str),
    /// The last variant is over.
    End,
}
