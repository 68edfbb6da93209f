//! The tests that every backend of Quadrille must pass, for a backend's own crate to run.
//!
//! Add this crate as a dev-dependency, and give [`enrol!`] the backend's resource string in a file under `tests`:
//!
//! ```ignore
//! use my_backend as _;
//!
//! quadrille_conformance::enrol!(mine = "/gpu/mine");
//! ```
//!
//! `cargo test` then runs a test called `AREA::BEHAVIOUR::mine` for each of the [`behaviours`]. They need no files,
//! and compare the backend with closed forms, with plain Rust, or with `/cpu/self/ref`.

#![allow(missing_docs, reason = "a behaviour's name states the fact that it checks")]

#[macro_use]
mod list;

mod harness;
mod language;
mod meshes;
mod operators;
mod plans;
mod ranks;
mod solves;
mod vectors;

pub use harness::Outcome;
use quadrille::Backend;

macro_rules! export {
    (() $($area:ident { $($($module:ident)::+ [$($behaviour:ident,)*])* })*) => {$(
        pub mod $area {
            $(pub use crate::$($module)::+::{$($behaviour),*};)*
        }
    )*};
}

/// Each is an ordinary function of a backend, which panics or returns an error if the backend is at fault.
pub mod behaviours {
    with_behaviours!(export, ());
}

/// Runs a behaviour on a new backend.
///
/// # Panics
/// If the behaviour fails, or if the backend cannot be opened.
pub fn run(resource: &str, behaviour: fn(&Backend) -> Outcome) {
    let backend = Backend::new(resource).unwrap_or_else(|error| panic!("{error}"));
    behaviour(&backend).unwrap_or_else(|error| panic!("{error}"));
}

/// Makes a test of every behaviour for each `name = "resource"`. Call it once in a module.
///
/// `enrol!(with crate::run; name = "resource")` calls a function of your own in place of [`run`], such as one that
/// skips a test where there is no device.
#[macro_export]
macro_rules! enrol {
    (with $run:path; $($name:ident = $resource:expr),+ $(,)?) => {
        $crate::with_behaviours!($crate::make_tests, [$run; $($name = $resource,)+]);
    };
    ($($name:ident = $resource:expr),+ $(,)?) => {
        $crate::enrol!(with $crate::run; $($name = $resource),+);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! make_tests {
    (@one $area:ident $behaviour:ident [$run:path; $($name:ident = $resource:expr,)+]) => {
        mod $behaviour {
            $(#[test]
            fn $name() {
                $run($resource, $crate::behaviours::$area::$behaviour);
            })+
        }
    };
    ($backends:tt $($area:ident { $($($module:ident)::+ [$($behaviour:ident,)*])* })*) => {$(
        mod $area {
            $($($crate::make_tests!(@one $area $behaviour $backends);)*)*
        }
    )*};
}
