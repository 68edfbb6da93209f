//! Making every Jacobian determinant positive, or naming a cell where that cannot be done.

use std::sync::Arc;

use quadrille_core::{Cell, MapBounds, find_fold};
use rayon::prelude::*;

use super::sides::{faces_out, turns_upward};
use super::{CellBlock, Mesh, lattice};
use crate::{Error, Result};

impl Mesh {
    /// Mirrors the cells that are inside out. Surfaces and curves keep their direction.
    pub(super) fn orient(&mut self) -> Result<()> {
        for number in 0..self.blocks.len() {
            let inverted = self.inverted_cells(&self.blocks[number])?;
            let block = &mut Arc::make_mut(&mut self.blocks)[number];
            let swaps = mirror_swaps(block.cell(), block.order());
            let cells = block.nodes_per_cell();
            for (nodes, _) in block.nodes.chunks_mut(cells).zip(inverted).filter(|pair| pair.1) {
                for &(a, b) in &swaps {
                    nodes.swap(a, b);
                }
            }
        }
        Ok(())
    }

    /// Refuses two cells on one side of the face that they share. Each may look sound alone, as a
    /// straight simplex always does once it is oriented.
    pub(super) fn ensure_unfolded(&self) -> Result<()> {
        if self.dimension() < self.space_dimension {
            let fold = find_fold(&self.block_maps()?, &self.coordinates);
            return fold.map_or(Ok(()), |cells| Err(self.folded(cells)));
        }
        let faces = self.numbering(self.dimension() - 1);
        let mut holders = vec![[u32::MAX; 2]; faces.count];
        for (block, numbers) in self.blocks.iter().zip(&faces.blocks) {
            let locals = block.cell().faces();
            let outward: Vec<_> = locals.iter().map(|face| faces_out(block.cell(), face)).collect();
            for (index, numbers) in numbers.chunks(locals.len()).enumerate() {
                let vertices = block.vertices(index);
                for ((face, outward), &number) in locals.iter().zip(&outward).zip(numbers) {
                    let side = turns_upward(face, |vertex| vertices[vertex]) == *outward;
                    let holder = &mut holders[number as usize][usize::from(side)];
                    let earlier = std::mem::replace(holder, (block.first + index) as u32);
                    if earlier != u32::MAX {
                        return Err(self.folded([earlier as usize, block.first + index]));
                    }
                }
            }
        }
        Ok(())
    }

    fn folded(&self, cells: [usize; 2]) -> Error {
        let [first, second] = cells.map(|cell| self.tag(cell));
        Error::bad_mesh(format!(
            "the cells tagged {first} and {second} overlap, since the mesh folds over at the face \
             that they share; move the nodes there, or mesh it again"
        ))
    }

    fn inverted_cells(&self, block: &CellBlock) -> Result<Vec<bool>> {
        let bounds = MapBounds::new(&block.element()?, self.space_dimension)?;
        let judge = |bounds: &mut MapBounds, nodes: &[u32]| {
            bounds.is_mirrored(nodes.iter().map(|&node| self.point(node)))
        };
        let cells = block.nodes().par_chunks(block.nodes_per_cell()).with_min_len(256);
        let verdicts: Vec<_> = cells.map_with(bounds, judge).collect();
        let named = |(verdict, &tag): (Result<bool, [f64; 2]>, &u64)| {
            verdict.map_err(|[least, greatest]| Error::TangledCell { tag, least, greatest })
        };
        verdicts.into_iter().zip(block.tags()).map(named).collect()
    }
}

/// The pairs of nodes that trade places when a line is reversed, or x and y are exchanged.
pub(crate) fn mirror_swaps(cell: Cell, order: usize) -> Vec<(usize, usize)> {
    let points = lattice::points(cell, order);
    let mirror = |&[i, j, k]: &lattice::Point| {
        if cell == Cell::Line { [order - i, j, k] } else { [j, i, k] }
    };
    let images = points.iter().map(|point| lattice::index(&points, mirror(point)));
    images.enumerate().filter(|(place, image)| place < image).collect()
}
