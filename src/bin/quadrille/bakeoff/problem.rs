//! The six bake-off operators, built as any application with its own mesh would build them.

use quadrille::gallery::{laplace, mass, vector_laplace, vector_mass};
use quadrille::{
    Backend, Basis, Cell, Factors, Geometry, Operator, Quadrature, Shared, Space, Vector,
};

use super::cube::{Grid, Shape};
use crate::Outcome;

/// BP1, BP3 and BP5 are scalar, and the others have three components.
pub fn components(bp: u8) -> usize {
    if bp % 2 == 1 { 1 } else { 3 }
}

/// A problem's arrays, before the library has seen any of them.
pub struct Problem {
    bp: u8,
    pub grid: Grid,
    offsets: Vec<u32>,
    mesh: Grid,
    mesh_offsets: Vec<u32>,
    coordinates: Vec<f64>,
}

impl Problem {
    pub fn new(bp: u8, order: usize, cells: usize, shape: Shape) -> Outcome<Self> {
        let grid = Grid::new(cells, order)?;
        let mesh = Grid::new(cells, if shape == Shape::Curved { order } else { 1 })?;
        // Both sets of offsets, the coordinates twice, and the two vectors.
        let offsets = cells.pow(3) as u128 * (grid.element.len() + mesh.element.len()) as u128;
        let scalars = 6 * mesh.nodes() as u128 + 2 * (components(bp) * grid.nodes()) as u128;
        quadrille::ensure_host_memory(4 * offsets + 8 * scalars)?;
        Ok(Self {
            bp,
            offsets: grid.offsets(),
            grid,
            mesh_offsets: mesh.offsets(),
            coordinates: mesh.coordinates(shape),
            mesh,
        })
    }

    pub fn operator(self, backend: &Backend, factors: Factors) -> Outcome<Operator> {
        let Self { bp, grid, offsets, mesh, mesh_offsets, coordinates } = self;
        let rule = rule(bp, grid.element.order())?;
        let coordinates = Shared::new(Vector::from_slice(backend, &coordinates)?);
        let geometry =
            Geometry::new(&coordinates, mesh.restriction(mesh_offsets, 3)?, mesh.element.clone())?;
        let space = Space::new(
            grid.restriction(offsets, components(bp))?,
            Basis::new(&grid.element, &rule)?,
        )?;
        operator(backend, bp, &space.with_geometry(&geometry)?, factors)
    }
}

pub fn rule(bp: u8, order: usize) -> quadrille::Result<Quadrature> {
    match bp {
        5 | 6 => Quadrature::lobatto(Cell::Hexahedron, order + 1),
        _ => Quadrature::gauss(Cell::Hexahedron, order + 2),
    }
}

pub fn operator(backend: &Backend, bp: u8, u: &Space, factors: Factors) -> Outcome<Operator> {
    let operator = match bp {
        1 => Operator::new(backend, mass::Fields { u, out: u }),
        2 => Operator::new(backend, vector_mass::Fields::<3> { u, out: u }),
        3 | 5 => Operator::new(backend, laplace::Fields::<3> { u, out: u }),
        _ => Operator::new(backend, vector_laplace::Fields::<3, 3> { u, out: u }),
    };
    Ok(operator?.with_factors(factors))
}
