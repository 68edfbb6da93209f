//! From a form to a plan: scalars are grouped by source, and what nothing uses is left out.

use std::sync::Arc;

use quadrille_base::Result;
use quadrille_element::basis::SignedChannels;
use quadrille_ir::{Builder, Type, Value};

use crate::Quantity;
use crate::operator::form::geometry::{self, Route};
use crate::operator::form::{Form, Nodes, ScalarRef, Source, Sweeps};
use crate::plugin::{Evaluation, Input, Nodal, Output, Plan, PointLayout, Profile};
use crate::space::Data;

/// A vector that a plan's argument stands for.
pub(crate) struct PlanVector {
    pub data: Data,
    pub is_written: bool,
    pub extent: Extent,
}

/// What decides a slot's length.
#[derive(Clone, Copy)]
pub(crate) enum Extent {
    Restricted(usize),
    Stored { points: [usize; 3], scalars: usize },
}

impl Extent {
    pub(crate) fn len(
        self,
        elements: usize,
        layout: impl Fn([usize; 3], usize) -> PointLayout,
    ) -> usize {
        match self {
            Self::Restricted(len) => len,
            Self::Stored { points, scalars } => layout(points, scalars).len(elements),
        }
    }
}

/// The scalars of one source, each with its place among the function's inputs or outputs.
struct SourceGroup<'a> {
    source: &'a Source,
    scalar_refs: Vec<(usize, &'a ScalarRef)>,
}

fn groups<'a>(scalar_refs: impl Iterator<Item = (usize, &'a ScalarRef)>) -> Vec<SourceGroup<'a>> {
    let mut groups: Vec<SourceGroup<'a>> = Vec::new();
    for (place, scalar_ref) in scalar_refs {
        match groups.iter_mut().find(|group| *group.source == scalar_ref.source) {
            Some(group) => group.scalar_refs.push((place, scalar_ref)),
            None => groups.push(SourceGroup {
                source: &scalar_ref.source,
                scalar_refs: vec![(place, scalar_ref)],
            }),
        }
    }
    groups
}

/// A group's scalars as a plan orders them.
struct Scalars {
    evaluation: Evaluation,
    count: usize,
    /// For each of the form's scalars, those of the plan that it is the signed sum of.
    sums: Vec<SignedChannels>,
}

impl SourceGroup<'_> {
    fn scalars(&self) -> Result<Scalars> {
        let direct = || {
            self.scalar_refs
                .iter()
                .map(|(_, scalar_ref)| vec![(1.0, scalar_ref.index)])
                .collect::<Vec<_>>()
        };
        let nodes = match self.source {
            Source::Nodes(nodes) => nodes,
            Source::Stored { scalars, .. } => {
                return Ok(Scalars {
                    evaluation: Evaluation::default(),
                    count: *scalars,
                    sums: direct(),
                });
            }
            _ => {
                return Ok(Scalars { evaluation: Evaluation::default(), count: 1, sums: direct() });
            }
        };
        let (evaluation, mut sums) = match &nodes.sweeps {
            Sweeps::Channels(evaluation) => (Evaluation::clone(evaluation), direct()),
            Sweeps::Basis(basis) => {
                let mut wanted: Vec<Quantity> =
                    self.scalar_refs.iter().map(|(_, scalar_ref)| scalar_ref.quantity).collect();
                wanted.sort_unstable();
                wanted.dedup();
                let (evaluation, channels) = basis.evaluation(&wanted)?;
                let sum = |scalar_ref: &ScalarRef| {
                    channels[wanted.partition_point(|&other| other < scalar_ref.quantity)]
                        [scalar_ref.index]
                        .clone()
                };
                (
                    evaluation,
                    self.scalar_refs.iter().map(|(_, scalar_ref)| sum(scalar_ref)).collect(),
                )
            }
        };
        for ((_, scalar_ref), sum) in self.scalar_refs.iter().zip(&mut sums) {
            for (_, channel) in sum.iter_mut() {
                *channel += scalar_ref.component * evaluation.channels.len();
            }
        }
        Ok(Scalars {
            count: nodes.restriction.components() * evaluation.channels.len(),
            evaluation,
            sums,
        })
    }
}

struct Lowering<'a> {
    form: &'a Form,
    ir: Builder,
    slots: Vec<PlanVector>,
}

/// The plan of a form, and the vector behind each of its arguments.
pub(crate) fn lower(
    form: &Form,
    route: Route,
    profile: Profile,
) -> Result<(Plan, Vec<PlanVector>)> {
    let form = &geometry::expand(form, route);
    let mut lowering = Lowering { form, ir: Builder::like(&form.function), slots: Vec::new() };
    let mut arguments = vec![lowering.ir.float(0.0); form.inputs.len()];
    let used = form.function.used_inputs();
    let read = groups(form.inputs.iter().enumerate().filter(|(place, _)| used[*place]));
    let inputs =
        read.iter().map(|group| lowering.input(group, &mut arguments)).collect::<Result<_>>()?;

    let blocks: Vec<_> = (0..form.parameters.len() as u32).collect();
    let outcome = lowering.ir.inline(&form.function, &arguments, &blocks);
    lowering.ir.fail_on(outcome.status);

    let is_idle = |(place, scalar_ref): &(usize, &ScalarRef)| {
        scalar_ref.is_active() && lowering.ir.is_zero(outcome.outputs[*place])
    };
    let written = groups(form.outputs.iter().enumerate().filter(|output| !is_idle(output)));
    let outputs = written
        .iter()
        .map(|group| lowering.output(group, &outcome.outputs))
        .collect::<Result<_>>()?;
    let elements = form.domain.elements;
    let points = form.domain.points;
    let mut function = lowering.ir.finish();
    if !profile.runs_plain_functions {
        function = function.with_selects();
    }
    Ok((Plan::new(elements, points, inputs, outputs, function), lowering.slots))
}

impl Lowering<'_> {
    fn slot(&mut self, data: &Data, is_written: bool, extent: Extent) -> usize {
        let same = |slot: &PlanVector| {
            slot.data == *data && slot.is_written == is_written && slot.extent.is(extent)
        };
        self.slots.iter().position(same).unwrap_or_else(|| {
            self.slots.push(PlanVector { data: data.clone(), is_written, extent });
            self.slots.len() - 1
        })
    }

    fn nodal(&mut self, nodes: &Nodes, evaluation: Evaluation, is_written: bool) -> Nodal {
        let extent = Extent::Restricted(nodes.restriction.vector_len());
        let argument = self.slot(&nodes.data, is_written, extent);
        let prescribed = nodes
            .prescribed
            .as_ref()
            .filter(|_| !is_written && nodes.restriction.addressing().constrained);
        let prescribed = prescribed.map(|data| self.slot(data, false, extent));
        let mut nodal = Nodal::new(argument, nodes.restriction.clone(), evaluation);
        nodal.prescribed = prescribed;
        nodal
    }

    fn input(&mut self, group: &SourceGroup<'_>, arguments: &mut [Value]) -> Result<Input> {
        let Scalars { evaluation, count, sums } = group.scalars()?;
        let mut names = vec![Arc::from("unused"); count];
        for ((place, _), sum) in group.scalar_refs.iter().zip(&sums) {
            for &(_, scalar) in sum {
                names[scalar] = self.form.function.inputs()[*place].name.clone()
            }
        }
        let scalars: Vec<_> = names.iter().map(|name| self.ir.input(name, Type::Float)).collect();
        for ((place, _), sum) in group.scalar_refs.iter().zip(&sums) {
            let terms: Vec<_> =
                sum.iter().map(|&(sign, scalar)| (self.ir.float(sign), scalars[scalar])).collect();
            arguments[*place] = self.ir.dot(terms);
        }
        Ok(match *group.source {
            Source::Nodes(ref nodes) => Input::Nodal(self.nodal(nodes, evaluation, false)),
            Source::Stored { ref data, scalars, per_element: true } => {
                let argument = self.slot(data, false, Extent::Stored { points: [1; 3], scalars });
                Input::Element { argument, components: scalars }
            }
            Source::Stored { ref data, scalars, per_element: false } => {
                let argument = self.slot(
                    data,
                    false,
                    Extent::Stored { points: self.form.domain.points, scalars },
                );
                Input::Points { argument, components: scalars }
            }
            Source::Axis { direction, ref values, .. } => {
                Input::Axis { direction, values: values.clone() }
            }
            Source::Geometry { .. } => unreachable!("geometry was expanded"),
        })
    }

    fn output(&mut self, group: &SourceGroup<'_>, results: &[Value]) -> Result<Output> {
        let Scalars { evaluation, count, sums } = group.scalars()?;
        let mut scalars = vec![("unused", Vec::new()); count];
        for ((place, _), sum) in group.scalar_refs.iter().zip(&sums) {
            for &(sign, scalar) in sum {
                scalars[scalar].0 = &self.form.function.outputs()[*place].name;
                scalars[scalar].1.push((self.ir.float(sign), results[*place]));
            }
        }
        for (name, terms) in scalars {
            let sum = self.ir.dot(terms);
            self.ir.output(name, sum);
        }
        Ok(match *group.source {
            Source::Nodes(ref nodes) => Output::Nodal(self.nodal(nodes, evaluation, true)),
            Source::Stored { ref data, scalars, .. } => {
                let argument = self.slot(
                    data,
                    true,
                    Extent::Stored { points: self.form.domain.points, scalars },
                );
                Output::Points { argument, components: scalars }
            }
            _ => unreachable!("weights and geometry are never written"),
        })
    }
}

impl Extent {
    fn is(self, other: Self) -> bool {
        match (self, other) {
            (Self::Restricted(a), Self::Restricted(b)) => a == b,
            (Self::Stored { .. }, Self::Stored { .. }) => true,
            _ => false,
        }
    }
}
