//! Printing: IR functions, maps and scheduled plans as CUDA or HIP source. Nothing is decided here.

mod body;
mod expression;
pub(crate) mod function;
mod helper;
pub(crate) mod map;
mod names;
pub(crate) mod plan;
pub(crate) mod product;
mod text;
mod unit;
