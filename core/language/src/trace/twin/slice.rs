//! The methods of slices, which arrays and tables reach by dereferencing.

use super::array::{Array, Slice};
use super::compare::{Bool, Ordered, PartlyOrdered, eq, ge, gt, le, ne};
use super::integer::{Int, int};
use super::option::{Maybe, choose};
use super::order::{Order, compare};
use super::result::Outcome;
use super::sequence::{Adapter, Borrows, Extent, Fresh, Sequence};
use super::subslice::{fixed, part_mut};
use crate::trace::flow::require;
use crate::trace::repeat::{Counter, Loop};
use crate::trace::traceable::{Place, Traced, assign, filled};
use crate::trace::tracer::with;

const ZERO_CHUNK: &str = "chunk size must be non-zero";
const PAST_THE_END: &str = "mid > len";

impl<T: Traced> dyn Slice<T> + '_ {
    pub fn split_at(&self, middle: Int<usize>) -> (&dyn Slice<T>, &dyn Slice<T>) {
        let all = self.traced_span();
        require(le(middle, all.len), PAST_THE_END);
        (all.part(int(0), middle).slice(), all.part(middle, all.len.saturating_sub(middle)).slice())
    }

    pub fn split_first(&self) -> Maybe<(&T, &dyn Slice<T>)> {
        let rest = self.traced_span().part(int(1), self.len().saturating_sub(int(1)));
        (!self.is_empty()).then_some((self.element(int(0)), rest.slice()))
    }

    pub fn split_last(&self) -> Maybe<(&T, &dyn Slice<T>)> {
        let last = self.len().saturating_sub(int(1));
        let rest = self.traced_span().part(int(0), last);
        (!self.is_empty()).then_some((self.element(last), rest.slice()))
    }

    pub fn windows(&self, size: Int<usize>) -> impl Fresh<Item = &dyn Slice<T>> {
        require(ne(size, int(0)), "window size must be non-zero");
        let all = self.traced_span();
        let extent = Extent::full((all.len + int(1)).saturating_sub(size), Counter::Index);
        Adapter::new(extent, move |index, _| Some(all.part(index, size).slice()))
    }

    pub fn chunks(&self, size: Int<usize>) -> impl Fresh<Item = &dyn Slice<T>> {
        require(ne(size, int(0)), ZERO_CHUNK);
        let all = self.traced_span();
        Adapter::new(Extent::full(all.len.div_ceil(size), Counter::Index), move |index, _| {
            Some(all.part(index * size, size.min(all.len - index * size)).slice())
        })
    }

    pub fn chunks_exact(&self, size: Int<usize>) -> impl Fresh<Item = &dyn Slice<T>> {
        require(ne(size, int(0)), ZERO_CHUNK);
        let all = self.traced_span();
        let extent = Extent::full(all.len / size, Counter::Index);
        Adapter::new(extent, move |index, _| Some(all.part(index * size, size).slice()))
    }

    /// The slice as an array. The error, which says nothing, has no twin of its own.
    pub fn try_into<const N: usize>(&self) -> Outcome<Array<T, N>, ()> {
        let array = Array(filled(&mut |index| *self.element(int(index))));
        eq(self.len(), int(N)).then_some(array).ok_or(())
    }

    /// Bisects as the standard library does, so that both agree on a slice that is not partitioned too.
    pub fn partition_point(&self, mut test: impl FnMut(&T) -> Bool) -> Int<usize> {
        let base = self.bisect(&mut test);
        choose(self.is_empty(), || base, || base + Int::from(test(self.element(base))))
    }

    pub fn binary_search_by(
        &self,
        mut order: impl FnMut(&T) -> Order,
    ) -> Outcome<Int<usize>, Int<usize>> {
        let base = self.bisect(&mut |element| order(element).is_le());
        let found = (!self.is_empty()).then(|| order(self.element(base)));
        let error = base + Int::from(found.is_some_and(Order::is_lt));
        found.is_some_and(Order::is_eq).then_some(base).ok_or(error)
    }

    pub fn binary_search(&self, value: &T) -> Outcome<Int<usize>, Int<usize>>
    where
        T: Ordered,
    {
        self.binary_search_by(|element| compare(element, value))
    }

    /// The last element that passes `test`, or the first if none does.
    fn bisect(&self, test: &mut dyn FnMut(&T) -> Bool) -> Int<usize> {
        let mut base = int(0);
        let mut size = self.len();
        let mut repeat = Loop::new();
        while repeat.begin() {
            if repeat.proceed(gt(size, int(1))) {
                let half = size >> int(1);
                assign(test(self.element(base + half)).select(base + half, base), &mut base);
                size -= half;
            }
        }
        repeat.end();
        base
    }

    pub fn is_sorted(&self) -> Bool
    where
        T: PartlyOrdered,
    {
        self.iter().zip(self.iter().skip(int(1))).all(|(a, b)| ge(b, a))
    }
}

impl<T: Place + 'static> dyn Slice<T> + '_ {
    pub fn split_at_mut(&mut self, middle: Int<usize>) -> (&mut dyn Slice<T>, &mut dyn Slice<T>) {
        require(le(middle, self.len()), PAST_THE_END);
        let elements = self.elements_mut();
        let (left, right) = elements.split_at_mut(fixed(middle).min(elements.len()));
        (part_mut(left), part_mut(right))
    }

    pub fn chunks_mut(&mut self, size: Int<usize>) -> Borrows<&mut (dyn Slice<T> + 'static)> {
        require(ne(size, int(0)), ZERO_CHUNK);
        Borrows::new(self.elements_mut().chunks_mut(fixed(size).max(1)).map(part_mut))
    }

    pub fn chunks_exact_mut(&mut self, size: Int<usize>) -> Borrows<&mut (dyn Slice<T> + 'static)> {
        require(ne(size, int(0)), ZERO_CHUNK);
        Borrows::new(self.elements_mut().chunks_exact_mut(fixed(size).max(1)).map(part_mut))
    }

    pub fn rotate_left(&mut self, count: Int<usize>) {
        let old = self.traced_span().slice::<T>();
        require(le(count, old.len()), "assertion failed: mid <= self.len()");
        for (index, element) in self.elements_mut().iter_mut().enumerate() {
            assign(*old.element((int(index) + count) % old.len()), element);
        }
    }

    pub fn rotate_right(&mut self, count: Int<usize>) {
        require(le(count, self.len()), "assertion failed: k <= self.len()");
        self.rotate_left(self.len() - count);
    }

    pub fn sort_by(&mut self, mut order: impl FnMut(&T, &T) -> Order) {
        sort(self.elements_mut(), &mut order);
    }

    pub fn sort_unstable_by(&mut self, order: impl FnMut(&T, &T) -> Order) {
        self.sort_by(order);
    }

    pub fn sort_by_key<K: Ordered>(&mut self, mut key: impl FnMut(&T) -> K) {
        self.sort_by(|a, b| compare(key(a), key(b)));
    }

    pub fn sort_unstable_by_key<K: Ordered>(&mut self, key: impl FnMut(&T) -> K) {
        self.sort_by_key(key);
    }

    pub fn sort(&mut self)
    where
        T: Ordered,
    {
        self.sort_by_key(|&element| element);
    }

    pub fn sort_unstable(&mut self)
    where
        T: Ordered,
    {
        self.sort();
    }
}

/// An insertion sort with no early exit. It is stable, and every index in it is known.
fn sort<T: Place>(elements: &mut [T], order: &mut dyn FnMut(&T, &T) -> Order) {
    for last in 1..elements.len() {
        for upper in (1..=last).rev() {
            if with(|tracer| tracer.fault.is_some()) {
                return;
            }
            let [low, high] = [elements[upper - 1], elements[upper]];
            let is_less = order(&high, &low).is_lt();
            assign(is_less.select(high, low), &mut elements[upper - 1]);
            assign(is_less.select(low, high), &mut elements[upper]);
        }
    }
}
