//! The rules of a [`Plan`] and of a [`Map`], checked, since a backend compiles them into code that tests no bounds.

use quadrille_base::{Error, Result};
use quadrille_ir::{Function, Type};

use super::{Evaluation, Input, Map, Nodal, Output, Plan, Step};

/// The rule that is broken, if any.
type Checked = std::result::Result<(), String>;

fn require(holds: bool, rule: &str) -> Checked {
    if holds { Ok(()) } else { Err(rule.into()) }
}

impl Plan {
    /// Checks its function, that every sweep fits its tensor and ends at the points, that every restriction is of
    /// its elements, and that nothing is both read and written.
    ///
    /// # Errors
    /// If it breaks a rule, which is a fault of whatever made it.
    pub fn validate(&self) -> Result<()> {
        self.function.validate()?;
        self.check().map_err(|rule| Error::internal(self.function.name(), rule))
    }

    fn check(&self) -> Checked {
        require(self.point_count() > 0, "an element has no points")?;
        let mut read = Vec::new();
        for input in &self.inputs {
            match input {
                Input::Nodal(nodal) => {
                    self.check_nodal(nodal)?;
                    read.push(nodal.argument);
                    read.extend(nodal.prescribed);
                }
                Input::Points { argument, .. } | Input::Element { argument, .. } => {
                    read.push(*argument)
                }
                Input::Axis { direction, values } => require(
                    self.points.get(*direction) == Some(&values.len()),
                    "an axis does not have a value for each point along it",
                )?,
            }
        }
        for output in &self.outputs {
            let argument = match output {
                Output::Nodal(nodal) => self.check_nodal(nodal).map(|()| nodal.argument)?,
                Output::Points { argument, .. } => *argument,
            };
            require(!read.contains(&argument), "a vector is both read and written")?;
        }
        if let Some(scaling) = self.scaling {
            let is_nodal = |output: &Output| matches!(output, Output::Nodal(nodal) if nodal.argument != scaling.factors);
            require(
                self.outputs.iter().all(is_nodal),
                "an output in single precision is not nodal",
            )?;
            let is_plain = self.function.blocks().is_empty() && self.function.status().is_none();
            require(is_plain, "a function in single precision has a parameter or a status")?;
        }
        let inputs = self.inputs.iter().map(Input::scalars).sum();
        check_ports(&self.function, inputs, self.outputs.iter().map(Output::scalars).sum())
    }

    fn check_nodal(&self, nodal: &Nodal) -> Checked {
        let restriction = &nodal.restriction;
        require(
            restriction.elements() == self.elements,
            "a restriction has another number of elements",
        )?;
        nodal.evaluation.check(restriction.nodes(), self.points)
    }
}

impl Evaluation {
    fn check(&self, nodes: usize, points: [usize; 3]) -> Checked {
        for (index, step) in self.steps.iter().enumerate() {
            match step {
                Step::Nodes { first, shape } => require(
                    first + shape.iter().product::<usize>() <= nodes,
                    "a run of nodes ends beyond its element",
                )?,
                Step::Sweep { source, direction, table } => {
                    require(*source < index, "a sweep comes before its source")?;
                    let fits = self.shape(*source).get(*direction) == Some(&table.columns());
                    require(fits, "a sweep's table does not fit its tensor")?;
                }
            }
        }
        let is_at_points = |&step: &usize| step < self.steps.len() && self.shape(step) == points;
        require(
            self.channels.iter().all(is_at_points),
            "a channel does not have the shape of the points",
        )
    }
}

impl Map {
    /// Checks its function, and that this has an input or an output for each component of its vectors.
    ///
    /// # Errors
    /// If it breaks a rule, which is a fault of whatever made it.
    pub fn validate(&self) -> Result<()> {
        self.function.validate()?;
        let read: usize = self.inputs.iter().map(|input| input.components).sum();
        let inputs = read + usize::from(self.is_indexed);
        let outputs = self.outputs.iter().map(|output| output.components).sum();
        check_ports(&self.function, inputs, outputs)
            .map_err(|rule| Error::internal(self.function.name(), rule))
    }
}

fn check_ports(function: &Function, inputs: usize, outputs: usize) -> Checked {
    require(function.inputs().len() == inputs, "the function takes another number of inputs")?;
    require(function.outputs().len() == outputs, "the function gives another number of outputs")?;
    let mut ports = function.inputs().iter().chain(function.outputs());
    require(ports.all(|port| port.ty == Type::Float), "an input or an output is not a float")
}

#[cfg(test)]
mod tests {
    use quadrille_ir::Builder;

    use super::*;
    use crate::Restriction;
    use crate::plan::Table;

    /// From two nodes to three points and back, on four elements.
    fn sound() -> Plan {
        let mut ir = Builder::new("mass");
        let u = ir.input("u", Type::Float);
        ir.output("v", u);
        let table = Table::from_fn(3, 2, |_, _| 0.5);
        let steps = vec![
            Step::Nodes { first: 0, shape: [2, 1, 1] },
            Step::Sweep { source: 0, direction: 0, table },
        ];
        let evaluation = Evaluation { steps, channels: vec![1] };
        let restriction = Restriction::elementwise(4, 2, 1).unwrap();
        let nodal = |argument| Nodal::new(argument, restriction.clone(), evaluation.clone());
        Plan::new(
            4,
            [3, 1, 1],
            vec![Input::Nodal(nodal(0))],
            vec![Output::Nodal(nodal(1))],
            ir.finish(),
        )
    }

    fn input(plan: &mut Plan) -> &mut Nodal {
        let Input::Nodal(nodal) = &mut plan.inputs[0] else { unreachable!() };
        nodal
    }

    #[test]
    fn each_rule_is_enforced() {
        sound().validate().unwrap();
        let refuses = |rule: &str, change: fn(&mut Plan)| {
            let mut plan = sound();
            change(&mut plan);
            let message = plan.validate().unwrap_err().to_string();
            assert!(message.contains(rule), "{message}");
        };
        refuses("number of elements", |plan| plan.elements = 5);
        refuses("shape of the points", |plan| plan.points = [1, 3, 1]);
        refuses("shape of the points", |plan| input(plan).evaluation.channels = vec![2]);
        refuses("read and written", |plan| input(plan).prescribed = Some(1));
        refuses("before its source", |plan| input(plan).evaluation.steps.swap(0, 1));
        refuses("beyond its element", |plan| {
            input(plan).evaluation.steps[0] = Step::Nodes { first: 1, shape: [2, 1, 1] }
        });
        refuses("does not fit", |plan| {
            input(plan).evaluation.steps[0] = Step::Nodes { first: 0, shape: [1, 2, 1] }
        });
        refuses("number of inputs", |plan| {
            plan.inputs.push(Input::Element { argument: 2, components: 1 })
        });
        refuses("an axis", |plan| {
            plan.inputs[0] = Input::Axis { direction: 0, values: [0.0].into() }
        });
    }
}
