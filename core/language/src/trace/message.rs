//! Failures whose message shows values. A kernel hands back their bits, and the user's own format
//! string is applied to those on the host.

use std::fmt::{self, Formatter};

use quadrille_ir::{Failure, Scalar};

use super::traceable::{Kind, Layout, Leaves, Traced, layout, leaves};
use super::tracer::with;
use super::twin::compare::Bool;

/// The most numbers of one value that are shown.
const MOST_NUMBERS: usize = 16;

/// A value that a message can show.
#[diagnostic::on_unimplemented(
    message = "the message of a QFunction's failure cannot show this kind of value",
    label = "not a number, an array, a matrix or a struct",
    note = "show one entry of a slice, or its `len()`"
)]
pub trait Showable: Traced {}

#[diagnostic::do_not_recommend]
impl<T: Traced> Showable for T {}

/// An argument of a message, as the twin has it.
pub struct Argument {
    layout: Layout,
    leaves: Leaves,
}

pub fn show<T: Showable>(value: &T) -> Argument {
    Argument { layout: layout::<T>(""), leaves: leaves(value) }
}

/// `assert!` with a message that `write` makes from the `arguments`. A backend that cannot show them gives `text`.
pub fn require_showing(
    condition: Bool,
    text: &str,
    arguments: &[Argument],
    write: fn(&[Shown]) -> String,
) {
    with(|tracer| {
        let condition = tracer.value(condition.0);
        if tracer.builder.known(condition) == Some(Scalar::Bool(true)) {
            return;
        }
        let mut values = Vec::new();
        let mut blanks = Vec::new();
        for Argument { layout, leaves } in arguments {
            // The leaves of a table say where it is, and not what it holds.
            let has_table = layout.iter().any(|(kind, _)| *kind == Kind::Block);
            let count = if has_table { 0 } else { leaves.len().min(MOST_NUMBERS) };
            values.extend(leaves[..count].iter().map(|&leaf| tracer.value(leaf)));
            let numbers = layout[..count].iter().map(|&(kind, _)| (kind, 0)).collect();
            blanks.push(Shown { numbers, is_whole: count == leaves.len() });
        }
        let write = move |words: &[u64]| {
            let mut shown = blanks.clone();
            let numbers = shown.iter_mut().flat_map(|shown| &mut shown.numbers);
            for ((_, number), &word) in numbers.zip(words) {
                *number = word;
            }
            write(&shown)
        };
        let failure = Failure { function: tracer.function.clone(), message: text.into() };
        let failure = tracer.builder.failure_showing(failure, &values, Box::new(write));
        let zero = tracer.builder.int(0);
        let status = tracer.builder.select(condition, zero, failure);
        tracer.fail_with(status);
    });
}

/// `panic!` with such a message.
pub fn fail_showing(text: &str, arguments: &[Argument], write: fn(&[Shown]) -> String) {
    require_showing(Bool::known(false), text, arguments, write);
    with(|tracer| tracer.flow.is_dead = true);
}

/// An argument of a message, as the refused point had it. One of several numbers prints as their list.
#[derive(Clone)]
pub struct Shown {
    numbers: Vec<(Kind, u64)>,
    is_whole: bool,
}

impl Shown {
    /// The argument as a width or a precision, within what `format!` takes.
    pub fn count(&self) -> usize {
        self.numbers.first().map_or(0, |&(_, word)| word.min(u64::from(u16::MAX) - 1) as usize)
    }

    fn write(
        &self,
        f: &mut Formatter<'_>,
        number: fn(Kind, u64, &mut Formatter<'_>) -> fmt::Result,
    ) -> fmt::Result {
        if let (&[(kind, word)], true) = (&self.numbers[..], self.is_whole) {
            return number(kind, word, f);
        }
        let mut separator = "";
        f.write_str("[")?;
        for &(kind, word) in &self.numbers {
            f.write_str(std::mem::replace(&mut separator, ", "))?;
            number(kind, word, f)?;
        }
        if self.is_whole { f.write_str("]") } else { write!(f, "{separator}..]") }
    }
}

/// Implements formatting traits, each with the ones that it uses for a float and for a bool. Where those
/// differ, rustc has already refused the user's format for such a value.
macro_rules! formats {
    ($($Trait:ident: $Float:ident $Bool:ident,)*) => {$(
        impl fmt::$Trait for Shown {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                self.write(f, |kind, word, f| match kind {
                    Kind::Float => fmt::$Float::fmt(&f64::from_bits(word), f),
                    Kind::Bool => fmt::$Bool::fmt(&(word != 0), f),
                    Kind::Int { signed: false, .. } => fmt::$Trait::fmt(&word, f),
                    Kind::Int { bits: 8, .. } => fmt::$Trait::fmt(&(word as i8), f),
                    Kind::Int { bits: 16, .. } => fmt::$Trait::fmt(&(word as i16), f),
                    Kind::Int { bits: 32, .. } => fmt::$Trait::fmt(&(word as i32), f),
                    _ => fmt::$Trait::fmt(&(word as i64), f),
                })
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
