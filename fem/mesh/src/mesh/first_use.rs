//! Numbering things in the order in which cells first use them, on all threads.
//!
//! Consecutive cells make a task. Each task first claims the *slots* that it uses, and the earliest claim
//! holds. That says how many numbers each task gives out, so all can then number their own slots at once.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use quadrille_core::parallel;
use rayon::prelude::*;

use super::MAX_ENTITIES;
use crate::Result;
use crate::error::ensure_limit;

/// In a list of slots, something that nothing else uses.
#[doc(hidden)]
pub const UNSHARED: u32 = u32::MAX;

/// The bit of a slot's state that says that the rest is its number. Below it, a state is the mark of the
/// task that has claimed the slot, or 0. So the greatest state prevails.
const NUMBERED: u32 = 1 << 31;

fn mark(task: usize) -> u32 {
    NUMBERED - 1 - task as u32
}

/// Slots, each of which stands for some consecutive numbers. They are numbered in rounds of tasks.
pub(super) struct Slots {
    states: Vec<AtomicU32>,
    /// How many numbers have been given out.
    pub count: usize,
}

/// The claims of one task.
pub(super) struct Claims<'a> {
    states: &'a [AtomicU32],
    /// For each task, the numbers that earlier ones have taken from it.
    lost: &'a [AtomicUsize],
    mark: u32,
    won: usize,
}

impl Claims<'_> {
    /// Claims a slot of `size` numbers.
    #[inline]
    pub fn add(&mut self, slot: u32, size: usize) {
        let Some(state) = self.states.get(slot as usize) else {
            self.won += size;
            return;
        };
        if state.load(Relaxed) < self.mark {
            let before = state.fetch_max(self.mark, Relaxed);
            if before < self.mark {
                self.won += size;
                if before != 0 {
                    self.lost[(mark(0) - before) as usize].fetch_add(size, Relaxed);
                }
            }
        }
    }
}

/// What a task finds in a slot that it uses.
pub(super) enum Use {
    /// The task is the first to use it, and has now given it numbers from this one on.
    First(u32),
    Numbered(u32),
    /// An earlier task will number it.
    Pending,
}

impl Slots {
    /// This and the other methods must be called in a pool of threads.
    pub fn new(len: usize) -> Self {
        let mut states = parallel::reserved(len);
        states.par_extend(
            (0..len).into_par_iter().with_min_len(parallel::TASK).map(|_| AtomicU32::new(0)),
        );
        Self { states, count: 0 }
    }

    pub fn len(&self) -> usize {
        self.states.len()
    }

    /// Lets each task `claim` its slots, and returns the numbers that each is to give out.
    pub fn claim(
        &mut self,
        tasks: usize,
        claim: impl Fn(usize, &mut Claims) + Sync,
    ) -> Result<Vec<Range<u32>>> {
        let lost = Vec::from_iter((0..tasks).map(|_| AtomicUsize::new(0)));
        let won = parallel::map(0..tasks, |task| {
            let mut claims = Claims { states: &self.states, lost: &lost, mark: mark(task), won: 0 };
            claim(task, &mut claims);
            claims.won
        });
        let mut ranges = Vec::new();
        for (won, lost) in won.into_iter().zip(lost) {
            let start = self.count;
            self.count += won - lost.into_inner();
            ranges.push(start as u32..self.count as u32);
        }
        ensure_limit("the number of nodes", self.count as u128, MAX_ENTITIES)?;
        Ok(ranges)
    }

    /// Uses a slot of `size` numbers for a task, which takes them from those that it has `left` if it is the first.
    #[inline]
    pub fn take(&self, task: usize, slot: u32, size: usize, left: &mut Range<u32>) -> Use {
        let first = left.start;
        if let Some(state) = self.states.get(slot as usize) {
            match state.load(Relaxed) {
                own if own == mark(task) => state.store(NUMBERED | first, Relaxed),
                NUMBERED.. => return Use::Numbered(self.number(slot)),
                _ => return Use::Pending,
            }
        }
        left.start += size as u32;
        Use::First(first)
    }

    /// The first number of a slot that has been numbered.
    #[inline]
    pub fn number(&self, slot: u32) -> u32 {
        self.states[slot as usize].load(Relaxed) & !NUMBERED
    }
}

/// Replaces each slot in the `lists` by a number, counting in the order of first use, and returns how many
/// there are. A slot is below `slot_count`, or is [`UNSHARED`]. It must be called in a pool of threads.
#[doc(hidden)]
pub fn number_by_first_use<'a>(
    lists: impl Iterator<Item = &'a mut [u32]>,
    slot_count: usize,
) -> Result<usize> {
    let mut slots = Slots::new(slot_count);
    let mut chunks = Vec::from_iter(lists.flat_map(|list| list.chunks_mut(parallel::TASK)));
    let ranges = slots.claim(chunks.len(), |task, claims| {
        for &slot in &*chunks[task] {
            claims.add(slot, 1);
        }
    })?;
    let pending =
        parallel::map(chunks.iter_mut().zip(ranges).enumerate(), |(task, (chunk, mut left))| {
            let mut pending = Vec::new();
            for (place, slot) in (0_u32..).zip(chunk.iter_mut()) {
                match slots.take(task, *slot, 1, &mut left) {
                    Use::First(number) | Use::Numbered(number) => *slot = number,
                    Use::Pending => pending.push(place),
                }
            }
            pending
        });
    parallel::map(chunks.into_iter().zip(pending), |(chunk, pending)| {
        for place in pending {
            chunk[place as usize] = slots.number(chunk[place as usize]);
        }
    });
    Ok(slots.count)
}

#[cfg(test)]
mod tests {
    use quadrille_core::plugin::Threads;

    use super::*;

    #[test]
    fn any_number_of_threads_numbers_as_one_pass_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        let slot = |_| if rng.u8(..8) == 0 { UNSHARED } else { rng.u32(..200_000) };
        let slots = Vec::from_iter((0..500_000).map(slot));
        let mut numbers = vec![None; 200_000];
        let mut count = 0;
        let number = |&slot: &u32| {
            let mut next = || {
                count += 1;
                count - 1
            };
            match numbers.get_mut(slot as usize) {
                Some(known) => *known.get_or_insert_with(next),
                None => next(),
            }
        };
        let expected = Vec::from_iter(slots.iter().map(number));
        for threads in [1, 7] {
            let mut found = slots.clone();
            let total = Threads::new(threads)
                .install(|| number_by_first_use(found.chunks_mut(300_000), 200_000));
            assert!(total.unwrap() == count as usize && found == expected, "{threads} threads");
        }
    }
}
