//! One attempt at one load: corrections, until the stopping rule is met or they lead nowhere.
//!
//! Newton's method stops when the residual and the last correction are both small, since either alone misleads.
//! In a slender or high-contrast body a small residual can hide a large error, and rounding can keep the residual
//! of a good answer above any tolerance; there the correction decides. Beside a pole the Jacobian is huge, so
//! corrections are tiny far from the root; one therefore counts only if it cut the residual tenfold, or shrank after
//! another that was already small. The residual is measured against the load of the system linearised at the present
//! u, component by component, and not against the first residual. So neither the units nor the first guess change
//! the answer, and a guess that is already right is accepted. Corrections that stall while the residual is only
//! rounding error can gain nothing more: the iteration then ends, with an answer if they are small, and otherwise
//! with an error that gives the tolerance to ask for. An absolute tolerance, if one is set, ends it at once.

use quadrille_core::{Norm, Shared, Vector};

use super::search::{LineSearch, Watchdog};
use super::{METHOD, Newton, recover};
use crate::solve::choice::{Change, LinearProblem};
use crate::solve::convergence::{
    ConvergenceTest, Correction, NO_DIGIT, Tolerance, Verdict, ensure_balanced, ensure_null,
    inexact,
};
use crate::solve::{Progress, Report};
use crate::{Error, Result};

/// After a relative correction below this, the Jacobian has hardly changed.
const SLIGHT: f64 = 1e-3;

/// The loosest tolerance of a linear solve.
const LOOSEST: f64 = 1e-3;

/// A component that one step shrinks by this factor may be on its way to exactly zero.
const VANISHING: f64 = 1e-3;

/// What is known of the present iterate.
pub(super) struct Assessment {
    test: ConvergenceTest,
    /// The greatest value in each component of the last correction, and what that multiplied the
    /// residual by.
    pub last_step: Option<(Vec<f64>, f64)>,
    /// The scaled residual.
    pub residual: f64,
    pub correction: Correction,
}

impl Assessment {
    pub fn new(tolerance: Tolerance) -> Self {
        Self {
            test: ConvergenceTest::new(tolerance),
            last_step: None,
            residual: f64::INFINITY,
            correction: Correction::UNKNOWN,
        }
    }

    /// The tolerance of the next linear solve: just enough to keep convergence quadratic, and to see a
    /// correction behind a residual that is mostly rounding.
    pub fn forcing(&self) -> f64 {
        let tolerance = self.test.tolerance;
        let quadratic = self.residual.max(0.1 * tolerance.relative / self.residual).min(LOOSEST);
        if self.correction.own > SLIGHT {
            return quadratic;
        }
        quadratic.min(tolerance.correction() / self.residual).max(Tolerance::default().relative)
    }

    pub fn change(&self) -> Change {
        if self.correction.own < SLIGHT { Change::Slight } else { Change::Any }
    }
}

impl Newton<'_> {
    /// Iterates from the present u, whose fixed entries are held, while they move to those of `target`.
    pub(super) fn attempt(
        &mut self,
        target: Option<&Vector>,
        search: LineSearch,
        tolerance: Tolerance,
    ) -> Result<()> {
        self.stability.begin_attempt();
        if let Some(null_space) = &self.equation.components.null_space {
            null_space.remove(&mut *self.u.write()?)?;
        }
        if let Some(target) = target {
            self.predict(target)?;
        }
        self.evaluate()?;
        let mut assessment = Assessment::new(tolerance);
        let mut watchdog = Watchdog::new(search);
        while !self.assess(&mut assessment)? {
            let step = match search {
                LineSearch::Downhill => self.step_downhill()?,
                _ => {
                    let solved = recover(self.correct(assessment.forcing(), assessment.change()))?;
                    watchdog.step(self, &assessment, solved)?
                }
            };
            assessment.last_step = step;
        }
        self.conclude()
    }

    /// Moves the fixed entries, and the others as the tangent at the old state says that they follow.
    /// Otherwise all the motion would land in one layer of cells, which might yield or turn inside out.
    fn predict(&mut self, target: &Vector) -> Result<()> {
        let mut moved = self.u.read()?.try_clone()?;
        self.equation.components.take_constrained(target, &mut moved)?;
        if recover(self.follow(&moved))?.is_err() {
            self.restore(&moved)?;
        }
        Ok(())
    }

    fn follow(&mut self, moved: &Vector) -> Result<()> {
        self.evaluate()?;
        let mut motion = moved.try_clone()?;
        motion.axpy(-1.0, &*self.u.read()?)?;
        let force = self.response_to(&motion)?;
        self.r.axpy(-1.0, &force)?;
        if !self.r.norm(Norm::Max)?.is_finite() {
            return Err(self.failure(NOT_FINITE));
        }
        self.count_iteration()?;
        self.correct(LOOSEST * LOOSEST, Change::Any)?;
        let mut predicted = moved.try_clone()?;
        predicted.axpy(1.0, &self.direction)?;
        self.restore(&predicted)?;
        self.evaluate()?;
        if self.r.norm(Norm::Max)?.is_finite() { Ok(()) } else { Err(self.failure(NOT_FINITE)) }
    }

    /// The Jacobian times a motion of the fixed entries, in the free rows.
    fn response_to(&mut self, motion: &Vector) -> Result<Vector> {
        let components = &self.equation.components;
        let (operator, values) = match &mut self.predictor {
            Some(predictor) => predictor,
            empty => {
                let values = Shared::new(components.zeros()?);
                empty.insert((self.jacobian.prescribing(&values)?, values))
            }
        };
        values.write()?.copy_from(motion)?;
        let mut force = operator.applied(&components.zeros()?)?;
        components.clear(&mut force)?;
        Ok(force)
    }

    /// Sets u, and holds its fixed entries.
    pub(super) fn restore(&mut self, state: &Vector) -> Result<()> {
        let mut u = self.u.write()?;
        u.copy_from(state)?;
        self.equation.hold(&mut u)
    }

    /// Brings r up to date.
    pub(super) fn evaluate(&mut self) -> Result<()> {
        if self.is_jacobian_given {
            // It may read the tied entries of u, as a passive field does.
            self.equation.operator.complete(&mut *self.u.write()?)?;
        }
        self.equation.residual(&*self.u.read()?, &mut self.r)
    }

    /// Solves J · direction = r.
    pub(super) fn correct(&mut self, tolerance: f64, change: Change) -> Result<()> {
        let task = LinearProblem {
            a: &self.jacobian,
            components: &self.equation.components,
            b: &self.r,
            tolerance: Tolerance::relative(tolerance),
            change,
            monitor: &mut self.problem.monitor,
            is_inner: true,
        };
        let mut report = Report::default();
        self.direction.fill(0.0)?;
        let outcome = self.problem.linear.solve(task, &mut self.direction, &mut report);
        self.linear_iterations += report.iterations();
        outcome?;
        self.report.solver = format!("{METHOD}, by {}", report.solver);
        self.note_stability(self.problem.linear.is_definite())
    }

    /// Scales the problem at the present u, records the residual, and says whether it has converged. If
    /// not, it counts one more iteration.
    pub(super) fn assess(&mut self, assessment: &mut Assessment) -> Result<bool> {
        let tolerance = assessment.test.tolerance;
        let plain = self.r.norm(Norm::Two)?;
        if !plain.is_finite() {
            return Err(self.failure(NOT_FINITE));
        }
        let is_at_rest = assessment.last_step.is_some() && self.comes_to_rest()?;
        self.rescale()?;
        let residual = self.scales.norm(&self.r)?;
        let unit = self.scales.unit();
        let target = tolerance.absolute.max(unit * tolerance.relative);
        let progress = Progress::new(METHOD, self.iterations, unit * residual, target);
        self.report.record(progress);
        self.problem.monitor.record(&progress);
        if plain <= tolerance.absolute {
            return Ok(true);
        }
        if !residual.is_finite() {
            return Err(self.failure(NOT_FINITE_JACOBIAN));
        }
        let before = assessment.correction.own;
        assessment.residual = residual;
        let (correction, contraction) = match assessment.last_step.as_ref().filter(|_| !is_at_rest)
        {
            Some((sizes, contraction)) => (self.scales.correction(sizes), *contraction),
            None => (Correction::UNKNOWN, 1.0),
        };
        assessment.correction = correction;
        // Steps may be tiny only because the Jacobian is huge, as beside a pole, and then they do not shrink.
        // So a small one counts if it has done its work, or follows another that was small but larger.
        let is_contracting =
            contraction <= 0.1 || (correction.own < 0.99 * before && before < SLIGHT * SLIGHT);
        let evidence = if is_contracting || residual == 0.0 { residual } else { f64::INFINITY };
        // Above this, the fall of a residual proves nothing, since it may be mostly rounding.
        let error = if evidence <= tolerance.correction() {
            correction.remaining(contraction)
        } else {
            correction
        };
        match assessment.test.judge(evidence, error, || self.is_rounding(residual))? {
            Verdict::Converged if self.is_on_kink()? => {
                self.is_inexact = true;
                Err(self.failure(HIDDEN_KINK))
            }
            Verdict::Converged => Ok(true),
            Verdict::Continue => self.count_iteration().map(|()| false),
            Verdict::Inexact(error) if error > NO_DIGIT && self.settles_at_rest(residual)? => {
                Ok(true)
            }
            Verdict::Inexact(error) => {
                self.is_inexact = error <= NO_DIGIT;
                Err(self.failure(inexact(error)))
            }
        }
    }

    /// Takes the scales of J u = J u + r, which is the linear system for the next iterate.
    pub(super) fn rescale(&mut self) -> Result<()> {
        let components = &self.equation.components;
        let u = self.u.read()?;
        let mut load = self.jacobian.applied(&u)?;
        load.axpy(1.0, &self.r)?;
        components.clear(&mut load)?;
        self.scales.probe(
            &self.jacobian,
            &load,
            [&mut components.zeros()?, &mut components.zeros()?],
        )?;
        if !self.scales.greatest_load().is_finite() {
            return Err(self.failure(NOT_FINITE_JACOBIAN));
        }
        self.scales.weigh(&u, &load).map(drop)
    }

    /// Sets to zero the components that the last step has all but removed, if that solves their equations
    /// exactly. A relative error never falls on the way to zero, so they could not converge otherwise.
    fn comes_to_rest(&mut self) -> Result<bool> {
        let components = self.equation.components.clone();
        let values = components.sizes(&*self.u.read()?)?;
        let is_vanishing = |(&now, &before): (&f64, &f64)| now > 0.0 && now < VANISHING * before;
        let kept: Vec<_> = values
            .iter()
            .zip(&self.scales.values)
            .map(|pair| f64::from(!is_vanishing(pair)))
            .collect();
        if !kept.contains(&0.0) {
            return Ok(false);
        }
        let state = self.u.read()?.try_clone()?;
        let mut rest = state.try_clone()?;
        components.rescale(&kept, &mut rest)?;
        components.take_constrained(&state, &mut rest)?;
        self.u.write()?.copy_from(&rest)?;
        let left = recover(self.evaluate().and_then(|()| components.sizes(&self.r)))?;
        if left.is_ok_and(|left| {
            left.iter().zip(&kept).all(|(&size, &kept)| kept == 1.0 || size == 0.0)
        }) {
            return Ok(true);
        }
        self.u.write()?.copy_from(&state)?;
        self.evaluate().map(|()| false)
    }

    fn count_iteration(&mut self) -> Result<()> {
        if self.is_exhausted() {
            return Err(
                self.failure("allow more iterations, start nearer, or ramp the load up in steps")
            );
        }
        self.iterations += 1;
        Ok(())
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.iterations - self.forgiven >= self.max_iterations
    }

    /// Fills in the tied entries of a converged u, and refuses one that a null space has had to hold.
    pub(super) fn conclude(&mut self) -> Result<()> {
        self.equation.operator.complete(&mut *self.u.write()?)?;
        self.ensure_balanced()
    }

    pub(super) fn ensure_balanced(&mut self) -> Result<()> {
        let components = &self.equation.components;
        if components.null_space.is_none() {
            return Ok(());
        }
        // A body under stress resists a turn, though it floats.
        if components
            .fields()
            .all(|field| field.null_modes.as_ref().is_none_or(|modes| !modes.has_rotations))
        {
            ensure_null(components, &self.jacobian)?;
        }
        let u = self.u.read()?;
        let mut load = components.zeros()?;
        self.equation.unbalanced_residual(&u, &mut load)?;
        load.axpy(1.0, &self.jacobian.applied(&u)?)?;
        ensure_balanced(components, &self.jacobian, &load, &u, self.problem.tolerance)
    }

    pub(super) fn failure(&self, cause: impl Into<String>) -> Error {
        self.report.clone().into_error(METHOD, cause)
    }
}

const HIDDEN_KINK: &str = "a term is so stiff that the last digits of u decide whether it acts, as in a \
    contact whose penetration is lost in rounding; soften it to under 1e12 times the stiffness around it";

const NOT_FINITE: &str =
    "the operator gives NaN or infinity; start from a first guess at which its laws have a value";

const NOT_FINITE_JACOBIAN: &str = "the Jacobian holds NaN or infinity, as the slope of a square root or of a \
    norm does at zero; start from another first guess, or smooth the law there";
