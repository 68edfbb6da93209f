//! Runs a behaviour on each backend, and holds what tests share.

#[path = "../../conformance/src/harness.rs"]
mod shared;

use std::io::Write;
use std::sync::{Once, OnceLock};

use quadrille::{Backend, Error};

use crate::stand_in::{self, Vendor};
pub use shared::*;

/// Makes a test of each named behaviour on each backend.
macro_rules! on_every_backend {
    ($($behaviour:ident),* $(,)?) => {
        $(on_every_backend!(@enrol $behaviour:
            cpu_ref = "/cpu/self/ref",
            cpu_self = "/cpu/self",
            cuda_ref = "/gpu/cuda/ref",
            cuda_gen = "/gpu/cuda/gen",
            hip_ref = "/gpu/hip/ref",
            hip_gen = "/gpu/hip/gen",
            example = "/cpu/example",
        );)*
    };
    (@enrol $behaviour:ident: $($test:ident = $resource:literal,)*) => {
        mod $behaviour {
            $(#[test]
            fn $test() {
                $crate::harness::run($resource, super::$behaviour);
            })*
        }
    };
}

/// Runs a behaviour on one backend, if this machine has it.
pub fn run(resource: &str, behaviour: fn(&Backend) -> Outcome) {
    if let Some(backend) = open(resource) {
        behaviour(&backend).unwrap_or_else(|error| panic!("{error}"));
    }
}

/// As [`open_exactly`], except that an NVIDIA GPU runs the HIP backends' kernel text if there is no AMD one,
/// and that with the feature `cranelift` that generator is the one under test.
pub fn open(resource: &str) -> Option<Backend> {
    static NOTICE: Once = Once::new();
    match resource.strip_prefix("/gpu/hip") {
        Some(rest) if Vendor::Cuda.has_hardware() && !Vendor::Hip.has_hardware() => {
            let notice = "the text for HIP runs through NVRTC on an NVIDIA GPU, not on an AMD one";
            NOTICE.call_once(|| drop(writeln!(std::io::stderr(), "{notice}")));
            open_exactly(&format!("/gpu/cuda{rest}:dialect=hip"))
        }
        _ if cfg!(feature = "cranelift") && resource == "/cpu/self" => {
            open_exactly("/cpu/self:isa=cranelift")
        }
        _ => open_exactly(resource),
    }
}

/// Opens a backend, or says that the test is skipped. One that `QUADRILLE_TEST_BACKENDS` lists must open.
/// With no GPU of its vendor, a GPU backend runs on the stand-in.
pub fn open_exactly(resource: &str) -> Option<Backend> {
    let name = resource.split(':').next().unwrap_or(resource);
    let is_required = is_required(name);
    if let Some(vendor) = Vendor::of(name).filter(|vendor| !vendor.has_hardware())
        && let Err(reason) = stand_in::install(vendor)
    {
        assert!(!is_required, "{reason}");
        skip(&reason);
        return None;
    }
    match Backend::new(resource) {
        Ok(backend) => {
            // A real device takes most of a second to start, so one idle backend keeps it running.
            static KEPT: OnceLock<Option<Backend>> = OnceLock::new();
            if Vendor::of(name).is_some_and(Vendor::has_hardware) {
                KEPT.get_or_init(|| Backend::new(name).ok());
            }
            Some(backend)
        }
        Err(error @ (Error::Unavailable { .. } | Error::UnknownResource { .. }))
            if !is_required =>
        {
            skip(&error);
            None
        }
        Err(error) => panic!("{error}"),
    }
}

/// Whether `QUADRILLE_TEST_BACKENDS` lists a name.
pub fn is_required(name: &str) -> bool {
    let required = std::env::var("QUADRILLE_TEST_BACKENDS").unwrap_or_default();
    required.split([',', ' ']).any(|other| other == name)
}

/// Says why the current test checks nothing, past the test runner's capture of output.
pub fn skip(reason: &dyn std::fmt::Display) {
    let thread = std::thread::current();
    let _ = writeln!(std::io::stderr(), "skipped {}: {reason}", thread.name().unwrap_or("a test"));
}
