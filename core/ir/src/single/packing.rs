//! Two `f32` in the bits of one `f64`, so that any kernel can write them.

use crate::{Binary, Builder, Unary, Value};

/// The bits of a mantissa that `f32` lacks.
const DROPPED: i64 = 29;

/// The word whose low half is the first float, and whose high half is the second, if there is one.
pub(super) fn pack(builder: &mut Builder, floats: &[Value]) -> Value {
    let mut word = builder.int(0);
    for (&float, shift) in floats.iter().zip([0, 32]) {
        let bits = bits(builder, float);
        let bits = with(builder, Binary::Shl, bits, shift);
        word = builder.binary(Binary::Or, word, bits);
    }
    builder.unary(Unary::FromBits, word)
}

fn with(builder: &mut Builder, op: Binary, a: Value, b: i64) -> Value {
    let b = builder.int(b);
    builder.binary(op, a, b)
}

/// The bits of the nearest `f32`. What is too small for a normal one gives 0, and what is too large NaN.
fn bits(builder: &mut Builder, x: Value) -> Value {
    let size = builder.unary(Unary::Abs, x);
    let bits = builder.unary(Unary::ToBits, size);
    let rebiased = with(builder, Binary::Add, bits, (1 << (DROPPED - 1)) - ((1023 - 127) << 52));
    let mut bits = with(builder, Binary::UShr, rebiased, DROPPED);
    let [least, most] = [f32::MIN_POSITIVE, f32::MAX].map(|bound| builder.float(bound.into()));
    let [zero, nan] = [0.0, f32::NAN].map(|float| builder.int(float.to_bits().into()));
    let is_tiny = builder.binary(Binary::Lt, size, least);
    bits = builder.select(is_tiny, zero, bits);
    let fits = builder.binary(Binary::Le, size, most);
    bits = builder.select(fits, bits, nan);
    let signed = builder.unary(Unary::ToBits, x);
    let high = with(builder, Binary::UShr, signed, 32);
    let sign = with(builder, Binary::And, high, 1 << 31);
    builder.binary(Binary::Or, bits, sign)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Evaluator, Type};

    #[test]
    fn a_word_holds_the_two_nearest_floats() {
        let mut builder = Builder::new("pack");
        let pair = ["a", "b"].map(|name| builder.input(name, Type::Float));
        let word = pack(&mut builder, &pair);
        builder.output("word", word);
        let function = builder.finish();
        let unpacked = |pair: [f64; 2]| {
            let mut word = [0.0_f64];
            Evaluator::new(&function, &[]).run(&pair, &mut word).unwrap();
            [0, 32].map(|shift| f32::from_bits((word[0].to_bits() >> shift) as u32))
        };
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let pair = [(); 2].map(|()| (rng.f64() - 0.5) * 2_f64.powi(rng.i32(-100..100)));
            assert_eq!(unpacked(pair), pair.map(|x| x as f32));
        }
        assert_eq!(unpacked([1e-300, 1.0 - 1e-12]), [0.0, 1.0]);
        assert!(unpacked([f64::NAN, f64::INFINITY]).iter().all(|x| x.is_nan()));
    }
}
