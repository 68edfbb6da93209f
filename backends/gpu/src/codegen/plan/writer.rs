//! A schedule as kernels: one with a barrier between phases, or one for each phase.

use quadrille_core::Result;
use quadrille_core::plugin::Output;

use super::factor::Factored;
use super::model::Design;
use super::nodes::{Delivery, is_one_to_one};
use super::schedule::{AXES, ELEMENT, Schedule, Work};
use super::storage::Storage;
use super::tables::Tables;
use super::{contraction, ordered, task};
use crate::codegen::function::PointFunction;
use crate::codegen::text::{linear, put};
use crate::codegen::unit::{Finished, Kernel, Unit};
use crate::codegen::{Entry, Form, Grid, Program, Slot, Step, Target};

/// The staged form takes as many elements at a time as keep its work memory within this many values.
const MOST_STAGED_VALUES: usize = 1 << 24;

/// No vendor refuses a launch of this many threads.
const MOST_THREADS: usize = 1 << 31;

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
    pub kernel: Kernel,
    /// The name of the block's work memory.
    memory: &'static str,
}

/// The program that carries out a design.
pub(super) fn write(factored: &Factored, design: &Design, target: &Target) -> Result<Program> {
    let plan = factored.plan;
    let written = plan.outputs.iter().map(|output| match *output {
        Output::Nodal(ref nodal) => nodal.argument,
        Output::Points { argument, .. } => argument,
    });
    let mut unit = Unit::new(target, written);
    let callee =
        PointFunction::define(&mut unit, design.function.as_ref().unwrap_or(&factored.function));
    unit.program.status = callee.can_fail().then(|| plan.point_count());
    let mut writer = Writer {
        factored,
        schedule: &design.schedule,
        storage: &design.storage,
        callee: &callee,
        elements: design.elements,
        threads: design.threads,
        deliveries: Vec::new(),
        unit,
        tables: Tables::default(),
        kernel: Kernel::default(),
        memory: if design.form == Form::Fused { "shared" } else { "work" },
    };
    writer.prepare_outputs()?;
    match design.form {
        Form::Fused => writer.fused(design.resident),
        Form::Staged => writer.staged(),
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

impl Writer<'_> {
    /// Decides how each output is delivered, and zeroes those that are summed.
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
            let zero = Step::Zero { argument: nodal.argument };
            if !self.unit.program.steps.contains(&zero) {
                self.unit.program.steps.push(zero);
            }
            self.deliveries.push(match self.unit.target.settings.reproducible {
                true => Delivery::Ordered(self.unit.scratch(ordered::len(nodal)?)),
                false => Delivery::Atomic,
            });
        }
        Ok(())
    }

    fn fused(&mut self, resident: Option<usize>) {
        self.start_kernel();
        for (index, phase) in self.schedule.phases.iter().enumerate() {
            if index > 0 {
                self.kernel.text.line("__syncthreads();");
            }
            self.phase(phase);
        }
        let kernel = self.end_kernel("apply", 8 * self.storage.len, resident);
        self.launch(&[kernel], MOST_THREADS / self.threads);
    }

    fn staged(&mut self) {
        let (len, blocks) = (self.storage.len, self.factored.plan.elements.div_ceil(self.elements));
        let most_blocks = (MOST_STAGED_VALUES / len.max(self.threads)).max(1);
        let scratch = self.unit.scratch(len * blocks.min(most_blocks));
        let mut kernels = Vec::new();
        for (index, phase) in self.schedule.phases.iter().enumerate() {
            self.start_kernel();
            if len > 0 {
                let scratch = self.kernel.bind("double* __restrict__", "scratch", scratch);
                put!(self.kernel.text, "double* work = {scratch} + (u64)blockIdx.x * {len};");
            }
            self.phase(phase);
            kernels.push(self.end_kernel(&format!("stage{index}"), 0, None));
        }
        self.launch(&kernels, most_blocks);
    }

    /// Starts a kernel, whose first two arguments bound the elements of a launch.
    fn start_kernel(&mut self) {
        self.kernel.word("begin", 0);
        self.kernel.word("end", 0);
        let block = linear([("(u64)blockIdx.x", self.elements)]);
        put!(self.kernel.text, "const u64 first = begin + {block};");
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

    /// Runs the kernels in turn on each chunk of `most_blocks` blocks.
    fn launch(&mut self, kernels: &[Finished], most_blocks: usize) {
        let (all, chunk) = (self.factored.plan.elements, most_blocks * self.elements);
        for begin in (0..all).step_by(chunk) {
            let end = all.min(begin + chunk);
            for kernel in kernels {
                let mut step =
                    kernel.launch(Grid::Blocks((end - begin).div_ceil(self.elements) as u64));
                if let Step::Launch { slots, .. } = &mut step {
                    slots[..2].copy_from_slice(&[begin, end].map(|bound| Slot::Word(bound as u64)));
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
        let (text, threads) = (&mut self.kernel.text, self.threads);
        if count <= threads {
            text.open(&format!("if (const unsigned item = threadIdx.x; item < {count})"));
        } else {
            text.line("#pragma unroll 1");
            text.open(&format!(
                "for (unsigned item = threadIdx.x; item < {count}; item += {threads})"
            ));
        }
    }

    /// Opens a scope that runs once for each value of some axes, and defines their indices.
    pub fn open_items(&mut self, axes: &[(usize, usize)]) {
        self.open_count(axes.iter().map(|(_, extent)| extent).product());
        self.define_indices("item", axes);
    }

    /// Defines the indices of `axes` as the digits of `number`.
    pub fn define_indices(&mut self, number: &str, axes: &[(usize, usize)]) {
        let (mut digits, mut place) = (Vec::new(), 1);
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

    pub fn define_element(&mut self, axes: &[(usize, usize)]) {
        let several = axes.iter().any(|&(axis, _)| axis == ELEMENT);
        put!(self.kernel.text, "const u64 element = first{};", if several { " + e" } else { "" });
    }

    /// One component of a tensor in the block's work memory, at the current indices.
    pub fn in_memory(&self, tensor: usize, component: &str) -> String {
        let buffer =
            self.storage.buffer(tensor).expect("a tensor that leaves its thread has a buffer");
        let [x, y, z, c] = self.schedule.tensors[tensor].extents;
        let axes = ["x", "y", "z", component, "e"].into_iter().zip([x, y, z, c, self.elements]);
        let terms = axes.zip(buffer.strides).filter(|((_, extent), _)| *extent > 1);
        let terms = terms.map(|((index, _), stride)| (index, stride));
        format!("{}[{}]", self.memory, linear([("1", buffer.start)].into_iter().chain(terms)))
    }
}
