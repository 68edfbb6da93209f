//! Arithmetic on all the lanes of a vector.

use crate::program::{Binary, Fused, MAX_LANES, Unary};

/// A vector's bits.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Lanes(pub [u64; MAX_LANES]);

impl Lanes {
    #[inline(always)]
    pub fn from_fn(mut lane: impl FnMut(usize) -> u64) -> Self {
        let mut bits = [0; MAX_LANES];
        for index in 0..MAX_LANES {
            bits[index] = lane(index);
        }
        Self(bits)
    }

    #[inline(always)]
    pub fn splat(bits: u64) -> Self {
        Self([bits; MAX_LANES])
    }

    /// Whether any lane of a mask is set.
    #[inline(always)]
    pub fn any(&self) -> bool {
        self.0 != [0; MAX_LANES]
    }

    #[inline(always)]
    pub fn float(&self, lane: usize) -> f64 {
        f64::from_bits(self.0[lane])
    }
}

fn mask(is_set: bool) -> u64 {
    if is_set { u64::MAX } else { 0 }
}

#[inline(always)]
pub(super) fn unary(op: Unary, a: &Lanes) -> Lanes {
    match op {
        Unary::Sqrt => Lanes::from_fn(|lane| a.float(lane).sqrt().to_bits()),
        Unary::Floor => Lanes::from_fn(|lane| a.float(lane).floor().to_bits()),
        Unary::Ceil => Lanes::from_fn(|lane| a.float(lane).ceil().to_bits()),
        Unary::Trunc => Lanes::from_fn(|lane| a.float(lane).trunc().to_bits()),
        _ => unreachable!("only the x86 generator has single precision"),
    }
}

#[inline(always)]
pub(super) fn binary(op: Binary, a: &Lanes, b: &Lanes) -> Lanes {
    const LOW_HALF: u64 = u32::MAX as u64;
    match op {
        Binary::Add => on_floats(a, b, |x, y| (x + y).to_bits()),
        Binary::Sub => on_floats(a, b, |x, y| (x - y).to_bits()),
        Binary::Mul => on_floats(a, b, |x, y| (x * y).to_bits()),
        Binary::Div => on_floats(a, b, |x, y| (x / y).to_bits()),
        Binary::Min => on_floats(a, b, |x, y| if x < y { x } else { y }.to_bits()),
        Binary::Max => on_floats(a, b, |x, y| if x > y { x } else { y }.to_bits()),
        Binary::Eq => on_floats(a, b, |x, y| mask(x == y)),
        Binary::Ne => on_floats(a, b, |x, y| mask(x != y)),
        Binary::Lt => on_floats(a, b, |x, y| mask(x < y)),
        Binary::Le => on_floats(a, b, |x, y| mask(x <= y)),
        Binary::And => on_bits(a, b, |x, y| x & y),
        Binary::AndNot => on_bits(a, b, |x, y| !x & y),
        Binary::Or => on_bits(a, b, |x, y| x | y),
        Binary::Xor => on_bits(a, b, |x, y| x ^ y),
        Binary::IntAdd => on_bits(a, b, u64::wrapping_add),
        Binary::IntSub => on_bits(a, b, u64::wrapping_sub),
        Binary::HalfMul => on_bits(a, b, |x, y| (x & LOW_HALF) * (y & LOW_HALF)),
        Binary::Shl => on_bits(a, b, |x, count| if count < 64 { x << count } else { 0 }),
        Binary::Shr => on_bits(a, b, |x, count| if count < 64 { x >> count } else { 0 }),
        Binary::IntEq => on_bits(a, b, |x, y| mask(x == y)),
        Binary::IntGt => on_bits(a, b, |x, y| mask(x as i64 > y as i64)),
        Binary::ZipEven => Lanes::from_fn(|lane| [a, b][lane % 2].0[lane & !1]),
        Binary::ZipOdd => Lanes::from_fn(|lane| [a, b][lane % 2].0[lane | 1]),
        _ => unreachable!("only the x86 generator has single precision"),
    }
}

pub(super) fn fused(signs: Fused, a: &Lanes, b: &Lanes, c: &Lanes) -> Lanes {
    Lanes::from_fn(|lane| {
        let [a, b, c] = [a, b, c].map(|operand| operand.float(lane));
        let result = match signs {
            Fused::Add => a.mul_add(b, c),
            Fused::Sub => a.mul_add(b, -c),
            Fused::SubFrom => (-a).mul_add(b, c),
            _ => unreachable!("only the x86 generator has single precision"),
        };
        result.to_bits()
    })
}

#[inline(always)]
pub(super) fn select(mask: &Lanes, then: &Lanes, otherwise: &Lanes) -> Lanes {
    Lanes::from_fn(|lane| mask.0[lane] & then.0[lane] | !mask.0[lane] & otherwise.0[lane])
}

#[inline(always)]
fn on_floats(a: &Lanes, b: &Lanes, op: impl Fn(f64, f64) -> u64) -> Lanes {
    Lanes::from_fn(|lane| op(a.float(lane), b.float(lane)))
}

#[inline(always)]
fn on_bits(a: &Lanes, b: &Lanes, op: impl Fn(u64, u64) -> u64) -> Lanes {
    Lanes::from_fn(|lane| op(a.0[lane], b.0[lane]))
}
