//! A plan as one loop over batches of elements, with an element in each lane.

use std::mem::offset_of;

use quadrille_core::Result;
use quadrille_core::ir::Function;
use quadrille_core::plugin::{Input, Output, Plan, PointLayout};

use super::dense::{Blocked, Product, TOGETHER};
use super::function::{self, Points};
use super::nodes::{Line, zero_blocks};
use super::schedule::{Form, Nest, Nodes, Pass, Schedule, Task};
use super::storage::{Position, Storage};
use crate::batches::Batches;
use crate::program::{
    Address, Binary, Binding, Builder, Count, Deposit, Header, Index, LINE, Pointer, Program,
    Stream, Target, Value, WORD,
};

/// The address of [`Batches::records`].
pub(crate) const RECORDS: Binding = Binding::Own(0);

/// Data smaller than this, in bytes, is expected to stay in cache between runs.
const CACHED: usize = 1 << 18;
/// Stored values are asked for at least this many bytes before they are used.
const LEAD: usize = 2048;

/// How values at points are stored: in the order in which a batch reads them.
pub(crate) fn point_layout(lanes: usize, points: usize, components: usize) -> PointLayout {
    PointLayout::by_point(lanes, points, components)
}

/// Roughly how many instructions a batch takes.
pub(crate) fn work(plan: &Plan, function: &Function) -> usize {
    let inputs = plan
        .inputs
        .iter()
        .filter_map(|input| if let Input::Nodal(n) = input { Some(n) } else { None });
    let outputs = plan
        .outputs
        .iter()
        .filter_map(|output| if let Output::Nodal(n) = output { Some(n) } else { None });
    let of_field = |nodal: &quadrille_core::plugin::Nodal| {
        let step = |(index, step): (usize, &quadrille_core::plugin::Step)| {
            let each = match step {
                quadrille_core::plugin::Step::Nodes { .. } => 16,
                quadrille_core::plugin::Step::Sweep { table, .. } => table.columns(),
            };
            each * nodal.evaluation.shape(index).iter().product::<usize>()
        };
        nodal.restriction.components()
            * nodal.evaluation.steps.iter().enumerate().map(step).sum::<usize>()
    };
    let at_a_point =
        1 + function::cost(function) + function.inputs().len() + function.outputs().len();
    plan.point_count() * at_a_point + inputs.chain(outputs).map(of_field).sum::<usize>()
}

/// Where one of the function's inputs or outputs is.
#[derive(Clone, Copy)]
enum Scalar<'a> {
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

struct Emitter<'a> {
    plan: &'a Plan,
    function: &'a Function,
    batches: &'a Batches,
    schedule: &'a Schedule<'a>,
    /// Whether each sum starts from zero.
    overwrites: &'a [bool],
    storage: Storage,
    /// The passes that the loop over batches has completed.
    batch: Index,
    record: Address,
    /// The mask of the lanes that hold an element.
    active: Value,
    inputs: Vec<Scalar<'a>>,
    outputs: Vec<Scalar<'a>>,
}

/// `function` is the plan's, with its calls inlined. Failures are numbered by element, then by point.
pub(crate) fn lower(
    plan: &Plan,
    function: &Function,
    batches: &Batches,
    overwrites: &[bool],
    target: Target,
) -> Result<Program> {
    let schedule = Schedule::new(plan, function, batches, target);
    let mut builder = Builder::new(target);
    let storage = Storage::new(&mut builder, &schedule, plan.points);
    let batch = builder.begin_repeat(Count::Stored(Address::frame(offset_of!(Header, count))));
    prefetch(&mut builder, plan, batches, batch);
    let record = of_batch(&mut builder, RECORDS, Now::First, batch, batches.record_len() * WORD);
    let active = if plan.elements.is_multiple_of(target.lanes) {
        builder.bits(u64::MAX)
    } else {
        let (filled, lanes) =
            (builder.broadcast(record.plus(Batches::FILLED * WORD)), builder.ramp(1));
        builder.binary(Binary::IntGt, filled, lanes)
    };
    let (inputs, outputs) = (Vec::new(), Vec::new());
    let schedule = &schedule;
    let mut emitter = Emitter {
        plan,
        function,
        batches,
        schedule,
        overwrites,
        storage,
        batch,
        record,
        active,
        inputs,
        outputs,
    };
    emitter.locate_scalars(&mut builder);
    for (index, sum) in batches.sums.iter().enumerate() {
        if overwrites[index] && !sum.is_single {
            let vector = builder.bound(Binding::Argument(sum.argument));
            zero_blocks(&mut builder, vector, record.plus(batches.sum_word(index) * WORD));
        }
    }
    schedule.nests.iter().for_each(|nest| emitter.nest(&mut builder, nest));
    builder.end(None);
    builder.finish(function.name())
}

/// Which word of the header names the batch at which the loop starts.
#[derive(Clone, Copy)]
enum Now {
    First = offset_of!(Header, first) as isize,
    Ahead = offset_of!(Header, ahead) as isize,
}

/// A batch's part of an array that has `stride` bytes for each.
fn of_batch(
    builder: &mut Builder,
    array: Binding,
    now: Now,
    batch: Index,
    stride: usize,
) -> Address {
    let start = builder.bound(array);
    let first = builder.indexed(start, Address::frame(now as usize), stride);
    builder.address(first, 0, &[(batch, stride)])
}

/// Has everything that the next batch reads or writes fetched during this one.
fn prefetch(builder: &mut Builder, plan: &Plan, batches: &Batches, batch: Index) {
    let (mut stored, mut nodal) = (Vec::new(), Vec::new());
    for input in &plan.inputs {
        match *input {
            Input::Nodal(ref field) => nodal.push(field),
            Input::Points { argument, components } => {
                stored.push((argument, components * plan.point_count()))
            }
            Input::Element { argument, components } => stored.push((argument, components)),
            Input::Axis { .. } => {}
        }
    }
    for output in &plan.outputs {
        match *output {
            Output::Nodal(ref field) => nodal.push(field),
            Output::Points { argument, components } => {
                stored.push((argument, components * plan.point_count()))
            }
        }
    }
    for (argument, vectors) in stored {
        let bytes = vectors * builder.target().vector();
        if bytes * batches.count > CACHED {
            let start = of_batch(builder, Binding::Argument(argument), Now::Ahead, batch, bytes);
            let start = start.plus(LEAD.saturating_sub(bytes));
            builder.prefetch(Stream { start, list: None, lines: bytes.div_ceil(LINE) });
        }
    }
    let record = of_batch(builder, RECORDS, Now::Ahead, batch, batches.record_len() * WORD);
    for (index, window) in batches.windows.iter().enumerate() {
        let word = |place: usize| record.plus((batches.window_word(index) + place) * WORD);
        let follow = |builder: &mut Builder, parent, place| Address {
            pointer: builder.indexed(parent, word(place), 1),
            offset: 0,
        };
        if window.patterns.len() > CACHED {
            let start = follow(builder, Pointer::NULL, 1);
            builder.prefetch(Stream { start, list: None, lines: window.size.div_ceil(LINE) });
        }
        let mut arguments: Vec<_> = nodal
            .iter()
            .filter(|field| batches.windows_of(field).any(|w| w == index))
            .map(|field| field.argument)
            .collect();
        arguments.dedup();
        for argument in
            arguments.into_iter().filter(|_| window.restriction.vector_len() * WORD > CACHED)
        {
            let vector = builder.bound(Binding::Argument(argument));
            let (start, list) =
                (follow(builder, vector, 0), Some(follow(builder, Pointer::NULL, 2)));
            builder.prefetch(Stream { start, list, lines: window.lines });
        }
    }
}

/// Runs `body` for each index below `count`, unrolled or in a loop.
fn each(
    builder: &mut Builder,
    count: usize,
    is_flat: bool,
    mut body: impl FnMut(&mut Builder, Index),
) {
    if is_flat {
        (0..count).for_each(|index| body(builder, Index::fixed(index)));
    } else {
        builder.repeat(count, body);
    }
}

/// The place `steps` further on in one direction.
fn along(mut at: Position, direction: usize, steps: usize) -> Position {
    at[direction] = at[direction].plus(steps);
    at
}

impl<'a> Emitter<'a> {
    fn locate_scalars(&mut self, builder: &mut Builder) {
        let (lanes, count, batch) = (builder.target().lanes, self.plan.point_count(), self.batch);
        let stored = |builder: &mut Builder, argument, points, components| {
            let layout = point_layout(lanes, points, components);
            let start = of_batch(
                builder,
                Binding::Argument(argument),
                Now::First,
                batch,
                layout.group_stride * WORD,
            );
            let stride = if points == 1 { 0 } else { layout.point_stride * WORD };
            (0..components).map(move |c| Scalar::Stored {
                start: start.plus(c * layout.component_stride * WORD),
                stride,
            })
        };
        let tensors = |tensors: &'a [Option<usize>], first: usize, count: usize| {
            tensors[first..][..count]
                .iter()
                .map(|tensor| tensor.map_or(Scalar::Ignored, Scalar::Tensor))
        };
        for input in &self.plan.inputs {
            let inputs = &mut self.inputs;
            match *input {
                Input::Nodal(_) => {
                    inputs.extend(tensors(&self.schedule.inputs, inputs.len(), input.scalars()))
                }
                Input::Points { argument, components } => {
                    inputs.extend(stored(builder, argument, count, components))
                }
                Input::Element { argument, components } => {
                    inputs.extend(stored(builder, argument, 1, components))
                }
                Input::Axis { direction, ref values } => {
                    let data = builder.data(values.iter().map(|value| value.to_bits()));
                    inputs.push(Scalar::Axis { direction, values, data });
                }
            }
        }
        for output in &self.plan.outputs {
            let outputs = &mut self.outputs;
            match *output {
                Output::Nodal(_) => {
                    outputs.extend(tensors(&self.schedule.outputs, outputs.len(), output.scalars()))
                }
                Output::Points { argument, components } => {
                    outputs.extend(stored(builder, argument, count, components))
                }
            }
        }
    }

    fn nest(&mut self, builder: &mut Builder, nest: &Nest) {
        let (earlier, passes) = self.schedule.passes[..nest.passes.end].split_at(nest.passes.start);
        let outer = passes[0].across()[0];
        each(builder, passes[0].shape[outer], self.schedule.is_flat, |builder, plane| {
            let mut first_task = earlier.iter().map(|pass| pass.tasks.len()).sum();
            for pass in passes {
                let inner = pass.across()[1];
                each(builder, pass.shape[inner], nest.is_flat, |builder, line| {
                    let mut at = Position::default();
                    (at[outer], at[inner]) = (plane, line);
                    self.line(builder, pass, first_task, at);
                });
                first_task += pass.tasks.len();
            }
        });
    }

    fn line(
        &mut self,
        builder: &mut Builder,
        pass: &Pass<'_>,
        first_task: usize,
        mut at: Position,
    ) {
        match pass.form {
            Form::Whole => self.tasks(builder, pass, first_task, at, None),
            Form::Chunks(size) => {
                builder.chunks(pass.shape[pass.direction], size, &mut |builder, start, len| {
                    at[pass.direction] = start;
                    self.tasks(builder, pass, first_task, at, Some(len));
                })
            }
            Form::Dense => self.dense(builder, pass, first_task, at),
        }
    }

    /// Does a pass's tasks to a line, or to the `len` places from `at` on.
    fn tasks(
        &mut self,
        builder: &mut Builder,
        pass: &Pass<'_>,
        first_task: usize,
        at: Position,
        len: Option<usize>,
    ) {
        for (task, number) in pass.tasks.iter().zip(first_task..) {
            self.storage.enter(number);
            match task {
                Task::Gather(nodes) => self.gather(builder, nodes, at, len),
                Task::Scatter(nodes) => self.scatter(builder, nodes, at, len),
                &Task::Sweep { source, target, kernel } => {
                    self.sweep(builder, [source, target], kernel, at, pass.direction)
                }
                Task::Function => {
                    let count = len.unwrap_or(self.plan.points[pass.direction]);
                    let places: Vec<_> =
                        (0..count).map(|step| along(at, pass.direction, step)).collect();
                    places.chunks(len.unwrap_or(1)).for_each(|places| self.apply(builder, places));
                }
            }
        }
    }

    fn sweep(
        &mut self,
        builder: &mut Builder,
        [source, target]: [usize; 2],
        kernel: usize,
        at: Position,
        direction: usize,
    ) {
        let line = self.schedule.kernels[kernel].line.as_ref().expect("the table is small");
        let read = |step| self.storage.read(builder, source, along(at, direction, step));
        let inputs = (0..line.inputs().len()).map(read).collect();
        let points = Points { inputs, mask: self.active, numbers: self.active };
        function::lower(builder, line, &[points], &mut |builder, _, row, value| {
            self.storage.write(builder, target, along(at, direction, row), value);
        });
    }

    fn dense(&mut self, builder: &mut Builder, pass: &Pass<'_>, first_task: usize, at: Position) {
        self.storage.enter(first_task);
        let mut table = None;
        let product = |(task, number): (&Task<'_>, usize)| {
            let &Task::Sweep { source, target, kernel } = task else {
                unreachable!("a dense pass only sweeps")
            };
            table = Some(&self.schedule.kernels[kernel].table);
            Product { source, target, adds: self.storage.is_begun(target, number) }
        };
        let products: Vec<_> = pass.tasks.iter().zip(first_task..).map(product).collect();
        let blocked = Blocked::new(builder, table.expect("a pass has a task"), products.len());
        for products in products.chunks(TOGETHER) {
            blocked.apply(builder, &self.storage, products, at, pass.direction);
        }
    }

    /// The current batch's base entry of a vector.
    fn base(&self, builder: &mut Builder, nodes: &Nodes<'_>, argument: usize) -> Pointer {
        let vector = builder.bound(Binding::Argument(argument));
        builder.indexed(vector, self.record.plus(self.batches.window_word(nodes.window) * WORD), 1)
    }

    fn node_line(
        &self,
        builder: &mut Builder,
        nodes: &Nodes<'_>,
        start: Position,
        len: Option<usize>,
    ) -> Line<'a> {
        let word = self.record.plus((self.batches.window_word(nodes.window) + 1) * WORD);
        let shape = self.schedule.tensors[nodes.tensors[0].1];
        Line {
            window: &self.batches.windows[nodes.window],
            pattern: builder.indexed(Pointer::NULL, word, 1),
            shape,
            start,
            len: len.unwrap_or(shape[0]),
            components: nodes.tensors.iter().map(|&(component, _)| component).collect(),
        }
    }

    fn gather(
        &mut self,
        builder: &mut Builder,
        nodes: &Nodes<'_>,
        at: Position,
        len: Option<usize>,
    ) {
        let line = self.node_line(builder, nodes, at, len);
        let vector = self.base(builder, nodes, nodes.nodal.argument);
        let prescribed = nodes.nodal.prescribed.map(|argument| self.base(builder, nodes, argument));
        for (place, value) in line.gather(builder, vector, prescribed).into_iter().enumerate() {
            self.storage.write(
                builder,
                nodes.tensors[place / line.len].1,
                along(at, 0, place % line.len),
                value,
            );
        }
    }

    fn scatter(
        &mut self,
        builder: &mut Builder,
        nodes: &Nodes<'_>,
        at: Position,
        len: Option<usize>,
    ) {
        let (line, argument) = (self.node_line(builder, nodes, at, len), nodes.nodal.argument);
        let read = |place: usize| {
            self.storage.read(
                builder,
                nodes.tensors[place / line.len].1,
                along(at, 0, place % line.len),
            )
        };
        let values = (0..nodes.tensors.len() * line.len).map(read).collect();
        let mut sums = self.batches.sums.iter().zip(self.overwrites);
        let stores =
            sums.any(|(sum, &overwrites)| sum.argument == argument && sum.is_single && overwrites);
        let vector = self.base(builder, nodes, argument);
        line.scatter(
            builder,
            vector,
            values,
            self.active,
            if stores { Deposit::Store } else { Deposit::Add },
        );
    }

    /// A point's number within its element, as terms, times `stride`.
    fn point_terms(&self, at: Position, stride: usize) -> [(Index, usize); 3] {
        let [row, column, _] = self.plan.points;
        [(at[0], stride), (at[1], row * stride), (at[2], row * column * stride)]
    }

    fn stored(
        &self,
        builder: &mut Builder,
        start: Address,
        stride: usize,
        at: Position,
    ) -> Address {
        builder.address(start.pointer, start.offset as usize, &self.point_terms(at, stride))
    }

    fn input(&mut self, builder: &mut Builder, scalar: Scalar<'_>, at: Position) -> Value {
        match scalar {
            Scalar::Tensor(tensor) => self.storage.read(builder, tensor, at),
            Scalar::Stored { start, stride: 0 } => {
                builder.pure(crate::program::Op::Load(start), &[])
            }
            Scalar::Stored { start, stride } => {
                let address = self.stored(builder, start, stride, at);
                builder.load(address)
            }
            Scalar::Axis { direction, values, .. } if at[direction].is_fixed() => {
                builder.float(values[at[direction].offset])
            }
            Scalar::Axis { direction, data, .. } => {
                let address =
                    builder.address(data.pointer, data.offset as usize, &[(at[direction], WORD)]);
                builder.broadcast(address)
            }
            Scalar::Ignored => builder.bits(0),
        }
    }

    fn points(&mut self, builder: &mut Builder, at: Position) -> Points {
        let inputs = (0..self.inputs.len())
            .map(|index| self.input(builder, self.inputs[index], at))
            .collect();
        let (count, lanes) = (self.plan.point_count(), builder.target().lanes);
        let first =
            builder.indexed(Pointer::NULL, Address::frame(Now::First as usize), lanes * count);
        let [i, j, k] = self.point_terms(at, 1);
        let (start, ramp) =
            (builder.number(first, &[(self.batch, lanes * count), i, j, k]), builder.ramp(count));
        Points { inputs, mask: self.active, numbers: builder.binary(Binary::IntAdd, start, ramp) }
    }

    /// Applies the function at some places together.
    fn apply(&mut self, builder: &mut Builder, places: &[Position]) {
        let all: Vec<_> = places.iter().map(|&at| self.points(builder, at)).collect();
        function::lower(
            builder,
            self.function,
            &all,
            &mut |builder, copy, output, value| match self.outputs[output] {
                Scalar::Tensor(tensor) => self.storage.write(builder, tensor, places[copy], value),
                Scalar::Stored { start, stride } => {
                    let address = self.stored(builder, start, stride, places[copy]);
                    builder.store(address, value);
                }
                Scalar::Axis { .. } | Scalar::Ignored => {}
            },
        );
    }
}
