//! What a plan does, for people and for tools.

use std::fmt;

use quadrille_ir::{Builder, Type};

use super::{Input, Nodal, Output, Plan, Step, Table};

impl Plan {
    /// Its nodal inputs, and then its nodal outputs.
    #[doc(hidden)]
    pub fn nodal_parts(&self) -> impl Iterator<Item = &Nodal> {
        let inputs = self
            .inputs
            .iter()
            .filter_map(|input| if let Input::Nodal(nodal) = input { Some(nodal) } else { None });
        inputs.chain(self.outputs.iter().filter_map(|output| {
            if let Output::Nodal(nodal) = output { Some(nodal) } else { None }
        }))
    }

    /// The floating-point operations for one element.
    #[doc(hidden)]
    pub fn flops(&self) -> usize {
        let mut flops = self.function.flops() * self.point_count();
        for Nodal { evaluation, restriction, .. } in self.nodal_parts() {
            for (index, step) in evaluation.steps.iter().enumerate() {
                if let Step::Sweep { table, .. } = step {
                    let lines = evaluation.shape(index).iter().product::<usize>() / table.rows();
                    flops += restriction.components() * lines * line_flops(table);
                }
            }
        }
        flops
    }

    /// An indented line for each thing that it reads or writes.
    #[doc(hidden)]
    pub fn fields(&self) -> impl fmt::Display {
        Fields(self)
    }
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

struct Fields<'a>(&'a Plan);

impl fmt::Display for Fields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(plan) = self;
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
