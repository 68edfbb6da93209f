//! The kernels of a scheduled plan, by the same code whether its phases share a kernel or have one each.

mod contraction;
mod nodes;
mod ordered;
mod point;
mod scaling;
mod tables;
mod task;
pub(crate) mod writer;
mod zero_large;
mod zero_small;
