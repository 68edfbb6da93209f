//! From an operator to an answer, with the default settings.

mod algebraic;
mod benchmarks;
mod choices;
mod conditioning;
mod direct;
mod meshes;
mod multigrid;
mod newton;
mod results;
mod units;

use quadrille::fem::{self, FunctionSpace};
use quadrille::gallery::{Elastic, linear_elasticity, vector_load};
use quadrille::nalgebra::SVector;
use quadrille::{Backend, Bind, Communicator, Operator};

use crate::harness::Outcome;

const STEEL: Elastic = Elastic { young: 210e9, poisson: 0.3 };

fn cpu() -> Outcome<Backend> {
    Ok(Backend::new("/cpu/self:threads=1")?)
}

fn stiffness<const D: usize>(u: &FunctionSpace, material: &Elastic) -> fem::Result<Operator> {
    Ok(Operator::new(u.backend(), linear_elasticity::Fields::<D> { u, material, out: u })?)
}

/// A body force on cells, or a traction on faces.
fn force<const D: usize>(
    backend: &Backend,
    out: &dyn Bind,
    force: [f64; D],
) -> fem::Result<Operator> {
    Ok(Operator::new(backend, vector_load::Fields::<D> { force: &SVector::from(force), out })?)
}

/// Runs a program on one rank, and then on three.
fn alone_and_on_ranks(program: impl Fn(&Backend) -> fem::Result<()> + Sync) -> Outcome {
    program(&cpu()?)?;
    let run = |world: &Communicator| program(&Backend::new("/cpu/self:threads=1")?.across(world)?);
    Ok(Communicator::run_on_threads(3, run).into_iter().collect::<fem::Result<()>>()?)
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found / expected - 1.0).abs() <= tolerance, "{found:e} is not {expected:e}");
}
