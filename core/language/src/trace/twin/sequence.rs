//! The twins of ranges and iterators. Each knows its length and can give any item, so that a loop
//! over it needs only a counter.

use std::ops::{Add, Mul};

use super::array::{Array, Slice};
use super::compare::{Bool, Ordered, ge, le, lt, ne};
use super::integer::{Int, Integer, cast, int};
use super::matrix::{Entry, Matrix};
use super::option::{Maybe, none, some};
use super::real::{Real, real};
use super::table::Table;
use crate::trace::flow::require;
use crate::trace::repeat::{Counter, for_each};
use crate::trace::traceable::{Place, Traced, assign, keep, undefined};
use crate::trace::tracer::with;

#[allow(clippy::len_without_is_empty)]
pub trait Sequence: Sized {
    type Item;

    fn len(&self) -> Int<usize>;

    /// The item at `index`, which is in range.
    fn at(&mut self, index: Int<usize>) -> Self::Item;

    /// What a loop over the sequence does with its counter, whatever its body does.
    fn counter(&self) -> Counter;

    fn map<U, F: FnMut(Self::Item) -> U>(mut self, mut function: F) -> impl Sequence<Item = U> {
        Adapter {
            len: self.len(),
            counter: self.counter().max(Counter::Index),
            at: move |i| function(self.at(i)),
        }
    }

    fn enumerate(mut self) -> impl Sequence<Item = (Int<usize>, Self::Item)> {
        Adapter { len: self.len(), counter: self.counter(), at: move |i| (i, self.at(i)) }
    }

    fn zip<S: IntoSequence>(mut self, other: S) -> impl Sequence<Item = (Self::Item, Item<S>)> {
        let mut other = other.into_iter();
        let len = self.len().min(other.len());
        let counter = self.counter().max(other.counter());
        Adapter { len, counter, at: move |i| (self.at(i), other.at(i)) }
    }

    fn rev(mut self) -> impl Sequence<Item = Self::Item> {
        let len = self.len();
        Adapter { len, counter: self.counter(), at: move |i| self.at(len - int(1) - i) }
    }

    fn skip(mut self, count: Int<usize>) -> impl Sequence<Item = Self::Item> {
        let len = self.len().saturating_sub(count);
        Adapter { len, counter: self.counter(), at: move |i| self.at(i + count) }
    }

    fn take(mut self, count: Int<usize>) -> impl Sequence<Item = Self::Item> {
        Adapter { len: self.len().min(count), counter: self.counter(), at: move |i| self.at(i) }
    }

    fn step_by(mut self, step: Int<usize>) -> impl Sequence<Item = Self::Item> {
        require(ne(step, int(0)), "assertion failed: step != 0");
        Adapter {
            len: self.len().div_ceil(step),
            counter: self.counter(),
            at: move |i| self.at(i * step),
        }
    }

    fn copied<'a, T: Copy + 'a>(self) -> impl Sequence<Item = T>
    where
        Self: Sequence<Item = &'a T>,
    {
        self.map(|item| *item)
    }

    fn cloned<'a, T: Copy + 'a>(self) -> impl Sequence<Item = T>
    where
        Self: Sequence<Item = &'a T>,
    {
        self.copied()
    }

    fn for_each(self, mut function: impl FnMut(Self::Item)) {
        for_each(self, |item, _| function(item));
    }

    fn fold<T: Place>(self, mut total: T, mut function: impl FnMut(T, Self::Item) -> T) -> T {
        for_each(self, |item, _| assign(function(total, item), &mut total));
        total
    }

    fn sum<T: Total + Add<Self::Item, Output = T>>(self) -> T {
        self.fold(T::empty_sum(), Add::add)
    }

    fn product<T: Total + Mul<Self::Item, Output = T>>(self) -> T {
        self.fold(T::empty_product(), Mul::mul)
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
}

/// A type that iterators can be summed or multiplied into.
pub trait Total: Place {
    fn empty_sum() -> Self;

    fn empty_product() -> Self;
}

impl Total for Real {
    fn empty_sum() -> Self {
        real(-0.0)
    }

    fn empty_product() -> Self {
        real(1.0)
    }
}

impl<T: Integer> Total for Int<T> {
    fn empty_sum() -> Self {
        Self::constant(0)
    }

    fn empty_product() -> Self {
        Self::constant(1)
    }
}

pub struct Adapter<F> {
    len: Int<usize>,
    counter: Counter,
    at: F,
}

impl<T, F: FnMut(Int<usize>) -> T> Sequence for Adapter<F> {
    type Item = T;

    fn len(&self) -> Int<usize> {
        self.len
    }

    fn at(&mut self, index: Int<usize>) -> T {
        (self.at)(index)
    }

    fn counter(&self) -> Counter {
        self.counter
    }
}

#[derive(Clone, Copy)]
pub struct Range<T> {
    start: T,
    /// The end, and whether it belongs to the range.
    end: Option<(T, bool)>,
}

/// `start..end`.
pub fn range<T>(start: T, end: T) -> Range<T> {
    Range { start, end: Some((end, false)) }
}

/// `start..=end`.
pub fn range_inclusive<T>(start: T, end: T) -> Range<T> {
    Range { start, end: Some((end, true)) }
}

/// `start..`.
pub fn range_from<T>(start: T) -> Range<T> {
    Range { start, end: None }
}

impl<T: Ordered> Range<T> {
    pub fn contains(&self, value: &T) -> Bool {
        ge(*value, self.start) & self.is_before_end(*value)
    }

    fn is_before_end(&self, value: T) -> Bool {
        match self.end {
            Some((end, true)) => le(value, end),
            Some((end, false)) => lt(value, end),
            None => Bool::known(true),
        }
    }
}

impl<T: Integer> Sequence for Range<Int<T>> {
    type Item = Int<T>;

    fn len(&self) -> Int<usize> {
        let Some((end, is_inclusive)) = self.end else { return int(usize::MAX) };
        let span = cast::<Int<usize>, _>(end) - cast::<Int<usize>, _>(self.start);
        let len = if is_inclusive { span.saturating_add(int(1)) } else { span };
        self.is_before_end(self.start).select(len, int(0))
    }

    fn at(&mut self, index: Int<usize>) -> Int<T> {
        // No item is out of range, so nothing needs wrapping.
        Int::new((Int::<usize>::new(self.start.0) + index).0)
    }

    fn counter(&self) -> Counter {
        Counter::Unused
    }
}

pub struct Iter<'a, T>(pub(super) &'a dyn Slice<T>);

impl<'a, T: Traced> Sequence for Iter<'a, T> {
    type Item = &'a T;

    fn len(&self) -> Int<usize> {
        self.0.len()
    }

    fn at(&mut self, index: Int<usize>) -> &'a T {
        self.0.element(index)
    }

    fn counter(&self) -> Counter {
        Counter::Index
    }
}

/// The elements that have not been handed out.
pub struct IterMut<'a, T>(pub(super) Vec<Option<&'a mut T>>);

impl<'a, T: Traced> Sequence for IterMut<'a, T> {
    type Item = &'a mut T;

    fn len(&self) -> Int<usize> {
        int(self.0.len())
    }

    fn at(&mut self, index: Int<usize>) -> &'a mut T {
        index.known().and_then(|index| self.0.get_mut(index)?.take()).unwrap_or_else(|| {
            let reason =
                "it takes a run-time part of an `iter_mut()`; loop over the indices instead";
            with(|tracer| tracer.give_up(reason));
            keep(undefined())
        })
    }

    fn counter(&self) -> Counter {
        Counter::Borrow
    }
}

pub struct IntoIter<T, const N: usize>(Array<T, N>);

impl<T: Traced, const N: usize> Sequence for IntoIter<T, N> {
    type Item = T;

    fn len(&self) -> Int<usize> {
        int(N)
    }

    fn at(&mut self, index: Int<usize>) -> T {
        *self.0.element(index)
    }

    fn counter(&self) -> Counter {
        Counter::Index
    }
}

type Item<S> = <<S as IntoSequence>::Sequence as Sequence>::Item;

#[diagnostic::on_unimplemented(
    message = "a QFunction cannot loop over this",
    note = "loop over a range of integers, an array, a matrix or a table"
)]
pub trait IntoSequence {
    type Sequence: Sequence;

    fn into_iter(self) -> Self::Sequence;
}

#[diagnostic::do_not_recommend]
impl<S: Sequence> IntoSequence for S {
    type Sequence = S;

    fn into_iter(self) -> S {
        self
    }
}

impl<T: Traced, const N: usize> IntoSequence for Array<T, N> {
    type Sequence = IntoIter<T, N>;

    fn into_iter(self) -> IntoIter<T, N> {
        IntoIter(self)
    }
}

macro_rules! borrowed {
    ($([$($generics:tt)*] $Slice:ty;)*) => {$(
        impl<'a, $($generics)*> IntoSequence for &'a $Slice {
            type Sequence = Iter<'a, T>;

            fn into_iter(self) -> Iter<'a, T> {
                self.iter()
            }
        }

        impl<'a, $($generics)*> IntoSequence for &'a mut $Slice {
            type Sequence = IterMut<'a, T>;

            fn into_iter(self) -> IterMut<'a, T> {
                self.iter_mut()
            }
        }
    )*};
}

borrowed! {
    [T: Traced, const N: usize] Array<T, N>;
    [T: Entry, const R: usize, const C: usize] Matrix<T, R, C>;
    [T: Traced] Table<T>;
    ['b, T: Traced] dyn Slice<T> + 'b;
}

/// What a `for` loop runs over.
pub fn sequence<S: IntoSequence>(source: S) -> S::Sequence {
    source.into_iter()
}

/// `std::iter::zip`.
pub fn zip<A: IntoSequence, B: IntoSequence>(
    a: A,
    b: B,
) -> impl Sequence<Item = (Item<A>, Item<B>)> {
    a.into_iter().zip(b)
}
