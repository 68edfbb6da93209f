//! Quadrille's CPU backends. Linking this crate registers them.
//!
//! `reference` runs plans and maps in plain loops, and `memcheck` watches it. `compiled` takes them through these stages:
//!
//! 1. `batches` lays out a plan's offsets for SIMD lanes, and cuts its elements into patches for threads;
//! 2. `lower` schedules the work and records it as a `program` of operations on vectors;
//! 3. `x86` allocates registers and encodes instructions, or `cranelift` does, or `portable` interprets it;
//! 4. `run` maps the code, and calls it on a pool of threads.

mod batches;
mod compiled;
#[cfg(any(feature = "cranelift", target_arch = "aarch64"))]
mod cranelift;
mod lower;
mod memcheck;
mod portable;
mod program;
mod reference;
mod run;
#[cfg(test)]
mod tests;
mod x86;

use quadrille_device::Result;
use quadrille_device::plugin::Map;

pub use x86::Isa;

/// The machine code that `/cpu/self` runs for a map, in Intel's syntax. Any host gives the same text.
pub fn assembly(map: &Map, isa: Isa) -> Result<String> {
    let mut program = lower::map::lower(map, isa.target(false))?.program;
    Ok(x86::listing(&x86::generate(&mut program, isa)))
}
