//! A QFunction with its types erased: what the macro makes, and what operators consume.

#[allow(missing_docs, reason = "what is public here is hidden, and only generated code uses it")]
pub(crate) mod entry;
pub(crate) mod native;
mod parameter;

use std::sync::Arc;

use crate::ir::{Block, Callee, Function, Parameters};
use crate::{Mode, Part, Result};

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
    pub(crate) fn is_geometric(&self) -> bool {
        self.parts
            .iter()
            .all(|part| matches!(part.mode, Mode::Weight | Mode::Position | Mode::Normal))
    }

    pub(crate) fn is_read(&self) -> bool {
        matches!(self.role, Role::Input | Role::State)
    }

    pub(crate) fn is_written(&self) -> bool {
        matches!(self.role, Role::Output | Role::State)
    }
}

/// The physics at one point. It belongs to no backend, and is cheap to clone.
#[derive(Clone, Debug)]
pub struct QFunction {
    pub(crate) arguments: Arc<[Argument]>,
    /// Its inputs are the scalars of the arguments that are read, in order; its outputs are those of
    /// the arguments that are written; and it has a block for each parameter.
    pub(crate) callee: Arc<Callee>,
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

    pub(crate) fn blocks(&self) -> &[Block] {
        self.ir().map_or(&[], Function::blocks)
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
    /// match [`ParameterSource::block`]. A changed table needs a new version, from `crate::version::next`.
    #[doc(hidden)]
    fn encode(&self, encoded: &mut Parameters) -> Result<()>;

    /// What an operator keeps: a copy of a plain value, or another handle to a shared one.
    #[doc(hidden)]
    fn handle(&self) -> Arc<dyn ParameterSource>;
}
