//! A few whole solves.

pub mod conditions;
pub mod defaults;
