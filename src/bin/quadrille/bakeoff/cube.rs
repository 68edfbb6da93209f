//! The bake-off's mesh and fields, as the plain arrays that an application would bring.

use quadrille::{Cell, Element, Layout, Restriction, ensure_host_memory};

use crate::Outcome;

/// How the unit cube is deformed.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Shape {
    /// Sheared
    Affine,
    /// With its vertices displaced
    Trilinear,
    /// With all its nodes displaced
    Curved,
}

impl Shape {
    pub fn position(self, [r0, r1, r2]: [f64; 3]) -> [f64; 3] {
        let [x, y, z] = [r0 + 0.2 * r1 + 0.1 * r2, 0.9 * r1 + 0.15 * r2, 0.05 * r0 + 1.1 * r2];
        if self == Self::Affine {
            return [x, y, z];
        }
        [
            x + 0.05 * (3.0 * r1 + 2.0 * r2 + r0).sin(),
            y + 0.04 * (2.0 * r0 - 3.0 * r2 + r1).sin(),
            z + 0.06 * (3.0 * r0 + r1 - r2).cos(),
        ]
    }
}

/// The Gauss-Lobatto nodes of a cube of hexahedra, numbered with the first direction fastest.
pub struct Grid {
    pub element: Element,
    cells: usize,
    /// The coordinates of the nodes along each direction.
    line: Vec<f64>,
}

impl Grid {
    pub fn new(cells: usize, order: usize) -> Outcome<Self> {
        let element = Element::lagrange(Cell::Hexahedron, order)?;
        let side = cells as f64 * order as f64 + 1.0;
        if side.powi(3) >= f64::from(i32::MAX) {
            let nodes = side.powi(3);
            return Err(format!(
                "the mesh would have {nodes:.3e} nodes, over the limit of 2.1e9; ask for fewer"
            )
            .into());
        }
        // The offsets, and a vector each way.
        ensure_host_memory(
            (cells as u128).pow(3) * element.len() as u128 * 4 + (side as u128).pow(3) * 16,
        )?;
        let coordinate =
            |node: usize| ((node / order) as f64 + element.nodes()[node % order][0]) / cells as f64;
        Ok(Self { line: (0..=cells * order).map(coordinate).collect(), element, cells })
    }

    pub fn nodes(&self) -> usize {
        self.line.len().pow(3)
    }

    /// Each cell's nodes.
    pub fn offsets(&self) -> Vec<u32> {
        let order = self.element.order();
        let side = self.line.len();
        let lattice = |count: usize, step: usize| {
            (0..count.pow(3)).map(move |i| {
                ((i % count + side * (i / count % count + side * (i / count / count))) * step)
                    as u32
            })
        };
        let pattern: Vec<_> = lattice(order + 1, 1).collect();
        let mut offsets = Vec::with_capacity(self.cells.pow(3) * pattern.len());
        for corner in lattice(self.cells, order) {
            offsets.extend(pattern.iter().map(|node| corner + node));
        }
        offsets
    }

    pub fn restriction(&self, offsets: Vec<u32>, components: usize) -> Outcome<Restriction> {
        Ok(Restriction::new(
            offsets,
            self.element.len(),
            Layout::blocked(self.nodes(), components),
        )?)
    }

    /// `value(component, r)` at each node, with components following one another whole.
    pub fn sample(&self, components: usize, value: impl Fn(f64, [f64; 3]) -> f64) -> Vec<f64> {
        let mut values = Vec::with_capacity(components * self.nodes());
        for component in 0..components {
            for (&r2, &r1) in
                self.line.iter().flat_map(|r2| self.line.iter().map(move |r1| (r2, r1)))
            {
                values.extend(self.line.iter().map(|&r0| value(component as f64, [r0, r1, r2])));
            }
        }
        values
    }

    pub fn coordinates(&self, shape: Shape) -> Vec<f64> {
        self.sample(3, |axis, r| shape.position(r)[axis as usize])
    }
}

/// The field that the operator is applied to.
pub fn trial(c: f64, [r0, r1, r2]: [f64; 3]) -> f64 {
    (1.0 + c + 2.0 * r0 + 3.0 * r1 * r1 - r2).sin() + r0 * r2
}

/// The field that the result is tested with.
pub fn probe(c: f64, [r0, r1, r2]: [f64; 3]) -> f64 {
    (c + 5.0 * r0 - 2.0 * r1 + 3.0 * r2 * r0).cos()
}
