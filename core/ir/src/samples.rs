//! Functions for the tests of the passes.

use std::sync::Arc;

use fastrand::Rng;

use super::*;

pub fn run(function: &Function, inputs: &[f64]) -> Vec<f64> {
    try_run(function, inputs, &[]).unwrap_or_else(|why| panic!("{why} at {inputs:?} in {function}"))
}

/// The outputs, or the message of the refusal.
pub fn try_run(f: &Function, inputs: &[f64], blocks: &[&Parameters]) -> Result<Vec<f64>, String> {
    assert_eq!(inputs.len(), f.inputs().len());
    let mut outputs = vec![0.0; f.outputs().len()];
    match Evaluator::new(f, blocks).run(inputs, &mut outputs) {
        Ok(()) => Ok(outputs),
        Err(Refusal::Status(code)) => Err(f.failures()[code as usize - 1].message.to_string()),
        Err(Refusal::Panic(failure)) => Err(failure.message.to_string()),
    }
}

#[track_caller]
pub fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    let scale = expected.iter().fold(1.0_f64, |scale, x| scale.max(x.abs()));
    let near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * scale);
    assert!(near && found.len() == expected.len(), "found {found:?}, expected {expected:?}");
}

pub fn numbers(rng: &mut Rng, count: usize) -> Vec<f64> {
    (0..count).map(|_| 2.0 * rng.f64() - 1.0).collect()
}

/// A function of `N` floats.
pub fn function<const N: usize>(
    body: impl FnOnce(&mut Builder, [Value; N]) -> Vec<Value>,
) -> Function {
    let mut b = Builder::new("sample");
    let inputs = std::array::from_fn(|i| b.input(&format!("x{i}"), Type::Float));
    for (i, output) in body(&mut b, inputs).into_iter().enumerate() {
        b.output(&format!("y{i}"), output);
    }
    b.finish()
}

pub fn region(b: &mut Builder, body: impl FnOnce(&mut Builder) -> Vec<Value>) -> Region {
    b.open();
    let results = body(b);
    b.close(results)
}

/// Refuses with `message` where `x` is negative.
pub fn require_positive(b: &mut Builder, x: Value, message: &str) {
    let zero = b.float(0.0);
    let fine = b.int(0);
    let code = b.failure(Failure { function: "sample".into(), message: message.into() });
    let negative = b.binary(Binary::Lt, x, zero);
    let status = b.select(negative, code, fine);
    b.fail_on(Some(status));
}

/// `√a` by Newton's method from 1, which tests before each step.
pub fn newton_root(b: &mut Builder, a: Value) -> Value {
    let one = b.float(1.0);
    let half = b.float(0.5);
    let tolerance = b.float(1e-15);
    let x = b.carried(Type::Float);
    b.open();
    let quotient = b.div(a, x);
    let gap = b.sub(quotient, x);
    let sum = b.add(quotient, x);
    let gap = b.unary(Unary::Abs, gap);
    let repeat = b.binary(Binary::Lt, tolerance, gap);
    let mean = b.mul(half, sum);
    let next = b.select(repeat, mean, x);
    let body = b.close(vec![next]);
    b.repeat(Loop { carried: vec![x], initial: vec![one], body, repeat })[0]
}

/// `w det(J) J⁻¹ J⁻ᵀ g` in 3D, of the inputs g, J and w, written as two pullbacks.
pub fn laplacian() -> Function {
    function::<13>(|b, x| {
        let j = |row: usize, column: usize| x[3 + 3 * (row % 3) + column % 3];
        let cofactors: [[Value; 3]; 3] = std::array::from_fn(|r| {
            std::array::from_fn(|c| {
                let p = b.mul(j(r + 1, c + 1), j(r + 2, c + 2));
                let q = b.mul(j(r + 1, c + 2), j(r + 2, c + 1));
                b.sub(p, q)
            })
        });
        let determinant = b.dot((0..3).map(|c| (j(0, c), cofactors[0][c])));
        require_positive(b, determinant, "inverted");
        let inverse = cofactors.map(|row| row.map(|entry| b.div(entry, determinant)));
        let volume = b.mul(x[12], determinant);
        let flux = inverse.map(|row| {
            let gradient = b.dot((0..3).map(|c| (row[c], x[c])));
            b.mul(volume, gradient)
        });
        (0..3).map(|c| b.dot((0..3).map(|r| (inverse[r][c], flux[r])))).collect()
    })
}

/// A function of four floats to three, with nested branches, loops, picks and calls.
pub fn random_function(rng: &mut Rng) -> Function {
    function::<4>(|b, inputs| random_values(b, rng, &inputs, 3, 0))
}

fn random_values(
    b: &mut Builder,
    rng: &mut Rng,
    scope: &[Value],
    count: usize,
    depth: u32,
) -> Vec<Value> {
    let mut scope = scope.to_vec();
    let own = scope.len();
    while scope.len() < own + count + 6 / (depth as usize + 1) {
        let values = random_statement(b, rng, &scope, depth);
        scope.extend(values);
    }
    let last = scope.split_off(scope.len() - count);
    let mix = |value| match rng.u32(..4) {
        0 => scope[rng.usize(..scope.len())],
        _ => value,
    };
    last.into_iter().map(mix).collect()
}

fn random_statement(b: &mut Builder, rng: &mut Rng, scope: &[Value], depth: u32) -> Vec<Value> {
    let [x, y, z] = [(); 3].map(|()| scope[rng.usize(..scope.len()).max(rng.usize(..scope.len()))]);
    let threshold = b.float(rng.f64() - 0.5);
    let condition = b.binary(Binary::Lt, z, threshold);
    vec![match rng.u32(..if depth < 3 { 15 } else { 11 }) {
        0 => b.add(x, y),
        1 => b.sub(x, y),
        2 | 3 => b.mul(x, y),
        4 => b.mul_add(x, threshold, y),
        5 => b.neg(x),
        6 => b.unary(Unary::Math(Math::Sin), x),
        7 => {
            let positive = b.unary(Unary::Math(Math::Cosh), y);
            b.div(x, positive)
        }
        8 => b.select(condition, x, threshold),
        9 => b.binary(Binary::Max, x, y),
        10 => {
            let shifted = b.add(z, threshold);
            let exponential = b.unary(Unary::Math(Math::Exp), shifted);
            let index = b.unary(Unary::FloatToInt, exponential);
            b.pick(index, &[x, threshold, y])
        }
        11 | 12 => {
            let [p, q] =
                [(); 2].map(|()| region(b, |b| random_values(b, rng, scope, 2, depth + 1)));
            return b.branch(condition, p, q);
        }
        13 => return random_loop(b, rng, scope, [x, threshold], condition, depth),
        _ => {
            let body = function::<2>(|b, inputs| random_values(b, rng, &inputs, 2, depth + 1));
            return b.call(&callee(body, None), &[x, y], &[]).outputs;
        }
    }]
}

/// Makes two passes or three, as `longer` says.
fn random_loop(
    b: &mut Builder,
    rng: &mut Rng,
    scope: &[Value],
    initial: [Value; 2],
    longer: Value,
    depth: u32,
) -> Vec<Value> {
    let [zero, one, two, three] = [0, 1, 2, 3].map(|i| b.int(i));
    let passes = b.select(longer, three, two);
    let carried = [Type::Float, Type::Float, Type::Int].map(|ty| b.carried(ty)).to_vec();
    b.open();
    let next = random_values(b, rng, &[scope, &carried[..2]].concat(), 2, depth + 1);
    let bounded = next.into_iter().map(|value| b.unary(Unary::Math(Math::Atan), value));
    let mut next: Vec<_> = bounded.collect();
    next.push(b.add(carried[2], one));
    let repeat = b.binary(Binary::Lt, next[2], passes);
    let body = b.close(next);
    b.repeat(Loop { carried, initial: vec![initial[0], initial[1], zero], body, repeat })[..2]
        .to_vec()
}

pub fn callee(body: Function, rule: Option<Function>) -> Arc<Callee> {
    let outputs = body.outputs().iter().map(|port| port.ty).collect();
    let rule = rule.map(Rule::Tangent);
    Arc::new(Callee { name: "helper".into(), outputs, body: Some(body), native: None, rule })
}
