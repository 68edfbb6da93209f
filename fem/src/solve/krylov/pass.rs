//! One run of a Krylov recurrence: what it has measured, and when it ends.

use quadrille_core::{Norm, Vector};

use super::Failure;
use crate::Result;
use crate::solve::convergence::{Correction, Scales, Tolerance};
use crate::solve::{Progress, Report};

/// No method is given up for another before this many iterations.
const LEAST_PATIENCE: usize = 30;

pub(super) struct Pass<'p> {
    pub method: &'static str,
    /// Absent where the number of iterations is fixed.
    pub goal: Option<Goal<'p>>,
    /// The iteration at which it ends in any case. Iterations count through the whole report.
    pub limit: usize,
    pub report: &'p mut Report,
    pub monitor: &'p mut dyn FnMut(&Progress),
    /// The iteration and the residual at each look.
    pub looks: Vec<(usize, f64)>,
    pub failure: Option<Failure>,
}

pub(super) struct Goal<'p> {
    pub scales: &'p mut Scales,
    pub tolerance: Tolerance,
    /// The scaled residual to reach.
    pub target: f64,
    /// The scaled residual below which the absolute tolerance is met.
    pub enough: f64,
    /// The further iterations that are worth waiting for, if another method could take over.
    pub patience: Option<f64>,
    /// The estimate of the error that is left, once the pass is over.
    pub correction: Correction,
}

/// What a method does after a look at its residual.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    Iterate,
    /// It brings x up to date, and shows its last step to [`Pass::accepts`].
    ShowStep,
    /// It brings x up to date, and returns.
    Stop,
}

impl<'p> Pass<'p> {
    pub fn counted(
        method: &'static str,
        iterations: usize,
        report: &'p mut Report,
        monitor: &'p mut dyn FnMut(&Progress),
    ) -> Self {
        Self {
            method,
            goal: None,
            limit: iterations,
            report,
            monitor,
            looks: Vec::new(),
            failure: None,
        }
    }

    /// Records the first residual, and says whether there is anything to do.
    pub fn start(&mut self, residual: f64) -> bool {
        self.record(self.report.iterations(), residual);
        if !residual.is_finite() {
            self.failure = Some(Failure::NotFinite);
        }
        self.failure.is_none() && residual > 0.0 && self.report.iterations() < self.limit
    }

    /// The weights of the residual's norm, if it has any.
    pub fn weights(&self) -> Result<Option<&Vector>> {
        self.goal.as_ref().map(|goal| goal.scales.weights()).transpose()
    }

    /// A size of the residual's entries, by which a method can divide them to keep its products in range.
    pub fn unit(&self) -> f64 {
        self.goal.as_ref().map_or(1.0, |goal| goal.scales.unit())
    }

    /// The norm of the residual [`Pass::unit`] · `r`.
    pub fn norm(&self, r: &Vector) -> Result<f64> {
        let Some(goal) = &self.goal else { return Ok(r.norm(Norm::Two)?) };
        goal.scales.norm_in_units(r)
    }

    /// Takes the residual after some more `iterations`.
    pub fn look(&mut self, iterations: usize, residual: f64) -> Next {
        let iteration = self.report.iterations() + iterations;
        if !residual.is_finite() {
            let mut last = self.report.history[self.report.history.len() - 1];
            last.iteration = iteration;
            self.report.record(last);
            self.failure = Some(Failure::Breakdown);
            return Next::Stop;
        }
        self.record(iteration, residual);
        match &mut self.goal {
            Some(goal) if residual <= goal.enough => {
                goal.correction = Correction::ZERO;
                Next::Stop
            }
            Some(goal) if residual <= goal.target => Next::ShowStep,
            _ => {
                if self.is_over() {
                    Next::Stop
                } else {
                    Next::Iterate
                }
            }
        }
    }

    /// Whether the pass ends at `x`, to which the last iteration added `length` times `step`.
    pub fn accepts(&mut self, x: &Vector, length: f64, step: &Vector) -> Result<bool> {
        let [.., before, last] = self.looks[..] else { return Ok(false) };
        let contraction = if last.0 == before.0 + 1 { last.1 / before.1 } else { 1.0 };
        // A slow method is still many steps from the answer when one of them is small.
        let steps_left = self.iterations_for_each_fold(self.looks[0]).clamp(1.0, self.limit as f64);
        let Some(goal) = &mut self.goal else { return Ok(false) };
        goal.scales.measure(x)?;
        let correction =
            goal.scales.correction(&goal.scales.components.sizes(step)?).times(length.abs());
        let correction = correction.remaining(contraction).times(steps_left);
        if correction.own <= goal.tolerance.correction() || last.1 <= f64::EPSILON * goal.target {
            goal.correction = correction;
            return Ok(true);
        }
        Ok(self.is_over())
    }

    /// How many iterations can run before the next look: half of those that the rate so far says
    /// are left, so that hardly any run past the target.
    pub fn stride(&self) -> usize {
        const LONGEST: usize = 32;
        let last = self.looks[self.looks.len() - 1];
        let allowed = self.limit - last.0;
        let Some(goal) = &self.goal else { return allowed };
        let left = self.iterations_for_each_fold(self.looks[0])
            * (last.1 / goal.target.max(goal.enough)).ln();
        ((left / 2.0) as usize).min((last.0 - self.looks[0].0) / 4).clamp(1, LONGEST).min(allowed)
    }

    /// The iterations that it has taken to divide the residual by e, since an earlier look.
    fn iterations_for_each_fold(&self, earlier: (usize, f64)) -> f64 {
        let last = self.looks[self.looks.len() - 1];
        (last.0 - earlier.0).max(1) as f64 / (earlier.1 / last.1).ln().max(0.0)
    }

    /// Whether the iterations are used up, or so many more are needed that another method is better.
    fn is_over(&mut self) -> bool {
        let last = self.looks[self.looks.len() - 1];
        let Some(goal) = &self.goal else { return last.0 >= self.limit };
        let taken = last.0 - self.looks[0].0;
        let halfway = self.looks[self.looks.partition_point(|look| 2 * (last.0 - look.0) > taken)
            - usize::from(taken > 0)];
        let left = self.iterations_for_each_fold(halfway) * (last.1 / goal.target).ln().max(1.0);
        // The residual of conjugate gradients may rise at first, so a costly change waits a while.
        let is_hopeless = |patience: f64| {
            taken >= LEAST_PATIENCE.max((patience / 20.0) as usize) && left > patience
        };
        if last.0 >= self.limit {
            self.failure = Some(Failure::Limit);
        } else if goal.patience.is_some_and(is_hopeless) {
            self.failure = Some(Failure::Stall);
        }
        self.failure.is_some()
    }

    fn record(&mut self, iteration: usize, residual: f64) {
        self.looks.push((iteration, residual));
        let unit = self.unit();
        let target = self
            .goal
            .as_ref()
            .map_or(0.0, |goal| goal.tolerance.absolute.max(unit * goal.tolerance.relative));
        let progress = Progress::new(self.method, iteration, unit * residual, target);
        self.report.record(progress);
        (self.monitor)(&progress);
    }
}
