//! The vertices, edges and faces that cells share.

use std::hash::BuildHasher;
use std::ops::Range;

use quadrille_core::{Cell, parallel};
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::{CELLS_PER_TASK, Mesh};
use crate::{Error, Result};

/// A cell, or one of its faces, edges or vertices. Whatever holds it says which dimension it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Entity {
    cell: u32,
    local: u8,
}

impl Entity {
    pub(crate) fn new(cell: usize, local: usize) -> Self {
        Self { cell: cell as u32, local: local as u8 }
    }

    /// The cell, numbered through the mesh's blocks.
    pub fn cell(self) -> usize {
        self.cell as usize
    }

    /// The index into the cell's [`Cell::faces`], [`Cell::edges`] or [`Cell::vertices`]; 0 for the
    /// cell itself.
    pub fn local(self) -> usize {
        self.local as usize
    }
}

/// How many entities of a dimension a cell has.
#[doc(hidden)]
pub fn local_count(cell: Cell, dimension: usize) -> usize {
    match dimension {
        _ if dimension >= cell.dimension() => usize::from(dimension == cell.dimension()),
        0 => cell.vertices().len(),
        1 => cell.edges().len(),
        _ => cell.faces().len(),
    }
}

/// The local vertices of one of them, in the order of its own reference cell.
#[doc(hidden)]
pub fn local_vertices(cell: Cell, dimension: usize, local: usize) -> &'static [usize] {
    static ALL: [usize; 8] = [0, 1, 2, 3, 4, 5, 6, 7];
    match dimension {
        _ if dimension == cell.dimension() => &ALL[..cell.vertices().len()],
        0 => &ALL[local..=local],
        1 => &cell.edges()[local],
        _ => cell.faces()[local],
    }
}

/// The nodes at the vertices of a vertex, edge or face: sorted, and padded with `u32::MAX`.
pub(super) type Key = [u32; 4];

pub(crate) fn key(vertices: impl IntoIterator<Item = u32>) -> Key {
    let mut key = [u32::MAX; 4];
    for (slot, vertex) in key.iter_mut().zip(vertices) {
        *slot = vertex;
    }
    for (a, b) in [(0, 1), (2, 3), (0, 2), (1, 3), (1, 2)] {
        (key[a], key[b]) = (key[a].min(key[b]), key[a].max(key[b]));
    }
    key
}

const NONE: u32 = u32::MAX;

/// A set of keys, numbered as they arrive. Keys with the same least vertex form a short chain, so
/// a search touches memory near that of the neighbouring cells, which a hash table's would not.
pub(super) struct KeySet {
    heads: Vec<u32>,
    /// For each key: the next in its chain, then its other three vertices.
    links: Vec<[u32; 4]>,
}

impl KeySet {
    pub(super) fn new(node_count: usize) -> Self {
        Self { heads: vec![NONE; node_count], links: Vec::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.links.len()
    }

    pub(super) fn find(&self, [least, a, b, c]: Key) -> Option<u32> {
        let mut at = *self.heads.get(least as usize)?;
        while at != NONE {
            let [next, rest @ ..] = self.links[at as usize];
            if rest == [a, b, c] {
                return Some(at);
            }
            at = next;
        }
        None
    }

    pub(super) fn insert(&mut self, key: Key) -> u32 {
        self.find(key).unwrap_or_else(|| {
            let number = self.links.len() as u32;
            let next = std::mem::replace(&mut self.heads[key[0] as usize], number);
            self.links.push([next, key[1], key[2], key[3]]);
            number
        })
    }
}

impl Mesh {
    /// Visits the entities of some cells, of a dimension below 3.
    pub(super) fn for_each_key(
        &self,
        dimension: usize,
        cells: Range<usize>,
        mut visit: impl FnMut(Entity, Key),
    ) {
        for block in self.blocks.iter() {
            let locals: Vec<_> = (0..local_count(block.cell(), dimension))
                .map(|local| local_vertices(block.cell(), dimension, local))
                .collect();
            for cell in cells.start.max(block.first)..cells.end.min(block.range().end) {
                let vertices = block.vertices(cell - block.first);
                for (local, own) in locals.iter().enumerate() {
                    visit(Entity::new(cell, local), key(own.iter().map(|&v| vertices[v])));
                }
            }
        }
    }

    /// The nodes at an entity's vertices, in the order of its own reference cell.
    #[doc(hidden)]
    pub fn entity_vertices(
        &self,
        dimension: usize,
        entity: Entity,
    ) -> impl Iterator<Item = u32> + Clone + use<> {
        let (block, index) = self.cell(entity.cell());
        let vertices = block.vertices(index);
        local_vertices(block.cell(), dimension, entity.local()).iter().map(move |&v| vertices[v])
    }

    /// For each key, that entity as a part of the first cell that has it.
    pub(super) fn find_entities(&self, dimension: usize, keys: &[Key]) -> Vec<Option<Entity>> {
        self.find_with(dimension, keys, |found: &mut Option<Entity>, entity| {
            found.get_or_insert(entity);
        })
    }

    /// For each key, what `note` makes of that entity as a part of each cell that has it.
    pub(super) fn find_with<T: Copy + Default>(
        &self,
        dimension: usize,
        keys: &[Key],
        note: impl Fn(&mut T, Entity),
    ) -> Vec<T> {
        if keys.is_empty() {
            return Vec::new();
        }
        let mut set = KeySet::new(self.node_count());
        let numbers: Vec<_> = (keys.iter())
            .map(|&key| ((key[0] as usize) < self.node_count()).then(|| set.insert(key)))
            .collect();
        let mut found = vec![T::default(); set.len()];
        let search = |cells: Range<usize>| {
            let mut hits = Vec::new();
            self.for_each_key(dimension, cells, |entity, key| {
                hits.extend(set.find(key).map(|number| (number, entity)))
            });
            hits
        };
        let hits = self.on_threads(|| {
            parallel::map(parallel::ranges(self.cell_count(), CELLS_PER_TASK), search)
        });
        for (number, entity) in hits.into_iter().flatten() {
            note(&mut found[number as usize], entity);
        }
        let result = |number: Option<u32>| number.map_or(T::default(), |own| found[own as usize]);
        numbers.into_iter().map(result).collect()
    }

    /// Each face of each cell, with its number.
    pub(super) fn numbered_faces(&self) -> impl Iterator<Item = (Entity, usize)> {
        let numbers = &self.numbering(self.dimension() - 1).blocks;
        self.blocks.iter().zip(numbers).flat_map(|(block, numbers)| {
            let cells = block.range().zip(numbers.chunks(block.cell().faces().len()));
            cells.flat_map(|(cell, own)| {
                (0..own.len()).map(move |local| (Entity::new(cell, local), own[local] as usize))
            })
        })
    }

    pub(super) fn face_number(&self, face: Entity) -> usize {
        let (block, index) = self.block_of(face.cell()).expect("faces lie in their own mesh");
        let at = index * self.blocks[block].cell().faces().len() + face.local();
        self.numbering(self.dimension() - 1).blocks[block][at] as usize
    }

    /// Refuses two cells on the same nodes, which every integral would count twice.
    pub(super) fn ensure_distinct_cells(&self) -> Result<()> {
        let sorted_nodes = |cell: usize| {
            let (block, index) = self.cell(cell);
            let mut nodes = block.cell_nodes(index).to_vec();
            nodes.sort_unstable();
            nodes
        };
        let hashed = |cell| (FxBuildHasher.hash_one(sorted_nodes(cell)), cell);
        let mut cells: Vec<_> = (0..self.cell_count()).into_par_iter().map(hashed).collect();
        let by_nodes = |a: &(u64, usize), b: &(u64, usize)| {
            a.0.cmp(&b.0).then_with(|| sorted_nodes(a.1).cmp(&sorted_nodes(b.1)))
        };
        cells.par_sort_by(by_nodes);
        let Some(pair) = cells.windows(2).find(|pair| by_nodes(&pair[0], &pair[1]).is_eq()) else {
            return Ok(());
        };
        let [first, second] = [0, 1].map(|at| self.tag(pair[at].1));
        Err(Error::bad_mesh(format!(
            "the cells tagged {first} and {second} have the same nodes; list each cell once"
        )))
    }

    /// The faces that belong to one cell only and are not periodic, in rising order.
    pub fn boundary(&self) -> Vec<Entity> {
        let mut seams = self.linked_faces();
        seams.sort_unstable();
        let mut faces = self.outer_faces();
        faces.retain(|face| seams.binary_search(face).is_err());
        faces
    }

    /// The faces that belong to one cell only, periodic or not, in rising order.
    #[doc(hidden)]
    pub fn outer_faces(&self) -> Vec<Entity> {
        if let Some(whole) = self.distribution() {
            return whole.boundary.clone();
        }
        let faces = self.numbering(self.dimension() - 1);
        let mut uses = vec![0_u8; faces.count];
        for &face in faces.blocks.iter().flatten() {
            uses[face as usize] = uses[face as usize].saturating_add(1);
        }
        let mut boundary = Vec::new();
        for (block, numbers) in self.blocks.iter().zip(&faces.blocks) {
            let count = block.cell().faces().len();
            let lone = numbers.iter().enumerate().filter(|&(_, &face)| uses[face as usize] == 1);
            boundary.extend(lone.map(|(at, _)| Entity::new(block.first + at / count, at % count)));
        }
        boundary
    }
}
