//! Giving each rank its share of a mesh.
//!
//! Ranks recognise the vertices that they share by *labels*. A vertex of the mesh as given is labelled
//! from its number, and one that refinement makes from the labels of those that it lies between, so no
//! message is needed. Labels are 128-bit hashes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use quadrille_core::{Backend, Communicator};

use super::split::Split;
use super::{CellBlock, Entity, Group, Mesh};
use crate::error::ensure_limit;
use crate::{Error, Result};

/// The label of a node that no other rank can have.
pub(crate) const PRIVATE: u128 = 0;

/// What a rank's share knows of the whole mesh.
pub(crate) struct Distribution {
    pub world: Communicator,
    /// One for each node.
    pub labels: Vec<u128>,
    /// The share's faces on the boundary of the whole.
    pub boundary: Vec<Entity>,
    pub bounds: [[f64; 3]; 2],
    /// Each cell's place among all the cells, in the order of tags.
    pub places: Vec<usize>,
}

/// Some cells of a mesh, as a mesh.
struct Selection {
    mesh: Mesh,
    labels: Vec<u128>,
    /// The number that each cell had.
    cells: Vec<usize>,
}

/// The label of something that lies between labelled vertices, and that `index` tells from its like.
pub(crate) fn joint_label(labels: &mut [u128], index: usize) -> u128 {
    if labels.contains(&PRIVATE) {
        return PRIVATE;
    }
    labels.sort_unstable();
    let half = |salt: u8| {
        let mut hasher = DefaultHasher::new();
        (salt, &*labels, index).hash(&mut hasher);
        u128::from(hasher.finish())
    };
    (half(0) << 64 | half(1)).max(1)
}

impl Mesh {
    /// This rank's share of the mesh, refined `refinements` times, for a backend that spans ranks. On any
    /// other it is the whole mesh, reordered and refined.
    ///
    /// Every rank passes the same mesh, which is cut into equal runs of a Hilbert curve. Only the share is
    /// refined. It has the whole's [`boundary`](Self::boundary) and [`bounds`](Self::bounds), and two blocks
    /// for each of its blocks: cells that touch no other rank, then those that may.
    pub fn distributed(&self, backend: &Backend, refinements: usize) -> Result<Self> {
        let Some(world) = backend.communicator() else {
            return self.reordered().refined(refinements);
        };
        if self.distribution.is_some() || !self.periodic.is_empty() {
            return Err(Error::invalid(
                "a mesh that is periodic, or is already a rank's share, cannot be distributed",
            ));
        }
        let mut whole = self.reordered();
        // As the last group, the boundary follows the cells through what comes next.
        let boundary = Group::new(whole.dimension() - 1, 0, String::new(), whole.boundary());
        Arc::make_mut(&mut whole.groups).push(boundary);
        let Selection { mesh: mut share, mut labels, cells: parents } =
            whole.share(world.rank(), world.size());
        if refinements > 0 {
            // A rank with no cells must refuse what the others do.
            let cells = (whole.cell_count() as u128).saturating_mul(
                2_u128.saturating_pow((self.dimension() * refinements.min(64)) as u32),
            );
            ensure_limit("the number of cells on all ranks", cells, 1 << 53)?;
            share.check_refinement(refinements)?;
        }
        for _ in 0..refinements {
            let fine = share.refined(1)?;
            (labels, share) = (share.refined_labels(&fine, &labels), fine);
        }
        let Selection { mesh: mut share, labels, cells } = share.border_apart(&labels);
        let (coarse, children) = (whole.tag_places(), 1 << (self.dimension() * refinements));
        let place = |cell: usize| coarse[parents[cell / children]] * children + cell % children;
        let places = cells.into_iter().map(place).collect();
        let boundary =
            Arc::make_mut(&mut share.groups).pop().map(|group| group.entities().to_vec());
        let (world, boundary) = (world.clone(), boundary.unwrap_or_default());
        share.distribution =
            Some(Arc::new(Distribution { world, labels, boundary, places, bounds: self.bounds() }));
        Ok(share)
    }

    pub(crate) fn distribution(&self) -> Option<&Distribution> {
        self.distribution.as_deref()
    }

    /// Refuses `what` on a rank's share.
    pub(crate) fn ensure_whole(&self, what: &str) -> Result<()> {
        match self.distribution {
            Some(_) => Err(Error::invalid(format!("{what} needs the whole mesh; run on one rank"))),
            None => Ok(()),
        }
    }

    /// Each cell's place in the order of tags, among the cells of all ranks.
    pub(crate) fn tag_places(&self) -> Vec<usize> {
        if let Some(whole) = self.distribution() {
            return whole.places.clone();
        }
        let mut places = vec![0; self.cell_count()];
        for (place, (block, index)) in self.cells_by_tag().into_iter().enumerate() {
            places[self.blocks[block].first + index] = place;
        }
        places
    }

    /// One rank's run of each block's cells, and its labels.
    fn share(&self, rank: usize, ranks: usize) -> Selection {
        let run = |block: &CellBlock, rank: usize| {
            rank * block.len() / ranks..(rank + 1) * block.len() / ranks
        };
        let mut labels = vec![PRIVATE; self.node_count()];
        for block in self.blocks.iter() {
            let own = run(block, rank);
            for index in (0..block.len()).filter(|index| !own.contains(index)) {
                for &vertex in &block.vertices(index)[..block.corners().len()] {
                    labels[vertex as usize] = u128::from(vertex) + 1;
                }
            }
        }
        let runs = self
            .blocks
            .iter()
            .enumerate()
            .map(|(number, block)| (number, run(block, rank).collect()));
        self.selection(runs.collect(), &labels)
    }

    fn refined_labels(&self, fine: &Self, labels: &[u128]) -> Vec<u128> {
        let mut refined = vec![PRIVATE; fine.node_count()];
        for (block, children) in self.blocks.iter().zip(fine.blocks.iter()) {
            let (split, count) = (Split::new(block.cell()), 1 << self.dimension());
            for index in (0..block.len()).filter(|&index| is_labelled(block, index, labels)) {
                let corners = block.vertices(index);
                for (child, vertex) in
                    (0..count).flat_map(|c| (0..block.corners().len()).map(move |v| (c, v)))
                {
                    let mask = split.parents(child, vertex);
                    let parents = (0..8).filter(|corner| mask >> corner & 1 == 1);
                    let mut parents: Vec<_> =
                        parents.map(|corner| labels[corners[corner] as usize]).collect();
                    let node = children.vertices(index * count + child)[vertex];
                    refined[node as usize] = joint_label(&mut parents, 0);
                }
            }
        }
        refined
    }

    /// Splits each block into the cells with no labelled vertex and the rest.
    fn border_apart(&self, labels: &[u128]) -> Selection {
        let mut lists = Vec::new();
        for (number, block) in self.blocks.iter().enumerate() {
            let (border, interior) =
                (0..block.len()).partition(|&index| is_labelled(block, index, labels));
            lists.extend([(number, interior), (number, border)]);
        }
        self.selection(lists, labels)
    }

    /// The mesh with a block for each list of one block's cells, and only the nodes that they use.
    fn selection(&self, lists: Vec<(usize, Vec<usize>)>, labels: &[u128]) -> Selection {
        let mut cell_numbers = vec![u32::MAX; self.cell_count()];
        let mut node_numbers = vec![u32::MAX; self.node_count()];
        let (mut coordinates, mut kept, mut blocks, mut cells) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (number, indices) in lists {
            let old = &self.blocks[number];
            let mut new = old.emptied();
            for index in indices {
                cell_numbers[old.first + index] = cells.len() as u32;
                cells.push(old.first + index);
                new.tags.push(old.tags[index]);
                for &node in old.cell_nodes(index) {
                    let number = &mut node_numbers[node as usize];
                    if *number == u32::MAX {
                        *number = kept.len() as u32;
                        kept.push(labels[node as usize]);
                        coordinates.extend(&self.point(node)[..self.space_dimension]);
                    }
                    new.nodes.push(*number);
                }
            }
            blocks.push(new);
        }
        let moved = |entity: &Entity| {
            let cell = cell_numbers[entity.cell()];
            (cell != u32::MAX).then(|| Entity::new(cell as usize, entity.local()))
        };
        let group = |group: &Group| group.with_members(group.entities().iter().filter_map(moved));
        let groups = Arc::new(self.groups.iter().map(group).collect());
        let mesh = Self { groups, ..Self::from_checked(self.space_dimension, coordinates, blocks) };
        Selection { mesh, labels: kept, cells }
    }
}

fn is_labelled(block: &CellBlock, index: usize, labels: &[u128]) -> bool {
    let nodes = block.cell_nodes(index);
    block.corners().iter().any(|&corner| labels[nodes[corner] as usize] != PRIVATE)
}
