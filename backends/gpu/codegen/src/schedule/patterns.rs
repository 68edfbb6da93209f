//! Offsets as one base for each element, plus a pattern that many elements share.
//!
//! Wherever a mesh is numbered in a regular way, as a refined one is within each of its coarse cells,
//! few patterns cover it, and a kernel reads eight bytes an element in place of four a node.
//!
//! Those bytes also mark seams. Two consecutive elements have one if each row of the second starts
//! with the node on which that row of the first ends.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// Fewer offsets than this stay in cache as they are.
const FEWEST_OFFSETS: usize = 1 << 12;

/// Patterns pay if each serves at least this many elements.
const FEWEST_USES: usize = 8;

/// The bit of a head that marks a seam with the previous element.
pub(crate) const SEAM_BEFORE: u32 = 32;

/// The bit of a head that marks a seam with the next element.
pub(crate) const SEAM_AFTER: u32 = 33;

/// The lowest bit of the number of a head's pattern.
pub(crate) const PATTERN: u32 = 34;

/// Offset `n` of an element is the low half of its head plus entry `n` of its pattern, wrapping.
#[derive(Clone)]
pub(crate) struct Patterns {
    /// 64 bits for each element, the low half first.
    pub heads: Arc<Vec<u32>>,
    pub patterns: Arc<Vec<u32>>,
}

/// What was found in some offsets that are still alive, so that their plans share one copy.
struct Finding {
    offsets: Weak<Vec<u32>>,
    nodes_and_row: [usize; 2],
    patterns: Option<Patterns>,
}

static FINDINGS: Mutex<Vec<Finding>> = Mutex::new(Vec::new());

impl Patterns {
    /// The patterns of offsets with `nodes` to an element and `row` to a row, if they are worth having.
    pub fn of(offsets: &Arc<Vec<u32>>, nodes: usize, row: usize) -> Option<Self> {
        if offsets.len() < FEWEST_OFFSETS || nodes <= 2 {
            return None;
        }
        let mut findings = FINDINGS.lock();
        let nodes_and_row = [nodes, row];
        findings.retain(|finding| finding.offsets.strong_count() > 0);
        let is_same = |finding: &&Finding| {
            finding.offsets.as_ptr() == Arc::as_ptr(offsets)
                && finding.nodes_and_row == nodes_and_row
        };
        if let Some(finding) = findings.iter().find(is_same) {
            return finding.patterns.clone();
        }
        let patterns = Self::search(offsets, nodes, row);
        findings.push(Finding {
            offsets: Arc::downgrade(offsets),
            nodes_and_row,
            patterns: patterns.clone(),
        });
        patterns
    }

    fn search(offsets: &[u32], nodes: usize, row: usize) -> Option<Self> {
        let elements = offsets.len() / nodes;
        let mut heads = Vec::with_capacity(2 * elements);
        let mut patterns = Vec::new();
        let mut numbers: FxHashMap<Vec<u32>, u32> = FxHashMap::default();
        let mut pattern = vec![0; nodes];
        let mut number = 0;
        let mut previous = None;
        for element in offsets.chunks(nodes) {
            let base = element[nodes / 2];
            for (step, offset) in pattern.iter_mut().zip(element) {
                *step = offset.wrapping_sub(base);
            }
            if !patterns[number as usize * nodes..].starts_with(&pattern) {
                number = numbers.get(&pattern).copied().unwrap_or_else(|| {
                    patterns.extend_from_slice(&pattern);
                    numbers.insert(pattern.clone(), numbers.len() as u32);
                    numbers.len() as u32 - 1
                });
            }
            if numbers.len() * FEWEST_USES > elements {
                return None;
            }
            let has_seam =
                previous.replace(element).is_some_and(|previous| meet(previous, element, row));
            if let Some(high) = heads.last_mut() {
                *high |= u32::from(has_seam) << (SEAM_AFTER - 32);
            }
            heads.extend([
                base,
                number << (PATTERN - 32) | u32::from(has_seam) << (SEAM_BEFORE - 32),
            ]);
        }
        Some(Self { heads: Arc::new(heads), patterns: Arc::new(patterns) })
    }
}

fn meet(first: &[u32], second: &[u32], row: usize) -> bool {
    first.chunks(row).zip(second.chunks(row)).all(|(first, second)| first.last() == second.first())
}
