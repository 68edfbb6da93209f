//! What a solve did, and why one failed.

/// The size of the residual after some iterations.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The iteration's name.
    pub method: &'static str,
    /// The number of iterations so far.
    pub iteration: usize,
    /// The norm of the residual, with each field and component brought to one scale. For a single field
    /// with no penalty it is the Euclidean norm.
    pub residual: f64,
    /// The norm that the tolerance asks for. A solve ends above it only where rounding hides the rest.
    pub target: f64,
}

impl Progress {
    #[doc(hidden)]
    pub fn new(method: &'static str, iteration: usize, residual: f64, target: f64) -> Self {
        Self { method, iteration, residual, target }
    }
}

impl std::fmt::Display for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { method, iteration, residual, target } = self;
        write!(f, "{method}, iteration {iteration}: residual {residual:.2e} of {target:.2e}")
    }
}

/// The history of one solve.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Every residual that was measured, from the first guess's to the last.
    pub history: Vec<Progress>,
    /// What solved the problem, and what it took over from, in words.
    pub solver: String,
}

impl Report {
    /// The report of a solve by `solver` that has not begun.
    #[doc(hidden)]
    pub fn new(solver: &str) -> Self {
        Self { history: Vec::new(), solver: solver.into() }
    }
    /// The number of iterations.
    pub fn iterations(&self) -> usize {
        self.history.last().map_or(0, |last| last.iteration)
    }

    /// The norm of the last residual.
    pub fn residual(&self) -> f64 {
        self.history.last().map_or(0.0, |last| last.residual)
    }

    /// Adds a measurement, in place of any earlier one after as many iterations.
    #[doc(hidden)]
    pub fn record(&mut self, progress: Progress) {
        self.history.pop_if(|last| last.iteration == progress.iteration);
        self.history.push(progress);
    }

    /// The error of a solve that ends here, short of its target.
    #[doc(hidden)]
    pub fn into_error(self, method: &'static str, cause: impl Into<String>) -> crate::Error {
        crate::Error::NotConverged { method, cause: cause.into(), report: self }
    }
}

impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Some(first), Some(last)) = (self.history.first(), self.history.last()) else {
            return f.write_str("no residual was measured");
        };
        write!(
            f,
            "{} iteration{} took the residual from {:.2e} to {:.2e}, against a target of {:.2e}",
            last.iteration,
            if last.iteration == 1 { "" } else { "s" },
            first.residual,
            last.residual,
            last.target
        )
    }
}
