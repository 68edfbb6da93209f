//! Enums with data, and `Result`.

use quadrille::field::{Stored, Value};
use quadrille::{Backend, qfunction};

use super::{agree_with_plain_rust, apply, evaluate};
use crate::harness::{Outcome, assert_refused};
use Material::{Elastic, Plastic, Tabulated, Void};

#[qfunction]
#[derive(Clone)]
enum Material {
    Elastic(f64),
    Plastic { modulus: f64, limit: f64 },
    Tabulated(Vec<f64>),
    Void,
}

fn materials() -> Vec<Material> {
    vec![Plastic { modulus: 2.0, limit: 1.0 }, Void, Tabulated(vec![0.5, 4.0]), Elastic(3.0)]
}

#[qfunction]
fn by_element(u: Value, id: Stored<f64>, materials: &[Material]) -> Value {
    Value(match materials[(id.0 + 2.0) as usize] {
        Elastic(modulus) => modulus * u.0,
        Plastic { modulus, limit } if (modulus * u.0).abs() < limit => modulus * u.0,
        Plastic { limit, .. } => limit.copysign(u.0),
        Tabulated(ref factors) => factors[1] * u.0.powi(2) + factors[0],
        Void => 0.0,
    })
}

#[qfunction]
#[derive(Clone, Copy, PartialEq)]
enum Contact<T> {
    Open,
    Stick(T),
    Slip { force: T, distance: f64 },
}

#[qfunction]
impl Contact<f64> {
    fn at(gap: f64, force: f64) -> Self {
        if gap > 1.0 {
            return Self::Open;
        }
        if force.abs() < 1.0 { Self::Stick(force) } else { Self::Slip { distance: gap, force } }
    }

    fn relax(&mut self) {
        match self {
            Self::Open => *self = Self::Stick(0.25),
            Self::Stick(force) | Self::Slip { force, .. } => *force *= 0.5,
        }
    }
}

#[qfunction]
fn in_locals(gap: Value, force: Value) -> Value<[f64; 2]> {
    let mut contact = Contact::at(gap.0, force.0);
    let is_open = contact == Contact::Open;
    let mut passes = 0.0;
    while !matches!(contact, Contact::Stick(force) if force.abs() < 0.2) && passes < 6.0 {
        contact.relax();
        passes += 1.0;
    }
    let is_same = [contact] == [Contact::Stick(0.125)];
    let Contact::Slip { force, distance } = &contact else {
        return Value([passes, f64::from(is_open) + 2.0 * f64::from(is_same)]);
    };
    Value([*force, *distance])
}

#[qfunction]
#[derive(Debug)]
enum Fault {
    Negative(f64),
    TooLarge,
}

#[qfunction]
struct Overflow;

#[qfunction]
impl From<Overflow> for Fault {
    fn from(_: Overflow) -> Self {
        Self::TooLarge
    }
}

#[qfunction]
fn root(x: f64) -> Result<f64, Fault> {
    if x < 0.0 {
        return Err(Fault::Negative(x));
    }
    let x = (x < 1.5).then_some(x).ok_or(Overflow)?;
    Ok(x.sqrt())
}

#[qfunction]
fn recovering(u: Value) -> Value {
    let first = match root(u.0) {
        Ok(root) => root,
        Err(Fault::Negative(x)) => 2.0 * x,
        Err(_) => 7.0,
    };
    Value(first + root(-u.0).map(|root| root + 1.0).and_then(root).unwrap_or(0.5))
}

#[qfunction]
fn refusing(u: Value) -> Result<Value, Fault> {
    Ok(Value(root(u.0)?))
}

const TOO_COLD: &str = "it is too cold";

#[qfunction]
fn explaining(u: Value, v: &mut Value) -> Result<(), String> {
    if u.0 < -1.0 {
        return Err(TOO_COLD.to_string());
    }
    v.0 = root(u.0).map_err(|_| "it has no root")?;
    if v.0 > 1.0 { Err("it is too hot".into()) } else { Ok(()) }
}

agree_with_plain_rust! {
    a_table_of_enums_picks_a_law: by_element::qfunction(), materials();
    locals_hold_enums_with_data: in_locals::qfunction();
    an_err_can_be_handled: recovering::qfunction();
}

fn an_err_at_the_top_refuses_the_point(backend: &Backend) -> Outcome {
    let by_enum = |u| apply(backend, &refusing::qfunction()?, &[], &[1.0, u]);
    assert_eq!(by_enum(0.25)?, [1.0, 0.5]);
    assert_refused(by_enum(-1.0), &["`refusing`", "point 1", "it returned `Err(Fault::Negative)`"]);
    assert_refused(by_enum(2.0), &["`Err(Fault::TooLarge)`"]);
    let by_text = |u| apply(backend, &explaining::qfunction()?, &[], &[u]);
    assert_eq!(by_text(0.25)?, [0.5]);
    assert_refused(by_text(-2.0), &[": it is too cold"]);
    assert_refused(by_text(-0.5), &[": it has no root"]);
    assert_refused(by_text(1.25), &[": it is too hot"]);
    Ok(())
}

on_every_backend!(an_err_at_the_top_refuses_the_point);

#[test]
fn derivatives_flow_through_variants() -> Outcome {
    let jacobian = by_element::qfunction()?.jacobian(&["u"])?;
    let slope = |u, id: f64| evaluate(&jacobian, &[&materials()], &[u, id - 2.0, 1.0]);
    assert_eq!([slope(0.25, 0.0)?, slope(1.0, 0.0)?], [[2.0], [0.0]]);
    assert_eq!([slope(1.0, 1.0)?, slope(1.5, 2.0)?, slope(1.0, 3.0)?], [[0.0], [12.0], [3.0]]);
    // The root's slope at 1/4 is 1, and an `Err` carries 2u.
    let jacobian = recovering::qfunction()?.jacobian(&["u"])?;
    assert_eq!(evaluate(&jacobian, &[], &[0.25, 1.0, -1.75, 1.0])?, [1.0, 2.0]);
    Ok(())
}
