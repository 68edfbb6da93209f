//! Operators and their assembly.

pub mod assembly;
pub mod binding;
pub mod constraints;
pub mod derived;
pub mod faults;
pub mod geometry;
pub mod gradients;
pub mod passive;
mod support;

use quadrille::field::*;
use quadrille::{
    Assembler, Backend, Basis, Cell, Element, Geometry, Layout, Norm, Operator, Quadrature,
    Restriction, Shared, Space, Vector, qfunction,
};

use crate::harness::{Outcome, assert_close, seeded};

use support::*;
