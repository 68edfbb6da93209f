//! Choosing how a plan runs. The thresholds are fitted to sweeps of launch shapes on an H100.

use quadrille_core::ir::Function;

use super::cut::Cut;
use super::factor::Factored;
use super::lower::{groups, lower, stages};
use super::schedule::Schedule;
use super::shape::{Components, Tiling, Wishes};
use super::split::one_component;
use super::storage::{Padding, Storage};
use crate::codegen::{Form, Limits};

/// The threads that a block should have, other things being equal.
const THREADS: usize = 128;

/// The most threads that the model gives a block.
const MOST_THREADS: usize = 320;

/// A block takes no further element once it has this much shared memory, so that several are resident.
const SHARED_BYTES: usize = 56 << 10;

/// The stored values that a thread with registers to spare loads ahead.
const EARLY_LOADS: usize = 24;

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
    /// The most stored values that a thread loads before it needs them.
    pub early: usize,
    /// Whether the kernel is to zero its output itself.
    pub zeroes: bool,
}

/// The design with one kernel for each stage.
pub(super) fn staged(factored: &Factored) -> Design {
    let elements = THREADS.div_ceil(factored.plan.point_count());
    let schedule = lower(factored, &stages(factored), Components::Spread, elements);
    Design {
        form: Form::Staged,
        storage: Storage::new(&schedule, elements, Padding::None),
        schedule,
        function: None,
        elements,
        threads: THREADS,
        resident: None,
        early: 0,
        zeroes: false,
    }
}

/// The ways to fuse a plan.
pub(super) struct Choices<'a> {
    factored: &'a Factored<'a>,
    limits: &'a Limits,
    single: Option<Function>,
    /// The best first.
    cuts: Vec<Cut>,
}

impl<'a> Choices<'a> {
    pub fn new(factored: &'a Factored<'a>, limits: &'a Limits) -> Self {
        let single = one_component(factored.plan, &factored.function);
        let most = factored.runs().map(|run| run.components()).max().unwrap_or(1);
        let cut = |(tiling, components)| {
            let function = match components {
                Components::Held if most > 1 && tiling == Tiling::Points => return None,
                Components::Spread if most == 1 || tiling == Tiling::Element => return None,
                Components::Split => single.as_ref()?,
                _ => &factored.function,
            };
            Cut::new(factored, function, tiling, components).filter(|cut| cut.fits(limits))
        };
        let pairs = Tiling::ALL.into_iter().flat_map(|t| Components::ALL.map(|c| (t, c)));
        let mut cuts: Vec<_> = pairs.filter_map(cut).collect();
        cuts.sort_by_key(|cut| rank(factored, cut));
        Self { factored, limits, single, cuts }
    }

    /// The best design that honours what it can of `wishes`, or `None` if no element fits in a block.
    pub fn choose(&self, wishes: Wishes) -> Option<Design> {
        let misses = |cut: &&Cut| {
            (wishes.tiling != Some(cut.tiling), wishes.components != Some(cut.components))
        };
        let (cut, limits) = (self.cuts.iter().min_by_key(misses)?, self.limits);
        let elements = wishes.elements.unwrap_or_else(|| self.elements(cut));
        let elements = elements.min(limits.shared_bytes / cut.bytes.max(1));
        let schedule =
            lower(self.factored, &groups(self.factored, cut.tiling)?, cut.components, elements);
        let mut storage = Storage::new(&schedule, elements, Padding::Banks);
        if 8 * storage.len > limits.shared_bytes {
            storage = Storage::new(&schedule, elements, Padding::None);
        }
        let has_barrier = schedule.phases.len() > 1;
        let early = if cut.has_spare_registers() { EARLY_LOADS } else { 0 };
        Some(Design {
            form: Form::Fused,
            schedule,
            storage,
            function: self.single.clone().filter(|_| cut.components == Components::Split),
            elements,
            threads: wishes
                .threads
                .unwrap_or_else(|| self.threads(cut, elements))
                .min(limits.threads),
            resident: wishes.resident,
            early: if has_barrier { wishes.early.unwrap_or(early) } else { 0 },
            zeroes: has_barrier && wishes.zero_ahead.unwrap_or(cut.gains_by_zeroing(self.factored)),
        })
    }

    /// The elements of a block: as many as fill its warps best, at a size near the usual.
    fn elements(&self, cut: &Cut) -> usize {
        let most = (SHARED_BYTES / cut.bytes.max(1)).max(1);
        let count = match cut.tiling {
            Tiling::Element => self.limits.warp.max(THREADS / 2 / cut.threads),
            Tiling::Points if cut.contracts => 32,
            Tiling::Points => (THREADS / cut.threads).max(1),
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

    fn threads(&self, cut: &Cut, elements: usize) -> usize {
        let wanted = match cut.tiling {
            Tiling::Points if cut.contracts => 2 * THREADS,
            Tiling::Points => (elements * cut.sweepers).max(THREADS),
            _ => elements * cut.threads,
        };
        wanted.div_ceil(wanted.div_ceil(MOST_THREADS)).next_multiple_of(self.limits.warp)
    }

    /// The best few cuts, each with blocks of several sizes, and zeroing either way.
    pub fn candidates(&self) -> Vec<Wishes> {
        let mut all = Vec::new();
        for cut in self.cuts.iter().take(3) {
            let usual = self.elements(cut);
            let mut counts = vec![
                usual.div_ceil(2),
                usual,
                2 * usual + usize::from(usual % 2 == 1 && usual > 1),
            ];
            counts.dedup();
            let ways = if cut.bytes > 0 { &[Some(false), Some(true)][..] } else { &[None] };
            for elements in counts.into_iter().filter(|n| n * cut.bytes <= self.limits.shared_bytes)
            {
                let (tiling, components) = (Some(cut.tiling), Some(cut.components));
                let shape =
                    Wishes { tiling, components, elements: Some(elements), ..Wishes::default() };
                all.extend(ways.iter().map(|&zero_ahead| Wishes { zero_ahead, ..shape }));
            }
        }
        all
    }
}

/// Orders cuts from the best to the worst.
fn rank(factored: &Factored, cut: &Cut) -> u8 {
    // A thread that takes a whole element reads nodes far from its neighbour's, unless there are few.
    let nodes = factored.runs().map(|run| run.shape.iter().product()).max().unwrap_or(1);
    let is_small =
        factored.plan.point_count() <= 27 && (nodes <= 16 || factored.directions().len() == 1);
    let holds_lines = cut.values <= 72 && cut.code <= 2000;
    match (cut.tiling, cut.components) {
        (Tiling::Element, Components::Held) if is_small && cut.values <= 84 => 0,
        (Tiling::Element, _) if is_small && cut.values <= 84 && cut.code <= 2000 => 1,
        (Tiling::Lines, Components::Held) if holds_lines => 2,
        (Tiling::Lines, Components::Spread) if holds_lines => 3,
        (Tiling::Points, Components::Held | Components::Spread) => 4,
        (Tiling::Lines, _) => 5,
        _ => 6,
    }
}
