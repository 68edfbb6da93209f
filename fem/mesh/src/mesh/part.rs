//! A group as a mesh of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use quadrille_core::Cell;

use super::sides::faces_out;
use super::topology::key;
use super::{
    CellBlock, Entity, Group, GroupKey, Mesh, PeriodicLink, lattice, local_count, local_vertices,
};
use crate::{Error, Result};

impl Mesh {
    /// The cells, faces or edges of a group as a mesh. It shares this one's nodes, and each of its cells
    /// has the tag of the cell that it is a part of. A face keeps its `Normal`.
    ///
    /// It keeps what lies in it of each group, and of each periodic link.
    pub fn part(&self, group: impl GroupKey) -> Result<Self> {
        self.ensure_whole("a group's own mesh")?;
        let group = self.group(group)?;
        if group.dimension() == 0 || group.entities().is_empty() {
            return Err(Error::bad_group(format!("group {group} has no cell, face or edge")));
        }
        let mut lists: BTreeMap<_, (Vec<u32>, Vec<Entity>)> = BTreeMap::new();
        for block in self.blocks() {
            let parts: Vec<_> = (0..local_count(block.cell(), group.dimension()))
                .map(|local| shape_and_places(block, group.dimension(), local))
                .collect();
            for entity in group.entities().iter().filter(|e| block.range().contains(&e.cell())) {
                let (shape, places) = &parts[entity.local()];
                let own = block.cell_nodes(entity.cell() - block.first);
                let (nodes, sources) = lists.entry((*shape, block.order())).or_default();
                nodes.extend(places.iter().map(|&place| own[place]));
                sources.push(*entity);
            }
        }
        let mut blocks = Vec::new();
        let mut sources = Vec::new();
        for ((shape, order), (nodes, entities)) in lists {
            let tags = entities.iter().map(|entity| self.tag(entity.cell())).collect();
            blocks.push(CellBlock::new(shape, order, nodes)?.with_tags(tags)?);
            sources.extend(entities);
        }
        let mut part = Self::from_checked(self.space_dimension, Vec::new(), blocks);
        part.coordinates = self.coordinates.clone();
        part.groups = Arc::new(self.groups_within(&part, &sources));
        let links = self.periodic.iter().map(|link| link.within(&part));
        let links = links.filter(|link: &PeriodicLink| !link.faces().is_empty());
        part.periodic = Arc::new(links.collect());
        Ok(part)
    }

    /// The groups that have members in `part`, whose cells are the entities `sources`.
    fn groups_within(&self, part: &Self, sources: &[Entity]) -> Vec<Group> {
        // For each cell, its number in the part. A part of lower dimension has none of them.
        let mut cells = vec![None; self.cell_count()];
        if part.dimension() == self.dimension() {
            for (number, source) in (0_u32..).zip(sources) {
                cells[source.cell()] = Some(number);
            }
        }
        let kept =
            |entity: &Entity| Some(Entity::new(cells[entity.cell()]? as usize, entity.local()));
        let mut groups = Vec::new();
        for alike in self.groups.chunk_by(|a, b| a.dimension() == b.dimension()) {
            let dimension = alike[0].dimension();
            if dimension > part.dimension() {
                break;
            }
            // A member of a cell that is left out may be a part of one that is kept, too.
            let is_sought =
                |entity: &&Entity| dimension < self.dimension() && kept(entity).is_none();
            let sought = alike.iter().flat_map(Group::entities).filter(is_sought);
            let keys: Vec<_> =
                sought.map(|&own| key(self.entity_vertices(dimension, own))).collect();
            let mut found = part.find_entities(dimension, &keys).into_iter();
            for group in alike {
                let member = |entity| if is_sought(&entity) { found.next()? } else { kept(entity) };
                groups.push(group.with_members(group.entities().iter().filter_map(member)));
            }
        }
        groups.retain(|group| !group.entities().is_empty());
        groups
    }
}

/// The shape of one of a cell's entities, and where its nodes stand among the cell's.
fn shape_and_places(block: &CellBlock, dimension: usize, local: usize) -> (Cell, Vec<usize>) {
    let vertices = local_vertices(block.cell(), dimension, local);
    let (shape, mut frame) = lattice::entity_frame(block.cell(), vertices);
    if dimension + 1 == block.cell().dimension() && !faces_out(block.cell(), vertices) {
        frame.swap(dimension - 1, dimension);
    }
    let all = lattice::points(block.cell(), block.order());
    let place = |point| lattice::index(&all, lattice::embed(&frame, block.order(), point));
    (shape, lattice::points(shape, block.order()).into_iter().map(place).collect())
}
