//! Choosing a linear solver, and changing to another when it fails.

use std::collections::VecDeque;
use std::sync::Arc;

use quadrille_core::{Operator, Vector};
use quadrille_direct::Inverse;

use super::convergence::{Components, NO_DIGIT, Tolerance};
use super::cost::Cost;
use super::direct::REFINEMENTS;
use super::krylov::{Control, Failure, MAX_ITERATIONS, Outcome, System};
use super::monitor::Monitor;
use super::{Direct, Jacobi, Krylov, LinearOperator, Multigrid, Preconditioner, Progress, Report};
use crate::{Error, FunctionSpace, Result};

/// The seconds that a factorisation may be expected to take, and still come first: for one field, and
/// for several, which have no good preconditioner of ours.
const DIRECT_FIRST: [f64; 2] = [0.5, 60.0];

/// The iterations between restarts of GMRES, for one field and for several. A saddle point has eigenvalues
/// near zero, which each restart must find again. Vectors are made only as iterations need them.
pub(super) const RESTART: [usize; 2] = [30, 200];

/// How far beyond the tolerance Jacobi goes, where it was not the caller's choice.
const JACOBI_MARGIN: f64 = 1e-5;

/// How often conjugate gradients gets another try after a breakdown. Newton's method may pass through an
/// indefinite Jacobian on its way to a stable state.
const CG_RETRIES: usize = 3;

/// The kind of linear solver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Whichever is expected to be faster, and the other if that one breaks down or stalls.
    #[default]
    Auto,
    /// A sparse factorisation, refined against the operator.
    Direct,
    /// A Krylov method. Nothing is factored but the coarsest level of multigrid.
    Iterative,
}

pub(super) type Build<'a> = Box<dyn FnMut(&Operator) -> Result<Box<dyn Preconditioner + 'a>> + 'a>;

/// What the caller has chosen.
#[derive(Default)]
pub(super) struct SolverOptions<'a> {
    pub method: Option<Method>,
    pub krylov: Option<Krylov<'a>>,
    pub preconditioner: Option<Build<'a>>,
    pub max_iterations: Option<usize>,
}

/// How the operator compares with that of the last solve.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    /// So little has changed that the old preconditioner is worth a try.
    Slight,
    Any,
}

/// One linear system.
pub(super) struct LinearProblem<'t, 'a> {
    pub a: &'t Operator,
    pub components: &'t Arc<Components>,
    pub b: &'t Vector,
    pub tolerance: Tolerance,
    pub change: Change,
    pub monitor: &'t mut Monitor<'a>,
    /// Whether it is a step of another iteration.
    pub is_inner: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Preconditioning {
    Direct,
    Multigrid,
    DirectCoarse,
    Jacobi,
    Given,
}

/// One way to solve.
#[derive(Clone, Copy)]
struct Strategy {
    preconditioning: Preconditioning,
    is_cg: bool,
    /// The further iterations that are worth waiting for, if a factorisation comes later.
    patience: Option<f64>,
}

/// Solves a series of systems with one operator, whose values may change. A strategy that has failed is
/// not tried again unless all have, but for conjugate gradients after a breakdown.
pub(super) struct LinearSolver<'a> {
    space: Option<&'a FunctionSpace>,
    choices: SolverOptions<'a>,
    state: State<'a>,
}

#[derive(Default)]
struct State<'a> {
    /// The first is the one in use.
    plan: VecDeque<Strategy>,
    /// Kept when it fails, for its analysis.
    direct: Option<Direct>,
    other: Option<Box<dyn Preconditioner + 'a>>,
    krylov: Option<Krylov<'a>>,
    /// What the strategy in use took when its preconditioner was last made or updated.
    iterations: Option<usize>,
    /// The conjugate gradients that broke down in the last solve, and the history before that.
    suspended: Option<(Strategy, String)>,
    breakdowns: usize,
    /// What went before it, in words.
    history: String,
    /// The seconds that a factorisation is expected to take.
    direct_cost: f64,
}

impl<'a> LinearSolver<'a> {
    pub fn new(space: Option<&'a FunctionSpace>) -> Self {
        Self { space, choices: SolverOptions::default(), state: State::default() }
    }

    /// The choices, to change them. All that was built is dropped, so the operator may change too.
    pub fn choose(&mut self) -> &mut SolverOptions<'a> {
        self.state = State::default();
        &mut self.choices
    }

    /// A Krylov method or a preconditioner of the caller's is used as it is, unless they say otherwise.
    fn method(&self) -> Method {
        let is_given = self.choices.krylov.is_some() || self.choices.preconditioner.is_some();
        self.choices.method.unwrap_or(if is_given { Method::Iterative } else { Method::Auto })
    }

    /// Whether the last operator was positive definite, where a factorisation has shown it.
    pub fn is_definite(&self) -> Option<bool> {
        self.state
            .plan
            .front()
            .filter(|strategy| strategy.preconditioning == Preconditioning::Direct)?;
        self.state.direct.as_ref()?.is_definite()
    }

    /// Solves for the free entries of `x`, from the values that they have. The history of every method that
    /// was tried is added to `report`.
    pub fn solve(
        &mut self,
        mut task: LinearProblem<'_, 'a>,
        x: &mut Vector,
        report: &mut Report,
    ) -> Result<()> {
        if self.state.plan.is_empty() {
            self.state.plan = self.plan(task.components)?;
            self.state.history.clear();
        }
        self.resume_cg();
        if let Some(last) = self.state.iterations.filter(|_| task.change == Change::Slight)
            && self.choices.krylov.is_none()
            && self.iterate(&mut task, Some(2 * last + 3), x, report)?.is_ok()
        {
            return Ok(());
        }
        task.a.prepare()?;
        let mut cause = None;
        // The preconditioner that has been made or updated for this solve.
        let mut ready = None;
        while let Some(&strategy) = self.state.plan.front() {
            self.state.iterations = None;
            if strategy.is_cg && self.state.krylov.is_none() {
                self.state.krylov = Some(Krylov::cg_on(task.a.backend())?);
            }
            let before = report.iterations();
            let prepared = match ready.take() {
                Some(same) if same == strategy.preconditioning => Ok(()),
                _ => self.prepare(strategy.preconditioning, &mut task),
            };
            let error = match prepared {
                Err(error) => self.after_set_up(strategy, error)?,
                // This is asked late, since the operator's kernel has compiled beside the preconditioner's.
                Ok(()) if strategy.is_cg && !is_symmetric(task.a, task.components)? => {
                    ready = Some(strategy.preconditioning);
                    self.drop_strategies(|other| other.is_cg, None);
                    continue;
                }
                Ok(()) => match self.iterate(&mut task, None, x, report)? {
                    Err(failure) => {
                        ready = Some(strategy.preconditioning);
                        self.after_iteration(strategy, failure, report)
                    }
                    Ok(()) => {
                        self.state.iterations = Some(report.iterations() - before);
                        return Ok(());
                    }
                },
            };
            // The last strategy has the last word on the cause, unless it could not be tried.
            if cause.is_none() || !is_out_of_memory(&error) {
                cause = Some(error);
            }
        }
        Err(cause.expect("every plan ends with a strategy that needs no symmetry"))
    }

    /// Sets `x` to a direction along which the energy of a symmetric operator falls, whether the operator is
    /// definite, indefinite or singular. Gives whether it is definite, or `None` if it may not be factored.
    pub fn descend(
        &mut self,
        mut task: LinearProblem<'_, 'a>,
        x: &mut Vector,
    ) -> Result<Option<bool>> {
        let is_affordable =
            self.state.direct.is_some() || self.state.direct_cost <= DIRECT_FIRST[1];
        if self.method() == Method::Iterative || !is_affordable {
            return Ok(None);
        }
        self.state.iterations = None;
        let direct =
            match self.assemble(&mut task).and_then(|direct| direct.factor().map(|()| direct)) {
                Err(error) if is_out_of_memory(&error) => return Ok(None),
                direct => direct?,
            };
        direct.apply_inverse(Inverse::Definite, task.b, x)?;
        Ok(Some(direct.is_definite().unwrap_or(true)))
    }

    fn plan(&mut self, components: &Components) -> Result<VecDeque<Strategy>> {
        let cost = Cost::new(components)?;
        self.state.direct_cost = cost.direct;
        let is_stack = components.fields().len() > 1;
        let usual = match self.space {
            _ if self.choices.preconditioner.is_some() => Preconditioning::Given,
            Some(space) if space.is_continuous() => Preconditioning::Multigrid,
            _ => Preconditioning::Jacobi,
        };
        let has_coarse_level =
            self.space.is_some_and(|space| space.is_continuous() && space.order() > 1);
        let may_be_cg = !is_stack && self.choices.krylov.is_none();
        let with = |preconditioning, patience| {
            let kinds = [true, false].into_iter().filter(move |&is_cg| may_be_cg || !is_cg);
            kinds.map(move |is_cg| Strategy { preconditioning, is_cg, patience })
        };
        let direct =
            Strategy { preconditioning: Preconditioning::Direct, is_cg: false, patience: None };
        let mut plan = VecDeque::new();
        match self.method() {
            Method::Direct => return Ok([direct].into()),
            Method::Iterative => {}
            Method::Auto
                if cost.direct
                    <= DIRECT_FIRST[usize::from(is_stack && usual == Preconditioning::Jacobi)] =>
            {
                plan.push_back(direct);
            }
            Method::Auto => {
                plan.extend(with(
                    usual,
                    Some(cost.in_iterations(usual != Preconditioning::Jacobi)),
                ));
                // Where algebraic multigrid finds no stiffness, this is the cheapest way to learn why.
                if has_coarse_level {
                    plan.extend(with(
                        Preconditioning::DirectCoarse,
                        Some(cost.in_iterations(true)),
                    ));
                }
                plan.push_back(direct);
            }
        }
        plan.extend(with(usual, None));
        if usual == Preconditioning::Multigrid {
            if has_coarse_level {
                plan.extend(with(Preconditioning::DirectCoarse, None));
            }
            plan.extend(with(Preconditioning::Jacobi, None));
        }
        Ok(plan)
    }

    /// Goes back to conjugate gradients, if that broke down in the last solve and its preconditioner is still in use.
    fn resume_cg(&mut self) {
        let state = &mut self.state;
        if let Some((strategy, history)) = state.suspended.take()
            && state.breakdowns <= CG_RETRIES
            && state
                .plan
                .front()
                .is_some_and(|now| !now.is_cg && now.preconditioning == strategy.preconditioning)
        {
            state.plan.push_front(strategy);
            state.history = history;
            state.krylov = None;
            // The operator may have lost its symmetry, which only a full solve checks.
            state.iterations = None;
        }
    }

    /// Makes or updates the preconditioner.
    fn prepare(
        &mut self,
        preconditioning: Preconditioning,
        task: &mut LinearProblem<'_, 'a>,
    ) -> Result<()> {
        if preconditioning == Preconditioning::Direct {
            // The steps of one nonlinear problem all leave the same gauge free, or none does.
            let keeps_gauge = task.is_inner;
            let direct = self.assemble(task)?;
            return if keeps_gauge { direct.factor_regular() } else { direct.update() };
        }
        if let Some(other) = &mut self.state.other {
            return other.update();
        }
        let a = task.a;
        self.state.other =
            Some(match (preconditioning, self.space, &mut self.choices.preconditioner) {
                (Preconditioning::Given, _, Some(build)) => build(a)?,
                (Preconditioning::Multigrid, Some(space), _) => Box::new(Multigrid::new(a, space)?),
                (Preconditioning::DirectCoarse, Some(space), _) => {
                    Box::new(Multigrid::with_direct_coarse(a, space)?)
                }
                _ => Box::new(Jacobi::new(a)?),
            });
        Ok(())
    }

    fn assemble(&mut self, task: &mut LinearProblem<'_, 'a>) -> Result<&mut Direct> {
        task.monitor.announce(format_args!("factoring the matrix"), self.state.direct_cost > 2.0);
        let direct = match self.state.direct.take() {
            Some(direct) => direct,
            None => Direct::assembled(task.a, task.components)?,
        };
        Ok(self.state.direct.insert(direct))
    }

    /// Runs the Krylov method of the strategy in use, for at most `limit` iterations if that is given.
    fn iterate(
        &mut self,
        task: &mut LinearProblem,
        limit: Option<usize>,
        x: &mut Vector,
        report: &mut Report,
    ) -> Result<Outcome> {
        let State { plan, direct, other, krylov, history, .. } = &mut self.state;
        let Strategy { preconditioning, is_cg, patience } = plan[0];
        let direct = direct.as_ref().filter(|_| preconditioning == Preconditioning::Direct);
        let own = krylov.get_or_insert_with(|| match direct {
            Some(_) => Krylov::gmres(RESTART[0]),
            None if is_cg => Krylov::cg(),
            None => Krylov::gmres(RESTART[usize::from(task.components.fields().len() > 1)]),
        });
        let most = if direct.is_some() {
            REFINEMENTS
        } else {
            self.choices.max_iterations.unwrap_or(MAX_ITERATIONS)
        };
        own.max_iterations = limit.map_or(most, |limit| limit.min(most));
        let krylov = self.choices.krylov.as_mut().filter(|_| direct.is_none()).unwrap_or(own);
        let m: &dyn LinearOperator = match direct {
            Some(direct) => direct,
            None => other.as_ref().expect("the preconditioner is made first"),
        };
        report.solver = match direct {
            Some(direct) => format!("{direct}{history}"),
            None => format!("{} with {}{history}", krylov.name(), preconditioning.name()),
        };
        let monitor = &mut |progress: &Progress| match task.is_inner {
            true => task.monitor.record_inner(progress),
            false => task.monitor.record(progress),
        };
        // Jacobi cannot see an error that the operator hardly resists, as in a region that only a soft layer
        // holds, so it runs down to rounding. Where a gauge is free, that would be too far.
        let mut tolerance = task.tolerance;
        if preconditioning == Preconditioning::Jacobi
            && !task.components.fields().any(|field| field.is_vector_element)
        {
            tolerance.relative =
                tolerance.relative.min((JACOBI_MARGIN * tolerance.relative).max(1e-15));
        }
        let control = Control { components: task.components, tolerance, patience, monitor };
        krylov.converge(System { a: task.a, m: Some(m), b: task.b }, x, control, report)
    }

    /// Drops what cannot work since a preconditioner could not be made. An error that no other strategy
    /// would escape is passed on at once.
    fn after_set_up(&mut self, failed: Strategy, error: Error) -> Result<Error> {
        let is_direct = failed.preconditioning == Preconditioning::Direct;
        let is_same = |other: &Strategy| other.preconditioning == failed.preconditioning;
        let name = failed.preconditioning.name();
        match &error {
            _ if is_direct && is_out_of_memory(&error) => {
                self.state.direct = None;
                self.drop_strategies(is_same, Some("a factorisation did not fit in memory".into()));
            }
            Error::Singular | Error::NotConverged { .. } if is_direct => {
                self.drop_strategies(|_| true, None)
            }
            Error::Singular if failed.preconditioning == Preconditioning::DirectCoarse => {
                self.drop_strategies(|_| true, None)
            }
            // Only a factorisation can tell a singular operator from a high contrast.
            Error::Singular => {
                let is_futile = |other: &Strategy| {
                    is_same(other) || other.preconditioning == Preconditioning::Jacobi
                };
                self.drop_strategies(
                    is_futile,
                    Some(format!("{name} found a mode with no stiffness")),
                );
            }
            Error::NotPositiveDefinite => {
                let is_futile = |other: &Strategy| {
                    is_same(other)
                        || other.is_cg
                        || other.preconditioning == Preconditioning::DirectCoarse
                };
                self.drop_strategies(
                    is_futile,
                    Some(format!("{name} found the operator indefinite")),
                );
            }
            _ => return Err(error),
        }
        Ok(error)
    }

    /// Drops what cannot work since an iteration has failed, and returns that failure's error.
    fn after_iteration(&mut self, failed: Strategy, failure: Failure, report: &Report) -> Error {
        let is_direct = failed.preconditioning == Preconditioning::Direct;
        let given = self.choices.krylov.as_ref().filter(|_| !is_direct);
        let method = given.or(self.state.krylov.as_ref()).map_or("", Krylov::name);
        let words =
            |verb: &str| Some(format!("{method} with {} {verb}", failed.preconditioning.name()));
        let is_same = |other: &Strategy| other.preconditioning == failed.preconditioning;
        match failure {
            _ if is_direct => self.drop_strategies(|_| true, None),
            Failure::NotFinite => self.drop_strategies(|_| true, None),
            Failure::Breakdown if failed.is_cg => {
                self.state.breakdowns += 1;
                self.state.suspended = Some((failed, self.state.history.clone()));
                self.drop_strategies(|other| other.is_cg, words("broke down"))
            }
            Failure::Stall => {
                self.drop_strategies(|other| other.patience.is_some(), words("stalled"))
            }
            Failure::Limit => {
                let is_iterative =
                    |other: &Strategy| other.preconditioning != Preconditioning::Direct;
                self.drop_strategies(is_iterative, words("ran out of iterations"));
            }
            _ => self.drop_strategies(is_same, words("broke down")),
        }
        let report = report.clone();
        match failure {
            Failure::NotFinite => failure.into_error(method, report),
            Failure::Inexact(error) if error <= NO_DIGIT => failure.into_error(method, report),
            _ if !is_direct => failure.into_error(method, report),
            _ if self.state.direct.as_ref().is_some_and(Direct::is_gauged) => report.into_error(
                "the direct solver",
                "the operator is singular, and the source has a part that it cannot balance, such as a \
                 current with a divergence; correct the source, or add a small mass term",
            ),
            _ => report.into_error(
                "the direct solver",
                "the problem has no solution, or is too nearly singular for double precision; check that \
                 enough is fixed, and that the operator's terms cover every cell that has a load",
            ),
        }
    }

    /// `reason` says why, if it is news to the caller.
    fn drop_strategies(&mut self, is_dropped: impl Fn(&Strategy) -> bool, reason: Option<String>) {
        let state = &mut self.state;
        let before = state.plan.front().map(|strategy| strategy.preconditioning);
        state.plan.retain(|strategy| !is_dropped(strategy));
        state.krylov = None;
        if state.plan.front().map(|strategy| strategy.preconditioning) != before {
            state.other = None;
        }
        if let Some(reason) = reason {
            state.history += if state.history.is_empty() { ", after " } else { " and " };
            state.history += &reason;
        }
    }
}

impl Preconditioning {
    fn name(self) -> &'static str {
        match self {
            Self::Direct => "a factorisation",
            Self::Multigrid => "multigrid",
            Self::DirectCoarse => "multigrid over a factorisation",
            Self::Jacobi => "Jacobi",
            Self::Given => "the given preconditioner",
        }
    }
}

fn is_out_of_memory(error: &Error) -> bool {
    matches!(
        error,
        Error::Core(
            quadrille_core::Error::OutOfMemory { .. } | quadrille_core::Error::Limit { .. }
        )
    )
}

/// Whether x · A y = A x · y for random x and y = A x, to well above rounding.
fn is_symmetric(a: &Operator, components: &Components) -> Result<bool> {
    let mut x = components.zeros()?;
    components.fill_with_noise(&mut x)?;
    let y = a.applied(&x)?;
    let one_way = x.dot(&a.applied(&y)?)?;
    let other_way = y.dot(&y)?;
    Ok((one_way - other_way).abs() <= 1e-10 * other_way)
}
