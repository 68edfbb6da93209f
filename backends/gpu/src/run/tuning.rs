//! Choosing a plan's launch shape by timing the candidates.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use quadrille_codegen as codegen;
use quadrille_codegen::{LaunchOverrides, Program, Target};
use quadrille_device::plugin::{Access, Argument, Kernel, Launch, Plan, Verdict};
use quadrille_device::{Error, Result};
use twox_hash::XxHash3_128;

use super::{Loaded, generate};
use crate::compile::Binary;
use crate::runtime::module::Module;
use crate::runtime::pool::Allocation;
use crate::runtime::queue::Queue;

/// A candidate must take at most this share of the model's time, so that noise changes nothing.
const CLEARLY_FASTER: f64 = 0.98;
const ROUNDS: usize = 3;
/// A round lasts about this long, or is one run.
const ROUND: Duration = Duration::from_millis(1);

/// The winners that this process knows, for want of a disk cache.
static WINNERS: Mutex<BTreeMap<u128, String>> = Mutex::new(BTreeMap::new());

/// A plan that is tuned on its second run, so that one which only runs once never is.
pub(crate) struct Tuned {
    loaded: Loaded,
    search: Option<Search>,
    has_run: bool,
}

struct Search {
    queue: Arc<Queue>,
    plan: Plan,
    target: Target,
    /// The model's choice comes first.
    candidates: Vec<LaunchOverrides>,
    key: u128,
}

impl Tuned {
    pub fn new(queue: &Arc<Queue>, plan: &Plan, target: Target) -> Result<Self> {
        let modelled = generate(queue, plan, &target)?;
        let candidates =
            [vec![target.settings.overrides], codegen::candidates(plan, &target)?].concat();
        let device = &queue.context().properties;
        let flags = queue.config.flags;
        let about =
            (&device.name, &queue.context().compiler.name, flags, plan.elements.checked_ilog2());
        let key = format!("tuning {about:?} {candidates:?}\n{}", modelled.source);
        let key = XxHash3_128::oneshot(key.as_bytes());
        let search = Search { queue: queue.clone(), plan: plan.clone(), target, candidates, key };
        let (program, search) = match search.recall() {
            Some(overrides) => (search.program(overrides)?, None),
            None => (modelled, Some(search)),
        };
        Ok(Self {
            loaded: Loaded::new(queue, plan.function.name(), program)?,
            search,
            has_run: false,
        })
    }
}

impl Kernel for Tuned {
    unsafe fn run(&mut self, launch: &Launch<'_>) -> Result<Verdict> {
        if std::mem::replace(&mut self.has_run, true)
            && let Some(search) = self.search.take()
        {
            // SAFETY: the caller's promises hold for any program of the plan.
            match unsafe { search.fastest(launch) } {
                Ok(fastest) => self.loaded = fastest,
                Err(error) => tracing::warn!(target: "quadrille::compile", %error, "cannot tune"),
            }
        }
        // SAFETY: as above.
        unsafe { self.loaded.run(launch) }
    }
}

impl Search {
    fn program(&self, overrides: LaunchOverrides) -> Result<Program> {
        let mut target = self.target;
        target.settings.overrides = overrides;
        generate(&self.queue, &self.plan, &target)
    }

    fn recall(&self) -> Option<LaunchOverrides> {
        let stored = || Some(self.queue.config.cache.as_ref()?.load(self.key)?.log);
        let winner = WINNERS.lock().get(&self.key).cloned().or_else(stored)?;
        self.candidates.iter().copied().find(|overrides| overrides.to_string() == winner)
    }

    fn remember(&self, overrides: LaunchOverrides) {
        let kernel = self.plan.function.name();
        let winner = overrides.to_string();
        tracing::info!(target: "quadrille::compile", kernel, winner, "tuned");
        WINNERS.lock().insert(self.key, winner.clone());
        if let Some(cache) = &self.queue.config.cache {
            cache.store(self.key, &Binary { code: Vec::new(), log: winner });
        }
    }

    /// The distinct programs, compiled on the backend's threads. A failure shows again when one is loaded.
    fn programs(&self) -> Vec<(LaunchOverrides, Program)> {
        let mut programs: Vec<(LaunchOverrides, Program)> = Vec::new();
        for &overrides in &self.candidates {
            let is_new = |new: &Program| programs.iter().all(|(_, old)| old.source != new.source);
            let program = self.program(overrides).ok().filter(is_new);
            programs.extend(program.map(|program| (overrides, program)));
        }
        let queue = &*self.queue;
        let name = self.plan.function.name();
        let sources: Vec<_> = programs.iter().map(|(_, program)| program.source.as_str()).collect();
        let waiting = Mutex::new(sources);
        let compile = || {
            for source in std::iter::from_fn(|| waiting.lock().pop()) {
                drop(Module::get(queue, name, source));
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..queue.config.threads.count() {
                // This thread does the share of any that cannot be started.
                drop(std::thread::Builder::new().spawn_scoped(scope, compile));
            }
            compile();
        });
        programs
    }

    /// Times each program on the launch's inputs, with outputs of its own.
    ///
    /// # Safety
    /// As for [`Kernel::run`].
    unsafe fn fastest(&self, launch: &Launch<'_>) -> Result<Loaded> {
        let (arguments, _outputs) = self.redirected(launch.arguments)?;
        let mut launch = *launch;
        launch.arguments = &arguments;
        let mut best: Option<(f64, LaunchOverrides, Loaded)> = None;
        for (overrides, program) in self.programs() {
            let mut loaded = match Loaded::new(&self.queue, self.plan.function.name(), program) {
                Err(Error::Compilation { .. } | Error::OutOfMemory { .. }) if best.is_some() => {
                    continue;
                }
                loaded => loaded?,
            };
            // SAFETY: the inputs are the caller's, and the outputs are ours and as long as its own.
            let seconds = unsafe { self.time(&mut loaded, &launch)? };
            let kernel = self.plan.function.name();
            let shape = overrides;
            tracing::debug!(target: "quadrille::tune", kernel, seconds, %shape, "timed");
            match &best {
                None => best = Some((CLEARLY_FASTER * seconds, overrides, loaded)),
                Some((least, ..)) if seconds < *least => best = Some((seconds, overrides, loaded)),
                Some(_) => {}
            }
        }
        let (_, overrides, loaded) = best.expect("the model's program was made before");
        self.remember(overrides);
        Ok(loaded)
    }

    fn redirected(&self, arguments: &[Argument]) -> Result<(Vec<Argument>, Vec<Allocation>)> {
        let mut arguments = arguments.to_vec();
        let mut outputs = Vec::new();
        for argument in arguments.iter_mut().filter(|it| it.access != Access::Read && it.len > 0) {
            let block = self.queue.allocate(argument.len * size_of::<f64>())?;
            block.fill(0)?;
            argument.address = std::ptr::without_provenance_mut(block.address);
            outputs.push(block);
        }
        Ok((arguments, outputs))
    }

    /// The seconds of one run, in the best of a few rounds.
    ///
    /// # Safety
    /// As for [`Kernel::run`].
    unsafe fn time(&self, loaded: &mut Loaded, launch: &Launch<'_>) -> Result<f64> {
        let mut round = |runs: u32| -> Result<Duration> {
            let start = self.queue.stream()?.record()?;
            for _ in 0..runs {
                // SAFETY: the caller vouches for the launch.
                unsafe { loaded.run(launch)? };
            }
            Ok(self.queue.stream()?.record()?.duration_since(&start)? / runs)
        };
        let mut least = round(1)?;
        for _ in 0..ROUNDS {
            least = least.min(round(ROUND.div_duration_f64(least).clamp(1.0, 100.0) as u32)?);
        }
        Ok(least.as_secs_f64())
    }
}
