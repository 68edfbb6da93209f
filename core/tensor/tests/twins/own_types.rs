//! Comparisons of the user's types, and traits and type parameters on the built-in ones.

use nalgebra::{Complex, Matrix2, Point2, Rotation2, SMatrix};

use crate::case::*;

type Four = [f64; 4];

#[qfunction]
#[derive(Clone, Copy)]
struct Positive(f64);

#[qfunction]
impl PartialEq for Positive {
    fn eq(&self, other: &Self) -> bool {
        assert!(self.0 > 0.0 && other.0 > 0.0);
        self.0 == other.0
    }
}

#[qfunction]
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Valid(Positive),
    Raw(f64),
}

#[qfunction]
#[derive(Clone, Copy)]
enum Phase {
    Ice = -1,
    Water = 4,
    Steam,
}

/// The fluids are alike.
impl PartialEq for Phase {
    fn eq(&self, other: &Self) -> bool {
        matches!(self, Self::Ice) == matches!(other, Self::Ice)
    }
}

#[derive(PartialEq)]
#[qfunction]
enum Side {
    Left,
    Right,
}

#[qfunction]
enum Unordered {
    First,
    Second,
}

#[qfunction]
struct Volt(f64);

#[qfunction]
fn compared(x: Four, _table: &[f64]) -> [bool; 5] {
    let read = |t: f64| if t > 0.0 { Reading::Valid(Positive(t)) } else { Reading::Raw(t) };
    let phase = |t: f64| [Phase::Ice, Phase::Water, Phase::Steam][t.abs() as usize];
    [
        read(x[0]) == read(x[1]),
        phase(x[0]) == phase(x[1]),
        matches!(phase(x[2]), Phase::Water),
        (if x[0] > 0.0 { Side::Left } else { Side::Right }) == Side::Left,
        matches!(if x[0] > 0.0 { Unordered::First } else { Unordered::Second }, Unordered::First),
    ]
}

#[test]
fn comparisons_follow_the_types_own() {
    case!(compared: Four => [bool; 5]).agrees_exactly();
}

#[qfunction]
trait Size {
    fn size(&self) -> f64;
}

#[qfunction]
impl Size for Rotation2<f64> {
    fn size(&self) -> f64 {
        self.angle()
    }
}

#[qfunction]
impl<const D: usize> Size for SMatrix<f64, D, D> {
    fn size(&self) -> f64 {
        self.trace()
    }
}

#[qfunction]
impl<T: Size, const N: usize> Size for [T; N] {
    fn size(&self) -> f64 {
        self[0].size()
    }
}

#[qfunction]
impl Volt {
    fn size(&self) -> f64 {
        2.0 * self.0
    }
}

#[qfunction]
impl Size for Volt {
    fn size(&self) -> f64 {
        self.0
    }
}

#[qfunction]
fn pick<T: Copy>(is_first: bool, first: T, second: T) -> T {
    if is_first { first } else { second }
}

#[qfunction]
fn built_in(x: Four, _table: &[f64]) -> [f64; 6] {
    let m = Matrix2::new(x[0], x[1], x[2], x[3]);
    let p = Point2::new(x[0], x[1]);
    let q = Point2::new(x[2], x[3]);
    let pair: [f64; 2] = x[1..3].try_into().ok().unwrap();
    [
        pick(x[0] > 0.0, p, q).x,
        Rotation2::new(x[0]).size(),
        [m].size(),
        Volt(x[0]).size() + [Volt(x[1])].size(),
        match m.pseudo_inverse(0.1) {
            Ok(inverse) => inverse.m11,
            Err(_) => 0.0,
        },
        pair[1],
    ]
}

#[test]
fn built_in_types_take_traits_and_stand_for_parameters() {
    let case = case!(built_in: Four => [f64; 6]);
    case.agrees_at(&case.smooth_points(50), 1e-10);
}

#[qfunction]
fn powers(z: Complex<f64>, _table: &[f64]) -> [Complex<f64>; 3] {
    [z.powf(1.0), z.powf(2.0), z.powf(2.5)]
}

#[test]
fn a_complex_power_has_derivatives_at_zero() {
    let case = case!(powers: Complex<f64> => [Complex<f64>; 3]);
    case.agrees_at(&case.points(50), 1e-14);
    let [_, slope, curvature] = case.expansion(&[0.0; 2]);
    let [a, b] =
        [1.0, 2.0].map(|frequency| direction(2, frequency)).map(|d| Complex::new(d[0], d[1]));
    assert_eq!(slope, [a.re, a.im, 0.0, 0.0, 0.0, 0.0]);
    let found = Complex::new(curvature[2], curvature[3]);
    assert!((found - 2.0 * a * b).norm() < 1e-15, "{curvature:?}");
}
