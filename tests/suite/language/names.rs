//! The names of physics, references, let chains, equality, and members that stay on the host.
#![allow(non_snake_case, non_upper_case_globals)]

use std::collections::HashMap;

use quadrille::field::Value;
use quadrille::nalgebra::Matrix2;
use quadrille::qfunction;

use super::{agree_with_plain_rust, evaluate};
use crate::harness::Outcome;

const k_B: f64 = 2.0;
const gamma: f64 = 1.5;
const LOW: [f64; 2] = [1.0, 2.0];
const HIGH: [f64; 2] = [3.0, 4.0];

#[qfunction]
fn W(e: f64) -> f64 {
    0.5 * e * e
}

#[qfunction]
fn Psi<const D: usize>(stretches: &[f64; D]) -> f64 {
    stretches.map(W).iter().sum()
}

#[qfunction]
fn halve(x: f64) -> f64 {
    x / 2.0
}

#[qfunction]
fn energy(e: Value) -> Value {
    let F = Matrix2::identity() * e.0;
    let Some(Finv) = F.try_inverse() else { panic!("singular") };
    Value(k_B * W(Finv.trace()))
}

#[qfunction]
fn spelt(e: Value<[f64; 2]>) -> Value {
    fn cube(x: f64) -> f64 {
        x * x * x
    }
    let E = e[0].abs().powf(gamma) + halve(k_B) + Psi(&e.map(halve));
    let drag = match E * e[1] {
        Re if Re < 1.0 => cube(Re),
        Re => Re.sqrt(),
    };
    Value(if let Some(J) = (drag > 0.0).then_some(E) { J * drag } else { gamma })
}

#[qfunction]
fn heat_capacity(t: Value) -> Value {
    let a = if t.0 < 1000.0 { &LOW } else { &HIGH };
    let terms = LOW.iter();
    Value(a[0] + a[1] * t.0 + terms.sum::<f64>())
}

#[qfunction]
#[derive(Clone, Copy, PartialEq)]
struct Site {
    id: i32,
    depth: f64,
}

#[qfunction]
fn deepest(x: Value<[f64; 3]>, sites: &[Site]) -> Value {
    let own = x.0.map(|depth| Site { id: depth as i32, depth });
    let mut best = &own[0];
    let first = best;
    for site in sites {
        if site.depth * x[1] > best.depth {
            best = site;
        }
    }
    let mut factor = if x[1] > 0.0 { &1.0 } else { &-2.0 };
    if x[2] > 1.0 {
        factor = &own[1].depth;
    }
    Value(best.depth * factor + f64::from(best == first) + f64::from(Some(own[2].id) != Some(0)))
}

#[qfunction]
fn chained(x: Value<[f64; 2]>) -> Value {
    let positive = |x: f64| (x > 0.0).then_some(x);
    let mut rest = x[0] * 3.0;
    while rest < 5.0
        && let Some(next) = positive(rest - 1.0)
    {
        rest = next;
    }
    if x[0] > 1.5 {
        Value(rest)
    } else if x[1] < 1.0
        && let Some(a) = positive(x[0])
        && let Some(b) = positive(a - x[1])
        && b < 2.0
    {
        Value(a * b)
    } else {
        Value(-rest)
    }
}

#[derive(Default)]
struct Provenance;

#[qfunction]
#[derive(Default)]
#[allow(dead_code, reason = "the function reads only the number")]
struct Alloy {
    name: String,
    grade: &'static str,
    notes: HashMap<String, f64>,
    #[qfunction(skip)]
    source: Provenance,
    density: f64,
}

#[qfunction]
fn weigh(u: Value, alloys: &[Alloy]) -> Value {
    Value(alloys[usize::from(u.0 > 0.0)].density * u.0)
}

fn alloys() -> Vec<Alloy> {
    [7.8, 2.7].map(|density| Alloy { name: "metal".into(), density, ..Alloy::default() }).into()
}

agree_with_plain_rust! {
    names_have_any_case: spelt::qfunction();
    a_shared_reference_is_assigned: deepest::qfunction(), [-1.0, 0.5, 0.25].map(|depth| Site { id: 1, depth }).to_vec();
    let_follows_and: chained::qfunction();
    unread_members_stay_on_the_host: weigh::qfunction(), alloys();
}

#[test]
fn a_pattern_a_constant_and_a_helper_have_the_names_of_mechanics() -> Outcome {
    assert_eq!(evaluate(&energy::qfunction()?, &[], &[2.0])?, [1.0]);
    Ok(())
}

#[test]
fn a_branch_chooses_between_constant_tables() -> Outcome {
    assert_eq!(evaluate(&heat_capacity::qfunction()?, &[], &[1.0, 2000.0])?, [6.0, 8006.0]);
    Ok(())
}
