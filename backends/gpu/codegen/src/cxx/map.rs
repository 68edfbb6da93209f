//! The kernel of a map.
//!
//! A thread takes a few points, a block apart. With reductions the grid is capped and strides over
//! the points; each block leaves its partial results in memory, and the last to finish combines
//! them in the order of the blocks. So one launch gives a result that no timing can change.

use quadrille_base::{Reduction, Result};
use quadrille_element::plan::{Map, MapInput};
use quadrille_ir::Scalar;

use super::expression::Expression;
use super::function::{PointFunction, prepare};
use super::helper::{COMBINE_THREADS as THREADS, COMBINE_VALUES, Helper};
use super::text::{linear, put};
use super::unit::{KernelText, Unit};
use crate::{ArgumentSource, Entry, Grid, Program, Target};

/// The most blocks that share a reduction. It fixes the order of the sum, so it is the same on every device.
const REDUCING_BLOCKS: usize = 1024;

/// The values that a thread should have on their way from memory, for it to be saturated.
const LOADS_IN_FLIGHT: usize = 4;

/// A function of more nodes than this is not worth repeating for the sake of its loads.
const LIGHT_FUNCTION: usize = 48;

/// The program that runs a map.
///
/// # Errors
/// If the function calls a host closure.
pub fn map(map: &Map, target: &Target) -> Result<Program> {
    let (function, prologue) = prepare(&map.function, target)?;
    let mut unit = Unit::new(target, map.outputs.iter().map(|output| output.argument));
    let callee = PointFunction::define(&mut unit, &function);
    let mut writer =
        Writer { map, unit, callee, kernel: KernelText::default(), totals: Vec::new() };
    let loads = writer.inputs("i").iter().filter(|(_, varies)| *varies).count();
    let is_light = function.nodes().len() <= LIGHT_FUNCTION;
    let batch = if is_light { (LOADS_IN_FLIGHT / loads.max(1)).max(1) } else { 1 };
    writer.write(batch);

    let Writer { mut unit, callee, kernel, totals, .. } = writer;
    let (most, shared) = if totals.is_empty() {
        (u64::MAX, 0)
    } else {
        (REDUCING_BLOCKS as u64, COMBINE_VALUES + 1)
    };
    let name = format!("{}_map", callee.stem);
    let entry = Entry { name, threads: THREADS as u32, shared_bytes: 8 * shared as u32 };
    let grid = Grid::Points { per_block: (batch * THREADS) as u64, most };
    let step = unit.define(entry, None, kernel).launch(grid);
    unit.program.steps.push(step);
    unit.program.status = callee.can_fail().then_some(usize::MAX);
    Ok(Program { prologue, ..unit.finish() })
}

/// An output whose components are each combined over the points.
struct Total {
    /// The variable for one point's values. That for a thread's running results starts with `all_`.
    name: String,
    vector: String,
    components: usize,
    /// The function that combines two values.
    with: &'static str,
    identity: String,
}

struct Writer<'a> {
    map: &'a Map,
    unit: Unit<'a>,
    callee: PointFunction,
    kernel: KernelText,
    totals: Vec<Total>,
}

impl Writer<'_> {
    fn write(&mut self, batch: usize) {
        self.kernel.bind("u64", "points", ArgumentSource::Points);
        let outputs = self.outputs();
        let text = &mut self.kernel.text;
        let per_block = batch * THREADS;
        let first = format!("u64 first = (u64)blockIdx.x * {per_block} + threadIdx.x");
        for Total { name, components, identity, .. } in &self.totals {
            put!(text, "double {name}[{components}], all_{name}[{components}];");
            put!(text, "for (int c = 0; c < {components}; ++c) all_{name}[c] = {identity};");
        }
        if self.totals.is_empty() {
            put!(text, "const {first};");
        } else {
            text.open(&format!("for ({first}; first < points; first += gridDim.x * {per_block})"));
        }
        let inputs = self.load(batch);
        self.open_points(batch);
        self.callee.call(&mut self.kernel, inputs, outputs, "i");
        for Total { name, components, with, .. } in &self.totals {
            let update = format!("all_{name}[c] = {with}(all_{name}[c], {name}[c])");
            put!(self.kernel.text, "for (int c = 0; c < {components}; ++c) {update};");
        }
        self.kernel.text.close_to(0);
        if !self.totals.is_empty() {
            self.combine_blocks();
        }
    }

    /// Opens a scope for each point `i` of the thread's batch that exists.
    fn open_points(&mut self, batch: usize) {
        let text = &mut self.kernel.text;
        if batch > 1 {
            text.unrolled("j", batch);
        }
        put!(
            text,
            "const u64 i = {};",
            linear([("first", 1), ("j", THREADS * usize::from(batch > 1))])
        );
        text.open("if (i < points)");
    }

    /// The entry behind each input that the function takes, and whether it depends on the point.
    fn inputs(&mut self, point: &str) -> Vec<(String, bool)> {
        let scalars =
            self.map.inputs.iter().flat_map(|input| (0..input.components).map(move |c| (input, c)));
        let taken = scalars.zip(&self.callee.takes).filter(|(_, taken)| **taken);
        let entry = |((input, c), _): ((&MapInput, usize), _)| {
            let index =
                if input.uniform { c.to_string() } else { linear([("points", c), (point, 1)]) };
            let vector = self.unit.vector(&mut self.kernel, input.argument);
            (format!("{vector}[{index}]"), !input.uniform)
        };
        let mut entries: Vec<_> = taken.map(entry).collect();
        if self.map.is_indexed && self.callee.takes.last() == Some(&true) {
            entries.push((format!("(double){point}"), false));
        }
        entries
    }

    /// The function's inputs. A batch is read whole first, lest a store hold up the loads after it.
    fn load(&mut self, batch: usize) -> Vec<String> {
        let entries: Vec<_> = self.inputs("i").into_iter().map(|(entry, _)| entry).collect();
        if batch == 1 || entries.is_empty() {
            return entries;
        }
        put!(self.kernel.text, "double in[{batch}][{}];", entries.len());
        let depth = self.kernel.text.depth();
        self.open_points(batch);
        let copies: Vec<_> = (0..entries.len()).map(|input| format!("in[j][{input}]")).collect();
        for (copy, entry) in copies.iter().zip(entries) {
            put!(self.kernel.text, "{copy} = {entry};");
        }
        self.kernel.text.close_to(depth);
        copies
    }

    /// Where each of the function's outputs goes.
    fn outputs(&mut self) -> Vec<String> {
        let mut places = Vec::new();
        for (number, output) in self.map.outputs.iter().enumerate() {
            let vector = self.unit.vector(&mut self.kernel, output.argument);
            let components = output.components;
            let Some(reduction) = output.reduction.filter(|_| components > 0) else {
                let entry = |c| format!("{vector}[{}]", linear([("points", c), ("i", 1)]));
                places.extend((0..components).map(entry));
                continue;
            };
            let with = self.unit.helpers.name(match reduction {
                Reduction::Sum => Helper::Plus,
                Reduction::Max => Helper::Greater,
            });
            let identity = Expression::constant(Scalar::Float(reduction.identity())).text;
            let name = format!("out{number}");
            places.extend((0..components).map(|c| format!("{name}[{c}]")));
            self.totals.push(Total { name, vector, components, with, identity });
        }
        places
    }

    fn combine_blocks(&mut self) {
        let count: usize = self.totals.iter().map(|total| total.components).sum();
        self.kernel.bind("volatile double*", "partial", self.unit.scratch(count * REDUCING_BLOCKS));
        self.kernel.bind("unsigned*", "finished", self.unit.scratch(1));
        let text = &mut self.kernel.text;
        let combine = self.unit.helpers.name(Helper::Combine);
        let starts = self.totals.iter().scan(0, |next, total| {
            let start = std::mem::replace(next, *next + total.components * REDUCING_BLOCKS);
            Some((total, linear([("1", start), ("c", REDUCING_BLOCKS)])))
        });
        for (Total { name, components, with, .. }, start) in starts.clone() {
            text.unrolled("c", *components);
            put!(text, "const double value = {combine}<{with}>(all_{name}[c]);");
            put!(text, "if (threadIdx.x == 0) partial[{start} + blockIdx.x] = value;");
            text.close();
        }
        text.open("if (threadIdx.x == 0)");
        text.line("__threadfence();");
        put!(text, "shared[{COMBINE_VALUES}] = atomicAdd(finished, 1u);");
        text.line("__threadfence();");
        text.close();
        text.line("__syncthreads();");
        put!(text, "if (shared[{COMBINE_VALUES}] != gridDim.x - 1) return;");
        text.line("if (threadIdx.x == 0) *finished = 0;");
        for (Total { vector, components, with, identity, .. }, start) in starts {
            text.open(&format!("for (int c = 0; c < {components}; ++c)"));
            put!(text, "double value = {identity};");
            text.open(&format!(
                "for (unsigned block = threadIdx.x; block < gridDim.x; block += {THREADS})"
            ));
            put!(text, "value = {with}(value, partial[{start} + block]);");
            text.close();
            put!(text, "value = {combine}<{with}>(value);");
            put!(text, "if (threadIdx.x == 0) {vector}[c] = value;");
            text.close();
        }
    }
}
