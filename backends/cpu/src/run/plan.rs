//! Running a plan, patch by patch.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use quadrille_device::Result;
use quadrille_device::plugin::{Access, Kernel, Launch, Plan, Verdict};

use super::worker::{Shared, Shift, Worker, hire, verdict};
use super::{Code, Generator, Pool};
use crate::batches::{Batches, Patches, Sum};
use crate::lower;

/// The code for one choice of the sums that start from zero.
struct Variant {
    overwrites: Vec<bool>,
    code: Code,
    workers: Vec<Worker>,
}

pub(crate) struct PlanKernel {
    /// With its function's calls inlined.
    plan: Plan,
    generator: Generator,
    pool: Arc<Pool>,
    batches: Batches,
    variants: Vec<Variant>,
    finished: Vec<AtomicBool>,
}

impl PlanKernel {
    pub fn new(plan: &Plan, generator: Generator, pool: Arc<Pool>) -> Self {
        let mut plan = plan.clone();
        plan.function = plan.function.inlined_but_for_messages();
        let batches = Batches::new(&plan, generator.target().lanes, lower::plan::work(&plan));
        let finished = batches.patches.waits.iter().map(|_| AtomicBool::new(false)).collect();
        Self { plan, generator, pool, batches, variants: Vec::new(), finished }
    }

    /// The variant that a launch needs, which is compiled if it is new.
    fn variant(&mut self, launch: &Launch<'_>) -> Result<usize> {
        let wanted = self.batches.sums.iter().map(|sum| overwrites(launch, sum));
        let fits = |variant: &Variant| variant.overwrites.iter().copied().eq(wanted.clone());
        if let Some(index) = self.variants.iter().position(fits) {
            return Ok(index);
        }
        let overwrites: Vec<_> = wanted.collect();
        let program =
            lower::plan::lower(&self.plan, &self.batches, &overwrites, self.generator.target())?;
        let code = self.generator.generate(program, self.plan.function.name())?;
        self.variants.push(Variant { overwrites, code, workers: Vec::new() });
        Ok(self.variants.len() - 1)
    }
}

fn overwrites(launch: &Launch<'_>, sum: &Sum) -> bool {
    launch.arguments[sum.argument].access == Access::Overwrite
}

impl Kernel for PlanKernel {
    unsafe fn run(&mut self, launch: &Launch<'_>) -> Result<Verdict> {
        for sum in self.batches.sums.iter().filter(|sum| overwrites(launch, sum)) {
            let vector = launch.arguments[sum.argument];
            for range in sum.unreached.iter().chain([&(sum.len..vector.len)]) {
                // SAFETY: the range is within the vector, which is ours to write.
                unsafe { vector.address.add(range.start).write_bytes(0, range.len()) };
            }
        }
        if self.batches.count == 0 {
            return Ok(Verdict::Passed);
        }
        let variant = self.variant(launch)?;
        let Variant { code, workers, .. } = &mut self.variants[variant];
        let patches = &self.batches.patches;
        let workers = hire(workers, self.pool.threads().min(self.finished.len()), code)?;
        for finished in &mut self.finished {
            *finished.get_mut() = false;
        }
        let order = if workers.len() == 1 { &patches.in_turn } else { &patches.by_colour };
        let queue = Queue { patches, order, taken: AtomicUsize::new(0), finished: &self.finished };
        let shared = Shared::new(launch);
        let records = self.batches.records.as_ptr() as usize;
        self.pool.run(workers, |worker| {
            let mut shift = Shift::new(worker, code, shared.launch(), |_| records);
            // SAFETY: the code was made for these patches, and our caller vouches for the vectors.
            unsafe { queue.drain(&mut shift) }
        });
        Ok(verdict(workers, self.plan.point_count()))
    }
}

/// The patches of one run. Each is handed out after all that it waits for, so some thread can always go on.
struct Queue<'a> {
    patches: &'a Patches,
    order: &'a [usize],
    taken: AtomicUsize,
    finished: &'a [AtomicBool],
}

impl Queue<'_> {
    fn take(&self) -> Option<usize> {
        self.order.get(self.taken.fetch_add(1, Ordering::Relaxed)).copied()
    }

    /// Runs patches until none is left.
    ///
    /// # Safety
    /// The shift must be of the plan that the patches were cut from, with valid vectors.
    unsafe fn drain(&self, shift: &mut Shift<'_>) {
        let mut next = self.take();
        while let Some(patch) = next {
            for &earlier in &self.patches.waits[patch] {
                wait_for(&self.finished[earlier]);
            }
            let first = self.patches.batches(patch).start;
            let last = self.patches.batches(patch).end - 1;
            if first < last {
                // SAFETY: whoever else writes these batches' blocks has finished, or waits for us.
                unsafe { shift.call(first, last - first, first + 1) };
            }
            // The next patch is taken one batch early, so that its data can be fetched meanwhile.
            next = self.take();
            let ahead = next.map_or(last, |next| self.patches.batches(next).start);
            // SAFETY: as above.
            unsafe { shift.call(last, 1, ahead) };
            self.finished[patch].store(true, Ordering::Release);
        }
    }
}

fn wait_for(finished: &AtomicBool) {
    const SPINS: usize = 200;
    let mut tries = 0;
    while !finished.load(Ordering::Acquire) {
        tries += 1;
        if tries < SPINS { std::hint::spin_loop() } else { std::thread::yield_now() }
    }
}
