//! Global numbers for the nodes of every cell.
//!
//! Each shared node first gets a *slot* from its entity's number and its place in that entity's
//! frame, which cells work out independently and in parallel. The nodes are then numbered in
//! the order in which cells first touch them, so that a cell's new nodes lie side by side.

use quadrille_core::{Element, Mapping, ensure_host_memory, parallel};
use quadrille_mesh::error::ensure_limit;
use quadrille_mesh::mesh::{UNSHARED, local_count, number_by_first_use};
use rayon::prelude::*;

use super::entities::Entities;
use super::pattern::{Piece, Reader, UNCHANGED, orientation, pieces};
use crate::{Mesh, Result};

/// The nodes of a whole mesh.
pub(super) struct Numbering {
    pub count: usize,
    pub blocks: Vec<BlockNodes>,
}

/// The nodes of one block's cells.
pub(super) struct BlockNodes {
    /// The global number of each node of each cell in turn.
    pub offsets: Vec<u32>,
    /// For a vector element, each node's coefficient in terms of what the node before it, itself
    /// and the node after it read. Empty for a scalar one.
    pub rows: Vec<[i8; 3]>,
}

/// The slots of the entities of one dimension: `stride` for each, from `first`.
struct Slots<'a> {
    entities: Entities<'a>,
    first: usize,
    stride: usize,
}

impl Numbering {
    /// Numbers the nodes of `elements`, one for each of the mesh's blocks.
    pub fn new(mesh: &Mesh, elements: &[Element]) -> Result<Self> {
        let pieces: Vec<_> = elements.iter().map(pieces).collect();
        mesh.ensure_working_memory()?;
        let (slots, slot_count) = lay_out_slots(mesh, &pieces);
        ensure_limit(
            "the number of nodes that cells share",
            slot_count as u128,
            UNSHARED as usize,
        )?;
        let sizes = mesh.blocks().iter().zip(elements).map(|(cells, element)| {
            let bytes_per_node = if element.directions().is_empty() { 4 } else { 7 };
            cells.len() as u128 * element.len() as u128 * bytes_per_node
        });
        ensure_host_memory(sizes.sum::<u128>() + 4 * slot_count as u128)?;

        let mut blocks = Vec::new();
        for (block, (element, pieces)) in elements.iter().zip(&pieces).enumerate() {
            blocks.push(BlockNodes::of_slots(mesh, block, element, pieces, &slots));
        }
        let lists = blocks.iter_mut().map(|block| &mut block.offsets[..]);
        let count = number_by_first_use(lists, slot_count)?;
        Ok(Self { count, blocks })
    }
}

/// The slots of each dimension that has nodes, and how many there are in all.
fn lay_out_slots<'a>(mesh: &'a Mesh, pieces: &[Vec<Piece>]) -> (Vec<Option<Slots<'a>>>, usize) {
    let of_dimension = |dimension| {
        let own = pieces.iter().flatten().filter(|piece| piece.dimension == dimension);
        let stride = own.map(|piece| piece.readers[0].len()).max()?;
        Some(Slots { entities: Entities::new(mesh, dimension), first: 0, stride })
    };
    let mut all: Vec<_> = parallel::map(0..mesh.dimension(), of_dimension);
    let mut count = 0;
    for slots in all.iter_mut().flatten() {
        slots.first = count;
        count += slots.stride * slots.entities.count;
    }
    (all, count)
}

impl BlockNodes {
    /// A block whose offsets are still slots.
    fn of_slots(
        mesh: &Mesh,
        block: usize,
        element: &Element,
        pieces: &[Piece],
        slots: &[Option<Slots>],
    ) -> Self {
        let cells = &mesh.blocks()[block];
        let fill = |index: usize, offsets: &mut [u32], rows: &mut [[i8; 3]]| {
            offsets.fill(UNSHARED);
            let vertices = cells.vertices(index);
            for piece in pieces {
                let Some(slots) = &slots[piece.dimension] else { continue };
                if let ([vertex], [Reader { node, row: UNCHANGED }]) =
                    (piece.vertices, &piece.readers[0][..])
                    && slots.entities.are_plain()
                {
                    offsets[*node] =
                        (slots.first + vertices[*vertex] as usize * slots.stride) as u32;
                    continue;
                }
                let mut labels = [0; 4];
                let labels = &mut labels[..piece.vertices.len()];
                for (label, &v) in labels.iter_mut().zip(piece.vertices) {
                    *label = vertices[v];
                }
                let at = index * local_count(cells.cell(), piece.dimension) + piece.local;
                let number = slots.entities.identify(block, at, labels);
                let first = slots.first + number as usize * slots.stride;
                for (slot, reader) in (first..).zip(&piece.readers[orientation(labels)]) {
                    offsets[reader.node] = slot as u32;
                    if let Some(row) = rows.get_mut(reader.node) {
                        *row = reader.row;
                    }
                }
            }
        };
        let mut offsets = parallel::zeroed(cells.len() * element.len());
        if element.mapping() == Mapping::Identity {
            parallel::for_each_row(&mut offsets, element.len(), |index, own| {
                fill(index, own, &mut [])
            });
            return Self { offsets, rows: Vec::new() };
        }
        let mut rows = parallel::from_fn(offsets.len(), |_| UNCHANGED);
        let each_cell =
            offsets.par_chunks_mut(element.len()).zip(rows.par_chunks_mut(element.len()));
        each_cell.enumerate().for_each(|(index, (offsets, rows))| fill(index, offsets, rows));
        Self { offsets, rows }
    }
}
