//! One call from an operator to an answer.

use std::sync::Arc;

use quadrille_core::{Operator, Shared, Vector};
use quadrille_mesh::error::ensure_size;

use super::choice::{Change, LinearProblem};
use super::convergence::{Components, ensure_balanced, ensure_null, on_all_ranks};
use super::problem::{Problem, constant_part, ensure_solvable};
use super::{Krylov, Method, Newton, Preconditioner, Progress, Report, Unknowns};
use crate::{FunctionSpace, Result};

/// Solves `operator`(u) = b, linear or not, with methods that it chooses.
///
/// The QFunctions say whether the operator is linear; if it is not, [`Newton`] takes over. A linear system
/// is factored if it is small or has several fields. A larger one gets conjugate gradients or GMRES, with
/// multigrid on an H¹ space, and is factored after all if that breaks down or stalls. The answer has its
/// fixed and tied entries filled in.
///
/// ```
/// # use quadrille_cpu as _;
/// use quadrille_core::field::{Grad, Value};
/// use quadrille_core::{Backend, Cell, Operator, qfunction};
/// use quadrille_fem::{FunctionSpace, Mesh, solve::Solver};
///
/// /// −div (1 + u) grad u = 1
/// #[qfunction]
/// fn heat(u: (Value, Grad<2>)) -> (Value, Grad<2>) {
///     (Value(-1.0), Grad((1.0 + u.0.0) * u.1.0))
/// }
///
/// let backend = Backend::new("/cpu/self")?;
/// let space = FunctionSpace::h1(&backend, &Mesh::unit_box(Cell::Triangle, 8)?, 3)?.with_fixed(["xmin"])?;
/// let residual = Operator::new(&backend, heat::Fields { u: &space, out: &space })?;
/// let u = Solver::new(&residual, &space).solve()?;
/// assert!(space.l2_error(&u, |[x, _, _]| (1.0 + 2.0 * x - x * x).sqrt() - 1.0)? < 1e-6);
/// # Ok::<(), quadrille_fem::Error>(())
/// ```
#[must_use]
pub struct Solver<'a> {
    problem: Problem<'a>,
    /// The linear part of an affine operator, once it has been solved with.
    matrix: Option<(Operator, Arc<Components>)>,
    report: Report,
}

impl<'a> Solver<'a> {
    /// A solver with b = 0 and every choice left to it. Nothing is checked or built until it solves.
    pub fn new(operator: &'a Operator, unknowns: impl Into<Unknowns<'a>>) -> Self {
        Self {
            problem: Problem::new(operator, unknowns.into()),
            matrix: None,
            report: Report::default(),
        }
    }

    /// Sets b. Its entries at fixed and tied unknowns play no part.
    pub fn right_hand_side(mut self, b: &'a Vector) -> Self {
        self.problem.b = Some(b);
        self
    }

    /// Sets the tolerance of the scaled residual, relative to the scaled load. It is 1e-10 by default.
    pub fn tolerance(mut self, relative: f64) -> Self {
        self.problem.tolerance.relative = relative;
        self
    }

    /// Sets the kind of linear solver. It is [`Method::Auto`] by default, or [`Method::Iterative`] if a
    /// Krylov method or a preconditioner is given.
    pub fn method(mut self, method: Method) -> Self {
        self.problem.linear.choose().method = Some(method);
        self
    }

    /// Uses this Krylov method, with its limit of iterations and its monitor but not its tolerances.
    pub fn krylov(mut self, krylov: Krylov<'a>) -> Self {
        self.problem.linear.choose().krylov = Some(krylov);
        self
    }

    /// Uses the preconditioner that `build` makes from the linear part or the Jacobian, and updates it
    /// as that changes.
    pub fn preconditioner<P: Preconditioner + 'a>(
        mut self,
        mut build: impl FnMut(&Operator) -> Result<P> + 'a,
    ) -> Self {
        self.problem.linear.choose().preconditioner =
            Some(Box::new(move |a| Ok(Box::new(build(a)?))));
        self
    }

    /// Sets the iterations after which a Krylov method that the solver chose has failed; 10,000 by default.
    pub fn max_iterations(mut self, iterations: usize) -> Self {
        self.problem.linear.choose().max_iterations = Some(iterations);
        self
    }

    /// Calls `monitor` with each residual of the outermost iteration. Without one, a solve that takes more
    /// than two seconds shows its progress on a terminal.
    pub fn monitor(mut self, monitor: impl FnMut(&Progress) + Send + 'a) -> Self {
        self.problem.monitor.callback = Some(Box::new(monitor));
        self
    }

    /// Solves from zero. It may be called again after the operator's data has changed, and for a linear
    /// operator keeps its factors or its preconditioner for as long as they work.
    pub fn solve(&mut self) -> Result<Vector> {
        let operator = self.problem.operator;
        self.solve_in(Vector::zeros(operator.backend(), operator.input_len())?)
    }

    /// Solves from a first guess, which a law that has no value at zero needs.
    pub fn solve_from(&mut self, guess: &Vector) -> Result<Vector> {
        let len = self.problem.operator.input_len();
        ensure_size(
            "the length of the first guess",
            guess.len(),
            "the operator's unknowns are",
            len,
        )?;
        self.solve_in(guess.try_clone()?)
    }

    /// The z for which Jᵀ z = `g`, where J is the Jacobian at `u`, with zero at the fixed unknowns. If g is
    /// the gradient of a goal by u, the goal's derivative by a parameter is −z · ∂R/∂parameter.
    pub fn adjoint(&mut self, u: &Vector, g: &Vector) -> Result<Vector> {
        self.problem.check()?;
        let transpose =
            self.problem.operator.linearize(&Shared::new(u.try_clone()?))?.transpose()?;
        ensure_solvable(&transpose, Some(g))?;
        let components = Components::of(Some(&transpose), g.backend(), g.len(), None)?;
        let mut z = components.zeros()?;
        self.problem.linear.choose();
        let outcome = self.solve_linear(&transpose, &components, g, &mut z);
        self.problem.linear.choose();
        outcome?;
        transpose.complete(&mut z)?;
        Ok(z)
    }

    /// Newton's method with these settings, for load steps and point states. It starts from `u`, and leaves
    /// its answer there.
    pub fn newton(self, u: &Shared<Vector>) -> Result<Newton<'a>> {
        let mut problem = self.problem;
        problem.check()?;
        Newton::taking(&mut problem, u)
    }

    /// The history of the last solve that succeeded, and the methods that it used.
    pub fn report(&self) -> &Report {
        &self.report
    }

    fn solve_in(&mut self, mut u: Vector) -> Result<Vector> {
        self.problem.check()?;
        let operator = self.problem.operator;
        if !operator.is_affine()? {
            let shared = Shared::new(u);
            let mut newton = Newton::taking(&mut self.problem, &shared)?;
            let outcome = newton.solve();
            self.problem = newton.into_problem();
            self.report = outcome?.report;
            return Ok(shared.read()?.try_clone()?);
        }
        let (matrix, kept) = match self.matrix.take() {
            Some((matrix, kept)) => (matrix, Some(kept)),
            None => (operator.linear_part()?, None),
        };
        let components = Components::of(Some(&matrix), u.backend(), u.len(), kept)?;
        let outcome = match self.problem.b {
            Some(b) if operator.is_linear()? => self.solve_linear(&matrix, &components, b, &mut u),
            b => constant_part(operator, b)
                .and_then(|load| self.solve_linear(&matrix, &components, &load, &mut u)),
        };
        self.matrix = Some((matrix, components));
        outcome?;
        // The constrained entries are zero now, and to complete them costs a set-up of its own.
        let has_values =
            operator.has_prescribed_values() || operator.tied_entries().next().is_some();
        if on_all_ranks(u.backend(), [f64::from(has_values)])? != [0.0] {
            operator.complete(&mut u)?;
        }
        if operator.has_passive_outputs()? {
            operator.applied(&u)?.check()?;
        }
        Ok(u)
    }

    fn solve_linear(
        &mut self,
        a: &Operator,
        components: &Arc<Components>,
        b: &Vector,
        x: &mut Vector,
    ) -> Result<()> {
        ensure_null(components, a)?;
        let Problem { tolerance, linear, monitor, .. } = &mut self.problem;
        monitor.start(a.backend());
        let task = LinearProblem {
            a,
            components,
            b,
            tolerance: *tolerance,
            change: Change::Slight,
            monitor,
            is_inner: false,
        };
        let mut report = Report::default();
        let outcome = linear.solve(task, x, &mut report);
        monitor.finish();
        outcome?;
        ensure_balanced(components, a, b, x, *tolerance)?;
        self.report = report;
        Ok(())
    }
}

/// The u in `space` for which `operator`(u) = `b`. It is short for
/// `Solver::new(operator, space).right_hand_side(b).solve()`.
pub fn linear(operator: &Operator, space: &FunctionSpace, b: &Vector) -> Result<Vector> {
    Solver::new(operator, space).right_hand_side(b).solve()
}

impl std::fmt::Debug for Solver<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Solver").field("tolerance", &self.problem.tolerance).finish_non_exhaustive()
    }
}
