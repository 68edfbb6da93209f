//! Cutting the batches into patches for threads, and fixing the order of the sums that they share.
//!
//! Patches are coloured so that few of one colour reach the same block of an output. A patch then
//! waits for every patch of an earlier colour that reaches one of its blocks. The cut and the colours
//! depend on the plan alone, so each entry gets its terms in one order, whoever runs them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use quadrille_device::plugin::parallel;

use super::{BLOCK, Sum, Window};

/// Less work than this, in instructions, is done before other threads could wake.
const WORTH_SHARING: usize = 1 << 19;
/// A patch has at least this much, against which handing it out costs little.
const LEAST_WORK: usize = 1 << 15;
/// The patches of the first cut that is tried.
const PATCHES: usize = 256;
/// Patches are made smaller until there are this many for each colour.
const BREADTH: usize = 24;

const NOBODY: u32 = u32::MAX;

pub(crate) struct Patches {
    size: usize,
    batches: usize,
    /// The patches by colour, an order in which neighbours seldom wait for each other.
    pub by_colour: Vec<usize>,
    /// An order that keeps close to the elements' own, for one thread.
    pub in_turn: Vec<usize>,
    /// For each patch, those that must finish before it starts.
    pub waits: Vec<Vec<usize>>,
}

impl Patches {
    pub fn batches(&self, patch: usize) -> Range<usize> {
        patch * self.size..self.batches.min((patch + 1) * self.size)
    }
}

/// For each batch and then each sum, the blocks that no earlier batch reaches.
pub(super) struct Fresh {
    /// The first entry of each block.
    pub entries: Vec<usize>,
    pub lists: Vec<Range<usize>>,
}

/// The blocks that each batch reaches, numbered through all the sums.
struct Reach<'a> {
    /// The windows of each sum. One that is only stored to has none here.
    windows: Vec<Vec<&'a Window>>,
    /// The number of each sum's first block, and the number of all the blocks.
    firsts: Vec<usize>,
}

impl<'a> Reach<'a> {
    fn new(windows: &'a [Arc<Window>], sums: &[Sum]) -> Self {
        let mut firsts = vec![0];
        for (index, sum) in sums.iter().enumerate() {
            firsts.push(firsts[index] + if sum.is_single { 0 } else { sum.len.div_ceil(BLOCK) });
        }
        let of_sum = |sum: &Sum| {
            let own =
                (0..windows.len()).filter(|index| !sum.is_single && sum.windows.contains(index));
            own.map(|index| &*windows[index]).collect()
        };
        Self { windows: sums.iter().map(of_sum).collect(), firsts }
    }

    /// Gives `visit` ranges of the blocks of one sum that a batch reaches. They may overlap.
    fn visit(&self, batch: usize, sum: usize, mut visit: impl FnMut(Range<usize>)) {
        let first = self.firsts[sum];
        for window in &self.windows[sum] {
            window.visit_blocks(batch, |blocks| visit(first + blocks.start..first + blocks.end));
        }
    }

    /// The blocks that each patch reaches, as ranges that are apart.
    fn of_patches(&self, patches: &Patches) -> Vec<Vec<Range<usize>>> {
        parallel::map(0..patches.batches.div_ceil(patches.size), |patch| {
            let mut ranges = Vec::new();
            for batch in patches.batches(patch) {
                for sum in 0..self.windows.len() {
                    self.visit(batch, sum, |blocks| ranges.push(blocks));
                }
            }
            ranges.sort_unstable_by_key(|blocks| blocks.start);
            ranges.dedup_by(|next, kept| {
                let joins = next.start <= kept.end;
                if joins {
                    kept.end = kept.end.max(next.end);
                }
                joins
            });
            ranges.shrink_to_fit();
            ranges
        })
    }

    fn total(&self) -> usize {
        self.firsts[self.firsts.len() - 1]
    }

    /// Gives each patch the first colour that none of its blocks has seen. The last colour takes
    /// all that are left, whose order the waits then fix like any other.
    fn colour(&self, patches: &Patches) -> Vec<u32> {
        let mut seen = parallel::zeroed::<u128>(self.total());
        let colour = |ranges: Vec<Range<usize>>| {
            let blocks = ranges.iter().flat_map(|blocks| &seen[blocks.clone()]);
            let taken = blocks.fold(0, |taken, colours| taken | colours);
            let colour = taken.trailing_ones().min(u128::BITS - 1);
            for blocks in ranges {
                for colours in &mut seen[blocks] {
                    *colours |= 1 << colour;
                }
            }
            colour
        };
        self.of_patches(patches).into_iter().map(colour).collect()
    }
}

/// Also finds the entries of each sum that no batch zeroes.
pub(super) fn cut(
    batches: usize,
    work: usize,
    windows: &[Arc<Window>],
    sums: &mut [Sum],
) -> (Patches, Fresh) {
    let reach = Reach::new(windows, sums);
    let is_small = batches.saturating_mul(work) < WORTH_SHARING;
    let least = if is_small { batches.max(1) } else { LEAST_WORK.div_ceil(work) };
    let size = batches.div_ceil(PATCHES).max(least);
    let mut patches = Patches { size, batches, by_colour: vec![], in_turn: vec![], waits: vec![] };
    let colours = loop {
        let colours = reach.colour(&patches);
        let used = colours.iter().max().map_or(0, |&last| last + 1);
        if patches.size == least || used < u128::BITS && colours.len() >= BREADTH * used as usize {
            break colours;
        }
        patches.size = (patches.size / 4).max(least);
    };
    patches.by_colour = (0..colours.len()).collect();
    patches.by_colour.sort_by_key(|&patch| colours[patch]);
    let fresh = follow(&mut patches, &reach, sums);
    patches.in_turn = lowest_first(&patches.waits);
    (patches, fresh)
}

/// Goes through the patches by colour, noting who reached each block last, or that nobody has.
fn follow(patches: &mut Patches, reach: &Reach, sums: &mut [Sum]) -> Fresh {
    let mut latest = vec![NOBODY; reach.total()];
    let mut fresh = Fresh {
        entries: parallel::reserved(reach.total()),
        lists: vec![0..0; patches.batches * sums.len()],
    };
    patches.waits = vec![Vec::new(); patches.by_colour.len()];
    for &patch in &patches.by_colour {
        let mut waits = Vec::new();
        for batch in patches.batches(patch) {
            for (index, sum) in sums.iter().enumerate() {
                let start = fresh.entries.len();
                reach.visit(batch, index, |blocks| {
                    for block in blocks {
                        let entry = (block - reach.firsts[index]) * BLOCK;
                        match std::mem::replace(&mut latest[block], patch as u32) {
                            NOBODY => {
                                fresh.entries.extend((entry + BLOCK <= sum.len).then_some(entry))
                            }
                            other
                                if other as usize == patch
                                    || waits.last() == Some(&(other as usize)) => {}
                            other => waits.push(other as usize),
                        }
                    }
                });
                fresh.lists[batch * sums.len() + index] = start..fresh.entries.len();
            }
        }
        waits.sort_unstable();
        waits.dedup();
        patches.waits[patch] = waits.to_vec();
    }
    for (sum, ends) in sums.iter_mut().zip(reach.firsts.windows(2)) {
        sum.unreached = unreached(&latest[ends[0]..ends[1]], sum.len);
    }
    fresh
}

/// The blocks that nobody reached, and a last one that is not whole.
fn unreached(latest: &[u32], len: usize) -> Vec<Range<usize>> {
    let mut ranges = Vec::<Range<usize>>::new();
    for (block, &patch) in latest.iter().enumerate() {
        let entries = block * BLOCK..len.min((block + 1) * BLOCK);
        match ranges.last_mut() {
            _ if patch != NOBODY && entries.len() == BLOCK => {}
            Some(last) if last.end == entries.start => last.end = entries.end,
            _ => ranges.push(entries),
        }
    }
    ranges
}

/// The order that always takes the lowest patch that need not wait.
fn lowest_first(waits: &[Vec<usize>]) -> Vec<usize> {
    let mut followers = vec![Vec::new(); waits.len()];
    for (patch, waits) in waits.iter().enumerate() {
        for &earlier in waits {
            followers[earlier].push(patch);
        }
    }
    let mut pending: Vec<_> = waits.iter().map(Vec::len).collect();
    let mut ready: BinaryHeap<_> =
        (0..waits.len()).filter(|&patch| pending[patch] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(waits.len());
    while let Some(Reverse(patch)) = ready.pop() {
        order.push(patch);
        for &follower in &followers[patch] {
            pending[follower] -= 1;
            ready.extend((pending[follower] == 0).then_some(Reverse(follower)));
        }
    }
    order
}
