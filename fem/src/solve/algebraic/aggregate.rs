//! The coarse space of one level: nodes gathered into aggregates, each carrying the smooth modes.

use super::sparse::Sparse;

/// Two nodes are strongly coupled when |Aᵢⱼ| > θ √(|Aᵢᵢ| |Aⱼⱼ|), in the norms of their blocks.
const THRESHOLD: f64 = 0.02;

const FREE: usize = usize::MAX;

/// What a matrix does not say about its unknowns.
pub(super) struct Unknowns {
    /// The node of each unknown. A node's unknowns are never separated.
    pub(super) nodes: Vec<u32>,
    /// Vectors that the matrix nearly annihilates: constants, or rigid motions.
    pub(super) modes: Vec<Vec<f64>>,
}

/// The piecewise prolongation, which reproduces the modes exactly, and the coarse unknowns.
pub(super) fn coarsen(matrix: &Sparse, unknowns: &Unknowns) -> (Sparse, Unknowns) {
    let node_count = unknowns.nodes.iter().max().map_or(0, |&last| last as usize + 1);
    let by_node = members(node_count, unknowns.nodes.iter().map(|&node| node as usize));
    let (aggregates, count) = aggregate(&strengths(matrix, &unknowns.nodes, &by_node));
    // An unknown that is coupled to no other, as a fixed one is, needs only the smoother.
    let is_coupled = |row| matrix.row(row).any(|(column, value)| column != row && value != 0.0);
    let owner = |(row, &node)| if is_coupled(row) { aggregates[node as usize] } else { FREE };
    let by_aggregate = members(count, unknowns.nodes.iter().enumerate().map(owner));

    let mut restriction = Sparse::new(matrix.height());
    let mut coarse = Unknowns { nodes: Vec::new(), modes: vec![Vec::new(); unknowns.modes.len()] };
    for aggregate in 0..count {
        let rows = || by_aggregate.row(aggregate).map(|(row, _)| row);
        let pieces: Vec<Vec<_>> =
            unknowns.modes.iter().map(|mode| rows().map(|row| mode[row]).collect()).collect();
        for vector in orthonormal_basis(&pieces) {
            coarse.nodes.push(aggregate as u32);
            coarse
                .modes
                .iter_mut()
                .zip(&pieces)
                .for_each(|(mode, own)| mode.push(dot(own, &vector)));
            restriction.push_row(rows().zip(vector).filter(|entry| entry.1 != 0.0));
        }
    }
    (restriction.transposed(), coarse)
}

/// For each of `count` owners, a row that lists the items which name it.
fn members(count: usize, owners: impl Iterator<Item = usize>) -> Sparse {
    let mut items = Sparse::new(count);
    owners.for_each(|owner| items.push_row((owner != FREE).then_some((owner, 1.0))));
    items.transposed()
}

/// The coupling of each node to each other, relative to their own sizes.
fn strengths(matrix: &Sparse, nodes: &[u32], by_node: &Sparse) -> Sparse {
    let scales: Vec<_> = matrix.diagonal().into_iter().map(|d| super::inverse(d.abs())).collect();
    let size = |node| by_node.row(node).count() as f64;
    Sparse::from_sums(by_node.height(), by_node.height(), |node, sum| {
        let share = 1.0 / size(node);
        for (row, _) in by_node.row(node) {
            for (column, value) in matrix.row(row).filter(|e| nodes[e.0] as usize != node) {
                sum.add(
                    nodes[column] as usize,
                    value * value * scales[row] * scales[column] * share,
                );
            }
        }
    })
}

/// The aggregate of each node, and their number, from the squares of the couplings. Every node
/// whose strong neighbours are all free founds one; the rest join their strongest neighbour's.
fn aggregate(strengths: &Sparse) -> (Vec<usize>, usize) {
    let mut founded = vec![FREE; strengths.height()];
    let mut count = 0;
    for node in 0..strengths.height() {
        let strong = strengths.row(node).filter(|entry| entry.1 > THRESHOLD * THRESHOLD);
        let mut group = strong.map(|(other, _)| other).chain([node]);
        if group.clone().all(|member| founded[member] == FREE) && group.clone().nth(1).is_some() {
            group.by_ref().for_each(|member| founded[member] = count);
            count += 1;
        }
    }
    let join = |node: usize| {
        let taken = strengths.row(node).filter(|&(other, s)| founded[other] != FREE && s > 0.0);
        taken.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(FREE, |(other, _)| founded[other])
    };
    let owner = |(node, &own): (usize, &usize)| if own == FREE { join(node) } else { own };
    (founded.iter().enumerate().map(owner).collect(), count)
}

/// Gram-Schmidt, twice over, dropping the vectors that add nothing.
fn orthonormal_basis(vectors: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let mut basis: Vec<Vec<f64>> = Vec::new();
    for vector in vectors {
        let mut rest = vector.clone();
        for unit in basis.iter().chain(&basis) {
            let overlap = dot(unit, &rest);
            rest.iter_mut().zip(unit).for_each(|(x, unit)| *x -= overlap * unit);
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
