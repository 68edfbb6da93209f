//! The coarse space of one level: nodes gathered into aggregates, each carrying the smooth modes.

use rayon::prelude::*;

use super::sparse::{CHUNK, RowSum, Sparse};

/// Two nodes are strongly coupled when |Aᵢⱼ| > θ √(|Aᵢᵢ| |Aⱼⱼ|), in the norms of their blocks.
const THRESHOLD: f64 = 0.02;

const FREE: usize = usize::MAX;

/// What a matrix does not say about its unknowns.
#[derive(Clone)]
pub(super) struct NearNullspace {
    /// The node of each unknown. A node's unknowns are never separated.
    pub(super) nodes: Vec<u32>,
    /// Vectors that the matrix nearly annihilates: constants, or rigid motions.
    pub(super) modes: Vec<Vec<f64>>,
}

/// The piecewise prolongation, which reproduces the modes exactly, and the coarse unknowns.
/// `scales` is the inverse of the diagonal.
pub(super) fn coarsen(
    matrix: &Sparse,
    scales: &[f64],
    unknowns: &NearNullspace,
) -> (Sparse, NearNullspace) {
    let node_count = unknowns.nodes.iter().max().map_or(0, |&last| last as usize + 1);
    let by_node = members(node_count, unknowns.nodes.iter().map(|&node| node as usize));
    let (aggregates, count) =
        Couplings { matrix, scales, nodes: &unknowns.nodes, by_node }.aggregate();
    // An unknown that is coupled to no other, as a fixed one is, needs only the smoother.
    let is_coupled = |row| matrix.row(row).any(|(column, value)| column != row && value != 0.0);
    let owner = |(row, &node)| if is_coupled(row) { aggregates[node as usize] } else { FREE };
    let by_aggregate = members(count, unknowns.nodes.iter().enumerate().map(owner));

    let mut restriction = Sparse::new(matrix.height());
    let mut coarse =
        NearNullspace { nodes: Vec::new(), modes: vec![Vec::new(); unknowns.modes.len()] };
    for aggregate in 0..count {
        let rows = || by_aggregate.row(aggregate).map(|(row, _)| row);
        let pieces: Vec<Vec<_>> =
            unknowns.modes.iter().map(|mode| rows().map(|row| mode[row]).collect()).collect();
        for vector in orthonormal_basis(&pieces) {
            coarse.nodes.push(aggregate as u32);
            for (mode, own) in coarse.modes.iter_mut().zip(&pieces) {
                mode.push(dot(own, &vector));
            }
            restriction.push_row(rows().zip(vector).filter(|entry| entry.1 != 0.0));
        }
    }
    (restriction.transposed(), coarse)
}

/// For each of `count` owners, a row that lists the items which name it.
fn members(count: usize, owners: impl Iterator<Item = usize>) -> Sparse {
    let mut items = Sparse::new(count);
    for owner in owners {
        items.push_row((owner != FREE).then_some((owner, 1.0)));
    }
    items.transposed()
}

/// The squared coupling of each node to each other, relative to their own sizes. It is worked out
/// where it is needed, which for most nodes is nowhere.
struct Couplings<'a> {
    matrix: &'a Sparse,
    scales: &'a [f64],
    nodes: &'a [u32],
    by_node: Sparse,
}

impl Couplings<'_> {
    /// Each entry's part in a node's couplings, with the other node.
    fn terms(&self, node: usize) -> impl Iterator<Item = (usize, f64)> {
        let share = 1.0 / self.by_node.range(node).len() as f64;
        let of_row = move |(row, _): (usize, f64)| {
            self.matrix.row(row).map(move |(column, value)| {
                let scale = (self.scales[row] * self.scales[column]).abs();
                (self.nodes[column] as usize, value * value * scale * share)
            })
        };
        self.by_node.row(node).flat_map(of_row).filter(move |term| term.0 != node)
    }

    fn sums<'s>(&self, node: usize, sum: &'s mut RowSum) -> std::vec::Drain<'s, (usize, f64)> {
        for (other, term) in self.terms(node) {
            sum.add(other, term);
        }
        sum.drain()
    }

    /// The aggregate of each node, and their number. Every node whose strong neighbours are all free
    /// founds one; the rest join their strongest neighbour's.
    fn aggregate(&self) -> (Vec<usize>, usize) {
        let nodes = self.by_node.height();
        let mut founded = vec![FREE; nodes];
        let mut count = 0;
        let mut sum = RowSum::new(nodes);
        let mut group = Vec::new();
        let is_strong = |&(_, square): &(usize, f64)| square > THRESHOLD * THRESHOLD;
        for node in 0..nodes {
            let is_taken = |member: usize| founded[member] != FREE;
            // One strong term settles the matter for most nodes, with no sum.
            if is_taken(node) || self.terms(node).any(|term| is_taken(term.0) && is_strong(&term)) {
                continue;
            }
            group.clear();
            group.extend(self.sums(node, &mut sum).filter(is_strong).map(|(other, _)| other));
            if !group.is_empty() && !group.iter().copied().any(is_taken) {
                for &member in group.iter().chain([&node]) {
                    founded[member] = count;
                }
                count += 1;
            }
        }
        let owner = |sum: &mut RowSum, node: usize| {
            if founded[node] != FREE {
                return founded[node];
            }
            let taken =
                self.sums(node, sum).filter(|&(other, s)| founded[other] != FREE && s > 0.0);
            taken.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(FREE, |(other, _)| founded[other])
        };
        let all = (0..nodes).into_par_iter().with_min_len(CHUNK.max(nodes / 64));
        (all.map_init(|| RowSum::new(nodes), owner).collect(), count)
    }
}

/// Gram-Schmidt, twice over, dropping the vectors that add nothing.
fn orthonormal_basis(vectors: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let mut basis: Vec<Vec<f64>> = Vec::new();
    for vector in vectors {
        let mut rest = vector.clone();
        for unit in basis.iter().chain(&basis) {
            let overlap = dot(unit, &rest);
            for (x, unit) in rest.iter_mut().zip(unit) {
                *x -= overlap * unit;
            }
        }
        let length = dot(&rest, &rest).sqrt();
        if length > 1e-9 * dot(vector, vector).sqrt() {
            basis.push(rest.into_iter().map(|x| x / length).collect());
        }
    }
    basis
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
