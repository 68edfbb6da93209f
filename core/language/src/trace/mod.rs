//! What a QFunction's tracing twin runs on.
//!
//! `#[qfunction]` keeps the user's function and adds a twin of the same shape, in which every type
//! `T` is replaced by `Twin<T>`. The scalars of a twin type are `Leaf` handles, and running the
//! twin once records the IR of the function in the thread's `tracer`.
//!
//! - `tracer` maps leaves to IR values, and sees every write to a place, by its address.
//! - `flow` runs both arms of a branch, each in its own region, and merges what they wrote.
//! - `repeat` unrolls a loop while it can, and otherwise records it once.
//! - `twin` holds the twins of scalars, arrays, matrices, tables and iterators.
//! - `generic` leads from a twin back to its plain type, and `lookup` resolves names.
//! - `member` reports a struct's member that is outside the language.
//! - `rule` keeps a helper whole.

pub(crate) mod assignment;
pub(crate) mod constant;
pub(crate) mod cue;
pub(crate) mod flow;
pub(crate) mod generic;

pub(crate) mod lookup;
pub(crate) mod member;
pub(crate) mod message;
pub(crate) mod missing;
pub(crate) mod naming;
pub(crate) mod repeat;
pub(crate) mod rule;
mod seal;
pub mod shadowing;
mod shown;
pub mod traceable;
pub(crate) mod tracer;
pub(crate) mod twin;
pub(crate) mod words;
