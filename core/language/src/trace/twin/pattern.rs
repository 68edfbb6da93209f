//! Patterns of arrays and slices, such as `[first, rest @ .., last]`.
//!
//! `traced_ends` takes the number of elements before the `..`, the number of all that the pattern lists,
//! and whether it has a `..`. It gives whether the length fits, an array for the pattern to match, and
//! what makes a twin of the part that `..` matches there.

use super::array::{Array, Slice};
use super::compare::{Bool, eq, ge};
use super::integer::{Int, int};
use crate::trace::traceable::{Parts, Traced, filled, keep};

/// An array, or a reference to one. rustc has checked its length on the original.
pub trait Ends: Parts + Sized {
    fn traced_ends<const FRONT: usize, const LISTED: usize, const HAS_REST: bool>(
        self,
    ) -> (Bool, Self::Parts, OfArray) {
        (Bool::known(true), self.traced_parts(), OfArray)
    }
}

impl<T, const N: usize> Ends for Array<T, N> {}
impl<T, const N: usize> Ends for &Array<T, N> {}
impl<T, const N: usize> Ends for &mut Array<T, N> {}

impl<T: Traced> dyn Slice<T> + '_ {
    /// What each alternative of a `|` pattern is matched against.
    pub fn traced_copy(&self) -> &Self {
        self
    }

    pub fn traced_ends<const FRONT: usize, const LISTED: usize, const HAS_REST: bool>(
        &self,
    ) -> (Bool, &[T; LISTED], OfSlice<'_, T>) {
        let len = self.len();
        let fits = if HAS_REST { ge(len, int(LISTED)) } else { eq(len, int(LISTED)) };
        let rest = len.saturating_sub(int(LISTED));
        let ends = filled(&mut |index| {
            *self.element(if index < FRONT { int(index) } else { int(index) + rest })
        });
        (fits, keep(ends), OfSlice { whole: self.as_slice(), start: FRONT, len: rest })
    }
}

/// What the `&` of `&[a, b]` leaves for the rest of the pattern.
pub trait Pointer {
    type Pointee;

    fn pointee(self) -> Self::Pointee;
}

impl<T: Copy> Pointer for &T {
    type Pointee = T;

    fn pointee(self) -> T {
        *self
    }
}

impl<T: Copy> Pointer for &mut T {
    type Pointee = T;

    fn pointee(self) -> T {
        *self
    }
}

impl<'a, T: Traced> Pointer for &'a (dyn Slice<T> + '_) {
    type Pointee = ByValue<'a, T>;

    fn pointee(self) -> Self::Pointee {
        ByValue(self.as_slice())
    }
}

/// A slice whose elements a pattern copies.
pub struct ByValue<'a, T>(&'a dyn Slice<T>);

impl<'a, T: Traced> ByValue<'a, T> {
    pub fn traced_ends<const FRONT: usize, const LISTED: usize, const HAS_REST: bool>(
        self,
    ) -> (Bool, [T; LISTED], OfSlice<'a, T>) {
        let (fits, ends, rest) = self.0.traced_ends::<FRONT, LISTED, HAS_REST>();
        (fits, *ends, rest)
    }
}

pub struct OfArray;

impl OfArray {
    pub fn traced_rest<R: Rest>(self, rest: R) -> R::Twin {
        rest.twin()
    }
}

pub struct OfSlice<'a, T> {
    whole: &'a dyn Slice<T>,
    start: usize,
    len: Int<usize>,
}

impl<'a, T: Traced> OfSlice<'a, T> {
    pub fn traced_rest(self, _: &[T; 0]) -> &'a dyn Slice<T> {
        self.whole.traced_span().part(int(self.start), self.len).slice()
    }
}

/// What `..` matches in an array.
pub trait Rest {
    type Twin;

    fn twin(self) -> Self::Twin;
}

impl<T, const N: usize> Rest for [T; N] {
    type Twin = Array<T, N>;

    fn twin(self) -> Self::Twin {
        Array(self)
    }
}

impl<'a, T, const N: usize> Rest for &'a [T; N] {
    type Twin = &'a Array<T, N>;

    fn twin(self) -> Self::Twin {
        Array::from_ref(self)
    }
}

impl<'a, T, const N: usize> Rest for &'a mut [T; N] {
    type Twin = &'a mut Array<T, N>;

    fn twin(self) -> Self::Twin {
        // SAFETY: `Array` is transparent over its elements, which stay borrowed exclusively.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }
}

impl<T, const N: usize> Array<T, N> {
    pub fn from_ref(elements: &[T; N]) -> &Self {
        // SAFETY: `Array` is transparent over its elements.
        unsafe { &*std::ptr::from_ref(elements).cast() }
    }
}
