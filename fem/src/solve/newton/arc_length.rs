//! Following the path of (u, t) past points where the load t must fall (Riks's method).
//!
//! Each step goes along the tangent, and is corrected in the plane across it. Lengths are measured with
//! each component of u over its own size, so that units play no part.

use quadrille_core::Vector;

use super::continuation::{MAX_CUTS, SetLoad};
use super::iteration::Assessment;
use super::search::LineSearch;
use super::{LoadStep, Newton, recover};
use crate::solve::choice::Change;
use crate::{Error, Result};

/// The change of t over which the residual's slope is taken. It is exact for a load in proportion to t.
const NUDGE: f64 = 1e-4;

/// The tolerance of the linear solves for a tangent.
const TANGENT_TOLERANCE: f64 = 1e-6;

/// The corrections that one step may take.
const MAX_CORRECTIONS: usize = 12;

/// The cosine of the widest angle that a step may make with its tangent. It keeps a step from jumping to
/// another part of the path.
const STRAIGHT: f64 = 0.97;

/// The path may be this many times as long as the steps that were asked for.
const MAX_DETOUR: usize = 200;

/// A change of u and of t.
struct Increment {
    u: Vector,
    load: f64,
}

/// The inner product of increments.
struct Metric {
    /// The largest size that each component has had, or that its first tangent predicts.
    sizes: Vec<f64>,
    /// What makes that first tangent as long in u as in t.
    factor: f64,
    /// The length of a step that has not been cut.
    longest: f64,
}

impl Newton<'_> {
    pub(super) fn follow_path(&mut self, steps: usize, set_load: SetLoad) -> Result<Vec<LoadStep>> {
        set_load(0.0)?;
        self.solve_persistently(0.0)?;
        let mut history: Vec<LoadStep> = Vec::new();
        let mut last: Option<Increment> = None;
        let longest = std::f64::consts::SQRT_2 / steps as f64;
        let mut metric =
            Metric { sizes: vec![0.0; self.equation.components.count()], factor: 0.0, longest };
        let mut length = longest;
        while history.len() < MAX_DETOUR * steps {
            let load = self.equation.load;
            let start = self.begin(load)?;
            let limit = |cause: Error| {
                if greatest_load(&history) > load {
                    never_reached(&history)
                } else {
                    Error::load_limit(load, cause.into())
                }
            };
            let tangent = self.tangent(set_load, &mut metric, last.as_ref());
            let tangent =
                recover(tangent.or_else(|error| self.give_up(&start, error)))?.map_err(limit)?;
            let step = loop {
                self.begin(load)?;
                let step = self.step_along(set_load, &metric, &start, &tangent, length);
                match recover(step.or_else(|error| self.give_up(&start, error)))? {
                    Ok(step) => break step,
                    Err(cause) if length < longest / f64::from(1 << MAX_CUTS) => {
                        return Err(limit(cause));
                    }
                    Err(_) => length /= 2.0,
                }
                self.equation.load = load;
            };
            if self.iterations <= MAX_CORRECTIONS / 2 {
                length = longest.min(1.5 * length);
            }
            history.push(self.accept()?);
            if self.equation.load == 1.0 {
                return Ok(history);
            }
            last = Some(step);
        }
        Err(never_reached(&history))
    }

    /// Sets t, and brings the fixed entries and r up to date.
    fn load_to(&mut self, set_load: SetLoad, load: f64) -> Result<()> {
        set_load(load)?;
        self.equation.load = load;
        self.equation.impose(&mut *self.u.write()?)?;
        self.evaluate()
    }

    /// du/dt in the free entries at the present state, where it leaves r.
    fn rate(&mut self, set_load: SetLoad, change: Change) -> Result<Vector> {
        let load = self.equation.load;
        self.load_to(set_load, load + NUDGE)?;
        let ahead = self.r.try_clone()?;
        self.load_to(set_load, load)?;
        let residual = self.r.try_clone()?;
        self.r.axpby(NUDGE.recip(), &ahead, -NUDGE.recip())?;
        self.correct(TANGENT_TOLERANCE, change)?;
        self.r = residual;
        Ok(self.direction.try_clone()?)
    }

    /// The unit tangent of the path, which goes on the way that the `last` step went.
    fn tangent(
        &mut self,
        set_load: SetLoad,
        metric: &mut Metric,
        last: Option<&Increment>,
    ) -> Result<Increment> {
        let mut tangent = Increment { u: self.rate(set_load, Change::Any)?, load: 1.0 };
        self.rescale()?;
        if last.is_none() {
            self.scales.measure(&tangent.u)?;
        }
        for (size, reach) in metric.sizes.iter_mut().zip(&self.scales.reach) {
            *size = size.max(*reach);
        }
        if last.is_none() {
            metric.factor = 1.0;
            let squares = self.inner(metric, &tangent, &tangent)? - 1.0;
            metric.factor = if squares > 0.0 { squares.recip() } else { 1.0 };
        }
        let sign = last
            .map(|last| self.inner(metric, last, &tangent))
            .transpose()?
            .map_or(1.0, f64::signum);
        let factor = sign / self.inner(metric, &tangent, &tangent)?.sqrt();
        tangent.u.scale(factor)?;
        tangent.load *= factor;
        Ok(tangent)
    }

    fn inner(&self, metric: &Metric, a: &Increment, b: &Increment) -> Result<f64> {
        let weight = |&size: &f64| if size > 0.0 { metric.factor / size / size } else { 0.0 };
        let mut weighted = a.u.try_clone()?;
        self.equation
            .components
            .rescale(&Vec::from_iter(metric.sizes.iter().map(weight)), &mut weighted)?;
        Ok(weighted.dot(&b.u)? + a.load * b.load)
    }

    /// One step of this `length` from `start`, or to t = 1 if that comes first.
    fn step_along(
        &mut self,
        set_load: SetLoad,
        metric: &Metric,
        start: &Vector,
        tangent: &Increment,
        length: f64,
    ) -> Result<Increment> {
        let first_load = self.equation.load;
        self.u.write()?.axpy(length, &tangent.u)?;
        self.load_to(set_load, first_load + length * tangent.load)?;
        let mut assessment = Assessment::new(self.problem.tolerance);
        while !self.assess(&mut assessment)? {
            if self.iterations > MAX_CORRECTIONS {
                return Err(self.failure("the corrections do not lead back to the path"));
            }
            let rate = Increment { u: self.rate(set_load, assessment.change())?, load: 1.0 };
            self.correct(assessment.forcing().min(TANGENT_TOLERANCE), Change::Slight)?;
            let correction = Increment { u: self.direction.try_clone()?, load: 0.0 };
            let shift =
                -self.inner(metric, tangent, &correction)? / self.inner(metric, tangent, &rate)?;
            self.direction.axpy(shift, &rate.u)?;
            self.u.write()?.axpy(1.0, &self.direction)?;
            self.load_to(set_load, self.equation.load + shift)?;
            let contraction = self.scales.norm(&self.r)? / assessment.residual;
            assessment.last_step =
                Some((self.equation.components.sizes(&self.direction)?, contraction));
        }
        let mut step =
            Increment { u: self.u.read()?.try_clone()?, load: self.equation.load - first_load };
        step.u.axpy(-1.0, start)?;
        // A path may have a corner, as where a material yields, and a short step must be let round it.
        if length > metric.longest / 32.0
            && length < STRAIGHT * self.inner(metric, &step, &step)?.sqrt()
        {
            return Err(self.failure("the path turns too sharply"));
        }
        if self.equation.load < 1.0 {
            return self.conclude().map(|()| step);
        }
        self.u.write()?.axpy((1.0 - self.equation.load) / step.load, &step.u)?;
        self.load_to(set_load, 1.0)?;
        self.attempt(None, LineSearch::Full, self.problem.tolerance).map(|()| step)
    }
}

fn greatest_load(history: &[LoadStep]) -> f64 {
    history.iter().map(|step| step.load).fold(0.0, f64::max)
}

/// The error for a path that turns back for good, or levels off.
fn never_reached(history: &[LoadStep]) -> Error {
    let cause = format!("the path rose no higher in {} steps", history.len());
    Error::load_limit(greatest_load(history), Error::invalid(cause).into())
}
