//! Compares the first and second derivatives of generated laws with differences, and each backend's with
//! the IR's. `QUADRILLE_PROGRAMS=first..end`, when the test is built, chooses the seeds.

extern crate renamed as quadrille;

#[allow(dead_code, unused_macros, reason = "the conformance suite uses the rest")]
#[path = "../../suite/harness.rs"]
mod harness;
#[allow(dead_code, reason = "the runtime's tests use the rest")]
#[path = "../../stand_in/mod.rs"]
mod stand_in;

#[allow(unused, missing_docs, clippy::all)]
mod generated {
    use quadrille::field::Value;
    use quadrille::nalgebra::{self, Rotation3, Vector2, matrix, vector};
    use quadrille::tensor::{Sym, erf, erfc, find_root, ln_gamma, polar};
    use quadrille::{QFunction, qfunction};
    use quadrille_differential::*;

    include!(concat!(env!("OUT_DIR"), "/laws.rs"));
}

use quadrille::field::flatten;
use quadrille::{Backend, Pointwise, QFunction, Vector};

use generated::LAWS;
use harness::Outcome;

const PARAMETER: f64 = 1.3;

/// Values of `v`: at rest, within the steep switches, beyond them, where the square of an exponential
/// overflows, and where the exponential itself is about to.
const POINTS: [[f64; 2]; 8] = [
    [0.0, 0.0],
    [0.0, 0.3],
    [4e-4, -0.8],
    [-1e-3, 0.45],
    [0.05, 0.6],
    [0.354, -0.2],
    [0.4, 0.9],
    [0.7097, 0.25],
];

/// Runs `check` on every `stride`th law, and reports all that fail.
fn check_laws(stride: usize, check: impl Fn(&QFunction) -> Outcome + Sync) {
    let fault = |law: &&fn() -> quadrille::Result<QFunction>| {
        let law = law().expect("a law is in the language");
        check(&law).err().map(|fault| format!("{}: {fault}", law.name()))
    };
    let laws = Vec::from_iter(LAWS.iter().step_by(stride));
    let faults = quadrille_differential::on_every_core(&laws, |laws| {
        laws.iter().filter_map(fault).collect()
    });
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// The points, laid out as a field.
fn field() -> Vec<f64> {
    flatten(&[POINTS.map(|v| v[0]), POINTS.map(|v| v[1])])
}

#[test]
fn first_derivatives_agree_with_differences() {
    check_laws(1, |law| Ok(law.check_derivatives(&["v", "k"], &[&field()], &[&PARAMETER])?));
}

#[test]
fn second_derivatives_agree_with_differences() {
    let direction = [[0.6; POINTS.len()], [-0.8; POINTS.len()]].concat();
    check_laws(1, |law| {
        law.gradient(&["v"])?.check_derivatives(&["v", "k"], &[&field()], &[&PARAMETER])?;
        Ok(law.jacobian(&["v"])?.check_derivatives(
            &["v"],
            &[&field(), &direction],
            &[&PARAMETER],
        )?)
    });
}

/// The product of a law's Hessian with ones, at each point.
fn curvatures(backend: &Backend, law: &QFunction) -> Outcome<Vec<f64>> {
    let hessian = Pointwise::new(backend, &law.gradient(&["v"])?.jacobian(&["v"])?)?;
    let v = Vector::from_slice(backend, &field())?;
    let ones = Vector::from_fn(backend, v.len(), |_| 1.0)?;
    let mut product = Vector::zeros(backend, v.len())?;
    hessian.apply_slices(&[&v, &ones], &[&PARAMETER], &mut [&mut product])?;
    Ok(product.to_vec()?)
}

fn check_backend(resource: &str, stride: usize) {
    if harness::open(resource).is_none() {
        return;
    }
    check_laws(stride, |law| {
        let expected = curvatures(&Backend::new("/cpu/self/ref")?, law)?;
        let found = curvatures(&harness::open(resource).ok_or("it has opened once")?, law)?;
        let agree =
            found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 1e-9 * (1.0 + b.abs()));
        if agree { Ok(()) } else { Err(format!("it gives {found:?}, not {expected:?}").into()) }
    });
}

#[test]
fn cpu_self_agrees() {
    check_backend("/cpu/self", 1);
}

#[test]
fn cuda_agrees() {
    check_backend("/gpu/cuda/gen", 4);
}

#[test]
fn hip_agrees() {
    check_backend("/gpu/hip/gen", 4);
}
