//! Making every Jacobian determinant positive, or naming a cell where that cannot be done.

use std::sync::Arc;

use quadrille_core::{Cell, Element, Quantity, Tabulation};
use rayon::prelude::*;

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
                swaps.iter().for_each(|&(a, b)| nodes.swap(a, b));
            }
        }
        Ok(())
    }

    /// Refuses two cells on one side of the face that they share. Each may look sound alone, as a
    /// straight simplex always does once it is oriented.
    pub(super) fn ensure_unfolded(&self) -> Result<()> {
        if self.dimension() < self.space_dimension {
            return Ok(());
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
                        let (other, at) = self.cell(earlier as usize);
                        return Err(Error::invalid(format!(
                            "the cells tagged {} and {} overlap, since the mesh folds over at the \
                             face that they share; move the nodes there, or mesh it again",
                            other.tags()[at],
                            block.tags()[index]
                        )));
                    }
                }
            }
        }
        Ok(())
    }

    fn inverted_cells(&self, block: &CellBlock) -> Result<Vec<bool>> {
        let element = block.element()?;
        let gradients = element.tabulate(Quantity::Gradient, &sample_points(&element))?;
        let ranges: Vec<_> = (block.nodes().par_chunks(block.nodes_per_cell()).with_min_len(4096))
            .map(|nodes| self.determinant_range(nodes, &gradients))
            .collect();
        let verdict = |(&(least, greatest), &tag): (&(f64, f64), &u64)| {
            if (least > 0.0 || greatest < 0.0) && (greatest - least).is_finite() {
                return Ok(greatest < 0.0);
            }
            Err(Error::TangledCell { tag, least, greatest })
        };
        ranges.iter().zip(block.tags()).map(verdict).collect()
    }

    /// The least and greatest determinant at the tabulated points. On a surface or a curve, that
    /// is the part of the normal or tangent that points the same way as at the first of them.
    fn determinant_range(&self, nodes: &[u32], gradients: &Tabulation) -> (f64, f64) {
        let [dimension, points, _] = gradients.shape();
        let mut direction = None;
        let determinants = (0..points).map(|point| {
            let tangent = |axis| self.blend(nodes, gradients.row(axis, point));
            let span = if dimension == 1 { tangent(0) } else { cross(tangent(0), tangent(1)) };
            match (dimension, self.space_dimension) {
                (1, 1) => span[0],
                (2, 2) => span[2],
                (3, _) => dot(span, tangent(2)),
                _ => {
                    let length = dot(span, span).sqrt().max(f64::MIN_POSITIVE);
                    dot(span, *direction.get_or_insert(span.map(|x| x / length)))
                }
            }
        });
        determinants.fold((f64::INFINITY, f64::NEG_INFINITY), |(a, b), x| (a.min(x), b.max(x)))
    }
}

/// Whether the normal that a reference face has by the order of its vertices points out of the cell.
fn faces_out(cell: Cell, face: &[usize]) -> bool {
    let from = |point: [f64; 3]| [0, 1, 2].map(|i| point[i] - cell.vertices()[face[0]][i]);
    let edge = |place: usize| from(cell.vertices()[face[place]]);
    let normal = match face.len() {
        1 => [1.0, 0.0, 0.0],
        2 => cross(edge(1), [0.0, 0.0, 1.0]),
        _ => cross(edge(1), edge(2)),
    };
    dot(normal, from(lattice::centre(cell))) < 0.0
}

/// Whether that normal is also the one of going round from the face's least node towards its lesser
/// neighbour, on which all cells agree.
fn turns_upward(face: &[usize], node: impl Fn(usize) -> u32) -> bool {
    let round: &[usize] = match face {
        [_] => return true,
        [a, b] => return node(*a) < node(*b),
        [_, _, _] => &[0, 1, 2],
        _ => &[0, 1, 3, 2],
    };
    let at = |place: usize| node(face[round[place % round.len()]]);
    let least = (0..round.len()).min_by_key(|&place| at(place)).unwrap_or(0);
    at(least + 1) < at(least + round.len() - 1)
}

/// The centre and, unless the Jacobian is constant, a point just inside from each node. The nodes
/// themselves would condemn a corner of 180°, which does no harm to a quadrature rule.
fn sample_points(element: &Element) -> Vec<[f64; 3]> {
    let centre = lattice::centre(element.cell());
    let is_affine = element.len() == element.cell().dimension() + 1;
    let nodes = if is_affine { &[] } else { element.nodes() };
    let inside = |node: &[f64; 3]| std::array::from_fn(|i| 0.98 * node[i] + 0.02 * centre[i]);
    std::iter::once(centre).chain(nodes.iter().map(inside)).collect()
}

/// The pairs of nodes that trade places when a line is reversed, or x and y are exchanged.
fn mirror_swaps(cell: Cell, order: usize) -> Vec<(usize, usize)> {
    let points = lattice::points(cell, order);
    let mirror = |&[i, j, k]: &lattice::Point| {
        if cell == Cell::Line { [order - i, j, k] } else { [j, i, k] }
    };
    let images = points.iter().map(|point| lattice::index(&points, mirror(point)));
    images.enumerate().filter(|(place, image)| place < image).collect()
}

fn cross(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}
