//! The twins of the methods that lend an element of a mutable slice.

use quadrille_language::__private::{
    Int, Maybe, Place, Slice, int, keep, lift, lt, part_mut, pick_mut, undefined,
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
