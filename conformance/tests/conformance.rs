//! Runs the conformance suite on the backends of this workspace.

#[path = "../../examples/backend/conformance.rs"]
mod example;
#[allow(dead_code, unused_macros, unused_imports, reason = "the library's tests use the rest")]
#[path = "../../tests/suite/harness.rs"]
mod harness;
#[allow(dead_code, reason = "the runtime's tests use the rest")]
#[path = "../../tests/stand_in/mod.rs"]
mod stand_in;

quadrille_conformance::enrol!(
    with crate::harness::run;
    cpu_ref = "/cpu/self/ref",
    cpu_self = "/cpu/self",
    cuda_ref = "/gpu/cuda/ref",
    cuda_gen = "/gpu/cuda/gen",
    hip_ref = "/gpu/hip/ref",
    hip_gen = "/gpu/hip/gen",
);
