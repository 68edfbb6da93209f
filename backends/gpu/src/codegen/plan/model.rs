//! Choosing how a plan runs.

use quadrille_core::ir::{Function, Op as Node};

use super::factor::Factored;
use super::lower::{groups, lower, stages};
use super::schedule::{COMPONENT, Op, Schedule, Task};
use super::shape::{Components, Tiling, Wishes};
use super::split::one_component;
use super::storage::{Padding, Storage};
use crate::codegen::{Form, Limits};

/// The threads of a block of the staged form.
const STAGED_THREADS: usize = 128;

/// All that is decided before any text is written.
pub(super) struct Design {
    pub form: Form,
    pub schedule: Schedule,
    pub storage: Storage,
    /// The function of one component, if they are split.
    pub function: Option<Function>,
    /// The elements of a block.
    pub elements: usize,
    /// The threads of a block.
    pub threads: usize,
    /// How many blocks must fit on a multiprocessor, which caps the registers.
    pub resident: Option<usize>,
}

/// The design with one kernel for each stage.
pub(super) fn staged(factored: &Factored) -> Design {
    let elements = STAGED_THREADS.div_ceil(factored.plan.point_count());
    let schedule = lower(factored, &stages(factored), Components::Spread, elements);
    let storage = Storage::new(&schedule, elements, Padding::None);
    let (form, threads) = (Form::Staged, STAGED_THREADS);
    Design { form, schedule, storage, function: None, elements, threads, resident: None }
}

/// One way to cut up a plan, and what it asks of a thread.
struct Cut {
    tiling: Tiling,
    components: Components,
    /// The most threads that one element keeps busy at home.
    threads: usize,
    /// The most values that a thread holds.
    values: usize,
    /// The nodes of the function, times the points at which a thread runs it.
    code: usize,
    /// The shared memory of one element, without padding.
    bytes: usize,
}

impl Cut {
    fn new(
        factored: &Factored,
        function: &Function,
        tiling: Tiling,
        components: Components,
    ) -> Option<Self> {
        let schedule = lower(factored, &groups(factored, tiling)?, components, 1);
        let home = schedule.tasks().find(|task| task.has_function())?;
        let points: usize =
            (0..3).filter(|&d| home.held[d]).map(|d| factored.plan.points[d]).product();
        let has_loop = function.nodes().iter().any(|node| matches!(node.op, Node::Loop(_)));
        let weight = (function.nodes().len() + function.flops()) / 2 * if has_loop { 4 } else { 1 };
        Some(Self {
            tiling,
            components,
            threads: home.tiles(),
            values: schedule.tasks().map(|task| held_values(&schedule, task)).max()?,
            code: if points > 1 { weight * points } else { 0 },
            bytes: 8 * Storage::new(&schedule, 1, Padding::None).len,
        })
    }

    fn is_plausible(&self, limits: &Limits) -> bool {
        self.bytes <= limits.shared_bytes
            && (self.tiling == Tiling::Points || (self.values <= 128 && self.code <= 4000))
    }
}

/// Roughly the most values that a task keeps in a thread's registers.
fn held_values(schedule: &Schedule, task: &Task) -> usize {
    let size = |tensor: usize, axes: &dyn Fn(usize) -> bool| -> usize {
        let extents = schedule.tensors[tensor].extents;
        (0..4).filter(|&axis| task.held[axis] && axes(axis)).map(|axis| extents[axis]).product()
    };
    let mut most = 0;
    for pass in &task.passes {
        let (mut before, mut after, mut is_after) = (0, 0, false);
        let is_home = pass.ops.iter().any(|op| matches!(op, Op::Function));
        for op in &pass.ops {
            let access = schedule.access(op);
            let whole = |axis| axis != COMPONENT || is_home || task.has_function();
            match op {
                Op::Function => is_after = true,
                _ if is_after => {
                    after += access.reads.iter().map(|&t| size(t, &whole)).sum::<usize>()
                }
                _ => before += access.writes.iter().map(|&t| size(t, &whole)).sum::<usize>(),
            }
        }
        most = most.max(before).max(after);
    }
    most
}

/// The ways to fuse a plan.
pub(super) struct Choices<'a> {
    factored: &'a Factored<'a>,
    limits: &'a Limits,
    single: Option<Function>,
    cuts: Vec<Cut>,
}

impl<'a> Choices<'a> {
    pub fn new(factored: &'a Factored<'a>, limits: &'a Limits) -> Self {
        let single = one_component(factored.plan, &factored.function);
        let several = factored.runs().any(|run| run.components() > 1);
        let cut = |(tiling, components)| {
            let function = match components {
                Components::Split => single.as_ref()?,
                Components::Spread if !several || tiling == Tiling::Element => return None,
                _ => &factored.function,
            };
            Cut::new(factored, function, tiling, components).filter(|cut| cut.is_plausible(limits))
        };
        let pairs = Tiling::ALL.into_iter().flat_map(|t| Components::ALL.map(|c| (t, c)));
        let cuts = pairs.filter_map(cut).collect();
        Self { factored, limits, single, cuts }
    }

    /// The best design that honours what it can of `wishes`, or `None` if no element fits in a block.
    pub fn choose(&self, wishes: Wishes) -> Option<Design> {
        let rank = |cut: &&Cut| {
            let unwished =
                (wishes.tiling != Some(cut.tiling), wishes.components != Some(cut.components));
            let tiling = match cut.tiling {
                Tiling::Element if cut.values <= 81 => 0,
                Tiling::Lines if cut.values <= 72 => 1,
                Tiling::Points => 2,
                _ => 3,
            };
            (unwished, tiling, cut.components == Components::Held)
        };
        let cut = self.cuts.iter().min_by_key(rank)?;
        let elements = wishes
            .elements
            .unwrap_or((128 / cut.threads).max(1).min((48 << 10) / cut.bytes.max(1)).max(1));
        let elements = elements.min(self.limits.shared_bytes / cut.bytes.max(1));
        let threads =
            wishes.threads.unwrap_or((elements * cut.threads).min(256)).min(self.limits.threads);
        let groups = groups(self.factored, cut.tiling)?;
        let schedule = lower(self.factored, &groups, cut.components, elements);
        let mut storage = Storage::new(&schedule, elements, Padding::Banks);
        if 8 * storage.len > self.limits.shared_bytes {
            storage = Storage::new(&schedule, elements, Padding::None);
        }
        if std::env::var_os("KDEBUG").is_some() {
            eprintln!(
                "{:?} {:?} values {} code {} conflicts {:.2}",
                cut.tiling,
                cut.components,
                cut.values,
                cut.code,
                storage.conflicts()
            );
        }
        let function = self.single.clone().filter(|_| cut.components == Components::Split);
        Some(Design {
            form: Form::Fused,
            schedule,
            storage,
            function,
            elements,
            threads,
            resident: wishes.resident,
        })
    }

    /// Shapes that are worth timing.
    pub fn candidates(&self) -> Vec<Wishes> {
        let mut all = Vec::new();
        for cut in &self.cuts {
            let mut counts: Vec<_> =
                [32, 64, 128, 256].map(|threads| (threads / cut.threads).max(1)).into();
            counts.dedup();
            for elements in
                counts.into_iter().filter(|count| count * cut.bytes <= self.limits.shared_bytes)
            {
                let (tiling, components) = (Some(cut.tiling), Some(cut.components));
                all.push(Wishes {
                    tiling,
                    components,
                    elements: Some(elements),
                    ..Wishes::default()
                });
            }
        }
        all
    }
}
