//! What a solve did, and why one failed.

/// The size of the residual after some iterations.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The number of iterations so far.
    pub iteration: usize,
    /// The Euclidean norm of the residual.
    pub residual: f64,
    /// The norm at which the solve stops.
    pub target: f64,
}

/// The history of one solve.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Every residual that was measured, from the first guess's to the last.
    pub history: Vec<Progress>,
}

impl Report {
    /// The number of iterations.
    pub fn iterations(&self) -> usize {
        self.history.last().map_or(0, |last| last.iteration)
    }

    /// The norm of the last residual.
    pub fn residual(&self) -> f64 {
        self.history.last().map_or(0.0, |last| last.residual)
    }

    /// The error of a solve that ends here, short of its target.
    pub(super) fn into_error(self, method: &'static str, cause: impl Into<String>) -> crate::Error {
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
