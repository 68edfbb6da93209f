//! The twins of ranges and iterators.
//!
//! Each has a number of slots and can fill any of them, so that a loop over it needs only a counter.
//! A filter leaves a slot empty, as `continue` does. The adapters after it then count the items.

mod cursor;
mod joined;
mod pass;
mod range;
mod sources;
mod total;

use std::ops::{Add, Mul};

pub use cursor::{Fresh, StartOther, Stepped};
pub(crate) use pass::give_up;
pub use pass::{Adapter, Extent, Pass};
pub use range::{Range, range, range_from, range_inclusive};
pub use sources::{Borrows, IntoSequence, Iter, once, repeat, repeat_n, sequence, successors, zip};
pub use total::Total;

use super::compare::{Bool, Ordered, eq, ge, lt, ne};
use super::integer::{Int, int};
use super::option::{Maybe, choose, none, some};
use super::order::{Order, compare};
use pass::{overwrite, stateless, tick};
use sources::Item;

use super::result::Attempt;
use crate::trace::flow::{Join, require};
use crate::trace::repeat::{Counter, for_each};
use crate::trace::traceable::{Place, Traced, assign, from_leaves, leaves};

#[allow(clippy::len_without_is_empty)]
pub trait Sequence: Sized {
    type Item;

    fn extent(&self) -> Extent;

    /// The item in slot `index`, which is in range, unless every path has left the pass.
    fn at(&mut self, index: Int<usize>, pass: &mut Pass) -> Option<Self::Item>;

    /// The number of items. Rust has this method only where it is known beforehand.
    #[allow(clippy::misnamed_getters, reason = "it has the original's name")]
    fn len(&self) -> Int<usize> {
        self.extent().items
    }

    fn traced_slots(&self) -> Int<usize> {
        self.extent().len
    }

    fn counter(&self) -> Counter {
        self.extent().counter
    }

    fn map<U, F: FnMut(Self::Item) -> U>(mut self, mut function: F) -> impl Fresh<Item = U> {
        Adapter::new(self.extent().with_closure(), move |i, pass| Some(function(self.at(i, pass)?)))
    }

    fn enumerate(mut self) -> impl Fresh<Item = (Int<usize>, Self::Item)> {
        let extent = self.extent();
        let mut count = int(0);
        Adapter::new(extent, move |i, pass| {
            let item = self.at(i, pass)?;
            Some((if extent.has_gaps { tick(&mut count) } else { i }, item))
        })
    }

    fn zip<S: IntoSequence>(self, other: S) -> impl Fresh<Item = (Self::Item, Item<S>)> {
        joined::zip(self, other.into_iter())
    }

    fn chain<S>(self, other: S) -> impl Fresh<Item = Self::Item>
    where
        S: IntoSequence<Sequence: Sequence<Item = Self::Item>>,
        Self::Item: Traced,
    {
        joined::chain(self, other.into_iter())
    }

    fn flatten(self) -> impl Fresh<Item = Item<Self::Item>>
    where
        Self::Item: IntoSequence,
    {
        joined::flatten(self)
    }

    fn flat_map<S: IntoSequence, F: FnMut(Self::Item) -> S>(
        self,
        function: F,
    ) -> impl Fresh<Item = Item<S>> {
        joined::flatten(self.map(function))
    }

    fn rev(mut self) -> impl Fresh<Item = Self::Item> {
        let extent = self.extent();
        if extent.is_cut {
            give_up(
                "it reverses a run-time part of an `iter_mut()`; loop over the indices instead",
            );
        }
        Adapter::new(extent, move |i, pass| self.at(extent.len - int(1) - i, &mut pass.reversed()))
    }

    fn skip(self, count: Int<usize>) -> impl Fresh<Item = Self::Item> {
        let extent = self.extent();
        let mut source = stateless(self);
        let mut seen = int(0);
        let rest = extent.resized(|len| len.saturating_sub(count));
        // The closures run even if no item is left, and need a slot to run in.
        let skips_all = extent.has_closure && !extent.has_gaps && rest.len.known() == Some(0);
        let rest = if skips_all { Extent { len: int(1), ..rest.with_gaps() } } else { rest };
        Adapter::new(rest, move |i, pass| {
            if skips_all {
                pass.step_over(extent.len, extent.len, &mut |i, pass| _ = source.at(i, pass));
                pass.keep(Bool::known(false))?;
            }
            if !extent.has_gaps {
                if extent.has_closure {
                    let skipped = eq(i, int(0)).select(count, int(0));
                    pass.step_over(skipped, count, &mut |i, pass| _ = source.at(i, pass));
                }
                return source.at(i + count, pass);
            }
            let item = source.at(i, pass)?;
            pass.keep(ge(tick(&mut seen), count)).map(|()| item)
        })
    }

    fn take(mut self, count: Int<usize>) -> impl Fresh<Item = Self::Item> {
        let extent = self.extent().ending_after(count);
        let mut seen = int(0);
        Adapter::new(extent.resized(|len| len.min(count)), move |i, pass| {
            if !extent.has_gaps {
                return pass.fill(&mut self, i, extent.has_closure && pass.is_reversed());
            }
            pass.proceed(lt(seen, count))?;
            self.at(i, pass).inspect(|_| _ = tick(&mut seen))
        })
    }

    fn step_by(self, step: Int<usize>) -> impl Fresh<Item = Self::Item> {
        require(ne(step, int(0)), "assertion failed: step != 0");
        let extent = self.extent();
        let mut source = stateless(self);
        let mut seen = int(0);
        Adapter::new(extent.resized(|len| len.div_ceil(step)), move |i, pass| {
            if !extent.has_gaps {
                if extent.has_closure {
                    let skipped = eq(i, int(0)).select(int(0), step - int(1));
                    pass.step_over(skipped, i * step, &mut |i, pass| _ = source.at(i, pass));
                }
                return source.at(i * step, pass);
            }
            let item = source.at(i, pass)?;
            pass.keep(eq(tick(&mut seen) % step, int(0))).map(|()| item)
        })
    }

    fn cycle(self) -> impl Fresh<Item = Self::Item> {
        let extent = self.extent();
        let mut source = stateless(self);
        let len = extent.len;
        if extent.has_gaps {
            give_up("it cycles an iterator that drops items; cycle first, and filter afterwards");
        }
        let extent = extent.resized(|len| eq(len, int(0)).select(len, int(usize::MAX)));
        Adapter::new(extent, move |i, pass| source.at(i % len.max(int(1)), pass))
    }

    fn filter<F: FnMut(&Self::Item) -> Bool>(self, mut test: F) -> impl Fresh<Item = Self::Item> {
        self.filter_map(move |item| test(&item).then_some(item))
    }

    fn filter_map<U, F: FnMut(Self::Item) -> Maybe<U>>(
        mut self,
        mut function: F,
    ) -> impl Fresh<Item = U> {
        Adapter::new(self.extent().indexing().with_gaps(), move |i, pass| {
            let found = function(self.at(i, pass)?);
            pass.keep(found.is_some).map(|()| found.value)
        })
    }

    fn take_while<F: FnMut(&Self::Item) -> Bool>(
        self,
        mut test: F,
    ) -> impl Fresh<Item = Self::Item> {
        self.map_while(move |item| test(&item).then_some(item))
    }

    fn map_while<U, F: FnMut(Self::Item) -> Maybe<U>>(
        mut self,
        mut function: F,
    ) -> impl Fresh<Item = U> {
        Adapter::new(self.extent().indexing().with_gaps(), move |i, pass| {
            let found = function(self.at(i, pass)?);
            pass.proceed(found.is_some).map(|()| found.value)
        })
    }

    fn skip_while<F: FnMut(&Self::Item) -> Bool>(
        self,
        mut test: F,
    ) -> impl Fresh<Item = Self::Item> {
        let mut is_skipping = Bool::known(true);
        self.filter(move |item| {
            assign(choose(is_skipping, || test(item), || Bool::known(false)), &mut is_skipping);
            !is_skipping
        })
    }

    fn scan<T, U, F: FnMut(&mut T, Self::Item) -> Maybe<U>>(
        self,
        mut state: T,
        mut function: F,
    ) -> impl Fresh<Item = U> {
        self.map_while(move |item| function(&mut state, item))
    }

    fn copied<'a, T: Copy + 'a>(mut self) -> impl Fresh<Item = T>
    where
        Self: Sequence<Item = &'a T>,
    {
        Adapter::new(self.extent(), move |i, pass| self.at(i, pass).copied())
    }

    fn cloned<'a, T: Copy + 'a>(self) -> impl Fresh<Item = T>
    where
        Self: Sequence<Item = &'a T>,
    {
        self.copied()
    }

    /// Its methods are those of a cursor.
    fn peekable(self) -> Self {
        self
    }

    fn for_each(self, mut function: impl FnMut(Self::Item)) {
        for_each(self, |item, _| function(item));
    }

    fn fold<T: Place>(self, mut total: T, mut function: impl FnMut(T, Self::Item) -> T) -> T {
        for_each(self, |item, _| assign(function(total, item), &mut total));
        total
    }

    fn try_fold<T, R: Attempt<T>>(
        self,
        first: T,
        mut function: impl FnMut(T, Self::Item) -> R,
    ) -> R {
        let mut total = R::success(first);
        for_each(self, |item, repeat| {
            assign(function(total.traced_value().value, item), &mut total);
            repeat.proceed(total.traced_value().is_some);
        });
        total
    }

    fn try_for_each<R: Attempt<()>>(self, mut function: impl FnMut(Self::Item) -> R) -> R {
        self.try_fold((), |(), item| function(item))
    }

    fn sum<T: Total + Add<Self::Item, Output = T>>(self) -> T {
        self.fold(T::empty_sum(), Add::add)
    }

    fn product<T: Total + Mul<Self::Item, Output = T>>(self) -> T {
        self.fold(T::empty_product(), Mul::mul)
    }

    fn count(self) -> Int<usize> {
        self.fold(int(0), |count, _| count + int(1))
    }

    fn position(self, mut test: impl FnMut(Self::Item) -> Bool) -> Maybe<Int<usize>> {
        let mut found = none();
        for_each(self.enumerate(), |(index, item), repeat| {
            let is_it = test(item);
            assign(is_it.select(some(index), found), &mut found);
            repeat.proceed(!is_it);
        });
        found
    }

    fn any(self, test: impl FnMut(Self::Item) -> Bool) -> Bool {
        self.position(test).is_some
    }

    fn all(self, mut test: impl FnMut(Self::Item) -> Bool) -> Bool {
        !self.any(|item| !test(item))
    }

    fn find(self, mut test: impl FnMut(&Self::Item) -> Bool) -> Maybe<Self::Item>
    where
        Self::Item: Traced,
    {
        self.find_map(|item| test(&item).then_some(item))
    }

    fn find_map<U: Traced>(self, mut function: impl FnMut(Self::Item) -> Maybe<U>) -> Maybe<U> {
        let result = Join::new();
        result.set(none());
        for_each(self, |item, repeat| {
            let found = function(item);
            let is_some = found.is_some;
            result.set(found);
            repeat.proceed(!is_some);
        });
        result.get()
    }

    fn reduce(
        self,
        mut function: impl FnMut(Self::Item, Self::Item) -> Self::Item,
    ) -> Maybe<Self::Item>
    where
        Self::Item: Traced,
    {
        let mut result = leaves(&none::<Self::Item>());
        for_each(self, |item, _| {
            let so_far: Maybe<Self::Item> = from_leaves(&result);
            let next = choose(so_far.is_some, || function(so_far.value, item), || item);
            overwrite(&mut result, leaves(&some(next)));
        });
        from_leaves(&result)
    }

    fn min_by(self, mut order: impl FnMut(&Self::Item, &Self::Item) -> Order) -> Maybe<Self::Item>
    where
        Self::Item: Traced,
    {
        self.reduce(|least, item| order(&least, &item).is_gt().select(item, least))
    }

    fn max_by(self, mut order: impl FnMut(&Self::Item, &Self::Item) -> Order) -> Maybe<Self::Item>
    where
        Self::Item: Traced,
    {
        self.reduce(|most, item| order(&most, &item).is_gt().select(most, item))
    }

    fn min(self) -> Maybe<Self::Item>
    where
        Self::Item: Ordered,
    {
        self.min_by(|&a, &b| compare(a, b))
    }

    fn max(self) -> Maybe<Self::Item>
    where
        Self::Item: Ordered,
    {
        self.max_by(|&a, &b| compare(a, b))
    }
}
