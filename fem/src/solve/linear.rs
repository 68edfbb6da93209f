//! Linear problems in one call.

use quadrille_core::{Operator, Shared, Vector};

use super::choice::Choice;
use super::fixed::Fixed;
use super::krylov::{MAX_ITERATIONS, TOLERANCE};
use super::{Preconditioner, ensure_on, inner, usual_preconditioner};
use crate::error::ensure_size;
use crate::{Error, FunctionSpace, Result};

/// The u in `space` for which `operator`(u) = `b`, with the space's prescribed values. The entries of
/// `b` at fixed unknowns play no part.
///
/// The operator must be positive definite, but may have a constant term. This runs conjugate gradients,
/// or GMRES if it is not symmetric, to a relative residual of 1e-10, with
/// [`Multigrid`](super::Multigrid) on an H¹ space and [`Jacobi`](super::Jacobi) on any other.
pub fn linear(operator: &Operator, space: &FunctionSpace, b: &Vector) -> Result<Vector> {
    ensure_on(operator, space)?;
    solve(operator, Some(space), b, |matrix| usual_preconditioner(matrix, space))
}

/// As [`linear`], with no [`FunctionSpace`]: for stacked unknowns or a mesh of your own. `build` makes
/// the preconditioner, given the operator's linear part.
pub fn linear_preconditioned<P: Preconditioner>(
    operator: &Operator,
    b: &Vector,
    build: impl FnOnce(&Operator) -> Result<P>,
) -> Result<Vector> {
    solve(operator, None, b, build)
}

fn solve<P: Preconditioner>(
    operator: &Operator,
    space: Option<&FunctionSpace>,
    b: &Vector,
    build: impl FnOnce(&Operator) -> Result<P>,
) -> Result<Vector> {
    let len = operator.output_len();
    ensure_size("the length of the right-hand side", b.len(), "the operator's output has", len)?;
    let zeros = || Vector::zeros(operator.backend(), len);
    let (matrix, fixed) = (operator.linearize(&Shared::new(zeros()?))?, Fixed::new(operator)?);
    let measure = |u: &Vector, r: &mut Vector| {
        operator.apply(u, r)?;
        r.axpby(1.0, b, -1.0)?;
        fixed.clear(r)?;
        inner::norm(r)
    };
    let (mut u, mut r, mut correction) = (zeros()?, zeros()?, zeros()?);
    fixed.impose(operator, space, &mut u, &mut r)?;
    let first = measure(&u, &mut r)?;
    let m = build(&matrix)?;
    Choice::automatic(MAX_ITERATIONS).solve(&matrix, &m, &r, &mut correction, TOLERANCE)?;
    fixed.clear(&mut correction)?;
    u.axpy(1.0, &correction)?;
    let left = measure(&u, &mut r)?;
    if left <= 1e-5 * first {
        return Ok(u);
    }
    Err(Error::invalid(format!(
        "the solution leaves a residual of {left:.2e}, so the operator is not linear; use `Newton`"
    )))
}
