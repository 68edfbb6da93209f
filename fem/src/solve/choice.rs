//! Which Krylov method runs where the caller has named none.

use quadrille_core::{Operator, Vector};

use super::{Krylov, Preconditioner, Report, inner};
use crate::Result;

/// The iterations between restarts of GMRES.
const RESTART: usize = 30;

/// The same on a saddle point, where a pinned pressure leaves an eigenvalue near zero that each restart
/// must find again. Vectors are made only as iterations need them.
const SADDLE_RESTART: usize = 200;

/// A method for a series of systems, each solved from zero.
pub(super) struct Choice<'a> {
    krylov: Krylov<'a>,
    /// While the method is conjugate gradients only because no system has ruled it out, the limit of
    /// iterations for the one that takes over.
    presumed: Option<usize>,
}

impl<'a> Choice<'a> {
    pub(super) fn automatic(max_iterations: usize) -> Self {
        Self { krylov: Krylov::cg().max_iterations(max_iterations), presumed: Some(max_iterations) }
    }

    pub(super) fn given(krylov: Krylov<'a>) -> Self {
        Self { krylov, presumed: None }
    }

    /// Overwrites `x` with the solution, to a relative tolerance.
    pub(super) fn solve(
        &mut self,
        a: &Operator,
        m: &dyn Preconditioner,
        b: &Vector,
        x: &mut Vector,
        tolerance: f64,
    ) -> Result<Report> {
        if let Some(limit) = self.presumed
            && (m.is_for_saddle_points() || !is_symmetric(a, b)?)
        {
            let restart = if m.is_for_saddle_points() { SADDLE_RESTART } else { RESTART };
            *self = Self::given(Krylov::gmres(restart).max_iterations(limit));
        }
        self.krylov.relative = tolerance;
        x.fill(0.0)?;
        self.krylov.solve(a, m, b, x)
    }
}

/// Whether x · A y = A x · y for y = A x, to well above rounding.
fn is_symmetric(a: &Operator, x: &Vector) -> Result<bool> {
    let y = a.applied(x)?;
    let (one_way, other_way) = (inner::dot(x, &a.applied(&y)?)?, inner::dot(&y, &y)?);
    Ok((one_way - other_way).abs() <= 1e-8 * other_way)
}
