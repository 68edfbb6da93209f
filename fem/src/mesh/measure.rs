//! A group as a mesh of its own, and the length, area or volume of a mesh.

use std::collections::BTreeMap;

use nalgebra::Vector3;
use quadrille_core::field::Value;
use quadrille_core::{
    Backend, Basis, Cell, Geometry, Layout, Operator, Quadrature, Restriction, Shared, Space,
    Vector, qfunction,
};

use super::{CellBlock, GroupKey, Mesh, lattice, local_count, local_vertices};
use crate::{Error, Result};

impl Mesh {
    /// The cells, faces or edges of a group as a mesh with no groups. It shares this one's nodes, and
    /// each of its cells has the tag of the cell that it is a part of. A face's `Normal` points out
    /// of that cell.
    pub fn part(&self, group: impl GroupKey) -> Result<Self> {
        self.ensure_whole("a group's own mesh")?;
        let group = self.group(group)?;
        if group.dimension() == 0 || group.entities().is_empty() {
            return Err(Error::invalid(format!("group {group} has no cell, face or edge")));
        }
        let mut lists: BTreeMap<_, (Vec<u32>, Vec<u64>)> = BTreeMap::new();
        for block in self.blocks() {
            let parts: Vec<_> = (0..local_count(block.cell(), group.dimension()))
                .map(|local| shape_and_places(block, group.dimension(), local))
                .collect();
            for entity in group.entities().iter().filter(|e| block.range().contains(&e.cell())) {
                let ((shape, places), index) =
                    (&parts[entity.local()], entity.cell() - block.first);
                let (nodes, tags) = lists.entry((*shape, block.order())).or_default();
                nodes.extend(places.iter().map(|&place| block.cell_nodes(index)[place]));
                tags.push(block.tags[index]);
            }
        }
        let block =
            |((shape, order), (nodes, tags))| CellBlock::new(shape, order, nodes)?.with_tags(tags);
        let blocks = lists.into_iter().map(block).collect::<Result<_>>()?;
        let part = Self::from_checked(self.space_dimension, Vec::new(), blocks);
        Ok(Self { coordinates: self.coordinates.clone(), ..part })
    }

    /// The length, area or volume of the cells, integrated by an operator on `backend`.
    pub fn measure(&self, backend: &Backend) -> Result<f64> {
        let coordinates = Shared::new(Vector::from_slice(backend, &self.coordinates)?);
        let layout = Layout::interleaved(self.node_count(), self.space_dimension);
        let space = |block: &CellBlock| -> Result<Space> {
            let element = block.element()?;
            // A volume's integrand is a polynomial. That of a curved surface is a square root.
            let is_polynomial =
                self.dimension() == self.space_dimension || element.len() <= self.dimension() + 1;
            let points =
                if is_polynomial { (3 * block.order()).div_ceil(2) } else { 3 * block.order() + 5 };
            let basis = Basis::new(&element, &Quadrature::gauss(block.cell(), points)?)?;
            let restriction = Restriction::new(block.nodes(), element.len(), layout)?;
            let geometry = Geometry::new(&coordinates, restriction.clone(), element)?;
            Ok(Space::new(restriction, basis)?.with_geometry(&geometry)?)
        };
        let cells = Space::join(self.blocks.iter().map(space).collect::<Result<Vec<_>>>()?)?;
        let integral = Operator::new(backend, one::Fields { out: &cells.constants(1)? })?;
        let mut measure = [integral.evaluate()?.read()?[0]];
        self.distribution().map(|whole| whole.world.sum(&mut measure)).transpose()?;
        Ok(measure[0])
    }
}

#[qfunction]
fn one() -> Value {
    Value(1.0)
}

/// Whether the normal of a face, given by its origin and the ends of its axes, points into the cell. That
/// of an edge lies to its right.
fn faces_inward(cell: Cell, frame: &[lattice::Point]) -> bool {
    let [origin, first] = [0, 1].map(|at| Vector3::from(frame[at].map(|x| x as f64)));
    let second = frame.get(2).map_or(origin + Vector3::z(), |end| end.map(|x| x as f64).into());
    let normal = (first - origin).cross(&(second - origin));
    normal.dot(&(Vector3::from(lattice::centre(cell)) - origin)) > 0.0
}

/// The shape of one of a cell's entities, and where its nodes stand among the cell's.
fn shape_and_places(block: &CellBlock, dimension: usize, local: usize) -> (Cell, Vec<usize>) {
    let (shape, mut frame) =
        lattice::entity_frame(block.cell(), local_vertices(block.cell(), dimension, local));
    if dimension + 1 == block.cell().dimension() && faces_inward(block.cell(), &frame) {
        frame.swap(dimension - 1, dimension);
    }
    let all = lattice::points(block.cell(), block.order());
    let place = |point| lattice::index(&all, lattice::embed(&frame, block.order(), point));
    (shape, lattice::points(shape, block.order()).into_iter().map(place).collect())
}
