//! A translation unit and its recipe, as they are being written.

use std::collections::BTreeSet;

use quadrille_element::plan::Precision;
use quadrille_ir::Type;

use super::expression::type_name;
use super::helper::Helpers;
use super::text::Text;
use crate::{ArgumentSource, Constant, Dialect, Entry, Grid, Program, Step, Target};

/// A program whose source is still in parts.
pub(super) struct Unit<'a> {
    pub target: &'a Target,
    /// That of its sweeps and its function.
    pub precision: Precision,
    pub helpers: Helpers,
    /// Arrays at file scope.
    pub data: Text,
    /// Functions, each ahead of its callers.
    pub code: Text,
    pub program: Program,
    /// The arguments that some kernel writes.
    written: BTreeSet<usize>,
}

/// The body of a kernel, and the parameters that it has asked for.
#[derive(Default)]
pub(super) struct KernelText {
    pub text: Text,
    declarations: Vec<String>,
    slots: Vec<ArgumentSource>,
}

/// A kernel whose text is written.
pub(super) struct Finished {
    entry: usize,
    pub slots: Vec<ArgumentSource>,
}

impl KernelText {
    /// Makes `slot` a parameter unless it is one already, and returns its name.
    pub fn bind(&mut self, ty: &str, name: impl Into<String>, slot: ArgumentSource) -> String {
        let name = name.into();
        let declaration = format!("{ty} {name}");
        if !self.declarations.contains(&declaration) {
            self.declarations.push(declaration);
            self.slots.push(slot);
        }
        name
    }

    /// Passes a number that the source must not depend on.
    pub fn word(&mut self, name: impl Into<String>, value: usize) -> String {
        self.bind("u64", name, ArgumentSource::Word(value as u64))
    }
}

impl Finished {
    pub fn launch(&self, grid: Grid) -> Step {
        Step::Launch { entry: self.entry, grid, slots: self.slots.clone() }
    }
}

impl<'a> Unit<'a> {
    pub fn new(target: &'a Target, written: impl Iterator<Item = usize>) -> Self {
        Self {
            target,
            precision: Precision::Double,
            helpers: Default::default(),
            data: Default::default(),
            code: Default::default(),
            program: Default::default(),
            written: written.collect(),
        }
    }

    /// The name of the type that it computes in.
    pub fn real(&self) -> &'static str {
        type_name(Type::Float, self.precision)
    }

    pub fn writes(&self, argument: usize) -> bool {
        self.written.contains(&argument)
    }

    /// The name in `kernel` of one of the launch's vectors. Each has one pointer, and one that is
    /// written overlaps no other, so all are restricted.
    pub fn vector(&self, kernel: &mut KernelText, argument: usize) -> String {
        let access = if self.writes(argument) { "" } else { "const " };
        let ty = format!("{access}double* __restrict__");
        kernel.bind(&ty, format!("vector{argument}"), ArgumentSource::Argument(argument))
    }

    /// The slot of a constant array, which is added unless it is there. An empty one is a null pointer.
    pub fn constant(&mut self, constant: Constant) -> ArgumentSource {
        if constant.bytes().is_empty() {
            return ArgumentSource::Word(0);
        }
        let constants = &mut self.program.constants;
        let known =
            constants.iter().position(|other| std::ptr::eq(other.bytes(), constant.bytes()));
        ArgumentSource::Constant(known.unwrap_or_else(|| {
            constants.push(constant);
            constants.len() - 1
        }))
    }

    /// The slot of a new work array of eight-byte values.
    pub fn scratch(&mut self, values: usize) -> ArgumentSource {
        self.program.scratch.push(values.max(1).saturating_mul(8));
        ArgumentSource::Scratch(self.program.scratch.len() - 1)
    }

    /// Writes a kernel out. With `resident`, it must be lean enough for that many blocks to share
    /// a multiprocessor.
    pub fn define(
        &mut self,
        entry: Entry,
        resident: Option<usize>,
        kernel: KernelText,
    ) -> Finished {
        let warps = (entry.threads as usize).div_ceil(self.target.limits.warp);
        let resident = resident.map(|blocks| self.target.dialect.occupancy_bound(blocks, warps));
        let resident = resident.map_or(String::new(), |bound| format!(", {bound}"));
        let bounds = format!("__launch_bounds__({}{resident})", entry.threads);
        let head = format!("extern \"C\" __global__ void {bounds} {}", entry.name);
        self.code.line("");
        self.code.open_function(&head, &kernel.declarations);
        self.code.line(kernel.text.as_str().trim_end());
        self.code.close();
        self.program.entries.push(entry);
        Finished { entry: self.program.entries.len() - 1, slots: kernel.slots }
    }

    pub fn finish(self) -> Program {
        let dialect = self.target.dialect;
        let source = self.source(dialect);
        let other =
            dialect.add_to_any_memory.map(|add_to| self.source(Dialect { add_to, ..dialect }));
        let source_for_any_memory = other.filter(|other| *other != source);
        Program { source, source_for_any_memory, ..self.program }
    }

    fn source(&self, dialect: Dialect) -> String {
        let settings = self.target.settings;
        let mut text = Text::default();
        text.line(&format!("// {} source generated by Quadrille.", dialect.name));
        if settings.strict {
            text.line(
                "// Strict mode: compile with the fusing of multiplications and additions off.",
            );
        }
        text.line("typedef unsigned long long u64;\ntypedef long long i64;");
        if self.program.entries.iter().any(|entry| entry.shared_bytes > 0) {
            text.line("extern __shared__ double shared[];");
        }
        let dialect = if settings.strict { dialect.exact() } else { dialect };
        let parts =
            [self.helpers.definitions(&dialect), vec![self.data.as_str(), self.code.as_str()]]
                .concat();
        for part in parts.into_iter().map(str::trim).filter(|part| !part.is_empty()) {
            text.line("");
            text.line(part);
        }
        text.as_str().into()
    }
}
