//! Where each of the function's inputs and outputs is.

use quadrille_device::plugin::{Input, Output, Plan};

use super::{Batch, point_layout};
use crate::batches::Batches;
use crate::program::{Address, Binary, Binding, Builder, WORD};

#[derive(Clone, Copy)]
pub(super) enum Scalar<'a> {
    Tensor(usize),
    /// In the current batch's part of a vector, with the bytes between points.
    Stored {
        start: Address,
        stride: usize,
    },
    /// The same for a float, which is one half of a value in each of the batch's two groups.
    Packed {
        starts: [Address; 2],
        stride: usize,
        half: Binary,
    },
    Axis {
        direction: usize,
        values: &'a [f64],
        data: Address,
    },
    Ignored,
}

/// Where each group of a batch in single precision starts, in a vector with `values` for each element.
pub(super) fn packed(
    builder: &mut Builder,
    batch: Batch,
    batches: &Batches,
    argument: usize,
    values: usize,
) -> [Address; 2] {
    let group = values * builder.target().vector();
    let first = batch.part(builder, Binding::Argument(argument), 2 * group);
    let has_second = batch.record(builder, batches).plus(batches.second_group_word() * WORD);
    [first, Address { pointer: builder.indexed(first.pointer, has_second, group), ..first }]
}

impl<'a> Scalar<'a> {
    pub fn inputs(
        builder: &mut Builder,
        plan: &'a Plan,
        batches: &Batches,
        tensors: &[Option<usize>],
        batch: Batch,
    ) -> Vec<Self> {
        let mut all = Vec::new();
        for input in &plan.inputs {
            all.extend(match *input {
                Input::Nodal(_) => Self::tensors(&tensors[all.len()..][..input.scalars()]),
                Input::Points { argument, components }
                | Input::Element { argument, components }
                    if builder.is_single() =>
                {
                    let points =
                        if matches!(input, Input::Points { .. }) { plan.point_count() } else { 1 };
                    let words = plan.stored_words(components);
                    let starts = packed(builder, batch, batches, argument, words * points);
                    let vector = builder.target().vector();
                    let float = |index: usize| Self::Packed {
                        starts: starts.map(|start| start.plus(index / 2 * vector)),
                        stride: if points == 1 { 0 } else { words * vector },
                        half: [Binary::Lows, Binary::Highs][index % 2],
                    };
                    (0..components).map(float).collect()
                }
                Input::Points { argument, components } => {
                    Self::stored(builder, batch, argument, plan.point_count(), components)
                }
                Input::Element { argument, components } => {
                    Self::stored(builder, batch, argument, 1, components)
                }
                Input::Axis { direction, ref values } => {
                    let words: Vec<_> =
                        values.iter().map(|&value| builder.real_bits(value)).collect();
                    let data = builder.data(words);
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
