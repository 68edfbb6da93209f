//! What operators do on our own backends. The conformance crate tests what they do on any.

mod host;
mod memory;
mod reductions;
mod refusals;
mod repeating;
mod shapes;
#[allow(dead_code, reason = "the conformance crate uses the rest")]
#[path = "../../../conformance/src/operators/support.rs"]
mod support;

use quadrille::field::*;
use quadrille::{
    Assembler, Backend, Basis, Cell, Element, Geometry, Layout, Operator, Quadrature, Restriction,
    Shared, Space, Vector, qfunction,
};

use crate::harness::{Outcome, assert_close, seeded};

use support::*;
