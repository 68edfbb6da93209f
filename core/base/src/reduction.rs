//! Combining many values into one.

/// How values are combined over points. The order must depend on the number of points alone, not on
/// timing or on the number of threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// Their sum.
    Sum,
    /// The greatest, or NaN if there is one among them.
    Max,
}

impl Reduction {
    /// The result for no points.
    pub fn identity(self) -> f64 {
        match self {
            Self::Sum => 0.0,
            Self::Max => f64::NEG_INFINITY,
        }
    }

    /// The result for two values.
    pub fn combine(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Sum => a + b,
            Self::Max if a > b || a.is_nan() => a,
            Self::Max => b,
        }
    }
}
