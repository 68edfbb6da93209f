//! Functions applied alone, to vectors of points.

use quadrille::field::{Grad, Max, State, Stored, Sum, Uniform, Value, VectorGrad};
use quadrille::gpu::Gpu;
use quadrille::nalgebra::{Matrix2x3, Vector2};
use quadrille::tensor::{Complex, Sym};
use quadrille::{Backend, Pointwise, QFunction, Shared, Vector, qfunction};

use super::apply;
use crate::harness::{Outcome, assert_refused};

#[qfunction]
struct Law {
    factor: f64,
    table: Vec<f64>,
}

#[qfunction]
fn scale(u: Value, law: &Law) -> Value {
    Value(law.factor * u.0 + law.table.iter().sum::<f64>())
}

pub fn parameters_change_with_no_recompile(backend: &Backend) -> Outcome {
    let pointwise = Pointwise::new(backend, &scale::qfunction()?)?;
    let law = Shared::new(Law { factor: 2.0, table: vec![1.0; 1000] });
    let (u, mut out) = (Vector::from_slice(backend, &[1.0, 2.0])?, Vector::zeros(backend, 2)?);
    let mut run = || {
        pointwise
            .apply(scale::Vectors { u: &u, law: &law, out: &mut out })
            .and_then(|()| out.to_vec())
    };
    let counters = || Gpu::new(backend).ok().map(|gpu| gpu.statistics());
    assert_eq!(run()?, [1002.0, 1004.0]);

    let before = counters();
    law.write()?.factor = 3.0;
    assert_eq!(run()?, [1003.0, 1006.0]);
    if let (Some(before), Some(after)) = (&before, counters()) {
        assert!(after.uploaded_bytes - before.uploaded_bytes < 100, "the table was sent again");
    }

    law.write()?.table[999] = 2.0;
    assert_eq!(run()?, [1004.0, 1007.0]);
    law.write()?.table.clear();
    assert_eq!(run()?, [3.0, 6.0]);
    if let (Some(before), Some(after)) = (before, counters()) {
        assert_eq!(after.compilations + after.cache_hits, before.compilations + before.cache_hits);
    }
    Ok(())
}

#[qfunction]
fn advance(
    step: Uniform,
    velocity: Stored<Vector2<f64>>,
    place: &mut State<Vector2<f64>>,
    fastest: &mut Max,
) -> Sum<[f64; 2]> {
    place.0 += step.0 * velocity.0;
    fastest.0 = velocity.norm();
    Sum([1.0, place.x])
}

pub fn a_function_updates_in_place_and_reduces(backend: &Backend) -> Outcome {
    let pointwise = Pointwise::new(backend, &advance::qfunction()?)?;
    for points in [0, 1, 1001] {
        let velocities =
            Vec::from_iter((0..points).map(|i| Vector2::new(3.0, -4.0) * f64::from(i)));
        let (step, velocity) =
            (Vector::from_slice(backend, &[0.5])?, Vector::from_points(backend, &velocities)?);
        let mut place = velocity.try_clone()?;
        let (mut fastest, mut out) =
            (Vector::zeros(backend, 1)?, Vector::from_slice(backend, &[7.0; 2])?);
        pointwise.apply(advance::Vectors {
            step: &step,
            velocity: &velocity,
            place: &mut place,
            fastest: &mut fastest,
            out: &mut out,
        })?;
        let count = f64::from(points);
        assert_eq!(
            place.to_points::<Vector2<f64>>()?,
            Vec::from_iter(velocities.iter().map(|v| 1.5 * v))
        );
        assert_eq!(out.to_vec()?, [count, 4.5 * count * (count - 1.0) / 2.0]);
        assert_eq!(
            fastest.to_vec()?,
            [if points == 0 { f64::NEG_INFINITY } else { 5.0 * (count - 1.0) }]
        );
    }
    Ok(())
}

type Unpacked = (Matrix2x3<f64>, Vector2<Complex<f64>>, [f64; 3]);

#[qfunction]
fn unpack(u: VectorGrad<2, 3>, z: Grad<2, Complex<f64>>, s: Stored<Sym<3>>) -> Stored<Unpacked> {
    Stored((u.0, z.0, [s[(2, 1)], s[(0, 2)], s[(1, 0)]]))
}

pub fn gradients_go_direction_by_direction_and_tensors_in_voigt_order(
    backend: &Backend,
) -> Outcome {
    let point = Vec::from_iter((0..16).map(f64::from));
    let expected = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 14, 15].map(f64::from);
    assert_eq!(apply(backend, &unpack::qfunction()?, &[], &point)?, expected);
    Ok(())
}

pub fn wrong_vectors_are_refused(backend: &Backend) -> Outcome {
    let (law, u) = (Law { factor: 1.0, table: Vec::new() }, Vector::zeros(backend, 3)?);
    let mut out = Vector::zeros(backend, 4)?;
    let mut run = |function: QFunction, u| {
        Pointwise::new(backend, &function)?.apply(scale::Vectors { u, law: &law, out: &mut out })
    };
    assert_refused(run(scale::qfunction()?, &u), &["field `out`", "is 4", "3 points"]);
    assert_refused(run(advance::qfunction()?, &u), &["applies `advance`", "`scale`"]);
    let foreign = Vector::zeros(&Backend::new("/cpu/self/ref")?, 4)?;
    assert_refused(run(scale::qfunction()?, &foreign), &["field `u`", "another backend"]);
    let mistyped = apply(backend, &scale::qfunction()?, &[&[1.0; 3]], &[1.0]);
    assert_refused(mistyped, &["parameter `law`", "another type"]);
    assert_refused(u.to_points::<[f64; 2]>(), &["is 3", "[f64; 2]"]);
    Ok(())
}

pub fn a_host_closure_runs_on_the_cpu_alone(backend: &Backend) -> Outcome {
    let digits =
        |u: Value, base: Stored<u8>| Value(format!("{}", u.0).len() as f64 * f64::from(base.0));
    let function = QFunction::from_closure("digits", ["u", "base"], digits)?;
    let result = apply(backend, &function, &[], &[1.25, 2.0, 100.0, 3.0]);
    match backend.device().memory() {
        Some(_) if result.is_err() || Gpu::new(backend).is_ok() => {
            assert_refused(result, &["`digits`", "closure"])
        }
        _ => assert_eq!(result?, [8.0, 9.0]),
    }
    assert_refused(QFunction::from_closure("digits", ["u", "out"], digits), &["`out`", "rename"]);
    Ok(())
}
