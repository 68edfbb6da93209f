//! From a [`Program`] to AVX2 or AVX-512 machine code: vector registers are allocated, then
//! general ones, and then each step is encoded.

mod assembler;
mod control;
mod floats;
mod lifetime;
mod pointers;
mod registers;
mod vectors;

use std::fmt::Write;

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};

use crate::program::{Program, Target};

/// An instruction set for which machine code is generated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Isa {
    /// Four lanes and 16 registers: AVX2 with FMA.
    Avx2,
    /// Eight lanes and 32 registers: AVX-512 F, DQ and VL.
    Avx512,
}

impl Isa {
    /// Whether this processor has it.
    pub(crate) fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            let avx512 = || has!("avx512f") && has!("avx512dq") && has!("avx512vl");
            has!("avx2") && has!("fma") && (self == Self::Avx2 || avx512())
        }
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    pub(crate) fn target(self, strict: bool) -> Target {
        match self {
            Self::Avx2 => Target { lanes: 4, registers: 16, strict, has_fma: true },
            Self::Avx512 => Target { lanes: 8, registers: 32, strict, has_fma: true },
        }
    }
}

/// The machine code of `extern "sysv64" fn(frame, data)`, which may be placed anywhere.
/// The program's frame and data grow by what the code needs.
pub(crate) fn generate(program: &mut Program, isa: Isa) -> Vec<u8> {
    let steps = registers::allocate(program, isa);
    let locations = pointers::allocate(program, &steps);
    control::encode(program, isa, &steps, locations)
}

/// Machine code in Intel's syntax, with a label wherever a jump lands.
pub(crate) fn listing(code: &[u8]) -> String {
    let instructions: Vec<_> = Decoder::new(64, code, DecoderOptions::NONE).into_iter().collect();
    let jumps = instructions.iter().map(|instruction| instruction.near_branch_target());
    let targets: rustc_hash::FxHashSet<_> = jumps.filter(|&target| target != 0).collect();
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_space_after_operand_separator(true);
    let mut text = String::new();
    for instruction in &instructions {
        if targets.contains(&instruction.ip()) {
            writeln!(text, "{:#x}:", instruction.ip()).expect("a string takes any text");
        }
        text.push_str("    ");
        formatter.format(instruction, &mut text);
        text.push('\n');
    }
    text
}
