//! A plan as one loop over batches of elements, with an element in each lane.
//!
//! Its fields are broken into `stages`, which `schedule` puts in order and groups into loops. Then
//! `storage` finds room for what passes between them, and `emit` records each task.

mod dense;
mod emit;
mod nodes;
mod prefetch;
mod scalars;
mod schedule;
mod single;
mod stages;
mod storage;

use std::mem::offset_of;

use quadrille_device::Result;
use quadrille_device::plugin::{Input, Nodal, Output, Plan, PointLayout, Step};

use super::function;
use crate::batches::Batches;
use crate::program::{Address, Binding, Builder, Count, Header, Index, Program, Target, WORD};
use emit::Emitter;
use schedule::Schedule;

/// The address of [`Batches::records`].
pub(crate) const RECORDS: Binding = Binding::Own(0);

/// How values at points are stored: in the order in which a batch reads them.
pub(crate) fn point_layout(lanes: usize, points: usize, components: usize) -> PointLayout {
    PointLayout::by_point(lanes, points, components)
}

/// The program of a plan whose calls have been inlined, given whether each of its sums starts from
/// zero. It numbers failures by element, then by point.
pub(crate) fn lower(
    plan: &Plan,
    batches: &Batches,
    overwrites: &[bool],
    target: Target,
) -> Result<Program> {
    let schedule = Schedule::new(plan, batches, target);
    let mut builder = Builder::in_precision(target, plan.precision());
    let batch = builder.begin_repeat(Count::Stored(Address::frame(offset_of!(Header, count))));
    prefetch::next_batch(&mut builder, plan, batches, batch);
    Emitter::new(&mut builder, plan, batches, &schedule, overwrites, batch).batch(&mut builder);
    builder.end(None);
    builder.finish(plan.function.name())
}

/// Roughly how many instructions a batch takes.
pub(crate) fn work(plan: &Plan) -> usize {
    const FOR_A_NODE: usize = 16;
    let of_field = |Nodal { restriction, evaluation, .. }: &Nodal| {
        let of_step = |(index, step): (usize, &Step)| {
            let each =
                if let Step::Sweep { table, .. } = step { table.columns() } else { FOR_A_NODE };
            each * evaluation.shape(index).iter().product::<usize>()
        };
        restriction.components() * evaluation.steps.iter().enumerate().map(of_step).sum::<usize>()
    };
    plan.point_count() * function::cost(&plan.function)
        + nodal_fields(plan).map(of_field).sum::<usize>()
}

/// The nodal inputs, and then the nodal outputs.
fn nodal_fields(plan: &Plan) -> impl Iterator<Item = &Nodal> {
    let inputs = plan.inputs.iter().filter_map(|input| match input {
        Input::Nodal(nodal) => Some(nodal),
        _ => None,
    });
    inputs.chain(plan.outputs.iter().filter_map(|output| match output {
        Output::Nodal(nodal) => Some(nodal),
        Output::Points { .. } => None,
    }))
}

/// A batch that moves on with each pass of the loop.
#[derive(Clone, Copy)]
struct Batch {
    /// The word of the header that names it on the first pass.
    start: Address,
    passes: Index,
}

impl Batch {
    /// The batch that is being worked on.
    fn current(passes: Index) -> Self {
        Self { start: Address::frame(offset_of!(Header, first)), passes }
    }

    /// The batch that is being fetched.
    fn ahead(passes: Index) -> Self {
        Self { start: Address::frame(offset_of!(Header, ahead)), passes }
    }

    /// Its part of an array that has `stride` bytes for each batch.
    fn part(self, builder: &mut Builder, array: Binding, stride: usize) -> Address {
        let array = builder.bound(array);
        let first = builder.indexed(array, self.start, stride);
        builder.address(first, 0, &[(self.passes, stride)])
    }

    fn record(self, builder: &mut Builder, batches: &Batches) -> Address {
        self.part(builder, RECORDS, batches.record_len() * WORD)
    }
}
