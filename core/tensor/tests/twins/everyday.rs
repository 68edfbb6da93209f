//! Everyday forms of Rust: slice patterns, library functions, derived orders, and methods of integers and `Option`.

use std::cmp::{max, min};
use std::ops::{Add, Mul, Neg, Range, RangeInclusive};

use nalgebra::{
    Const, Isometry2, Isometry3, IsometryMatrix3, Matrix2x3, Matrix3x2, Point2, Point3, Rotation3,
    Translation2, Translation3, UnitComplex, UnitQuaternion, Vector2, Vector3, center, distance,
};

use crate::case::*;

type Four = [f64; 4];

#[qfunction]
fn ends(values: &[f64]) -> f64 {
    match values {
        [] => -1.0,
        [only] => *only,
        [a, b] => a * b,
        &[first, ref middle @ .., last] => first - last + 10.0 * middle.iter().sum::<f64>(),
    }
}

#[qfunction]
fn either<'a>(choice: bool, a: &'a [f64; 1], b: &'a Four) -> &'a [f64] {
    if choice { a } else { b }
}

#[qfunction]
fn parts(mut x: Four, table: &[f64]) -> ([f64; 9], Four) {
    let [a, rest @ ..] = x;
    let [most @ .., z] = &x;
    let read = a + rest[0] * most.iter().sum::<f64>() - z;
    let count = (x[0].abs() * 2.4) as usize;
    let [.., before, last] = table else { panic!("too short") };
    let one = [x[1]];
    let chosen: &[f64] = if x[3] > 0.0 { &one } else { &rest };
    let found = [
        read,
        ends(&table[..count]),
        ends(&x[..count]),
        before - last,
        chosen.iter().sum::<f64>(),
        ends(either(x[2] > 0.0, &one, &x)),
        ends(std::slice::from_ref(&x[2])),
        if let [_, second, ..] = &table[..count] { *second } else { 7.0 },
        if matches!(&x[..count], [_, _] | []) { 1.0 } else { 0.0 },
    ];
    let [head, tail @ ..] = &mut x;
    if *head > 0.0 {
        tail[1] += *head;
    }
    let (first, others) = x.split_first_mut().unwrap();
    *first += others[0];
    if let Some((last, others)) = x.split_last_mut() {
        others[1] *= *last;
    }
    if let Some(entry) = x.get_mut(count) {
        *entry -= 3.0;
    }
    *x.last_mut().unwrap() += 0.5;
    std::slice::from_mut(&mut x[1])[0] *= 2.0;
    (found, x)
}

#[test]
fn parts_of_arrays_and_slices_agree() {
    case!(parts: Four => ([f64; 9], Four)).agrees_exactly();
}

mod own {
    use crate::case::qfunction;

    #[qfunction]
    pub fn distance<const N: usize>(a: [f64; N], b: f64) -> f64 {
        a[0] - b
    }
}

#[qfunction]
fn width(span: Range<f64>, closed: &RangeInclusive<f64>) -> f64 {
    span.end - span.start + closed.end() * closed.start()
}

#[qfunction]
fn total(indices: Range<usize>, table: &[f64]) -> f64 {
    let mut sum = indices.len() as f64;
    for i in indices {
        sum += table[i];
    }
    sum
}

#[qfunction]
fn called(mut x: Four, table: &[f64]) -> ([f64; 15], Matrix3x2<f64>) {
    let p = Point2::new(x[0], x[1]);
    let q = Point2::new(x[2], x[3]);
    let i = (x[0] * 3.0) as i32;
    let wide = Matrix2x3::new(x[0], x[1], x[2], x[3], 5.0, 6.0);
    let found = [
        distance(&p, &q),
        nalgebra::distance_squared(&p, &q),
        center(&p, &q).y,
        nalgebra::clamp(x[0], x[1], x[2]),
        own::distance(x, 1.0),
        f64::from(min(i, 2) * max(i, -1) + Ord::max(i, 1)),
        x.iter().copied().fold(0.0, Add::add),
        x.into_iter().map(Neg::neg).reduce(Mul::mul).unwrap(),
        <f64 as Add<f64>>::add(x[0], x[1]),
        width(x[0]..x[1], &(x[2]..=x[3])),
        total(1..i.unsigned_abs() as usize, table),
        Vector2::new(1, -1).cast::<f64>().dot(&p.coords),
        wide.data.0[1][0],
        [[x[0], x[1]], [x[2], x[3]]].iter().filter(|&[a, _]| *a > 0.0).map(|&[_, b]| b).sum(),
        std::mem::take(&mut x[0]) - x[0],
    ];
    (found, wide.reshape_generic(Const::<3>, Const::<2>))
}

#[test]
fn library_functions_and_ranges_agree() {
    case!(called: Four => ([f64; 15], Matrix3x2<f64>)).agrees_exactly();
}

#[qfunction]
fn optional(x: Four, _table: &[f64]) -> [f64; 16] {
    let mut a = (x[0] > 0.0).then_some(x[1]);
    let mut b = (x[2] > 0.0).then_some(x[3]);
    let r: Result<f64, i32> = a.ok_or(3);
    let s: Result<f64, i32> = b.ok_or(4);
    let mut seen = 0.0;
    let nested = a.map(|_| s).transpose();
    [
        r.unwrap_or_default(),
        r.and(s).map_or_else(f64::from, |value| value * 2.0),
        r.or(s).unwrap_or_else(f64::from),
        f64::from(u8::from(r.is_err_and(|code| code == 3))),
        r.as_ref().copied().unwrap_or(9.0),
        r.inspect(|value| seen += value).inspect_err(|_| seen -= 1.0).unwrap_or(seen) + seen,
        nested.map_or(5.0, |value| value.unwrap_or(6.0)),
        nested.transpose().map_or(5.0, |value| value.unwrap_or(6.0)),
        a.xor(b).unwrap_or(7.0),
        a.and(b).unwrap_or(7.0),
        Some(b).filter(|_| x[1] > 0.0).flatten().unwrap_or(7.0),
        a.zip(b).unzip().1.unwrap_or(7.0),
        {
            if let Some(value) = a.as_mut() {
                *value += 1.0;
            }
            if x[1] > 0.0 { a.take().unwrap_or(8.0) } else { 0.0 }
        },
        *a.get_or_insert(4.0),
        b.replace(x[0]).unwrap_or(8.0),
        *b.get_or_insert_with(|| x[1].sqrt()),
    ]
}

#[test]
fn options_and_results_agree() {
    case!(optional: Four => [f64; 16]).agrees_exactly();
}

/// Tests a type's methods at each pair of values near its powers of two. A result is given in two halves.
macro_rules! integers {
    ($test:ident, $T:ident, |$a:ident, $b:ident| $($result:expr),*) => {
        #[test]
        fn $test() {
            type Halves = [[u32; 2]; [$(stringify!($result)),*].len()];

            #[qfunction]
            fn methods(x: [u32; 4], _table: &[f64]) -> Halves {
                let $a = (u64::from(x[0]) << 32 | u64::from(x[1])) as $T;
                let $b = (u64::from(x[2]) << 32 | u64::from(x[3])) as $T;
                [$($result as u64),*].map(|result| [(result >> 32) as u32, result as u32])
            }

            let powers = [0, 1, 2, 4, 7, 8, 31, 32, 54, 63].map(|bit| 1_u64 << bit);
            let near = powers.into_iter().flat_map(|power| [power - 1, power, !power, !power + 1]);
            let values: Vec<_> = near.map(|it| [f64::from((it >> 32) as u32), f64::from(it as u32)]).collect();
            let points = values.iter().flat_map(|a| values.iter().map(|b| [*a, *b].concat()));
            case!(methods: [u32; 4] => Halves).agrees_at(&points.collect::<Vec<_>>(), 0.0);
        }
    };
}

macro_rules! any_integers {
    ($($test:ident, $T:ident;)*) => {$(
        integers!(
            $test, $T, |a, b| a.count_ones(), a.count_zeros(), a.leading_zeros(), a.trailing_zeros(),
            a.leading_ones(), a.trailing_ones(), a.rotate_left(b as u32), a.rotate_right(b as u32),
            a.max(1).ilog2(), a.max(0).isqrt(), a.checked_neg().unwrap_or(77), a.checked_mul(b).unwrap_or(77),
            a.saturating_mul(b), a.checked_div(b).unwrap_or(77), a.checked_rem(b).unwrap_or(77)
        );
    )*};
}

any_integers! {
    methods_of_i8_agree, i8;
    methods_of_u32_agree, u32;
    methods_of_i64_agree, i64;
    methods_of_u64_agree, u64;
}

integers!(
    methods_of_unsigned_integers_agree,
    usize,
    |a, b| a.is_power_of_two(),
    (a / 2).next_power_of_two(),
    (a / 2).next_multiple_of(b / 2),
    a.wrapping_add_signed(-1),
    a.checked_add_signed(b as isize).unwrap_or(77),
    a.saturating_add_signed(b as isize)
);

#[qfunction]
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Volt(f64);

#[qfunction]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Liquid = 2,
    Solid = -1,
}

#[qfunction]
#[derive(PartialEq, PartialOrd)]
struct Reading {
    voltage: Volt,
    phase: Phase,
    time: f64,
}

#[qfunction]
fn ordered(x: [f64; 6], _table: &[f64]) -> [bool; 9] {
    let phase = |t: f64| if t > 0.0 { Phase::Liquid } else { Phase::Solid };
    // A root of a negative number has no order.
    let a = Reading { voltage: Volt((x[0] + 1.0).sqrt().floor()), phase: phase(x[1]), time: x[2] };
    let b = Reading { voltage: Volt((x[3] + 1.0).sqrt().floor()), phase: phase(x[4]), time: x[5] };
    let mut pairs = [(a.phase, x[2] as i32), (b.phase, x[5] as i32)];
    pairs.sort();
    [
        a < b,
        a <= b,
        a > b,
        a >= b,
        a.voltage < b.voltage,
        a.phase <= b.phase,
        (Volt(0.0)..a.voltage).contains(&b.voltage),
        (x[0], x[1], x[2]) <= (x[3], x[4], x[5]),
        pairs[0].1 == x[2] as i32,
    ]
}

#[test]
fn derived_orders_agree() {
    case!(ordered: [f64; 6] => [bool; 9]).agrees_exactly();
}

#[qfunction]
struct Moved {
    solid: [Isometry3<f64>; 3],
    planar: Isometry2<f64>,
    by_matrix: IsometryMatrix3<f64>,
    points: [Point3<f64>; 2],
    vectors: [Vector3<f64>; 2],
    flat: (Point2<f64>, f64),
}

#[qfunction]
fn moved([a, b, c]: [Vector3<f64>; 3], _table: &[f64]) -> Moved {
    let pose = Isometry3::new(a, b);
    let turn = UnitQuaternion::new(c);
    let other = Translation3::new(c.x, a.y, 1.0) * turn;
    let planar = Isometry2::new(a.xy(), b.z)
        * Isometry2::from_parts(Translation2::from(c.xy()), UnitComplex::new(a.z)).inverse();
    Moved {
        solid: [
            pose * other.inverse() * Isometry3::identity(),
            pose.inv_mul(&other) * Isometry3::translation(a.x, b.y, c.z),
            turn * Isometry3::rotation(a) * pose.translation.inverse() * turn,
        ],
        planar,
        by_matrix: IsometryMatrix3::from_parts(a.into(), Rotation3::new(b)).inverse(),
        points: [pose * Point3::from(c), other.inverse_transform_point(&b.into())],
        vectors: [pose * c, pose.inverse_transform_vector(&c) * other.translation.x],
        flat: (planar * Point2::new(c.z, b.x), planar.rotation.angle()),
    }
}

#[test]
fn isometries_agree() {
    let case = case!(moved: [Vector3<f64>; 3] => Moved);
    case.agrees_at(&case.smooth_points(200), 1e-13).is_differentiable_at(&case.smooth_points(3), 1);
}
