//! Enrols the backend in the conformance suite. In the backend's own crate, this is a file under `tests`.
//!
//! `cargo test -p quadrille-conformance ::example`

mod device;

quadrille_conformance::enrol!(example = "/cpu/example");
