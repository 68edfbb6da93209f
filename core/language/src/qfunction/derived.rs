//! The derivatives of a QFunction, each a QFunction again.

use std::ops::Range;
use std::sync::Arc;

use quadrille_base::{Error, Result};
use quadrille_ir::{Block, Builder, Callee, Function, Port, Type, Value};

use crate::{Argument, Mode, Part, QFunction, Role, Weighting};

impl QFunction {
    /// The Jacobian-vector product `Σ (∂out/∂x) dx`, over the arguments `x` that `by` names.
    ///
    /// Its arguments are this function's inputs and parameters, in order; then a direction `dx` for
    /// each name, of the same type as `x`; then `dout`, and likewise for any other output. An input
    /// field or a parameter may be named. A parameter's direction must have tables of the same
    /// lengths, and only its floats are read.
    ///
    /// In every derivative, a `State` field is an input that is not advanced, and a `Max` output is
    /// left out.
    ///
    /// # Errors
    /// If a name is not that of an input or parameter, or the function is a host closure.
    pub fn jacobian(&self, by: &[&str]) -> Result<Self> {
        let mut draft = Draft::new(self, by, "jacobian")?;
        let (inputs, blocks) = draft.variables();
        let tangent = draft.body.tangent(&inputs, &blocks)?;
        for slot in draft.chosen.clone() {
            draft.direction(&slot);
        }
        let results = draft.call(&tangent);
        for slot in draft.outputs.clone() {
            draft.output(&slot, slot.parts(), &results[slot.range.clone()]);
        }
        Ok(draft.finish())
    }

    /// The transposed product `dx = (∂out/∂x)ᵀ dout`, for each argument `x` that `by` names.
    ///
    /// Its arguments are this function's inputs and parameters, in order; then the input `dout`,
    /// and likewise for any other output; then an output `dx` for each name. For a parameter, that
    /// is a `Sum` with an entry for each of its floats in order, tables aside. An operator weights
    /// it as it does the outputs, so it is the derivative of what the operator gives.
    ///
    /// # Errors
    /// As [`QFunction::jacobian`].
    pub fn jacobian_transpose(&self, by: &[&str]) -> Result<Self> {
        let mut draft = Draft::new(self, by, "jacobian_transpose")?;
        let mut weights = vec![draft.builder.float(0.0); draft.body.outputs().len()];
        for slot in draft.outputs.clone() {
            let parts =
                with_modes(slot.parts(), |mode| (mode == Mode::Sum).then_some(Mode::Uniform));
            weights[slot.range.clone()].copy_from_slice(&draft.input(&slot, parts));
        }
        draft.pull_back(&weights)?;
        Ok(draft.finish())
    }

    /// The gradient `dx = ∂out/∂x` of a function with one scalar output, such as an energy density.
    ///
    /// Its arguments are this function's inputs and parameters, in order, then an output `dx` for
    /// each name, as for [`QFunction::jacobian_transpose`]. As an operator it is the residual whose
    /// zeros make the energy's integral stationary, and it can be differentiated in turn.
    ///
    /// # Errors
    /// As [`QFunction::jacobian`], or if the function has more outputs than that scalar.
    pub fn gradient(&self, by: &[&str]) -> Result<Self> {
        let mut draft = Draft::new(self, by, "gradient")?;
        let scalars: Vec<_> = draft.outputs.iter().flat_map(|slot| slot.range.clone()).collect();
        let &[energy] = &scalars[..] else {
            return Err(Error::invalid(format!(
                "`{}` gives {} scalars, and only a single one has a gradient; \
                 `jacobian_transpose` serves for more",
                self.name(),
                scalars.len()
            )));
        };
        let mut weights = vec![draft.builder.float(0.0); draft.body.outputs().len()];
        weights[energy] = draft.builder.float(1.0);
        draft.pull_back(&weights)?;
        Ok(draft.finish())
    }
}

/// An argument, and where it lies among the IR's inputs, outputs or parameter blocks.
#[derive(Clone)]
pub(crate) struct LocatedArgument<'a> {
    pub(crate) argument: &'a Argument,
    pub(crate) range: Range<usize>,
    /// Its scalars, or the floats of a parameter.
    pub(crate) ports: Vec<&'a Port>,
}

impl LocatedArgument<'_> {
    pub(crate) fn is_parameter(&self) -> bool {
        self.argument.role == Role::Parameter
    }

    /// The modes of its tangent. What the library supplies has a tangent that the user stores.
    fn parts(&self) -> Vec<Part> {
        let supplied =
            |mode| matches!(mode, Mode::Weight | Mode::Position | Mode::Normal | Mode::State);
        with_modes(self.argument.parts.clone(), |mode| supplied(mode).then_some(Mode::Stored))
    }

    /// The name of each scalar of a related argument called `name`.
    fn scalar_names(&self, name: &str) -> Vec<String> {
        let rename = |port: &&Port| match port.name.strip_prefix(&*self.argument.name) {
            Some(rest) if !self.is_parameter() => format!("{name}{rest}"),
            _ => format!("{name}_{}", port.name),
        };
        self.ports.iter().map(rename).collect()
    }
}

fn with_modes(parts: Vec<Part>, change: impl Fn(Mode) -> Option<Mode>) -> Vec<Part> {
    let changed = |part: Part| Part { mode: change(part.mode).unwrap_or(part.mode), ..part };
    parts.into_iter().map(changed).collect()
}

/// The arguments that are read, parameters included, and those that have a tangent as outputs.
fn slots<'a>(
    arguments: &'a [Argument],
    body: &'a Function,
) -> (Vec<LocatedArgument<'a>>, Vec<LocatedArgument<'a>>) {
    let mut read = Vec::new();
    let mut written = Vec::new();
    let mut inputs = 0;
    let mut outputs = 0;
    let mut blocks = 0;
    let take = |next: &mut usize, count| {
        *next += count;
        *next - count..*next
    };
    for argument in arguments {
        if argument.role == Role::Parameter {
            let floats = body.blocks()[blocks].words.iter().filter(|word| word.ty == Type::Float);
            read.push(LocatedArgument {
                argument,
                ports: floats.collect(),
                range: take(&mut blocks, 1),
            });
        }
        if argument.is_read() {
            let range = take(&mut inputs, argument.scalars());
            read.push(LocatedArgument {
                argument,
                ports: body.inputs()[range.clone()].iter().collect(),
                range,
            });
        }
        if argument.is_written() {
            let range = take(&mut outputs, argument.scalars());
            let is_maximum = argument.parts.iter().any(|part| part.mode == Mode::Max);
            if argument.role == Role::Output && !is_maximum {
                let ports = body.outputs()[range.clone()].iter().collect();
                written.push(LocatedArgument { argument, ports, range });
            }
        }
    }
    (read, written)
}

/// A derivative in the making. It starts with the original's inputs and parameters.
pub(crate) struct Draft<'a> {
    pub(crate) body: &'a Function,
    /// The arguments to differentiate by.
    pub(crate) chosen: Vec<LocatedArgument<'a>>,
    pub(crate) outputs: Vec<LocatedArgument<'a>>,
    builder: Builder,
    arguments: Vec<Argument>,
    inputs: Vec<Value>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(function: &'a QFunction, by: &[&str], suffix: &str) -> Result<Self> {
        let body = function.ir().ok_or_else(|| {
            Error::translation(
                function.name().into(),
                "a host closure has no derivative; write it as a `#[qfunction]`".into(),
            )
        })?;
        let (read, outputs) = slots(function.arguments(), body);
        let chosen = choose(function.name(), &read, by)?;
        let mut builder = Builder::new(&format!("{}_{suffix}", function.name()));
        let inputs = body.inputs().iter().map(|port| builder.input(&port.name, port.ty)).collect();
        for block in body.blocks() {
            builder.block(block.clone());
        }
        let kept = |slot: &LocatedArgument| {
            let role = if slot.is_parameter() { Role::Parameter } else { Role::Input };
            Argument { role, ..slot.argument.clone() }
        };
        Ok(Self {
            body,
            chosen,
            outputs,
            builder,
            arguments: read.iter().map(kept).collect(),
            inputs,
        })
    }

    /// The chosen inputs and parameter blocks of the IR.
    pub(crate) fn variables(&self) -> (Vec<usize>, Vec<u32>) {
        let indices = |parameters: bool| {
            let slots = self.chosen.iter().filter(move |slot| slot.is_parameter() == parameters);
            slots.flat_map(|slot| slot.range.clone())
        };
        (indices(false).collect(), indices(true).map(|block| block as u32).collect())
    }

    /// Adds the argument `dx` for `x`, or `dx2` and so on if that name is taken.
    fn declare(&mut self, slot: &LocatedArgument, role: Role, parts: Vec<Part>) -> Arc<str> {
        let mut name: Arc<str> = format!("d{}", slot.argument.name).into();
        let mut number = 1;
        while self.arguments.iter().any(|other| other.name == name) {
            number += 1;
            name = format!("d{}{number}", slot.argument.name).into();
        }
        self.arguments.push(Argument { name: name.clone(), role, parts });
        name
    }

    fn input(&mut self, slot: &LocatedArgument, parts: Vec<Part>) -> Vec<Value> {
        let names = slot.scalar_names(&self.declare(slot, Role::Input, parts));
        names.iter().map(|name| self.builder.input(name, Type::Float)).collect()
    }

    fn output(&mut self, slot: &LocatedArgument, parts: Vec<Part>, values: &[Value]) {
        let names = slot.scalar_names(&self.declare(slot, Role::Output, parts));
        for (name, &value) in names.iter().zip(values) {
            self.builder.output(name, value);
        }
    }

    fn direction(&mut self, slot: &LocatedArgument) {
        if slot.is_parameter() {
            let name = self.declare(slot, Role::Parameter, Vec::new());
            self.builder.block(Block { name, ..self.body.blocks()[slot.range.start].clone() });
        } else {
            let direction = self.input(slot, slot.parts());
            self.inputs.extend(direction);
        }
    }

    /// Applies a function to the inputs and parameters so far.
    fn call(&mut self, function: &Function) -> Vec<Value> {
        let outcome = self.builder.inline(function, &self.inputs, &function.block_numbers());
        self.builder.fail_on(outcome.status);
        outcome.outputs
    }

    /// Adds an output for each chosen argument, from a weight for each of the IR's outputs.
    fn pull_back(&mut self, weights: &[Value]) -> Result<()> {
        let (inputs, blocks) = self.variables();
        let adjoint = self.body.adjoint_with_parameters(&inputs, &blocks)?;
        self.inputs.extend(weights);
        let results = self.call(&adjoint);
        let (mut fields, mut words) = results.split_at(inputs.len());
        let weighting = self.weighting();
        for slot in self.chosen.clone() {
            let scalars = slot.ports.len();
            let (parts, rest) = if slot.is_parameter() {
                let mode = Mode::Sum;
                (
                    vec![Part { mode, scalars, dimension: None, is_complex: false, weighting }],
                    &mut words,
                )
            } else {
                let summed = |part: Part| match part.mode {
                    Mode::Uniform => Part { mode: Mode::Sum, weighting, ..part },
                    _ => part,
                };
                (slot.parts().into_iter().map(summed).collect(), &mut fields)
            };
            self.output(&slot, parts, &rest[..scalars]);
            *rest = &rest[scalars..];
        }
        Ok(())
    }

    /// How an operator weights the outputs that have a tangent.
    fn weighting(&self) -> Weighting {
        let parts = self.outputs.iter().flat_map(|slot| &slot.argument.parts);
        let weightings = parts.map(|part| match part.mode {
            Mode::Value | Mode::Grad | Mode::Curl | Mode::Div => Weighting::Integral,
            Mode::Sum => part.weighting,
            _ => Weighting::Plain,
        });
        let common = weightings.reduce(|a, b| if a == b { a } else { Weighting::Mixed });
        common.unwrap_or(Weighting::Integral)
    }

    fn finish(self) -> QFunction {
        let body = self.builder.finish();
        let name = body.name().into();
        let outputs = vec![Type::Float; body.outputs().len()];
        let callee = Callee::new(name, outputs, Some(body), None, None);
        QFunction { arguments: self.arguments.into(), callee: Arc::new(callee) }
    }
}

fn choose<'a>(
    function: &str,
    read: &[LocatedArgument<'a>],
    by: &[&str],
) -> Result<Vec<LocatedArgument<'a>>> {
    let refuse = |fault: String| {
        let names: Vec<_> = read.iter().map(|slot| format!("`{}`", slot.argument.name)).collect();
        Error::invalid(format!(
            "cannot differentiate `{function}`: {fault}; name one or more of {}, each once",
            names.join(", ")
        ))
    };
    if by.is_empty() {
        return Err(refuse("no argument is named".into()));
    }
    let find = |(place, &name): (usize, &&str)| {
        if by[..place].contains(&name) {
            return Err(refuse(format!("`{name}` is named twice")));
        }
        let slot = read.iter().find(|slot| *slot.argument.name == *name);
        slot.cloned().ok_or_else(|| refuse(format!("it has no input or parameter `{name}`")))
    };
    by.iter().enumerate().map(find).collect()
}
