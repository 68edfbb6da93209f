//! Where each of the function's inputs and outputs is.

use quadrille_device::plugin::{Input, Output, Plan};

use super::{Batch, point_layout};
use crate::program::{Address, Binding, Builder, WORD};

#[derive(Clone, Copy)]
pub(super) enum Scalar<'a> {
    Tensor(usize),
    /// In the current batch's part of a vector, with the bytes between points.
    Stored {
        start: Address,
        stride: usize,
    },
    Axis {
        direction: usize,
        values: &'a [f64],
        data: Address,
    },
    Ignored,
}

impl<'a> Scalar<'a> {
    pub fn inputs(
        builder: &mut Builder,
        plan: &'a Plan,
        tensors: &[Option<usize>],
        batch: Batch,
    ) -> Vec<Self> {
        let mut all = Vec::new();
        for input in &plan.inputs {
            all.extend(match *input {
                Input::Nodal(_) => Self::tensors(&tensors[all.len()..][..input.scalars()]),
                Input::Points { argument, components } => {
                    Self::stored(builder, batch, argument, plan.point_count(), components)
                }
                Input::Element { argument, components } => {
                    Self::stored(builder, batch, argument, 1, components)
                }
                Input::Axis { direction, ref values } => {
                    let data = builder.data(values.iter().map(|value| value.to_bits()));
                    vec![Self::Axis { direction, values, data }]
                }
            });
        }
        all
    }

    pub fn outputs(
        builder: &mut Builder,
        plan: &Plan,
        tensors: &[Option<usize>],
        batch: Batch,
    ) -> Vec<Self> {
        let mut all = Vec::new();
        for output in &plan.outputs {
            all.extend(match *output {
                Output::Nodal(_) => Self::tensors(&tensors[all.len()..][..output.scalars()]),
                Output::Points { argument, components } => {
                    Self::stored(builder, batch, argument, plan.point_count(), components)
                }
            });
        }
        all
    }

    fn tensors(tensors: &[Option<usize>]) -> Vec<Self> {
        tensors.iter().map(|tensor| tensor.map_or(Self::Ignored, Self::Tensor)).collect()
    }

    fn stored(
        builder: &mut Builder,
        batch: Batch,
        argument: usize,
        points: usize,
        components: usize,
    ) -> Vec<Self> {
        let layout = point_layout(builder.target().lanes, points, components);
        let first = batch.part(builder, Binding::Argument(argument), layout.group_stride * WORD);
        let stride = if points == 1 { 0 } else { layout.point_stride * WORD };
        let start = |component: usize| first.plus(component * layout.component_stride * WORD);
        (0..components).map(|component| Self::Stored { start: start(component), stride }).collect()
    }
}
