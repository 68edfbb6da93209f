//! From a plan or a map to a [`Program`](crate::program::Program), whatever the processor.

mod function;
pub(crate) mod map;
mod math;
pub(crate) mod plan;
mod scalar;
mod term;
