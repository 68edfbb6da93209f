//! Finding the cell that holds a point.

use nalgebra::{Matrix3, Vector3};
use quadrille_core::{Cell, Element, Quantity};
use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};

use super::{CellBlock, Mesh, bounds, lattice};
use crate::{Error, Result};

/// How far outside a cell a point may lie and still be found in it, relative to the cell's size.
const TOLERANCE: f64 = 1e-9;

/// A point of a mesh, as a cell and coordinates in its reference cell.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Location {
    /// The cell, numbered through the mesh's blocks.
    pub cell: usize,
    /// The reference coordinates, padded with zeros.
    pub reference: [f64; 3],
}

/// A search tree over the cells of a mesh, for finding many points.
pub struct Locator {
    mesh: Mesh,
    elements: Vec<Element>,
    boxes: RTree<GeomWithData<Rectangle<[f64; 3]>, usize>>,
}

impl Locator {
    /// Builds the tree, in a time of order n log n for n cells.
    pub fn new(mesh: &Mesh) -> Result<Self> {
        let elements = mesh.blocks.iter().map(CellBlock::element).collect::<Result<_>>()?;
        let enclose = |cell| {
            let (block, index) = mesh.cell(cell);
            let [low, high] = bounds(block.cell_nodes(index).iter().map(|&node| mesh.point(node)));
            // A curved cell can bulge beyond its nodes.
            let slack = if block.order() == 1 { TOLERANCE } else { 0.25 };
            let margin = slack * (Vector3::from(high) - Vector3::from(low)).norm();
            let corners =
                Rectangle::from_corners(low.map(|x| x - margin), high.map(|x| x + margin));
            GeomWithData::new(corners, cell)
        };
        let boxes = RTree::bulk_load((0..mesh.cell_count()).map(enclose).collect());
        Ok(Self { mesh: mesh.clone(), elements, boxes })
    }

    /// The lowest cell that holds `point`, which has one number for each coordinate of the mesh and
    /// perhaps zeros up to three; or `None` if it lies outside the mesh.
    pub fn locate(&self, point: &[f64]) -> Result<Option<Location>> {
        let padding = point.get(self.mesh.space_dimension..).filter(|_| point.len() <= 3);
        if !padding.is_some_and(|rest| rest.iter().all(|&x| x == 0.0))
            || !point.iter().all(|x| x.is_finite())
        {
            return Err(Error::invalid(format!(
                "a point of this mesh has {} finite coordinates, unlike {point:?}",
                self.mesh.space_dimension
            )));
        }
        let point = std::array::from_fn(|axis| point.get(axis).copied().unwrap_or(0.0));
        let mut cells: Vec<_> = self.boxes.locate_all_at_point(point).map(|b| b.data).collect();
        cells.sort_unstable();
        cells.into_iter().find_map(|cell| self.invert(cell, point).transpose()).transpose()
    }

    /// Inverts a cell's map by Gauss-Newton steps, which serve surfaces and curves too.
    fn invert(&self, cell: usize, point: [f64; 3]) -> Result<Option<Location>> {
        let (block, index) = self.mesh.block_of(cell).expect("the tree holds the mesh's cells");
        let (element, nodes) = (&self.elements[block], self.mesh.blocks[block].cell_nodes(index));
        let blend = |weights: &[f64]| Vector3::from(self.mesh.blend(nodes, weights));
        let mut reference = Vector3::from(lattice::centre(element.cell()));
        for _ in 0..40 {
            let values = element.tabulate(Quantity::Value, &[reference.into()])?;
            let gradients = element.tabulate(Quantity::Gradient, &[reference.into()])?;
            let miss = Vector3::from(point) - blend(values.row(0, 0));
            let (mut jacobian, mut padding) = (Matrix3::zeros(), Matrix3::identity());
            for axis in 0..element.cell().dimension() {
                jacobian.set_column(axis, &blend(gradients.row(axis, 0)));
                padding[(axis, axis)] = 0.0;
            }
            let Some(inverse) = (jacobian.tr_mul(&jacobian) + padding).try_inverse() else { break };
            let step = inverse * jacobian.tr_mul(&miss);
            reference += step / (2.0 * step.amax()).max(1.0);
            let rounding = 64.0 * f64::EPSILON * Vector3::from(point).amax() / jacobian.norm();
            let tolerance = TOLERANCE + rounding;
            if step.amax() <= tolerance {
                let is_on_cell = miss.norm() <= 4.0 * tolerance * jacobian.norm();
                let is_inside = excess(element.cell(), reference.into()) <= tolerance;
                let location = Location { cell, reference: reference.into() };
                return Ok((is_on_cell && is_inside).then_some(location));
            }
            if excess(element.cell(), reference.into()) > 2.0 {
                break;
            }
        }
        Ok(None)
    }
}

/// How far a point is outside the reference cell; at most 0 inside.
fn excess(cell: Cell, [x, y, z]: [f64; 3]) -> f64 {
    let reach = match cell {
        Cell::Triangle | Cell::Prism => (x + y).max(z),
        Cell::Tetrahedron => x + y + z,
        Cell::Pyramid => x.max(y) + z,
        _ => x.max(y).max(z),
    };
    (reach - 1.0).max(-x.min(y).min(z))
}

impl std::fmt::Debug for Locator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Locator").field("mesh", &self.mesh).finish_non_exhaustive()
    }
}
