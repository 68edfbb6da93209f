//! Reaching a load that one attempt does not.

use quadrille_core::Vector;

use super::search::LineSearch;
use super::stability::Stability;
use super::{LoadStep, METHOD, Newton, recover};
use crate::solve::Report;
use crate::solve::choice::Change;
use crate::solve::convergence::{Tolerance, inexact};
use crate::{Error, Result};

/// How often a load step is halved before giving up.
pub(super) const MAX_CUTS: u32 = 10;

/// The same for the parts in which one load is approached.
const MAX_PART_CUTS: u32 = 7;

/// The same when a buckle is sought, which the least imperfection rounds off over a very short stretch.
const MAX_BUCKLE_CUTS: u32 = 18;

/// The tolerance on the way there.
const ROUGH: f64 = 1e-6;

pub(super) type SetLoad<'s> = &'s mut dyn FnMut(f64) -> Result<()>;

/// A walk from 0 to 1 whose steps halve when they fail, and grow back after two that succeed. It counts in
/// the shortest step, so that the steps add up exactly.
struct Walk {
    full: u64,
    longest: u64,
    reached: u64,
    stride: u64,
}

impl Walk {
    fn new(steps: usize, cuts: u32) -> Self {
        let longest = 1 << cuts;
        Self { full: steps as u64 * longest, longest, reached: 0, stride: longest }
    }

    fn reached(&self) -> f64 {
        self.reached as f64 / self.full as f64
    }

    fn next(&self) -> Option<f64> {
        (self.reached < self.full).then(|| (self.reached + self.stride) as f64 / self.full as f64)
    }

    fn advance(&mut self) {
        self.reached += self.stride;
        if self.stride < self.longest && self.reached.is_multiple_of(2 * self.stride) {
            self.stride *= 2;
        }
    }

    fn is_shortest(&self) -> bool {
        self.stride == 1
    }

    fn cut(&mut self) {
        self.stride /= 2;
    }
}

impl Newton<'_> {
    pub(super) fn step_through_loads(
        &mut self,
        steps: usize,
        set_load: SetLoad,
    ) -> Result<Vec<LoadStep>> {
        let mut walk = Walk::new(steps, MAX_CUTS);
        let mut history = Vec::new();
        while let Some(load) = walk.next() {
            set_load(load)?;
            let outcome = if walk.is_shortest() {
                self.solve_persistently(load)
            } else {
                self.solve_once(load)
            };
            let outcome = match recover(outcome)? {
                // No load, however small, moves a body that nothing holds, unless it closes a gap.
                Err(Error::Singular) if history.is_empty() => {
                    self.solve_persistently(load).map(Ok)?
                }
                outcome => outcome,
            };
            match outcome {
                Ok(()) => {
                    history.push(self.accept()?);
                    walk.advance();
                }
                Err(error) if self.is_inexact => return Err(error),
                Err(cause) if walk.is_shortest() => {
                    return Err(Error::load_limit(walk.reached(), cause.into()));
                }
                Err(_) => walk.cut(),
            }
        }
        Ok(history)
    }

    /// Starts the record of a new load, and returns the state to go back to.
    pub(super) fn begin(&mut self, load: f64) -> Result<Vector> {
        self.equation.load = load;
        self.report = Report::new(METHOD);
        self.iterations = 0;
        self.forgiven = 0;
        self.stability = Stability::default();
        self.is_inexact = false;
        self.refusal = None;
        Ok(self.u.read()?.try_clone()?)
    }

    /// One attempt, which must not lose a stability that it started with. On an error, u is as it was.
    fn solve_once(&mut self, load: f64) -> Result<()> {
        let start = self.begin(load)?;
        let outcome =
            self.attempt_from(&start, LineSearch::Full).and_then(|()| self.ensure_stable());
        outcome.or_else(|error| self.give_up(&start, error))
    }

    /// Every kind of attempt in turn. On an error, u is as it was.
    pub(super) fn solve_persistently(&mut self, load: f64) -> Result<()> {
        let start = self.begin(load)?;
        self.try_everything(&start).or_else(|error| self.give_up(&start, error))
    }

    pub(super) fn give_up<T>(&mut self, start: &Vector, error: Error) -> Result<T> {
        self.equation.offset = None;
        self.u.write()?.copy_from(start)?;
        Err(error)
    }

    fn try_everything(&mut self, start: &Vector) -> Result<()> {
        let first = recover(self.attempt_from(start, LineSearch::Damped))?;
        if first.is_ok() && recover(self.ensure_stable())?.is_ok() {
            return Ok(());
        }
        let first = match first {
            Ok(()) => Ok(self.u.read()?.try_clone()?),
            Err(Error::NotConverged { method: METHOD, .. }) if self.is_load_lost()? => {
                let residual = self.scales.norm(&self.r)?;
                let is_at_rest = self.settles_at_rest(residual)?;
                return if is_at_rest { self.conclude() } else { Err(self.failure(inexact(1.0))) };
            }
            Err(error) => Err(self.diagnosed(start, error)?),
        };
        let mut reached = 0.0;
        if !self.is_exhausted() {
            // A part of the load cannot help where the Jacobian at the start is at fault.
            if self.stability.is_begun() {
                let cuts = if first.is_ok() { MAX_BUCKLE_CUTS } else { MAX_PART_CUTS };
                reached = self.approach(start, cuts)?;
            }
            if reached == 1.0 || recover(self.descend_from(start))?.is_ok() {
                return Ok(());
            }
        }
        match first {
            Ok(found) => {
                self.restore(&found)?;
                self.forgiven = self.iterations;
                self.attempt(None, LineSearch::Full, self.problem.tolerance)?;
                if self.stability.is_lost() {
                    self.report.solver += ", at an unstable state";
                }
                Ok(())
            }
            Err(Error::NotConverged { method: METHOD, cause, report, .. }) if reached > 0.0 => Err(report.into_error(
                METHOD,
                format!(
                    "{cause}. In parts it got {:.0}% of the way, so the load may be more than the problem \
                     can bear; `Newton::arc_length` follows a path past such a limit",
                    (100.0 * reached).floor()
                ),
            )),
            Err(error) => Err(error),
        }
    }

    /// An attempt from `start`, to the caller's prescribed values and tolerance.
    fn attempt_from(&mut self, start: &Vector, search: LineSearch) -> Result<()> {
        self.restore(start)?;
        let target = self.equation.target(&*self.u.read()?)?;
        self.attempt(target.as_ref(), search, self.problem.tolerance)
    }

    /// An attempt downhill. It passes singular Jacobians on the way, but must not end at one, since that
    /// state would be one of many.
    fn descend_from(&mut self, start: &Vector) -> Result<()> {
        self.forgiven = self.iterations;
        self.attempt_from(start, LineSearch::Downhill)?;
        self.correct(0.5, Change::Any)
    }

    /// Gives back the error of a first attempt if another attempt might escape it, and otherwise fails with
    /// the true cause.
    fn diagnosed(&mut self, start: &Vector, error: Error) -> Result<Error> {
        let is_stuck =
            !self.is_inexact && matches!(error, Error::NotConverged { method: METHOD, .. });
        let mismatch = if is_stuck { recover(self.jacobian_error())?.ok().flatten() } else { None };
        self.u.write()?.copy_from(start)?;
        self.equation.impose(&mut *self.u.write()?)?;
        recover(self.ensure_balanced())?.ok();
        let Some(mismatch) = mismatch else {
            return if self.is_inexact { Err(error) } else { Ok(error) };
        };
        let advice = match self.is_jacobian_given {
            true => {
                "correct the one given to `Newton::jacobian`, or leave that out to have it derived"
            }
            false => {
                "check any derivative that was written by hand, and any law that jumps or reads u as a passive field"
            }
        };
        Err(self.failure(format!(
            "the Jacobian differs from differences of the residual by {:.0}%; {advice}",
            100.0 * mismatch
        )))
    }

    /// Removes the first residual, and moves the fixed entries, a part at a time (Newton's homotopy). From
    /// rest that is the same as raising every load, but no state is committed. Gives how far it got.
    fn approach(&mut self, start: &Vector, cuts: u32) -> Result<f64> {
        self.restore(start)?;
        let origin = self.u.read()?.try_clone()?;
        let mut target = self.equation.target(&origin)?;
        let is_sound = |newton: &mut Self| -> Result<bool> {
            let size =
                newton.evaluate().and_then(|()| Ok(newton.r.norm(quadrille_core::Norm::Max)?));
            Ok(recover(size)?.is_ok_and(f64::is_finite))
        };
        if !is_sound(self)? {
            target = None;
            self.equation.impose(&mut *self.u.write()?)?;
            if !is_sound(self)? {
                return Ok(0.0);
            }
        }
        let first = self.r.try_clone()?;
        let mut last = self.u.read()?.try_clone()?;
        let mut walk = Walk::new(2, cuts);
        while let Some(part) = walk.next() {
            self.restore(&last)?;
            let outcome = if part == 1.0 {
                self.equation.offset = None;
                self.attempt_from(&last, LineSearch::Full)
            } else {
                self.equation.offset.insert(first.try_clone()?).scale(1.0 - part)?;
                let mut step = target.as_ref().map(Vector::try_clone).transpose()?;
                step.as_mut().map(|step| step.axpby(1.0 - part, &origin, part)).transpose()?;
                let tolerance = Tolerance::relative(ROUGH.max(self.problem.tolerance.relative));
                self.attempt(step.as_ref(), LineSearch::Full, tolerance)
            };
            if recover(outcome.and_then(|()| self.ensure_stable()))?.is_ok() {
                last.copy_from(&*self.u.read()?)?;
                self.forgiven = self.iterations;
                walk.advance();
            } else if walk.is_shortest() || self.is_exhausted() {
                break;
            } else {
                walk.cut();
            }
        }
        self.equation.offset = None;
        Ok(walk.reached())
    }
}
