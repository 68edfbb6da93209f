//! Uniform refinement.
//!
//! The nodes of a cell's children of order n are the parent's own lattice of order 2n. So refining
//! is numbering that lattice across the mesh, and evaluating each parent's map on it.

use std::sync::Arc;

use quadrille_core::{Cell, parallel};
use rustc_hash::FxHashMap;

use super::nodes::LatticeNodes;
use super::split::Split;
use super::topology::{Key, key};
use super::{CellBlock, Entity, Group, MAX_ENTITIES, Mesh, PeriodicLink, lattice};
use crate::error::ensure_limit;
use crate::{Error, Result};

impl Mesh {
    /// Cuts every cell in two along each direction, `times` times over. The shape of the domain,
    /// curved or not, stays exactly as it is, and so do groups and periodic links.
    ///
    /// In d dimensions, the children of cell i are cells 2ᵈi to 2ᵈ(i + 1) − 1. A result that would
    /// not fit in memory is refused before any work is done. Pyramids cannot be refined.
    pub fn refined(&self, times: usize) -> Result<Self> {
        if times > 0 {
            self.check_refinement(times)?;
        }
        (0..times).try_fold(self.clone(), |mesh, _| mesh.on_threads(|| mesh.refined_once()))
    }

    #[doc(hidden)]
    pub fn highest_order(&self) -> usize {
        self.blocks.iter().map(CellBlock::order).max().unwrap_or(1)
    }

    pub(super) fn check_refinement(&self, times: usize) -> Result<()> {
        if self.blocks.iter().any(|block| block.cell() == Cell::Pyramid) {
            return Err(Error::bad_mesh(
                "pyramids cannot be refined; mesh the domain without them",
            ));
        }
        let dimension = self.dimension();
        let order = self.highest_order();
        ensure_limit("the number of refinements", times as u128, MAX_ENTITIES.ilog2() as usize)?;
        let factor = 1_u128 << (dimension * times);
        let cells = factor * self.cell_count() as u128;
        ensure_limit(
            format!("the number of cells after {times} refinements"),
            cells,
            MAX_ENTITIES,
        )?;

        let mut nodes = 0;
        let mut listed = 0;
        for block in self.blocks.iter() {
            let cell = block.cell();
            let cells_per_box = match cell {
                Cell::Tetrahedron => 6,
                Cell::Triangle | Cell::Prism => 2,
                _ => 1,
            };
            let children = factor * block.len() as u128;
            nodes += children * order.pow(dimension as u32) as u128 / cells_per_box;
            listed += children * lattice::points(cell, order).len() as u128;
        }
        ensure_limit(
            format!("the number of nodes after {times} refinements"),
            nodes,
            MAX_ENTITIES,
        )?;
        let members = self.groups.iter().filter(|group| group.dimension() == dimension);
        let members = factor * members.map(|group| group.entities().len() as u128).sum::<u128>();
        let bytes = 8 * (nodes * self.space_dimension as u128 + cells + members) + 4 * listed;
        // The level before it, and that level's edges and faces, are alive at the same time.
        Ok(quadrille_core::ensure_host_memory(bytes + 4 * bytes / (1 << dimension))?)
    }

    fn refined_once(&self) -> Result<Self> {
        let splits: Vec<_> = self.blocks.iter().map(|block| Split::new(block.cell())).collect();
        let family = Refinement { coarse: self, splits };
        let groups = || parallel::map(self.groups.iter(), |group| family.group(group));
        let (groups, fine) = rayon::join(groups, || family.cells());
        let mut fine = fine?;
        fine.periodic =
            Arc::new(self.periodic.iter().map(|link| family.link(&fine, link)).collect());
        fine.groups = Arc::new(groups);
        Ok(fine)
    }
}

/// A mesh, and how each block's cells are cut.
struct Refinement<'a> {
    coarse: &'a Mesh,
    splits: Vec<Split>,
}

impl Refinement<'_> {
    /// The fine mesh, with no groups or links.
    fn cells(&self) -> Result<Mesh> {
        let coarse = self.coarse;
        let order = coarse.highest_order();
        let dimension = coarse.dimension();
        let mut nodes = LatticeNodes::new(coarse, 2 * order);
        let children = |(number, block): (usize, &CellBlock)| {
            let places = self.splits[number].child_nodes(order);
            let tags =
                parallel::from_fn(block.len() << dimension, |child| block.tags[child >> dimension]);
            CellBlock::new(block.cell(), order, nodes.list(number, &places)?)?.with_tags(tags)
        };
        let blocks = coarse.blocks.iter().enumerate().map(children).collect::<Result<_>>()?;
        Ok(Mesh::from_checked(coarse.space_dimension, nodes.coordinates, blocks))
    }
    fn block(&self, entity: Entity) -> usize {
        self.coarse.block_of(entity.cell()).expect("entities lie in their own mesh").0
    }

    fn child(&self, entity: Entity, child: usize) -> usize {
        (entity.cell() << self.coarse.dimension()) + child
    }

    fn group(&self, group: &Group) -> Group {
        let pieces: Vec<_> = self.splits.iter().map(|s| s.pieces(group.dimension())).collect();
        let mut members = parallel::reserved(group.entities().len() << group.dimension());
        // A cell's children follow those of the cells before it, so each cell's members are sorted alone.
        for of_cell in group.entities().chunk_by(|a, b| a.cell() == b.cell()) {
            let start = members.len();
            for &whole in of_cell {
                let pieces = pieces[self.block(whole)][whole.local()].iter();
                members.extend(
                    pieces.map(|&(child, local)| Entity::new(self.child(whole, child), local)),
                );
            }
            if of_cell.len() > 1 {
                members[start..].sort_unstable();
            }
        }
        group.with_members(members.into_iter())
    }

    fn link(&self, fine: &Mesh, link: &PeriodicLink) -> PeriodicLink {
        let dimension = self.coarse.dimension() - 1;
        let pieces: Vec<_> = self.splits.iter().map(|split| split.pieces(dimension)).collect();
        let mut pairs = Vec::new();
        for &[copy, original] in link.faces() {
            let originals = self.midpoints(fine, original, &pieces, Some);
            let copies = self.midpoints(fine, copy, &pieces, |vertex| link.original(vertex));
            pairs.extend(
                copies.iter().filter_map(|(key, &node)| Some([node, *originals.get(key)?])),
            );
        }
        PeriodicLink::new(fine, pairs)
    }

    /// The fine vertices on a face, by the images of the coarse vertices that they lie between.
    fn midpoints(
        &self,
        fine: &Mesh,
        face: Entity,
        pieces: &[Vec<Vec<(usize, usize)>>],
        image: impl Fn(u32) -> Option<u32>,
    ) -> FxHashMap<Key, u32> {
        let number = self.block(face);
        let (block, index) = self.coarse.cell(face.cell());
        let corners = block.vertices(index);
        let mut midpoints = FxHashMap::default();
        for &(child, local) in &pieces[number][face.local()] {
            let (children, index) = fine.cell(self.child(face, child));
            for &vertex in block.cell().faces()[local] {
                let parents = self.splits[number].parents(child, vertex);
                let parents = (0..8).filter(|corner| parents >> corner & 1 == 1);
                let key = key(parents.filter_map(|corner| image(corners[corner])));
                midpoints.insert(key, children.vertices(index)[vertex]);
            }
        }
        midpoints
    }
}
