//! Solves −div grad u = f in the unit cube, with u = 0 on its boundary.
//!
//! `cargo run --release --example poisson [RESOURCE]`

use std::f64::consts::PI;

use quadrille::prelude::*;

/// The residual at a point: `∇v · ∇u − v f`.
#[qfunction]
fn poisson(u: Grad<3>, x: Position<3>) -> (Value, Grad<3>) {
    let f = 3.0 * PI * PI * (PI * x[0]).sin() * (PI * x[1]).sin() * (PI * x[2]).sin();
    (Value(-f), u)
}

fn main() -> Result<()> {
    let backend = Backend::new(&std::env::args().nth(1).unwrap_or("/cpu/self".into()))?;
    let mesh = Mesh::unit_box(Cell::Hexahedron, 8)?;
    let space = FunctionSpace::h1(&backend, &mesh, 4)?.with_fixed(["boundary"])?;

    let u = Solver::new(&poisson::on(&space)?, &space).solve()?;

    let error = space.l2_error(&u, |x| x.map(|x| (PI * x).sin()).iter().product::<f64>())?;
    println!("{} unknowns on {}: the L² error is {error:.2e}", space.len(), backend.resource());
    assert!(error < 1e-6);
    Ok(())
}
