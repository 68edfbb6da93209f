//! The library's iterative solver, with nothing chosen but that it iterates.

use quadrille::fem::solve::Method;
use quadrille::prelude::*;

use crate::harness::Outcome;
use crate::ranks::alone_and_on_ranks;

#[qfunction]
fn poisson(u: Grad<2>) -> (Value, Grad<2>) {
    (Value(-2.0), u)
}

pub fn multigrid_solves_on_one_rank_and_on_several(backend: &Backend) -> Outcome {
    let exact = |[x, y, _]: [f64; 3]| x * y - x * x;
    alone_and_on_ranks(backend, |backend| {
        let mesh = Mesh::unit_box(Cell::Quadrilateral, 6)?.distributed(backend, 0)?;
        let space = FunctionSpace::h1(backend, &mesh, 2)?.with_prescribed(["boundary"], exact)?;
        let u = Solver::new(&poisson::on(&space)?, &space).method(Method::Iterative).solve()?;
        assert!(space.l2_error(&u, exact)? < 1e-9);
        Ok(())
    })
}
