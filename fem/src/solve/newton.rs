//! Newton's method, with a line search and load steps.

use quadrille_core::{Operator, PointState, Shared, Vector};

use super::choice::Choice;
use super::fixed::{Fixed, RIGHT_HAND_SIDE};
use super::krylov::{Monitor, check_tolerances};
use super::{
    Krylov, Preconditioner, Progress, Report, ensure_on, inner, rounding, usual_preconditioner,
};
use crate::{Error, FunctionSpace, Result};

const METHOD: &str = "Newton's method";

const ADVICE: &str = "start nearer, or ramp a large load up in steps; under a tiny one, rounding may \
    hide the residual, so loosen the tolerance, set an absolute one, or solve the linear problem";

/// How often a Newton step, or a load step, is halved before giving up.
const MAX_CUTS: i32 = 10;

/// The iterations after which a linear solve fails, unless the caller gives the solver.
const MAX_LINEAR_ITERATIONS: usize = 1000;

/// A correction this much smaller than the solution may be rounding alone.
const SHORT: f64 = 1e-8;

/// One converged load.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LoadStep {
    /// The fraction of the full load.
    pub load: f64,
    /// The residual after each Newton iteration.
    pub report: Report,
    /// The Krylov iterations that it took, those of failed attempts included.
    pub linear_iterations: usize,
}

type Precondition<'a> = Box<dyn FnMut(&Operator) -> Result<Box<dyn Preconditioner + 'a>> + 'a>;

/// Solves R(u) = b for a nonlinear operator R, whose Jacobian is derived from its QFunctions.
///
/// It stops when |b − R(u)| has fallen by the tolerance, relative to its first value or to |b| if
/// that is larger, or when rounding hides the rest: a correction below 1e-8 |u| fails to halve a
/// residual that is within ten times of its own measured rounding error. Each linear solve is just
/// accurate enough to keep convergence quadratic.
///
/// A step is halved while a QFunction refuses a point. One that raises the residual stands only if
/// the next correction is smaller than its own; otherwise it is halved until it lowers the residual.
#[must_use]
pub struct Newton<'a> {
    residual: &'a Operator,
    space: Option<&'a FunctionSpace>,
    fixed: Fixed,
    jacobian: Operator,
    u: Shared<Vector>,
    b: Option<&'a Vector>,
    states: Vec<&'a PointState>,
    krylov: Choice<'a>,
    precondition: Precondition<'a>,
    preconditioner: Option<Box<dyn Preconditioner + 'a>>,
    relative: f64,
    absolute: f64,
    max_iterations: usize,
    monitor: Option<Monitor<'a>>,
    linear_iterations: usize,
    /// b − R(u)
    r: Vector,
    correction: Vector,
    /// Where the last step started, and the correction that it followed.
    origin: Vector,
    direction: Vector,
}

impl<'a> Newton<'a> {
    /// A solver that starts from `u`, with the space's fixed values, and leaves its answer there. By
    /// default b = 0, and linear systems are solved as in [`linear`](super::linear()).
    pub fn new(
        residual: &'a Operator,
        space: &'a FunctionSpace,
        u: &Shared<Vector>,
    ) -> Result<Self> {
        ensure_on(residual, space)?;
        space.check_len(&*u.read()?)?;
        let usual = |jacobian: &Operator| usual_preconditioner(jacobian, space);
        Ok(Self { space: Some(space), ..Self::preconditioned(residual, u, usual)? })
    }

    /// The same with no [`FunctionSpace`], for stacked unknowns or a mesh of your own. `build` is as for
    /// [`Newton::preconditioner`].
    pub fn preconditioned<P: Preconditioner + 'a>(
        residual: &'a Operator,
        u: &Shared<Vector>,
        build: impl FnMut(&Operator) -> Result<P> + 'a,
    ) -> Result<Self> {
        let zeros = || Vector::zeros(residual.backend(), residual.input_len());
        Ok(Self {
            residual,
            space: None,
            fixed: Fixed::new(residual)?,
            jacobian: residual.linearize(u)?,
            u: u.clone(),
            b: None,
            states: Vec::new(),
            krylov: Choice::automatic(MAX_LINEAR_ITERATIONS),
            precondition: erased(build),
            preconditioner: None,
            relative: 1e-10,
            absolute: 0.0,
            max_iterations: 30,
            monitor: None,
            linear_iterations: 0,
            r: zeros()?,
            correction: zeros()?,
            origin: zeros()?,
            direction: zeros()?,
        })
    }

    /// Sets b. Its entries at fixed unknowns play no part.
    pub fn right_hand_side(mut self, b: &'a Vector) -> Self {
        self.b = Some(b);
        self
    }

    /// Uses another Jacobian that follows `u`, such as a cheaper approximation.
    ///
    /// Only `u` changes between iterations, so a rate of change cannot be a passive field. Work it out
    /// in the QFunction, from `u` and a passive copy of the last step's.
    pub fn jacobian(mut self, jacobian: Operator) -> Self {
        (self.jacobian, self.preconditioner) = (jacobian, None);
        self
    }

    /// Commits a state of the operator each time that a load converges, and never otherwise.
    pub fn committing(mut self, state: &'a PointState) -> Self {
        self.states.push(state);
        self
    }

    /// Uses this linear solver for every Jacobian. Its relative tolerance is replaced at each iteration.
    pub fn krylov(mut self, krylov: Krylov<'a>) -> Self {
        self.krylov = Choice::given(krylov);
        self
    }

    /// Uses the preconditioner that `build` makes from the Jacobian, and updates it at each iteration.
    pub fn preconditioner<P: Preconditioner + 'a>(
        mut self,
        build: impl FnMut(&Operator) -> Result<P> + 'a,
    ) -> Self {
        (self.precondition, self.preconditioner) = (erased(build), None);
        self
    }

    /// Sets the relative tolerance, which is 1e-10 by default.
    pub fn tolerance(mut self, relative: f64) -> Self {
        self.relative = relative;
        self
    }

    /// Sets a residual that is small enough in any case; 0 by default.
    pub fn absolute_tolerance(mut self, absolute: f64) -> Self {
        self.absolute = absolute;
        self
    }

    /// Sets the number of iterations after which one load fails; 30 by default.
    pub fn max_iterations(mut self, iterations: usize) -> Self {
        self.max_iterations = iterations;
        self
    }

    /// Calls `monitor` with the residual of each Newton iteration.
    pub fn monitor(mut self, monitor: impl FnMut(&Progress) + Send + 'a) -> Self {
        self.monitor = Some(Box::new(monitor));
        self
    }

    /// Solves at the full load. On an error, u is as it was.
    pub fn solve(&mut self) -> Result<LoadStep> {
        self.linear_iterations = 0;
        self.solve_at(1.0)
    }

    /// Solves R(u) = t b as t rises to 1 in `steps` equal steps. `set_load(t)` runs before each
    /// attempt, to scale whatever else drives the problem.
    ///
    /// A step that fails is halved, up to ten times, and steps grow back after two that succeed. On
    /// an error, u and the states are those of the last load that converged.
    pub fn ramp(
        &mut self,
        steps: usize,
        mut set_load: impl FnMut(f64) -> Result<()>,
    ) -> Result<Vec<LoadStep>> {
        if !(1..=1 << 20).contains(&steps) {
            return Err(Error::invalid(format!("a load takes 1 to 2²⁰ steps, not {steps}")));
        }
        // Loads are counted in the shortest step, so that they add up exactly.
        let (longest, mut history) = (1_u64 << MAX_CUTS, Vec::new());
        let (full, mut reached, mut stride) = (steps as u64 * longest, 0, longest);
        self.linear_iterations = 0;
        while reached < full {
            let load = (reached + stride) as f64 / full as f64;
            set_load(load)?;
            match self.solve_at(load) {
                Ok(step) => {
                    history.push(step);
                    reached += stride;
                    stride <<= u32::from(stride < longest && reached.is_multiple_of(2 * stride));
                }
                Err(error) if !may_pass_if_shorter(&error) => return Err(error),
                Err(_) if stride > 1 => stride /= 2,
                Err(error) => {
                    return Err(Error::LoadLimit {
                        reached: reached as f64 / full as f64,
                        cause: error.into(),
                    });
                }
            }
        }
        Ok(history)
    }

    fn solve_at(&mut self, load: f64) -> Result<LoadStep> {
        check_tolerances(self.relative, self.absolute)?;
        let start = self.u.read()?.try_clone()?;
        let outcome = self.iterate(load);
        if outcome.is_err() {
            self.u.write()?.copy_from(&start)?;
        }
        let report = outcome?;
        self.states.iter().try_for_each(|state| state.commit())?;
        Ok(LoadStep {
            load,
            report,
            linear_iterations: std::mem::take(&mut self.linear_iterations),
        })
    }

    fn iterate(&mut self, load: f64) -> Result<Report> {
        let force = load * self.norm_of_b()?;
        self.fixed.impose(self.residual, self.space, &mut *self.u.write()?, &mut self.r)?;
        let mut residual = self.measure(load)?;
        let scale = residual.max(force);
        let target = self.absolute.max(self.relative * scale);
        let (mut report, mut standing) = (Report::default(), Standing::Safe);
        loop {
            let progress = Progress { iteration: report.history.len(), residual, target };
            report.history.push(progress);
            self.monitor.iter_mut().for_each(|monitor| monitor(&progress));
            if !residual.is_finite() {
                return Err(report.into_error(METHOD, "the operator gives NaN or infinity"));
            } else if residual <= target || matches!(standing, Standing::Settled) {
                return Ok(report);
            } else if progress.iteration >= self.max_iterations {
                return Err(report.into_error(METHOD, ADVICE));
            }
            let tolerance = (residual / scale).max(0.1 * target / residual).min(1e-3);
            match self.advance(load, residual, standing, tolerance)? {
                Some(next) => (residual, standing) = next,
                None => {
                    return Err(
                        report.into_error(METHOD, format!("no step lowers the residual; {ADVICE}"))
                    );
                }
            }
        }
    }

    fn norm_of_b(&mut self) -> Result<f64> {
        let Some(b) = self.b else { return Ok(0.0) };
        self.fixed.ensure_len(RIGHT_HAND_SIDE, b)?;
        self.r.copy_from(b)?;
        self.fixed.clear(&mut self.r)?;
        inner::norm(&self.r)
    }

    /// One iteration. It gives the new residual's norm, unless the line search fails.
    fn advance(
        &mut self,
        load: f64,
        residual: f64,
        standing: Standing,
        tolerance: f64,
    ) -> Result<Option<(f64, Standing)>> {
        let size = self.correct(tolerance).and_then(|()| inner::norm(&self.correction));
        if let Standing::OnTrial { before, size: last } = standing
            && size.as_ref().map_or_else(may_pass_if_shorter, |&size| size >= last)
        {
            let lower = self.search(load, |length, norm| lowers(before, length, norm))?;
            return Ok(lower.map(|(_, norm)| (norm, Standing::Safe)));
        }
        let size = size?;
        std::mem::swap(&mut self.correction, &mut self.direction);
        self.origin.copy_from(&*self.u.read()?)?;
        let Some((length, norm)) = self.search(load, |_, norm| norm.is_finite())? else {
            return Ok(None);
        };
        let has_stalled = norm >= 0.5 * residual && size <= SHORT * inner::norm(&self.origin)?;
        let standing = if has_stalled && norm <= 10.0 * self.rounding(load)? {
            Standing::Settled
        } else if lowers(residual, length, norm) {
            Standing::Safe
        } else {
            Standing::OnTrial { before: residual, size }
        };
        Ok(Some((norm, standing)))
    }

    /// The rounding error of r.
    fn rounding(&mut self, load: f64) -> Result<f64> {
        let residual = |state: &Vector| {
            let (b, mut r) = (self.b.map(|b| (load, b)), self.r.try_clone()?);
            // Reading a norm brings a GPU's refusal to light.
            match self
                .fixed
                .residual(self.residual, state, b, &mut r)
                .and_then(|()| inner::norm(&r))
            {
                Err(refusal) if may_pass_if_shorter(&refusal) => Ok(None),
                outcome => outcome.map(|_| Some(r)),
            }
        };
        let u = self.u.read()?.try_clone()?;
        let error = rounding::error(&u, &residual)?;
        // This puts back what the operator writes beside r, such as a trial state.
        self.measure(load).map(|_| error)
    }

    /// Sets r = load · b − R(u), and returns its norm.
    fn measure(&mut self, load: f64) -> Result<f64> {
        self.fixed.residual(
            self.residual,
            &*self.u.read()?,
            self.b.map(|b| (load, b)),
            &mut self.r,
        )?;
        inner::norm(&self.r)
    }

    /// Solves for the correction, to a relative tolerance.
    fn correct(&mut self, tolerance: f64) -> Result<()> {
        let preconditioner = match &mut self.preconditioner {
            Some(preconditioner) => preconditioner.update().map(|()| preconditioner)?,
            empty => empty.insert((self.precondition)(&self.jacobian)?),
        };
        let (m, correction) = (&**preconditioner, &mut self.correction);
        let outcome = self.krylov.solve(&self.jacobian, m, &self.r, correction, tolerance);
        if let Ok(report) | Err(Error::NotConverged { report, .. }) = &outcome {
            self.linear_iterations += report.iterations();
        }
        outcome.and_then(|_| self.fixed.clear(&mut self.correction))
    }

    /// Moves u to a fraction of the way along the direction, and returns the residual's norm there.
    fn step(&mut self, length: f64, load: f64) -> Result<f64> {
        let mut u = self.u.write()?;
        u.copy_from(&self.origin)?;
        u.axpy(length, &self.direction)?;
        drop(u);
        self.measure(load)
    }

    /// Takes the longest step whose length and residual norm `accept` allows, and returns them.
    fn search(
        &mut self,
        load: f64,
        accept: impl Fn(f64, f64) -> bool,
    ) -> Result<Option<(f64, f64)>> {
        for cuts in 0..=MAX_CUTS {
            let length = 0.5_f64.powi(cuts);
            match self.step(length, load) {
                Ok(norm) if accept(length, norm) => return Ok(Some((length, norm))),
                Err(error) if cuts == MAX_CUTS || !may_pass_if_shorter(&error) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(None)
    }
}

/// What is known of the last step.
#[derive(Clone, Copy)]
enum Standing {
    /// It lowered the residual.
    Safe,
    /// It raised the residual's norm from `before`, along a correction of this `size`. A slender
    /// body's best steps do, through stresses that the next step easily removes.
    OnTrial { before: f64, size: f64 },
    /// It changed nothing but rounding.
    Settled,
}

fn erased<'a, P: Preconditioner + 'a>(
    mut build: impl FnMut(&Operator) -> Result<P> + 'a,
) -> Precondition<'a> {
    Box::new(move |jacobian| Ok(Box::new(build(jacobian)?)))
}

/// Armijo's condition on the residual's norm.
fn lowers(before: f64, length: f64, after: f64) -> bool {
    after <= (1.0 - 1e-4 * length) * before
}

fn may_pass_if_shorter(error: &Error) -> bool {
    matches!(
        error,
        Error::NotConverged { .. }
            | Error::NotPositiveDefinite
            | Error::Core(quadrille_core::Error::PointFailure { .. })
    )
}

impl std::fmt::Debug for Newton<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Newton")
            .field("relative", &self.relative)
            .field("absolute", &self.absolute)
            .field("max_iterations", &self.max_iterations)
            .finish_non_exhaustive()
    }
}
