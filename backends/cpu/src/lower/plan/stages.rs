//! A plan's fields as tasks on tensors, leaving out whatever the function does not need.

use quadrille_device::ir::{self, Function, Op, Scalar, Type};
use quadrille_device::plugin::{Evaluation, Input, Nodal, Output, Plan, Step, Table};

use super::schedule::{LineMethod, LineTable, Nodes, Schedule, Task};
use crate::batches::Batches;
use crate::program::Target;

/// The longest line of nodes that is gathered at once.
pub(super) const LONGEST_LINE: usize = 16;
/// The most entries of a table that is applied by straight-line code.
const LARGEST_TABLE: usize = 600;

/// One step of a field's evaluation, for the components that need it.
pub(super) struct Stage<'a> {
    pub parent: Option<usize>,
    /// The field, the run of nodes that the step descends from, and its distance from that run.
    pub rank: (usize, usize, usize),
    pub direction: usize,
    pub shape: [usize; 3],
    pub form: LineMethod,
    /// Each with its first component.
    pub tasks: Vec<(usize, Task<'a>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Input,
    Output,
}

impl<'a> Schedule<'a> {
    /// The stages of the inputs, and those of the outputs.
    pub fn stages(
        &mut self,
        plan: &'a Plan,
        batches: &Batches,
        target: Target,
    ) -> [Vec<Stage<'a>>; 2] {
        let mut before = Vec::new();
        let mut after = Vec::new();
        let function = &plan.function;
        let used = plan.function.used_inputs();
        for input in &plan.inputs {
            let needed = &used[self.inputs.len()..][..input.scalars()];
            let tensors = match input {
                Input::Nodal(nodal) => {
                    self.add_field(&mut before, nodal, needed, Flow::Input, batches, target)
                }
                _ => vec![None; needed.len()],
            };
            self.inputs.extend(tensors);
        }
        for output in &plan.outputs {
            let results = &function.body().results[self.outputs.len()..][..output.scalars()];
            let Output::Nodal(nodal) = output else {
                self.outputs.extend(results.iter().map(|_| None));
                continue;
            };
            let is_single =
                batches.sums.iter().any(|sum| sum.argument == nodal.argument && sum.is_single);
            let is_zero =
                |value: ir::Value| matches!(function[value].op, Op::Constant(Scalar::Float(0.0)));
            let needed: Vec<_> =
                results.iter().map(|&value| is_single || !is_zero(value)).collect();
            let tensors = self.add_field(&mut after, nodal, &needed, Flow::Output, batches, target);
            self.outputs.extend(tensors);
        }
        [before, after]
    }

    /// Adds the stages that a field's `needed` scalars depend on, and gives those scalars' tensors.
    fn add_field(
        &mut self,
        stages: &mut Vec<Stage<'a>>,
        nodal: &'a Nodal,
        needed: &[bool],
        side: Flow,
        batches: &Batches,
        target: Target,
    ) -> Vec<Option<usize>> {
        let evaluation = match side {
            Flow::Input => nodal.evaluation.clone(),
            Flow::Output => with_distinct_channels(&nodal.evaluation),
        };
        let components = nodal.restriction.components();
        let channels = &evaluation.channels;
        let first_stage = stages.len();
        let first_tensor = self.tensors.len();
        let tensor = |step: usize, component: usize| first_tensor + step * components + component;
        let scalar = |index: usize| (channels[index % channels.len()], index / channels.len());
        let mut live = vec![vec![false; components]; evaluation.steps.len()];
        for (mut step, component) in (0..needed.len()).filter(|&index| needed[index]).map(scalar) {
            live[step][component] = true;
            while let Step::Sweep { source, .. } = evaluation.steps[step] {
                step = source;
                live[step][component] = true;
            }
        }
        for (index, step) in evaluation.steps.iter().enumerate() {
            let shape = evaluation.shape(index);
            self.tensors.extend(std::iter::repeat_n(shape, components));
            let live = (0..components).filter(|&component| live[index][component]);
            stages.push(match *step {
                Step::Nodes { first, .. } => {
                    let tensors = live.map(|c| (c, tensor(index, c))).collect();
                    let nodes =
                        Nodes { nodal, window: batches.window(nodal, first, shape), tensors };
                    let form = if shape[0] <= LONGEST_LINE {
                        LineMethod::Whole
                    } else {
                        LineMethod::Chunks(8)
                    };
                    let rank = (first_stage, index, 0);
                    let tasks = node_tasks(nodes, side);
                    Stage { parent: None, rank, direction: 0, shape, form, tasks }
                }
                Step::Sweep { source, direction, ref table } => {
                    let table =
                        if side == Flow::Input { table.clone() } else { table.transposed() };
                    let kernel = self.kernel(table, target);
                    let task = |c| match (side, tensor(source, c), tensor(index, c)) {
                        (Flow::Input, source, target) | (Flow::Output, target, source) => {
                            (c, Task::Sweep { source, target, kernel })
                        }
                    };
                    let (field, run, depth) = stages[first_stage + source].rank;
                    let form = if self.kernels[kernel].line.is_some() {
                        LineMethod::Whole
                    } else {
                        LineMethod::Dense
                    };
                    let parent = Some(first_stage + source);
                    let tasks = live.map(task).collect();
                    Stage { parent, rank: (field, run, depth + 1), direction, shape, form, tasks }
                }
            });
        }
        let of_scalar =
            |index| Some(scalar(index)).filter(|_| needed[index]).map(|(s, c)| tensor(s, c));
        (0..needed.len()).map(of_scalar).collect()
    }

    fn kernel(&mut self, table: Table, target: Target) -> usize {
        self.kernels.iter().position(|kernel| kernel.table == table).unwrap_or_else(|| {
            let entries = table.entries().iter().filter(|&&entry| entry != 0.0).count();
            let line = (entries <= LARGEST_TABLE).then(|| line_function(&table));
            // A long line does not stay in registers, which only a symmetric or sparse table repays.
            let pays = |line: &Function| {
                table.columns() < target.registers || 2 * line.flops() < 3 * table.entries().len()
            };
            let line = line.filter(pays);
            self.kernels.push(LineTable { table, line });
            self.kernels.len() - 1
        })
    }
}

fn line_function(table: &Table) -> Function {
    let mut builder = ir::Builder::new("line");
    let line: Vec<_> = (0..table.columns()).map(|_| builder.input("u", Type::Float)).collect();
    for value in table.apply(&mut builder, &line) {
        builder.output("v", value);
    }
    builder.finish()
}

/// The same evaluation, with a copy of any step that is a channel twice.
fn with_distinct_channels(evaluation: &Evaluation) -> Evaluation {
    let mut distinct = evaluation.clone();
    for (index, &source) in evaluation.channels.iter().enumerate() {
        if evaluation.channels[..index].contains(&source) {
            let size = evaluation.shape(source)[2];
            let table = Table::from_fn(size, size, |row, column| f64::from(row == column));
            distinct.channels[index] = distinct.steps.len();
            distinct.steps.push(Step::Sweep { source, direction: 2, table });
        }
    }
    distinct
}

/// Components that lie side by side are taken together, and others one by one.
fn node_tasks(nodes: Nodes<'_>, side: Flow) -> Vec<(usize, Task<'_>)> {
    let together = if nodes.nodal.restriction.addressing().component_stride == 1 { 4 } else { 1 };
    let task = |tensors: &[(usize, usize)]| {
        let nodes = Nodes { tensors: tensors.to_vec(), ..nodes };
        (tensors[0].0, if side == Flow::Input { Task::Gather(nodes) } else { Task::Scatter(nodes) })
    };
    nodes.tensors.chunks(together).map(task).collect()
}
