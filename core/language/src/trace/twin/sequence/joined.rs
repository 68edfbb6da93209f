//! The adapters that join sequences: side by side, and end to end.

use super::pass::tick;
use super::sources::Item;
use super::{Adapter, Extent, Fresh, IntoSequence, Sequence, give_up};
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
) -> impl Fresh<Item = (A::Item, B::Item)> {
    let mut left = a.extent();
    let mut right = b.extent();
    if !right.has_gaps {
        left = left.ending_after(right.len);
    }
    if !left.has_gaps {
        right = right.ending_after(left.len);
    }
    let extent = zipped(left, right);
    let mut count = int(0);
    Adapter::new(extent, move |index, pass| {
        let is_sealed = extent.has_closure && pass.is_reversed();
        if right.has_gaps {
            pass.proceed(lt(count, left.len))?;
            let second = b.at(index, pass)?;
            return Some((pass.fill(&mut a, tick(&mut count), is_sealed)?, second));
        }
        let first = pass.fill(&mut a, index, is_sealed && !left.has_gaps)?;
        if left.has_gaps {
            pass.proceed(lt(count, right.len))?;
        }
        let index = if left.has_gaps { tick(&mut count) } else { index };
        Some((first, pass.fill(&mut b, index, is_sealed)?))
    })
}

fn zipped(left: Extent, right: Extent) -> Extent {
    if left.has_gaps && right.has_gaps {
        give_up("it zips two iterators that both drop items; zip first, and filter the pairs");
    }
    let leader = if right.has_gaps { right } else { left };
    let counter = left.counter.max(right.counter);
    let has_closure = left.has_closure || right.has_closure;
    Extent { counter, has_closure, ..leader.resized(|_| left.items.min(right.items)) }
}

pub(super) fn chain<T: Traced>(
    mut a: impl Sequence<Item = T>,
    mut b: impl Sequence<Item = T>,
) -> impl Fresh<Item = T> {
    let first = a.extent();
    let second = b.extent();
    let len = first.len.saturating_add(second.len);
    let extent = Extent {
        len,
        items: len,
        is_cut: first.is_cut || second.is_cut,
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
) -> impl Fresh<Item = Item<S::Item>> {
    let outer_len = outer.traced_slots();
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
            inner_slots = 0..fixed(inner.insert(item.into_iter()).traced_slots().known())?;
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
