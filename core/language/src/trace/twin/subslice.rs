//! Parts of slices.
//!
//! A shared part borrows nothing. It names a table, or a copy of an array that the tracer keeps, and
//! so is a few integers that a branch or a search can give. A mutable part is the elements themselves.

use std::marker::PhantomData;
use std::ptr::NonNull;

use quadrille_ir::{Op, Scalar, Value};

use super::array::{Slice, pick};
use super::compare::{Bool, eq, le, lt};
use super::integer::{Int, int};
use super::sequence::{Range, give_up};
use super::table::look_up;
use crate::trace::cue::{Cue, MOST_NUMBERS};
use crate::trace::flow::require;
use crate::trace::traceable::{
    Erased, Factory, Kind, Layout, Leaves, Traced, from_leaves, keep, layout, leaves,
};
use crate::trace::tracer::{Leaf, Mark, Tracer, with};

const OUT_OF_RANGE: &str = "slice range out of bounds";
const LOST: &str = "it takes part of an array out of the loop or the branch that made the array; \
                    give the part's position instead";

/// Where the elements of a slice are.
#[derive(Clone, Copy)]
pub struct Span {
    /// 0 for a table, and otherwise the number of an array among the tracer's, from 1.
    pub(super) source: Int<usize>,
    /// A table's parameter argument, and its first word there.
    pub(super) block: Leaf,
    pub(super) origin: Int<usize>,
    /// The first element within the table or the array.
    pub(super) start: Int<usize>,
    pub(super) len: Int<usize>,
}

/// The values of an array of which a part has been taken.
pub(crate) struct SlicedArray {
    values: Vec<Value>,
    frames: Frames,
}

/// The frames that were open at some point of the trace, by their starts.
pub(super) struct Frames(Vec<Mark>);

impl Frames {
    pub(super) fn of(tracer: &Tracer) -> Self {
        Self(tracer.frames.iter().map(|frame| frame.start).collect())
    }

    /// The depth of the outermost that has ended since.
    pub(super) fn first_closed(&self, tracer: &Tracer) -> Option<usize> {
        let is_open = |depth: usize| {
            tracer.frames.get(depth).is_some_and(|frame| frame.start.cells == self.0[depth].cells)
        };
        (0..self.0.len()).find(|&depth| !is_open(depth))
    }

    /// Whether a value that could be used then still can. A loop's variables come just before its frame.
    fn have_kept(&self, tracer: &Tracer, value: Value) -> bool {
        self.first_closed(tracer).is_none_or(|depth| match tracer.builder.function()[value].op {
            Op::Carried => depth > 0 && tracer.is_visible(value, self.0[depth - 1]),
            _ => tracer.is_visible(value, self.0[depth]),
        })
    }
}

impl Span {
    /// The whole of an array.
    pub(super) fn of_array<'a>(len: usize, element: &dyn Fn(usize) -> &'a dyn Erased) -> Self {
        let all: Vec<_> = (0..len).flat_map(|index| leaves(element(index))).collect();
        let number = with(|tracer| {
            let values: Vec<_> = all.iter().map(|&leaf| tracer.value(leaf)).collect();
            let found = tracer.sliced_arrays.iter().position(|array| array.values == values);
            let index = found.unwrap_or(tracer.sliced_arrays.len());
            let frames = Frames::of(tracer);
            if found.is_none() {
                tracer.sliced_arrays.push(SlicedArray { values, frames });
            } else if tracer.sliced_arrays[index].frames.first_closed(tracer).is_some() {
                tracer.sliced_arrays[index].frames = frames;
            }
            index + 1
        });
        let zero = int(0);
        Self { source: int(number), block: zero.0, origin: zero, start: zero, len: int(len) }
    }

    /// `len` elements from `start`, which are in range.
    pub(super) fn part(self, start: Int<usize>, len: Int<usize>) -> Self {
        Self { start: self.start + start, len, ..self }
    }

    pub(super) fn slice<'a, 'b, T: Traced + 'b>(self) -> &'a (dyn Slice<T> + 'b) {
        keep(Part { span: self, element: PhantomData })
    }

    fn element(self, index: Int<usize>, layout: &Layout) -> Leaves {
        let index = self.start + index;
        let from = |source: usize| match source.checked_sub(1) {
            Some(array) => with(|tracer| tracer.sliced_element(array, index, layout)),
            None => look_up(self.block, self.origin, index, layout),
        };
        let sources = with(|tracer| tracer.possible_sources(self.source.0));
        let mut element = from(sources[0]);
        for &source in &sources[1..] {
            let is_it = eq(self.source, int(source));
            for (leaf, other) in element.iter_mut().zip(from(source)) {
                *leaf = is_it.0.select(other, *leaf);
            }
        }
        element
    }
}

impl Tracer {
    /// The numbers that a span's source may be, of which there is at least one.
    fn possible_sources(&mut self, source: Leaf) -> Vec<usize> {
        if self.sliced_arrays.is_empty() {
            return vec![0];
        }
        let mut found = Vec::new();
        let mut pending = vec![self.value(source)];
        let mut seen = Vec::new();
        while let Some(value) = pending.pop() {
            if seen.contains(&value) {
                continue;
            }
            seen.push(value);
            let function = self.builder.function();
            match function[value].op {
                Op::Constant(number) => found.push(number.to_word() as usize),
                Op::Select(_, a, b) => pending.extend([a, b]),
                Op::Pick { ref choices, .. } => pending.extend(choices.iter()),
                Op::Result(node, slot) => match &function[node].op {
                    Op::If(branch) => pending.extend(
                        [&branch.then, &branch.otherwise].map(|arm| arm.results[slot as usize]),
                    ),
                    Op::Loop(repeat) => {
                        seen.extend([repeat.carried[slot as usize]]);
                        pending.extend([&repeat.initial, &repeat.body.results].map(|all| all[slot as usize]));
                    }
                    _ => self.give_up(LOST),
                },
                _ => self.give_up(
                    "it carries a slice from one pass of a loop to the next; carry its position instead",
                ),
            }
        }
        if found.is_empty() { vec![0] } else { found }
    }

    /// An element of an array of which a part has been taken, or any value if `index` is out of range.
    fn sliced_element(&mut self, array: usize, index: Int<usize>, layout: &Layout) -> Leaves {
        let SlicedArray { values, frames } = &self.sliced_arrays[array];
        let values = values.clone();
        if !values.iter().all(|&value| frames.have_kept(self, value)) {
            self.give_up(LOST);
        }
        let index = self.value(index.0);
        if self.builder.known(index).is_none() {
            self.spend(values.len());
        }
        let leaf = |(offset, (kind, _)): (usize, &(Kind, String))| {
            let choices: Vec<_> =
                values.iter().copied().skip(offset).step_by(layout.len()).collect();
            self.make(|builder| match choices[..] {
                [] => builder.constant(Scalar::from_word(kind.ty(), 0)),
                _ => builder.pick(index, &choices),
            })
        };
        layout.iter().enumerate().map(leaf).collect()
    }
}

/// A shared part of a slice.
struct Part<T> {
    span: Span,
    element: PhantomData<T>,
}

impl<T: Traced> Slice<T> for Part<T> {
    fn as_slice(&self) -> &dyn Slice<T> {
        self
    }

    fn len(&self) -> Int<usize> {
        self.span.len
    }

    fn element(&self, index: Int<usize>) -> &T {
        keep(from_leaves(&self.span.element(index, &layout::<T>(""))))
    }

    fn elements_mut(&mut self) -> &mut [T] {
        unreachable!("a shared part is only ever behind a shared reference")
    }

    fn traced_span(&self) -> Span {
        self.span
    }
}

#[diagnostic::do_not_recommend]
impl<'a, T: Traced + 'a> Traced for &(dyn Slice<T> + 'a) {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        let Span { source, block, origin, start, len } = self.traced_span();
        for leaf in &[source.0, block, origin.0, start.0, len.0] {
            visitor(leaf);
        }
    }

    fn build(factory: &mut Factory) -> Self {
        let source = factory.part(&"source");
        let block = factory.leaf(Kind::Block);
        let [origin, start, len] = ["origin", "start", "len"].map(|name| factory.part(&name));
        Span { source, block, origin, start, len }.slice()
    }

    /// The first elements, if the length is known. A table's leaf stands for the others.
    fn traced_shown(&self) -> (Vec<Cue>, Leaves) {
        let len = self.len().known();
        let mut cues = Vec::new();
        let mut leaves = Leaves::new();
        for index in 0..len.unwrap_or(0).min(MOST_NUMBERS) {
            let (own_cues, own_leaves) = self.element(int(index)).traced_shown();
            cues.extend(own_cues);
            leaves.extend(own_leaves);
        }
        cues.extend(len.is_none_or(|len| len > MOST_NUMBERS).then_some(Cue::Leaf(Kind::Block)));
        (cues, leaves)
    }
}

/// A mutable part of an array. It has no lifetime, which `Index::Output` could not name.
struct PartMut<T>(NonNull<[T]>);

/// Elements as a slice of the language.
pub fn part_mut<T: Traced + 'static>(elements: &mut [T]) -> &mut (dyn Slice<T> + 'static) {
    keep(PartMut(elements.into()))
}

impl<T: Traced> Slice<T> for PartMut<T> {
    fn as_slice(&self) -> &dyn Slice<T> {
        self
    }

    fn len(&self) -> Int<usize> {
        int(self.0.len())
    }

    fn element(&self, index: Int<usize>) -> &T {
        // SAFETY: `part_mut` gives the only reference to `self`, for as long as it borrows the elements.
        pick(unsafe { self.0.as_ref() }, index)
    }

    fn elements_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `element`, and `self` is borrowed exclusively.
        unsafe { self.0.as_mut() }
    }
}

/// The start and the length of a range of `len` elements. The point fails if it is not within them.
pub(super) fn bounds<const KIND: u8>(
    range: Range<Int<usize>, KIND>,
    len: Int<usize>,
) -> (Int<usize>, Int<usize>) {
    let (end, is_within) = match range.end {
        Some((last, true)) => (last + int(1), lt(last, len)),
        Some((end, false)) => (end, le(end, len)),
        None => (len, Bool::known(true)),
    };
    let is_within = is_within & le(range.start, end);
    require(is_within, OUT_OF_RANGE);
    // A loop of known length runs to its end on a failed point too, so a known range is cut to what there is.
    let end = end.known().zip(len.known()).map_or(end, |(end, len)| int(end.min(len)));
    (range.start, end.distance_from(range.start))
}

/// A count that decides which elements are borrowed mutably, and so must be known.
pub(super) fn fixed(count: Int<usize>) -> usize {
    count.known().unwrap_or_else(|| {
        give_up("it writes to a run-time part of an array; loop over the indices instead");
        0
    })
}

impl Int<usize> {
    /// `self − start`, which is known for a range such as `i..i + 2`, and 0 for a known range that runs backwards.
    fn distance_from(self, start: Self) -> Self {
        if let (Some(end), Some(start)) = (self.known(), start.known()) {
            return int(end.saturating_sub(start));
        }
        let [(end_base, end), (start_base, offset)] = [self, start].map(Self::base_and_offset);
        match end.checked_sub(offset) {
            Some(len @ 0..=4096) if end_base == start_base => int(len as usize),
            _ => self - start,
        }
    }

    /// The integer as some value plus a constant.
    fn base_and_offset(self) -> (Value, i64) {
        use quadrille_ir::Binary::{Add, Sub};
        with(|tracer| {
            let mut base = tracer.value(self.0);
            let mut offset = 0_i64;
            while let Op::Binary(op @ (Add | Sub), a, b) = tracer.builder.function()[base].op {
                let (rest, term) = match (tracer.builder.known(a), tracer.builder.known(b)) {
                    (_, Some(Scalar::Int(term))) => {
                        (a, if op == Add { term } else { term.wrapping_neg() })
                    }
                    (Some(Scalar::Int(term)), _) if op == Add => (b, term),
                    _ => break,
                };
                base = rest;
                offset = offset.wrapping_add(term);
            }
            (base, offset)
        })
    }
}
