//! Vectors, and the maps that work on them.

pub mod borrowing;
pub mod soundness;
pub mod vector;
