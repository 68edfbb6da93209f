//! The maps of one block's cells, for placing constraints.

use nalgebra::{Matrix3, Vector3};
use quadrille_core::{Basis, Element, Quadrature, Quantity};
use quadrille_mesh::mesh::CellBlock;

use crate::{Mesh, Result};

/// The maps at the same reference points of each cell.
pub(super) struct Maps<'a> {
    cells: &'a CellBlock,
    coordinates: &'a [f64],
    space_dimension: usize,
    basis: Basis,
}

impl<'a> Maps<'a> {
    /// `coordinates` are laid out as the mesh's own.
    pub fn new(
        mesh: &'a Mesh,
        coordinates: &'a [f64],
        block: usize,
        points: &Quadrature,
    ) -> Result<Self> {
        let cells = &mesh.blocks()[block];
        let basis = Basis::new(&cells.element()?, points)?;
        Ok(Self { cells, coordinates, space_dimension: mesh.space_dimension(), basis })
    }

    /// The maps at the nodes of a Lagrange element.
    pub fn at_nodes(
        mesh: &'a Mesh,
        coordinates: &'a [f64],
        block: usize,
        element: &Element,
    ) -> Result<Self> {
        Self::new(mesh, coordinates, block, Basis::interpolation(element, element)?.quadrature())
    }

    pub fn positions(&self, index: usize) -> Result<Vec<Vector3<f64>>> {
        let origin = self.point(self.cells.cell_nodes(index)[0]);
        Ok(self.apply(index, Quantity::Value)?.into_iter().map(|x| origin + x).collect())
    }

    /// At each point, the outward normal of a face whose `reference` normal this is, times its measure.
    /// The cells must fill their space.
    pub fn normals(&self, index: usize, reference: [f64; 3]) -> Result<Vec<Vector3<f64>>> {
        let columns = self.apply(index, Quantity::Gradient)?;
        let count = self.basis.points();
        let normal = |point: usize| {
            let [a, b, c] = [0, 1, 2]
                .map(|d| columns.get(d * count + point).copied().unwrap_or(Vector3::ith(d, 1.0)));
            Matrix3::from_columns(&[b.cross(&c), c.cross(&a), a.cross(&b)])
                * Vector3::from(reference)
        };
        Ok((0..count).map(normal).collect())
    }

    fn point(&self, node: u32) -> Vector3<f64> {
        let own = &self.coordinates[node as usize * self.space_dimension..][..self.space_dimension];
        Vector3::from_fn(|axis, _| own.get(axis).copied().unwrap_or(0.0))
    }

    /// A quantity of the map less its first node, so that a distant origin costs no digits.
    fn apply(&self, index: usize, quantity: Quantity) -> Result<Vec<Vector3<f64>>> {
        let nodes = self.cells.cell_nodes(index);
        let origin = self.point(nodes[0]);
        let nodal =
            Vec::from_iter(nodes.iter().map(|&node| <[f64; 3]>::from(self.point(node) - origin)));
        let values = self.basis.apply(quantity, nodal.as_flattened())?;
        Ok(values.chunks(3).map(Vector3::from_column_slice).collect())
    }
}
