//! Measures how fast Poisson's error falls as curved cells are refined, at orders 1 to 4.
//!
//! The exact solution sets the source and the boundary values. Halving the cells must divide the L²
//! error by 2ᵖ⁺¹ and the gradient's by 2ᵖ.
//!
//! `cargo run --release --example convergence [RESOURCE]`

use quadrille::prelude::*;

fn exact([x, y, _]: [f64; 3]) -> f64 {
    (3.0 * x).sin() * y.exp()
}

fn exact_gradient([x, y, _]: [f64; 3]) -> [f64; 2] {
    [3.0 * (3.0 * x).cos() * y.exp(), (3.0 * x).sin() * y.exp()]
}

/// `∇v · ∇u − v f`, where f = −div grad `exact`.
#[qfunction]
fn poisson(u: Grad<2>, x: Position<2>) -> (Value, Grad<2>) {
    (Value(-8.0 * (3.0 * x[0]).sin() * x[1].exp()), u)
}

/// The number of unknowns, and the errors of the value and the gradient, on a sector of a ring.
fn errors(backend: &Backend, cell: Cell, order: usize, cells: usize) -> Result<(usize, [f64; 2])> {
    let ring = |[r, angle, _]: [f64; 3]| [(1.0 + r) * angle.cos(), (1.0 + r) * angle.sin(), 0.0];
    let mesh = Mesh::unit_box(cell, cells)?.mapped(order, ring)?;
    let space = FunctionSpace::h1(backend, &mesh, order)?.with_prescribed(["boundary"], exact)?;
    let u = Solver::new(&poisson::on(&space)?, &space).solve()?;
    Ok((space.len(), [space.l2_error(&u, exact)?, space.derivative_error(&u, exact_gradient)?]))
}

fn main() -> Result<()> {
    let backend = Backend::new(&std::env::args().nth(1).unwrap_or("/cpu/self".into()))?;
    println!("cell           order  unknowns  L² error  rate  gradient  rate");
    for cell in [Cell::Quadrilateral, Cell::Triangle] {
        for order in 1..=4 {
            let (_, mut coarser) = errors(&backend, cell, order, 8)?;
            for cells in [16, 32] {
                let (unknowns, finer) = errors(&backend, cell, order, cells)?;
                let rates = [0, 1].map(|norm| (coarser[norm] / finer[norm]).log2());
                println!(
                    "{cell:<14} {order:>5} {unknowns:>9} {:>9.2e} {:>5.2} {:>9.2e} {:>5.2}",
                    finer[0], rates[0], finer[1], rates[1]
                );
                assert!(rates[0] > order as f64 + 0.8 && rates[1] > order as f64 - 0.2);
                coarser = finer;
            }
        }
    }
    Ok(())
}
