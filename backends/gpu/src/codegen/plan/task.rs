//! A task as device code.

use super::nodes::Field;
use super::schedule::{AXES, COMPONENT, Op, Pass, Sweep, Task};
use super::writer::Writer;
use crate::codegen::text::{linear, put};

/// Writes one task into the writer's kernel.
pub(super) fn write(writer: &mut Writer, task: &Task) {
    let depth = writer.kernel.text.depth();
    put!(writer.kernel.text, "// {}", describe(task));
    writer.open_items(&task.spread);
    writer.define_element(&task.spread);
    writer.kernel.text.open("if (element < end)");
    let mut tile = Tile { writer, task, arrays: Vec::new() };
    tile.prepare();
    task.passes.iter().for_each(|pass| tile.pass(pass));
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
}

impl<'w> Tile<'_, 'w> {
    /// Declares an array for each tensor but those that only the function touches, and finds the offsets.
    fn prepare(&mut self) {
        let (schedule, mut fields) = (self.writer.schedule, Vec::new());
        for op in self.task.ops().filter(|op| !matches!(op, Op::Function)) {
            let access = schedule.access(op);
            for tensor in access.reads.into_iter().chain(access.writes) {
                if !self.arrays.contains(&(tensor, false)) {
                    self.arrays.push((tensor, false));
                }
            }
            if let Some(mut field) = self.field(op).filter(|field| !fields.contains(&field.name)) {
                field.locate();
                fields.push(field.name);
            }
        }
        for &(tensor, _) in &self.arrays {
            let len = self.strides(tensor)[4];
            put!(self.writer.kernel.text, "double {}[{len}];", schedule.tensors[tensor].name);
        }
    }

    fn field(&mut self, op: &Op) -> Option<Field<'_, 'w>> {
        let Writer { factored, unit, kernel, .. } = &mut *self.writer;
        let (side, run) = match *op {
            Op::Gather { run, .. } => ("in", &factored.inputs[run]),
            Op::Scatter { run, .. } => ("out", &factored.outputs[run]),
            _ => return None,
        };
        Some(Field { unit, kernel, nodal: run.nodal, name: format!("{side}{}", run.field) })
    }

    /// The distance along each axis of a tensor's array, then its length.
    fn strides(&self, tensor: usize) -> [usize; 5] {
        let (extents, mut strides) =
            (self.writer.schedule.tensors[tensor].extents, [0, 0, 0, 0, 1]);
        for axis in (0..4).filter(|&axis| self.task.held[axis] && extents[axis] > 1) {
            (strides[axis], strides[4]) = (strides[4], strides[4] * extents[axis]);
        }
        strides
    }

    fn in_array(&self, tensor: usize, indices: [&str; 4]) -> String {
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
            access.writes.iter().for_each(|&tensor| self.mark_filled(tensor));
            self.writer.kernel.text.close_to(inner);
        }
        self.writer.kernel.text.close_to(outer);
    }

    fn mark_filled(&mut self, tensor: usize) {
        self.arrays
            .iter_mut()
            .filter(|(other, _)| *other == tensor)
            .for_each(|array| array.1 = true);
    }

    /// Does an operation to one line of each component, with whatever it loads and stores.
    fn line(&mut self, op: &Op, direction: Option<usize>, reads: &[usize], writes: &[usize]) {
        let any = writes.first().unwrap_or_else(|| &reads[0]);
        self.open(Some(COMPONENT), &self.writer.schedule.tensors[*any].extents);
        for &tensor in reads {
            if self.arrays.contains(&(tensor, false)) {
                self.copy(tensor, direction, |array, memory| format!("{array} = {memory};"));
                self.mark_filled(tensor);
            }
        }
        match op {
            Op::Sweep(sweep) => self.sweep(sweep),
            _ => self.transfer(op, *any, direction),
        }
        for &tensor in writes {
            if self.writer.storage.buffer(tensor).is_some() {
                self.copy(tensor, direction, |array, memory| format!("{memory} = {array};"));
            }
        }
    }

    fn copy(
        &mut self,
        tensor: usize,
        direction: Option<usize>,
        statement: fn(&str, &str) -> String,
    ) {
        let array = self.in_array(tensor, ["x", "y", "z", "c"]);
        let statement = statement(&array, &self.writer.in_memory(tensor, "c"));
        let depth = self.writer.kernel.text.depth();
        self.open(direction, &self.writer.schedule.tensors[tensor].extents);
        self.writer.kernel.text.line(&statement);
        self.writer.kernel.text.close_to(depth);
    }

    fn sweep(&mut self, sweep: &Sweep) {
        let (mut start, direction) = (["x", "y", "z", "c"], sweep.direction);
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
        let (factored, extents) =
            (self.writer.factored, self.writer.schedule.tensors[tensor].extents);
        let (run, delivery) = match *op {
            Op::Gather { run, .. } => (&factored.inputs[run], None),
            Op::Scatter { run, .. } => {
                (&factored.outputs[run], Some(self.writer.deliveries[factored.outputs[run].field]))
            }
            _ => unreachable!("only gathers and scatters touch nodes"),
        };
        let depth = self.writer.kernel.text.depth();
        self.open(direction, &extents);
        if self.writer.kernel.text.depth() == depth {
            self.writer.kernel.text.open("");
        }
        put!(self.writer.kernel.text, "const int node = {};", place(run.first, run.shape));
        let value = self.in_array(tensor, ["x", "y", "z", "c"]);
        let component = if run.components() > 1 { "c" } else { "0" };
        let mut field = self.field(op).expect("a gather or a scatter has a field");
        match delivery {
            None => field.gather(&value, component),
            Some(delivery) => field.scatter(&value, component, delivery),
        }
        self.writer.kernel.text.close_to(depth);
    }
}

/// The number of the current entry in a tensor of some shape, counting from `first`.
pub(super) fn place(first: usize, shape: [usize; 3]) -> String {
    let stride = |d: usize| if shape[d] > 1 { shape[..d].iter().product() } else { 0 };
    linear([("1", first), ("x", stride(0)), ("y", stride(1)), ("z", stride(2))])
}
