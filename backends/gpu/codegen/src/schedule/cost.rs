//! What one way of cutting up a plan asks of a thread and of a block.

use quadrille_element::plan::{Input, Precision};
use quadrille_ir::{self as ir, Function};

use super::factor::Factored;
use super::lower::{groups, lower};
use super::storage::{Padding, Storage};
use super::tasks::{COMPONENT, Op, Schedule, Task, Work};
use crate::Limits;
use crate::shape::{Components, Tiling};

/// A thread's 255 registers hold no more values than this.
const MOST_VALUES: usize = 128;

/// Beyond this, repeating the function costs too much in compile time and in the instruction cache.
const MOST_CODE: usize = 4000;

/// A function up to this size holds few values of its own.
const LIGHT: usize = 300;

/// A tiling and a way to take components, with their needs for one element.
pub(super) struct TilingCost {
    pub tiling: Tiling,
    pub components: Components,
    /// The threads that apply the function.
    pub threads: usize,
    /// The most threads that any other task has.
    pub sweepers: usize,
    /// Whether some sweep is a contraction.
    pub contracts: bool,
    /// Roughly the most values that a thread holds, two floats counting as one.
    pub values: usize,
    /// The size of the function, times the points at which a thread runs it if they are several.
    pub code: usize,
    /// The shared memory, without padding.
    pub bytes: usize,
    /// The values that are stored at each point.
    pub stored: usize,
    /// Those that are stored for each element, and read.
    shared_by_points: usize,
    /// The size of the function.
    size: usize,
}

impl TilingCost {
    /// `function` is the one that a thread applies. There is no cut if the plan cannot have the tiling.
    pub fn new(
        factored: &Factored,
        function: &Function,
        tiling: Tiling,
        components: Components,
    ) -> Option<Self> {
        let schedule = lower(factored, &groups(factored, tiling)?, components, 1);
        let plan = factored.plan;
        let innermost = schedule.innermost();
        let points: usize = (0..3).filter(|&d| innermost.held[d]).map(|d| plan.points[d]).product();
        let has_loop = function.nodes().iter().any(|node| matches!(node.op, ir::Op::Loop(_)));
        let size = (function.nodes().len() + function.flops()) / 2 * if has_loop { 4 } else { 1 };
        let is_stored = |input: &&Input| matches!(input, Input::Points { .. });
        let others = schedule.tasks().filter(|task| !task.has_function());
        Some(Self {
            tiling,
            components,
            threads: innermost.tiles(),
            sweepers: others.map(Task::tiles).max().unwrap_or(1),
            contracts: schedule
                .phases
                .iter()
                .flatten()
                .any(|work| matches!(work, Work::Contraction(_))),
            values: plan
                .stored_words(schedule.tasks().map(|task| held_values(&schedule, task)).max()?),
            code: if points > 1 { size * points } else { 0 },
            bytes: 8 * Storage::new(&schedule, 1, Padding::None, plan.precision()).words,
            stored: plan
                .stored_words(plan.inputs.iter().filter(is_stored).map(Input::scalars).sum()),
            shared_by_points: element_values(factored),
            size,
        })
    }

    /// Whether it is worth compiling at all. A thread for each point is the last resort, and always is.
    pub fn fits(&self, limits: &Limits) -> bool {
        let is_lean = self.values <= MOST_VALUES && self.code <= MOST_CODE;
        self.bytes <= limits.shared_bytes && (is_lean || self.tiling == Tiling::Points)
    }

    /// Whether the kernel waits on memory, has blocks slow enough for zeroing to keep ahead of them,
    /// and has registers left for it.
    pub fn gains_by_zeroing(&self, factored: &Factored) -> bool {
        let components = factored.outputs.iter().map(|run| run.components()).max().unwrap_or(1);
        self.stored >= 4 * components && (64..=343).contains(&factored.plan.point_count())
    }

    /// The registers within which a light function of an element's values runs fastest. Left alone, the
    /// compiler overlaps all the points of a line, and takes so many that few blocks are resident.
    /// Where nodes are the points, it does better by itself.
    pub fn register_cap(&self, factored: &Factored) -> Option<usize> {
        if factored.is_collocated() || factored.plan.precision() == Precision::Single {
            return None;
        }
        let is_light = self.tiling == Tiling::Lines && self.stored == 0 && self.size <= LIGHT;
        let need = 2 * (self.values + self.shared_by_points) + 26;
        match need {
            100..=128 if is_light && factored.is_scalar() => Some(128),
            120..=176 if is_light => Some(168),
            _ => None,
        }
    }

    /// Whether loading stored values early costs no occupancy. Those of an element are held anyway.
    pub fn has_spare_registers(&self) -> bool {
        self.stored == 0 || self.values <= 21 || self.tiling == Tiling::Points
    }
}

/// The values stored for each element that the function reads.
fn element_values(factored: &Factored) -> usize {
    let inputs = factored.plan.inputs.iter();
    let kinds =
        inputs.flat_map(|input| vec![matches!(input, Input::Element { .. }); input.scalars()]);
    kinds
        .zip(factored.function.used_inputs())
        .filter(|&(is_element, used)| is_element && used)
        .count()
}

/// The most that one pass of a task makes, or takes back after the function.
fn held_values(schedule: &Schedule, task: &Task) -> usize {
    // Away from the function, a thread is done with one component before it starts on the next.
    let is_held = |&axis: &usize| task.held[axis] && (axis != COMPONENT || task.has_function());
    let size = |tensor: usize| -> usize {
        (0..4).filter(is_held).map(|axis| schedule.tensors[tensor].extents[axis]).product()
    };
    let of_pass = |ops: &[Op]| -> usize {
        let mut halves = ops.split(|op| matches!(op, Op::Function));
        let made = halves.next().into_iter().flatten().flat_map(|op| schedule.access(op).writes);
        let taken = halves.flatten().flat_map(|op| schedule.access(op).reads);
        made.map(size).sum::<usize>().max(taken.map(size).sum())
    };
    task.passes.iter().map(|pass| of_pass(&pass.ops)).max().unwrap_or(0)
}
