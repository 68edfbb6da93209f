//! Numbers that look random, and are the same on every run and every backend: those of SplitMix64.

use quadrille_ir::{Binary, Builder, Unary, Value};

const STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// The shift and the factor of each round of mixing.
const ROUNDS: [(u32, u64); 3] = [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)];

const SCALE: f64 = 1.0 / (1_u64 << 63) as f64;

/// Number `index` of the sequence, which lies between −1 and 1.
pub fn noise(index: usize) -> f64 {
    let mut bits = (index as u64).wrapping_add(1).wrapping_mul(STEP);
    for (shift, factor) in ROUNDS {
        bits = (bits ^ bits >> shift).wrapping_mul(factor);
    }
    bits as i64 as f64 * SCALE
}

/// The same in a kernel, for an `index` that is a float.
pub(super) fn formula(builder: &mut Builder, index: Value) -> Value {
    let index = builder.unary(Unary::FloatToInt, index);
    let mut with = |op, bits, constant: u64| {
        let constant = builder.int(constant as i64);
        builder.binary(op, bits, constant)
    };
    let count = with(Binary::Add, index, 1);
    let mut bits = with(Binary::Mul, count, STEP);
    for (shift, factor) in ROUNDS {
        let shift = builder.int(shift.into());
        let factor = builder.int(factor as i64);
        let shifted = builder.binary(Binary::UShr, bits, shift);
        let mixed = builder.binary(Binary::Xor, bits, shifted);
        bits = builder.binary(Binary::Mul, mixed, factor);
    }
    let value = builder.unary(Unary::IntToFloat, bits);
    let scale = builder.float(SCALE);
    builder.mul(value, scale)
}
