//! Iterative solvers whose vectors stay where the backend computes.
//!
//! A [`Krylov`] method solves with any [`LinearOperator`], given another that approximates its
//! inverse: [`Jacobi`], [`BlockJacobi`], [`Chebyshev`], [`Multigrid`], or a [`FieldSplit`] of those.
//! [`Newton`] wraps both for a nonlinear operator. [`linear`] chooses for you.

mod algebraic;
mod cg;
mod chebyshev;
mod choice;
mod gmres;
mod inner;
mod jacobi;
mod krylov;
mod level;
mod multigrid;
mod newton;
mod report;
mod spectrum;
mod split;

use quadrille_core::{Operator, Shared, Vector};

pub use chebyshev::Chebyshev;
pub use jacobi::{BlockJacobi, Jacobi};
pub use krylov::Krylov;
pub use multigrid::Multigrid;
pub use newton::{LoadStep, Newton};
pub use report::{Progress, Report};
pub use split::FieldSplit;

use self::choice::{Choice, Curvature};
use self::krylov::{MAX_ITERATIONS, TOLERANCE};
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
/// The operator may have a constant term. This runs conjugate gradients, or GMRES if it is not symmetric
/// positive definite, to a relative residual of 1e-10. The preconditioner is [`Jacobi`], except on an H¹
/// space, where it is [`Multigrid`] and the operator must be positive definite.
pub fn linear(operator: &Operator, space: &FunctionSpace, b: &Vector) -> Result<Vector> {
    ensure_on(operator, space)?;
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
    let (m, mut correction) = (usual_preconditioner(&matrix, space)?, space.zeros()?);
    let mut krylov = Choice::automatic(Curvature::Unknown, MAX_ITERATIONS);
    krylov.solve(&matrix, &*m, &right, &mut correction, TOLERANCE)?;
    u.axpy(1.0, &correction)?;
    let left = inner::norm(&residual(&u)?)?;
    if left <= 1e-5 * inner::norm(&right)? {
        return Ok(u);
    }
    Err(Error::invalid(format!(
        "the solution leaves a residual of {left:.2e}, so the operator is not linear; use `Newton`"
    )))
}

/// Whether A 0 ≠ 0. The first vector is left at zero, and the second is scratch.
fn has_constant_term(a: &dyn LinearOperator, [zero, image]: [&mut Vector; 2]) -> Result<bool> {
    zero.fill(0.0)?;
    a.apply(zero, image)?;
    Ok(inner::norm(image)? > 0.0)
}

fn ensure_on(operator: &Operator, space: &FunctionSpace) -> Result<()> {
    let (from, to, len) = (operator.input_len(), operator.output_len(), space.len());
    if [from, to] == [len; 2] {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "an operator from {from} entries to {to} is not on a space of {len} unknowns; give the space \
         of its active fields, or for stacked unknowns use `Newton::preconditioned` and `FieldSplit`"
    )))
}

fn usual_preconditioner(a: &Operator, space: &FunctionSpace) -> Result<Box<dyn Preconditioner>> {
    if space.is_continuous() {
        Ok(Box::new(Multigrid::new(a, space)?))
    } else {
        Ok(Box::new(Jacobi::new(a)?))
    }
}
