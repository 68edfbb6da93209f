//! What only the compiling CPU backend has: its machine code.

use quadrille_core::{Pointwise, QFunction, Result};

pub use quadrille_cpu::Isa;

/// The machine code with which `/cpu/self` applies a QFunction alone, in Intel's syntax. It is the
/// same on every run and on any processor.
pub fn assembly(function: &QFunction, isa: Isa) -> Result<String> {
    quadrille_cpu::assembly(&Pointwise::map(function)?, isa)
}
