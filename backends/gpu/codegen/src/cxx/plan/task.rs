//! A task as device code.

use super::nodes::{Delivery, Field};
use super::scaling::Scales;
use super::writer::Writer;
use crate::cxx::text::{linear, put};
use crate::schedule::factor::Run;
use crate::schedule::tasks::{AXES, COMPONENT, Op, Pass, Sweep, Task};

/// The current indices.
pub(super) const HERE: [&str; 4] = ["x", "y", "z", "c"];

/// Writes one task into the writer's kernel.
pub(super) fn write(writer: &mut Writer, task: &Task) {
    let depth = writer.kernel.text.depth();
    put!(writer.kernel.text, "// {}", describe(task));
    writer.open_tiles(task);
    let mut tile = Tile::new(writer, task);
    tile.prepare();
    for pass in &task.passes {
        tile.pass(pass);
    }
    writer.kernel.text.close_to(depth);
}

fn describe(task: &Task) -> String {
    let describe = |op: &Op| match op {
        Op::Gather { .. } => "gather".into(),
        Op::Sweep(sweep) => format!("sweep along {}", AXES[sweep.direction]),
        Op::Function => "the function".into(),
        Op::Scatter { .. } => "scatter".into(),
    };
    let mut steps: Vec<String> = task.ops().map(describe).collect();
    steps.dedup();
    steps.join(", ")
}

/// Writes what one thread does to its tile.
pub(super) struct Tile<'a, 'w> {
    pub writer: &'a mut Writer<'w>,
    pub task: &'a Task,
    /// The tensors that have an array in registers, and whether it has been filled.
    arrays: Vec<(usize, bool)>,
    /// The last index along x, if lines there are handed on to the next element.
    seam: Option<usize>,
}

impl<'a, 'w> Tile<'a, 'w> {
    pub fn new(writer: &'a mut Writer<'w>, task: &'a Task) -> Self {
        Self { writer, task, arrays: Vec::new(), seam: None }
    }

    /// Finds the offsets and scales, and declares an array for each tensor but those that only the function touches.
    fn prepare(&mut self) {
        self.locate(false);
        self.find_scales();
        let schedule = self.writer.schedule;
        for op in self.task.ops().filter(|op| !matches!(op, Op::Function)) {
            let access = schedule.access(op);
            for tensor in access.reads.into_iter().chain(access.writes) {
                if !self.arrays.contains(&(tensor, false)) {
                    self.arrays.push((tensor, false));
                }
            }
        }
        let real = self.writer.unit.real();
        for &(tensor, _) in &self.arrays {
            let len = self.strides(tensor)[4];
            put!(self.writer.kernel.text, "{real} {}[{len}];", schedule.tensors[tensor].name);
        }
    }

    /// Finds the offsets of the task's fields, or only of those that are scaled.
    pub fn locate(&mut self, only_scaled: bool) {
        let has_scales = self.writer.scales == Scales::Shared;
        let mut fields = Vec::new();
        for op in self.task.ops() {
            if only_scaled && !self.writer.is_scaled(op) {
                continue;
            }
            let row = self.run(op).map_or(1, |run| run.shape[0]);
            let joins = self.joins_seams(op);
            if let Some(mut field) = self.field(op).filter(|field| !fields.contains(&field.name)) {
                field.locate(row);
                if joins {
                    field.join_seams(row, has_scales);
                }
                fields.push(field.name);
                self.seam = joins.then_some(row - 1);
            }
        }
    }

    /// Whether `op` is a scatter whose lines can be summed across seams before they are swept.
    fn joins_seams(&self, op: &Op) -> bool {
        let (Op::Scatter { .. }, Some(run)) = (op, self.run(op)) else { return false };
        let restriction = &run.nodal.restriction;
        let [row, ..] = run.shape;
        let is_plain = restriction.addressing().offsets.is_some()
            && restriction.addressing().transform.is_none();
        is_plain
            && self.writer.deliveries[run.field] == Delivery::Atomic
            && run.shape.iter().product::<usize>() == restriction.nodes()
            && row > 1
            && self.writer.elements > 1
            && !self.task.held[0]
            && !self.task.has_function()
            && (self.writer.factored.plan.scaling.is_none() || self.writer.scales == Scales::Shared)
    }

    /// The run that `op` gathers or scatters.
    fn run(&self, op: &Op) -> Option<&'w Run<'w>> {
        match *op {
            Op::Gather { run, .. } => Some(&self.writer.factored.inputs[run]),
            Op::Scatter { run, .. } => Some(&self.writer.factored.outputs[run]),
            _ => None,
        }
    }

    pub fn field(&mut self, op: &Op) -> Option<Field<'_, 'w>> {
        let run = self.run(op)?;
        let side = if matches!(op, Op::Gather { .. }) { "in" } else { "out" };
        let Writer { unit, kernel, .. } = &mut *self.writer;
        Some(Field { unit, kernel, nodal: run.nodal, name: format!("{side}{}", run.field) })
    }

    /// The distance along each axis of a tensor's array, then its length.
    pub fn strides(&self, tensor: usize) -> [usize; 5] {
        let extents = self.writer.schedule.tensors[tensor].extents;
        let mut strides = [0, 0, 0, 0, 1];
        for axis in (0..4).filter(|&axis| self.task.held[axis] && extents[axis] > 1) {
            (strides[axis], strides[4]) = (strides[4], strides[4] * extents[axis]);
        }
        strides
    }

    pub fn in_array(&self, tensor: usize, indices: [&str; 4]) -> String {
        let index = linear(indices.into_iter().zip(self.strides(tensor)));
        format!("{}[{index}]", self.writer.schedule.tensors[tensor].name)
    }

    /// One component of a tensor at the current point: in its array if that holds it or is to.
    pub fn entry(&self, tensor: usize, component: &str, is_read: bool) -> String {
        if self.arrays.contains(&(tensor, is_read)) {
            self.in_array(tensor, ["x", "y", "z", component])
        } else {
            self.writer.in_memory(tensor, component)
        }
    }

    /// Opens a loop over an axis, if the tile holds more than one of it.
    pub fn open(&mut self, axis: Option<usize>, extents: &[usize]) {
        if let Some(axis) = axis.filter(|&axis| self.task.held[axis] && extents[axis] > 1) {
            self.writer.kernel.text.unrolled(AXES[axis], extents[axis]);
        }
    }

    fn pass(&mut self, pass: &Pass) {
        let outer = self.writer.kernel.text.depth();
        for axis in (0..3).rev().filter(|&axis| Some(axis) != pass.direction) {
            self.open(Some(axis), &pass.extents);
        }
        let inner = self.writer.kernel.text.depth();
        for op in &pass.ops {
            let access = self.writer.schedule.access(op);
            match op {
                Op::Function => self.function(pass),
                _ => self.line(op, pass.direction, &access.reads, &access.writes),
            }
            for &tensor in &access.writes {
                self.mark_filled(tensor);
            }
            self.writer.kernel.text.close_to(inner);
        }
        self.writer.kernel.text.close_to(outer);
    }

    fn mark_filled(&mut self, tensor: usize) {
        for array in self.arrays.iter_mut().filter(|(other, _)| *other == tensor) {
            array.1 = true;
        }
    }

    /// Does an operation to one line of each component, with whatever it loads and stores.
    fn line(&mut self, op: &Op, direction: Option<usize>, reads: &[usize], writes: &[usize]) {
        let any = writes.first().unwrap_or_else(|| &reads[0]);
        self.open(Some(COMPONENT), &self.writer.schedule.tensors[*any].extents);
        for &tensor in reads {
            if self.arrays.contains(&(tensor, false)) {
                self.load(tensor, direction);
                self.mark_filled(tensor);
            }
        }
        match op {
            Op::Sweep(sweep) => self.sweep(sweep),
            _ => self.transfer(op, *any, direction),
        }
        for &tensor in writes {
            if self.writer.storage.buffer(tensor).is_some() {
                let array = self.in_array(tensor, HERE);
                let memory = self.writer.in_memory(tensor, "c");
                self.along(tensor, direction, &format!("{memory} = {array};"));
            }
        }
    }

    fn load(&mut self, tensor: usize, direction: Option<usize>) {
        let array = self.in_array(tensor, HERE);
        let memory = self.writer.in_memory(tensor, "c");
        self.along(tensor, direction, &format!("{array} = {memory};"));
        if let Some(last) = self.seam {
            let before =
                self.writer.in_memory_at(tensor, [&last.to_string(), "y", "z", "c", "(e - 1)"]);
            let ratio = if self.writer.scales == Scales::Shared { "ratios[e] * " } else { "" };
            self.along(tensor, direction, &format!("if (takes_over) {array} += {ratio}{before};"));
        }
    }

    /// Runs a statement for each entry of a line of `tensor`.
    fn along(&mut self, tensor: usize, direction: Option<usize>, statement: &str) {
        let depth = self.writer.kernel.text.depth();
        self.open(direction, &self.writer.schedule.tensors[tensor].extents);
        self.writer.kernel.text.line(statement);
        self.writer.kernel.text.close_to(depth);
    }

    fn sweep(&mut self, sweep: &Sweep) {
        let mut start = HERE;
        let direction = sweep.direction;
        start[direction] = "0";
        let extents = self.writer.schedule.tensors[sweep.target].extents;
        let step: usize =
            (0..direction).filter(|&d| self.task.held[d]).map(|d| extents[d]).product();
        let tensors = sweep.terms.iter().map(|term| term.source).chain([sweep.target]);
        let lines = tensors.map(|tensor| format!("&{}", self.in_array(tensor, start)));
        let arguments: Vec<_> = [step.to_string()].into_iter().chain(lines).collect();
        let line = (sweep.terms.iter().map(|term| term.table).collect(), extents[direction]);
        let Writer { tables, unit, kernel, factored, .. } = &mut *self.writer;
        kernel.text.list(&tables.sweep(unit, &factored.tables, line), &arguments, ";");
    }

    /// Gathers or scatters one line of `tensor`.
    fn transfer(&mut self, op: &Op, tensor: usize, direction: Option<usize>) {
        let run = self.run(op).expect("only gathers and scatters touch nodes");
        let delivery = matches!(op, Op::Scatter { .. }).then(|| self.writer.deliveries[run.field]);
        let extents = self.writer.schedule.tensors[tensor].extents;
        let depth = self.writer.kernel.text.depth();
        self.open(direction, &extents);
        if self.writer.kernel.text.depth() == depth {
            self.writer.kernel.text.open("");
        }
        put!(self.writer.kernel.text, "const int node = {};", place(run.first, run.shape));
        let mut value = self.in_array(tensor, HERE);
        if delivery.is_some() && self.writer.factored.plan.scaling.is_some() {
            value = format!("scale * {value}");
        }
        let component = self.component(op);
        let is_scaled = self.writer.is_scaled(op);
        let mut field = self.field(op).expect("a gather or a scatter has a field");
        match delivery {
            None if is_scaled => self.gather_scaled(op, &value),
            None => field.gather(&value, component),
            Some(delivery) => field.scatter(&value, component, delivery),
        }
        self.writer.kernel.text.close_to(depth);
    }

    /// The current component of what `op` gathers or scatters.
    pub fn component(&self, op: &Op) -> &'static str {
        if self.run(op).is_some_and(|run| run.components() > 1) { "c" } else { "0" }
    }
}

/// The number of the current entry in a tensor of some shape, counting from `first`.
pub(super) fn place(first: usize, shape: [usize; 3]) -> String {
    let stride = |d: usize| if shape[d] > 1 { shape[..d].iter().product() } else { 0 };
    linear([("1", first), ("x", stride(0)), ("y", stride(1)), ("z", stride(2))])
}
