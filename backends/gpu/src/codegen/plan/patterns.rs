//! Offsets as one base for each element, plus a pattern that many elements share.
//!
//! Wherever a mesh is numbered in a regular way, as a refined one is within each of its coarse cells,
//! few patterns cover it, and a kernel reads eight bytes an element in place of four a node.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// Fewer offsets than this stay in cache as they are.
const FEWEST_OFFSETS: usize = 1 << 12;

/// Patterns pay if each serves at least this many elements.
const FEWEST_USES: usize = 8;

/// Offset `n` of element `e` is `heads[2 * e] + patterns[heads[2 * e + 1] * nodes + n]`, wrapping.
#[derive(Clone)]
pub(super) struct Patterns {
    pub heads: Arc<Vec<u32>>,
    pub patterns: Arc<Vec<u32>>,
}

/// What was found in some offsets that are still alive, so that their plans share one copy.
struct Finding {
    offsets: Weak<Vec<u32>>,
    nodes: usize,
    patterns: Option<Patterns>,
}

static FINDINGS: Mutex<Vec<Finding>> = Mutex::new(Vec::new());

impl Patterns {
    /// The patterns of offsets with `nodes` to an element, if they are worth having.
    pub fn of(offsets: &Arc<Vec<u32>>, nodes: usize) -> Option<Self> {
        if offsets.len() < FEWEST_OFFSETS || nodes <= 2 {
            return None;
        }
        let mut findings = FINDINGS.lock();
        findings.retain(|finding| finding.offsets.strong_count() > 0);
        let is_same = |f: &&Finding| f.offsets.as_ptr() == Arc::as_ptr(offsets) && f.nodes == nodes;
        if let Some(finding) = findings.iter().find(is_same) {
            return finding.patterns.clone();
        }
        let patterns = Self::search(offsets, nodes);
        findings.push(Finding {
            offsets: Arc::downgrade(offsets),
            nodes,
            patterns: patterns.clone(),
        });
        patterns
    }

    fn search(offsets: &[u32], nodes: usize) -> Option<Self> {
        let elements = offsets.len() / nodes;
        let (mut heads, mut patterns) = (Vec::with_capacity(2 * elements), Vec::new());
        let mut numbers: FxHashMap<Vec<u32>, u32> = FxHashMap::default();
        let (mut pattern, mut last) = (vec![0; nodes], 0);
        for element in offsets.chunks(nodes) {
            let base = element[nodes / 2];
            pattern
                .iter_mut()
                .zip(element)
                .for_each(|(step, offset)| *step = offset.wrapping_sub(base));
            if patterns.get(last as usize * nodes..).is_none_or(|rest| !rest.starts_with(&pattern))
            {
                last = numbers.get(&pattern).copied().unwrap_or_else(|| {
                    patterns.extend_from_slice(&pattern);
                    numbers.insert(pattern.clone(), numbers.len() as u32);
                    numbers.len() as u32 - 1
                });
            }
            if numbers.len() * FEWEST_USES > elements {
                return None;
            }
            heads.extend([base, last]);
        }
        Some(Self { heads: Arc::new(heads), patterns: Arc::new(patterns) })
    }
}
