//! Compares the IR of functions that use slices, iterators, nalgebra and this crate with plain Rust, and
//! their derivatives with differences and identities.

#[macro_use]
mod case;

mod adapters;
mod decompositions;
mod everyday;
mod functions;
mod geometry;
mod helpers;
mod matrices;
mod messages;
mod own_types;
mod sequences;
