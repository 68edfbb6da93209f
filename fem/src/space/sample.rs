//! Cells and fields at chosen reference points, on the host.

use quadrille_core::{Basis, Element, Mapping, Quadrature, Quantity};

use super::FunctionSpace;
use super::linear::{Point, combine, dual_axes};
use crate::{Mesh, Result};

/// The maps of one block's cells, at the same reference points in each.
pub(super) struct CellMaps {
    mesh: Mesh,
    block: usize,
    basis: Basis,
}

/// The derivative of a cell's map at one point.
pub(super) struct Jacobian {
    /// The columns of J.
    pub axes: [Point; 3],
    /// The rows of J⁻¹, or on a surface of its pseudo-inverse.
    pub duals: [Point; 3],
    /// Positive, since a mesh has no inverted cell.
    pub determinant: f64,
}

impl CellMaps {
    pub fn new(mesh: &Mesh, block: usize, points: &Quadrature) -> Result<Self> {
        let basis = Basis::new(&mesh.blocks()[block].element()?, points)?;
        Ok(Self { mesh: mesh.clone(), block, basis })
    }

    /// The maps at the nodes of `element`.
    pub fn at_nodes(mesh: &Mesh, block: usize, element: &Element) -> Result<Self> {
        let points = match element.mapping() {
            Mapping::Identity => Basis::interpolation(element, element)?.quadrature().clone(),
            _ => {
                Quadrature::from_points(element.cell(), element.nodes(), &vec![1.0; element.len()])?
            }
        };
        Self::new(mesh, block, &points)
    }

    pub fn positions(&self, index: usize) -> Result<Vec<Point>> {
        Ok(self.apply(index, Quantity::Value)?.as_chunks().0.to_vec())
    }

    pub fn jacobians(&self, index: usize) -> Result<Vec<Jacobian>> {
        let (count, dimension) = (self.basis.points(), self.mesh.dimension());
        let gradients = self.apply(index, Quantity::Gradient)?;
        let columns: &[Point] = gradients.as_chunks().0;
        let jacobian = |point: usize| {
            let axes =
                [0, 1, 2].map(|d| columns.get(d * count + point).copied().unwrap_or_default());
            let (duals, determinant) = dual_axes(&axes[..dimension]);
            Jacobian { axes, duals, determinant }
        };
        Ok((0..count).map(jacobian).collect())
    }

    fn apply(&self, index: usize, quantity: Quantity) -> Result<Vec<f64>> {
        let nodes = self.mesh.blocks()[self.block].cell_nodes(index).iter();
        let coordinates: Vec<_> = nodes.map(|&node| self.mesh.point(node)).collect();
        Ok(self.basis.apply(quantity, coordinates.as_flattened())?)
    }
}

/// Evaluates the fields of a space at the same reference points of any cell of one block.
pub(crate) struct Sampler {
    pub(super) maps: CellMaps,
    space: FunctionSpace,
    basis: Basis,
}

impl Sampler {
    /// The weights of `points` play no part.
    pub fn new(space: &FunctionSpace, block: usize, points: &Quadrature) -> Result<Self> {
        let maps = CellMaps::new(space.mesh(), block, points)?;
        let basis = Basis::new(&space.nodes.blocks[block].element, points)?;
        Ok(Self { maps, space: space.clone(), basis })
    }

    /// The physical points in the block's cell `index`, padded with zeros.
    pub fn positions(&self, index: usize) -> Result<Vec<[f64; 3]>> {
        self.maps.positions(index)
    }

    /// A physical quantity of `field` in the block's cell `index`: for each point in turn,
    /// [`FunctionSpace::width`] numbers, component by component.
    pub fn sample(&self, index: usize, quantity: Quantity, field: &[f64]) -> Result<Vec<f64>> {
        let is_unmapped = (quantity, self.basis.mapping()) == (Quantity::Value, Mapping::Identity);
        let jacobians = if is_unmapped { Vec::new() } else { self.maps.jacobians(index)? };
        self.sample_under(&jacobians, index, quantity, field)
    }

    /// The same, given the cell's Jacobians.
    pub(super) fn sample_under(
        &self,
        jacobians: &[Jacobian],
        index: usize,
        quantity: Quantity,
        field: &[f64],
    ) -> Result<Vec<f64>> {
        let (components, mapping) = (self.space.components(), self.basis.mapping());
        let nodal = self.space.nodes.blocks[self.maps.block].gather(index, components, field);
        let reference = self.basis.apply(quantity, &nodal)?;
        if (quantity, mapping) == (Quantity::Value, Mapping::Identity) {
            return Ok(reference);
        }
        let (len, width) =
            (self.basis.points() * components, self.space.width(quantity) / components);
        let is_density = quantity != Quantity::Gradient && reference.len() == len;
        let is_covariant = quantity == Quantity::Gradient
            || (quantity, mapping) == (Quantity::Value, Mapping::Covariant);
        let mut physical = Vec::with_capacity(len * width);
        for (point, jacobian) in jacobians.iter().enumerate() {
            for at in point * components..(point + 1) * components {
                let own = [0, 1, 2].map(|d| reference.get(d * len + at).copied().unwrap_or(0.0));
                let mapped = if is_covariant {
                    combine(&jacobian.duals, own)
                } else {
                    let flux = if is_density { own } else { combine(&jacobian.axes, own) };
                    flux.map(|entry| entry / jacobian.determinant)
                };
                physical.extend_from_slice(&mapped[..width]);
            }
        }
        Ok(physical)
    }
}
