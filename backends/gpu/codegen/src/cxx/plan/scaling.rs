//! The scales of a kernel in single precision.
//!
//! An element's input is scaled by a power of two that its largest value decides, so all its nodes are
//! read before any is swept. If a thread shares no value with others, it finds a scale of its own. Otherwise
//! threads raise the element's peak in shared memory, and keep what they read in registers across a barrier.

use quadrille_element::plan::Scaling;

use super::task::{HERE, Tile, place};
use super::writer::Writer;
use crate::cxx::text::put;
use crate::schedule::tasks::{Op, Task, Work};

pub(super) const DEFINITIONS: &str = "
// A stored value holds two floats.
__device__ inline float low_half(double word) {
  return __uint_as_float((unsigned)__double_as_longlong(word));
}
__device__ inline float high_half(double word) {
  return __uint_as_float((unsigned)(__double_as_longlong(word) >> 32));
}

// A peak is the leading bits of the largest magnitude.
__device__ inline unsigned higher(unsigned a, unsigned b) { return a > b ? a : b; }
__device__ inline unsigned peak_of(double x) { return (unsigned)(__double_as_longlong(x) >> 32) << 1; }
__device__ inline unsigned peak_among(const unsigned* peaks) {
  return higher(higher(peaks[0], peaks[1]), higher(peaks[2], peaks[3]));
}
__device__ inline double scale_of(unsigned peak) {
  return __longlong_as_double((i64)(higher(peak >> 21, EXPONENT + 1) - EXPONENT) << 52);
}
__device__ inline double inverse_scale_of(unsigned peak) {
  return __longlong_as_double((i64)(2046 + EXPONENT - higher(peak >> 21, EXPONENT + 1)) << 52);
}";

/// Where a kernel's scales are found.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scales {
    /// Its arithmetic is double, and only its results may need a factor.
    None,
    Private,
    Shared,
}

impl Writer<'_> {
    /// The current element's index in its block.
    fn local(&self) -> &'static str {
        if self.elements > 1 { "e" } else { "0" }
    }

    fn factor(&mut self, scaling: Scaling) -> String {
        self.stored(scaling.factors, [1; 3], scaling.words, 0)
    }

    /// Whether `op` gathers from the vector that is scaled.
    pub(super) fn is_scaled(&self, op: &Op) -> bool {
        let input = self.factored.plan.scaling.map(|scaling| scaling.input);
        let Op::Gather { run, .. } = *op else { return false };
        self.scales != Scales::None && input == Some(self.factored.inputs[run].nodal.argument)
    }

    /// Whether a thread takes one tile at most, and so can keep what it has measured.
    pub(super) fn keeps(&self, task: &Task) -> bool {
        self.scales == Scales::Private || task.tiles() <= self.threads
    }

    /// Writes all that comes before the first phase, where scales are shared.
    pub(super) fn share_scales(&mut self, scaling: Scaling) {
        let elements = self.elements;
        let start = self.storage.len.div_ceil(2);
        let text = &mut self.kernel.text;
        text.line("float* const lines = (float*)&shared[0];");
        // Four peaks for each element make the atomic operations collide less.
        put!(text, "unsigned* const peaks = (unsigned*)&shared[{start}];");
        put!(text, "double* const factors = &shared[{}];", start + 2 * elements);
        put!(text, "double* const scales = &shared[{}];", start + 3 * elements);
        put!(text, "float* const ratios = (float*)&shared[{}];", start + 4 * elements);
        self.open_count(4 * elements);
        self.kernel.text.line("peaks[item] = 0;");
        self.kernel.text.close();
        self.kernel.text.line("__syncthreads();");
        let schedule = self.schedule;
        for task in schedule.tasks() {
            if !task.ops().any(|op| self.is_scaled(op)) {
                continue;
            }
            Tile::new(self, task).declare_measured();
            self.open_tiles(task);
            let mut tile = Tile::new(self, task);
            tile.locate(true);
            tile.measure();
            let local = self.local();
            put!(self.kernel.text, "atomicMax(&peaks[4 * {local} + item % 4], peak);");
            self.kernel.text.close_to(0);
        }
        self.open_elements();
        self.kernel.text.line("const u64 element = first + item;");
        let factor = self.factor(scaling);
        put!(self.kernel.text, "factors[item] = {factor};");
        self.kernel.text.close_to(0);
        self.kernel.text.line("__syncthreads();");
        self.open_elements();
        let text = &mut self.kernel.text;
        text.line("scales[item] = scale_of(peak_among(&peaks[4 * item])) * factors[item];");
        if elements > 1 {
            // Lines are summed across a seam only if neither scale dwarfs the other.
            text.line("const unsigned last = item > 0 ? item - 1 : 0;");
            text.line("const double ratio = scale_of(peak_among(&peaks[4 * last])) * factors[last] / scales[item];");
            text.line("ratios[item] = ratio > 1e-6 && ratio < 1e6 ? ratio : 0.0;");
        }
        text.close_to(0);
        if schedule.phases[0].iter().any(Work::scatters) {
            text.line("__syncthreads();");
        }
    }

    /// Opens a scope that runs once for each `item` that numbers one of the block's elements.
    fn open_elements(&mut self) {
        self.open_count(self.elements);
        if self.elements > 1 {
            self.kernel.text.open("if ((int)item < elements)");
        }
    }
}

impl Tile<'_, '_> {
    fn scaled_gathers(&self) -> Vec<(usize, usize)> {
        let scaled = self.task.ops().filter(|op| self.writer.is_scaled(op));
        let parts = |op: &Op| match *op {
            Op::Gather { run, target } => (run, target),
            _ => unreachable!("only gathers are scaled"),
        };
        scaled.map(parts).collect()
    }

    fn declare_measured(&mut self) {
        for (_, tensor) in self.scaled_gathers() {
            if self.writer.keeps(self.task) {
                let name = &self.writer.schedule.tensors[tensor].name;
                let len = self.strides(tensor)[4];
                put!(self.writer.kernel.text, "double raw_{name}[{len}];");
            }
        }
    }

    /// Reads all the tile's nodes of the scaled vector, and defines their `peak`.
    fn measure(&mut self) {
        self.writer.kernel.text.line("unsigned peak = 0;");
        for (run, target) in self.scaled_gathers() {
            let depth = self.writer.kernel.text.depth();
            let extents = self.writer.schedule.tensors[target].extents;
            self.writer.kernel.text.open("");
            for axis in [2, 1, 0, 3] {
                self.open(Some(axis), &extents);
            }
            let nodes = &self.writer.factored.inputs[run];
            put!(self.writer.kernel.text, "const int node = {};", place(nodes.first, nodes.shape));
            self.read_node(&Op::Gather { run, target });
            self.writer.kernel.text.line("peak = higher(peak, peak_of(value));");
            if self.writer.keeps(self.task) {
                let entry = self.in_array(target, HERE);
                put!(self.writer.kernel.text, "raw_{entry} = value;");
            }
            self.writer.kernel.text.close_to(depth);
        }
    }

    /// Defines the `value` of the current node.
    fn read_node(&mut self, op: &Op) {
        let component = self.component(op);
        self.writer.kernel.text.line("double value;");
        self.field(op).expect("a gather has a field").gather("value", component);
    }

    /// Gives `entry` of a tensor the scaled value of the current node.
    pub(super) fn gather_scaled(&mut self, op: &Op, entry: &str) {
        if self.writer.keeps(self.task) {
            return put!(self.writer.kernel.text, "{entry} = raw_{entry} * inverse_scale;");
        }
        self.read_node(op);
        put!(self.writer.kernel.text, "{entry} = value * inverse_scale;");
    }

    /// Defines what the task's gathers and scatters multiply by.
    pub(super) fn find_scales(&mut self) {
        let Some(scaling) = self.writer.factored.plan.scaling else { return };
        let local = self.writer.local();
        let gathers = !self.scaled_gathers().is_empty();
        if self.writer.scales == Scales::Private {
            self.declare_measured();
            self.measure();
        } else if gathers {
            put!(self.writer.kernel.text, "const unsigned peak = peak_among(&peaks[4 * {local}]);");
        }
        if gathers {
            self.writer.kernel.text.line("const double inverse_scale = inverse_scale_of(peak);");
        }
        if self.task.ops().any(|op| matches!(op, Op::Scatter { .. })) {
            let scale = match self.writer.scales {
                Scales::None => self.writer.factor(scaling),
                Scales::Private => format!("scale_of(peak) * {}", self.writer.factor(scaling)),
                Scales::Shared => format!("scales[{local}]"),
            };
            put!(self.writer.kernel.text, "const double scale = {scale};");
        }
    }
}
