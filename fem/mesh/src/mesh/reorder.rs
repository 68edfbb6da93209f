//! Sorting cells along a Hilbert curve.

use std::ops::Range;
use std::sync::Arc;

use quadrille_core::plugin::Threads;
use rayon::prelude::*;

use super::{CellBlock, Entity, Group, Mesh};

impl Mesh {
    /// The same mesh, with each block's cells sorted along a Hilbert curve and the nodes numbered
    /// as cells first use them. Cells that follow one another then share most of their nodes, so
    /// operators find them in cache. Nodes that no cell uses are dropped.
    ///
    /// Cells that were cut from one cell stay together and in order, so it is quicker, and as good,
    /// to reorder before refining.
    pub fn reordered(&self) -> Self {
        let bounds = self.bounds();
        let mut cell_numbers = vec![0; self.cell_count()];
        let mut node_numbers = vec![u32::MAX; self.node_count()];
        let mut coordinates = Vec::with_capacity(self.coordinates.len());
        let mut blocks = self.blocks.to_vec();
        for (old, new) in self.blocks.iter().zip(&mut blocks) {
            new.nodes.clear();
            for (to, from) in self.sorted_families(old, bounds).into_iter().flatten().enumerate() {
                cell_numbers[old.first + from] = old.first + to;
                new.tags[to] = old.tags[from];
                for &node in old.cell_nodes(from) {
                    let number = &mut node_numbers[node as usize];
                    if *number == u32::MAX {
                        *number = (coordinates.len() / self.space_dimension) as u32;
                        coordinates.extend(&self.point(node)[..self.space_dimension]);
                    }
                    new.nodes.push(*number);
                }
            }
        }
        let moved = |entity: Entity| Entity::new(cell_numbers[entity.cell()], entity.local());
        let group = |group: &Group| group.with_members(group.entities().iter().copied().map(moved));
        let links = self.periodic.iter().map(|link| link.renumbered(moved, &node_numbers));
        Self {
            groups: Arc::new(self.groups.iter().map(group).collect()),
            periodic: Arc::new(links.collect()),
            ..Self::from_checked(self.space_dimension, coordinates, blocks)
        }
    }

    /// The runs of cells with one tag, in the order in which the curve meets them.
    fn sorted_families(&self, block: &CellBlock, [low, high]: [[f64; 3]; 2]) -> Vec<Range<usize>> {
        let size = (0..3).map(|axis| high[axis] - low[axis]).fold(f64::MIN_POSITIVE, f64::max);
        let mut start = 0;
        let run = |tags: &[u64]| {
            start += tags.len();
            start - tags.len()..start
        };
        let mut families: Vec<_> = block.tags.chunk_by(u64::eq).map(run).collect();
        let mean = vec![1.0 / block.nodes_per_cell() as f64; block.nodes_per_cell()];
        let key = |family: &Range<usize>| {
            let centre = self.blend(block.cell_nodes(family.start), &mean);
            let scaled = |axis: usize| (centre[axis] - low[axis]) / size * f64::from(LAST);
            hilbert_index(&mut [0, 1, 2].map(|axis| scaled(axis) as u32)[..self.space_dimension])
        };
        Threads::shared().install(|| families.par_sort_by_cached_key(key));
        families
    }
}

const BITS: u32 = 20;
const LAST: u32 = (1 << BITS) - 1;

/// How far along the Hilbert curve a grid point lies, by Skilling's method: undo each level's turn,
/// interleave the bits, and decode the Gray code.
fn hilbert_index(point: &mut [u32]) -> u64 {
    let mut gray = 0;
    for level in (0..BITS).rev() {
        let below = (1 << level) - 1;
        for axis in 0..point.len() {
            let bit = point[axis] >> level & 1;
            gray = gray << 1 | u64::from(bit);
            let exchanged = if bit == 1 { 0 } else { (point[0] ^ point[axis]) & below };
            point[0] ^= if bit == 1 { below } else { exchanged };
            point[axis] ^= exchanged;
        }
    }
    [1, 2, 4, 8, 16, 32].iter().fold(gray, |index, shift| index ^ index >> shift)
}
