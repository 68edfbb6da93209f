//! The intermediate representation of a pointwise function.
//!
//! A [`Function`] is typed SSA in an arena. Nodes are named by [`Value`] and point only backwards.
//! An [`Evaluator`] defines what it means. Backends read functions; making and transforming them is
//! the library's own business.
//!
//! The enums here are closed, as those of plans are. A new math function
//! arrives as a call whose body uses the old operations. The precision of floats is a property of a plan.
//!
//! [`Function::validate`] checks the rules below, and the types of all operands. Debug builds run it after
//! every pass, and every build does before a function reaches a backend.
//!
//! # Scope
//! Constants, inputs, parameters and loop variables belong to no [`Region`] and are written
//! wherever they are used. Every other node is a statement of exactly one region, and is visible
//! from there to that region's end, nested regions included.
//!
//! # Evaluation
//! Every operation is pure and total: none traps, and none but a loop can fail to end. So a backend
//! may run an arm that is not taken, or a lane that holds no point, as long as it keeps such lanes
//! out of loops. A function refuses a point by making its [`Function::status`] nonzero; its outputs
//! there mean nothing.
//!
//! # Arithmetic
//! Nothing in this module changes a float's bits. A backend may fuse a multiplication with an
//! addition unless it is in strict mode. Integers have 64 bits and wrap; narrower ones are kept
//! sign- or zero-extended by [`Unary::Wrap`].

mod build;
mod dependence;
mod derivative;
mod evaluate;
mod function;
mod message;
#[cfg(test)]
mod samples;
mod single;
mod split;
#[cfg(test)]
mod tests;
mod valid;

pub use function::{Block, Failure, Function, Node, Parameters, Port, Region, Value};

#[doc(hidden)]
pub use build::builder::{Builder, Outcome};
#[doc(hidden)]
pub use derivative::Entry;
pub use evaluate::{Evaluator, Refusal};
pub use function::call::Callee;
#[doc(hidden)]
pub use function::call::Rule;
pub use function::call::{Native, Plain};
pub use function::op::{Binary, Call, If, Loop, Math, Op, Scalar, Type, Unary};
#[doc(hidden)]
pub use message::Messages;
#[doc(hidden)]
pub use single::{Normalized, Origin, StoredFloat};
pub use split::Prologue;
#[doc(hidden)]
pub use split::{Split, Supply};
