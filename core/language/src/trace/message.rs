//! Failures whose message shows values. A kernel hands back their bits, and the user's own format
//! string is applied to those on the host.

use quadrille_ir::{Failure, Scalar};

use super::cue::{Cue, MOST_NUMBERS};
use super::shown::Shown;
use super::traceable::{Kind, Leaves, Traced};
use super::tracer::with;
use super::twin::compare::Bool;
use super::twin::text::texts;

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
    cues: Vec<Cue>,
    /// Those that the kernel hands back.
    leaves: Leaves,
}

pub fn show<T: Showable>(value: &T) -> Argument {
    let (cues, leaves) = value.traced_shown();
    Argument::new(cues, leaves)
}

impl Argument {
    fn new(cues: Vec<Cue>, mut leaves: Leaves) -> Self {
        // The leaves of a table say where it is, and not what it holds. One of them may come before its block.
        let kinds = cues.iter().filter(|cue| matches!(cue, Cue::Leaf(_)));
        if let Some(block) = kinds.take(leaves.len()).position(|&cue| cue == Cue::Leaf(Kind::Block))
        {
            leaves.truncate(block.saturating_sub(1).max(usize::from(cues[0] == Cue::Tag)));
        }
        leaves.truncate(MOST_NUMBERS);
        Self { cues, leaves }
    }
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
        let mut forms = Vec::new();
        for Argument { cues, leaves } in arguments {
            values.extend(leaves.iter().map(|&leaf| tracer.value(leaf)));
            forms.push((cues.clone(), leaves.len()));
        }
        let texts = texts();
        let write = move |mut words: &[u64]| {
            let mut shown = Vec::new();
            for (cues, count) in &forms {
                shown.push(Shown::new(cues, words.split_off(..*count).unwrap_or_default(), &texts));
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
