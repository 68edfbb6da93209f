//! The adapters that join sequences: side by side, and end to end.

use super::pass::tick;
use super::sources::Item;
use super::{Adapter, Extent, IntoSequence, Sequence, give_up};
use crate::trace::flow::{Branch, Join};
use crate::trace::repeat::Counter;
use crate::trace::traceable::{Traced, assign};
use crate::trace::tracer::with;
use crate::trace::twin::compare::{Bool, lt};
use crate::trace::twin::integer::int;
use crate::trace::twin::subslice::Frames;

/// The pairs have the slots of the side with gaps, and the other side follows by counting.
pub(super) fn zip<A: Sequence, B: Sequence>(
    mut a: A,
    mut b: B,
) -> impl Sequence<Item = (A::Item, B::Item)> {
    let left = a.extent();
    let right = b.extent();
    let mut count = int(0);
    Adapter::new(zipped(left, right), move |index, pass| {
        if right.has_gaps {
            pass.proceed(lt(count, left.len))?;
            let second = b.at(index, pass)?;
            return Some((a.at(tick(&mut count), pass)?, second));
        }
        let first = a.at(index, pass)?;
        if left.has_gaps {
            pass.proceed(lt(count, right.len))?;
        }
        Some((first, b.at(if left.has_gaps { tick(&mut count) } else { index }, pass)?))
    })
}

fn zipped(left: Extent, right: Extent) -> Extent {
    if left.has_gaps && right.has_gaps {
        give_up("it zips two iterators that both drop items; zip first, and filter the pairs");
    }
    let leader = if right.has_gaps { right } else { left };
    let counter = left.counter.max(right.counter);
    let has_closure = left.has_closure || right.has_closure;
    Extent { counter, has_closure, ..leader.resized(left.len.min(right.len)) }
}

pub(super) fn chain<T: Traced>(
    mut a: impl Sequence<Item = T>,
    mut b: impl Sequence<Item = T>,
) -> impl Sequence<Item = T> {
    let first = a.extent();
    let second = b.extent();
    let extent = Extent {
        len: first.len.saturating_add(second.len),
        counter: first.counter.max(second.counter),
        has_gaps: first.has_gaps || second.has_gaps,
        has_closure: first.has_closure || second.has_closure,
    };
    // The slot at which the second starts. It moves up if the first ends early.
    let mut seam = first.len;
    let mut has_ended = Bool::known(false);
    Adapter::new(extent, move |index, pass| {
        if first.has_gaps {
            assign(has_ended.select(seam.min(index), seam), &mut seam);
            pass.proceed(lt(index, seam.saturating_add(second.len)))?;
        }
        let item = Join::new();
        let mut branch = Branch::new(lt(index, seam));
        if branch.then()
            && let Some(found) = a.at(index, &mut pass.part(&mut has_ended))
        {
            item.set(found);
        }
        if branch.otherwise()
            && let Some(found) = b.at(index - seam, pass)
        {
            item.set(found);
        }
        branch.end().then(|| item.get())
    })
}

/// The inner sequence is a value of the host, so the loop is unrolled, with a slot for each inner one.
pub(super) fn flatten<S: Sequence<Item: IntoSequence>>(
    mut outer: S,
) -> impl Sequence<Item = Item<S::Item>> {
    let outer_len = outer.len();
    let mut slots = 0..;
    let mut outer_slots = 0..;
    let mut inner = None;
    let mut inner_slots = 0..0;
    let mut made_in = with(|tracer| Frames::of(tracer));
    let mut has_ended = Bool::known(false);
    Adapter::new(Extent::endless(Counter::Borrow).with_gaps(), move |index, pass| {
        fixed((index.known() == slots.next() && pass.is_certain()).then_some(()))?;
        while inner_slots.is_empty() || has_ended.0.known().is_some_and(|it| it.to_word() == 1) {
            let slot = outer_slots.next()?;
            pass.proceed(Bool::known(slot < fixed(outer_len.known())?))?;
            let depth = with(|tracer| tracer.frames.len());
            let item = outer.at(int(slot), pass)?;
            fixed((with(|tracer| tracer.frames.len()) == depth).then_some(()))?;
            made_in = with(|tracer| Frames::of(tracer));
            inner_slots = 0..fixed(inner.insert(item.into_iter()).len().known())?;
            has_ended = Bool::known(false);
        }
        // The values that the inner sequence holds do not outlive the branch that it was made in.
        fixed(with(|tracer| made_in.first_closed(tracer)).is_none().then_some(()))?;
        let slot = inner_slots.next()?;
        pass.keep(!has_ended)?;
        inner.as_mut()?.at(int(slot), &mut pass.part(&mut has_ended))
    })
}

fn fixed<T>(known: Option<T>) -> Option<T> {
    if known.is_none() {
        give_up(
            "it has a `flat_map` or a `flatten` that is reversed, or whose sizes depend on the data; \
             write nested loops",
        );
    }
    known
}
