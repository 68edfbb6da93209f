//! Slices, iterators and sorting.

use std::cmp::Ordering;
use std::iter;

use crate::case::*;

/// A sum that tells the order of its terms.
#[qfunction]
fn digest(total: f64, x: f64) -> f64 {
    0.5 * total + x
}

#[qfunction]
fn of_slice(values: &[f64]) -> f64 {
    values.iter().copied().fold(values.len() as f64, digest)
}

#[qfunction]
fn index(x: f64) -> usize {
    (x + 2.0) as usize
}

#[qfunction]
fn segment(values: &[f64], x: f64) -> &[f64] {
    for pair in values.windows(2) {
        if x < pair[1] {
            return pair;
        }
    }
    &values[values.len() - 2..]
}

#[qfunction]
fn parts(x: [f64; 6], table: &[f64]) -> [f64; 14] {
    let i = index(x[0]);
    let (head, tail) = table.split_at(i);
    let triple: [f64; 3] = x[i..i + 3].try_into().unwrap();
    let (first, rest) = x.split_first().unwrap();
    let chosen = if x[1] > 0.0 { &x[1..=2] } else { &table[..3] };
    let pairs = [(x[0], x[1]), (x[2], x[3]), (x[4], x[5])];
    [
        of_slice(&x[1..3]) + of_slice(&x[..]) + of_slice(&x[..=i][1..=i]),
        of_slice(&table[i..]) + of_slice(&table[1..][..i]),
        of_slice(head) - of_slice(tail),
        of_slice(&triple) + first * of_slice(rest),
        of_slice(chosen),
        of_slice(segment(table, x[2])) + of_slice(segment(&x, 0.5)),
        x.windows(3).map(|w| w[0] - 2.0 * w[1] + w[2]).fold(0.0, digest),
        table.windows(2).find(|w| x[3] <= w[1]).map_or(9.0, |w| w[0]),
        pairs.windows(2).find(|w| w[0].0 < w[1].0).map_or(9.0, |w| w[1].1),
        x.chunks(4).map(of_slice).fold(0.0, digest)
            + table.chunks(i + 1).map(of_slice).sum::<f64>(),
        table.chunks_exact(2).rev().map(of_slice).fold(0.0, digest),
        (table.partition_point(|&t| t < x[4]) + 10 * x.partition_point(|&t| t < 0.0)) as f64,
        x.windows(2).max_by(|a, b| a[0].total_cmp(&b[0])).unwrap()[1],
        of_slice(&x[index(x[5])..index(x[4]) + 2]),
    ]
}

#[test]
fn parts_of_arrays_and_tables_agree() {
    case!(parts: [f64; 6] => [f64; 14]).agrees_exactly();
}

#[qfunction]
fn adapters(x: [f64; 6], table: &[f64]) -> [f64; 22] {
    let n = index(x[5]);
    let is_high = |t: &&f64| **t > x[0];
    let mut looped = 0.0;
    for (i, t) in table.iter().filter(is_high).enumerate() {
        if i == n {
            break;
        }
        looped += t * i as f64;
    }
    let running = |sum: &mut f64, t: &f64| {
        *sum += t;
        (*sum < 2.0).then_some(*sum)
    };
    [
        looped,
        x.iter().filter(is_high).skip(1).take(n).copied().fold(0.0, digest),
        table.iter().filter(is_high).step_by(2).cloned().fold(0.0, digest),
        table.iter().filter(is_high).rev().zip(x).map(|(a, b)| a * b).sum(),
        x.iter().zip(table.iter().filter(is_high)).map(|(a, b)| a * b).sum(),
        x.iter().filter_map(|&t| (t > 0.0).then_some(t.sqrt())).product(),
        x.iter().take_while(|t| **t < 1.0).chain(table).copied().fold(0.0, digest),
        table.iter().skip_while(|t| **t < x[1]).chain(&x).copied().fold(0.0, digest),
        iter::once(x[1]).chain(x).chain(iter::repeat_n(1.0, n)).rev().fold(0.0, digest),
        (0..3)
            .flat_map(|i| (i..3).map(move |j| x[i] - x[j + 3]))
            .filter(|t| *t > 0.0)
            .fold(0.0, digest)
            + x.into_iter().flat_map(|t| [t, t * t]).take(n + 3).sum::<f64>(),
        (0..2).flat_map(|i| (0..2).flat_map(move |j| [x[i], x[j + 2]])).take(7).fold(0.0, digest),
        [x, x]
            .iter()
            .flat_map(|row| row.iter().take_while(|t| **t < 1.0))
            .copied()
            .fold(0.0, digest),
        x.map(|t| (t > 0.0).then_some(t)).into_iter().flatten().fold(0.0, digest),
        x.iter().scan(0.0, running).last().unwrap_or(9.0),
        (x.iter().filter(is_high).count() + 10 * table.iter().filter(is_high).count()) as f64,
        *table.iter().find(is_high).unwrap_or(&9.0)
            + x.iter().filter(is_high).nth(1).map_or(0.0, |t| *t),
        x.into_iter().reduce(f64::max).unwrap() + table.iter().copied().reduce(digest).unwrap(),
        x.iter().enumerate().min_by(|a, b| a.1.partial_cmp(b.1).unwrap()).unwrap().0 as f64,
        x.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)).unwrap().0 as f64,
        (x.iter().map(|&t| index(t)).max().unwrap() + (0..6).min_by_key(|&i| index(x[i])).unwrap())
            as f64,
        (1..).map(f64::from).take_while(|k| k * k < 20.0 + 9.0 * x[2]).sum(),
        x.iter()
            .cycle()
            .skip(n)
            .take(8)
            .copied()
            .fold(x.iter().rposition(|t| *t > 0.0).unwrap_or(9) as f64, digest),
    ]
}

#[test]
fn adapters_and_searches_agree() {
    case!(adapters: [f64; 6] => [f64; 22]).agrees_exactly();
}

#[qfunction]
fn rearranged(x: [f64; 6], _table: &[f64]) -> [[f64; 6]; 5] {
    let [mut rising, mut part, mut written, mut turned] = [x; 4];
    rising.sort_by(f64::total_cmp);
    if x[0] > 0.0 {
        part[1..5].sort_unstable_by(|a, b| b.partial_cmp(a).unwrap_or(Ordering::Equal));
    }
    let mut order = [0, 1, 2, 3, 4, 5];
    order.sort_by(|&i, &j| {
        index(x[i]).cmp(&index(x[j])).reverse().then(x[i].abs().total_cmp(&x[j].abs()))
    });
    written[..2].copy_from_slice(&x[4..]);
    let (left, right) = written.split_at_mut(3);
    left[index(x[1]) % 3] += right[0];
    for pair in right.chunks_mut(2) {
        pair.reverse();
    }
    turned.rotate_left(index(x[2]));
    match x[3].total_cmp(&x[4]) {
        Ordering::Less => turned[4..].fill(0.0),
        Ordering::Equal => turned[0] = 7.0,
        Ordering::Greater => {}
    }
    [rising, part, order.map(|i| i as f64), written, turned]
}

#[test]
fn sorting_and_mutable_parts_agree() {
    let case = case!(rearranged: [f64; 6] => [[f64; 6]; 5]);
    case.agrees_exactly().is_differentiable_at(&case.smooth_points(3), 1);
    case.agrees_at(&[vec![0.0, -0.0, f64::NAN, f64::INFINITY, -1e-310, -f64::NAN]], 0.0);
}

#[qfunction]
fn bisected(x: [f64; 6], table: &[f64]) -> [i32; 2] {
    let signed = |found: Result<usize, usize>| match found {
        Ok(at) => at as i32,
        Err(before) => -1 - before as i32,
    };
    [
        signed(table[index(x[1])..].binary_search_by(|t| t.partial_cmp(&x[0]).unwrap())),
        signed(x.map(index).binary_search(&2)),
    ]
}

#[test]
fn binary_searches_agree() {
    case!(bisected: [f64; 6] => [i32; 2]).agrees_exactly();
}

#[qfunction]
fn iterated(mut x: [f64; 6], table: &[f64]) -> [f64; 6] {
    for &t in table {
        let rest = &x[2..];
        let chosen = if t < x[0] { &x[..2] } else { &x[3..] };
        x[1] = 0.25 * (of_slice(chosen) - of_slice(rest));
        x.rotate_right(1);
    }
    x
}

#[test]
fn parts_follow_an_array_through_a_loop() {
    let case = case!(iterated: [f64; 6] => [f64; 6]);
    case.agrees_exactly().is_differentiable_at(&case.smooth_points(2), 1);
}

#[qfunction]
fn past_the_end(x: f64, table: &[f64]) -> f64 {
    (0..).find(|&i| table[i] > x).unwrap() as f64
}

#[test]
fn a_search_with_no_end_stops_on_a_failure() {
    case!(past_the_end: f64 => f64).agrees_at(&[vec![0.1], vec![5.0]], 0.0);
}

#[qfunction]
#[allow(dead_code, reason = "only its twin is called")]
fn run_time_write(mut x: [f64; 6], _table: &[f64]) -> f64 {
    let end = index(x[0]);
    x[..end].fill(0.0);
    x[1]
}

#[qfunction]
#[allow(dead_code, reason = "only its twin is called")]
fn run_time_flattening(x: f64, table: &[f64]) -> f64 {
    table.iter().flat_map(|&t| [t, x]).sum()
}

#[test]
fn what_needs_known_sizes_says_so() {
    let error = traced!(run_time_write: [f64; 6] => f64).unwrap_err().to_string();
    assert!(error.contains("run-time part of an array"), "{error}");
    let error = traced!(run_time_flattening: f64 => f64).unwrap_err().to_string();
    assert!(error.contains("write nested loops"), "{error}");
}
