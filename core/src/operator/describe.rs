//! What an operator will do, for people and for tools.

use std::fmt;

use quadrille_base::Result;
use quadrille_ir::{Builder, Type};

use super::form::geometry::Route;
use super::plan::lower::lower;
use super::plan::single::Single;
use super::plan::store;
use super::run::stage::Stage;
use super::{Form, Operator};
use crate::plugin::{Input, Nodal, Output, Plan, Precision, Profile, Step, Table};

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

fn nodal_parts(plan: &Plan) -> impl Iterator<Item = &Nodal> {
    let inputs = plan
        .inputs
        .iter()
        .filter_map(|input| if let Input::Nodal(nodal) = input { Some(nodal) } else { None });
    inputs.chain(
        plan.outputs.iter().filter_map(|output| {
            if let Output::Nodal(nodal) = output { Some(nodal) } else { None }
        }),
    )
}

fn cost(stage: &Stage) -> Cost {
    let Some(plan) = stage.plan() else { return Cost::default() };
    let mut flops = plan.function.flops() * plan.point_count();
    let mut offsets = Vec::new();
    for Nodal { evaluation, restriction, .. } in nodal_parts(plan) {
        for (index, step) in evaluation.steps.iter().enumerate() {
            if let Step::Sweep { table, .. } = step {
                let lines = evaluation.shape(index).iter().product::<usize>() / table.rows();
                flops += restriction.components() * lines * line_flops(table);
            }
        }
        offsets.extend(restriction.addressing().offsets.map(|array| (array.as_ptr(), array.len())));
    }
    offsets.sort_unstable();
    offsets.dedup();
    let bytes = stage.passive_len() * size_of::<f64>()
        + offsets.iter().map(|array| array.1).sum::<usize>() * size_of::<u32>();
    Cost { flops: flops as f64 * plan.elements as f64, bytes: bytes as f64 }
}

fn line_flops(table: &Table) -> usize {
    // Backends run a large table as a loop, with no saving from symmetry.
    if table.entries().len() > 1024 {
        return 2 * table.entries().len();
    }
    let mut builder = Builder::new("line");
    let line: Vec<_> = (0..table.columns()).map(|_| builder.input("u", Type::Float)).collect();
    for value in table.apply(&mut builder, &line) {
        builder.output("v", value);
    }
    builder.finish().flops()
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
            for input in &plan.inputs {
                match input {
                    Input::Nodal(nodal) => write!(f, "\n    gathers {}", NodeCount(nodal))?,
                    Input::Points { components, .. } => {
                        write!(f, "\n    reads {components} stored values a point")?
                    }
                    Input::Element { components, .. } => {
                        write!(f, "\n    reads {components} stored values an element")?
                    }
                    Input::Axis { .. } => {}
                }
            }
            for output in &plan.outputs {
                match output {
                    Output::Nodal(nodal) => write!(f, "\n    scatters {}", NodeCount(nodal))?,
                    Output::Points { components, .. } => {
                        write!(f, "\n    stores {components} values a point")?
                    }
                }
            }
        }
        Ok(())
    }
}

struct NodeCount<'a>(&'a Nodal);

impl fmt::Display for NodeCount<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Nodal { restriction, evaluation, .. } = self.0;
        let sweeps =
            evaluation.steps.iter().filter(|step| matches!(step, Step::Sweep { .. })).count();
        write!(
            f,
            "{} component(s) at {} nodes, by {sweeps} sweep(s)",
            restriction.components(),
            restriction.nodes()
        )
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
