//! Giving each rank its share of a mesh.
//!
//! Ranks recognise the vertices that they share by *labels*. A vertex of the mesh as given is labelled
//! from its number, and one that refinement makes from the labels of those that it lies between, so no
//! message is needed. Labels are 128-bit hashes. Periodic copies of a vertex have one label, so a share
//! needs no links.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use quadrille_core::{Backend, Communicator};

use super::periodic::Roots;
use super::split::Split;
use super::{CellBlock, Entity, Group, MAX_ENTITIES, Mesh};
use crate::error::ensure_limit;
use crate::{Error, Result};

/// The label of a node that no other rank can have.
#[doc(hidden)]
pub const PRIVATE: u128 = 0;

/// Ranks are given about this many cells at the least, if refinement is to make them anyway.
const DEALT_CELLS: usize = 64;

/// What a rank's share knows of the whole mesh.
#[doc(hidden)]
pub struct Distribution {
    pub world: Communicator,
    /// One for each node.
    pub labels: Vec<u128>,
    /// The share's faces on the boundary of the whole.
    pub boundary: Vec<Entity>,
    /// Those of them that are periodic.
    pub periodic: Vec<Entity>,
    /// For each group of faces, its members as parts of the share's cells on their other sides.
    pub far_sides: Vec<Group>,
    pub bounds: [[f64; 3]; 2],
    /// Each cell's number in the mesh that one process would have.
    pub numbers: Vec<usize>,
    /// How many cells were cut from each that was partitioned. Such a family has consecutive places.
    pub family: usize,
    /// Each cell's place among all the cells, in the order of tags.
    pub places: Vec<usize>,
    /// The motions of the whole's periodic links.
    pub motions: Vec<super::LinkMotion>,
}

/// Some cells of a mesh, as a mesh.
struct Selection {
    mesh: Mesh,
    labels: Vec<u128>,
    /// The number that each cell had.
    cells: Vec<usize>,
}

/// The label of something that lies between labelled vertices, and that `index` tells from its like.
#[doc(hidden)]
pub fn joint_label(labels: &mut [u128], index: usize) -> u128 {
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
    /// Every rank passes the same mesh, and only its share is refined to the end. That has the whole's
    /// [`boundary`](Self::boundary) and [`bounds`](Self::bounds), and two blocks for each of its blocks:
    /// cells that touch no other rank, then those that may. Spaces on it are periodic as on the whole,
    /// which must then be three cells or more across each period. Collective.
    pub fn distributed(&self, backend: &Backend, refinements: usize) -> Result<Self> {
        self.ensure_working_memory()?;
        let Some(world) = backend.communicator() else {
            return backend.threads().install(|| self.reordered().refined(refinements));
        };
        if self.distribution.is_some() {
            return Err(Error::wrong_ranks(
                "this mesh is a rank's share already; distribute the whole",
            ));
        }
        if refinements > 0 {
            // What every rank would refuse is refused before any work.
            let factor = 2_u128.saturating_pow((self.dimension() * refinements.min(64)) as u32);
            let cells = factor.saturating_mul(self.cell_count() as u128);
            let what = format!("the mean number of a rank's cells after {refinements} refinements");
            ensure_limit(what, cells / world.size() as u128, MAX_ENTITIES)?;
        }
        let (mut whole, roots, refinements) =
            backend.threads().install(|| self.ready_to_deal(world.size(), refinements))?;
        let owners = whole.partition(world)?;
        // As the last groups, these faces follow the cells through what comes next.
        let of_faces =
            whole.groups.iter().filter(|group| group.dimension() + 1 == whole.dimension());
        let far_sides = whole.far_sides(&of_faces.collect::<Vec<_>>());
        Arc::make_mut(&mut whole.groups).extend(far_sides);
        for faces in [whole.linked_faces(), whole.outer_faces()] {
            let group = Group::new(whole.dimension() - 1, 0, String::new(), faces);
            Arc::make_mut(&mut whole.groups).push(group);
        }
        let Selection { mesh: mut share, mut labels, cells: parents } =
            whole.share(|cell| owners[cell] as usize == world.rank(), &roots);
        if refinements > 0 {
            share.check_refinement(refinements)?;
        }
        for _ in 0..refinements {
            let fine = backend.threads().install(|| share.refined(1))?;
            (labels, share) = (share.refined_labels(&fine, &labels), fine);
        }
        let Selection { mesh: mut share, labels, cells } = share.ghost_apart(&labels);
        let coarse = whole.tag_places();
        let family = 1 << (self.dimension() * refinements);
        let numbers: Vec<_> =
            cells.into_iter().map(|cell| parents[cell / family] * family + cell % family).collect();
        let places =
            numbers.iter().map(|cell| coarse[cell / family] * family + cell % family).collect();
        let [boundary, periodic] = [(); 2].map(|()| {
            Arc::make_mut(&mut share.groups)
                .pop()
                .map_or(Vec::new(), |group| group.entities().to_vec())
        });
        let far_sides = Arc::make_mut(&mut share.groups).split_off(self.groups.len());
        let world = world.clone();
        let bounds = self.bounds();
        let motions = self.link_motions();
        let whole = Distribution {
            world,
            labels,
            boundary,
            periodic,
            far_sides,
            bounds,
            numbers,
            family,
            places,
            motions,
        };
        share.distribution = Some(Arc::new(whole));
        Ok(share)
    }

    /// The mesh reordered, and refined until there are cells enough to partition evenly and its vertices tell
    /// periodic entities apart. With it come its [`Self::periodic_roots`], and the refinements left.
    fn ready_to_deal(&self, ranks: usize, mut left: usize) -> Result<(Self, Roots, usize)> {
        let mut whole = self.reordered();
        loop {
            let is_scarce = left > 1 && whole.cell_count() < DEALT_CELLS * ranks;
            if !is_scarce && let Some(roots) = whole.periodic_roots() {
                return Ok((whole, roots, left));
            }
            // Two refinements make a period of one cell four.
            if !is_scarce
                && (left == 0 || whole.cell_count() >> (2 * self.dimension()) >= self.cell_count())
            {
                return Err(Error::wrong_ranks(
                    "on several ranks, a periodic mesh must be three cells or more across each period; \
                     refine it, or run on one rank",
                ));
            }
            (whole, left) = (whole.refined(1)?, left - 1);
        }
    }

    #[doc(hidden)]
    pub fn distribution(&self) -> Option<&Distribution> {
        self.distribution.as_deref()
    }

    /// Does `work` unless this is the share of a rank other than the first.
    #[doc(hidden)]
    pub fn on_first_rank(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.distribution().is_none_or(|whole| whole.world.rank() == 0) {
            work()
        } else {
            Ok(())
        }
    }

    /// Makes any rank's error the outcome on all, once all have come this far. Collective.
    #[doc(hidden)]
    pub fn together<T>(&self, outcome: Result<T>) -> Result<T> {
        let Some(Distribution { world, .. }) = self.distribution() else { return outcome };
        let own = outcome.as_ref().err().map(|error| format!("{}:{error}\0", world.rank()));
        let all =
            world.concatenate(&own.unwrap_or_default().bytes().map(f64::from).collect::<Vec<_>>());
        let value = outcome?;
        let bytes: Vec<_> =
            all?.into_iter().map(|byte| byte as u8).take_while(|&byte| byte > 0).collect();
        let text = String::from_utf8_lossy(&bytes);
        let Some((rank, message)) = text.split_once(':') else { return Ok(value) };
        let rank = rank.parse().unwrap_or_default();
        let message = message.into();
        Err(quadrille_core::Error::OnRank { rank, message }.into())
    }

    /// Refuses `what` on a rank's share.
    #[doc(hidden)]
    pub fn ensure_whole(&self, what: &str) -> Result<()> {
        match self.distribution {
            Some(_) => {
                Err(Error::wrong_ranks(format!("{what} needs the whole mesh; run on one rank")))
            }
            None => Ok(()),
        }
    }

    /// Each cell's place in the order of tags, among the cells of all ranks.
    #[doc(hidden)]
    pub fn tag_places(&self) -> Vec<usize> {
        if let Some(whole) = self.distribution() {
            return whole.places.clone();
        }
        let mut places = vec![0; self.cell_count()];
        for (place, (block, index)) in self.cells_by_tag().into_iter().enumerate() {
            places[self.blocks[block].first + index] = place;
        }
        places
    }

    /// The cells that `is_own` picks, and their labels.
    fn share(&self, is_own: impl Fn(usize) -> bool, roots: &Roots) -> Selection {
        let mut labels = vec![PRIVATE; self.node_count()];
        let mut lists = Vec::new();
        for (number, block) in self.blocks.iter().enumerate() {
            let (own, others): (Vec<_>, Vec<_>) =
                (0..block.len()).partition(|at| is_own(block.first + at));
            for index in others {
                for &vertex in &block.vertices(index)[..block.corners().len()] {
                    labels[vertex as usize] = u128::from(vertex) + 1;
                }
            }
            lists.push((number, own));
        }
        for (&vertex, &root) in roots {
            labels[vertex as usize] = u128::from(root) + 1;
        }
        self.selection(lists, &labels)
    }

    fn refined_labels(&self, fine: &Self, labels: &[u128]) -> Vec<u128> {
        let mut refined = vec![PRIVATE; fine.node_count()];
        for (block, children) in self.blocks.iter().zip(fine.blocks.iter()) {
            let split = Split::new(block.cell());
            let count = 1 << self.dimension();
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
    fn ghost_apart(&self, labels: &[u128]) -> Selection {
        let mut lists = Vec::new();
        for (number, block) in self.blocks.iter().enumerate() {
            let (ghost_layout, interior) =
                (0..block.len()).partition(|&index| is_labelled(block, index, labels));
            lists.extend([(number, interior), (number, ghost_layout)]);
        }
        self.selection(lists, labels)
    }

    /// The mesh with a block for each list of one block's cells, and only the nodes that they use.
    fn selection(&self, lists: Vec<(usize, Vec<usize>)>, labels: &[u128]) -> Selection {
        let mut cell_numbers = vec![u32::MAX; self.cell_count()];
        let mut node_numbers = vec![u32::MAX; self.node_count()];
        let mut coordinates = Vec::new();
        let mut kept = Vec::new();
        let mut blocks = Vec::new();
        let mut cells = Vec::new();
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
