//! The call of the function at each point of a line, and where its arguments are.

use quadrille_core::plugin::{Input, Output};

use super::schedule::{AXES, COMPONENT, Pass};
use super::task::{Tile, place};
use crate::codegen::helper::Helper;
use crate::codegen::point_layout;
use crate::codegen::text::{linear, put};

impl Tile<'_, '_> {
    /// Writes the call, leaving its loop open.
    pub(super) fn function(&mut self, pass: &Pass) {
        let (plan, schedule, callee) =
            (self.writer.factored.plan, self.writer.schedule, self.writer.callee);
        self.open(pass.direction, &plan.points);
        let point = place(0, plan.points);
        let (mut takes, mut inputs, mut outputs) = (callee.takes.iter(), Vec::new(), Vec::new());
        let mut has_point = false;
        for (input, channels) in plan.inputs.iter().zip(&schedule.inputs) {
            for scalar in
                (0..self.share(input.scalars(), channels)).filter(|_| takes.next() == Some(&true))
            {
                has_point |= matches!(input, Input::Points { .. });
                inputs.push(self.input(input, channels, scalar));
            }
        }
        for (output, channels) in plan.outputs.iter().zip(&schedule.outputs) {
            has_point |= matches!(output, Output::Points { .. });
            outputs.extend((0..self.share(output.scalars(), channels)).map(
                |scalar| match *output {
                    Output::Nodal(_) => self.channel(channels, scalar, false),
                    Output::Points { argument, components } => {
                        self.stored(argument, plan.points, components, scalar)
                    }
                },
            ));
        }
        if has_point || callee.can_fail() {
            put!(self.writer.kernel.text, "const int point = {point};");
        }
        let place = linear([("element", plan.point_count()), ("point", 1)]);
        callee.call(&mut self.writer.kernel, inputs, outputs, &place);
    }

    /// How many of a field's scalars one call sees.
    fn share(&self, scalars: usize, channels: &[Option<usize>]) -> usize {
        if self.task.held[COMPONENT] || channels.is_empty() { scalars } else { channels.len() }
    }

    fn input(&mut self, input: &Input, channels: &[Option<usize>], scalar: usize) -> String {
        match *input {
            Input::Nodal(_) => self.channel(channels, scalar, true),
            Input::Points { argument, components } => {
                let entry =
                    self.stored(argument, self.writer.factored.plan.points, components, scalar);
                if self.writer.unit.writes(argument) || !self.task.held[COMPONENT] {
                    return entry;
                }
                format!("{}(&{entry})", self.writer.unit.helpers.name(Helper::LoadOnce))
            }
            Input::Element { argument, components } => {
                self.stored(argument, [1; 3], components, scalar)
            }
            Input::Axis { direction, ref values } => {
                let index = if values.len() > 1 { AXES[direction] } else { "0" };
                format!("{}[{index}]", self.writer.tables.array(values))
            }
        }
    }

    fn channel(&self, channels: &[Option<usize>], scalar: usize, is_read: bool) -> String {
        let tensor = channels[scalar % channels.len()].expect("a channel in use has a tensor");
        let component = (scalar / channels.len()).to_string();
        self.entry(tensor, if self.task.held[COMPONENT] { &component } else { "c" }, is_read)
    }

    /// One component of the values that a vector stores at points of some shape.
    fn stored(
        &mut self,
        argument: usize,
        points: [usize; 3],
        components: usize,
        component: usize,
    ) -> String {
        let layout = point_layout(points, components);
        let element = match layout.lanes {
            1 => linear([("element", layout.group_stride)]),
            lanes => format!("element / {lanes} * {} + element % {lanes}", layout.group_stride),
        };
        let point_stride = if points == [1; 3] { 0 } else { layout.point_stride };
        let terms = [
            (element.as_str(), 1),
            ("point", point_stride),
            ("1", component * layout.component_stride),
        ];
        format!("{}[{}]", self.writer.unit.vector(&mut self.writer.kernel, argument), linear(terms))
    }
}
