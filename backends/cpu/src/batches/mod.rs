//! What is learnt from a plan's restrictions before it runs.
//!
//! A batch is as many consecutive elements as a vector has lanes, or twice as many in single precision.
//! The lanes that the last batch cannot fill repeat its first element.

mod patches;
mod runs;
mod window;

use std::ops::Range;
use std::sync::Arc;

use quadrille_device::plugin::{Input, Nodal, Output, Plan, Step, Transform};

pub(crate) use patches::Patches;
pub(crate) use window::{Slots, Window};

use crate::program::{LINE, WORD};

/// The entries of a vector that are zeroed together, and that only one thread adds to at a time.
pub(crate) const BLOCK: usize = LINE / WORD;

/// A vector into which a plan sums.
pub(crate) struct Sum {
    pub argument: usize,
    /// Whether every entry gets just one term, which can then be stored rather than added.
    pub is_single: bool,
    /// The windows through which it is reached.
    windows: Vec<usize>,
    pub len: usize,
    /// The entries that no batch zeroes.
    pub unreached: Vec<Range<usize>>,
}

/// The tables that generated code reads.
///
/// Each batch has a record of words: the number of its elements; for each window, the three of
/// [`Window::record`]; and for each sum, the address and the length of the list of blocks that this
/// batch is the first to reach, each given by its first entry. In single precision, a last word is 1 if
/// more than half its lanes are filled.
pub(crate) struct Batches {
    pub count: usize,
    /// The elements of a batch.
    pub lanes: usize,
    is_single: bool,
    pub windows: Vec<Arc<Window>>,
    pub sums: Vec<Sum>,
    pub patches: Patches,
    pub records: Vec<usize>,
    /// What the records point into.
    _fresh: Vec<usize>,
}

impl Batches {
    /// The record's word that holds the number of elements.
    pub const FILLED: usize = 0;

    /// `work` is roughly the number of instructions for one batch. It uses the threads of the caller's pool.
    pub fn new(plan: &Plan, lanes: usize, work: usize) -> Self {
        let is_single = plan.scaling.is_some();
        let lanes = if is_single { 2 * lanes } else { lanes };
        let count = plan.elements.div_ceil(lanes);
        let mut windows = Vec::new();
        let mut sums = Vec::<Sum>::new();
        for input in &plan.inputs {
            if let Input::Nodal(nodal) = input {
                add_windows(&mut windows, nodal, lanes);
            }
        }
        for output in &plan.outputs {
            let Output::Nodal(nodal) = output else { continue };
            let own = add_windows(&mut windows, nodal, lanes);
            match sums.iter_mut().find(|sum| sum.argument == nodal.argument) {
                Some(sum) => {
                    sum.is_single = false;
                    sum.windows.extend(own);
                }
                None => sums.push(Sum {
                    argument: nodal.argument,
                    is_single: reaches_each_entry_once(nodal),
                    windows: own,
                    len: nodal.restriction.vector_len(),
                    unreached: Vec::new(),
                }),
            }
        }
        let (patches, fresh) = patches::cut(count, work, &windows, &mut sums);
        let mut records = Vec::with_capacity(count * (1 + 3 * windows.len() + 2 * sums.len()));
        for batch in 0..count {
            records.push(lanes.min(plan.elements - batch * lanes));
            records.extend(windows.iter().flat_map(|window| window.record(batch)));
            for list in &fresh.lists[batch * sums.len()..][..sums.len()] {
                records.extend([fresh.entries[list.clone()].as_ptr() as usize, list.len()]);
            }
            records.extend(
                is_single.then_some(usize::from(plan.elements - batch * lanes > lanes / 2)),
            );
        }
        Self { count, lanes, is_single, windows, sums, patches, records, _fresh: fresh.entries }
    }

    /// The first of a window's words in a record.
    pub fn window_word(&self, window: usize) -> usize {
        1 + 3 * window
    }

    /// The first of a sum's words in a record.
    pub fn sum_word(&self, sum: usize) -> usize {
        self.window_word(self.windows.len()) + 2 * sum
    }

    /// The word that says whether a batch in single precision has a second group of elements.
    pub fn second_group_word(&self) -> usize {
        self.sum_word(self.sums.len())
    }

    /// The words in a record.
    pub fn record_len(&self) -> usize {
        self.sum_word(self.sums.len()) + usize::from(self.is_single)
    }

    /// The window for a [`Step::Nodes`] of one of the plan's fields.
    pub fn window(&self, nodal: &Nodal, first: usize, shape: [usize; 3]) -> usize {
        let found = self.windows.iter().position(|window| window.serves(nodal, first, shape));
        found.expect("every run of nodes has a window")
    }

    /// The windows of all a field's runs of nodes.
    pub fn windows_of(&self, nodal: &Nodal) -> impl Iterator<Item = usize> {
        runs(nodal).map(move |(_, first, shape)| self.window(nodal, first, shape))
    }
}

fn runs(nodal: &Nodal) -> impl Iterator<Item = (usize, usize, [usize; 3])> {
    nodal.evaluation.steps.iter().enumerate().filter_map(|(index, step)| match *step {
        Step::Nodes { first, shape } => Some((index, first, shape)),
        Step::Sweep { .. } => None,
    })
}

/// Gives the window of each of a field's runs of nodes, adding those that are new.
fn add_windows(windows: &mut Vec<Arc<Window>>, nodal: &Nodal, lanes: usize) -> Vec<usize> {
    let find = |(_, first, shape)| {
        windows.iter().position(|window| window.serves(nodal, first, shape)).unwrap_or_else(|| {
            windows.push(Window::get(nodal, first, shape, lanes));
            windows.len() - 1
        })
    };
    runs(nodal).map(find).collect()
}

fn reaches_each_entry_once(nodal: &Nodal) -> bool {
    let addressing = nodal.restriction.addressing();
    let evaluation = &nodal.evaluation;
    let root = |mut step: usize| {
        while let Step::Sweep { source, .. } = evaluation.steps[step] {
            step = source;
        }
        step
    };
    let fed = runs(nodal).filter(|&(run, ..)| evaluation.channels.iter().any(|&c| root(c) == run));
    let covered: usize = fed.map(|(_, _, shape)| shape.iter().product::<usize>()).sum();
    let mixes = matches!(addressing.transform, Some(Transform::Tridiagonal(_)));
    addressing.one_to_one && !mixes && covered == nodal.restriction.nodes()
}
