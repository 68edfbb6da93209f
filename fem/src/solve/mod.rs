//! Iterative solvers whose vectors stay where the backend computes.
//!
//! A [`Krylov`] method solves with any [`LinearOperator`], given another that approximates its
//! inverse: [`Jacobi`], [`BlockJacobi`], [`Chebyshev`] or [`Multigrid`]. [`Newton`] wraps both for a
//! nonlinear operator. [`linear`] chooses for you.

mod algebraic;
mod cg;
mod chebyshev;
mod gmres;
mod inner;
mod jacobi;
mod krylov;
mod level;
mod multigrid;
mod newton;
mod report;
mod spectrum;

use quadrille_core::{Operator, Shared, Vector};

pub use chebyshev::Chebyshev;
pub use jacobi::{BlockJacobi, Jacobi};
pub use krylov::Krylov;
pub use multigrid::Multigrid;
pub use newton::{LoadStep, Newton};
pub use report::{Progress, Report};

use crate::{Error, FunctionSpace, Result};

/// A linear map between vectors of one length: a matrix, or an approximation of its inverse.
pub trait LinearOperator {
    /// y = A x
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()>;
}

/// An approximate inverse of an operator that may change, as a Jacobian does.
pub trait Preconditioner: LinearOperator {
    /// Catches up with the operator's present values.
    fn update(&mut self) -> Result<()>;
}

impl LinearOperator for Operator {
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        Ok(Operator::apply(self, x, y)?)
    }
}

/// The u in `space` for which `operator`(u) = `b`, with the space's prescribed values.
///
/// The operator must be positive definite, but may have a constant term. This runs conjugate gradients,
/// or GMRES if it is not symmetric, to a relative residual of 1e-10, with [`Multigrid`] on an H¹ space
/// and [`Jacobi`] on any other.
pub fn linear(operator: &Operator, space: &FunctionSpace, b: &Vector) -> Result<Vector> {
    let residual = |u: &Vector| -> Result<Vector> {
        let mut r = operator.applied(u)?;
        r.axpby(1.0, b, -1.0)?;
        Ok(r)
    };
    let mut u = space.zeros()?;
    if space.prescribed().is_some() {
        // Their rows have other units than the rest, which a residual's norm must not mix.
        space.space().complete(&mut u)?;
    }
    let (matrix, right) = (operator.linearize(&Shared::new(space.zeros()?))?, residual(&u)?);
    let mut krylov =
        if is_symmetric(&matrix, &right)? { Krylov::cg() } else { Krylov::gmres(RESTART) };
    let mut correction = space.zeros()?;
    krylov.solve(&matrix, &*usual_preconditioner(&matrix, space)?, &right, &mut correction)?;
    u.axpy(1.0, &correction)?;
    let left = inner::norm(&residual(&u)?)?;
    if left <= 1e-5 * inner::norm(&right)? {
        return Ok(u);
    }
    Err(Error::invalid(format!(
        "the solution leaves a residual of {left:.2e}, so the operator is not linear; use `Newton`"
    )))
}

/// That of GMRES, where the library chooses it.
const RESTART: usize = 30;

/// Whether x · A y = A x · y for y = A x, to well above rounding.
fn is_symmetric(a: &Operator, x: &Vector) -> Result<bool> {
    let y = a.applied(x)?;
    let (one_way, other_way) = (inner::dot(x, &a.applied(&y)?)?, inner::dot(&y, &y)?);
    Ok((one_way - other_way).abs() <= 1e-8 * other_way)
}

fn usual_preconditioner(a: &Operator, space: &FunctionSpace) -> Result<Box<dyn Preconditioner>> {
    if space.is_continuous() {
        Ok(Box::new(Multigrid::new(a, space)?))
    } else {
        Ok(Box::new(Jacobi::new(a)?))
    }
}
