//! Helpers that take and give iterators, ranges and functions, and the methods that work from the back.

use std::cmp::{self, min_by};
use std::ops::{Range, RangeInclusive};

use crate::case::*;

type Four = [f64; 4];

#[qfunction]
fn squares(values: &[f64], scale: f64) -> impl Iterator<Item = f64> + '_ {
    values.iter().map(move |value| scale * value * value)
}

#[qfunction]
struct Series(Four);

#[qfunction]
impl Series {
    fn positive(&self) -> impl DoubleEndedIterator<Item = &f64> {
        self.0.iter().filter(|term| **term > 0.0)
    }
}

#[qfunction]
fn total(terms: impl Iterator<Item = f64>, more: impl IntoIterator<Item = f64>) -> f64 {
    terms.chain(more).sum()
}

#[qfunction]
fn apply(f: &dyn Fn(f64) -> f64, g: fn(f64) -> f64, note: &mut dyn FnMut(f64), x: f64) -> f64 {
    if x > 0.0 {
        note(f(x));
    }
    f(g(x))
}

#[qfunction]
fn cube(x: f64) -> f64 {
    x * x * x
}

#[qfunction]
fn passed(x: Four, table: &[f64]) -> [f64; 6] {
    let mut noted = 1.0;
    let a = apply(&|y| y + x[1], cube, &mut |y| noted += y, x[0]);
    let b = apply(&cube, |y| y - 1.0, &mut |y| noted *= y, x[2]);
    let series = Series(x);
    let last = series.positive().next_back().copied().unwrap_or(9.0);
    [a, b, noted, total(squares(table, x[3]), x), last, series.positive().sum()]
}

#[qfunction]
fn indices(x: f64) -> RangeInclusive<usize> {
    if x > 1.0 {
        return 2..=5;
    }
    match x as i32 {
        0 => 0..=1,
        _ => 3..=3,
    }
}

#[qfunction]
fn ranges(x: Four, table: &[f64]) -> Four {
    let span: Range<f64> = if x[0] > 0.0 { 0.0..1.0 } else { x[1]..1.5 };
    let rest = if x[1] > 0.0 { 1.. } else { 4.. };
    [
        if span.contains(&x[2]) { span.start } else { span.end },
        indices(x[0]).map(|i| table[i]).sum(),
        table[indices(x[3])].iter().sum(),
        table[rest].iter().sum(),
    ]
}

#[qfunction]
fn backwards(x: Four, table: &[f64]) -> (Four, [bool; 4], [f64; 2], (f64, f64)) {
    let count = x[0].abs() as usize;
    let numbers = [
        x.iter().rfold(0.0, |sum, c| sum * x[0] + c),
        table.iter().fuse().nth_back(count).copied().unwrap_or(9.0),
        *x.each_ref()[count],
        x.each_ref().map(|y| y * 2.0)[3],
    ];
    let sorted = [
        x.iter().take(3).is_sorted(),
        x[..3].is_sorted_by(|a, b| a > b),
        table.iter().is_sorted_by(|a, b| *b - *a > x[1]),
        table.iter().map(|t| (t - x[2]).abs()).is_sorted(),
    ];
    (numbers, sorted, (x[0], x[1]).into(), [x[2], x[3]].into())
}

#[qfunction]
fn chosen(x: Four, _table: &[f64]) -> Four {
    [
        std::cmp::max_by(x[0], x[1], |a, b| a.abs().total_cmp(&b.abs())),
        min_by(x[0], x[1], |a, b| a.abs().total_cmp(&b.abs())),
        cmp::max_by_key(x[2], x[3], |a| *a as i32),
        cmp::min_by_key(x[2], x[3], |a| *a as i32),
    ]
}

#[test]
fn iterators_and_functions_are_passed() {
    let case = case!(passed: Four => [f64; 6]);
    case.agrees_at(&case.points(200), 0.0);
}

#[test]
fn branches_give_ranges() {
    let case = case!(ranges: Four => Four);
    case.agrees_at(&case.points(200), 0.0);
}

#[test]
fn methods_and_conversions_agree() {
    let case = case!(backwards: Four => (Four, [bool; 4], [f64; 2], (f64, f64)));
    case.agrees_at(&case.points(200), 0.0);
}

#[test]
fn ties_are_broken_alike() {
    let case = case!(chosen: Four => Four);
    case.agrees_at(&case.points(200), 0.0);
}
