//! Recording a batch's tasks in the loops that its schedule gives them.

use quadrille_device::plugin::Plan;

use super::Batch;
use super::dense::{Blocked, Product, TOGETHER};
use super::nodes::{Line, zero_blocks};
use super::scalars::Scalar;
use super::schedule::{LineMethod, Nest, Nodes, Pass, Schedule, Task};
use super::single::Scales;
use super::storage::{Position, Storage};
use crate::batches::Batches;
use crate::lower::function::{self, Points};
use crate::program::{
    Address, Binary, Binding, Builder, Deposit, Index, Op, Pointer, Unary, Value, WORD,
};

pub(super) struct Emitter<'a> {
    plan: &'a Plan,
    pub batches: &'a Batches,
    pub schedule: &'a Schedule<'a>,
    /// Whether each sum starts from zero.
    overwrites: &'a [bool],
    storage: Storage,
    pub batch: Batch,
    record: Address,
    /// The mask of the lanes that hold an element, for each vector of doubles in a batch.
    active: Vec<Value>,
    scales: Option<Scales>,
    inputs: Vec<Scalar<'a>>,
    outputs: Vec<Scalar<'a>>,
}

/// Runs `body` for each index below `count`, unrolled or in a loop.
pub(super) fn each(
    builder: &mut Builder,
    count: usize,
    is_flat: bool,
    mut body: impl FnMut(&mut Builder, Index),
) {
    if is_flat {
        for index in 0..count {
            body(builder, Index::fixed(index));
        }
    } else {
        builder.repeat(count, body);
    }
}

/// The place `steps` further on in one direction.
pub(super) fn along(mut at: Position, direction: usize, steps: usize) -> Position {
    at[direction] = at[direction].plus(steps);
    at
}

impl<'a> Emitter<'a> {
    /// `passes` counts those of the loop over batches.
    pub fn new(
        builder: &mut Builder,
        plan: &'a Plan,
        batches: &'a Batches,
        schedule: &'a Schedule<'a>,
        overwrites: &'a [bool],
        passes: Index,
    ) -> Self {
        let storage = Storage::new(builder, schedule, plan.points);
        let batch = Batch::current(passes);
        let record = batch.record(builder, batches);
        let lanes = builder.target().lanes;
        let mask = |first: usize| {
            if plan.elements.is_multiple_of(batches.lanes) {
                return builder.bits(u64::MAX);
            }
            let filled = builder.broadcast(record.plus(Batches::FILLED * WORD));
            let numbers = builder.data((first..first + lanes).map(|lane| lane as u64));
            let numbers = builder.pure(Op::Load(numbers), &[]);
            builder.binary(Binary::IntGt, filled, numbers)
        };
        let active = (0..batches.lanes).step_by(lanes).map(mask).collect();
        let inputs = Scalar::inputs(builder, plan, batches, &schedule.inputs, batch);
        let outputs = Scalar::outputs(builder, plan, &schedule.outputs, batch);
        Self {
            plan,
            batches,
            schedule,
            overwrites,
            storage,
            batch,
            record,
            active,
            scales: None,
            inputs,
            outputs,
        }
    }

    pub fn batch(mut self, builder: &mut Builder) {
        for (index, sum) in self.batches.sums.iter().enumerate() {
            if self.overwrites[index] && !sum.is_single {
                let vector = builder.bound(Binding::Argument(sum.argument));
                zero_blocks(builder, vector, self.record.plus(self.batches.sum_word(index) * WORD));
            }
        }
        self.scales = self.plan.scaling.map(|scaling| self.measure(builder, scaling));
        for nest in &self.schedule.nests {
            self.nest(builder, nest);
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
            LineMethod::Whole => self.tasks(builder, pass, first_task, at, None),
            LineMethod::Chunks(size) => {
                builder.chunks(pass.shape[pass.direction], size, &mut |builder, start, len| {
                    at[pass.direction] = start;
                    self.tasks(builder, pass, first_task, at, Some(len));
                })
            }
            LineMethod::Dense => self.dense(builder, pass, first_task, at),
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
                    for places in places.chunks(len.unwrap_or(1)) {
                        self.apply(builder, places);
                    }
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
        let points = Points { inputs, mask: self.active[0], numbers: self.active[0] };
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
        group: usize,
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
            group,
        }
    }

    /// The doubles of some nodes along a line, by component.
    pub fn gather_group(
        &self,
        builder: &mut Builder,
        nodes: &Nodes<'_>,
        at: Position,
        len: Option<usize>,
        group: usize,
    ) -> Vec<Value> {
        let line = self.node_line(builder, nodes, at, len, group);
        let vector = self.base(builder, nodes, nodes.nodal.argument);
        let prescribed = nodes.nodal.prescribed.map(|argument| self.base(builder, nodes, argument));
        line.gather(builder, vector, prescribed)
    }

    fn gather(
        &mut self,
        builder: &mut Builder,
        nodes: &Nodes<'_>,
        at: Position,
        len: Option<usize>,
    ) {
        let len = len.unwrap_or(self.schedule.tensors[nodes.tensors[0].1][0]);
        let values = match &self.scales {
            Some(scales) => self.gather_floats(builder, scales, nodes, at, len),
            None => self.gather_group(builder, nodes, at, Some(len), 0),
        };
        for (place, value) in values.into_iter().enumerate() {
            self.storage.write(
                builder,
                nodes.tensors[place / len].1,
                along(at, 0, place % len),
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
        let mut line = self.node_line(builder, nodes, at, len, 0);
        let argument = nodes.nodal.argument;
        let read = |place: usize| {
            self.storage.read(
                builder,
                nodes.tensors[place / line.len].1,
                along(at, 0, place % line.len),
            )
        };
        let values: Vec<_> = (0..nodes.tensors.len() * line.len).map(read).collect();
        let mut sums = self.batches.sums.iter().zip(self.overwrites);
        let stores =
            sums.any(|(sum, &overwrites)| sum.argument == argument && sum.is_single && overwrites);
        let vector = self.base(builder, nodes, argument);
        let how = if stores { Deposit::Store } else { Deposit::Add };
        let Some(scales) = &self.scales else {
            return line.scatter(builder, vector, values, self.active[0], how);
        };
        // The first element goes last, after the lanes that repeat it.
        for group in [1, 0] {
            let widen = |&floats: &Value| {
                let doubles = builder.pure(Op::Unary(Unary::Widen(group as u8)), &[floats]);
                builder.binary(Binary::Mul, doubles, scales.after[group])
            };
            let doubles = values.iter().map(widen).collect();
            line.group = group;
            line.scatter(builder, vector, doubles, self.active[group], how);
        }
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
            Scalar::Stored { start, stride: 0 } => builder.pure(Op::Load(start), &[]),
            Scalar::Stored { start, stride } => {
                let address = self.stored(builder, start, stride, at);
                builder.load(address)
            }
            Scalar::Packed { starts, stride, half } => {
                let [first, second] =
                    starts.map(|start| self.input(builder, Scalar::Stored { start, stride }, at));
                builder.binary(half, first, second)
            }
            Scalar::Axis { direction, values, .. } if at[direction].is_fixed() => {
                builder.real(values[at[direction].offset])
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
        let count = self.plan.point_count();
        let lanes = builder.target().lanes;
        let first = builder.indexed(Pointer::NULL, self.batch.start, lanes * count);
        let [i, j, k] = self.point_terms(at, 1);
        let start = builder.number(first, &[(self.batch.passes, lanes * count), i, j, k]);
        let ramp = builder.ramp(count);
        Points {
            inputs,
            mask: self.active[0],
            numbers: builder.binary(Binary::IntAdd, start, ramp),
        }
    }

    /// Applies the function at some places together.
    fn apply(&mut self, builder: &mut Builder, places: &[Position]) {
        let all: Vec<_> = places.iter().map(|&at| self.points(builder, at)).collect();
        function::lower(builder, &self.plan.function, &all, &mut |builder, copy, output, value| {
            match self.outputs[output] {
                Scalar::Tensor(tensor) => self.storage.write(builder, tensor, places[copy], value),
                Scalar::Stored { start, stride } => {
                    let address = self.stored(builder, start, stride, places[copy]);
                    builder.store(address, value);
                }
                Scalar::Packed { .. } | Scalar::Axis { .. } | Scalar::Ignored => {}
            }
        });
    }
}
