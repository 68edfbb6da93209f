//! An iterator in a variable, from which `next` takes one item at a time.
//!
//! Other sequences keep no position. So where `it.next()` follows `let mut it`, the macro makes the variable a
//! [`Cursor`]. It knows no types, so [`Stepped`] leaves any other value as it is.

use std::mem::ManuallyDrop;

use super::{Adapter, Extent, Pass, Sequence, give_up};
use crate::trace::traceable::{Traced, assign, keep};
use crate::trace::twin::compare::Bool;
use crate::trace::twin::integer::{Int, int};
use crate::trace::twin::option::{Maybe, some};

/// Any sequence but a cursor, whose own `next` this one would hide.
pub trait Fresh: Sequence {
    fn next(self) -> Maybe<Self::Item>
    where
        Self::Item: Traced,
    {
        self.find_map(some)
    }
}

/// The value of such a `let`.
pub struct Stepped<T>(pub T);

impl<S: Sequence> Stepped<S> {
    pub fn traced_start(self) -> Cursor<S> {
        Cursor { source: ManuallyDrop::new(self.0), position: int(0) }
    }
}

pub trait StartOther<T> {
    fn traced_start(self) -> T;
}

impl<T> StartOther<T> for Stepped<T> {
    fn traced_start(self) -> T {
        self.0
    }
}

/// What is left of a sequence.
pub struct Cursor<S> {
    /// With no destructor to run, its closures' borrows end at its last use, as the original's do.
    source: ManuallyDrop<S>,
    /// The first slot that has not been used.
    position: Int<usize>,
}

impl<S: Sequence> Sequence for Cursor<S> {
    type Item = S::Item;

    fn extent(&self) -> Extent {
        let whole = self.source.extent();
        let items = whole.items.saturating_sub(self.position);
        Extent { len: whole.len - self.position, items, ..whole }
    }

    fn at(&mut self, index: Int<usize>, pass: &mut Pass) -> Option<S::Item> {
        self.source.at(self.position + index, pass)
    }
}

impl<S: Sequence<Item: Traced>> Cursor<S> {
    #[allow(clippy::should_implement_trait)]
    pub fn next(&mut self) -> Maybe<S::Item> {
        let extent = self.extent();
        if !extent.has_gaps {
            let item = self.first(false);
            assign(self.position + extent.len.min(int(1)), &mut self.position);
            return item;
        }
        let found = Adapter::new(extent, |index, pass| Some((index, self.at(index, pass)?))).next();
        let used = found.map_or(extent.len, |(index, _)| index + int(1));
        assign(self.position + used, &mut self.position);
        found.map(|(_, item)| item)
    }

    pub fn peek(&mut self) -> Maybe<&S::Item> {
        let item = self.preview();
        item.is_some.then_some(&*keep(item.value))
    }

    pub fn next_if(&mut self, test: impl FnOnce(&S::Item) -> Bool) -> Maybe<S::Item> {
        let item = self.preview().filter(test);
        assign(self.position + Int::from(item.is_some), &mut self.position);
        item
    }

    /// The item in the first slot, which stays where it is.
    fn first(&mut self, is_sealed: bool) -> Maybe<S::Item> {
        let extent = self.extent().resized(|len| len.min(int(1)));
        Adapter::new(extent, |index, pass| pass.fill(self, index, is_sealed)).next()
    }

    /// The next item. It will be made again when it is taken, so nothing may count it.
    fn preview(&mut self) -> Maybe<S::Item> {
        if self.extent().has_gaps {
            give_up("it peeks into an iterator that drops items; keep the last item in a variable");
        }
        self.first(true)
    }
}
