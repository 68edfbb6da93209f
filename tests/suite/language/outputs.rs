//! A function returns a struct of named outputs.

use quadrille::field::{Grad, Stored, Value};
use quadrille::nalgebra::Vector2;
use quadrille::{Backend, Pointwise, Vector, qfunction};

use super::agree_with_plain_rust;
use crate::harness::{Outcome, assert_refused};

#[qfunction]
struct Residual {
    v: (Value, Grad<2>),
    q: Value,
}

/// Its literal names the members in another order than the struct.
#[qfunction]
fn coupled(u: Grad<2>, p: Value, peak: &mut Stored<f64>) -> Residual {
    peak.0 = u.max();
    Residual { q: Value(u.x - u.y), v: (Value(2.0 * p.0), Grad(p.0 * u.0)) }
}

#[qfunction]
struct Invariants {
    u: Vector2<f64>,
    size: f64,
}

/// These two return a plain struct, and so are only helpers.
#[qfunction]
fn invariants(u: Grad<2>) -> Invariants {
    Invariants { u: u.0, size: u.norm() }
}

#[qfunction]
fn doubled(gradient: Grad<2>) -> Invariants {
    Invariants { u: 2.0 * gradient.0, size: invariants(gradient).size }
}

#[qfunction(outputs(v, q))]
fn delegating(u: Grad<2>) -> Result<Residual, ()> {
    let Invariants { u, size } = doubled(u);
    Ok(coupled(Grad(u), Value(size), &mut Stored(0.0)))
}

#[qfunction(outputs(v))]
fn incomplete(u: Grad<2>) -> Residual {
    coupled(u, Value(1.0), &mut Stored(0.0))
}

fn each_member_is_bound_by_its_name(backend: &Backend) -> Outcome {
    let u = &Vector::from_slice(backend, &[1.0, 4.0])?;
    let p = &Vector::from_slice(backend, &[3.0])?;
    let v = &mut Vector::zeros(backend, 3)?;
    let q = &mut Vector::zeros(backend, 1)?;
    let peak = &mut Vector::zeros(backend, 1)?;
    Pointwise::new(backend, &coupled::qfunction()?)?.apply(coupled::Vectors {
        u,
        p,
        peak,
        v,
        q,
    })?;
    assert_eq!(v.to_vec()?, [6.0, 3.0, 12.0]);
    assert_eq!([q.to_vec()?, peak.to_vec()?], [[-3.0], [4.0]]);

    let pointwise = Pointwise::new(backend, &incomplete::qfunction()?)?;
    assert_refused(pointwise.apply(incomplete::Vectors { u, v }), &["output `q`", "outputs(..)"]);
    Ok(())
}

on_every_backend!(each_member_is_bound_by_its_name);

agree_with_plain_rust! {
    an_option_lists_the_members: delegating::qfunction();
}
