//! Offsets as one base for each element, plus a pattern that many elements share.
//!
//! Wherever a mesh is numbered in a regular way, as a refined one is within each of its coarse cells,
//! few patterns cover it, and a kernel reads eight bytes an element in place of four a node.
//!
//! Those bytes also mark seams. Two consecutive elements have one if each row of the second starts
//! with the node on which that row of the first ends.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use quadrille_element::parallel::{self, Classes};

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
    nodes: usize,
    row: usize,
    patterns: Option<Patterns>,
}

static FINDINGS: Mutex<Vec<Finding>> = Mutex::new(Vec::new());

impl Patterns {
    /// The patterns of offsets with `nodes` to an element and `row` to a row, if they are worth having.
    pub fn of(offsets: &Arc<Vec<u32>>, nodes: usize, row: usize) -> Option<Self> {
        if offsets.len() < FEWEST_OFFSETS || nodes <= 2 {
            return None;
        }
        let known = |findings: &[Finding]| {
            // Where there are no patterns, the length of a row makes no difference.
            let is_same = |finding: &&Finding| {
                finding.offsets.as_ptr() == Arc::as_ptr(offsets)
                    && finding.nodes == nodes
                    && (finding.row == row || finding.patterns.is_none())
            };
            findings.iter().find(is_same).map(|finding| finding.patterns.clone())
        };
        if let Some(patterns) = known(&FINDINGS.lock()) {
            return patterns;
        }
        // The search waits for other threads, so it holds no lock.
        let patterns = Self::search(offsets, nodes, row);
        let mut findings = FINDINGS.lock();
        findings.retain(|finding| finding.offsets.strong_count() > 0);
        known(&findings).unwrap_or_else(|| {
            findings.push(Finding {
                offsets: Arc::downgrade(offsets),
                nodes,
                row,
                patterns: patterns.clone(),
            });
            patterns
        })
    }

    fn search(offsets: &[u32], nodes: usize, row: usize) -> Option<Self> {
        let elements = offsets.len() / nodes;
        let element = |index: usize| &offsets[index * nodes..][..nodes];
        let base = |index: usize| element(index)[nodes / 2];
        let write_pattern = |index: usize, pattern: &mut [u32]| {
            let base = base(index);
            for (step, offset) in pattern.iter_mut().zip(element(index)) {
                *step = offset.wrapping_sub(base);
            }
        };
        let task = parallel::TASK.div_ceil(nodes);
        let mut hashes = parallel::zeroed(elements);
        parallel::map((0..).step_by(task).zip(hashes.chunks_mut(task)), |(first, hashes)| {
            let mut pattern = vec![0; nodes];
            for (index, hash) in (first..).zip(hashes) {
                write_pattern(index, &mut pattern);
                *hash = parallel::hash(&pattern);
            }
        });
        let Classes { numbers, firsts } = Classes::of(&hashes, elements / FEWEST_USES)?;
        let mut patterns = parallel::zeroed(firsts.len() * nodes);
        parallel::for_each_row(&mut patterns, nodes, |number, pattern| {
            write_pattern(firsts[number] as usize, pattern)
        });

        let has_seam = |next: usize| {
            u32::from(0 < next && next < elements && meet(element(next - 1), element(next), row))
        };
        let mut heads = parallel::zeroed(2 * elements);
        let fits =
            parallel::map((0..).step_by(task).zip(heads.chunks_mut(2 * task)), |(first, heads)| {
                let mut pattern = vec![0; nodes];
                let mut before = has_seam(first);
                for (index, head) in (first..).zip(heads.as_chunks_mut().0) {
                    let number = numbers[index];
                    write_pattern(index, &mut pattern);
                    // Two patterns may have one hash.
                    if patterns[number as usize * nodes..][..nodes] != pattern {
                        return false;
                    }
                    let after = has_seam(index + 1);
                    let seams = before << (SEAM_BEFORE - 32) | after << (SEAM_AFTER - 32);
                    *head = [base(index), number << (PATTERN - 32) | seams];
                    before = after;
                }
                true
            });
        (!fits.contains(&false))
            .then(|| Self { heads: Arc::new(heads), patterns: Arc::new(patterns) })
    }
}

fn meet(first: &[u32], second: &[u32], row: usize) -> bool {
    first.chunks(row).zip(second.chunks(row)).all(|(first, second)| first.last() == second.first())
}
