//! A schedule as kernels: one with a barrier between phases, or one for each phase.

use std::collections::BTreeSet;

use quadrille_base::Result;
use quadrille_element::plan::{Nodal, Output, Precision, Scaling};

use super::nodes::{Delivery, is_one_to_one};
use super::point::Scalar;
use super::scaling::{self, Scales};
use super::tables::Tables;
use super::zero_large::{self, Zeroing};
use super::zero_small::Clearing;
use super::{contraction, ordered, task};
use crate::cxx::function::PointFunction;
use crate::cxx::text::{linear, put};
use crate::cxx::unit::{Finished, KernelText, Unit};
use crate::schedule::factor::Factored;
use crate::schedule::model::{KernelShape, Zero};
use crate::schedule::storage::Storage;
use crate::schedule::tasks::{AXES, Schedule, Task, Work};
use crate::{ArgumentSource, Entry, Fusion, Grid, Program, Step, Target};

/// The staged form takes as many elements at a time as keep its work memory within this many values.
const MOST_STAGED_VALUES: usize = 1 << 24;

/// No vendor refuses a launch of this many threads.
const MOST_THREADS: usize = 1 << 31;

/// A block's number, where every block takes elements.
const BLOCK: &str = "(u64)blockIdx.x";

/// What zeroes a fused kernel's summed outputs.
enum Zeroes {
    Beforehand,
    AtStart(Clearing),
    Ahead(Zeroing),
}

/// The state of a program that is being written.
pub(super) struct Writer<'a> {
    pub factored: &'a Factored<'a>,
    pub schedule: &'a Schedule,
    pub storage: &'a Storage,
    pub callee: &'a PointFunction,
    /// The elements of a block.
    pub elements: usize,
    /// The threads of a block.
    pub threads: usize,
    /// How each output reaches its vector.
    pub deliveries: Vec<Delivery>,
    pub unit: Unit<'a>,
    pub tables: Tables,
    pub kernel: KernelText,
    /// The stored scalars that are in registers from the start, with the extents of their tiles.
    pub early: Vec<(Scalar, [usize; 3])>,
    pub scales: Scales,
    /// The name of the block's work memory.
    memory: &'static str,
}

/// The program that carries out a shape.
pub(crate) fn write(factored: &Factored, shape: &KernelShape, target: &Target) -> Result<Program> {
    let plan = factored.plan;
    let written = plan.outputs.iter().map(|output| match *output {
        Output::Nodal(ref nodal) => nodal.argument,
        Output::Points { argument, .. } => argument,
    });
    let mut unit = Unit::new(target, written);
    unit.precision = shape.storage.precision;
    if plan.scaling.is_some() {
        unit.code.line(&scaling::DEFINITIONS.replace("EXPONENT", &Scaling::EXPONENT.to_string()));
    }
    let (scales, memory) = match (shape.form, unit.precision) {
        (Fusion::Staged, _) => (Scales::None, "work"),
        (_, Precision::Double) => (Scales::None, "shared"),
        _ if shape.schedule.phases.len() == 1 => (Scales::Private, "lines"),
        _ => (Scales::Shared, "lines"),
    };
    let callee =
        PointFunction::define(&mut unit, shape.function.as_ref().unwrap_or(&factored.function));
    unit.program.status = callee.can_fail().then(|| plan.point_count());
    let mut writer = Writer {
        factored,
        schedule: &shape.schedule,
        storage: &shape.storage,
        callee: &callee,
        elements: shape.elements,
        threads: shape.threads,
        deliveries: Vec::new(),
        unit,
        tables: Tables::default(),
        kernel: KernelText::default(),
        early: Vec::new(),
        scales,
        memory,
    };
    writer.prepare_outputs()?;
    match shape.form {
        Fusion::Fused => writer.fused(shape),
        Fusion::Staged => writer.staged(),
    }
    let Writer { mut unit, tables, deliveries, .. } = writer;
    for (index, (output, delivery)) in plan.outputs.iter().zip(deliveries).enumerate() {
        if let (Output::Nodal(nodal), Delivery::Ordered(values)) = (output, delivery) {
            ordered::sum(&mut unit, format!("{}_sum{index}", callee.stem), nodal, values);
        }
    }
    tables.finish(&mut unit);
    Ok(unit.finish())
}

impl<'a> Writer<'a> {
    /// Decides how each output is delivered.
    fn prepare_outputs(&mut self) -> Result<()> {
        let plan = self.factored.plan;
        for (field, output) in plan.outputs.iter().enumerate() {
            let runs: Vec<_> =
                self.factored.outputs.iter().filter(|run| run.field == field).collect();
            let nodal = match output {
                Output::Nodal(nodal) if !is_one_to_one(plan, nodal, &runs) => nodal,
                _ => {
                    self.deliveries.push(Delivery::Store);
                    continue;
                }
            };
            self.deliveries.push(match self.unit.target.settings.reproducible {
                true => Delivery::Ordered(self.unit.scratch(ordered::len(nodal)?)),
                false => Delivery::Atomic,
            });
        }
        Ok(())
    }

    /// The outputs that are summed into their vectors.
    fn sums(&self) -> Vec<&'a Nodal> {
        let sum = |(output, delivery): (&'a Output, &Delivery)| match output {
            Output::Nodal(nodal) if *delivery != Delivery::Store => Some(nodal),
            _ => None,
        };
        self.factored.plan.outputs.iter().zip(&self.deliveries).filter_map(sum).collect()
    }

    fn zero_beforehand(&mut self) {
        let arguments: BTreeSet<_> = self.sums().iter().map(|nodal| nodal.argument).collect();
        self.unit
            .program
            .steps
            .extend(arguments.into_iter().map(|argument| Step::Zero { argument }));
    }

    /// The one summed output, if the kernel is able to zero it.
    fn lone_sum(&self) -> Option<&'a Nodal> {
        let Target { settings, limits, .. } = self.unit.target;
        let [nodal] = self.sums()[..] else { return None };
        let is_possible = !settings.reproducible
            && 8 * self.storage.words < limits.shared_bytes
            && self.factored.plan.elements.div_ceil(self.elements)
                < MOST_THREADS / 2 / self.threads;
        is_possible.then_some(nodal)
    }

    /// Decides how summed outputs come to be zero, and starts the kernel.
    fn start_fused(&mut self, shape: &KernelShape) -> Zeroes {
        let spare = self.storage.words;
        let threads = self.threads;
        let sum = self.lone_sum();
        self.bind_range();
        let (zeroes, block) = match (sum, shape.zeroes) {
            (Some(nodal), Zero::AtStart) if self.factored.plan.elements > 0 => {
                let clearing = Clearing::new(&mut self.unit, nodal, threads);
                let block = clearing.begin(&self.unit, &mut self.kernel, spare);
                (Zeroes::AtStart(clearing), block)
            }
            (Some(nodal), Zero::Ahead) if zero_large::suits(nodal, threads) => {
                let stem = &self.callee.stem;
                let elements = self.elements;
                let zeroing = Zeroing::new(&mut self.unit, stem, nodal, elements, threads);
                zeroing.begin(&self.unit, &mut self.kernel, spare);
                (Zeroes::Ahead(zeroing), BLOCK)
            }
            _ => {
                self.zero_beforehand();
                (Zeroes::Beforehand, BLOCK)
            }
        };
        self.find_elements(block);
        zeroes
    }

    fn fused(&mut self, shape: &KernelShape) {
        let zeroes = self.start_fused(shape);
        let phases = &self.schedule.phases;
        self.load_early(self.schedule.innermost(), shape.early);
        if let (Scales::Shared, Some(scaling)) = (self.scales, self.factored.plan.scaling) {
            self.share_scales(scaling);
        }
        let scatters = |phase: &Vec<Work>| phase.iter().any(Work::scatters);
        let due = phases.iter().position(scatters).unwrap_or(phases.len() - 1);
        let is_inside = !matches!(zeroes, Zeroes::Beforehand);
        for (index, phase) in phases.iter().enumerate() {
            if matches!(zeroes, Zeroes::AtStart(_)) && index == due.saturating_sub(1) {
                Clearing::look(&mut self.kernel);
            }
            match &zeroes {
                Zeroes::AtStart(_) if index == due => Clearing::finish(&mut self.kernel),
                Zeroes::Ahead(zeroing) if index == due => zeroing.finish(&mut self.kernel),
                _ => {}
            }
            if index > 0 || is_inside && index == due {
                self.kernel.text.line("__syncthreads();");
            }
            self.phase(phase);
        }
        let mut leading = 0;
        if let Zeroes::AtStart(clearing) = &zeroes {
            Clearing::end(&mut self.kernel);
            leading = clearing.blocks();
        }
        let bytes = 8 * (self.storage.words + usize::from(is_inside));
        let kernel = self.end_kernel("apply", bytes, shape.resident);
        self.launch(&[kernel], MOST_THREADS / self.threads, leading);
    }

    fn staged(&mut self) {
        self.zero_beforehand();
        let len = self.storage.len;
        let blocks = self.factored.plan.elements.div_ceil(self.elements);
        let most_blocks = (MOST_STAGED_VALUES / len.max(self.threads)).max(1);
        let scratch = self.unit.scratch(len * blocks.min(most_blocks));
        let mut kernels = Vec::new();
        for (index, phase) in self.schedule.phases.iter().enumerate() {
            self.bind_range();
            self.find_elements(BLOCK);
            if len > 0 {
                let scratch = self.kernel.bind("double* __restrict__", "scratch", scratch);
                put!(self.kernel.text, "double* work = {scratch} + (u64)blockIdx.x * {len};");
            }
            self.phase(phase);
            kernels.push(self.end_kernel(&format!("stage{index}"), 0, None));
        }
        self.launch(&kernels, most_blocks, 0);
    }

    /// Starts a kernel, whose first two arguments bound the elements of a launch.
    fn bind_range(&mut self) {
        self.kernel.word("begin", 0);
        self.kernel.word("end", 0);
    }

    /// Defines the elements of the block whose number is `block`.
    fn find_elements(&mut self, block: &str) {
        let block = linear([(block, self.elements)]);
        put!(self.kernel.text, "const u64 first = begin + {block};");
        if let most @ 2.. = self.elements {
            put!(
                self.kernel.text,
                "const int elements = end - first < {most} ? end - first : {most};"
            );
        }
    }

    fn end_kernel(
        &mut self,
        suffix: &str,
        shared_bytes: usize,
        resident: Option<usize>,
    ) -> Finished {
        let name = format!("{}_{suffix}", self.callee.stem);
        let entry = Entry { name, threads: self.threads as u32, shared_bytes: shared_bytes as u32 };
        self.unit.define(entry, resident, std::mem::take(&mut self.kernel))
    }

    /// Runs the kernels in turn on each chunk of `most_blocks` blocks, after `leading` that take no elements.
    fn launch(&mut self, kernels: &[Finished], most_blocks: usize, leading: usize) {
        let all = self.factored.plan.elements;
        let chunk = most_blocks * self.elements;
        for begin in (0..all).step_by(chunk) {
            let end = all.min(begin + chunk);
            for kernel in kernels {
                let blocks = leading + (end - begin).div_ceil(self.elements);
                let mut step = kernel.launch(Grid::Blocks(blocks as u64));
                if let Step::Launch { slots, .. } = &mut step {
                    slots[..2].copy_from_slice(
                        &[begin, end].map(|bound| ArgumentSource::Word(bound as u64)),
                    );
                }
                self.unit.program.steps.push(step);
            }
        }
    }

    fn phase(&mut self, works: &[Work]) {
        for work in works {
            match work {
                Work::Task(task) => task::write(self, task),
                Work::Contraction(sweeps) => contraction::write(self, sweeps),
            }
        }
    }

    /// Opens a scope that the block's threads run once for each `item` below `count`.
    pub fn open_count(&mut self, count: usize) {
        let text = &mut self.kernel.text;
        let threads = self.threads;
        if count <= threads {
            text.open(&format!("if (const unsigned item = threadIdx.x; item < {count})"));
        } else {
            text.line("#pragma unroll 1");
            text.open(&format!(
                "for (unsigned item = threadIdx.x; item < {count}; item += {threads})"
            ));
        }
    }

    /// Opens a scope that runs once for each of a task's tiles, and defines its indices and its `element`.
    pub fn open_tiles(&mut self, task: &Task) {
        self.open_count(task.tiles());
        self.define_indices("item", &task.spread);
        // Elements past the end do no harm in work memory.
        if !task.is_inner() {
            if self.elements > 1 {
                self.kernel.text.open("if (e < elements)");
            }
            let place = if self.elements > 1 { " + e" } else { "" };
            put!(self.kernel.text, "const u64 element = first{place};");
        }
    }

    /// Defines the indices of `axes` as the digits of `number`.
    pub fn define_indices(&mut self, number: &str, axes: &[(usize, usize)]) {
        let mut digits = Vec::new();
        let mut place = 1;
        for (index, &(axis, extent)) in axes.iter().enumerate() {
            let quotient = if place > 1 { format!(" / {place}") } else { String::new() };
            let remainder =
                if index + 1 < axes.len() { format!(" % {extent}") } else { String::new() };
            digits.push(format!("{} = {number}{quotient}{remainder}", AXES[axis]));
            place *= extent;
        }
        if !digits.is_empty() {
            put!(self.kernel.text, "const int {};", digits.join(", "));
        }
    }

    /// One component of a tensor in the block's work memory, at the current indices.
    pub fn in_memory(&self, tensor: usize, component: &str) -> String {
        self.in_memory_at(tensor, ["x", "y", "z", component, "e"])
    }

    pub fn in_memory_at(&self, tensor: usize, indices: [&str; 5]) -> String {
        let buffer =
            self.storage.buffer(tensor).expect("a tensor that leaves its thread has a buffer");
        let [x, y, z, c] = self.schedule.tensors[tensor].extents;
        let axes = indices.into_iter().zip([x, y, z, c, self.elements]);
        let terms = axes.zip(buffer.strides).filter(|((_, extent), _)| *extent > 1);
        let terms = terms.map(|((index, _), stride)| (index, stride));
        format!("{}[{}]", self.memory, linear([("1", buffer.start)].into_iter().chain(terms)))
    }
}
