//! Krylov methods: their settings, and the calls that users make.
//!
//! `cg` and `gmres` each run one *pass*, which ends when their own recurrence has reached a target.
//! `refine` checks the true residual after each pass, and starts another until the answer holds.

mod cg;
mod gmres;
mod pass;
mod refine;

use std::sync::Arc;

use quadrille_core::{Backend, Norm, Operator, Vector};
use quadrille_mesh::error::ensure_size;

use self::cg::Cg;
use self::gmres::Gmres;
use self::pass::Pass;
pub(super) use self::refine::{Control, Failure, Outcome};
use super::convergence::{Components, Scales, Tolerance, ensure_balanced, ensure_null};
use super::monitor::Callback;
use super::problem::{constant_part, ensure_solvable};
use super::{LinearOperator, Progress, Report};
use crate::{Error, Result};

pub(super) const MAX_ITERATIONS: usize = 10_000;

/// A Krylov method for A x = b. It keeps its vectors and kernels from one solve to the next.
///
/// A solve starts from the `x` that it is given, unless zero is better. It ends when the true residual is
/// below the tolerance, with each field and component in its own scale, and the last correction is small
/// too. Not getting there is [`Error::NotConverged`].
#[must_use]
pub struct Krylov<'a> {
    method: Method,
    tolerance: Tolerance,
    pub(super) max_iterations: usize,
    monitor: Option<Callback<'a>>,
    /// The residual, and two vectors for the method and the scales to work in.
    vectors: Option<[Vector; 3]>,
    scales: Option<Scales>,
}

enum Method {
    Cg(Option<Box<Cg>>),
    Gmres(Box<Gmres>),
}

/// An operator, a preconditioner if there is one, and a right-hand side.
#[derive(Clone, Copy)]
pub(super) struct System<'a> {
    pub a: &'a dyn LinearOperator,
    pub m: Option<&'a dyn LinearOperator>,
    pub b: &'a Vector,
}

impl System<'_> {
    /// r = b − A x
    fn residual(&self, x: &Vector, r: &mut Vector) -> Result<()> {
        self.a.apply(x, r)?;
        Ok(r.axpby(1.0, self.b, -1.0)?)
    }
}

impl Method {
    fn name(&self) -> &'static str {
        match self {
            Self::Cg(_) => "conjugate gradients",
            Self::Gmres(_) => "GMRES",
        }
    }

    /// Improves `x`, whose residual is the first of `vectors`, until `pass` is over.
    fn run(
        &mut self,
        system: System,
        vectors: &mut [Vector; 3],
        x: &mut Vector,
        pass: &mut Pass,
    ) -> Result<()> {
        match self {
            Self::Cg(slot) => {
                let kept = slot.take().filter(|cg| cg.backend() == x.backend());
                let cg = kept.map_or_else(|| Cg::new(x.backend()).map(Box::new), Ok)?;
                slot.insert(cg).run(system, vectors, x, pass)
            }
            Self::Gmres(gmres) => gmres.run(system, vectors, x, pass),
        }
    }
}

impl<'a> Krylov<'a> {
    /// Conjugate gradients, for a symmetric positive definite operator and preconditioner.
    ///
    /// Its scalars stay on the device too. The host looks at the residual every few iterations, more
    /// often as the target nears, so the history has gaps.
    pub fn cg() -> Self {
        Self::new(Method::Cg(None))
    }

    /// Flexible GMRES, for any operator, and a preconditioner that may change between iterations.
    /// It restarts every `restart` iterations, and holds up to two vectors for each.
    pub fn gmres(restart: usize) -> Self {
        Self::new(Method::Gmres(Box::new(Gmres::new(restart))))
    }

    fn new(method: Method) -> Self {
        let tolerance = Tolerance::default();
        Self {
            method,
            tolerance,
            max_iterations: MAX_ITERATIONS,
            monitor: None,
            vectors: None,
            scales: None,
        }
    }

    /// Conjugate gradients, whose kernels start compiling now.
    pub(super) fn cg_on(backend: &Backend) -> Result<Self> {
        Ok(Self::new(Method::Cg(Some(Box::new(Cg::new(backend)?)))))
    }

    /// Sets the tolerance of the scaled residual, relative to the scaled b. It is 1e-10 by default.
    pub fn tolerance(mut self, relative: f64) -> Self {
        self.tolerance.relative = relative;
        self
    }

    /// Sets a Euclidean norm of the residual that is small enough in any case; 0 by default.
    pub fn absolute_tolerance(mut self, absolute: f64) -> Self {
        self.tolerance.absolute = absolute;
        self
    }

    /// Sets the number of iterations after which a solve fails; 10,000 by default.
    pub fn max_iterations(mut self, iterations: usize) -> Self {
        self.max_iterations = iterations;
        self
    }

    /// Calls `monitor` with each residual that is measured.
    pub fn monitor(mut self, monitor: impl FnMut(&Progress) + Send + 'a) -> Self {
        self.monitor = Some(Box::new(monitor));
        self
    }

    /// Solves A x = b with a preconditioner `m` ≈ A⁻¹.
    pub fn solve(
        &mut self,
        a: &dyn LinearOperator,
        m: &dyn LinearOperator,
        b: &Vector,
        x: &mut Vector,
    ) -> Result<Report> {
        self.solve_linear(System { a, m: Some(m), b }, x)
    }

    /// Solves A x = b with no preconditioner.
    pub fn solve_plain(
        &mut self,
        a: &dyn LinearOperator,
        b: &Vector,
        x: &mut Vector,
    ) -> Result<Report> {
        self.solve_linear(System { a, m: None, b }, x)
    }

    /// Solves `operator`(x) = `b`, where the operator is linear but for a source and prescribed values.
    ///
    /// It starts from `x`, whose fixed and tied entries get their values. The entries of `b` there play
    /// no part.
    pub fn solve_affine(
        &mut self,
        operator: &Operator,
        m: &dyn LinearOperator,
        b: &Vector,
        x: &mut Vector,
    ) -> Result<Report> {
        let matrix = operator.linear_part()?;
        ensure_solvable(operator, Some(b))?;
        let load = constant_part(operator, Some(b))?;
        let components = self.components(Some(&matrix), b)?;
        let outcome = self.solve_on(&components, System { a: &matrix, m: Some(m), b: &load }, x);
        let completed = operator.complete(x);
        outcome.and_then(|report| Ok(completed.map(|()| report)?))
    }

    /// Takes exactly `iterations` steps, whatever the tolerance: for an inner solve, or a benchmark.
    /// Only GMRES ends early, and only at an exact solution. Its residuals are not scaled.
    pub fn iterate(
        &mut self,
        a: &dyn LinearOperator,
        m: Option<&dyn LinearOperator>,
        b: &Vector,
        x: &mut Vector,
        iterations: usize,
    ) -> Result<Report> {
        let system = System { a, m, b };
        let vectors = vectors_like(&mut self.vectors, b)?;
        system.residual(x, &mut vectors[0])?;
        let mut monitor = |progress: &Progress| {
            if let Some(call) = &mut self.monitor {
                call(progress);
            }
        };
        let mut report = Report::new(self.method.name());
        let mut pass = Pass::counted(self.method.name(), iterations, &mut report, &mut monitor);
        if pass.start(vectors[0].norm(Norm::Two)?) {
            self.method.run(system, vectors, x, &mut pass)?;
        }
        match pass.failure {
            Some(failure) => Err(failure.into_error(self.method.name(), report)),
            None => Ok(report),
        }
    }

    fn solve_linear(&mut self, system: System, x: &mut Vector) -> Result<Report> {
        let System { a, b, .. } = system;
        let [_, zero, image] = vectors_like(&mut self.vectors, b)?;
        zero.fill(0.0)?;
        a.apply(zero, image)?;
        if image.norm(Norm::Two)? > 0.0 {
            return Err(Error::not_linear(
                "the operator does not map zero to zero: it has prescribed values or a source; \
                 use `Krylov::solve_affine`",
            ));
        }
        // Only rows of the identity can be solved for apart from the rest.
        let operator =
            a.unknowns_of().filter(|operator| ensure_solvable(operator, Some(b)).is_ok());
        let components = self.components(operator, b)?;
        let report = self.solve_on(&components, system, x)?;
        components.take_constrained(b, x)?;
        Ok(report)
    }

    fn components(&mut self, operator: Option<&Operator>, b: &Vector) -> Result<Arc<Components>> {
        let kept = self.scales.as_ref().map(|scales| scales.components.clone());
        Components::of(operator, b.backend(), b.len(), kept)
    }

    fn solve_on(
        &mut self,
        components: &Arc<Components>,
        system: System,
        x: &mut Vector,
    ) -> Result<Report> {
        ensure_size(
            "the length of the solution",
            x.len(),
            "the operator's unknowns are",
            components.len(),
        )?;
        ensure_null(components, system.a)?;
        let control =
            Control { components, tolerance: self.tolerance, patience: None, monitor: &mut |_| () };
        let mut report = Report::new(self.name());
        match self.converge(system, x, control, &mut report)? {
            Ok(()) => {
                ensure_balanced(components, system.a, system.b, x, self.tolerance).map(|()| report)
            }
            Err(failure) => Err(failure.into_error(self.name(), report)),
        }
    }

    pub(super) fn name(&self) -> &'static str {
        self.method.name()
    }
}

/// The vectors that are kept, or new ones if those are not of the kind of `b`.
fn vectors_like<'v>(kept: &'v mut Option<[Vector; 3]>, b: &Vector) -> Result<&'v mut [Vector; 3]> {
    // The old vectors are freed before new ones are made.
    let zeros = || Vector::zeros(b.backend(), b.len());
    let vectors = match kept.take().filter(|vectors| is_like(&vectors[0], b)) {
        Some(vectors) => vectors,
        None => [zeros()?, zeros()?, zeros()?],
    };
    Ok(kept.insert(vectors))
}

fn is_like(kept: &Vector, b: &Vector) -> bool {
    kept.len() == b.len() && kept.backend() == b.backend()
}

impl std::fmt::Debug for Krylov<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Krylov")
            .field("method", &self.name())
            .field("tolerance", &self.tolerance)
            .field("max_iterations", &self.max_iterations)
            .finish_non_exhaustive()
    }
}
