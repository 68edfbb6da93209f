//! The conformance suite: each behaviour is tested once, and runs on every backend.
//!
//! A behaviour is a `fn name(backend: &Backend) -> Outcome`. Listing it in `on_every_backend!` makes
//! a test `name::BACKEND` for each backend, so `cargo test --test suite ::cpu_ref` runs one backend.

#[macro_use]
mod harness;

mod restriction;
mod spaces;
mod vector;
