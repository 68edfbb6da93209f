//! Newton's method.
//!
//! `equation` evaluates the residual. `iteration` is one attempt at one load, and `search` decides how far
//! each of its steps goes. `continuation` makes further attempts when one fails, and steps through loads, as
//! `arc_length` does where the load must fall on the way. `stability` tells whether an attempt has kept to its
//! path, and `diagnosis` why one got stuck.

mod arc_length;
mod continuation;
mod diagnosis;
mod equation;
mod iteration;
mod search;
mod stability;

use quadrille_core::{Operator, PointState, Shared, Vector};
use quadrille_mesh::error::ensure_size;

use self::equation::Equation;
use self::stability::Stability;
use super::convergence::Scales;
use super::problem::Problem;
use super::{Krylov, Method, Preconditioner, Progress, Report, Solver, Unknowns};
use crate::{Error, FunctionSpace, Result};

const METHOD: &str = "Newton's method";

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
    /// Whether the Jacobian is positive definite there, if it is symmetric and was factored.
    pub is_stable: Option<bool>,
}

type Hook<'a> = Box<dyn FnMut(&LoadStep, &Vector) -> Result<()> + 'a>;

/// Solves R(u) = b for a nonlinear operator R, whose Jacobian is derived from its QFunctions.
///
/// It stops by the rule of [`Krylov`], applied to the system that is linearised at the present u, so the
/// first guess has no say in it. It takes full steps for as long as they lead somewhere, even if they raise
/// the residual on the way, and damps them if not. If that fails too, it approaches the load in parts. Last,
/// it walks down the energy, which finds a stable state past an indefinite or a singular Jacobian.
#[must_use]
pub struct Newton<'a> {
    problem: Problem<'a>,
    equation: Equation<'a>,
    jacobian: Operator,
    /// Whether the caller gave it.
    is_jacobian_given: bool,
    /// The Jacobian whose fixed entries read their motion, and that motion.
    predictor: Option<(Operator, Shared<Vector>)>,
    u: Shared<Vector>,
    states: Vec<&'a PointState>,
    after_step: Option<Hook<'a>>,
    max_iterations: usize,
    scales: Scales,
    /// b − R(u)
    r: Vector,
    /// The last correction.
    direction: Vector,
    /// The history of the present load.
    report: Report,
    iterations: usize,
    /// How many of those no longer count against `max_iterations`.
    forgiven: usize,
    linear_iterations: usize,
    stability: Stability,
    /// Whether rounding has stopped an attempt at this load, as it would any other.
    is_inexact: bool,
    /// Why a QFunction last refused a step of this load.
    refusal: Option<String>,
}

impl<'a> Newton<'a> {
    /// A solver that starts from `u`, and leaves its answer there. By default b = 0, and linear systems are
    /// solved as [`Solver`] solves them. For stacked unknowns, use [`Solver::newton`].
    pub fn new(
        residual: &'a Operator,
        space: &'a FunctionSpace,
        u: &Shared<Vector>,
    ) -> Result<Self> {
        Solver::new(residual, space).newton(u)
    }

    /// The same with no [`FunctionSpace`], and with the preconditioner that `build` makes, as for
    /// [`Newton::preconditioner`].
    pub fn preconditioned<P: Preconditioner + 'a>(
        residual: &'a Operator,
        u: &Shared<Vector>,
        build: impl FnMut(&Operator) -> Result<P> + 'a,
    ) -> Result<Self> {
        Solver::new(residual, Unknowns::of_length(residual.input_len()))
            .preconditioner(build)
            .newton(u)
    }

    /// Takes over a problem that has been checked, unless it fails.
    pub(super) fn taking(problem: &mut Problem<'a>, u: &Shared<Vector>) -> Result<Self> {
        let operator = problem.operator;
        ensure_size(
            "the length of u",
            u.read()?.len(),
            "the operator's unknowns are",
            operator.input_len(),
        )?;
        let equation = Equation::new(operator)?;
        let jacobian = equation.operator.linearize(u)?;
        let scales = Scales::new(&equation.components)?;
        let r = equation.components.zeros()?;
        let direction = equation.components.zeros()?;
        problem.linear.choose();
        let blank = Problem::new(operator, problem.unknowns.clone());
        Ok(Self {
            problem: std::mem::replace(problem, blank),
            equation,
            jacobian,
            is_jacobian_given: false,
            predictor: None,
            u: u.clone(),
            states: Vec::new(),
            after_step: None,
            max_iterations: 200,
            scales,
            r,
            direction,
            report: Report::default(),
            iterations: 0,
            forgiven: 0,
            linear_iterations: 0,
            stability: Stability::default(),
            is_inexact: false,
            refusal: None,
        })
    }

    pub(super) fn into_problem(mut self) -> Problem<'a> {
        self.problem.linear.choose();
        self.problem
    }

    /// Sets b. Its entries at fixed and tied unknowns play no part.
    pub fn right_hand_side(mut self, b: &'a Vector) -> Self {
        self.problem.b = Some(b);
        self
    }

    /// Uses another Jacobian that follows `u`, such as a cheaper approximation.
    ///
    /// Only `u` changes between iterations, so a rate of change cannot be a passive field. Work it out
    /// in the QFunction, from `u` and a passive copy of the last step's.
    pub fn jacobian(mut self, jacobian: Operator) -> Self {
        self.jacobian = jacobian;
        self.is_jacobian_given = true;
        self.predictor = None;
        self.problem.linear.choose();
        self
    }

    /// Commits a state of the operator each time that a load converges, and never otherwise.
    pub fn committing(mut self, state: &'a PointState) -> Self {
        self.states.push(state);
        self
    }

    /// Calls `hook` with each load that has converged and its u, once the states are committed. An error
    /// from it ends the solve there.
    pub fn after_step(mut self, hook: impl FnMut(&LoadStep, &Vector) -> Result<()> + 'a) -> Self {
        self.after_step = Some(Box::new(hook));
        self
    }

    /// Sets the kind of linear solver, as [`Solver::method`] does.
    pub fn method(mut self, method: Method) -> Self {
        self.problem.linear.choose().method = Some(method);
        self
    }

    /// Uses this Krylov method for every Jacobian. Its tolerances are replaced at each iteration.
    pub fn krylov(mut self, krylov: Krylov<'a>) -> Self {
        self.problem.linear.choose().krylov = Some(krylov);
        self
    }

    /// Uses the preconditioner that `build` makes from the Jacobian, and updates it as that changes.
    pub fn preconditioner<P: Preconditioner + 'a>(
        mut self,
        mut build: impl FnMut(&Operator) -> Result<P> + 'a,
    ) -> Self {
        self.problem.linear.choose().preconditioner =
            Some(Box::new(move |a| Ok(Box::new(build(a)?))));
        self
    }

    /// Sets the tolerance of the scaled residual, relative to the scaled load. It is 1e-10 by default.
    pub fn tolerance(mut self, relative: f64) -> Self {
        self.problem.tolerance.relative = relative;
        self
    }

    /// Sets a Euclidean norm of the residual that is small enough in any case; 0 by default.
    pub fn absolute_tolerance(mut self, absolute: f64) -> Self {
        self.problem.tolerance.absolute = absolute;
        self
    }

    /// Sets the iterations that may pass without converging, after which a load fails; 200 by default.
    pub fn max_iterations(mut self, iterations: usize) -> Self {
        self.max_iterations = iterations;
        self
    }

    /// Calls `monitor` with the residual of each Newton iteration. Without one, a solve that takes more
    /// than two seconds shows its progress on a terminal.
    pub fn monitor(mut self, monitor: impl FnMut(&Progress) + Send + 'a) -> Self {
        self.problem.monitor.callback = Some(Box::new(monitor));
        self
    }

    /// A copy of u as it now is.
    pub fn solution(&self) -> Result<Vector> {
        Ok(self.u.read()?.try_clone()?)
    }

    /// Solves at the full load. On an error, u is as it was.
    pub fn solve(&mut self) -> Result<LoadStep> {
        self.run(|newton| {
            newton.solve_persistently(1.0)?;
            newton.accept()
        })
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
        ensure_steps(steps)?;
        self.run(|newton| newton.step_through_loads(steps, &mut set_load))
    }

    /// As [`Newton::ramp`], but t is an unknown too, and the steps are of equal length along the path of
    /// (u, t). So it follows a structure that snaps through, where t falls and may turn negative, and ends
    /// when t first reaches 1. The first step raises t by about 1 / `steps`.
    ///
    /// `set_load` is also called with values near each t, to find how the residual depends on it.
    pub fn arc_length(
        &mut self,
        steps: usize,
        mut set_load: impl FnMut(f64) -> Result<()>,
    ) -> Result<Vec<LoadStep>> {
        ensure_steps(steps)?;
        self.run(|newton| newton.follow_path(steps, &mut set_load))
    }

    /// Does `work` between the checks and the tidying that every solve needs.
    fn run<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.problem.check()?;
        let what = "the length of the Jacobian's input";
        ensure_size(what, self.jacobian.input_len(), "the operator's unknowns are", self.r.len())?;
        self.equation.renew(self.problem.b)?;
        self.scales.components = self.equation.components.clone();
        self.linear_iterations = 0;
        self.problem.monitor.start(self.r.backend());
        let outcome = work(self);
        self.problem.monitor.finish();
        outcome
    }

    /// Makes a converged load final.
    fn accept(&mut self) -> Result<LoadStep> {
        for state in &self.states {
            state.commit()?;
        }
        let step = LoadStep {
            load: self.equation.load,
            report: std::mem::take(&mut self.report),
            linear_iterations: std::mem::take(&mut self.linear_iterations),
            is_stable: self.stability.last(),
        };
        if let Some(hook) = &mut self.after_step {
            self.problem.monitor.finish();
            hook(&step, &*self.u.read()?)?;
        }
        Ok(step)
    }
}

fn ensure_steps(steps: usize) -> Result<()> {
    if (1..=1 << 20).contains(&steps) {
        return Ok(());
    }
    Err(Error::invalid(format!("a load takes 1 to 2²⁰ steps, not {steps}")))
}

/// Whether another state, or a shorter step, might escape an error.
fn is_recoverable(error: &Error) -> bool {
    matches!(
        error,
        Error::NotConverged { .. }
            | Error::NotPositiveDefinite
            | Error::Singular
            | Error::Core(quadrille_core::Error::PointFailure { .. })
    )
}

/// Sets a recoverable error apart from any other, which `?` then passes on.
fn recover<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if !is_recoverable(&error) => Err(error),
        outcome => Ok(outcome),
    }
}

impl std::fmt::Debug for Newton<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Newton")
            .field("tolerance", &self.problem.tolerance)
            .field("max_iterations", &self.max_iterations)
            .finish_non_exhaustive()
    }
}
