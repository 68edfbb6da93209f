//! How far each step goes.
//!
//! The residual is a poor guide to a single step. A slender body's best steps raise it a millionfold,
//! through stresses that the next step easily removes, and so do those that cross a yield surface or close a
//! gap. So full steps go on while either the residual or the correction keeps reaching new lows. Only when
//! neither does are they taken back, and damped from the best iterate on (a watchdog).

use quadrille_core::Vector;

use super::iteration::Assessment;
use super::{Newton, recover};
use crate::solve::choice::{Change, LinearProblem};
use crate::solve::convergence::Tolerance;
use crate::{Error, Result};

/// The least share of a correction that is tried.
const SHORTEST: f64 = 1e-9;

/// The full steps in a row that may reach no new low.
const MAX_STRIKES: usize = 4;

/// The full steps in a row that may leave the residual above its lowest. After a wild overshoot the
/// corrections of a steep law do shrink, but only by a fixed factor each.
const MAX_DETOUR: usize = 25;

/// The damped steps in a row that may each leave nine tenths of the residual.
const MAX_SLOW_STEPS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LineSearch {
    /// Full steps, and a failure when they lead nowhere.
    Full,
    /// Full steps, and damped ones when they lead nowhere.
    Damped,
    /// To the least energy along a direction that leads downhill.
    Downhill,
}

/// The greatest value in each component of a correction, and what the step multiplied the residual by.
/// It is absent after a step back.
pub(super) type Step = Option<(Vec<f64>, f64)>;

/// An iterate to search from.
struct Origin {
    u: Vector,
    direction: Vector,
    /// The weights there, which keep the norm the same along the way.
    weights: Vector,
    residual: f64,
}

pub(super) struct Watchdog {
    search: LineSearch,
    /// The iterate with the lowest residual.
    best: Option<Origin>,
    /// The smallest correction since then.
    least: Vec<f64>,
    strikes: usize,
    /// The steps since the best iterate.
    detour: usize,
    is_damping: bool,
    slow_steps: usize,
}

impl Watchdog {
    pub fn new(search: LineSearch) -> Self {
        Self {
            search,
            best: None,
            least: Vec::new(),
            strikes: 0,
            detour: 0,
            is_damping: false,
            slow_steps: 0,
        }
    }

    /// Moves on from the present iterate, where the linear solve has had this outcome.
    pub fn step(
        &mut self,
        newton: &mut Newton,
        assessment: &Assessment,
        solved: Result<()>,
    ) -> Result<Step> {
        let sizes = solved.and_then(|()| newton.equation.components.sizes(&newton.direction));
        let is_lowest = match &self.best {
            Some(best) if !self.is_damping => newton.norm_from(best)? < 0.9 * best.residual,
            _ => true,
        };
        let sizes = match sizes {
            Ok(sizes) => sizes,
            Err(error) if self.best.is_none() || self.is_damping => return Err(error),
            Err(_) => return self.step_back(newton),
        };
        let size = |sizes: &[f64]| newton.scales.correction(sizes).coupled;
        if is_lowest || size(&sizes) < 0.7 * size(&self.least) {
            self.least.clone_from(&sizes);
            self.strikes = 0;
        } else {
            self.strikes += 1;
        }
        self.detour = if is_lowest { 0 } else { self.detour + 1 };
        if self.strikes >= MAX_STRIKES || self.detour > MAX_DETOUR {
            return self.step_back(newton);
        }
        let origin = newton.origin(assessment.residual)?;
        let contraction = if self.is_damping {
            self.damp(newton, &origin, 0)?
        } else {
            match newton.search(&origin, 0, |_, norm| norm.is_finite())? {
                Ok(contraction) => contraction,
                Err(error) if is_lowest => return Err(error),
                Err(_) => return self.step_back(newton),
            }
        };
        if is_lowest {
            self.best = Some(origin);
        }
        Ok(Some((sizes, contraction)))
    }

    fn step_back(&mut self, newton: &mut Newton) -> Result<Step> {
        let best = self.best.take().filter(|_| self.search == LineSearch::Damped);
        let best = best.ok_or_else(|| newton.no_progress())?;
        self.is_damping = true;
        self.damp(newton, &best, 1).map(|_| None)
    }

    /// Takes the longest step that meets Armijo's condition, after at least `cuts` halvings.
    fn damp(&mut self, newton: &mut Newton, origin: &Origin, cuts: i32) -> Result<f64> {
        // No step can be relied on to lower a residual that is only rounding error.
        let is_rounding =
            cuts == 0 && self.slow_steps > 0 && newton.is_rounding(origin.residual)?;
        let lowers =
            |length: f64, norm: f64| is_rounding || norm <= (1.0 - 1e-4 * length) * origin.residual;
        let contraction = newton.search(origin, cuts, lowers)??;
        self.slow_steps =
            if newton.norm_from(origin)? > 0.9 * origin.residual { self.slow_steps + 1 } else { 0 };
        if self.slow_steps > MAX_SLOW_STEPS { Err(newton.no_progress()) } else { Ok(contraction) }
    }
}

impl Newton<'_> {
    fn no_progress(&self) -> Error {
        self.failure(match &self.refusal {
            Some(refusal) => format!("no step gets nearer, since {refusal}"),
            None => "no step gets nearer; try a first guess that is more like the answer".into(),
        })
    }

    fn origin(&self, residual: f64) -> Result<Origin> {
        Ok(Origin {
            u: self.u.read()?.try_clone()?,
            direction: self.direction.try_clone()?,
            weights: self.scales.weights()?.try_clone()?,
            residual,
        })
    }

    fn norm_from(&self, origin: &Origin) -> Result<f64> {
        self.equation.components.weighted_norm(&origin.weights, &1.0, &self.r)
    }

    /// Sets u = `from` + `length` · `direction`, and brings r up to date.
    fn move_to(&mut self, from: &Vector, length: f64, direction: &Vector) -> Result<()> {
        let mut u = self.u.write()?;
        u.copy_from(from)?;
        u.axpy(length, direction)?;
        drop(u);
        self.evaluate()
    }

    /// Takes the longest step, after at least `least_cuts` halvings, whose length and residual `accept`
    /// allows. Gives what a full step multiplied the residual by, and 1 for a shorter one.
    fn search(
        &mut self,
        origin: &Origin,
        least_cuts: i32,
        accept: impl Fn(f64, f64) -> bool,
    ) -> Result<Result<f64>> {
        let mut length = 0.5_f64.powi(least_cuts);
        let mut refusal = None;
        while length >= SHORTEST {
            let moved = self.move_to(&origin.u, length, &origin.direction);
            let outcome = recover(moved.and_then(|()| self.norm_from(origin)))?;
            let was_refused = refusal.take().is_some();
            match outcome {
                // The first state that is allowed may lie right beside a pole, so it is backed away from.
                Ok(_) if was_refused => length *= 0.75,
                Ok(norm) if accept(length, norm) => {
                    return Ok(Ok(if length == 1.0 { norm / origin.residual } else { 1.0 }));
                }
                Ok(_) => length *= 0.5,
                Err(error) => {
                    self.refusal = Some(error.to_string());
                    refusal = Some(error);
                    length *= 0.5;
                }
            }
        }
        Ok(Err(refusal.unwrap_or_else(|| self.no_progress())))
    }

    /// Steps along the Newton direction of the Jacobian with its negative pivots turned over, to about where
    /// the energy stops falling. The energy is not known, but its slope is the direction times −r.
    ///
    /// Where the Jacobian is singular, as before a gap has closed, the direction is a rigid motion of no
    /// particular length. So the search covers many orders of magnitude, either way.
    pub(super) fn step_downhill(&mut self) -> Result<Step> {
        const TRIALS: usize = 100;
        let components = self.equation.components.clone();
        let task = LinearProblem {
            a: &self.jacobian,
            components: &components,
            b: &self.r,
            tolerance: Tolerance::default(),
            change: Change::Any,
            monitor: &mut self.problem.monitor,
            is_inner: true,
        };
        let is_definite = self.problem.linear.descend(task, &mut self.direction)?;
        self.note_stability(Some(is_definite.ok_or_else(|| self.no_progress())?))?;
        components.clear(&mut self.direction)?;
        components
            .null_space
            .as_ref()
            .map(|null_space| null_space.remove(&mut self.direction))
            .transpose()?;
        let sizes = components.sizes(&self.direction)?;
        let first = self.direction.dot(&self.r)?;
        self.direction.scale(first.signum())?;
        let from = self.u.read()?.try_clone()?;
        let direction = self.direction.try_clone()?;
        // So near the answer the slope may be rounding alone, and a full step is right.
        let is_near = self.scales.correction(&sizes).own < 1e-6;

        let mut bracket = [0.0, f64::INFINITY];
        let mut length = 1.0;
        let mut factor = 2.0;
        for _ in 0..TRIALS {
            let moved = self.move_to(&from, length, &direction);
            let slope =
                recover(moved.and_then(|()| Ok(direction.dot(&self.r)?)))?.unwrap_or(f64::NAN);
            if slope.abs() <= 0.5 * first.abs() || (is_near && slope.is_finite()) {
                return Ok(Some((sizes.iter().map(|size| size * length.max(1.0)).collect(), 1.0)));
            }
            bracket[usize::from(slope.is_nan() || slope < 0.0)] = length;
            length = match bracket {
                [low, f64::INFINITY] => low * factor,
                [0.0, high] => high / factor,
                [low, high] if high > 4.0 * low => (low * high).sqrt(),
                [low, high] => 0.5 * (low + high),
            };
            factor *= 1.5;
            if !(1e-40..1e40).contains(&length) {
                break;
            }
        }
        Err(self.no_progress())
    }
}
