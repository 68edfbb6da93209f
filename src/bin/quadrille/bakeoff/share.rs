//! One rank's box of the bake-off's cube, as an application with its own partition would bring it.

use std::ops::Range;

use quadrille::{
    Backend, Basis, Cell, Communicator, Element, Geometry, Halo, Layout, Quadrature, Restriction,
    Shared, Space, Vector, ensure_host_memory,
};

use super::cube::Shape;
use crate::Outcome;

/// The Gauss-Lobatto nodes of a box of the cube's cells, numbered with the first direction fastest.
struct Lattice {
    element: Element,
    cells: usize,
    own: [Range<usize>; 3],
    sides: [usize; 3],
}

impl Lattice {
    fn new(cells: usize, own: [Range<usize>; 3], order: usize) -> Outcome<Self> {
        let element = Element::lagrange(Cell::Hexahedron, order)?;
        let is_empty = own.iter().any(Range::is_empty);
        let sides = own.each_ref().map(|run| if is_empty { 0 } else { run.len() * order + 1 });
        let nodes: f64 = sides.iter().map(|&side| side as f64).product();
        if nodes >= f64::from(i32::MAX) {
            return Err(
                format!("a rank would have {nodes:.3e} nodes, over the limit of 2.1e9").into()
            );
        }
        ensure_host_memory(64 * nodes as u128)?;
        Ok(Self { element, cells, own, sides })
    }

    fn nodes(&self) -> usize {
        self.sides.iter().product()
    }

    /// A node's place along each side of the whole cube.
    fn place(&self, node: usize) -> [usize; 3] {
        let [a, b, _] = self.sides;
        let local = [node % a, node / a % b, node / a / b];
        [0, 1, 2].map(|axis| self.own[axis].start * self.element.order() + local[axis])
    }

    fn position(&self, node: usize) -> [f64; 3] {
        let order = self.element.order();
        let nodes = self.element.nodes();
        self.place(node).map(|at| ((at / order) as f64 + nodes[at % order][0]) / self.cells as f64)
    }

    /// The global numbers of the nodes on the box's surface.
    fn surface(&self) -> Vec<(usize, u128)> {
        let order = self.element.order();
        let number = |node| {
            let place = self.place(node);
            let at_end = |(&at, run): (&usize, &Range<usize>)| {
                at == run.start * order || at == run.end * order
            };
            let side = (self.cells * order + 1) as u128;
            let number = place.iter().rev().fold(0, |number, &at| number * side + at as u128);
            place.iter().zip(&self.own).any(at_end).then_some((node, number))
        };
        (0..self.nodes()).filter_map(number).collect()
    }

    /// The restriction of the cells that touch a lower rank's box, or of the others.
    fn restriction(&self, on_border: bool, components: usize) -> Outcome<Restriction> {
        let order = self.element.order();
        let [a, b, _] = self.sides;
        let grid =
            |[x, y, z]: [usize; 3]| (0..x * y * z).map(move |i| [i % x, i / x % y, i / x / y]);
        let number = |[i, j, k]: [usize; 3]| (i + a * (j + b * k)) as u32;
        let pattern: Vec<_> = grid([order + 1; 3]).map(number).collect();
        let mut offsets = Vec::new();
        for cell in grid(self.own.each_ref().map(ExactSizeIterator::len)) {
            if on_border == (0..3).any(|axis| cell[axis] == 0 && self.own[axis].start > 0) {
                offsets.extend(pattern.iter().map(|node| node + order as u32 * number(cell)));
            }
        }
        Ok(Restriction::new(
            offsets,
            self.element.len(),
            Layout::interleaved(self.nodes(), components),
        )?)
    }
}

pub struct Share {
    field: Lattice,
    mesh: Lattice,
    shape: Shape,
    pub halo: Halo,
}

impl Share {
    pub fn new(world: &Communicator, order: usize, cells: usize, shape: Shape) -> Outcome<Self> {
        let mut rank = world.rank();
        let mut ranks = world.size();
        // The first direction, along which nodes are consecutive, is cut least.
        let own = [3, 2, 1].map(|left| {
            let fits =
                |parts: &usize| ranks.is_multiple_of(*parts) && parts.saturating_pow(left) <= ranks;
            let parts = (1..=ranks).rev().find(fits).unwrap_or(1);
            let part = rank % parts;
            (rank, ranks) = (rank / parts, ranks / parts);
            part * cells / parts..(part + 1) * cells / parts
        });
        let field = Lattice::new(cells, own.clone(), order)?;
        let mesh = Lattice::new(cells, own, if shape == Shape::Curved { order } else { 1 })?;
        Ok(Self { halo: Halo::new(world, field.nodes(), &field.surface())?, field, mesh, shape })
    }

    /// `value(component, r)` at each node that this rank owns.
    pub fn sample(&self, components: usize, value: fn(f64, [f64; 3]) -> f64) -> Vec<f64> {
        let positions = self.halo.owned().iter().map(|&node| self.field.position(node as usize));
        positions
            .flat_map(|r| (0..components).map(move |component| value(component as f64, r)))
            .collect()
    }

    pub fn space(&self, backend: &Backend, rule: &Quadrature, components: usize) -> Outcome<Space> {
        let Self { field, mesh, shape, halo } = self;
        let coordinates: Vec<_> =
            (0..mesh.nodes()).flat_map(|node| shape.position(mesh.position(node))).collect();
        let coordinates = Shared::new(Vector::from_slice(backend, &coordinates)?);
        let block = |on_border| -> Outcome<Space> {
            let geometry =
                Geometry::new(&coordinates, mesh.restriction(on_border, 3)?, mesh.element.clone())?;
            let basis = Basis::new(&field.element, rule)?;
            Ok(Space::new(field.restriction(on_border, components)?, basis)?
                .with_geometry(&geometry)?)
        };
        Ok(Space::join([block(false)?, block(true)?])?.distributed(halo)?)
    }
}
