//! What an operator will do, for people and for tools.

use std::fmt;

use quadrille_base::Result;

use super::form::geometry::Route;
use super::plan::lower::lower;
use super::plan::single::Single;
use super::plan::store;
use super::run::stage::Stage;
use super::{Form, Operator};
use crate::plugin::{Plan, Precision, Profile};

/// An estimate of one warm apply.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Cost {
    /// Floating-point operations, counting both arms of a branch and a loop's body once.
    pub flops: f64,
    /// Traffic with memory, if each vector and each array of offsets passes through the cache once.
    pub bytes: f64,
}

/// A term that its backend cannot run in its usual way, such as in one fused kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delegation {
    /// The name of the term's function.
    pub function: String,
    /// What the backend does instead and why, for people.
    pub reason: String,
}

impl fmt::Display for Delegation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}", self.function, self.reason)
    }
}

impl Operator {
    /// An estimate of the work in one apply, once its stored factors are up to date.
    pub fn cost(&self) -> Result<Cost> {
        let vectors = (self.input_len() + 2 * self.output_len()) * size_of::<f64>();
        let start = Cost { flops: 0.0, bytes: vectors as f64 };
        let add = |sum: Cost, term: Cost| Cost {
            flops: sum.flops + term.flops,
            bytes: sum.bytes + term.bytes,
        };
        Ok(self.schedule()?.terms.iter().map(cost).fold(start, add))
    }

    /// The precision that its applies really have: single if any of its terms runs so.
    pub fn precision(&self) -> Result<Precision> {
        if self.precision == Precision::Double {
            return Ok(Precision::Double);
        }
        let schedule = self.schedule()?;
        let mut precisions = schedule.terms.iter().filter_map(Stage::plan).map(Plan::precision);
        Ok(precisions.find(|&precision| precision == Precision::Single).unwrap_or_default())
    }

    /// What a backend with this profile would run for each block, apart from set-up and constraints.
    #[doc(hidden)]
    pub fn plans_for(&self, profile: Profile) -> Result<Vec<Plan>> {
        let plan = |form: &Form| {
            let is_single = self.precision == Precision::Single && Single::suits(form);
            let form = self.sides.constrain(form)?;
            let form = store::shortcut(&form, profile).map_or(form, |(_, flat)| flat);
            let is_single = is_single && Single::suits_cells(&form);
            let single = Single { floats: &self.floats, factors: self.factors };
            let lowered = is_single.then(|| single.lower(&form, profile).transpose()).flatten();
            Ok(lowered.unwrap_or_else(|| lower(&form, Route::of_terms(profile), profile))?.0)
        };
        if profile == self.backend.device().profile() {
            return self.planned().iter().map(plan).collect();
        }
        self.forms.iter().map(|form| plan(&store::plan(form, self.factors, profile))).collect()
    }

    /// The terms that the backend cannot run in its usual way. Printing the operator shows the same.
    pub fn delegations(&self) -> Result<Vec<Delegation>> {
        let schedule = self.schedule()?;
        let plans = schedule.terms.iter().filter_map(Stage::plan);
        plans.filter_map(|plan| self.delegation(plan).transpose()).collect()
    }

    fn delegation(&self, plan: &Plan) -> Result<Option<Delegation>> {
        let reason = self.backend.device().delegation(plan)?;
        Ok(reason.map(|reason| Delegation { function: plan.function.name().into(), reason }))
    }
}

fn cost(stage: &Stage) -> Cost {
    let Some(plan) = stage.plan() else { return Cost::default() };
    let offsets = plan.nodal_parts().filter_map(|nodal| nodal.restriction.addressing().offsets);
    let mut offsets = Vec::from_iter(offsets.map(|array| (array.as_ptr(), array.len())));
    offsets.sort_unstable();
    offsets.dedup();
    let bytes = stage.passive_len() * size_of::<f64>()
        + offsets.iter().map(|array| array.1).sum::<usize>() * size_of::<u32>();
    Cost { flops: plan.flops() as f64 * plan.elements as f64, bytes: bytes as f64 }
}

/// A line for the operator, and a few for each of its terms.
impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} × {} operator on {}",
            self.output_len(),
            self.input_len(),
            self.backend.resource()
        )?;
        let (Ok(total), Ok(schedule)) = (self.cost(), self.schedule()) else { return Ok(()) };
        write!(f, ": {:.3e} flops and {:.3e} bytes an apply", total.flops, total.bytes)?;
        for plan in schedule.terms.iter().filter_map(Stage::plan) {
            let name = plan.function.name();
            let [x, y, z] = plan.points;
            write!(
                f,
                "\n  `{name}` on {} elements of {x} × {y} × {z} points, {} flops a point",
                plan.elements,
                plan.function.flops()
            )?;
            if plan.precision() == Precision::Single {
                write!(f, ", in single precision")?;
            }
            if let Ok(Some(delegation)) = self.delegation(plan) {
                write!(f, "\n    {delegation}")?;
            }
            write!(f, "{}", plan.fields())?;
        }
        Ok(())
    }
}

impl fmt::Debug for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Operator");
        debug
            .field("name", &self.name())
            .field("input_len", &self.input_len())
            .field("output_len", &self.output_len());
        debug.field("backend", &self.backend).finish_non_exhaustive()
    }
}
