//! Which entries of an element's matrix can lie on the diagonal of the whole.

use std::sync::Arc;

use quadrille_element::restriction::{Addressing, Restriction};

use crate::{ABSENT, share};

/// Which of an element's test and trial nodes lie at the same place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Meeting {
    /// No two do.
    None,
    /// Only nodes of the same number.
    Same,
    /// Any may, as across a periodic mesh that is one cell wide.
    Any,
}

/// Finds meetings from the shapes of restrictions, and looks through each array of offsets only once.
#[derive(Default)]
pub struct Meetings {
    /// Whether each array lists a node twice in one element.
    repeats: Vec<(Arc<Vec<u32>>, bool)>,
}

impl Meetings {
    /// That of two scalar restrictions `at_entries`, or else at the nodes of one field, if their shapes settle it.
    pub fn evident(&mut self, sides: [&Restriction; 2], at_entries: bool) -> Option<Meeting> {
        let [test, trial] = sides.map(Restriction::addressing);
        let (offsets, trial_offsets) = test.offsets.zip(trial.offsets)?;
        let stride = test.node_stride;
        if trial.node_stride != stride || stride == 0 {
            return None;
        }
        if at_entries && test.first != trial.first {
            return (!test.first.abs_diff(trial.first).is_multiple_of(stride))
                .then_some(Meeting::None);
        }
        if !Arc::ptr_eq(offsets, trial_offsets) || sides[0].nodes() != sides[1].nodes() {
            return None;
        }
        let known =
            self.repeats.iter().find(|other| Arc::ptr_eq(&other.0, offsets)).map(|other| other.1);
        let has_repeats = known.unwrap_or_else(|| {
            let found = has_repeats(offsets, sides[0].nodes());
            self.repeats.push((offsets.clone(), found));
            found
        });
        Some(if has_repeats { Meeting::Any } else { Meeting::Same })
    }
}

/// Whether any element, of `nodes` each, lists a node twice that is not constrained.
fn has_repeats(offsets: &[u32], nodes: usize) -> bool {
    let bits = (8 * nodes).next_power_of_two().ilog2();
    let scratch = || (vec![ABSENT; 1 << bits], false);
    let found = share(offsets.chunks(1024 * nodes), scratch, |(table, found), chunk| {
        for element in chunk.chunks_exact(nodes) {
            table.fill(ABSENT);
            for &offset in element.iter().filter(|&&offset| offset < Addressing::CONSTRAINED) {
                // Fibonacci hashing, with linear probing.
                let mut slot =
                    (u64::from(offset).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits)) as usize;
                while table[slot] != ABSENT {
                    *found |= table[slot] == offset;
                    slot = (slot + 1) % table.len();
                }
                table[slot] = offset;
            }
        }
    });
    found.iter().any(|own| own.1)
}
