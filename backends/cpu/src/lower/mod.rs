//! From a plan or a map to a [`Program`](crate::program::Program), whatever the processor.

mod dense;
mod function;
pub(crate) mod map;
mod math;
mod nodes;
pub(crate) mod plan;
mod scalar;
mod schedule;
mod storage;
mod term;
