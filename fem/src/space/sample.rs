//! Cells and fields at chosen reference points, on the host.

use std::sync::OnceLock;

use quadrille_core::vectors::{Point, combine, cross, dual_axes, just_inside, magnitude, minus};
use quadrille_core::{Basis, Mapping, Piola, Quadrature, Quantity};
use quadrille_mesh::mesh::local_count;

use super::FunctionSpace;
use super::pattern::closure;
use crate::{Mesh, Result};

/// The maps of one block's cells under a space's current coordinates, at the same reference points in each.
pub(super) struct CellMaps {
    mesh: Mesh,
    block: usize,
    basis: Basis,
    /// If the points are an element's nodes: for each vertex, edge and face that has some, the mesh's
    /// nodes on it and those points.
    entities: Vec<(Vec<usize>, Vec<usize>)>,
}

/// The derivative of a cell's map at one point.
pub(super) struct Jacobian {
    /// The columns of J.
    pub axes: [Point; 3],
    /// The rows of J⁻¹, or on a surface of its pseudo-inverse.
    pub duals: [Point; 3],
    /// Negative if the coordinates have mirrored the mesh.
    pub determinant: f64,
}

impl CellMaps {
    pub fn new(space: &FunctionSpace, block: usize, points: &Quadrature) -> Result<Self> {
        let basis = Basis::new(&space.geometries.elements[block], points)?;
        Ok(Self { mesh: space.moved_mesh()?, block, basis, entities: Vec::new() })
    }

    /// The maps at the space's own nodes.
    pub fn at_nodes(space: &FunctionSpace, block: usize) -> Result<Self> {
        let element = &space.nodes.blocks[block].element;
        let points = match element.mapping() {
            Mapping::Identity => Basis::interpolation(element, element)?.quadrature().clone(),
            _ => {
                Quadrature::from_points(element.cell(), element.nodes(), &vec![1.0; element.len()])?
            }
        };
        let mut maps = Self::new(space, block, &points)?;
        let mut is_taken = vec![false; element.len()];
        for dimension in 0..element.cell().dimension() {
            for local in 0..local_count(element.cell(), dimension) {
                let mut points = closure(element, dimension, local);
                points.retain(|&point| !std::mem::replace(&mut is_taken[point], true));
                if !points.is_empty() {
                    let nodes = closure(&space.geometries.elements[block], dimension, local);
                    maps.entities.push((nodes, points));
                }
            }
        }
        Ok(maps)
    }

    /// An element's node on a flat wall lies exactly on it: it has each coordinate that the mesh's nodes
    /// around it share.
    pub fn positions(&self, index: usize) -> Result<Vec<Point>> {
        let nodes = self.nodes(index);
        let mut positions = self.apply(&nodes, Quantity::Value)?.as_chunks().0.to_vec();
        for position in &mut positions {
            *position = [0, 1, 2].map(|axis| nodes[0][axis] + position[axis]);
        }
        for (around, points) in &self.entities {
            for axis in 0..self.mesh.space_dimension() {
                let first = nodes[around[0]][axis];
                if around.iter().all(|&node| nodes[node][axis] == first) {
                    for &point in points {
                        positions[point][axis] = first;
                    }
                }
            }
        }
        Ok(positions)
    }

    pub fn jacobians(&self, index: usize) -> Result<Vec<Jacobian>> {
        let count = self.basis.points();
        let dimension = self.mesh.dimension();
        let gradients = self.apply(&self.nodes(index), Quantity::Gradient)?;
        let columns: &[Point] = gradients.as_chunks().0;
        let jacobian = |point: usize| {
            let axes =
                [0, 1, 2].map(|d| columns.get(d * count + point).copied().unwrap_or_default());
            let (duals, measure) = dual_axes(&axes[..dimension]);
            let is_plane = (dimension, self.mesh.space_dimension()) == (2, 2);
            let determinant = if is_plane { cross(axes[0], axes[1])[2] } else { measure };
            Jacobian { axes, duals, determinant }
        };
        Ok((0..count).map(jacobian).collect())
    }

    /// Whether any of a cell's Jacobians is so small for its size that it may be singular.
    fn may_be_singular(&self, index: usize, jacobians: &[Jacobian]) -> bool {
        let dimension = self.mesh.dimension();
        if jacobians.is_empty() || self.basis.nodes() == dimension + 1 {
            return false;
        }
        let nodes = self.nodes(index);
        let size = nodes.iter().fold(0.0, |size, &x| magnitude(minus(x, nodes[0])).max(size));
        jacobians.iter().any(|own| own.determinant.abs() < 1e-5 * size.powi(dimension as i32))
    }

    fn nodes(&self, index: usize) -> Vec<Point> {
        let nodes = self.mesh.blocks()[self.block].cell_nodes(index);
        nodes.iter().map(|&node| self.mesh.point(node)).collect()
    }

    /// A quantity of the map less its first node, so that distance from the origin costs no digits.
    fn apply(&self, nodes: &[Point], quantity: Quantity) -> Result<Vec<f64>> {
        let offsets: Vec<_> = nodes.iter().map(|&node| minus(node, nodes[0])).collect();
        Ok(self.basis.apply(quantity, offsets.as_flattened())?)
    }
}

/// Evaluates the fields of a space at the same reference points of any cell of one block.
///
/// Where a cell's map is singular, as at a corner of 180°, a quantity that needs its inverse is taken
/// from just inside the cell.
#[doc(hidden)]
pub struct Sampler {
    pub(super) maps: CellMaps,
    space: FunctionSpace,
    basis: Basis,
    /// The sampler at points just inside these.
    inside: OnceLock<Box<Sampler>>,
}

impl Sampler {
    /// The weights of `points` play no part.
    pub fn new(space: &FunctionSpace, block: usize, points: &Quadrature) -> Result<Self> {
        let maps = CellMaps::new(space, block, points)?;
        let basis = Basis::new(&space.nodes.blocks[block].element, points)?;
        Ok(Self { maps, space: space.clone(), basis, inside: OnceLock::new() })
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
        let mut values = self.sample_under(&jacobians, index, quantity, field)?;
        let singular = self.singular_points(index, &jacobians)?;
        if !singular.is_empty() {
            let inside = self.inside()?;
            let width = self.space.width(quantity);
            let near =
                inside.sample_under(&inside.maps.jacobians(index)?, index, quantity, field)?;
            for point in singular {
                values[point * width..][..width].copy_from_slice(&near[point * width..][..width]);
            }
        }
        Ok(values)
    }

    /// Whether the map of the block's cell `index` is singular at any of the points.
    pub(super) fn is_singular(&self, index: usize) -> Result<bool> {
        Ok(!self.singular_points(index, &self.maps.jacobians(index)?)?.is_empty())
    }

    /// The points at which the determinant is much less than it is just inside.
    fn singular_points(&self, index: usize, jacobians: &[Jacobian]) -> Result<Vec<usize>> {
        if !self.maps.may_be_singular(index, jacobians) {
            return Ok(Vec::new());
        }
        let near = self.inside()?.maps.jacobians(index)?;
        let is_singular =
            |&at: &usize| 2.0 * jacobians[at].determinant.abs() < near[at].determinant.abs();
        Ok((0..jacobians.len()).filter(is_singular).collect())
    }

    fn inside(&self) -> Result<&Self> {
        if let Some(inside) = self.inside.get() {
            return Ok(inside);
        }
        let rule = self.basis.quadrature();
        let points: Vec<_> = rule.points().iter().map(|&x| just_inside(rule.cell(), x)).collect();
        let points = Quadrature::from_points(rule.cell(), &points, rule.weights())?;
        let inside = Self::new(&self.space, self.maps.block, &points)?;
        Ok(self.inside.get_or_init(|| Box::new(inside)))
    }

    /// The same, given the cell's Jacobians.
    pub(super) fn sample_under(
        &self,
        jacobians: &[Jacobian],
        index: usize,
        quantity: Quantity,
        field: &[f64],
    ) -> Result<Vec<f64>> {
        let components = self.space.components();
        let piola = self.basis.mapping().piola(quantity, self.basis.cell().dimension());
        let nodal = self.space.nodes.blocks[self.maps.block].gather(index, components, field);
        let reference = self.basis.apply(quantity, &nodal)?;
        if piola == Piola::None {
            return Ok(reference);
        }
        let len = self.basis.points() * components;
        let width = self.space.width(quantity) / components;
        let mut physical = Vec::with_capacity(len * width);
        for (point, jacobian) in jacobians.iter().enumerate() {
            for at in point * components..(point + 1) * components {
                let own = [0, 1, 2].map(|d| reference.get(d * len + at).copied().unwrap_or(0.0));
                let per_volume = |flux: [f64; 3]| flux.map(|entry| entry / jacobian.determinant);
                let mapped = match piola {
                    Piola::None => own,
                    Piola::Covariant => combine(&jacobian.duals, own),
                    Piola::Contravariant => per_volume(combine(&jacobian.axes, own)),
                    Piola::Density => per_volume(own),
                };
                physical.extend_from_slice(&mapped[..width]);
            }
        }
        Ok(physical)
    }
}
