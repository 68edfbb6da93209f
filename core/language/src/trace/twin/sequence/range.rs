//! The twin of ranges.

use super::{Extent, Fresh, Pass, Sequence};
use crate::trace::flow::Joins;
use crate::trace::missing::Host;
use crate::trace::repeat::Counter;
use crate::trace::traceable::{Leaves, Traced, leaves, undefined};
use crate::trace::twin::compare::{Bool, Ordered, ge, le, lt};
use crate::trace::twin::integer::{Int, Integer, cast, int};

/// `KIND` is 0 for `a..b`, 1 for `a..=b` and 2 for `a..`. It is not `Copy`, as a copy would start again.
#[derive(Clone)]
pub struct Range<T, const KIND: u8> {
    pub(crate) start: T,
    /// The end, and whether it belongs to the range.
    pub(crate) end: Option<(T, bool)>,
}

/// `start..end`.
pub fn range<T>(start: T, end: T) -> Range<T, 0> {
    Range { start, end: Some((end, false)) }
}

/// `start..=end`.
pub fn range_inclusive<T>(start: T, end: T) -> Range<T, 1> {
    Range { start, end: Some((end, true)) }
}

/// `start..`.
pub fn range_from<T>(start: T) -> Range<T, 2> {
    Range { start, end: None }
}

#[diagnostic::do_not_recommend]
impl<T: Traced, const KIND: u8> Joins<Range<T, KIND>> for Host {
    fn blank() -> Range<T, KIND> {
        Range { start: undefined(), end: (KIND < 2).then(|| (undefined(), KIND == 1)) }
    }

    fn leaves(range: &Range<T, KIND>) -> Leaves {
        range.end.map_or_else(|| leaves(&range.start), |(end, _)| leaves(&(range.start, end)))
    }
}

impl<T: Ordered, const KIND: u8> Range<T, KIND> {
    pub fn contains(&self, value: &T) -> Bool {
        ge(*value, self.start) & self.is_before_end(*value)
    }

    pub fn is_empty(&self) -> Bool {
        !self.is_before_end(self.start)
    }

    fn is_before_end(&self, value: T) -> Bool {
        match self.end {
            Some((end, true)) => le(value, end),
            Some((end, false)) => lt(value, end),
            None => Bool::known(true),
        }
    }
}

impl<T: Integer, const KIND: u8> Sequence for Range<Int<T>, KIND> {
    type Item = Int<T>;

    fn extent(&self) -> Extent {
        let Some((end, is_inclusive)) = self.end else { return Extent::endless(Counter::Unused) };
        let span = cast::<Int<usize>, _>(end) - cast::<Int<usize>, _>(self.start);
        let len = if is_inclusive { span.saturating_add(int(1)) } else { span };
        Extent::full(self.is_before_end(self.start).select(len, int(0)), Counter::Unused)
    }

    fn at(&mut self, index: Int<usize>, _: &mut Pass) -> Option<Int<T>> {
        // No item is out of range, so nothing needs wrapping.
        Some(Int::new((Int::<usize>::new(self.start.0) + index).0))
    }
}

impl<T: Integer, const KIND: u8> Fresh for Range<Int<T>, KIND> {}
