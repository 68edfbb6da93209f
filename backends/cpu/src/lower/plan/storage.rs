//! Where the tensors between tasks live: in values within one loop body, and otherwise in the frame.

use rustc_hash::FxHashMap;

use super::schedule::{LineMethod, Schedule};
use crate::program::{Address, Binary, Builder, Index, Pointer, Value};

/// A place in a tensor.
pub(super) type Position = [Index; 3];

/// What is known of one tensor. Tasks are numbered through all the passes.
#[derive(Clone, Default)]
struct Life {
    writes: Vec<usize>,
    /// The tasks that read or write it.
    touches: Vec<usize>,
    buffer: Option<usize>,
}

/// Part of the frame, which tensors with the same strides use in turn. Since they agree on every
/// place, a task can overwrite the line that it has just read.
struct Buffer {
    /// In vectors. A buffer for one plane has 0 as its last.
    strides: [usize; 3],
    len: usize,
    /// The last task that touches its latest tensor.
    busy_until: usize,
    start: usize,
}

pub(super) struct Storage {
    /// The task being lowered.
    task: usize,
    /// For each task, the stretch of straight-line code that it is in.
    bodies: Vec<usize>,
    lives: Vec<Life>,
    buffers: Vec<Buffer>,
    /// The values of the current body.
    held: FxHashMap<(usize, [usize; 3]), Value>,
}

impl Storage {
    pub fn new(builder: &mut Builder, schedule: &Schedule<'_>, points: [usize; 3]) -> Self {
        let mut lives = vec![Life::default(); schedule.tensors.len()];
        let mut bodies = vec![];
        let mut nests = vec![];
        let mut is_dense = vec![];
        let mut births = Vec::<usize>::new();
        for (nest_index, nest) in schedule.nests.iter().enumerate() {
            for index in nest.passes.clone() {
                let pass = &schedule.passes[index];
                let body = if nest.is_flat { nest.passes.start } else { index };
                for task in &pass.tasks {
                    let [reads, writes] = schedule.touches(task);
                    for &tensor in reads.iter().chain(&writes) {
                        lives[tensor].touches.push(bodies.len());
                    }
                    births.extend(writes.iter().filter(|&&tensor| lives[tensor].writes.is_empty()));
                    for &tensor in &writes {
                        lives[tensor].writes.push(bodies.len());
                    }
                    bodies.push(if schedule.is_flat { 0 } else { body });
                    nests.push(nest_index);
                    is_dense.push(pass.form == LineMethod::Dense);
                }
            }
        }
        let mut buffers = Vec::new();
        for tensor in births {
            let life: &mut Life = &mut lives[tensor];
            let first = life.touches[0];
            let last = life.touches[life.touches.len() - 1];
            if bodies[first] != bodies[last] {
                // A dense pass reads all its sources again and again while it writes.
                let start_of_pass = bodies.partition_point(|&body| body < bodies[first]);
                let before = if is_dense[first] { start_of_pass } else { first + 1 };
                let (strides, len) =
                    layout(schedule.tensors[tensor], points, nests[first] == nests[last]);
                life.buffer = Some(claim(
                    &mut buffers,
                    Buffer { strides, len, busy_until: last, start: 0 },
                    before,
                ));
            }
        }
        for buffer in &mut buffers {
            buffer.start = builder.reserve(buffer.len);
        }
        Self { task: 0, bodies, lives, buffers, held: FxHashMap::default() }
    }

    pub fn enter(&mut self, task: usize) {
        if self.bodies[task] != self.bodies[self.task] {
            self.held.clear();
        }
        self.task = task;
    }

    /// Where a place of a tensor that outlasts its body is.
    pub fn address(&self, builder: &mut Builder, tensor: usize, at: Position) -> Address {
        let buffer = &self.buffers[self.lives[tensor].buffer.expect("the tensor is in memory")];
        let terms = [0, 1, 2].map(|d| (at[d], buffer.strides[d] * builder.target().vector()));
        builder.address(Pointer::FRAME, buffer.start, &terms)
    }

    /// Whether a task before `task` writes the tensor.
    pub fn is_begun(&self, tensor: usize, task: usize) -> bool {
        self.lives[tensor].writes[0] < task
    }

    pub fn read(&mut self, builder: &mut Builder, tensor: usize, at: Position) -> Value {
        let key = (tensor, at.map(|index| index.offset));
        self.held.get(&key).copied().unwrap_or_else(|| {
            let address = self.address(builder, tensor, at);
            *self.held.entry(key).or_insert(builder.load(address))
        })
    }

    /// Adds the current task's term to a tensor.
    pub fn write(&mut self, builder: &mut Builder, tensor: usize, at: Position, mut value: Value) {
        if self.is_begun(tensor, self.task) {
            let so_far = self.read(builder, tensor, at);
            value = builder.arithmetic(Binary::Add, so_far, value);
        }
        let life = &self.lives[tensor];
        let body = self.bodies[self.task];
        let is_final =
            !life.writes.iter().any(|&task| task > self.task && self.bodies[task] == body);
        if is_final && life.touches.last().is_some_and(|&task| self.bodies[task] != body) {
            let address = self.address(builder, tensor, at);
            builder.store(address, value);
        }
        self.held.insert((tensor, at.map(|index| index.offset)), value);
    }
}

/// The strides and the length of a buffer. Rows are as long as the points', so that more tensors
/// agree, and odd, so that lines do not fall in one set of the cache.
fn layout(shape: [usize; 3], points: [usize; 3], is_planar: bool) -> ([usize; 3], usize) {
    let [row, column] = [0, 1].map(|d| shape[d].max(points[d]) | 1);
    let strides = [1, row, if is_planar { 0 } else { row * column }];
    (strides, 1 + (0..3).map(|d| (shape[d] - 1) * strides[d]).sum::<usize>())
}

/// The buffer like `wanted` that was freed last before the task `before`, or else a new one.
fn claim(buffers: &mut Vec<Buffer>, wanted: Buffer, before: usize) -> usize {
    let is_free = |&index: &usize| {
        buffers[index].strides == wanted.strides && buffers[index].busy_until < before
    };
    let Some(index) =
        (0..buffers.len()).rev().filter(is_free).max_by_key(|&index| buffers[index].busy_until)
    else {
        buffers.push(wanted);
        return buffers.len() - 1;
    };
    buffers[index] = Buffer { len: buffers[index].len.max(wanted.len), ..wanted };
    index
}
