//! The settings that Krylov methods share, and when they stop.

use quadrille_core::Vector;

use super::cg::Cg;
use super::gmres::Gmres;
use super::{LinearOperator, Progress, Report, inner};
use crate::{Error, Result};

pub(super) const TOLERANCE: f64 = 1e-10;
pub(super) const MAX_ITERATIONS: usize = 10_000;

/// A Krylov method for A x = b. It keeps its vectors and kernels from one solve to the next.
///
/// A solve starts from the `x` that it is given, and ends when |b − A x| ≤ max(relative |b|,
/// absolute) by the method's own recurrence. Not getting there is [`Error::NotConverged`].
#[must_use]
pub struct Krylov<'a> {
    method: Method,
    pub(super) relative: f64,
    absolute: f64,
    max_iterations: usize,
    monitor: Option<Monitor<'a>>,
}

pub(super) type Monitor<'a> = Box<dyn FnMut(&Progress) + Send + 'a>;

enum Method {
    Cg(Option<Box<Cg>>),
    Gmres(Gmres),
}

/// An operator, a preconditioner if there is one, and a right-hand side.
#[derive(Clone, Copy)]
pub(super) struct System<'a> {
    pub(super) a: &'a dyn LinearOperator,
    pub(super) m: Option<&'a dyn LinearOperator>,
    pub(super) b: &'a Vector,
    /// The number of iterations, if it is fixed and the tolerance plays no part.
    count: Option<usize>,
}

impl System<'_> {
    /// Refuses an operator with a constant term, on which a recurrence would converge to nonsense.
    pub(super) fn check(&self, [zero, image]: [&mut Vector; 2]) -> Result<()> {
        if self.count.is_some() {
            return Ok(());
        }
        zero.fill(0.0)?;
        self.a.apply(zero, image)?;
        if inner::norm(image)? > 0.0 {
            return Err(Error::invalid(
                "the operator does not map zero to zero: it has prescribed values or a source; \
                 use `Krylov::solve_affine`",
            ));
        }
        Ok(())
    }

    /// r = b − A x
    pub(super) fn residual(&self, x: &Vector, r: &mut Vector) -> Result<()> {
        self.a.apply(x, r)?;
        Ok(r.axpby(1.0, self.b, -1.0)?)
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
        Self::new(Method::Gmres(Gmres::new(restart)))
    }

    fn new(method: Method) -> Self {
        Self {
            method,
            relative: TOLERANCE,
            absolute: 0.0,
            max_iterations: MAX_ITERATIONS,
            monitor: None,
        }
    }

    /// Sets the tolerance relative to |b|, which is 1e-10 by default.
    pub fn tolerance(mut self, relative: f64) -> Self {
        self.relative = relative;
        self
    }

    /// Sets a residual that is small enough whatever |b| is; 0 by default.
    pub fn absolute_tolerance(mut self, absolute: f64) -> Self {
        self.absolute = absolute;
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
        self.run(System { a, m: Some(m), b, count: None }, x)
    }

    /// Solves A x = b with no preconditioner.
    pub fn solve_plain(
        &mut self,
        a: &dyn LinearOperator,
        b: &Vector,
        x: &mut Vector,
    ) -> Result<Report> {
        self.run(System { a, m: None, b, count: None }, x)
    }

    /// Takes exactly `iterations` steps, whatever the tolerance: for an inner solve, or a benchmark.
    /// Only GMRES ends early, and only at an exact solution.
    pub fn iterate(
        &mut self,
        a: &dyn LinearOperator,
        m: Option<&dyn LinearOperator>,
        b: &Vector,
        x: &mut Vector,
        iterations: usize,
    ) -> Result<Report> {
        self.run(System { a, m, b, count: Some(iterations) }, x)
    }

    fn run(&mut self, system: System, x: &mut Vector) -> Result<Report> {
        let count = system.count;
        check_tolerances(self.relative, self.absolute)?;
        let size = inner::norm(system.b)?;
        if !size.is_finite() {
            return Err(Error::invalid(format!("the right-hand side has the norm {size}")));
        }
        if size == 0.0 {
            x.fill(0.0)?;
        }
        let (method, remedy) = match self.method {
            Method::Cg(_) => {
                ("conjugate gradients", "allow more iterations or precondition better")
            }
            Method::Gmres(_) => {
                ("GMRES", "allow more iterations, restart less often or precondition better")
            }
        };
        let mut watch = Watch {
            method,
            remedy,
            target: if count.is_some() { 0.0 } else { self.absolute.max(self.relative * size) },
            limit: count.unwrap_or(self.max_iterations),
            must_converge: count.is_none(),
            monitor: self.monitor.as_mut(),
            report: Report::default(),
        };
        match &mut self.method {
            Method::Cg(slot) => {
                // The old vectors are freed before new ones are made.
                let kept = slot.take().filter(|cg| cg.suits(system.b));
                let cg = kept.map_or_else(|| Cg::new(system.b).map(Box::new), Ok)?;
                slot.insert(cg).solve(system, x, &mut watch)?;
            }
            Method::Gmres(gmres) => gmres.solve(system, x, &mut watch)?,
        }
        Ok(watch.report)
    }
}

pub(super) fn check_tolerances(relative: f64, absolute: f64) -> Result<()> {
    if (0.0..1.0).contains(&relative) && absolute >= 0.0 && relative + absolute > 0.0 {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the relative tolerance must lie between 0 and 1, or be 0 with a positive absolute one; \
         they are {relative} and {absolute}"
    )))
}

/// Whether `kept` can stand in for a new vector of the kind of `b`.
pub(super) fn is_like(kept: &Vector, b: &Vector) -> bool {
    kept.len() == b.len() && kept.backend() == b.backend()
}

/// Records the residuals of one solve, and decides when it ends.
pub(super) struct Watch<'w, 'a> {
    method: &'static str,
    /// What to try if the iterations run out.
    remedy: &'static str,
    target: f64,
    limit: usize,
    must_converge: bool,
    monitor: Option<&'w mut Monitor<'a>>,
    report: Report,
}

impl Watch<'_, '_> {
    /// Whether the solve is over. `suspect` says what a residual that is not finite points to.
    pub(super) fn is_done(
        &mut self,
        iteration: usize,
        residual: f64,
        suspect: &str,
    ) -> Result<bool> {
        let progress = Progress { iteration, residual, target: self.target };
        self.report.history.push(progress);
        if let Some(monitor) = &mut self.monitor {
            monitor(&progress);
        }
        let cause = if !residual.is_finite() {
            suspect
        } else if residual <= self.target {
            return Ok(true);
        } else if iteration < self.limit || !self.must_converge {
            return Ok(iteration >= self.limit);
        } else {
            &format!(
                "{}, and check that enough is fixed and that the operator's terms cover the mesh",
                self.remedy
            )
        };
        Err(std::mem::take(&mut self.report).into_error(self.method, cause))
    }

    /// How many iterations can run before the next look: half of those that the rate so far says
    /// are left, so that hardly any run past the target.
    pub(super) fn stride(&self) -> usize {
        const LONGEST: usize = 32;
        let [first, last] = [0, self.report.history.len() - 1].map(|at| self.report.history[at]);
        let allowed = self.limit - last.iteration;
        if !self.must_converge {
            return allowed;
        }
        let gained = (first.residual / last.residual).ln().max(0.0);
        let left = last.iteration as f64 * (last.residual / self.target).ln() / gained;
        ((left / 2.0) as usize).min(last.iteration / 4).clamp(1, LONGEST).min(allowed)
    }
}

impl std::fmt::Debug for Krylov<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Krylov")
            .field("relative", &self.relative)
            .field("absolute", &self.absolute)
            .field("max_iterations", &self.max_iterations)
            .finish_non_exhaustive()
    }
}
