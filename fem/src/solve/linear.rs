//! Linear problems with sources and prescribed values.

use quadrille_core::{Operator, Shared, Vector};

use super::choice::Choice;
use super::fixed::Fixed;
use super::krylov::{MAX_ITERATIONS, TOLERANCE};
use super::{Krylov, LinearOperator, Report, ensure_on, inner, usual_preconditioner};
use crate::{Error, FunctionSpace, Result};

/// The u in `space` for which `operator`(u) = `b`, with the space's prescribed values. The entries of
/// `b` at fixed unknowns play no part.
///
/// The operator must be positive definite, but may have a constant term. This runs conjugate gradients,
/// or GMRES if it is not symmetric, to a relative residual of 1e-10, with
/// [`Multigrid`](super::Multigrid) on an H¹ space and [`Jacobi`](super::Jacobi) on any other. For other
/// choices, or the history, use [`Krylov::solve_affine`].
pub fn linear(operator: &Operator, space: &FunctionSpace, b: &Vector) -> Result<Vector> {
    ensure_on(operator, space)?;
    let fixed = Fixed::new(operator)?;
    let (mut u, mut r, mut correction) = (space.zeros()?, space.zeros()?, space.zeros()?);
    fixed.impose(operator, Some(space), &mut u, &mut r)?;
    fixed.residual(operator, &u, Some((1.0, b)), &mut r)?;
    let first = inner::norm(&r)?;
    // Unlike the linear part, this serves a function that is linear without being written so.
    let matrix = operator.linearize(&Shared::new(space.zeros()?))?;
    let m = usual_preconditioner(&matrix, space)?;
    Choice::automatic(MAX_ITERATIONS).solve(&matrix, &m, &r, &mut correction, TOLERANCE)?;
    fixed.clear(&mut correction)?;
    u.axpy(1.0, &correction)?;
    fixed.residual(operator, &u, Some((1.0, b)), &mut r)?;
    let left = inner::norm(&r)?;
    if left <= 1e-5 * first {
        return Ok(u);
    }
    Err(Error::invalid(format!(
        "the solution leaves a residual of {left:.2e}, so the operator is not linear; use `Newton`"
    )))
}

impl Krylov<'_> {
    /// Solves `operator`(x) = `b`, where the operator is linear but for a source and prescribed values.
    ///
    /// It starts from `x`, whose fixed entries get their values. Their rows are kept out of the residual.
    /// The tolerance is relative to the residual of the x that has nothing else.
    pub fn solve_affine(
        &mut self,
        operator: &Operator,
        m: &dyn LinearOperator,
        b: &Vector,
        x: &mut Vector,
    ) -> Result<Report> {
        let (matrix, fixed) = (operator.linear_part()?, Fixed::new(operator)?);
        let zeros = || Vector::zeros(operator.backend(), operator.input_len());
        let (mut values, mut r) = (zeros()?, zeros()?);
        fixed.impose(operator, None, &mut values, &mut r)?;
        fixed.residual(operator, &values, Some((1.0, b)), &mut r)?;
        fixed.ensure_len("the length of the solution", x)?;
        fixed.clear(x)?;
        let outcome = self.solve(&matrix, m, &r, x);
        let completed = fixed.clear(x).and_then(|()| Ok(x.axpy(1.0, &values)?));
        outcome.and_then(|report| completed.map(|()| report))
    }
}
