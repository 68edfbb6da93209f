//! Finding out that a function does the same to each component, and couples none.

use quadrille_element::plan::{Input, Output, Plan};
use quadrille_ir::{Builder, Function, Value};

/// The number of components that every nodal field has, if it is one number and only they are written.
pub(super) fn common_components(plan: &Plan) -> Option<usize> {
    let inputs = plan.inputs.iter().filter_map(|input| match input {
        Input::Nodal(nodal) => Some(Some(nodal.restriction.components())),
        _ => None,
    });
    let outputs = plan.outputs.iter().map(|output| match output {
        Output::Nodal(nodal) => Some(nodal.restriction.components()),
        Output::Points { .. } => None,
    });
    let mut counts = inputs.chain(outputs);
    let first = counts.next()?;
    first.filter(|&count| count > 1 && counts.all(|other| other == first))
}

/// The function of one component of each nodal field, if `function` is that applied to each in turn.
pub(super) fn one_component(plan: &Plan, function: &Function) -> Option<Function> {
    let components = common_components(plan)?;
    let is_nodal = |input: &Input| matches!(input, Input::Nodal(_));
    let inputs = Places::new(plan.inputs.iter().map(|i| (i.scalars(), is_nodal(i))), components);
    let outputs = Places::new(plan.outputs.iter().map(|o| (o.scalars(), true)), components);
    let blocks: Vec<_> = (0..function.blocks().len() as u32).collect();
    let declare = |builder: &mut Builder, index: usize| {
        builder.input(&function.inputs()[index].name, function.inputs()[index].ty)
    };

    // Feed every component the same values, and keep the results of the first.
    let mut builder = Builder::like(function);
    let own: Vec<_> = inputs.of(0).map(|index| declare(&mut builder, index)).collect();
    let mut arguments = vec![builder.float(0.0); function.inputs().len()];
    for component in 0..components {
        for (index, &value) in inputs.of(component).zip(&own) {
            arguments[index] = value;
        }
    }
    let outcome = builder.inline(function, &arguments, &blocks);
    for index in outputs.of(0) {
        builder.output(&function.outputs()[index].name, outcome.outputs[index]);
    }
    builder.fail_on(outcome.status);
    let single = builder.finish();

    // A builder shares equal nodes, so equal computations give the very same values.
    let mut builder = Builder::like(function);
    let all: Vec<_> =
        (0..function.inputs().len()).map(|index| declare(&mut builder, index)).collect();
    let whole = builder.inline(function, &all, &blocks);
    let agrees = |component| {
        let arguments: Vec<Value> = inputs.of(component).map(|index| all[index]).collect();
        let part = builder.inline(&single, &arguments, &blocks);
        part.status == whole.status
            && outputs.of(component).map(|index| whole.outputs[index]).eq(part.outputs)
    };
    (0..components).all(agrees).then_some(single)
}

/// For each scalar of one component, its place among the first's and the distance to the next's.
struct Places(Vec<(usize, usize)>);

impl Places {
    /// `fields` gives each field's number of scalars, and whether it has components.
    fn new(fields: impl Iterator<Item = (usize, bool)>, components: usize) -> Self {
        let mut places = Vec::new();
        let mut first = 0;
        for (scalars, has_components) in fields {
            let (own, step) = if has_components {
                (scalars / components, scalars / components)
            } else {
                (scalars, 0)
            };
            places.extend((first..first + own).map(|place| (place, step)));
            first += scalars;
        }
        Self(places)
    }

    fn of(&self, component: usize) -> impl Iterator<Item = usize> {
        self.0.iter().map(move |(place, step)| place + component * step)
    }
}
