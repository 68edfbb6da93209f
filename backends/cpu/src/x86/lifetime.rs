//! How loops stretch the time for which a value must be kept.

use crate::program::{Op, Scope};

/// Follows a walk through a list of operations.
pub(super) struct Scopes {
    /// For the position of each beginning, that of its end.
    ends: Vec<usize>,
    /// The beginnings of the loops that are open, outermost first.
    loops: Vec<usize>,
}

impl Scopes {
    pub fn new(ops: impl ExactSizeIterator<Item = Option<Op>>) -> Self {
        let mut ends = vec![0; ops.len()];
        let mut open = Vec::new();
        for (position, op) in ops.enumerate() {
            match op {
                Some(Op::Begin(_)) => open.push(position),
                Some(Op::End(_)) => ends[open.pop().expect("scopes nest")] = position,
                _ => {}
            }
        }
        Self { ends, loops: Vec::new() }
    }

    pub fn end_of(&self, begin: usize) -> usize {
        self.ends[begin]
    }

    /// Moves past an operation.
    pub fn pass(&mut self, position: usize, op: Op) {
        match op {
            Op::Begin(Scope::Repeat(..) | Scope::While) => self.loops.push(position),
            Op::End(Scope::Repeat(..) | Scope::While) => drop(self.loops.pop()),
            _ => {}
        }
    }

    /// Until when something that was defined at `definition` must be kept, if it is used at `position`.
    pub fn needed_until(&self, definition: usize, position: usize) -> usize {
        self.loops
            .iter()
            .find(|&&begin| begin > definition)
            .map_or(position, |&begin| self.ends[begin])
    }
}
