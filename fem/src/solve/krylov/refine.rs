//! Passes of a Krylov method, until the true residual and the corrections say that x is right.
//!
//! A recurrence cannot be believed alone. It drifts from the true residual when the first guess is large
//! or the preconditioner is unstable, and it goes on falling where the true one has met its rounding error.

use std::sync::Arc;

use quadrille_core::{Norm, Vector};

use super::pass::{Goal, Pass};
use super::{Krylov, System, vectors_like};
use crate::solve::convergence::{
    Components, ConvergenceTest, Correction, Scales, Tolerance, Verdict, inexact,
};
use crate::solve::{Progress, Report};
use crate::{Error, Result};

/// What the caller of a solve decides.
pub(in crate::solve) struct Control<'c> {
    pub components: &'c Arc<Components>,
    pub tolerance: Tolerance,
    /// The further iterations that are worth waiting for, if another method could take over.
    pub patience: Option<f64>,
    pub monitor: &'c mut dyn FnMut(&Progress),
}

/// Whether a method converged, where nothing else went wrong.
pub(in crate::solve) type Outcome = Result<(), Failure>;

/// Why a method did not converge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::solve) enum Failure {
    /// The operator gives NaN or infinity.
    NotFinite,
    /// The recurrence cannot go on.
    Breakdown,
    /// The true residual does not follow the recurrence.
    Drift,
    /// It would take more iterations than its caller has patience for.
    Stall,
    /// It has taken as many iterations as it may.
    Limit,
    /// Rounding leaves this relative error.
    Inexact(f64),
}

impl Failure {
    pub fn into_error(self, method: &'static str, report: Report) -> Error {
        const CHOOSE: &str = "`Solver` with its defaults changes to a method that suits";
        let cause = match self {
            Self::NotFinite => "the operator or the first guess holds NaN or infinity".into(),
            Self::Breakdown if method == "GMRES" => {
                "the operator is singular, or it or the preconditioner gives NaN; check that enough is \
                 fixed, and that the operator's terms cover the mesh"
                    .into()
            }
            Self::Breakdown => {
                format!("the operator or the preconditioner is not positive definite, or gives NaN; {CHOOSE}")
            }
            Self::Drift => format!(
                "the true residual does not fall with the method's own, so the preconditioner is unstable, \
                 or the operator is singular or not linear; {CHOOSE}"
            ),
            Self::Stall | Self::Limit => format!(
                "the preconditioner is too weak for so few iterations, or the problem has no solution; {CHOOSE}"
            ),
            Self::Inexact(error) => inexact(error),
        };
        report.into_error(method, cause)
    }
}

impl Krylov<'_> {
    /// Solves for the free entries of `x`, from the values that they have, and sets the others to zero.
    /// The history is added to `report`.
    pub(in crate::solve) fn converge(
        &mut self,
        system: System,
        x: &mut Vector,
        control: Control,
        report: &mut Report,
    ) -> Result<Outcome> {
        let components = control.components;
        control.tolerance.check()?;
        components.clear(x)?;
        let Some(null_space) = &components.null_space else {
            return self.refine(system, x, control, report);
        };
        let mut b = system.b.try_clone()?;
        null_space.balance_load(&mut b)?;
        null_space.remove(x)?;
        let a = null_space.operator(system.a);
        let m = null_space.preconditioner(system.m);
        self.refine(System { a: &a, m: Some(&m), b: &b }, x, control, report)
    }

    fn refine(
        &mut self,
        system: System,
        x: &mut Vector,
        control: Control,
        report: &mut Report,
    ) -> Result<Outcome> {
        let Control { components, tolerance, patience, monitor } = control;
        let System { a, b, .. } = system;
        let method = self.method.name();
        let limit = report.iterations().saturating_add(self.max_iterations);
        let vectors = vectors_like(&mut self.vectors, b)?;
        let kept = self.scales.take().filter(|scales| Arc::ptr_eq(&scales.components, components));
        let scales = self.scales.insert(kept.map_or_else(|| Scales::new(components), Ok)?);
        let mut monitor = |progress: &Progress| {
            monitor(progress);
            if let Some(call) = &mut self.monitor {
                call(progress);
            }
        };
        let mut residual = start(system, x, vectors, scales)?;
        let mut test = ConvergenceTest::new(tolerance);
        let mut target = tolerance.relative;
        let mut verdict = Verdict::Continue;
        // From the second pass on, where the last one started.
        let mut origin: Option<Vector> = None;
        let mut failure = None;
        let mut drifts = 0;
        loop {
            let mut enough = 0.0;
            if tolerance.absolute > 0.0 {
                enough = tolerance.absolute / scales.unit().max(scales.greatest_load());
                if vectors[0].norm(Norm::Two)? <= tolerance.absolute {
                    verdict = Verdict::Converged;
                }
            }
            let correction = Correction::UNKNOWN;
            let goal = Some(Goal { scales, tolerance, target, enough, patience, correction });
            let mut pass = Pass {
                method,
                goal,
                limit,
                report,
                monitor: &mut monitor,
                looks: Vec::new(),
                failure: None,
            };
            let has_work = pass.start(residual);
            match (verdict, failure.or(pass.failure)) {
                _ if residual == 0.0 => return Ok(Ok(())),
                (Verdict::Converged, _) => return Ok(Ok(())),
                (Verdict::Inexact(error), _) => return Ok(Err(Failure::Inexact(error))),
                (_, Some(failure)) => return Ok(Err(failure)),
                _ if !has_work => return Ok(Err(Failure::Limit)),
                _ => self.method.run(system, vectors, x, &mut pass)?,
            }
            failure = pass.failure;
            let has_arrived = pass.looks.last().is_some_and(|look| look.1 <= target);
            let last_step = pass.goal.map_or(Correction::UNKNOWN, |goal| goal.correction);
            if failure == Some(Failure::Breakdown) {
                return Ok(Err(Failure::Breakdown));
            }

            let [r, first, second] = vectors;
            components.clear(x)?;
            system.residual(x, r)?;
            components.clear(r)?;
            let is_reweighed = scales.weigh(x, b)?;
            let before = std::mem::replace(&mut residual, scales.norm(r)?);
            let is_rounding = residual > tolerance.relative
                && residual <= scales.rounding(a, x, [first, second])?;
            // Beyond this residual the last step proves nothing, and only a whole pass shows the error.
            let correction = match &mut origin {
                _ if residual <= tolerance.correction() => last_step,
                Some(origin) if has_arrived => {
                    origin.axpy(-1.0, x)?;
                    scales.correction(&components.sizes(origin)?)
                }
                _ => Correction::UNKNOWN,
            };
            verdict = test.judge(residual, correction, || {
                Ok(is_rounding || residual <= tolerance.relative)
            })?;
            if verdict == Verdict::Continue {
                drifts += usize::from(
                    !is_rounding && !is_reweighed && residual > target.max(0.5 * before),
                );
                failure = failure.or((drifts == 2).then_some(Failure::Drift));
                origin = Some(x.try_clone()?);
                // Noise need not be solved for to the last digit.
                let relaxed =
                    if is_rounding { 0.01 * residual.min(tolerance.correction()) } else { 0.0 };
                target = tolerance.relative.max(relaxed);
            }
        }
    }
}

/// Sets up the scales and the residual, from `x` or else from zero if that is better. Returns the norm.
fn start(
    system: System,
    x: &mut Vector,
    [r, first, second]: &mut [Vector; 3],
    scales: &mut Scales,
) -> Result<f64> {
    let System { a, b, .. } = system;
    scales.probe(a, b, [first, second])?;
    if !scales.greatest_load().is_finite() {
        return Err(Error::invalid("the right-hand side holds NaN or infinity"));
    }
    scales.measure(x)?;
    let is_guess = |&size: &f64| size > 0.0;
    if scales.greatest_load() > 0.0
        && scales.values.iter().any(is_guess)
        && scales.values.iter().all(|size| size.is_finite())
    {
        system.residual(x, r)?;
        scales.components.clear(r)?;
        scales.weigh(x, b)?;
        let residual = scales.norm(r)?;
        if residual <= scales.norm(b)? {
            return Ok(residual);
        }
    }
    x.fill(0.0)?;
    r.copy_from(b)?;
    scales.components.clear(r)?;
    scales.weigh(x, b)?;
    scales.norm(r)
}
