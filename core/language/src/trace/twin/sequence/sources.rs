//! The sequences that arrays, slices and options give.

use super::{Adapter, Extent, Fresh, Pass, Sequence, give_up};
use crate::trace::repeat::Counter;
use crate::trace::traceable::{Place, Traced, assign};
use crate::trace::twin::array::{Array, Slice};
use crate::trace::twin::integer::{Int, int};
use crate::trace::twin::matrix::{Entry, Matrix};
use crate::trace::twin::option::Maybe;
use crate::trace::twin::table::Table;

pub struct Iter<'a, T>(pub(crate) &'a dyn Slice<T>);

impl<T> Clone for Iter<'_, T> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

impl<'a, T: Traced> Sequence for Iter<'a, T> {
    type Item = &'a T;

    fn extent(&self) -> Extent {
        Extent::full(self.0.len(), Counter::Index)
    }

    fn at(&mut self, index: Int<usize>, _: &mut Pass) -> Option<&'a T> {
        Some(self.0.element(index))
    }
}

/// Exclusive borrows, each of which can be handed out once.
pub struct Borrows<T>(Vec<Option<T>>);

impl<T> Borrows<T> {
    pub(crate) fn new(borrows: impl Iterator<Item = T>) -> Self {
        Self(borrows.map(Some).collect())
    }
}

impl<T> Sequence for Borrows<T> {
    type Item = T;

    fn extent(&self) -> Extent {
        Extent::full(int(self.0.len()), Counter::Borrow)
    }

    fn at(&mut self, index: Int<usize>, _: &mut Pass) -> Option<T> {
        let borrow = index.known().and_then(|index| self.0.get_mut(index)?.take());
        if borrow.is_none() {
            give_up("it takes a run-time part of an `iter_mut()`; loop over the indices instead");
        }
        borrow
    }
}

#[derive(Clone)]
pub struct IntoIter<T, const N: usize>(Array<T, N>);

impl<T: Traced, const N: usize> Sequence for IntoIter<T, N> {
    type Item = T;

    fn extent(&self) -> Extent {
        Extent::full(int(N), Counter::Index)
    }

    fn at(&mut self, index: Int<usize>, _: &mut Pass) -> Option<T> {
        Some(*self.0.element(index))
    }
}

/// The value of an option, if it has one.
pub struct Optional<T>(Maybe<T>);

impl<T: Copy> Sequence for Optional<T> {
    type Item = T;

    fn extent(&self) -> Extent {
        Extent::full(int(1), Counter::Index).with_gaps().resized(|_| self.0.is_some.into())
    }

    fn at(&mut self, _: Int<usize>, pass: &mut Pass) -> Option<T> {
        pass.keep(self.0.is_some).map(|()| self.0.value)
    }
}

impl<T: Copy> IntoSequence for Maybe<T> {
    type Sequence = Optional<T>;

    fn into_iter(self) -> Optional<T> {
        Optional(self)
    }
}

impl<T: Traced> Fresh for Iter<'_, T> {}
impl<T: Traced, const N: usize> Fresh for IntoIter<T, N> {}
impl<T> Fresh for Borrows<T> {}
impl<T: Copy> Fresh for Optional<T> {}

pub(super) type Item<S> = <<S as IntoSequence>::Sequence as Sequence>::Item;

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
            type Sequence = Borrows<&'a mut T>;

            fn into_iter(self) -> Borrows<&'a mut T> {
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
pub fn zip<A: IntoSequence, B: IntoSequence>(a: A, b: B) -> impl Fresh<Item = (Item<A>, Item<B>)> {
    a.into_iter().zip(b)
}

/// `std::iter::repeat`.
pub fn repeat<T: Copy>(item: T) -> impl Fresh<Item = T> {
    Adapter::new(Extent::endless(Counter::Unused), move |_, _| Some(item))
}

/// `std::iter::repeat_n`.
pub fn repeat_n<T: Copy>(item: T, count: Int<usize>) -> impl Fresh<Item = T> {
    repeat(item).take(count)
}

/// `std::iter::once`.
pub fn once<T: Copy>(item: T) -> impl Fresh<Item = T> {
    repeat_n(item, int(1))
}

/// `std::iter::successors`.
pub fn successors<T: Place>(
    mut next: Maybe<T>,
    mut function: impl FnMut(&T) -> Maybe<T>,
) -> impl Fresh<Item = T> {
    Adapter::new(Extent::endless(Counter::Unused).with_gaps(), move |_, pass| {
        pass.proceed(next.is_some)?;
        let item = next.value;
        assign(function(&item), &mut next);
        Some(item)
    })
}
