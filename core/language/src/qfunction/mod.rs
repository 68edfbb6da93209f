//! A QFunction with its types erased: what the macro makes, and what operators consume.

mod check;
mod derived;
#[allow(missing_docs, reason = "what is public here is hidden, and only generated code uses it")]
pub(crate) mod entry;
pub(crate) mod native;
mod parameter;
#[allow(missing_docs, reason = "what is public here is hidden, and only generated code uses it")]
pub(crate) mod returned;

use std::sync::Arc;

use quadrille_base::Result;
use quadrille_ir::{Block, Builder, Callee, Function, Parameters, Port, Type};

pub use native::Closure;

use crate::{Mode, Part};

/// Which way an argument's data flows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A field that is read.
    Input,
    /// A field that is written.
    Output,
    /// A field that is read and then written.
    State,
    /// A value that is the same at every point.
    Parameter,
}

/// One argument of a QFunction, or its return value, which comes last and is called `out`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Argument {
    /// Its name.
    pub name: Arc<str>,
    /// Which way its data flows.
    pub role: Role,
    /// A field's modes; a parameter has none.
    pub parts: Vec<Part>,
}

impl Argument {
    /// The number of scalars at each point.
    pub fn scalars(&self) -> usize {
        self.parts.iter().map(|part| part.scalars).sum()
    }

    /// Whether the library supplies all of it, so that it needs no vector.
    #[doc(hidden)]
    pub fn is_geometric(&self) -> bool {
        self.parts
            .iter()
            .all(|part| matches!(part.mode, Mode::Weight | Mode::Position | Mode::Normal))
    }

    #[doc(hidden)]
    pub fn is_read(&self) -> bool {
        matches!(self.role, Role::Input | Role::State)
    }

    #[doc(hidden)]
    pub fn is_written(&self) -> bool {
        matches!(self.role, Role::Output | Role::State)
    }
}

/// The physics at one point. It belongs to no backend, and is cheap to clone.
#[derive(Clone, Debug)]
pub struct QFunction {
    pub(crate) arguments: Arc<[Argument]>,
    /// Its inputs are the scalars of the arguments that are read, in order; its outputs are those of
    /// the arguments that are written; and it has a block for each parameter.
    #[doc(hidden)]
    pub callee: Arc<Callee>,
}

impl QFunction {
    /// The function's name.
    pub fn name(&self) -> &str {
        &self.callee.name
    }

    /// Its arguments, in order.
    pub fn arguments(&self) -> &[Argument] {
        &self.arguments
    }

    /// Its IR, unless it is a host closure.
    pub fn ir(&self) -> Option<&Function> {
        self.callee.body.as_ref()
    }

    #[doc(hidden)]
    pub fn blocks(&self) -> &[Block] {
        self.ir().map_or(&[], Function::blocks)
    }

    /// A function that does nothing but call this one.
    #[doc(hidden)]
    pub fn caller(&self) -> Function {
        let mut builder = Builder::new(self.name());
        let blocks: Vec<_> =
            self.blocks().iter().map(|block| builder.block(block.clone())).collect();
        let names = self.scalar_names(Argument::is_read, Function::inputs);
        let inputs: Vec<_> = names.iter().map(|name| builder.input(name, Type::Float)).collect();
        let outcome = builder.call(&self.callee, &inputs, &blocks);
        let names = self.scalar_names(Argument::is_written, Function::outputs);
        for (name, value) in names.iter().zip(outcome.outputs) {
            builder.output(name, value);
        }
        builder.fail_on(outcome.status);
        builder.finish()
    }

    fn scalar_names(
        &self,
        wanted: fn(&Argument) -> bool,
        ports: fn(&Function) -> &[Port],
    ) -> Vec<String> {
        if let Some(body) = self.ir() {
            return ports(body).iter().map(|port| port.name.to_string()).collect();
        }
        let arguments = self.arguments().iter().filter(|argument| wanted(argument));
        arguments
            .flat_map(|argument| (0..argument.scalars()).map(|i| format!("{}_{i}", argument.name)))
            .collect()
    }
}

/// The value behind a parameter argument, which may change between applies.
pub trait ParameterSource: Send + Sync {
    /// The layout of the value's words. Only their number and types are compared, not their names.
    #[doc(hidden)]
    fn block(&self) -> Block;

    /// A name that differs between types, and is cheaper to compare than their layouts.
    #[doc(hidden)]
    fn type_name(&self) -> &'static str {
        std::any::type_name::<Self>()
    }

    /// Brings `encoded`, which an earlier call filled or which is empty, up to date. The words must
    /// match [`ParameterSource::block`]. A changed table needs a new version, from `quadrille_base::version::next`.
    #[doc(hidden)]
    fn encode(&self, encoded: &mut Parameters) -> Result<()>;

    /// What an operator keeps: a copy of a plain value, or another handle to a shared one.
    #[doc(hidden)]
    fn handle(&self) -> Arc<dyn ParameterSource>;
}
