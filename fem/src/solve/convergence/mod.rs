//! When an iteration may stop. Krylov methods and Newton's method share this rule.
//!
//! One norm over all the rows would add up numbers in unlike units, and see only the largest. So each
//! component of each field gets a scale ([`Scales`]), from the size of the solution and from how the
//! operator couples it to the others. An iterate has then converged if both of these hold:
//!
//! - Its scaled residual is below the tolerance, or is only rounding error.
//! - The last correction to each component is small beside that component.
//!
//! The second test is what makes the first safe. In a slender body, or at a high contrast, rounding alone
//! can make the residual of the right answer larger than the load, and a wrong answer looks no worse.

mod components;
mod couplings;
mod labels;
mod null_space;
mod scales;

pub(super) use components::{Components, on_all_ranks};
pub(super) use null_space::{NullSpace, ensure_balanced, ensure_null};
pub(super) use scales::Scales;

use crate::{Error, Result};

/// How much larger than the tolerance a correction may be. Where the residual is a fair measure of the
/// error, this test has passed before that one does.
const CORRECTION_FACTOR: f64 = 100.0;

/// The relative error that rounding may leave in an answer, whatever the tolerance asks for.
const ROUNDING_ERROR: f64 = 1e-6;

/// A relative error above this leaves no digit.
pub(super) const NO_DIGIT: f64 = 0.1;

/// The most that one step is believed to have reduced the error by.
const LEAST_CONTRACTION: f64 = 1e-4;

#[derive(Clone, Copy, Debug)]
pub(super) struct Tolerance {
    /// For the scaled residual, over the scaled load.
    pub relative: f64,
    /// For the plain Euclidean norm of the residual.
    pub absolute: f64,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self::relative(1e-10)
    }
}

impl Tolerance {
    pub fn relative(relative: f64) -> Self {
        Self { relative, absolute: 0.0 }
    }

    pub fn check(self) -> Result<()> {
        let Self { relative, absolute } = self;
        if (0.0..1.0).contains(&relative) && absolute >= 0.0 && relative + absolute > 0.0 {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the relative tolerance must lie between 0 and 1, or be 0 with a positive absolute one; \
             they are {relative} and {absolute}"
        )))
    }

    /// The bound on a relative correction. A residual below it also vouches for the steps that led there.
    pub fn correction(self) -> f64 {
        CORRECTION_FACTOR * self.relative
    }
}

/// The size of a correction, in the component where it is largest.
#[derive(Clone, Copy, Debug)]
pub(super) struct Correction {
    /// Over the size of that component.
    pub own: f64,
    /// Over the size that the components which it is coupled to give it, which sets its rounding error.
    pub coupled: f64,
}

impl Correction {
    pub const UNKNOWN: Self = Self { own: f64::INFINITY, coupled: f64::INFINITY };
    pub const ZERO: Self = Self { own: 0.0, coupled: 0.0 };

    /// The error that is left after this correction, if it multiplied the residual by `contraction`.
    pub fn remaining(self, contraction: f64) -> Self {
        self.times(contraction.clamp(LEAST_CONTRACTION, 1.0))
    }

    pub fn times(self, factor: f64) -> Self {
        Self { own: self.own * factor, coupled: self.coupled * factor }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Converged,
    Continue,
    /// Rounding stops the corrections at this relative size, which is too large for an answer.
    Inexact(f64),
}

/// The rule, and its memory of one solve.
pub(super) struct ConvergenceTest {
    pub tolerance: Tolerance,
    /// The smallest correction since the last one that rounding did not explain.
    least: f64,
    /// How many corrections in a row have failed to halve that.
    stalls: usize,
}

impl ConvergenceTest {
    pub fn new(tolerance: Tolerance) -> Self {
        Self { tolerance, least: f64::INFINITY, stalls: 0 }
    }

    /// Judges an iterate by its scaled `residual`, and by the `correction` that led to it.
    /// `is_rounding` says whether the residual is within its own rounding error, and is seldom asked.
    pub fn judge(
        &mut self,
        residual: f64,
        correction: Correction,
        is_rounding: impl FnOnce() -> Result<bool>,
    ) -> Result<Verdict> {
        const MOST_STALLS: usize = 3;
        let is_small = correction.own <= self.tolerance.correction();
        if residual == 0.0 || (is_small && residual <= self.tolerance.relative) {
            return Ok(Verdict::Converged);
        }
        let has_stalled = correction.own.is_finite() && correction.own >= 0.5 * self.least;
        if !(is_small || has_stalled) || !is_rounding()? {
            self.least = correction.own;
            self.stalls = 0;
            return Ok(Verdict::Continue);
        }
        self.least = self.least.min(correction.own);
        self.stalls += 1;
        Ok(if is_small || correction.coupled <= ROUNDING_ERROR.max(self.tolerance.correction()) {
            Verdict::Converged
        } else if self.stalls < MOST_STALLS {
            Verdict::Continue
        } else {
            Verdict::Inexact(correction.coupled)
        })
    }
}

/// Why [`Verdict::Inexact`] is a failure, and what would be accepted.
pub(super) fn inexact(error: f64) -> String {
    if error > NO_DIGIT {
        return "rounding leaves no digit of the answer; the problem is nearly singular, or its load is \
                lost in the rounding of a QFunction"
            .into();
    }
    let tolerance = (error / CORRECTION_FACTOR).log10().ceil() + 1.0;
    format!(
        "rounding leaves a relative error of about {error:.0e}; if that will do, set the tolerance to \
         1e{tolerance}, or else rewrite any QFunction that subtracts nearly equal numbers"
    )
}
