//! How a message prints a value, from the words that a kernel hands back for it.

use std::fmt::{self, Formatter};
use std::iter::Peekable;
use std::slice::Iter;

use super::cue::Cue;
use super::traceable::Kind;

/// An argument of a message, as the refused point had it. One of several items prints as their list.
pub struct Shown(Vec<Item>);

enum Item {
    Number(Kind, u64),
    Text(String),
    /// A variant, with its members.
    Variant(&'static str, Vec<Item>),
    /// Whatever the kernel has not handed back.
    Rest,
}

/// Reads the items of a value. There may be words for only the first of its leaves.
struct Reader<'a> {
    cues: Peekable<Iter<'a, Cue>>,
    words: Iter<'a, u64>,
    texts: &'a [String],
}

impl Reader<'_> {
    /// The items up to the end of the value, or of the variant that is being read.
    fn items(&mut self) -> Vec<Item> {
        let mut items = Vec::new();
        while let Some(cue) = self.cues.next_if(|cue| !matches!(cue, Cue::Variant(..) | Cue::End)) {
            let item = match *cue {
                Cue::Leaf(kind) => self.words.next().map(|&word| Item::Number(kind, word)),
                Cue::Text => self.text(),
                Cue::Ordering => self.ordering(),
                _ => self.variant(),
            };
            if item.is_some() || !matches!(items.last(), Some(Item::Rest)) {
                items.push(item.unwrap_or(Item::Rest));
            }
        }
        items
    }

    /// The word of the leaf that a cue has announced.
    fn word(&mut self) -> Option<u64> {
        self.cues.next();
        self.words.next().copied()
    }

    fn text(&mut self) -> Option<Item> {
        let index = (self.word()? as usize).checked_sub(1)?;
        self.texts.get(index).cloned().map(Item::Text)
    }

    fn ordering(&mut self) -> Option<Item> {
        let name = match self.word().zip(self.word())? {
            (0, 0) => "Equal",
            (0, _) => "Greater",
            _ => "Less",
        };
        Some(Item::Variant(name, Vec::new()))
    }

    fn variant(&mut self) -> Option<Item> {
        let tag = self.word();
        let mut active = None;
        while let Some(&Cue::Variant(number, name)) = self.cues.next() {
            let members = self.items();
            if tag == Some(number as u64) {
                active = Some(Item::Variant(name, members));
            }
        }
        active
    }
}

/// How one of the formatting traits prints a number and a text.
struct Style {
    number: fn(Kind, u64, &mut Formatter<'_>) -> fmt::Result,
    text: fn(&str, &mut Formatter<'_>) -> fmt::Result,
}

impl Style {
    fn item(&self, item: &Item, f: &mut Formatter<'_>) -> fmt::Result {
        match item {
            &Item::Number(kind, word) => (self.number)(kind, word, f),
            Item::Text(text) => (self.text)(text, f),
            Item::Variant(name, members) if members.is_empty() => f.write_str(name),
            Item::Variant(name, members) => {
                f.write_str(name)?;
                self.list(["(", ")"], members, f)
            }
            Item::Rest => f.write_str(".."),
        }
    }

    fn list(&self, [open, close]: [&str; 2], items: &[Item], f: &mut Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        f.write_str(open)?;
        for item in items {
            f.write_str(std::mem::replace(&mut separator, ", "))?;
            self.item(item, f)?;
        }
        f.write_str(close)
    }
}

impl Shown {
    /// `texts` are those of the trace, in the order of their numbers.
    pub(super) fn new(cues: &[Cue], words: &[u64], texts: &[String]) -> Self {
        Self(Reader { cues: cues.iter().peekable(), words: words.iter(), texts }.items())
    }

    /// The argument as a width or a precision, within what `format!` takes.
    pub fn count(&self) -> usize {
        match self.0[..] {
            [Item::Number(_, word)] => word.min(u64::from(u16::MAX) - 1) as usize,
            _ => 0,
        }
    }

    fn write(&self, style: &Style, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.0[..] {
            [item] if !matches!(item, Item::Rest) => style.item(item, f),
            items => style.list(["[", "]"], items, f),
        }
    }
}

/// Implements formatting traits, each with the ones that it uses for a float, and for a bool or a text. Where those
/// differ, rustc has already refused the user's format for such a value.
macro_rules! formats {
    ($($Trait:ident: $Float:ident $Other:ident,)*) => {$(
        impl fmt::$Trait for Shown {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                let style = Style {
                    number: |kind, word, f| match kind {
                        Kind::Float => fmt::$Float::fmt(&f64::from_bits(word), f),
                        Kind::Bool => fmt::$Other::fmt(&(word != 0), f),
                        Kind::Int { signed: false, .. } => fmt::$Trait::fmt(&word, f),
                        Kind::Int { bits: 8, .. } => fmt::$Trait::fmt(&(word as i8), f),
                        Kind::Int { bits: 16, .. } => fmt::$Trait::fmt(&(word as i16), f),
                        Kind::Int { bits: 32, .. } => fmt::$Trait::fmt(&(word as i32), f),
                        _ => fmt::$Trait::fmt(&(word as i64), f),
                    },
                    text: fmt::$Other::fmt,
                };
                self.write(&style, f)
            }
        }
    )*};
}

formats! {
    Display: Display Display,
    Debug: Debug Debug,
    LowerExp: LowerExp Display,
    UpperExp: UpperExp Display,
    LowerHex: Display Display,
    UpperHex: Display Display,
    Octal: Display Display,
    Binary: Display Display,
}
