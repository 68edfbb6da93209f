//! Choosing how a plan runs. The thresholds are fitted to sweeps of launch shapes on an H100.

use quadrille_element::plan::Precision;
use quadrille_ir::Function;

use super::cost::TilingCost;
use super::factor::{Factored, Run};
use super::lower::{groups, lower, stages};
use super::split::one_component;
use super::storage::{Padding, Storage};
use super::tasks::Schedule;
use crate::shape::{Components, LaunchOverrides, Tiling};
use crate::{Fusion, Limits, Target, point_layout};

/// With more entries than this, a fill costs little beside the apply.
const SMALL_OUTPUT: usize = 1 << 18;

/// The threads that a block should have, other things being equal.
const THREADS: usize = 128;

/// The most threads that the model gives a block.
const MOST_THREADS: usize = 320;

/// A block takes no further element once it has this much shared memory, so that several are resident.
const SHARED_BYTES: usize = 56 << 10;

/// No multiprocessor has room for fewer blocks than this.
const MOST_RESIDENT: usize = 16;

/// The stored values that a thread with registers to spare loads ahead.
const EARLY_LOADS: usize = 24;

/// All that is decided before any text is written.
pub(crate) struct KernelShape {
    pub form: Fusion,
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
    /// The most stored values that a thread loads before it needs them.
    pub early: usize,
    pub zeroes: Zero,
}

/// When a summed output is to be zeroed.
#[derive(Clone, Copy)]
pub(crate) enum Zero {
    /// Before the launch.
    Beforehand,
    /// By the first blocks of the launch.
    AtStart,
    /// Stretch by stretch, ahead of the blocks that add into it.
    Ahead,
}

/// The shape with one kernel for each stage, whose arithmetic is always double.
pub(crate) fn staged(factored: &Factored) -> KernelShape {
    let elements = THREADS.div_ceil(factored.plan.point_count());
    let schedule = lower(factored, &stages(factored), Components::Spread, elements);
    KernelShape {
        form: Fusion::Staged,
        storage: Storage::new(&schedule, elements, Padding::None, Precision::Double),
        schedule,
        function: None,
        elements,
        threads: THREADS,
        resident: None,
        early: 0,
        zeroes: Zero::Beforehand,
    }
}

/// The ways to fuse a plan.
pub(crate) struct Choices<'a> {
    factored: &'a Factored<'a>,
    limits: &'a Limits,
    /// Those of a multiprocessor, if a thread's may be capped.
    registers: Option<usize>,
    single: Option<Function>,
    /// The best first.
    cuts: Vec<TilingCost>,
}

impl<'a> Choices<'a> {
    pub fn new(factored: &'a Factored<'a>, target: &'a Target) -> Self {
        let limits = &target.limits;
        let registers = target.dialect.registers;
        let single = one_component(factored.plan, &factored.function);
        let most = factored.runs().map(|run| run.components()).max().unwrap_or(1);
        let cut = |(tiling, components)| {
            let function = match components {
                Components::Held if most > 1 && tiling == Tiling::Points => return None,
                Components::Spread if most == 1 || tiling == Tiling::Element => return None,
                Components::Split => single.as_ref()?,
                _ => &factored.function,
            };
            TilingCost::new(factored, function, tiling, components).filter(|cut| cut.fits(limits))
        };
        let pairs = Tiling::ALL.into_iter().flat_map(|t| Components::ALL.map(|c| (t, c)));
        let mut cuts: Vec<_> = pairs.filter_map(cut).collect();
        cuts.sort_by_key(|cut| rank(factored, cut));
        Self { factored, limits, registers, single, cuts }
    }

    /// The best shape that honours what it can of `overrides`, or `None` if no element fits in a block.
    pub fn choose(&self, overrides: LaunchOverrides) -> Option<KernelShape> {
        let misses = |cut: &&TilingCost| {
            (overrides.tiling != Some(cut.tiling), overrides.components != Some(cut.components))
        };
        let cut = self.cuts.iter().min_by_key(misses)?;
        let limits = self.limits;
        let elements = overrides.elements.unwrap_or_else(|| self.elements(cut));
        let elements = elements.min(limits.shared_bytes / cut.bytes.max(1));
        let schedule =
            lower(self.factored, &groups(self.factored, cut.tiling)?, cut.components, elements);
        let precision = self.factored.plan.precision();
        let mut storage = Storage::new(&schedule, elements, Padding::Banks, precision);
        if 8 * storage.words > limits.shared_bytes {
            storage = Storage::new(&schedule, elements, Padding::None, precision);
        }
        let has_barrier = schedule.phases.len() > 1;
        let early = if cut.has_spare_registers() { EARLY_LOADS } else { 0 };
        let threads =
            overrides.threads.unwrap_or_else(|| self.threads(cut, elements)).min(limits.threads);
        let capped = |(all, each): (usize, usize)| (all / each / threads).clamp(1, MOST_RESIDENT);
        Some(KernelShape {
            form: Fusion::Fused,
            schedule,
            storage,
            function: self.single.clone().filter(|_| cut.components == Components::Split),
            elements,
            threads,
            resident: overrides
                .resident
                .or(self.registers.zip(cut.register_cap(self.factored)).map(capped)),
            early: if has_barrier { overrides.early.unwrap_or(early) } else { 0 },
            zeroes: if has_barrier { self.zero(cut, overrides) } else { Zero::Beforehand },
        })
    }

    fn zero(&self, cut: &TilingCost, overrides: LaunchOverrides) -> Zero {
        let lens = self.factored.outputs.iter().map(|run| run.nodal.restriction.vector_len());
        match overrides.zero_ahead {
            Some(true) => Zero::Ahead,
            None if lens.max() <= Some(SMALL_OUTPUT) => Zero::AtStart,
            None if cut.gains_by_zeroing(self.factored) => Zero::Ahead,
            _ => Zero::Beforehand,
        }
    }

    /// The elements of a block: as many as fill its warps best, at a size near the usual.
    fn elements(&self, cut: &TilingCost) -> usize {
        let most = (SHARED_BYTES / cut.bytes.max(1)).max(1);
        let count = match cut.tiling {
            Tiling::Element => self.limits.warp.max(THREADS / 2 / cut.threads),
            Tiling::Points if cut.contracts => 32,
            Tiling::Points => (THREADS / cut.threads).max(1),
            Tiling::Planes if cut.stored > 0 => (THREADS / cut.threads).max(1),
            Tiling::Planes => (THREADS / 2 / cut.threads).max(1),
            Tiling::Lines => {
                let worth = |elements: usize| {
                    let threads = elements * cut.threads;
                    let filled = threads as f64 / threads.next_multiple_of(self.limits.warp) as f64;
                    let doublings = (threads as f64 / THREADS as f64).log2();
                    filled - if doublings > 0.0 { 0.5 * doublings } else { -0.1 * doublings }
                };
                let counts = 1..=most.min(MOST_THREADS / cut.threads);
                counts.max_by(|&a, &b| worth(a).total_cmp(&worth(b))).unwrap_or(1)
            }
        };
        count.min(most)
    }

    fn threads(&self, cut: &TilingCost, elements: usize) -> usize {
        let wanted = match cut.tiling {
            Tiling::Points if cut.contracts => 2 * THREADS,
            Tiling::Points => (elements * cut.sweepers).max(THREADS),
            _ => elements * cut.threads,
        };
        wanted.div_ceil(wanted.div_ceil(MOST_THREADS)).next_multiple_of(self.limits.warp)
    }

    /// The best few cuts, each with blocks of several sizes, and zeroing either way.
    pub fn candidates(&self) -> Vec<LaunchOverrides> {
        let mut all = Vec::new();
        for cut in self.cuts.iter().take(3) {
            let usual = self.elements(cut);
            let mut counts = vec![
                usual.div_ceil(2),
                usual,
                2 * usual + usize::from(usual % 2 == 1 && usual > 1),
            ];
            counts.dedup();
            let is_large = !matches!(self.zero(cut, LaunchOverrides::default()), Zero::AtStart);
            let ways =
                if cut.bytes > 0 && is_large { &[Some(false), Some(true)][..] } else { &[None] };
            for elements in counts.into_iter().filter(|n| n * cut.bytes <= self.limits.shared_bytes)
            {
                let tiling = Some(cut.tiling);
                let components = Some(cut.components);
                let shape = LaunchOverrides {
                    tiling,
                    components,
                    elements: Some(elements),
                    ..LaunchOverrides::default()
                };
                all.extend(ways.iter().map(|&zero_ahead| LaunchOverrides { zero_ahead, ..shape }));
            }
        }
        all
    }
}

/// Orders cuts from the best to the worst.
fn rank(factored: &Factored, cut: &TilingCost) -> u8 {
    // A thread that takes a whole element reads nodes far from its neighbour's, unless there are few.
    let nodes = factored.runs().map(|run| run.shape.iter().product()).max().unwrap_or(1);
    let is_small =
        factored.plan.point_count() <= 27 && (nodes <= 16 || factored.directions().len() == 1);
    let is_lean = is_small && cut.values <= 84;
    // Stored values on their way take registers too, and so does interpolation.
    let most_on_lines = if cut.stored > 0 && !factored.is_collocated() { 56 } else { 72 };
    let holds_lines = cut.values <= most_on_lines && cut.code <= 2000;
    // Threads that take planes are a row apart in values stored at points, unless elements are
    // interleaved. With one such value and short rows, that costs little.
    let [x, y, z] = factored.plan.points;
    let scalars = |runs: &[Run]| runs.iter().map(|run| run.channels.len() * run.components()).sum();
    let plane = x * z * usize::max(scalars(&factored.inputs), scalars(&factored.outputs));
    let holds_planes = x * z <= 49
        && x.min(y).min(z) > 1
        && plane <= 81
        && (cut.stored == 0
            || cut.stored == 1 && plane <= 16
            || point_layout([x, y, z], 1).lanes > 1);
    match (cut.tiling, cut.components) {
        (Tiling::Element, Components::Held) if is_lean && factored.is_scalar() => 0,
        (Tiling::Planes, Components::Held) if holds_planes => 1,
        (Tiling::Element, Components::Held) if is_lean => 2,
        (Tiling::Element, _) if is_lean && cut.code <= 2000 => 3,
        (Tiling::Lines, Components::Held) if holds_lines => 4,
        (Tiling::Lines, Components::Spread) if holds_lines => 5,
        (Tiling::Points, Components::Held | Components::Spread) => 6,
        (Tiling::Lines, _) => 7,
        (Tiling::Planes, _) => 8,
        _ => 9,
    }
}
