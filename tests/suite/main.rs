//! The tests of the library, beyond those that the conformance crate holds for any backend.
//!
//! A behaviour is a `fn name(backend: &Backend) -> Outcome`. Listing it in `on_every_backend!` makes
//! a test `name::BACKEND` for each backend, so `cargo test --test suite ::cpu_ref` runs one backend.

#[macro_use]
mod harness;
#[path = "../../examples/backend/device.rs"]
mod example_backend;
#[path = "../../conformance/src/meshes.rs"]
mod meshes;
#[allow(dead_code, reason = "the runtime's tests use the rest")]
#[path = "../stand_in/mod.rs"]
mod stand_in;

mod constraints;
mod convergence;
mod cpu;
mod errors;
mod files;
mod gallery;
mod geometry;
mod language;
mod mismatches;
mod operator;
mod output;
mod plans;
mod precision;
mod ranks;
#[cfg(target_os = "linux")]
mod resources;
mod restart;
mod restriction;
mod saddle_points;
mod solvers;
mod solving;
mod spaces;
mod surfaces;
mod threads;
