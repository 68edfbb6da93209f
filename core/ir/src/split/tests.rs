use fastrand::Rng;

use crate::samples::*;
use crate::*;

const GONE: Supply = Supply::Fixed { cost: f64::INFINITY };

/// Runs both parts, with NaN in place of each input that one of them must not read.
fn run_split(split: &Split, supplies: &[Supply], x: &[f64]) -> Result<Vec<f64>, String> {
    let hide = |hidden| -> Vec<_> {
        x.iter().zip(supplies).map(|(&x, &s)| if s == hidden { f64::NAN } else { x }).collect()
    };
    let stored = try_run(&split.before, &hide(Supply::Varying), &[])?;
    try_run(&split.after, &[hide(GONE), stored].concat(), &[])
}

fn count(function: &Function, test: impl Fn(&Op) -> bool) -> usize {
    function.nodes().iter().filter(|node| test(&node.op)).count()
}

#[test]
fn random_functions_and_their_tangents_survive_any_split() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let f = random_function(rng);
        let choices =
            [Supply::Varying, GONE, Supply::Fixed { cost: 0.0 }, Supply::Fixed { cost: 9.0 }];
        let any = [(); 4].map(|()| choices[rng.usize(..4)]);
        let state = [(); 4].map(|()| choices[rng.usize(1..4)]);
        let linearised = [&state[..], &[Supply::Varying; 2]].concat();
        for (f, supplies) in [(f.tangent(&[0, 2], &[]).unwrap(), &linearised[..]), (f, &any)] {
            let split = f.split(supplies, [0.5, 8.0, 100.0][rng.usize(..3)]);
            assert!(split.cost <= split.unsplit_cost, "seed {seed}");
            for _ in 0..4 {
                let x = numbers(rng, supplies.len());
                assert_near(&run_split(&split, supplies, &x).unwrap(), &run(&f, &x), 1e-12);
            }
        }
    }
}

#[test]
fn selects_change_no_bit_and_leave_loops_guarded() {
    let branches = |f: &Function| count(f, |op| matches!(op, Op::If(_)));
    let mut removed = 0;
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let f = random_function(rng);
        let x = numbers(rng, 4);
        assert_eq!(run(&f.with_selects(), &x), run(&f, &x));
        removed += branches(&f.inlined()) - branches(&f.with_selects());
    }
    assert!(removed > 10);
    assert_eq!(branches(&guarded_root().with_selects()), 1);
}

#[test]
fn a_laplacian_stores_six_numbers_and_checks_its_geometry_once() {
    let f = laplacian();
    let supplies = [&[Supply::Varying; 3][..], &[GONE; 10]].concat();
    let split = f.split(&supplies, 20.0);
    assert_eq!((split.before.outputs().len(), split.after.flops()), (6, 15));
    assert_eq!((split.cost, split.after.status()), (135.0, None));
    let mut x = [0.3, -0.2, 0.9, 1.0, 0.1, 0.2, -0.3, 2.0, 0.1, 0.0, 0.4, 1.5, 0.7];
    assert_near(&run_split(&split, &supplies, &x).unwrap(), &run(&f, &x), 1e-15);
    x[3] = -1.0;
    assert_eq!(run_split(&split, &supplies, &x), Err("inverted".into()));
}

#[test]
fn nothing_is_stored_when_recomputing_is_cheaper() {
    let supplies = [&[Supply::Varying; 3][..], &[Supply::Fixed { cost: 1.0 }; 10]].concat();
    assert!(laplacian().split(&supplies, 100.0).before.outputs().is_empty());
}

#[test]
fn work_on_parameters_alone_is_not_stored() {
    let words = vec![Port { name: "rate".into(), ty: Type::Float }];
    let f = function(|b, [u]| {
        let block = b.block(Block { name: "p".into(), words });
        let rate = b.parameter(block, 0);
        let growth = b.unary(Unary::Math(Math::Exp), rate);
        vec![b.mul(growth, u)]
    });
    assert!(f.split(&[Supply::Varying], 0.0).before.outputs().is_empty());
}

/// `√a` by iteration if `x` is positive, and otherwise `x`.
fn guarded_root() -> Function {
    function(|b, [x, a]| {
        let zero = b.float(0.0);
        let condition = b.binary(Binary::Lt, zero, x);
        let then = region(b, |b| vec![newton_root(b, a)]);
        let otherwise = region(b, |_| vec![x]);
        b.branch(condition, then, otherwise)
    })
}

#[test]
fn a_loop_runs_beforehand_though_tangents_pass_through_it() {
    let loops = |f: &Function| count(f, |op| matches!(op, Op::Loop(_)));
    let f = guarded_root().tangent(&[1], &[]).unwrap();
    let free = Supply::Fixed { cost: 0.0 };
    let supplies = [free, free, Supply::Varying];
    let split = f.split(&supplies, 40.0);
    // The second loop confirms that the first has converged.
    assert_eq!((loops(&split.before), loops(&split.after)), (2, 0));
    assert_near(&run_split(&split, &supplies, &[1.0, 4.0, 3.0]).unwrap(), &[0.75], 1e-14);
}

#[test]
fn a_loop_behind_a_varying_condition_is_not_run_unasked() {
    let split = guarded_root().split(&[Supply::Varying, GONE], 1.0);
    assert_eq!(count(&split.before, |op| matches!(op, Op::Loop(_))), 0);
}

#[test]
fn checks_stay_in_order_if_any_reads_a_varying_value() {
    let f = function(|b, [u, k, w]| {
        for (x, message) in [(k, "k"), (u, "u"), (w, "w")] {
            require_positive(b, x, message);
        }
        vec![b.mul(u, u)]
    });
    let supplies = [Supply::Varying, GONE, GONE];
    let split = f.split(&supplies, 1.0);
    assert_eq!(split.before.status(), None);
    for (x, first) in [([-1.0; 3], "k"), ([-1.0, 1.0, -1.0], "u"), ([1.0, 1.0, -1.0], "w")] {
        assert_eq!(run_split(&split, &supplies, &x), Err(first.into()));
    }
}

#[test]
fn a_stored_integer_keeps_all_its_bits() {
    let f = function(|b, [u, k]| {
        let slow = b.unary(Unary::Math(Math::Exp), k);
        let slower = b.unary(Unary::Math(Math::Sin), slow);
        let [p, q, r] = [u, slow, slower].map(|x| b.unary(Unary::ToBits, x));
        let mixed = b.binary(Binary::URem, q, r);
        let all = b.binary(Binary::Add, p, mixed);
        vec![b.unary(Unary::FromBits, all)]
    });
    let supplies = [Supply::Varying, GONE];
    let split = f.split(&supplies, 10.0);
    assert_eq!(count(&split.after, |op| matches!(op, Op::Unary(Unary::FloatToInt, _))), 2);
    assert_eq!(run_split(&split, &supplies, &[1.5, 0.3]), Ok(run(&f, &[1.5, 0.3])));
}

#[test]
fn hoisting_changes_no_bit_and_follows_the_parameters() {
    let mut saved = 0;
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let words = ["p", "q", "r"].map(|name| Port { name: name.into(), ty: Type::Float }).into();
        let f = function(|b, [x]| {
            let block = b.block(Block { name: "law".into(), words });
            let [p, q, r] = [0, 1, 2].map(|word| b.parameter(block, word));
            b.inline(&random_function(rng), &[p, x, q, r], &[]).outputs
        });
        let (body, Some(mut prologue)) = f.hoisted() else { continue };
        saved += f.inlined().flops() - body.flops();
        for _ in 0..3 {
            let words = numbers(rng, 3).into_iter().map(f64::to_bits).collect();
            let law = Parameters { words, ..Parameters::default() };
            let x = numbers(rng, 1);
            let hoisted = prologue.evaluate(&[&law]);
            assert_eq!(try_run(&body, &x, &[&law, hoisted]), try_run(&f, &x, &[&law]));
        }
    }
    assert!(saved > 1000);
}
