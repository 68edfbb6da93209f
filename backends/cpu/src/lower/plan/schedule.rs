//! The order of a batch's work, and which parts of it share loops.
//!
//! A *pass* goes over the lines of one direction, and does several tasks to each line while it is
//! in registers. The function's own pass also takes the sweeps next to it that have its direction,
//! the *innermost* one. A *nest* is a sequence of passes in the first two directions that is
//! done one plane at a time, so that what they hand each other stays small.

use std::ops::Range;

use quadrille_device::ir::{Function, Op};
use quadrille_device::plugin::{Input, Nodal, Plan, Table};

use super::stages::Stage;
use crate::batches::Batches;
use crate::lower::function;
use crate::program::Target;

/// The most instructions that the function may take along a whole line.
const LARGEST_HOME: usize = 1200;
/// The most instructions in a plane whose lines are not looped over.
const LARGEST_PLANE: usize = 700;
/// The most instructions in a batch that has no loop.
const LARGEST_BATCH: usize = 2000;

/// A table, ready to be applied to lines.
pub(super) struct LineTable {
    pub table: Table,
    /// The straight-line form, unless the table is too large for that.
    pub line: Option<Function>,
}

/// Some components of one run of a field's nodes.
#[derive(Clone)]
pub(super) struct Nodes<'a> {
    pub nodal: &'a Nodal,
    pub window: usize,
    /// Each component, and its tensor.
    pub tensors: Vec<(usize, usize)>,
}

/// The first task that writes a tensor sets it, and later ones add to it.
#[derive(Clone)]
pub(super) enum Task<'a> {
    Gather(Nodes<'a>),
    Sweep { source: usize, target: usize, kernel: usize },
    Function,
    Scatter(Nodes<'a>),
}

/// How a pass goes along a line.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LineMethod {
    Whole,
    /// In a loop, so many places at a time. It has no sweep.
    Chunks(usize),
    /// It has only sweeps of one large table.
    Dense,
}

pub(super) struct Pass<'a> {
    pub direction: usize,
    /// The shape of one of its tensors. The others differ only in its direction.
    pub shape: [usize; 3],
    pub form: LineMethod,
    pub tasks: Vec<Task<'a>>,
}

impl Pass<'_> {
    /// The directions of its outer and inner loops.
    pub fn across(&self) -> [usize; 2] {
        [[2, 1], [2, 0], [1, 0]][self.direction]
    }
}

pub(super) struct Nest {
    pub passes: Range<usize>,
    /// Whether the inner loops are unrolled.
    pub is_flat: bool,
}

pub(super) struct Schedule<'a> {
    /// The shape of each tensor.
    pub tensors: Vec<[usize; 3]>,
    pub kernels: Vec<LineTable>,
    /// The tensor of each of the function's inputs and outputs, where that is nodal and matters.
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<Option<usize>>,
    pub passes: Vec<Pass<'a>>,
    pub nests: Vec<Nest>,
    /// Whether every loop is unrolled.
    pub is_flat: bool,
}

/// How close to the function a stage runs.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Depth {
    Apart,
    SameNest,
    SamePass,
}

impl<'a> Schedule<'a> {
    pub fn new(plan: &'a Plan, batches: &Batches, target: Target) -> Self {
        let mut schedule = Self {
            tensors: Vec::new(),
            kernels: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            passes: Vec::new(),
            nests: Vec::new(),
            is_flat: false,
        };
        let sides = schedule.stages(plan, batches, target);
        let function = &plan.function;
        let cost = function::cost(function);
        let can_be_innermost =
            |&d: &usize| (d == 0 || plan.points[d] > 1) && plan.points[d] * cost <= LARGEST_HOME;
        let directions =
            (0..3).filter(can_be_innermost).map(|innermost| (innermost, LineMethod::Whole));
        let together = if function::is_straight(function) && cost <= 1000 { 2 } else { 1 };
        let candidates =
            directions.chain([(0, LineMethod::Chunks(together))]).map(|(direction, form)| {
                let own = Pass { direction, shape: plan.points, form, tasks: vec![Task::Function] };
                let shared = if form == LineMethod::Whole {
                    shared_along(plan, function, direction)
                } else {
                    0
                };
                let saved =
                    shared * (plan.point_count() - plan.point_count() / plan.points[direction]);
                let passes = arrange(&sides, own);
                (schedule.traffic(&passes) as isize - saved as isize, passes)
            });
        let best = candidates.min_by_key(|&(cost, _)| cost);
        schedule.passes = best.expect("the function can always have a pass to itself").1;
        schedule.nest(cost, target);
        schedule
    }

    /// The tensors that a task reads, and those that it writes.
    pub fn touches(&self, task: &Task<'_>) -> [Vec<usize>; 2] {
        let all = |nodes: &Nodes<'_>| nodes.tensors.iter().map(|&(_, tensor)| tensor).collect();
        match task {
            Task::Gather(nodes) => [vec![], all(nodes)],
            Task::Sweep { source, target, .. } => [vec![*source], vec![*target]],
            Task::Function => {
                [&self.inputs, &self.outputs].map(|all| all.iter().flatten().copied().collect())
            }
            Task::Scatter(nodes) => [all(nodes), vec![]],
        }
    }

    /// How many vectors are loaded and stored to hand tensors from pass to pass.
    fn traffic(&self, passes: &[Pass<'_>]) -> usize {
        let mut latest = vec![None; self.tensors.len()];
        let mut traffic = 0;
        for (index, pass) in passes.iter().enumerate() {
            for tensor in pass.tasks.iter().flat_map(|task| self.touches(task)).flatten() {
                if latest[tensor].replace(index).is_some_and(|earlier| earlier != index) {
                    traffic += 2 * self.tensors[tensor].iter().product::<usize>();
                }
            }
        }
        traffic
    }

    /// Groups the passes into nests, and unrolls those that are small. `cost` is the function's.
    fn nest(&mut self, cost: usize, target: Target) {
        let task_size = |task: &Task<'_>, length: usize| match task {
            Task::Gather(nodes) | Task::Scatter(nodes) => nodes
                .tensors
                .iter()
                .map(|&(_, tensor)| self.tensors[tensor][0] * 2 * target.lanes)
                .sum(),
            Task::Sweep { kernel, .. } => {
                self.kernels[*kernel].line.as_ref().map_or(0, Function::flops)
            }
            Task::Function => length * cost,
        };
        let plane_size = |pass: &Pass<'_>| {
            let line: usize =
                pass.tasks.iter().map(|task| task_size(task, pass.shape[pass.direction])).sum();
            (pass.form == LineMethod::Whole).then_some(line * pass.shape[pass.across()[1]])
        };
        let share_planes = |a: &Pass<'_>, b: &Pass<'_>| {
            a.direction < 2 && b.direction < 2 && a.shape[2] == b.shape[2]
        };
        let mut nests = Vec::new();
        let mut start = 0;
        let mut total = Some(0);
        for passes in self.passes.chunk_by(share_planes) {
            let size: Option<usize> = passes.iter().map(plane_size).sum();
            let planes = passes[0].shape[passes[0].across()[0]];
            total = total.zip(size).map(|(total, size)| total + planes * size);
            let is_flat = size.is_some_and(|size| size <= LARGEST_PLANE);
            nests.push(Nest { passes: start..start + passes.len(), is_flat });
            start += passes.len();
        }
        self.is_flat = total.is_some_and(|total| total <= LARGEST_BATCH);
        for nest in &mut nests {
            nest.is_flat |= self.is_flat;
        }
        self.nests = nests;
    }
}

/// The number of the function's operations that give the same result all along a line.
fn shared_along(plan: &Plan, function: &Function, innermost: usize) -> usize {
    let is_steady = |input: &Input| match input {
        Input::Axis { direction, .. } => *direction != innermost,
        input => matches!(input, Input::Element { .. }),
    };
    let inputs =
        plan.inputs.iter().flat_map(|input| std::iter::repeat_n(is_steady(input), input.scalars()));
    let inputs: Vec<_> = inputs.collect();
    let mut steady = Vec::with_capacity(function.nodes().len());
    let mut count = 0;
    for node in function.nodes() {
        let is_steady = match &node.op {
            Op::Input(input) => inputs[*input as usize],
            Op::Carried | Op::If(_) | Op::Loop(_) | Op::Call(_) => false,
            op => op.operands().iter().all(|operand| steady[operand.index()]),
        };
        count += usize::from(is_steady && !node.op.is_leaf());
        steady.push(is_steady);
    }
    count
}

/// All the passes, given the function's own. The outputs' are found as the inputs' are, and reversed.
fn arrange<'a>([before, after]: &[Vec<Stage<'a>>; 2], mut own: Pass<'a>) -> Vec<Pass<'a>> {
    let (mut passes, mut tasks) = lead_up(before, &own);
    let (later, last) = lead_up(after, &own);
    tasks.append(&mut own.tasks);
    tasks.extend(last.into_iter().rev());
    passes.push(Pass { tasks, ..own });
    for mut pass in later.into_iter().rev() {
        pass.tasks.reverse();
        passes.push(pass);
    }
    passes
}

/// The passes from the nodes to the function's pass, and the tasks that join that one.
fn lead_up<'a>(stages: &[Stage<'a>], own: &Pass<'a>) -> (Vec<Pass<'a>>, Vec<Task<'a>>) {
    let mut levels = vec![Depth::SamePass; stages.len()];
    let mut pending = Vec::new();
    for (index, stage) in
        stages.iter().enumerate().rev().filter(|(_, stage)| !stage.tasks.is_empty())
    {
        let is_innermost = (stage.direction, stage.form, own.form)
            == (own.direction, LineMethod::Whole, LineMethod::Whole);
        levels[index] = match levels[index] {
            Depth::SamePass if is_innermost => Depth::SamePass,
            Depth::SamePass | Depth::SameNest if stage.direction.max(own.direction) < 2 => {
                Depth::SameNest
            }
            _ => Depth::Apart,
        };
        if let Some(parent) = stage.parent.filter(|&parent| levels[index] < levels[parent]) {
            levels[parent] = levels[index];
        }
        pending.push(index);
    }
    // Among equals the last direction goes first, so that the others are next to the function's nest.
    pending.sort_by_key(|&i| {
        (levels[i] as u8, stages[i].rank, std::cmp::Reverse(stages[i].direction))
    });
    let tasks_of = |members: &[usize]| {
        let keyed = |&i: &usize| {
            stages[i].tasks.iter().map(move |(c, task)| ((stages[i].rank.0, *c), task))
        };
        let mut tasks: Vec<_> = members.iter().flat_map(keyed).collect();
        tasks.sort_by_key(|&(key, _)| key);
        tasks.into_iter().map(|(_, task)| task.clone()).collect()
    };
    let mut passes = Vec::new();
    while let Some(&first) = pending.first().filter(|&&first| levels[first] != Depth::SamePass) {
        let Stage { direction, shape, form, .. } = stages[first];
        let mut members = vec![pending.remove(0)];
        let fits = |other: usize, pending: &[usize]| {
            let stage = &stages[other];
            (stage.direction, stage.form, form) == (direction, LineMethod::Whole, LineMethod::Whole)
                && (levels[other], stage.rank.0) == (levels[first], stages[first].rank.0)
                && (0..3).all(|d| d == direction || stage.shape[d] == shape[d])
                && stage.parent.is_none_or(|parent| !pending.contains(&parent))
        };
        while let Some(place) = pending.iter().position(|&other| fits(other, &pending)) {
            members.push(pending.remove(place));
        }
        passes.push(Pass { direction, shape, form, tasks: tasks_of(&members) });
    }
    (passes, tasks_of(&pending))
}
