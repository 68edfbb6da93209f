use super::jacobian::Jacobian;
use std::sync::Arc;

use fastrand::Rng;

use crate::samples::*;
use crate::*;

const ALL: [usize; 4] = [0, 1, 2, 3];

/// The central difference of fourth order.
fn difference(f: &Function, x: &[f64], dx: &[f64]) -> Vec<f64> {
    const STEP: f64 = 1e-6;
    let at = |steps: f64| {
        run(f, &x.iter().zip(dx).map(|(x, dx)| x + steps * STEP * dx).collect::<Vec<_>>())
    };
    let [a, b, c, d] = [-2.0, -1.0, 1.0, 2.0].map(at);
    (0..a.len()).map(|i| (8.0 * (c[i] - b[i]) - (d[i] - a[i])) / (12.0 * STEP)).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn matrix(jacobian: &Jacobian, x: &[f64]) -> Vec<Vec<f64>> {
    let values = run(&jacobian.function, x);
    let value = |&entry: &Entry| match entry {
        Entry::Zero => 0.0,
        Entry::Constant(x) => x,
        Entry::Output { index, negated } => {
            if negated {
                -values[index]
            } else {
                values[index]
            }
        }
    };
    jacobian.entries.iter().map(|row| row.iter().map(value).collect()).collect()
}

/// The derivative of a function of one float to one, which all three passes must agree on.
fn slope(f: &Function, x: f64) -> f64 {
    let forward = run(&f.tangent(&[0], &[]).unwrap(), &[x, 1.0]);
    assert_near(&run(&f.adjoint(&[0]).unwrap(), &[x, 1.0]), &forward, 1e-15);
    assert_near(&matrix(&f.jacobian(&[0]).unwrap(), &[x])[0], &forward, 1e-15);
    forward[0]
}

fn check(f: &Function, rng: &mut Rng, x: &[f64]) {
    let inputs: Vec<_> = (0..x.len()).collect();
    let dx = numbers(rng, x.len());
    let w = numbers(rng, f.outputs().len());
    let tangent = f.tangent(&inputs, &[]).unwrap();
    assert!(tangent.is_linear_in(&(x.len()..2 * x.len()).collect::<Vec<_>>()), "{tangent}");
    let dy = run(&tangent, &[x, &dx].concat());
    assert_near(&dy, &difference(f, x, &dx), 1e-7);
    let back = run(&f.adjoint(&inputs).unwrap(), &[x, &w].concat());
    assert_near(&[dot(&back, &dx)], &[dot(&w, &dy)], 1e-12);
    let rows = matrix(&f.jacobian(&inputs).unwrap(), x);
    assert_near(&rows.iter().map(|row| dot(row, &dx)).collect::<Vec<_>>(), &dy, 1e-12);
}

#[test]
fn every_operation_agrees_with_finite_differences() {
    use {Binary::*, Math::*};
    let rng = &mut Rng::with_seed(1);
    let maths = [
        Cbrt, Exp, Exp2, ExpM1, Ln, Ln1p, Log2, Log10, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh,
        Tanh, Asinh, Acosh, Atanh,
    ];
    let others = [
        Unary::Neg,
        Unary::Abs,
        Unary::Sqrt,
        Unary::Reciprocal,
        Unary::Floor,
        Unary::Ceil,
        Unary::Trunc,
    ];
    for op in maths.map(Unary::Math).into_iter().chain(others) {
        let f = function(|b, [x]| vec![b.unary(op, x)]);
        for x in [-1.7, -0.4, 0.3, 1.6].into_iter().filter(|&x| !run(&f, &[x])[0].is_nan()) {
            check(&f, rng, &[x]);
        }
    }
    for op in [Add, Sub, Mul, Div, Rem, Min, Max, CopySign, Pow, Atan2, Hypot] {
        let f = function(|b, [x, y]| vec![b.binary(op, x, y)]);
        for x in [[1.7, 0.4], [0.3, -1.6], [-2.3, 0.7]] {
            if !run(&f, &x)[0].is_nan() {
                check(&f, rng, &x);
            }
        }
    }
}

#[test]
fn random_functions_have_right_first_and_second_derivatives() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let f = random_function(rng);
        let x = numbers(rng, 7);
        check(&f, rng, &x[..4]);
        if seed % 4 == 0 {
            check(&f.adjoint(&ALL).unwrap(), rng, &x);
        }
    }
}

#[test]
fn a_nan_that_is_not_chosen_reaches_no_derivative() {
    let positive = |b: &mut Builder, x| {
        let zero = b.float(0.0);
        (zero, b.binary(Binary::Lt, zero, x), b.unary(Unary::Sqrt, x))
    };
    let selected = function(|b, [x]| {
        let (_, condition, root) = positive(b, x);
        vec![b.select(condition, root, x)]
    });
    let branched = function(|b, [x]| {
        let (_, condition, root) = positive(b, x);
        let then = region(b, |b| vec![b.mul(root, x)]);
        let otherwise = region(b, |_| vec![x]);
        b.branch(condition, then, otherwise)
    });
    let picked = function(|b, [x]| {
        let index = b.unary(Unary::FloatToUint, x);
        let root = b.unary(Unary::Sqrt, x);
        vec![b.pick(index, &[x, root])]
    });
    let clamped = function(|b, [x]| {
        let zero = b.float(0.0);
        let clamped = b.binary(Binary::Max, x, zero);
        let root = b.unary(Unary::Math(Math::Cbrt), clamped);
        vec![b.add(root, x)]
    });
    for f in [selected, branched, picked, clamped] {
        assert_eq!(slope(&f, -4.0), 1.0);
    }
}

#[test]
fn products_with_a_norm_or_a_power_are_differentiable_at_zero() {
    let drag = function(|b, [x]| {
        let square = b.mul(x, x);
        let norm = b.unary(Unary::Sqrt, square);
        vec![b.mul(norm, x)]
    });
    assert_eq!(slope(&drag, 0.0), 0.0);
    for (exponent, expected) in [(0.0, 0.0), (1.0, 1.0), (1.5, 0.0)] {
        let power = function(|b, [x]| {
            let exponent = b.float(exponent);
            vec![b.binary(Binary::Pow, x, exponent)]
        });
        assert_eq!(slope(&power, 0.0), expected);
    }
}

fn root_with_rule(rule: Function) -> Function {
    let helper = callee(function(|b, [a]| vec![newton_root(b, a)]), Some(rule));
    function(|b, [a]| b.call(&helper, &[a], &[]).outputs)
}

#[test]
fn a_rule_takes_the_place_of_the_body_and_is_differentiated_in_turn() {
    // It gives twice the true slope, which the loop has by itself.
    let f = root_with_rule(function(|b, [_, root, da]| vec![b.div(da, root)]));
    assert_eq!(slope(&f.inlined(), 1.0), 0.5);
    assert_eq!(slope(&f, 1.0), 1.0);
    assert_eq!(slope(&f.jacobian(&[0]).unwrap().function, 1.0), -1.0);
}

#[test]
fn a_rule_that_is_not_linear_is_refused() {
    let f = root_with_rule(function(|b, [_, root, da]| vec![b.add(da, root)]));
    let message = f.tangent(&[0], &[]).unwrap_err().to_string();
    assert!(message.contains("`helper`") && message.contains("must be linear"), "{message}");
}

#[test]
fn a_rule_can_refuse_from_within_a_branch_and_a_loop() {
    let rule = function(|b, [x, _, dx]| {
        require_positive(b, x, "no slope");
        vec![dx]
    });
    let helper = callee(function(|_, [x]| vec![x]), Some(rule));
    // Passes x, x - 1, .. through the helper until one is below 1, unless x is below -5.
    let f = function(|b, [x]| {
        let one = b.float(1.0);
        let low = b.float(-5.0);
        let then = region(b, |b| {
            let y = b.carried(Type::Float);
            b.open();
            let same = b.call(&helper, &[y], &[]).outputs[0];
            let next = b.sub(same, one);
            let repeat = b.binary(Binary::Le, one, same);
            let body = b.close(vec![next]);
            b.repeat(Loop { carried: vec![y], initial: vec![x], body, repeat })
        });
        let condition = b.binary(Binary::Lt, low, x);
        let otherwise = region(b, |_| vec![x]);
        b.branch(condition, then, otherwise)
    });
    for derived in [f.tangent(&[0], &[]).unwrap(), f.adjoint(&[0]).unwrap()] {
        let results = [2.5, -1.0, -9.0].map(|x| try_run(&derived, &[x, 1.0], &[]));
        assert_eq!(results, [Ok(vec![1.0]), Err("no slope".into()), Ok(vec![1.0])]);
    }
}

#[test]
fn a_parameter_and_its_table_have_a_direction() {
    let words = vec![Port { name: "scale".into(), ty: Type::Float }];
    let f = function(|b, [x]| {
        let block = b.block(Block { name: "p".into(), words });
        let index = b.unary(Unary::FloatToInt, x);
        let scale = b.parameter(block, 0);
        let entry = b.lookup(block, index, Type::Float);
        vec![b.mul(scale, entry)]
    });
    let block = |scale: f64, table: [f64; 2]| Parameters {
        words: vec![scale.to_bits()],
        table: table.map(f64::to_bits).into(),
        stamp: 0,
    };
    let p = block(2.0, [3.0, 5.0]);
    let dp = block(10.0, [100.0, 1000.0]);
    assert_eq!(try_run(&f.tangent(&[], &[0]).unwrap(), &[1.0], &[&p, &dp]), Ok(vec![2050.0]));
}

#[test]
fn only_a_host_closure_that_a_tangent_reaches_is_an_error() {
    struct Double;
    impl Native for Double {
        fn prepare<'a>(&'a self, _: &[&Parameters]) -> Plain<'a> {
            Box::new(|x, y| y[0] = 2.0 * x[0])
        }
    }
    let outputs = vec![Type::Float];
    let native = Some(Box::new(Double) as _);
    let closure =
        Arc::new(Callee { name: "double".into(), outputs, body: None, native, rule: None });
    let f = function(|b, [x, y]| {
        let doubled = b.call(&closure, &[x], &[]).outputs[0];
        vec![b.mul(doubled, y)]
    });
    assert_eq!(run(&f.tangent(&[1], &[]).unwrap(), &[3.0, 0.0, 1.0]), [6.0]);
    assert!(f.tangent(&[0], &[]).unwrap_err().to_string().contains("`double`: a host closure"));
}

#[test]
fn a_laplacian_is_linear_in_its_gradient_with_six_distinct_entries() {
    let f = laplacian();
    assert!(f.is_linear_in(&[0, 1, 2]) && f.is_linear_in(&[12]));
    assert!(!f.is_linear_in(&[0, 1]) && !f.is_linear_in(&[0, 1, 2, 12]) && !f.is_linear_in(&[3]));
    let Jacobian { function, entries } = f.jacobian(&[0, 1, 2]).unwrap();
    assert_eq!((function.outputs().len(), entries[0][2]), (6, entries[2][0]));
    assert_eq!(function.used_inputs()[..4], [false, false, false, true]);
}

#[test]
fn zero_constant_and_opposite_entries_are_known() {
    let f = function(|b, [u, v, k]| {
        let ku = b.mul(k, u);
        let kv = b.mul(k, v);
        let three = b.float(3.0);
        let sum = b.add(u, v);
        let rest = b.mul(three, v);
        let product = b.mul(k, sum);
        vec![b.sub(product, kv), b.sub(rest, ku)]
    });
    let entry = |negated| Entry::Output { index: 0, negated };
    let expected = [[entry(false), Entry::Zero], [entry(true), Entry::Constant(3.0)]];
    assert_eq!(f.jacobian(&[0, 1]).unwrap().entries, expected);
}

#[test]
fn scalings_of_a_vector_are_merged_unless_a_condition_reads_them() {
    let scaled = |is_compared: bool| {
        function(|b, [s, t, d, x @ ..]: [_; 9]| {
            let entries = x.map(|x| {
                let quotient = b.div(x, d);
                let inner = b.mul(t, quotient);
                b.mul(s, inner)
            });
            if is_compared {
                for entry in entries {
                    require_positive(b, entry, "negative");
                }
            }
            entries.into()
        })
    };
    assert_eq!([false, true].map(|is_compared| scaled(is_compared).regrouped().flops()), [9, 18]);
    let rng = &mut Rng::with_seed(1);
    let x = numbers(rng, 9);
    check(&scaled(false), rng, &x);
}

#[test]
fn dependence_follows_single_results_and_conditions() {
    let f = function(|b, [x, y, z, w]| {
        let condition = b.binary(Binary::Lt, z, w);
        let then = region(b, |b| vec![b.mul(x, x), newton_root(b, y)]);
        let otherwise = region(b, |_| vec![x, z]);
        [b.branch(condition, then, otherwise), vec![y]].concat()
    });
    let expected = [[1, 0, 1, 1], [0, 1, 1, 1], [0, 1, 0, 0]].map(|row| row.map(|i| i == 1));
    assert_eq!(f.dependence(), expected);
}
