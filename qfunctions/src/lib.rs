//! Quadrille's gallery of QFunctions, all written with the public macro.
//!
//! Each can be bound by its type, as in `laplace::Fields::<3> { u: &space, out: &space }`, called as
//! plain Rust, or used as a helper in a QFunction of your own. [`find`] gives one by name.
//!
//! A physical output is integrated against that quantity of the test function `v`, so a function that
//! returns `Grad(f)` is the term `∫ ∇v · f`. The unknown is always the first argument.
//!
//! A struct that holds the constants of one formula, such as [`Elastic`], is written as a literal. One
//! that may gain more, such as [`Gas`], has a constructor.

mod axisymmetric;
mod basic;
mod boundary;
mod catalogue;
mod contact;
mod electromagnetics;
mod fluids;
mod kinematics;
mod neuron;
mod ogden;
mod plasticity;
mod plates;
mod reference;
mod sample;
mod solids;
mod thermal;
mod transport;

pub use axisymmetric::*;
pub use basic::*;
pub use boundary::*;
pub use catalogue::{Entry, entries, find};
pub use contact::*;
pub use electromagnetics::*;
pub use fluids::*;
pub use neuron::*;
pub use ogden::*;
pub use plasticity::*;
pub use plates::*;
pub use reference::*;
pub use sample::Sample;
pub use solids::*;
pub use thermal::*;
pub use transport::*;
