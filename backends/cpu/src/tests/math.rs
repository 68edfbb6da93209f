//! The math functions against the standard library's.

use fastrand::Rng;
use quadrille_device::ir::{Binary, Math, Unary};
use quadrille_device::plugin::Map;

use super::{apply, awkward_floats, devices, formula, is_same, map_of, pairs};
use crate::reference::Reference;

const SAMPLES: usize = 4000;

/// Awkward arguments, then random ones near 0, near ±1, and of every size.
fn arguments(rng: &mut Rng) -> Vec<f64> {
    let random = (0..SAMPLES).map(|index| {
        let x = 2.0 * rng.f64() - 1.0;
        match index % 5 {
            0 => x,
            1 => x * 20.0,
            2 => x.signum() + x * 2_f64.powi(rng.i32(-50..0)),
            3 => x * 2_f64.powi(rng.i32(-60..40)),
            _ => x * 760.0,
        }
    });
    awkward_floats().into_iter().chain(random).collect()
}

fn assert_within_two_ulp(map: &Map, inputs: &[f64], expected: &[f64], name: &str) {
    let points = expected.len();
    for device in [false, true].into_iter().flat_map(|strict| devices(strict, 1)) {
        let found = apply(&device, map, inputs, &[]).unwrap();
        for (index, (&found, &expected)) in found.iter().zip(expected).enumerate() {
            let is_near = found.is_finite()
                && expected.is_finite()
                && found.to_bits().abs_diff(expected.to_bits()) <= 2;
            let at: Vec<_> = inputs.iter().skip(index).step_by(points).collect();
            assert!(
                is_near || is_same(found, expected),
                "{name}{at:?} is {found:e}, not {expected:e}"
            );
        }
    }
}

/// The standard library's inverse hyperbolic functions lose digits near ±1, so there these forms stand in.
fn oracle(function: Math, x: f64) -> f64 {
    match function {
        Math::Acosh if (1.0..2.0).contains(&x) => {
            (x - 1.0 + (x - 1.0).mul_add(x - 1.0, 2.0 * (x - 1.0)).sqrt()).ln_1p()
        }
        Math::Atanh => x.abs().atanh().copysign(x),
        _ => function.function()(x),
    }
}

#[test]
fn functions_of_one_argument_are_within_two_ulp() {
    use Math::*;
    let exponential =
        [Cbrt, Exp, Exp2, ExpM1, Ln, Ln1p, Log2, Log10, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh];
    for function in exponential.into_iter().chain([Sin, Cos, Tan, Asin, Acos, Atan]) {
        let inputs = arguments(&mut Rng::with_seed(1));
        let expected: Vec<_> = inputs.iter().map(|&x| oracle(function, x)).collect();
        let map = map_of(formula(1, |builder, x| builder.unary(Unary::Math(function), x[0])));
        assert_within_two_ulp(&map, &inputs, &expected, &format!("{function:?}"));
    }
}

#[test]
fn functions_of_two_arguments_are_within_two_ulp() {
    let rng = &mut Rng::with_seed(2);
    let firsts = arguments(rng);
    let mut seconds = arguments(rng);
    rng.shuffle(&mut seconds);
    for op in [Binary::Pow, Binary::Atan2, Binary::Hypot] {
        let map = map_of(formula(2, |builder, x| builder.binary(op, x[0], x[1])));
        for inputs in [pairs(&awkward_floats()), [firsts.as_slice(), &seconds].concat()] {
            let expected = apply(&Reference, &map, &inputs, &[]).unwrap();
            assert_within_two_ulp(&map, &inputs, &expected, &format!("{op:?}"));
        }
    }
}

#[test]
fn exact_cases_are_exact() {
    let cases = [(Math::Log2, 1024.0, 10.0), (Math::Log10, 1000.0, 3.0), (Math::Cbrt, -27.0, -3.0)];
    let more = [
        (Math::Exp2, -3.0, 0.125),
        (Math::Exp, 0.0, 1.0),
        (Math::Ln, 1.0, 0.0),
        (Math::Cos, 0.0, 1.0),
    ];
    for device in devices(false, 1) {
        for (function, x, expected) in cases.into_iter().chain(more) {
            let map = map_of(formula(1, |builder, x| builder.unary(Unary::Math(function), x[0])));
            assert_eq!(apply(&device, &map, &[x], &[]), Ok(vec![expected]), "{function:?}");
        }
        let pow = map_of(formula(2, |builder, x| builder.binary(Binary::Pow, x[0], x[1])));
        assert_eq!(apply(&device, &pow, &[2.0, 4.0, 3.0, 0.5], &[]), Ok(vec![8.0, 2.0]));
    }
}
