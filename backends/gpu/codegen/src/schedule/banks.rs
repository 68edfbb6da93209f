//! Keeping threads that are served together out of each other's banks of shared memory.

use quadrille_element::plan::Precision;

use super::tasks::{ELEMENT, Task};

/// The four-byte banks of shared memory.
const BANKS: usize = 32;

/// How many values lie side by side in those, which is also how many threads are served together.
fn width(precision: Precision) -> usize {
    if precision == Precision::Single { BANKS } else { BANKS / 2 }
}

/// The most tiles of a task whose conflicts are counted.
const MOST_TILES: usize = 320;

/// How a task's threads run over a buffer.
#[derive(Clone, PartialEq)]
pub(crate) struct Walk {
    spread: Vec<(usize, usize)>,

    width: usize,
}

impl Walk {
    pub fn of(task: &Task, precision: Precision) -> Self {
        Self { spread: task.spread.clone(), width: width(precision) }
    }

    /// The bank in which each tile starts.
    fn banks(&self, strides: [usize; 5]) -> Vec<u8> {
        let mut banks = Vec::with_capacity(MOST_TILES);
        banks.push(0);
        for &(axis, extent) in &self.spread {
            let run = banks.len();
            let step = (strides[axis] % self.width) as u8;
            for tile in run..MOST_TILES.min(run * extent) {
                banks.push((banks[tile - run] + step) % self.width as u8);
            }
        }
        banks
    }

    /// The turns that a request takes on average; 1 if there is no conflict.
    fn conflicts(&self, strides: [usize; 5]) -> f64 {
        let banks = self.banks(strides);
        let turns: usize = banks.chunks(self.width).map(most_in_a_bank).sum();
        turns as f64 / banks.len().div_ceil(self.width) as f64
    }
}

fn most_in_a_bank(banks: &[u8]) -> usize {
    let mut counts = [0; BANKS];
    for &bank in banks {
        counts[usize::from(bank)] += 1;
    }
    counts.into_iter().max().unwrap_or(0)
}

/// The strides of a buffer that leaves some values unused after each row, plane and element.
pub(super) fn strides(extents: [usize; 4], elements: usize, padding: [usize; 3]) -> [usize; 5] {
    let y = extents[0] + padding[0];
    let z = y * extents[1] + padding[1];
    let e = z * extents[2] + padding[2];
    [1, y, z, e * elements, e]
}

/// The mean conflicts of some walks, each of which is made a number of times.
fn conflicts(walks: &[(Walk, usize)], strides: [usize; 5]) -> f64 {
    let total: f64 =
        walks.iter().map(|(walk, times)| walk.conflicts(strides) * *times as f64).sum();
    let times: usize = walks.iter().map(|(_, times)| times).sum();
    if times == 0 { 1.0 } else { total / times as f64 }
}

/// Searches the paddings, giving up a fifth more room for a twentieth fewer conflicts.
pub(super) fn best_strides(
    extents: [usize; 4],
    elements: usize,
    walks: &[(Walk, usize)],
    precision: Precision,
) -> [usize; 5] {
    let choices = |extent: usize, most| if extent > 1 { 0..most } else { 0..1 };
    let [_, rows, planes, components] = extents;
    let mut best = (f64::INFINITY, [0; 5]);
    for row in choices(rows, 3) {
        for plane in choices(planes, width(precision)) {
            for element in choices(elements * components, width(precision)) {
                let strides = strides(extents, elements, [row, plane, element]);
                let room = (strides[ELEMENT] as f64).sqrt().sqrt();
                let cost = if room < best.0 { room * conflicts(walks, strides) } else { room };
                if cost < best.0 {
                    best = (cost, strides);
                }
            }
        }
    }
    best.1
}
