//! The GPU runtime, on each vendor's real device or else on the stand-in.
//!
//! These tests count and exhaust what the whole process holds, so they run one at a time, apart
//! from the conformance suite.

#[allow(dead_code, unused_macros, reason = "the conformance suite uses the rest")]
#[path = "../suite/harness.rs"]
mod harness;
#[path = "../stand_in/mod.rs"]
mod stand_in;
#[macro_use]
mod support;

mod applies;
mod batches;
mod buffers;
mod compilers;
mod counts;
mod deploying;
mod examples;
mod faults;
mod kernels;
mod launches;
mod memory;
mod mirrors;
mod names;
mod observing;
mod problem;
mod setting_up;
mod stand_in_guards;
mod streams;
mod suiting;
mod wrapping;
