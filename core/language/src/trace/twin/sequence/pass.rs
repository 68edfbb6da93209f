//! What adapters are made from: the slots of a sequence, and the ways out of one pass of a loop over it.

use super::{Fresh, Sequence, range};
use crate::trace::flow::Branch;
use crate::trace::repeat::{Counter, Loop, for_each};
use crate::trace::seal::sealed;
use crate::trace::traceable::{Leaves, assign, replace};
use crate::trace::tracer::with;
use crate::trace::twin::compare::Bool;
use crate::trace::twin::integer::{Int, int};

/// What a loop knows of a sequence before it starts.
#[derive(Clone, Copy)]
pub struct Extent {
    /// The number of slots.
    pub(super) len: Int<usize>,
    /// The number of items, where Rust knows it beforehand too.
    pub(super) items: Int<usize>,
    /// What the sequence does with the loop's counter, whatever the body does.
    pub(super) counter: Counter,
    /// Whether a slot may be empty, or depend on those before it.
    pub(super) has_gaps: bool,
    /// Whether filling a slot calls the user's code, which may have effects or fail.
    pub(super) has_closure: bool,
    /// Whether it has gaps that Rust's iterator has not, and so may be reversed there but not here.
    pub(super) is_cut: bool,
}

impl Extent {
    /// With an item in each slot.
    pub(crate) fn full(len: Int<usize>, counter: Counter) -> Self {
        Self { len, items: len, counter, has_gaps: false, has_closure: false, is_cut: false }
    }

    pub(super) fn endless(counter: Counter) -> Self {
        Self::full(int(usize::MAX), counter)
    }

    pub(super) fn with_gaps(self) -> Self {
        Self { has_gaps: true, ..self }
    }

    /// For items that go to a closure, which may index by them.
    pub(super) fn indexing(self) -> Self {
        Self { counter: self.counter.max(Counter::Index), ..self }
    }

    pub(super) fn with_closure(self) -> Self {
        Self { has_closure: true, ..self.indexing() }
    }

    /// With the number of items that `resize` makes of the present one. If there are gaps, the slots stay.
    pub(super) fn resized(self, resize: impl FnOnce(Int<usize>) -> Int<usize>) -> Self {
        let items = resize(self.items);
        Self { len: if self.has_gaps { self.len } else { items }, items, ..self }
    }

    /// For a sequence that is to end after `count` items. Only a known slot can give a `&mut`, so such
    /// slots all stay, and the data says where the loop leaves them.
    pub(super) fn ending_after(self, count: Int<usize>) -> Self {
        let is_fixed =
            self.counter == Counter::Borrow && !self.has_gaps && self.len.known().is_some();
        if is_fixed && count.known().is_none() {
            Self { is_cut: true, ..self.with_gaps() }
        } else {
            self
        }
    }
}

/// One pass of a loop. Its methods give `None` if no path goes on past them.
pub struct Pass<'a> {
    repeat: &'a Loop,
    /// For a sequence that is only part of what the loop runs over, the variable that notes its end.
    has_ended: Option<&'a mut Bool>,
    is_reversed: bool,
}

impl<'a> Pass<'a> {
    pub(crate) fn new(repeat: &'a Loop) -> Self {
        Self { repeat, has_ended: None, is_reversed: false }
    }

    pub(super) fn part<'b>(&'b self, has_ended: &'b mut Bool) -> Pass<'b> {
        Pass { repeat: self.repeat, has_ended: Some(has_ended), is_reversed: self.is_reversed }
    }

    pub(super) fn reversed(&mut self) -> Pass<'_> {
        let has_ended = self.has_ended.as_deref_mut();
        Pass { repeat: self.repeat, has_ended, is_reversed: !self.is_reversed }
    }

    /// Fills a slot of `sequence`. If that `is_sealed`, its closures may write only to their own variables.
    pub(super) fn fill<S: Sequence>(
        &mut self,
        sequence: &mut S,
        index: Int<usize>,
        is_sealed: bool,
    ) -> Option<S::Item> {
        if !is_sealed {
            return sequence.at(index, self);
        }
        let mut item = None;
        sealed(&mut || item = sequence.at(index, self));
        item
    }

    /// Fills the `count` slots before `end` for their effects alone, as Rust does with those that it steps over.
    pub(super) fn step_over(
        &self,
        count: Int<usize>,
        end: Int<usize>,
        fill: &mut dyn FnMut(Int<usize>, &mut Pass),
    ) {
        if !self.is_reversed {
            for_each(range(int(0), count), |step, repeat| {
                fill(end - count + step, &mut Pass::new(repeat))
            });
        }
    }

    pub(super) fn is_reversed(&self) -> bool {
        self.is_reversed
    }

    /// Whether the data has no say in where the enclosing part ends.
    pub(super) fn is_certain(&self) -> bool {
        self.has_ended.as_ref().is_none_or(|has_ended| has_ended.0.known().is_some())
    }

    /// Leaves the slot empty unless `condition` holds.
    pub(super) fn keep(&self, condition: Bool) -> Option<()> {
        let mut branch = Branch::new(!condition);
        if branch.then() {
            self.repeat.skip();
        }
        branch.otherwise();
        branch.end().then_some(())
    }

    /// Ends the sequence unless `condition` holds.
    pub(super) fn proceed(&mut self, condition: Bool) -> Option<()> {
        match &mut self.has_ended {
            Some(has_ended) => {
                assign(!condition, has_ended);
                self.keep(condition)
            }
            None => self.repeat.proceed(condition).then_some(()),
        }
    }
}

/// The sequence whose slots a closure fills.
pub struct Adapter<F> {
    extent: Extent,
    at: F,
}

impl<F> Adapter<F> {
    pub(crate) fn new<T>(extent: Extent, at: F) -> Self
    where
        F: FnMut(Int<usize>, &mut Pass) -> Option<T>,
    {
        Self { extent, at }
    }
}

impl<T, F: FnMut(Int<usize>, &mut Pass) -> Option<T>> Sequence for Adapter<F> {
    type Item = T;

    fn extent(&self) -> Extent {
        self.extent
    }

    fn at(&mut self, index: Int<usize>, pass: &mut Pass) -> Option<T> {
        (self.at)(index, pass)
    }
}

impl<T, F: FnMut(Int<usize>, &mut Pass) -> Option<T>> Fresh for Adapter<F> {}

/// The same sequence, for an adapter that does not run its closures just as Rust's does. They may keep no state.
pub(super) fn stateless<S: Sequence>(mut sequence: S) -> impl Sequence<Item = S::Item> {
    let extent = sequence.extent();
    Adapter::new(extent, move |index, pass| {
        pass.fill(&mut sequence, index, extent.has_closure && !extent.has_gaps)
    })
}

/// Counts an item, and gives the number of those before it.
pub(super) fn tick(count: &mut Int<usize>) -> Int<usize> {
    replace(count, *count + int(1))
}

/// Assigns to a variable that is held as its leaves, and so may be a reference.
pub(super) fn overwrite(variable: &mut Leaves, value: Leaves) {
    with(|tracer| {
        for (place, leaf) in variable.iter_mut().zip(value) {
            let value = tracer.cell(leaf).value;
            *place = tracer.assign(place.address(), *place, value);
        }
    });
}

pub(crate) fn give_up(reason: &str) {
    with(|tracer| tracer.give_up(reason));
}
