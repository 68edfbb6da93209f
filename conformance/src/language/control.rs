//! Branches, loops and exits, where they differ from point to point.

use quadrille::field::{Stored, Value};
use quadrille::qfunction;

type Four = [f64; 4];

#[qfunction]
fn deferred(x: Stored<Four>) -> Stored<Four> {
    let (a, b);
    let c: f64;
    if x[0] > 0.0 {
        (a, b) = (x[1], x[2].sin());
        c = 1.0;
    } else if x[1] > x[2] {
        a = x[3] * 2.0;
        b = a + 1.0;
        c = if x[3] > 0.0 { b } else { -b };
    } else {
        (a, b, c) = (0.5, x[0], x[0] * x[1]);
    }
    let mut kept = a;
    let copy = kept;
    if x[3] < 0.0 {
        kept = b;
    }
    Stored([kept, copy, b, c])
}

#[qfunction]
fn newton(a: Value, steps: &mut Stored<u32>) -> Value {
    let (target, mut root) = (a.abs() + 0.01, 1.0);
    loop {
        let residual: f64 = root * root - target;
        if residual.abs() < 1e-9 {
            break Value(root);
        }
        root -= residual / (2.0 * root);
        steps.0 += 1;
    }
}

#[qfunction]
fn halve(value: &mut f64, count: &mut i32) -> bool {
    *value /= 2.0;
    *count += 1;
    *value > 0.05
}

#[qfunction]
fn through_references(x: Stored<Four>) -> Stored<Four> {
    let (mut values, mut count, mut late) = (x.0, 0, 0.0);
    let first = &mut values[0];
    while halve(first, &mut count) {
        // Nothing writes `late` until `count` is no longer known.
        if count > 2 {
            late += *first;
        }
    }
    let mut total = 0.0;
    let mut add = |term: f64| total += term;
    let mut rest = values[1].abs();
    while rest > 0.3 {
        add(rest);
        rest *= 0.7;
    }
    Stored([values[0], count as f64, late, total])
}

#[qfunction]
fn nested(x: Stored<Four>) -> Stored<Four> {
    let (mut sum, mut visits, mut last) = (0.0, 0, -1);
    'rows: for i in 0..(x[0].abs() * 5.0) as i32 {
        let mut j = 0;
        while j <= i {
            j += 1;
            visits += 1;
            let term = x[1] * i as f64 - x[2] * j as f64;
            if term > 4.0 {
                continue 'rows;
            } else if term < -6.0 {
                break 'rows;
            } else if term.abs() < 0.1 {
                return Stored([term, -1.0, -2.0, visits as f64]);
            } else if j % 3 == 0 {
                continue;
            } else if sum > 5.0 {
                break;
            }
            sum += term;
        }
        last = i;
    }
    Stored([sum, visits as f64, last as f64, x[3]])
}

#[qfunction]
fn exits(x: Stored<Four>) -> Value {
    let scale = 'scale: {
        for i in 0..4 {
            if x[i] > 1.5 {
                break 'scale i as f64;
            }
        }
        if x[0] < -1.5 {
            return Value(7.0);
        }
        0.25
    };
    match ((x[1] * 2.0) as i64, x[2] > 0.0) {
        (0, true) => return Value(scale),
        (-1 | 1, _) if x[3] > 0.0 => return Value(-scale),
        (n @ 2.., false) => return Value(n as f64),
        (..=-2, _) => {}
        _ => {
            if x[0] > 0.0 {
                return Value(x[0]);
            } else {
                return Value(x[1]);
            }
        }
    }
    Value(scale * x[3])
}

#[qfunction]
fn largest(v: &Four) -> usize {
    let mut best = 0;
    for i in 1..4 {
        if v[i] > v[best] {
            best = i;
        }
    }
    best
}

#[qfunction]
fn indexed(x: Stored<Four>) -> Stored<(Four, [[f64; 2]; 2])> {
    let (mut v, mut grid) = (x.0, [[1.0, 2.0], [3.0, 4.0]]);
    v[largest(&v)] *= -2.0;
    let k = largest(&v);
    grid[k / 2][k % 2] += v[k];
    let picked = &mut v[(k + 1) % 4];
    while *picked < 3.0 {
        *picked += 1.5;
    }
    if x[0] > 0.0 {
        v.swap(k, 0);
    }
    let mut steps = x[1].abs();
    while steps > 0.2 {
        grid[usize::from(steps > 1.0)][0] -= steps;
        steps -= 0.3;
    }
    Stored((v, grid))
}

#[qfunction]
fn long(x: Value) -> Stored<[f64; 3]> {
    let (mut wave, mut moment, mut table) = (x.0, 0.0, [0.0; 1024]);
    for _ in 0..100 {
        wave = 0.5 * wave + 0.25;
    }
    for i in 0..5000 {
        moment += x.0 * (i % 7) as f64;
    }
    for (i, entry) in table.iter_mut().enumerate() {
        *entry = x.0 + i as f64;
    }
    Stored([wave, moment / 5000.0, table[(x.abs() * 500.0) as usize] / 1000.0])
}

#[qfunction]
fn root(x: f64) -> Option<f64> {
    (x >= 0.0).then(|| x.sqrt())
}

#[qfunction]
fn both_roots(a: f64, b: f64) -> Option<f64> {
    Some(root(a)? + root(b)?)
}

#[qfunction]
fn options(x: Stored<Four>) -> Stored<Four> {
    let Some(first) = root(x[0] + 1.5) else { return Stored([-1.0; 4]) };
    let second = if let Some(r) = root(x[1])
        && r > 0.5
    {
        r
    } else {
        9.0
    };
    let (mut rest, mut count) = (x[2], 0.0);
    while let Some(r) = root(rest) {
        count += r;
        rest -= 0.6;
    }
    Stored([first, second, count, both_roots(x[2], x[3]).map(|sum| -sum).unwrap_or(3.0)])
}

#[qfunction]
fn iterators(x: Stored<Four>) -> Stored<[f64; 6]> {
    let weights = [1.0, 2.0, 3.0, 4.0];
    let n = (x[0].abs() * 2.0) as usize;
    Stored([
        x.iter().zip(weights).map(|(a, b)| a * b).sum(),
        x.iter().copied().fold(f64::NEG_INFINITY, f64::max),
        x.iter().rev().skip(1).take(n).product(),
        (1..=n).step_by(2).map(|i| i * i).sum::<usize>() as f64,
        f64::from(x.iter().any(|&a| a > 1.0) && !x.iter().all(|a| (-1.0..1.9).contains(a))),
        x.iter().position(|&a| a < 0.0).map_or(-1.0, |i| i as f64),
    ])
}

super::agree_with_plain_rust! {
    a_variable_can_be_first_assigned_in_branches: deferred::qfunction();
    each_point_iterates_until_it_converges: newton::qfunction();
    a_loop_carries_writes_made_through_references_and_closures: through_references::qfunction();
    nested_loops_take_every_kind_of_exit: nested::qfunction();
    blocks_and_matches_exit_early: exits::qfunction();
    arrays_take_indices_that_the_data_chooses: indexed::qfunction();
    long_loops_and_large_arrays_work: long::qfunction();
    options_can_be_matched_and_passed_on: options::qfunction();
    iterators_have_their_usual_meaning: iterators::qfunction();
}
