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
