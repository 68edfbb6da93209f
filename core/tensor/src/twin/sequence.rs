//! The twins of the iterator methods that are made of others.

use quadrille_language::__private::{
    Assign, Bool, Int, Maybe, Ordered, PartlyOrdered, Place, Sequence, Traced, choose, compare, eq,
    int, keep, le, lift, replace, undefined,
};

#[allow(clippy::wrong_self_convention, reason = "they have the originals' names")]
pub trait SequenceMethods: Sequence {
    fn rposition(self, test: impl FnMut(Self::Item) -> Bool) -> Maybe<Int<usize>> {
        let last = self.len() - int(1);
        self.rev().position(test).map(|index| last - index)
    }

    fn rfind(self, test: impl FnMut(&Self::Item) -> Bool) -> Maybe<Self::Item>
    where
        Self::Item: Traced,
    {
        self.rev().find(test)
    }

    fn nth(self, index: Int<usize>) -> Maybe<Self::Item>
    where
        Self::Item: Traced,
    {
        self.enumerate().find_map(|(count, item)| eq(count, index).then_some(item))
    }

    fn last(self) -> Maybe<Self::Item>
    where
        Self::Item: Traced,
    {
        self.reduce(|_, item| item)
    }

    fn min_by_key<K: Ordered>(self, mut key: impl FnMut(&Self::Item) -> K) -> Maybe<Self::Item>
    where
        Self::Item: Traced,
    {
        self.map(|item| (key(&item), item)).min_by(|a, b| compare(a.0, b.0)).map(|least| least.1)
    }

    fn max_by_key<K: Ordered>(self, mut key: impl FnMut(&Self::Item) -> K) -> Maybe<Self::Item>
    where
        Self::Item: Traced,
    {
        self.map(|item| (key(&item), item)).max_by(|a, b| compare(a.0, b.0)).map(|most| most.1)
    }

    /// Every sequence stays at its end.
    fn fuse(self) -> Self {
        self
    }

    fn rfold<T: Place>(self, first: T, function: impl FnMut(T, Self::Item) -> T) -> T {
        self.rev().fold(first, function)
    }

    fn next_back(self) -> Maybe<Self::Item>
    where
        Self::Item: Traced,
    {
        self.rfind(|_| lift(&true))
    }

    fn nth_back(self, index: Int<usize>) -> Maybe<Self::Item>
    where
        Self::Item: Traced,
    {
        self.rev().nth(index)
    }

    fn is_sorted(self) -> Bool
    where
        Self::Item: PartlyOrdered,
    {
        self.is_sorted_by(|&a, &b| le(a, b))
    }

    fn is_sorted_by(self, mut in_order: impl FnMut(&Self::Item, &Self::Item) -> Bool) -> Bool
    where
        Self::Item: Traced,
    {
        let mut is_first = lift(&true);
        // An item may hold references, and so can be assigned only behind one.
        let mut previous: &Self::Item = keep(undefined());
        self.all(|item| {
            let was_first = replace(&mut is_first, lift(&false));
            let holds = choose(was_first, || lift(&true), || in_order(previous, &item));
            Assign::<&()>::assign(&*keep(item), &mut previous);
            holds
        })
    }
}

impl<S: Sequence> SequenceMethods for S {}
