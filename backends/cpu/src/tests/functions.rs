//! Maps: every operation, control flow, failures, closures and reductions.

use std::sync::Arc;

use fastrand::Rng;
use quadrille_device::ir::{
    Binary, Builder, Callee, Loop, Native, Parameters, Plain, Refusal, Type, Unary, Value,
};
use quadrille_device::plugin::{Access, Device, Map, MapInput, MapOutput, Reduction};

use super::{
    ISAS, apply, awkward_floats, devices, formula, is_same, map_of, noise, pairs, programs, run,
};
use crate::reference::Reference;
use crate::run::Generator;

fn assert_agrees(map: &Map, inputs: &[f64], parameters: &[&Parameters], what: &str) {
    let expected = apply(&Reference, map, inputs, parameters);
    for device in devices(true, 1) {
        match (apply(&device, map, inputs, parameters), &expected) {
            (Ok(found), Ok(expected)) => {
                for (index, (&found, &expected)) in found.iter().zip(expected).enumerate() {
                    assert!(
                        is_same(found, expected),
                        "{what}, entry {index}: {found:e}, not {expected:e}"
                    );
                }
            }
            (found, expected) => assert_eq!(found.err(), expected.clone().err(), "{what}"),
        }
    }
    for isa in ISAS {
        assert!(crate::assembly(map, isa).unwrap().contains("ret"));
    }
}

/// A float that tells apart any two values of a type. An integer's halves go to finite floats.
fn exposed(builder: &mut Builder, value: Value, shift: i64) -> Value {
    let [one, zero] = [1.0, 0.0].map(|x| builder.float(x));
    match builder.ty(value) {
        Type::Float => value,
        Type::Bool => builder.select(value, one, zero),
        Type::Int => {
            let shift = builder.int(shift);
            let moved = builder.binary(Binary::UShr, value, shift);
            let half = builder.unary(Unary::Wrap { bits: 32, signed: false }, moved);
            builder.unary(Unary::FromBits, half)
        }
    }
}

fn assert_operation_agrees(
    ty: Type,
    what: &str,
    operation: impl Fn(&mut Builder, Value, Value) -> Value,
) {
    let integers =
        [0, 1, 2, 3, 7, 63, 64, 65, 128, 255, 1 << 31, (1 << 32) + 5, (1 << 49) - 1, 1 << 49];
    let large = [(1 << 50) - 1, 1 << 50, (1 << 53) + 1, (1 << 62) + 513, i64::MAX, i64::MIN];
    let as_floats = |i: i64| [i, i.wrapping_neg()].map(|i| f64::from_bits(i as u64));
    let values = match ty {
        Type::Float => awkward_floats(),
        _ => integers.into_iter().chain(large).flat_map(as_floats).collect(),
    };
    for shift in [0, 32] {
        let function = formula(2, |builder, inputs| {
            let [a, b] = [0, 1].map(|k| {
                if ty == Type::Int { builder.unary(Unary::ToBits, inputs[k]) } else { inputs[k] }
            });
            let result = operation(builder, a, b);
            exposed(builder, result, shift)
        });
        assert_agrees(&map_of(function), &pairs(&values), &[], what);
    }
}

#[test]
fn every_exact_operation_means_what_the_evaluator_says() {
    use Binary::*;
    use Unary::*;
    let wraps =
        [8, 16, 32].into_iter().flat_map(|bits| [false, true].map(|signed| Wrap { bits, signed }));
    let on_floats =
        [Neg, Abs, Sqrt, Floor, Ceil, Trunc, FloatToInt, FloatToUint].map(|op| (op, Type::Float));
    let on_integers = wraps.chain([Neg, Not, IntToFloat, UintToFloat]).map(|op| (op, Type::Int));
    for (op, ty) in on_integers.chain(on_floats) {
        assert_operation_agrees(ty, &format!("{op:?}"), |builder, a, _| builder.unary(op, a));
    }
    let shared = [Add, Sub, Mul, Div, Rem, Eq, Ne, Lt, Le];
    let on_floats = shared.into_iter().chain([CopySign]).map(|op| (op, Type::Float));
    let on_integers =
        shared.into_iter().chain([UDiv, URem, And, Or, Xor, Shl, Shr, UShr, ULt, ULe]);
    for (op, ty) in on_integers.map(|op| (op, Type::Int)).chain(on_floats) {
        assert_operation_agrees(ty, &format!("{op:?} on {ty:?}"), |builder, a, b| {
            builder.binary(op, a, b)
        });
    }
    for op in [Min, Max] {
        // Rust leaves open which of two zeros is the lesser, so the sign of a zero is cleared.
        assert_operation_agrees(Type::Float, &format!("{op:?}"), |builder, a, b| {
            let extreme = builder.binary(op, a, b);
            let zero = builder.float(0.0);
            builder.add(extreme, zero)
        });
    }
}

#[test]
fn random_functions_give_the_same_bits_and_the_same_failure() {
    for seed in 0..120 {
        let mut rng = Rng::with_seed(seed);
        let inputs = rng.usize(1..20);
        let outputs = rng.usize(1..30);
        let size = rng.usize(..120);
        let function = programs::random(&mut rng, inputs, outputs, size, seed % 3 == 0);
        let points = rng.usize(1..40);
        let values = noise(&mut rng, inputs * points);
        assert_agrees(
            &map_of(function),
            &values,
            &[&programs::parameters()],
            &format!("seed {seed}"),
        );
    }
}

#[test]
fn lanes_without_a_point_stay_out_of_loops() {
    // Doubling ends only for a positive start, and an empty lane holds zero.
    let function = formula(1, |builder, inputs| {
        let x = builder.carried(Type::Float);
        let limit = builder.float(100.0);
        builder.open();
        let doubled = builder.add(x, x);
        let repeat = builder.binary(Binary::Lt, doubled, limit);
        let body = builder.close(vec![doubled]);
        builder.repeat(Loop { carried: vec![x], initial: inputs.to_vec(), body, repeat })[0]
    });
    for device in devices(false, 1) {
        let found = apply(&device, &map_of(function.clone()), &[1.0, 30.0, 70.0], &[]);
        assert_eq!(found, Ok(vec![128.0, 120.0, 140.0]));
    }
}

#[test]
fn only_strict_mode_rounds_a_product_before_it_is_added() {
    let map = map_of(formula(2, |builder, x| {
        let square = builder.mul(x[0], x[0]);
        builder.sub(square, x[1])
    }));
    let x = 1.0 + 2_f64.powi(-30);
    for (strict, expected) in [(true, 0.0), (false, 2_f64.powi(-60))] {
        for device in devices(strict, 1) {
            let name = Generator::NAMES.into_iter().find(|&name| name == device.resource());
            let has_fma = Generator::new(name.unwrap(), strict).unwrap().target().has_fma;
            let expected = if has_fma { expected } else { 0.0 };
            assert_eq!(apply(&device, &map, &[x, x * x], &[]), Ok(vec![expected]));
        }
    }
}

struct Root;

impl Native for Root {
    fn prepare<'a>(&'a self, _: &[&Parameters]) -> Plain<'a> {
        Box::new(|x, y| {
            assert!(x[0] > 0.0, "{} is not positive", x[0]);
            y[0] = x[0].sqrt();
        })
    }
}

#[test]
fn a_host_closure_sees_only_real_points_and_its_panic_is_a_failure() {
    let callee = Arc::new(Callee::of_host("root", 1, Box::new(Root)));
    let map = map_of(formula(1, |builder, x| builder.call(&callee, x, &[]).outputs[0]));
    for device in devices(false, 1) {
        assert_eq!(apply(&device, &map, &[4.0, 9.0, 1.0], &[]), Ok(vec![2.0, 3.0, 1.0]));
        let fault = apply(&device, &map, &[4.0, -2.0, -3.0], &[]).unwrap_err();
        assert!(matches!(fault.refusal, Refusal::Panic(f) if &*f.message == "-2 is not positive"));
        assert_eq!(fault.point, 1);
    }
}

/// `x *= a` in place, with the sum and the greatest of the results.
fn scale_and_reduce(device: &dyn Device, x: &[f64]) -> [Vec<f64>; 3] {
    let mut builder = Builder::new("scale");
    let [a, entry] = ["a", "x"].map(|name| builder.input(name, Type::Float));
    let scaled = builder.mul(a, entry);
    for _ in 0..3 {
        builder.output("y", scaled);
    }
    let inputs = vec![MapInput::uniform(0, 1), MapInput::varying(1, 1)];
    let reductions = [None, Some(Reduction::Sum), Some(Reduction::Max)];
    let outputs = (1..).zip(reductions).map(|(argument, how)| MapOutput::new(argument, 1, how));
    let map = Map::new(inputs, outputs.collect(), builder.finish());
    let result = || (vec![f64::NAN], Access::Overwrite);
    let mut vectors =
        [(vec![-3.0], Access::Read), (x.to_vec(), Access::Update), result(), result()];
    assert_eq!(run(&mut *device.compile_map(&map).unwrap(), &mut vectors, &[], x.len()), None);
    let [_, x, sum, greatest] = vectors.map(|(values, _)| values);
    [x, sum, greatest]
}

#[test]
fn reductions_do_not_depend_on_the_number_of_threads() {
    for len in [1, 33, 1_500_007] {
        let mut x: Vec<_> = noise(&mut Rng::with_seed(1), len).iter().map(|x| x + 2.0).collect();
        let scaled: Vec<_> = x.iter().map(|x| -3.0 * x).collect();
        let sum = scaled.iter().sum::<f64>();
        let greatest = scaled.iter().copied().fold(f64::MIN, f64::max);
        for (index, device) in devices(false, 1).iter().enumerate() {
            let alone = scale_and_reduce(device, &x);
            assert!(
                alone[0] == scaled
                    && (alone[1][0] / sum - 1.0).abs() < 1e-12
                    && alone[2] == [greatest]
            );
            for threads in [2, 7] {
                assert!(scale_and_reduce(&devices(false, threads)[index], &x) == alone);
            }
        }
        x[len / 2] = f64::NAN;
        assert!(devices(false, 2).iter().all(|device| scale_and_reduce(device, &x)[2][0].is_nan()));
    }
}
