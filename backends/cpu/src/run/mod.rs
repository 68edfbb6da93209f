//! Running generated code: its memory, its threads, and the calls that it makes back into Rust.

mod code;
mod map;
mod plan;
mod pool;
mod worker;

use quadrille_device::{Error, Result};

pub(crate) use code::{Code, Generator};
pub(crate) use map::MapKernel;
pub(crate) use plan::PlanKernel;
pub(crate) use pool::Pool;

/// A cache line of words.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u64; 8]);

/// At least `bytes` bytes of zeros that start on a cache line.
fn aligned(bytes: usize) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    let count = bytes.div_ceil(size_of::<Line>());
    let refusal = |_| Error::OutOfMemory { bytes: bytes as u128, place: "host".into() };
    lines.try_reserve_exact(count).map_err(refusal)?;
    lines.resize(count, Line([0; 8]));
    Ok(lines)
}
