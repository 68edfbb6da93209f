//! Uses the core alone, as an application with its own mesh, numbering and arrays would.
//!
//! It supplies offsets and coordinates, and gets a heat-conduction operator with a conductivity for
//! each cell. It then changes the conductivities and moves the mesh, with no new operator.
//!
//! `cargo run --release --example own_mesh [RESOURCE]`

use quadrille::prelude::*;
use quadrille::{Basis, Element, Geometry, Layout, Quadrature, Restriction, Result};

// Two quadrilaterals side by side. Each lists its nodes with x fastest, not in a ring.
//
//   3 ─ 4 ─ 5
//   │   │   │
//   0 ─ 1 ─ 2
const CELLS: [u32; 8] = [0, 1, 3, 4, 1, 2, 4, 5];
const X: [f64; 6] = [0.0, 1.0, 2.0, 0.0, 1.0, 2.0];
const Y: [f64; 6] = [0.0, 0.0, 0.0, 1.0, 1.0, 1.0];

#[qfunction]
fn conduct(u: Grad<2>, conductivity: PerElement<f64>) -> Grad<2> {
    Grad(conductivity.0 * u.0)
}

/// The operator has no lifetime parameter, so it can live beside the data that it reads.
struct Conduction {
    coordinates: Shared<Vector>,
    conductivity: PointData,
    operator: Operator,
}

impl Conduction {
    fn new(backend: &Backend) -> Result<Self> {
        let bilinear = Element::lagrange(Cell::Quadrilateral, 1)?;
        let basis = Basis::new(&bilinear, &Quadrature::gauss(Cell::Quadrilateral, 2)?)?;
        let nodes = Restriction::new(CELLS, 4, Layout::scalar(6))?;

        let coordinates = Shared::new(Vector::from_slice(backend, &[X, Y].concat())?);
        let geometry =
            Geometry::new(&coordinates, nodes.with_layout(Layout::blocked(6, 2))?, bilinear)?;
        let space = Space::new(nodes, basis)?.with_geometry(&geometry)?;

        let conductivity = PointData::per_element(backend, &space, &[1.0, 1.0])?;
        Ok(Self { operator: conduct::on(&space, &conductivity)?, coordinates, conductivity })
    }

    /// u · Au, which is the integral of k |∇u|².
    fn energy(&self, temperatures: &[f64]) -> Result<f64> {
        let u = Vector::from_slice(self.operator.backend(), temperatures)?;
        u.dot(&self.operator.applied(&u)?)
    }
}

fn main() -> Result<()> {
    let backend = Backend::new(&std::env::args().nth(1).unwrap_or("/cpu/self".into()))?;
    let model = Conduction::new(&backend)?;
    let check = |case: &str, exact: f64| {
        let energy = model.energy(&X)?;
        println!("{case}: the energy of u = x is {energy:.12}");
        assert!((energy - exact).abs() < 1e-12);
        Ok(())
    };
    check("k = 1", 2.0)?;

    model.conductivity.set(&[1.0, 10.0])?;
    check("k = 10 on the right", 11.0)?;

    for y in &mut model.coordinates.write()?.read_write()?[6..] {
        *y *= 3.0;
    }
    check("three times as tall", 33.0)
}
