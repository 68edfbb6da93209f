//! The ends of a range, as the user's code reads them.

use std::ops::Deref;

use super::compare::{Bool, PartlyOrdered, le};
use super::sequence::Range;
use crate::trace::traceable::keep;

/// The members of a `std::ops::Range`.
pub struct Bounds<T> {
    pub start: T,
    pub end: T,
    /// Whether the end belongs to the range, if there is one.
    is_closed: Option<bool>,
}

impl<T: PartlyOrdered> Bounds<T> {
    /// For a range of anything but numbers.
    pub fn contains(&self, value: &T) -> Bool {
        let is_before_end = |is_closed| value.precedes(&self.end, is_closed);
        le(self.start, *value) & self.is_closed.map_or(Bool::known(true), is_before_end)
    }
}

impl<T: Copy, const KIND: u8> Deref for Range<T, KIND> {
    type Target = Bounds<T>;

    fn deref(&self) -> &Bounds<T> {
        keep(Bounds {
            start: self.start,
            end: *self.end(),
            is_closed: self.end.map(|(_, is_closed)| is_closed),
        })
    }
}

impl<T, const KIND: u8> Range<T, KIND> {
    pub fn start(&self) -> &T {
        &self.start
    }

    /// rustc has checked on the original that the end is read only where there is one.
    pub fn end(&self) -> &T {
        self.end.as_ref().map_or(&self.start, |(end, _)| end)
    }
}
