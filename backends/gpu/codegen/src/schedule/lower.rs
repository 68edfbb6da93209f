//! From a factored plan and a tiling to a schedule.
//!
//! The directions are cut into groups, each of which is a phase on the way to the points and
//! another on the way back. The last group is the innermost: it has one phase, with the function in its middle.

use quadrille_element::plan::{Input, Output};

use super::factor::{Factored, Run};
use super::tasks::{AXES, COMPONENT, ELEMENT, Op, Pass, Schedule, Sweep, Task, Tensor, Term, Work};
use crate::point_layout;
use crate::shape::{Components, Tiling};

/// The longest that a line and its image may be together, for a thread to hold both.
const LONGEST_LINES: usize = 44;

/// The most entries that the tables of an element with one direction may have, for its sweeps to be
/// straight-line code. The compiler keeps many more in local memory, at fifty times the cost.
const MOST_ENTRIES: usize = 1200;

/// Directions that are swept with no barrier between them.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Group {
    directions: Vec<usize>,
    /// A direction that a thread holds too, though it is swept later.
    along: Option<usize>,
    /// Whether its one direction is swept by a contraction.
    looped: bool,
}

/// The groups of a tiling, or `None` if the plan cannot have it. The first is kept empty, for
/// gathers that stand alone.
pub(super) fn groups(factored: &Factored, tiling: Tiling) -> Option<Vec<Group>> {
    let directions = factored.directions();
    let entries = |d| factored.tables_along(d).map(|t| t.rows() * t.columns()).sum::<usize>();
    let is_long = |d| {
        factored.tables_along(d).any(|t| t.rows() + t.columns() > LONGEST_LINES)
            || directions.len() == 1 && entries(d) > MOST_ENTRIES
    };
    let parts = match (tiling, directions.len()) {
        (Tiling::Element, _) => vec![&directions[..]],
        (Tiling::Planes, 3) => vec![&directions[..1], &directions[1..]],
        (Tiling::Lines, 2..) => directions.chunks(1).collect(),
        (Tiling::Points, _) => directions.chunks(1).chain([&[][..]]).collect(),
        _ => return None,
    };
    let innermost = parts.len() - 1;
    let group = |(index, part): (usize, &[usize])| {
        let looped = part.iter().any(|&d| is_long(d));
        let along = directions.last().copied().filter(|_| tiling == Tiling::Planes);
        (!looped || (part.len() == 1 && index < innermost)).then(|| Group {
            directions: part.into(),
            along,
            looped,
        })
    };
    [Some(Group::default())].into_iter().chain(parts.into_iter().enumerate().map(group)).collect()
}

/// The groups of the staged form, which asks nothing of a plan's sizes.
pub(super) fn stages(factored: &Factored) -> Vec<Group> {
    let sweeps = factored.directions().into_iter().map(|d| Group {
        directions: vec![d],
        along: None,
        looped: true,
    });
    [Group::default()].into_iter().chain(sweeps).chain([Group::default()]).collect()
}

/// The schedule for blocks of `elements` elements.
pub(super) fn lower(
    factored: &Factored,
    groups: &[Group],
    components: Components,
    elements: usize,
) -> Schedule {
    let plan = factored.plan;
    let input = |input: &Input| match input {
        Input::Nodal(nodal) => vec![None; nodal.evaluation.channels.len()],
        _ => Vec::new(),
    };
    let output = |output: &Output| match output {
        Output::Nodal(nodal) => vec![None; nodal.evaluation.channels.len()],
        Output::Points { .. } => Vec::new(),
    };
    let schedule = Schedule {
        inputs: plan.inputs.iter().map(input).collect(),
        outputs: plan.outputs.iter().map(output).collect(),
        phases: (1..2 * groups.len()).map(|_| Vec::new()).collect(),
        tensors: Vec::new(),
    };
    let mut lowering = Lowering { factored, groups, components, elements, schedule };
    let before: Vec<_> = (0..factored.inputs.len()).flat_map(|run| lowering.input(run)).collect();
    let after: Vec<_> = (0..factored.outputs.len()).flat_map(|run| lowering.output(run)).collect();
    lowering.innermost(before, after);
    lowering.schedule.phases.retain(|phase| !phase.is_empty());
    lowering.schedule
}

/// The passes of one run in each group, from the nodes to the points.
type Route = Vec<Vec<Pass>>;

struct Lowering<'a> {
    factored: &'a Factored<'a>,
    groups: &'a [Group],
    components: Components,
    elements: usize,
    schedule: Schedule,
}

impl Lowering<'_> {
    fn tensor(&mut self, stem: &str, shape: [usize; 3], run: &Run) -> usize {
        let tensors = &mut self.schedule.tensors;
        let [x, y, z] = shape;
        let name = format!("{stem}{}", tensors.len());
        tensors.push(Tensor { name, extents: [x, y, z, run.components()] });
        tensors.len() - 1
    }

    /// Each direction in turn, with the index of its group.
    fn levels(&self) -> Vec<(usize, usize)> {
        let groups = self.groups.iter().enumerate();
        groups
            .flat_map(|(index, group)| group.directions.iter().map(move |&d| (index, d)))
            .collect()
    }

    /// Schedules an input run, but for its passes in the innermost group, which it returns.
    fn input(&mut self, index: usize) -> Vec<Pass> {
        let run = &self.factored.inputs[index];
        let mut route: Route = self.groups.iter().map(|_| Vec::new()).collect();
        let nodes = self.tensor("nodes", run.shape, run);
        let mut extents = run.shape;
        let mut current = vec![nodes; run.channels.len()];
        for (group, direction) in self.levels() {
            extents[direction] = self.factored.plan.points[direction];
            let mut sweeps: Vec<Sweep> = Vec::new();
            for (channel, tensor) in run.channels.iter().zip(&mut current) {
                let Some(table) = channel.tables[direction] else { continue };
                let terms = vec![Term { source: *tensor, table: Some(table) }];
                if let Some(same) = sweeps.iter().find(|sweep| sweep.terms == terms) {
                    *tensor = same.target;
                } else {
                    *tensor = self.tensor(&format!("along_{}", AXES[direction]), extents, run);
                    sweeps.push(Sweep { direction, terms, target: *tensor });
                }
            }
            route[group].extend(pass(direction, extents, sweeps));
        }
        for (channel, tensor) in run.channels.iter().zip(current) {
            self.schedule.inputs[run.field][channel.index] = Some(tensor);
        }
        self.end_of(&mut route, run).ops.insert(0, Op::Gather { run: index, target: nodes });
        let innermost = route.pop().unwrap_or_default();
        for (group, passes) in route.into_iter().enumerate() {
            self.add(group, group, passes, run);
        }
        innermost
    }

    /// As [`Lowering::input`], for an output run. Channels are summed as soon as all the tables
    /// that are left to them agree.
    fn output(&mut self, index: usize) -> Vec<Pass> {
        let run = &self.factored.outputs[index];
        let levels = self.levels();
        let mut route: Route = self.groups.iter().map(|_| Vec::new()).collect();
        let mut extents = self.factored.plan.points;
        let mut current = Vec::new();
        for channel in &run.channels {
            let tensor = self.tensor("result", extents, run);
            self.schedule.outputs[run.field][channel.index] = Some(tensor);
            current.push((channel.tables, tensor));
        }
        for &(group, direction) in levels.iter().rev() {
            extents[direction] = run.shape[direction];
            let mut sweeps = Vec::new();
            for (tables, terms) in merge(std::mem::take(&mut current), direction) {
                if let [Term { source, table: None }] = terms[..] {
                    current.push((tables, source));
                } else {
                    let target = self.tensor(&format!("back_{}", AXES[direction]), extents, run);
                    sweeps.push(Sweep { direction, terms, target });
                    current.push((tables, target));
                }
            }
            route[group].splice(..0, pass(direction, extents, sweeps));
        }
        let scatters = current.into_iter().map(|(_, source)| Op::Scatter { run: index, source });
        self.end_of(&mut route, run).ops.extend(scatters);
        for passes in &mut route {
            passes.reverse();
        }
        let innermost = route.pop().unwrap_or_default();
        for (group, passes) in route.into_iter().enumerate() {
            self.add(self.schedule.phases.len() - 1 - group, group, passes, run);
        }
        innermost
    }

    /// The pass in which a run's nodes are read or written: that of its sweep nearest to them,
    /// unless neighbouring threads would then be far apart in memory.
    fn end_of<'r>(&self, route: &'r mut Route, run: &Run) -> &'r mut Pass {
        let innermost = route.len() - 1;
        let nearest = route.iter().position(|passes| !passes.is_empty()).unwrap_or(innermost);
        let Group { directions, looped, .. } = &self.groups[nearest];
        let is_strided =
            directions == &[0] && self.factored.plan.points[0] > 1 && nearest < innermost;
        let group = if *looped || is_strided { 0 } else { nearest };
        if route[group].is_empty() {
            let direction = self.groups[group].directions.last().copied();
            route[group].push(Pass { direction, extents: run.shape, ops: Vec::new() });
        }
        &mut route[group][0]
    }

    /// Adds the work of one run in a group that is not the innermost.
    fn add(&mut self, phase: usize, group: usize, passes: Vec<Pass>, run: &Run) {
        if passes.is_empty() {
            return;
        }
        let work = if self.groups[group].looped {
            let sweep = |op| match op {
                Op::Sweep(sweep) => sweep,
                _ => unreachable!("a contraction only sweeps"),
            };
            Work::Contraction(passes.into_iter().flat_map(|pass| pass.ops).map(sweep).collect())
        } else {
            let spread = (self.components != Components::Held).then(|| run.components());
            let mut task = self.task(group, passes, spread);
            // The rows of neighbouring elements often follow one another in the vector.
            if let (false, [(0, _), second, third @ (ELEMENT, _), ..]) =
                (task.is_inner(), &mut task.spread[..])
            {
                std::mem::swap(second, third);
            }
            Work::Task(task)
        };
        self.schedule.phases[phase].push(work);
    }

    /// Adds the task of the function, which shares a pass with every sweep in the last direction.
    fn innermost(&mut self, before: Vec<Pass>, after: Vec<Pass>) {
        let innermost = self.groups.len() - 1;
        let plan = self.factored.plan;
        let direction = self.groups[innermost].directions.last().copied();
        let [(last, mut passes), (first, rest)]: [(Vec<_>, Vec<_>); 2] = [before, after]
            .map(|passes| passes.into_iter().partition(|p| p.direction == direction));
        let [last, first] =
            [last, first].map(|passes| passes.into_iter().flat_map(|pass| pass.ops));
        let ops = last.chain([Op::Function]).chain(first).collect();
        passes.push(Pass { direction, extents: plan.points, ops });
        passes.extend(rest);
        let any_run = self.factored.runs().next();
        let spread = any_run.filter(|_| self.components == Components::Split).map(Run::components);
        let mut task = self.task(innermost, passes, spread);

        let is_stored = plan.inputs.iter().any(|input| matches!(input, Input::Points { .. }))
            || plan.outputs.iter().any(|output| matches!(output, Output::Points { .. }));
        if is_stored && point_layout(plan.points, 1).lanes > 1 {
            task.spread.sort_by_key(|&(axis, _)| axis != ELEMENT);
        }
        self.schedule.phases[innermost].push(Work::Task(task));
    }

    /// `components` is their number if they are spread.
    fn task(&self, group: usize, passes: Vec<Pass>, components: Option<usize>) -> Task {
        let Group { directions, along, .. } = &self.groups[group];
        let [x, y, z] = [0, 1, 2].map(|d| directions.contains(&d) || *along == Some(d));
        let held = [x, y, z, components.is_none()];
        let mut spread: Vec<_> =
            (0..3).filter(|&d| !held[d]).map(|d| (d, passes[0].extents[d])).collect();
        spread.push((ELEMENT, self.elements));
        spread.extend(components.map(|count| (COMPONENT, count)));
        spread.retain(|&(_, extent)| extent > 1);
        Task { held, spread, passes }
    }
}

fn pass(direction: usize, extents: [usize; 3], sweeps: Vec<Sweep>) -> Option<Pass> {
    let ops: Vec<_> = sweeps.into_iter().map(Op::Sweep).collect();
    (!ops.is_empty()).then_some(Pass { direction: Some(direction), extents, ops })
}

/// The tables that are still to be applied to a tensor.
type Pending = [Option<usize>; 3];

/// Takes the tables of one direction off some tensors, and collects those that then have the same left.
fn merge(tensors: Vec<(Pending, usize)>, direction: usize) -> Vec<(Pending, Vec<Term>)> {
    let mut sums: Vec<(Pending, Vec<Term>)> = Vec::new();
    for (mut tables, source) in tensors {
        let term = Term { source, table: tables[direction].take() };
        match sums.iter_mut().find(|(other, _)| *other == tables) {
            Some((_, terms)) => terms.push(term),
            None => sums.push((tables, vec![term])),
        }
    }
    sums
}
