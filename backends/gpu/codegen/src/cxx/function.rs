//! The user's function as a device function, and calls to it.

use quadrille_base::{Error, Result};
use quadrille_ir::{Function, Op, Prologue, Type};
use rustc_hash::FxHashMap;

use super::body::{self, Surroundings};
use super::expression::{Expression, type_name};
use super::names::{Names, identifier};
use super::text::{Text, put};
use super::unit::{KernelText, Unit};
use crate::program::{PIECES, STATUS_BITS};
use crate::{ArgumentSource, Target};

/// A function that reads more parameter words than this reads them from memory, since a kernel's
/// arguments must fit in 4 KiB.
const MOST_WORDS_BY_VALUE: usize = 256;

/// `function` with no calls left in it but those of messages, and with its work on parameters alone left to the host.
pub(crate) fn prepare(
    function: &Function,
    target: &Target,
) -> Result<(Function, Option<Prologue>)> {
    accepts(function, target)?;
    Ok(function.hoisted())
}

/// Says why no kernel can hold `function`, if none can.
pub fn accepts(function: &Function, target: &Target) -> Result<()> {
    if let Some(closure) = function.host_closure() {
        return Err(Error::Unsupported {
            resource: format!("/gpu/{}", target.dialect.name.to_lowercase()),
            function: function.name().into(),
            reason: format!(
                "`{closure}` is a host closure; write it with #[qfunction], or use a CPU backend"
            ),
        });
    }
    ensure_within(
        "a function's number of ways to fail",
        function.failures().len(),
        1 << STATUS_BITS,
    )
}

/// Checks that `found` is below `end`.
pub(crate) fn ensure_within(what: &str, found: usize, end: usize) -> Result<()> {
    if found < end {
        return Ok(());
    }
    Err(Error::Limit { what: what.into(), found: found as u128, limit: end as u128 - 1 })
}

/// Something that a kernel is given and hands on to the function.
struct Passed {
    ty: &'static str,
    name: String,
    slot: ArgumentSource,
}

/// A function whose definition is written.
pub(super) struct PointFunction {
    /// What its kernels' names start with.
    pub stem: String,
    /// Whether it takes each input.
    pub takes: Vec<bool>,
    passed: Vec<Passed>,
    can_fail: bool,
    /// The number of words that it gives for a message, after its outputs.
    shown: usize,
}

impl PointFunction {
    /// Writes a definition that takes the inputs that are read, then parameters, then references to the outputs.
    pub fn define(unit: &mut Unit, function: &Function) -> Self {
        let count = function.outputs().len();
        let (showing, messages) = function.showing().unzip();
        let function = showing.as_ref().unwrap_or(function);
        unit.program.messages = messages;
        let mut this = Self {
            stem: identifier(function.name()),
            takes: function.used_inputs(),
            passed: Vec::new(),
            can_fail: function.status().is_some(),
            shown: function.outputs().len() - count,
        };
        let names = Names::default();
        let leaves = FxHashMap::default();
        let tables = FxHashMap::default();
        let real = unit.real();
        let mut around = Surroundings {
            precision: unit.precision,
            names,
            helpers: &mut unit.helpers,
            leaves,
            tables,
        };
        let mut declarations = declare_inputs(function, &mut around);
        this.pass_parameters(function, &mut around);
        declarations
            .extend(this.passed.iter().map(|passed| format!("{} {}", passed.ty, passed.name)));
        let outputs: Vec<_> =
            function.outputs().iter().map(|port| around.names.fresh(&port.name)).collect();
        declarations.extend(outputs[..count].iter().map(|name| format!("{real}& {name}")));
        declarations.extend(outputs[count..].iter().map(|name| format!("u64& {name}")));

        let result = if this.can_fail { "u64" } else { "void" };
        let head = format!("__device__ __forceinline__ {result} {}_at_point", this.stem);
        unit.code.line("");
        unit.code.open_function(&head, &declarations);
        body::print(&mut unit.code, function, &outputs, around);
        unit.code.close();
        this
    }

    fn pass_parameters(&mut self, function: &Function, around: &mut Surroundings) {
        let words = function.nodes().iter().filter(|node| matches!(node.op, Op::Parameter { .. }));
        let by_value = words.count() <= MOST_WORDS_BY_VALUE;
        for value in function.values() {
            let (Op::Parameter { block: number, .. } | Op::Lookup { block: number, .. }) =
                function[value].op
            else {
                continue;
            };
            let block = number as usize;
            let layout = &function.blocks()[number as usize];
            let mut pass = |ty, name: &str, slot| {
                self.pass(&mut around.names, ty, &format!("{}_{name}", layout.name), slot)
            };
            let Op::Parameter { word, .. } = function[value].op else {
                let table = pass("const u64*", "table", ArgumentSource::Table(block));
                around
                    .tables
                    .insert(number, [table, pass("u64", "len", ArgumentSource::TableLen(block))]);
                continue;
            };
            let word = word as usize;
            let ty = function[value].ty;
            let name = &layout.words[word].name;
            let slot = ArgumentSource::Parameter { block, word };
            let leaf = match ty {
                _ if !by_value => {
                    let words = pass("const u64*", "words", ArgumentSource::Words(block));
                    Expression::atom(format!("{words}[{word}]")).decoded(ty)
                }
                Type::Float => Expression::atom(pass("double", name, slot)),
                _ => Expression::atom(pass("u64", name, slot)).decoded(ty),
            };
            around.leaves.insert(value, leaf);
        }
    }

    fn pass(
        &mut self,
        names: &mut Names,
        ty: &'static str,
        name: &str,
        slot: ArgumentSource,
    ) -> String {
        if let Some(known) = self.passed.iter().find(|passed| passed.slot == slot) {
            return known.name.clone();
        }
        let name = names.fresh(name);
        self.passed.push(Passed { ty, name: name.clone(), slot });
        name
    }

    pub fn can_fail(&self) -> bool {
        self.can_fail
    }

    /// Writes a call, given the inputs that it takes. `place` is the point's number among all.
    pub fn call(
        &self,
        kernel: &mut KernelText,
        inputs: Vec<String>,
        outputs: Vec<String>,
        place: &str,
    ) {
        let mut arguments = inputs;
        for Passed { ty, name, slot } in &self.passed {
            arguments.push(kernel.bind(ty, format!("given_{name}"), *slot));
        }
        arguments.extend(outputs);
        let name = format!("{}_at_point", self.stem);
        if !self.can_fail {
            return kernel.text.list(&name, &arguments, ";");
        }
        let status = kernel.bind("u64*", "status", ArgumentSource::Status);
        if self.shown > 0 {
            return self.call_showing(&mut kernel.text, &name, arguments, [&status, place]);
        }
        kernel.text.list(&format!("const u64 refusal = {name}"), &arguments, ";");
        put!(
            kernel.text,
            "if (refusal) atomicMin({status}, ({place}) << {STATUS_BITS} | refusal);"
        );
    }

    /// The words of the message go in pieces behind the point's number, as the status does. So the lowest
    /// point's win in each, with no lock. A point that is already beaten sends none.
    fn call_showing(
        &self,
        text: &mut Text,
        name: &str,
        mut arguments: Vec<String>,
        [status, place]: [&str; 2],
    ) {
        put!(text, "u64 shown[{}];", self.shown);
        arguments.extend((0..self.shown).map(|word| format!("shown[{word}]")));
        text.list(&format!("const u64 refusal = {name}"), &arguments, ";");
        text.open("if (refusal)");
        put!(text, "const u64 refused = (u64)({place}) << {STATUS_BITS};");
        text.open(&format!("if (atomicMin({status}, refused | refusal) >= refused)"));
        text.unrolled("piece", PIECES * self.shown);
        let bits = format!("shown[piece / {PIECES}] >> piece % {PIECES} * {STATUS_BITS}");
        let mask = (1 << STATUS_BITS) - 1;
        put!(text, "atomicMin({status} + 1 + piece, refused | ({bits} & {mask:#x}));");
        text.close_to(text.depth() - 3);
    }
}

fn declare_inputs(function: &Function, around: &mut Surroundings) -> Vec<String> {
    let input = |value| match function[value].op {
        Op::Input(input) => Some((input as usize, value)),
        _ => None,
    };
    let mut inputs: Vec<_> = function.values().filter_map(input).collect();
    inputs.sort_unstable();
    let declare = |(input, value): (usize, _)| {
        let port = &function.inputs()[input];
        let name = around.names.fresh(&port.name);
        around.leaves.insert(value, Expression::atom(&name));
        format!("{} {name}", type_name(port.ty, around.precision))
    };
    inputs.into_iter().map(declare).collect()
}
