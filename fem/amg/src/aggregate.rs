//! Gathering nodes into aggregates.

use quadrille_base::Result;
use quadrille_sparse::{ABSENT, Array, share};

use crate::strength::Strength;

/// Two nodes are strongly coupled when |Aᵢⱼ| > θ √(|Aᵢᵢ| |Aⱼⱼ|), in the norms of their blocks.
const THRESHOLD: f64 = 0.02;

/// Aggregates are founded in parallel within this many ranges of nodes at most, each of which has at least
/// `LEAST_NODES`. Few are founded between the ranges, but those are less regular.
const RANGES: usize = 32;
const LEAST_NODES: usize = 1 << 18;

/// The aggregate of each node or [`ABSENT`], and their number.
///
/// Every node whose strong neighbours are all free founds one; the rest join their strongest neighbour's.
/// On several ranks, a node that is coupled only to other ranks' is an aggregate by itself.
pub(crate) fn aggregate(strength: &Strength) -> Result<(Array<u32>, usize)> {
    let pattern = &*strength.matrix.pattern;
    let nodes = pattern.height();
    let mut founders = Array::from_fn(nodes, |_| ABSENT)?;
    let len = LEAST_NODES.max(nodes.div_ceil(RANGES));
    let ranges = founders.chunks_mut(len).enumerate();
    let put_off = share(ranges, Vec::new, |put_off, (index, founders)| {
        let first = index * len;
        for node in first..first + founders.len() {
            if !found(strength, node, first, founders) {
                put_off.push(node);
            }
        }
    });
    let mut put_off = put_off.concat();
    put_off.sort();
    for node in put_off {
        found(strength, node, 0, &mut founders);
    }

    let mut numbers = Array::<u32>::zeros(nodes)?;
    let mut count = 0;
    for (node, number) in numbers.iter_mut().enumerate() {
        *number = count;
        count += u32::from(founders[node] as usize == node);
    }
    let mut aggregates = Array::from_fn(nodes, |node| {
        let founder = match founders[node] {
            ABSENT => strongest_founder(strength, node, &founders),
            founder => founder,
        };
        numbers.get(founder as usize).copied().unwrap_or(ABSENT)
    })?;
    if pattern.width > nodes {
        for (node, aggregate) in aggregates.iter_mut().enumerate().filter(|it| *it.1 == ABSENT) {
            let mut components = 0..strength.matrix.block[0];
            if components.any(|i| strength.is_coupled(node, i, |other| other >= nodes)) {
                *aggregate = count;
                count += 1;
            }
        }
    }
    Ok((aggregates, count as usize))
}

/// Lets a node found an aggregate if it can. `founders` are those of the nodes from `first` on. It is
/// false if the answer depends on other nodes than those.
#[inline(always)]
fn found(strength: &Strength, node: usize, first: usize, founders: &mut [u32]) -> bool {
    if founders[node - first] != ABSENT {
        return true;
    }
    let pattern = &*strength.matrix.pattern;
    let neighbours = pattern.range(node).map(|entry| (pattern.columns[entry] as usize, entry));
    let neighbours = neighbours.filter(|&(other, _)| other != node && other < pattern.height());
    let is_strong = |&(other, entry): &(usize, usize)| {
        strength.square(node, other, entry) > THRESHOLD * THRESHOLD
    };
    let founder = |other: usize| founders.get(other.wrapping_sub(first));
    let is_taken = |other| founder(other).is_some_and(|&founder| founder != ABSENT);
    if neighbours.clone().any(|it| is_taken(it.0) && is_strong(&it)) {
        return true;
    }
    if neighbours.clone().any(|it| founder(it.0).is_none() && is_strong(&it)) {
        return false;
    }
    for (other, _) in neighbours.filter(is_strong) {
        founders[other - first] = node as u32;
        founders[node - first] = node as u32;
    }
    true
}

/// The founder of the aggregate that a node is most strongly coupled to, or [`ABSENT`].
#[inline(always)]
fn strongest_founder(strength: &Strength, node: usize, founders: &[u32]) -> u32 {
    let pattern = &*strength.matrix.pattern;
    let mut best = 0;
    for (entry, &other) in pattern.range(node).zip(pattern.row(node)) {
        let Some(&founder) = founders.get(other as usize) else { continue };
        // Couplings that differ only by rounding tie, and then the last node wins, in any order of a row.
        let square = (strength.square(node, other as usize, entry) as f32).to_bits();
        let is_candidate = (founder != ABSENT) & (square != 0);
        best = best.max((u64::from(square) << 32 | u64::from(other)) * u64::from(is_candidate));
    }
    if best == 0 { ABSENT } else { founders[best as u32 as usize] }
}
