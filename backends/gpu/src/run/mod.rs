//! Running a generated [`Program`].

mod status;
mod tuning;

use std::sync::Arc;

use quadrille_codegen::{ArgumentSource, Entry, Program, Step, Target};
use quadrille_device::Result;
use quadrille_device::ir::Prologue;
use quadrille_device::plugin::{Access, Argument, Kernel, Launch, Plan, Verdict, parallel};
use smallvec::SmallVec;

use status::StatusWords;
pub(crate) use tuning::Tuned;

use crate::runtime::batch::Work;
use crate::runtime::constant::{DeviceConstant, ParameterCopy};
use crate::runtime::module::{Function, Module, Shape};
use crate::runtime::pool::Allocation;
use crate::runtime::queue::Queue;

/// The program of a plan. Its offsets are studied on the backend's threads.
pub(crate) fn generate(queue: &Queue, plan: &Plan, target: &Target) -> Result<Program> {
    // An element may have many more nodes than points, as that of a matrix has.
    let is_large = plan.elements.saturating_mul(plan.point_count().max(64)) > parallel::TASK;
    queue.config.threads.install_apart(is_large, || quadrille_codegen::plan(plan, target))
}

/// A program that is ready to run: its module is loaded, and its arrays are on the device.
pub(crate) struct Loaded {
    queue: Arc<Queue>,
    steps: Vec<Step>,
    entries: Vec<(Entry, Function)>,
    any_memory: Option<AnyMemory>,
    constants: Vec<Arc<DeviceConstant>>,
    scratch: Vec<Allocation>,
    /// The parameters that kernels read from memory, each with the slot that asks for it.
    parameter_copies: Vec<(ArgumentSource, ParameterCopy)>,
    status: Option<StatusWords>,
    prologue: Option<Prologue>,
}

/// The kernels for a run that adds into memory of the application's. They are loaded when one first does.
struct AnyMemory {
    name: String,
    source: String,
    functions: Vec<Function>,
}

impl Loaded {
    pub fn new(queue: &Arc<Queue>, name: &str, program: Program) -> Result<Self> {
        let Program {
            source,
            source_for_any_memory,
            entries,
            steps,
            constants,
            scratch,
            status,
            messages,
            unfused,
            prologue,
        } = program;
        if let Some(reason) = &unfused {
            tracing::info!(target: "quadrille::compile", kernel = name, reason, "runs in stages");
        }
        let module =
            (!entries.is_empty()).then(|| Module::get(queue, name, &source)).transpose()?;
        let function = |(module, entry): (_, Entry)| {
            let function = Function::new(queue, module, &entry.name)?;
            function.record.lock().unfused.clone_from(&unfused);
            Ok((entry, function))
        };
        let zeroed = |bytes| queue.allocate(bytes).and_then(|block| block.fill(0).map(|()| block));
        Ok(Self {
            queue: queue.clone(),
            entries: module.iter().cycle().zip(entries).map(function).collect::<Result<_>>()?,
            any_memory: source_for_any_memory.map(|source| AnyMemory {
                name: name.into(),
                source,
                functions: Vec::new(),
            }),
            constants: constants
                .into_iter()
                .map(|it| DeviceConstant::of(queue, it))
                .collect::<Result<_>>()?,
            scratch: scratch.into_iter().map(zeroed).collect::<Result<_>>()?,
            parameter_copies: shadowed(&steps)
                .into_iter()
                .map(|slot| (slot, ParameterCopy::default()))
                .collect(),
            status: status.map(|points| StatusWords::new(points, messages)),
            prologue,
            steps,
        })
    }

    /// Whether a launch needs the kernels for any memory, which are then loaded.
    fn load_for_any_memory(&mut self, launch: &Launch<'_>) -> Result<bool> {
        let Some(AnyMemory { name, source, functions }) = &mut self.any_memory else {
            return Ok(false);
        };
        let mut outputs = launch.arguments.iter().filter(|it| it.access != Access::Read);
        let is_needed = outputs.any(|it| self.queue.wrapped.lock().contains(&it.address.addr()));
        if is_needed && functions.is_empty() {
            let module = Module::get(&self.queue, name, source)?;
            let function =
                |(entry, _): &(Entry, _)| Function::new(&self.queue, &module, &entry.name);
            *functions = self.entries.iter().map(function).collect::<Result<_>>()?;
        }
        Ok(is_needed)
    }

    fn send_parameters(&mut self, launch: &Launch<'_>) -> Result<()> {
        for (slot, parameter_copy) in &mut self.parameter_copies {
            let (words, version) = match *slot {
                ArgumentSource::Words(block) => (&launch.parameters[block].words, None),
                ArgumentSource::Table(block) => {
                    let parameters = launch.parameters[block];
                    (&parameters.table, Some(parameters.stamp))
                }
                _ => unreachable!("only words and tables are shadowed"),
            };
            parameter_copy.update(&self.queue, words, version)?;
        }
        Ok(())
    }

    /// The bits of a kernel's argument, and the size of the array that they point to, if any.
    fn argument(&self, slot: ArgumentSource, launch: &Launch<'_>, status: usize) -> (u64, usize) {
        let whole = |block: &Allocation| (block.address as u64, block.bytes);
        match slot {
            ArgumentSource::Word(word) => (word, 0),
            ArgumentSource::Points => (launch.points as u64, 0),
            ArgumentSource::Argument(index) => {
                let vector = &launch.arguments[index];
                (vector.address.addr() as u64, vector.len * size_of::<f64>())
            }
            ArgumentSource::Updates(index) => {
                (u64::from(launch.arguments[index].access == Access::Update), 0)
            }
            ArgumentSource::Constant(index) => whole(&self.constants[index].block),
            ArgumentSource::Scratch(index) => whole(&self.scratch[index]),
            ArgumentSource::Parameter { block, word } => (launch.parameters[block].words[word], 0),
            ArgumentSource::Words(_) | ArgumentSource::Table(_) => {
                let parameter_copy = self.parameter_copies.iter().find(|(other, _)| *other == slot);
                parameter_copy
                    .and_then(|(_, parameter_copy)| parameter_copy.block())
                    .map_or((0, 0), whole)
            }
            ArgumentSource::TableLen(block) => (launch.parameters[block].table.len() as u64, 0),
            ArgumentSource::Status => (status as u64, 0),
        }
    }
}

/// The distinct slots that ask for parameters in device memory.
fn shadowed(steps: &[Step]) -> Vec<ArgumentSource> {
    let mut found = Vec::new();
    for step in steps {
        let Step::Launch { slots, .. } = step else { continue };
        for slot in slots {
            if matches!(slot, ArgumentSource::Words(_) | ArgumentSource::Table(_))
                && !found.contains(slot)
            {
                found.push(*slot);
            }
        }
    }
    found
}

impl Kernel for Loaded {
    unsafe fn run(&mut self, launch: &Launch<'_>) -> Result<Verdict> {
        let mut prologue = self.prologue.take();
        let mut parameters = SmallVec::<[_; 4]>::from_slice(launch.parameters);
        parameters.extend(prologue.as_mut().map(|prologue| prologue.evaluate(launch.parameters)));
        let mut extended = *launch;
        extended.parameters = &parameters;
        // SAFETY: the caller's promises hold, and the prologue gives the one block that it added.
        let verdict = unsafe { self.enqueue(&extended) };
        drop(parameters);
        self.prologue = prologue;
        verdict
    }
}

impl Loaded {
    /// # Safety
    /// As for [`Kernel::run`], with the prologue's parameter argument included.
    unsafe fn enqueue(&mut self, launch: &Launch<'_>) -> Result<Verdict> {
        self.send_parameters(launch)?;
        let needs_any_memory = self.load_for_any_memory(launch)?;
        let status = self.status.as_mut().map(|words| words.next(&self.queue)).transpose()?;
        let status_address = status.as_ref().map_or(0, |word| word.address());
        let entered = self.queue.context().enter()?;
        for step in &self.steps {
            match step {
                Step::Zero { argument } => {
                    let Argument { address, len, access, .. } = launch.arguments[*argument];
                    let address = address.addr();
                    let bytes = len * size_of::<f64>();
                    // SAFETY: the caller lets this stream write the vector.
                    unsafe {
                        let is_due = access == Access::Overwrite && len > 0;
                        if is_due && !self.queue.batch.hold(|| Work::Zero { address, bytes }) {
                            self.queue.fill(address, 0, bytes)?;
                        }
                    }
                }
                Step::Launch { entry, grid, slots } => {
                    let (Entry { threads, shared_bytes, .. }, function) = &self.entries[*entry];
                    let any_memory = self.any_memory.as_ref().filter(|_| needs_any_memory);
                    let function = any_memory.map_or(function, |it| &it.functions[*entry]);
                    let blocks = grid.blocks(launch.points) as usize;
                    let shape = Shape::new([blocks, 1, 1], [*threads as usize, 1, 1])
                        .with_shared_bytes(*shared_bytes as usize);
                    let mut words = SmallVec::<[u64; 32]>::new();
                    let mut bytes = 0;
                    for &slot in slots {
                        let (word, size) = self.argument(slot, launch, status_address);
                        words.push(word);
                        bytes += size;
                    }
                    // SAFETY: the generator lists a slot for each parameter, and its kernels stay
                    // within our arrays and within vectors of the lengths that the caller promises.
                    unsafe { function.launch_or_hold(&entered, shape, &mut words, bytes)? };
                }
            }
        }
        Ok(status.map_or(Verdict::Passed, |word| Verdict::Pending(Box::new(word.queued()))))
    }
}
