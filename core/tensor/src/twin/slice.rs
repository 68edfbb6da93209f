//! The twins of the methods that lend the elements of an array or a slice, or compare them.

use quadrille_language::__private::{
    Array, Bool, Int, Maybe, Place, Sequence, Slice, Traced, int, keep, lift, lt, part_mut,
    pick_mut, undefined,
};

pub trait SliceMethods<T: Place + 'static> {
    fn get_mut(&mut self, index: Int<usize>) -> Maybe<&mut T>;
    fn first_mut(&mut self) -> Maybe<&mut T>;
    fn last_mut(&mut self) -> Maybe<&mut T>;
    fn split_first_mut(&mut self) -> Maybe<(&mut T, &mut dyn Slice<T>)>;
    fn split_last_mut(&mut self) -> Maybe<(&mut T, &mut dyn Slice<T>)>;
    fn clone_from_slice(&mut self, source: &dyn Slice<T>);
}

impl<T: Place + 'static> SliceMethods<T> for dyn Slice<T> + '_ {
    fn get_mut(&mut self, index: Int<usize>) -> Maybe<&mut T> {
        lt(index, self.len()).then_some(pick_mut(self.elements_mut(), index))
    }

    fn first_mut(&mut self) -> Maybe<&mut T> {
        self.get_mut(int(0))
    }

    fn last_mut(&mut self) -> Maybe<&mut T> {
        self.get_mut(self.len() - int(1))
    }

    fn split_first_mut(&mut self) -> Maybe<(&mut T, &mut dyn Slice<T>)> {
        end_and_rest(self.elements_mut().split_first_mut())
    }

    fn split_last_mut(&mut self) -> Maybe<(&mut T, &mut dyn Slice<T>)> {
        end_and_rest(self.elements_mut().split_last_mut())
    }

    fn clone_from_slice(&mut self, source: &dyn Slice<T>) {
        self.copy_from_slice(source);
    }
}

fn end_and_rest<'a, T: Place + 'static>(
    parts: Option<(&'a mut T, &'a mut [T])>,
) -> Maybe<(&'a mut T, &'a mut dyn Slice<T>)> {
    let is_some = lift(&parts.is_some());
    let (end, rest) = parts.unwrap_or_else(|| (keep(undefined()), &mut []));
    Maybe { is_some, value: (end, part_mut(rest)) }
}

pub trait SliceOrder<T> {
    fn is_sorted_by(&self, in_order: impl FnMut(&T, &T) -> Bool) -> Bool;
}

impl<T: Traced> SliceOrder<T> for dyn Slice<T> + '_ {
    fn is_sorted_by(&self, mut in_order: impl FnMut(&T, &T) -> Bool) -> Bool {
        self.iter().zip(self.iter().skip(int(1))).all(|(a, b)| in_order(a, b))
    }
}

pub trait ArrayMethods<T, const N: usize> {
    fn each_ref(&self) -> Array<&T, N>;
}

impl<T, const N: usize> ArrayMethods<T, N> for Array<T, N> {
    fn each_ref(&self) -> Array<&T, N> {
        Array(self.0.each_ref())
    }
}
