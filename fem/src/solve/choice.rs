//! Which Krylov method runs where the caller has named none.

use quadrille_core::{Operator, Vector};

use super::{Krylov, LinearOperator, Report, inner};
use crate::{Error, Result};

const RESTART: usize = 30;

/// A method for a series of systems, each solved from zero.
pub(super) struct Choice<'a> {
    krylov: Krylov<'a>,
    /// While the method is conjugate gradients only because no system has ruled it out, the next one.
    fallback: Option<Krylov<'a>>,
    curvature: Curvature,
}

/// What is known of the sign of x · A x.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Curvature {
    /// It should be positive, so a breakdown means a loss of stability, which the caller must hear of.
    Positive,
    /// The problem may be indefinite by nature, as a saddle point is.
    Unknown,
}

impl<'a> Choice<'a> {
    pub(super) fn automatic(curvature: Curvature, max_iterations: usize) -> Self {
        let [krylov, gmres] =
            [Krylov::cg(), Krylov::gmres(RESTART)].map(|own| own.max_iterations(max_iterations));
        Self { krylov, fallback: Some(gmres), curvature }
    }

    pub(super) fn given(krylov: Krylov<'a>) -> Self {
        Self { krylov, fallback: None, curvature: Curvature::Unknown }
    }

    /// Overwrites `x` with the solution, to a relative tolerance.
    pub(super) fn solve(
        &mut self,
        a: &Operator,
        m: &dyn LinearOperator,
        b: &Vector,
        x: &mut Vector,
        tolerance: f64,
    ) -> Result<Report> {
        let mut run = |krylov: &mut Krylov| {
            krylov.relative = tolerance;
            x.fill(0.0)?;
            krylov.solve(a, m, b, x)
        };
        if self.fallback.is_some() && is_symmetric(a, b)? {
            let outcome = run(&mut self.krylov);
            if outcome.is_ok() {
                self.curvature = Curvature::Positive;
            }
            if self.curvature == Curvature::Positive || !broke_down(&outcome) {
                return outcome;
            }
        }
        if let Some(gmres) = self.fallback.take() {
            self.krylov = gmres;
        }
        run(&mut self.krylov)
    }
}

/// Whether x · A y = A x · y for y = A x, to well above rounding.
fn is_symmetric(a: &Operator, x: &Vector) -> Result<bool> {
    let y = a.applied(x)?;
    let (one_way, other_way) = (inner::dot(x, &a.applied(&y)?)?, inner::dot(&y, &y)?);
    Ok((one_way - other_way).abs() <= 1e-8 * other_way)
}

/// Conjugate gradients turn a direction of negative curvature into NaN.
fn broke_down(outcome: &Result<Report>) -> bool {
    matches!(outcome, Err(Error::NotConverged { report, .. }) if report.residual().is_nan())
}
