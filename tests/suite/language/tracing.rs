//! What tracing records, and what it refuses when the function is built.

use quadrille::field::{Grad, Stored, Value};
use quadrille::ir::Op;
use quadrille::nalgebra::Vector3;
use quadrille::tensor::Sym;
use quadrille::{Backend, Pointwise, QFunction, Vector, qfunction};

use super::{apply, sample};
use crate::harness::{Outcome, assert_close, assert_refused};

#[qfunction]
struct Saturation {
    limit: f64,
    tolerance: f64,
}

#[qfunction]
fn saturate(u: Grad<2>, law: &Saturation) -> Grad<2> {
    let slope = u.norm();
    if slope < law.limit {
        return u;
    }
    let mut factor: f64 = 1.0;
    for _ in 0..50 {
        let residual = factor.exp() * factor - slope;
        if residual.abs() < law.tolerance {
            return Grad(u.0 / factor);
        }
        factor -= residual / (factor.exp() * (factor + 1.0));
    }
    panic!("no convergence")
}

#[test]
fn the_ir_keeps_the_shape_and_the_names_of_the_source() -> Outcome {
    insta::assert_snapshot!(saturate::qfunction()?.ir().ok_or("no IR")?.to_string());
    Ok(())
}

#[test]
fn what_is_known_leaves_no_trace() -> Outcome {
    #[qfunction]
    fn pick<const D: usize>(u: Grad<D>) -> Value {
        let (mut index, mut total) = (0, -0.0);
        while index < D {
            match index % 2 {
                0 if D > 1 => total += u[index],
                _ => {}
            }
            index += 1;
        }
        Value(total)
    }
    let function = pick::qfunction::<3>()?;
    let ir = function.ir().ok_or("no IR")?;
    assert_eq!((ir.body().statements.len(), ir.status()), (1, None), "{ir}");
    Ok(())
}

#[test]
fn an_index_that_cannot_be_out_of_range_is_not_checked() -> Outcome {
    #[qfunction]
    fn safe(u: Grad<3>, i: Stored<f64>) -> Value {
        let i = i.0 as usize;
        Value(u[i % 3] + u[i.min(2)] + u[usize::from(u.x > 0.0) + (i & 1)] + u[i % 6 / 2])
    }
    #[qfunction]
    fn unsafe_by_one(u: Grad<3>, i: Stored<f64>) -> Value {
        Value(u[i.0 as usize % 4])
    }
    assert!(safe::qfunction()?.ir().ok_or("no IR")?.status().is_none());
    assert!(unsafe_by_one::qfunction()?.ir().ok_or("no IR")?.status().is_some());
    Ok(())
}

#[test]
fn a_long_loop_is_recorded_once() -> Outcome {
    #[qfunction]
    fn relax(u: Value) -> Value {
        let mut x = u.0;
        for i in 0..1_000_000 {
            for j in 0..1_000_000 {
                x = 0.5 * x + f64::from(i - j);
            }
        }
        Value(x)
    }
    let function = relax::qfunction()?;
    let nodes = function.ir().ok_or("no IR")?.nodes();
    assert_eq!(nodes.iter().filter(|node| matches!(node.op, Op::Loop(_))).count(), 2);
    assert!(nodes.len() < 50);
    Ok(())
}

#[test]
fn mutual_recursion_is_refused_by_name() {
    #[qfunction]
    fn even(n: u32) -> bool {
        n == 0 || odd(n - 1)
    }
    #[qfunction]
    fn odd(n: u32) -> bool {
        if n == 0 {
            return false;
        }
        even(n - 1)
    }
    #[qfunction]
    fn parity(n: Stored<u32>) -> Stored<bool> {
        Stored(even(n.0))
    }
    assert_refused(parity::qfunction(), &["`even`", "calls itself", "write a loop"]);
}

#[test]
fn an_exhausted_budget_is_refused_by_name() {
    #[qfunction]
    fn spread(x: f64) -> f64 {
        let [[first, ..], ..]: [[f64; 2048]; 1] = [std::array::from_fn(|_| {
            let inner: [f64; 2048] = std::array::from_fn(|_| -x);
            inner[7]
        })];
        first
    }
    #[qfunction]
    fn huge(u: Value) -> Value {
        Value(spread(u.0))
    }
    assert_refused(huge::qfunction(), &["`spread`", "more than 4000000", "smaller arrays"]);
}

/// Each look-up is one value, but a choice among thousands.
#[test]
fn run_time_indices_count_towards_the_limits() -> Outcome {
    #[qfunction]
    fn shuffle(u: Value) -> Value {
        let table: [f64; 4096] = std::array::from_fn(|i| u.0 + i as f64);
        let shuffled = table.map(|entry| table[entry as usize]);
        Value(shuffled[7])
    }
    assert_refused(shuffle::qfunction(), &["`shuffle`", "more than 4000000"]);

    #[qfunction]
    fn chase(u: Value) -> Value {
        let table: [f64; 4096] = std::array::from_fn(|i| (i * i % 4096) as f64);
        let mut sum = 0.0;
        for i in 0..4096 {
            sum += table[(u.0 as usize + i) % 4096];
        }
        Value(sum)
    }
    let function = chase::qfunction()?;
    let nodes = function.ir().ok_or("no IR")?.nodes();
    assert!(nodes.iter().filter(|node| matches!(node.op, Op::Pick { .. })).count() < 40);
    Ok(())
}

#[test]
fn a_loop_with_no_way_out_is_refused() {
    #[qfunction]
    fn endless(u: Value) -> Value {
        let mut x = u.0;
        while 1 + 1 == 2 {
            x += 1.0;
        }
        Value(x)
    }
    assert_refused(endless::qfunction(), &["`endless`", "never ends"]);
}

#[qfunction]
struct Scales(Vec<f64>);

/// Finds a cube root by bisection, whose own derivative is zero almost everywhere.
#[qfunction(derivative = implicitly)]
fn cube_root(a: f64, steps: u32, scales: &Scales) -> f64 {
    assert!(a.abs() < 8.0, "out of range");
    let (mut low, mut high) = (-2.0_f64, 2.0);
    for _ in 0..steps {
        let middle = 0.5 * (low + high);
        if middle.powi(3) < a { low = middle } else { high = middle }
    }
    low * scales.0[0]
}

#[qfunction]
fn implicitly(a: f64, _: u32, _: &Scales, root: f64, da: f64, _: u32, _: &Scales) -> f64 {
    root / (3.0 * a) * da
}

#[qfunction]
fn root(a: Value, scales: &Scales) -> Value {
    Value(cube_root(a.0, 60, scales))
}

fn a_helper_supplies_its_own_derivative(backend: &Backend) -> Outcome {
    let (function, scales) = (root::qfunction()?, Scales(vec![2.0]));
    assert_close(&apply(backend, &function, &[&scales], &[3.375, -1.0])?, &[3.0, -2.0], 1e-14);
    assert_refused(apply(backend, &function, &[&scales], &[9.0]), &["`root`", "out of range"]);
    let tangents =
        apply(backend, &function.jacobian(&["a"])?, &[&scales], &[3.375, 1.0, -1.0, 3.0])?;
    assert_close(&tangents, &[8.0 / 27.0, 2.0], 1e-14);
    Ok(())
}

#[qfunction]
fn cube(a: Stored<Sym<3>>) -> Stored<Sym<3>> {
    Stored(Sym::from_matrix(&(a.0 * a.0 * a.0)))
}

#[qfunction]
fn cube_by_eigenvalues(a: Stored<Sym<3>>) -> Stored<Sym<3>> {
    let eigen = a.eigen();
    Stored(eigen.compose(&eigen.values.map(|value| value.powi(3))))
}

fn the_eigen_decomposition_has_the_right_derivative(backend: &Backend) -> Outcome {
    let derived = |function: QFunction| function.jacobian(&["a"]);
    let (direct, spectral) =
        (derived(cube::qfunction()?)?, derived(cube_by_eigenvalues::qfunction()?)?);
    let points = sample(&direct, 50);
    assert_close(
        &apply(backend, &spectral, &[], &points)?,
        &apply(backend, &direct, &[], &points)?,
        1e-13,
    );
    Ok(())
}

fn eigenvalues_stay_accurate_where_they_repeat(backend: &Backend) -> Outcome {
    #[qfunction]
    fn decompose(a: Stored<Sym<3>>) -> Stored<(Vector3<f64>, Sym<3>, Sym<3>)> {
        let eigen = a.eigen();
        Stored((eigen.values, eigen.compose(&eigen.values), Sym::gram(&eigen.vectors)))
    }
    let turn = quadrille::nalgebra::Rotation3::from_euler_angles(0.3, -1.1, 2.0).into_inner();
    let spectra = [
        [0.0; 3],
        [1.0; 3],
        [1.0, 1.0, 2.0],
        [1.0, 1.0 + 1e-9, 1.0 + 2e-9],
        [-1e150, 0.0, 1e150],
        [1e-160, 2e-160, 2e-160],
    ];
    let matrices = spectra.map(|values| Sym::from_diagonal(&values.into()).transform(&turn));
    let (a, mut out) =
        (Vector::from_points(backend, &matrices)?, Vector::zeros(backend, 15 * spectra.len())?);
    Pointwise::new(backend, &decompose::qfunction()?)?
        .apply(decompose::Vectors { a: &a, out: &mut out })?;
    let entries = |a: Sym<3>| a.to_matrix().as_slice().to_vec();
    for (i, (values, product, gram)) in
        out.to_points::<(Vector3<f64>, Sym<3>, Sym<3>)>()?.into_iter().enumerate()
    {
        assert_close(values.as_slice(), &spectra[i], 2e-15);
        assert_close(&entries(product), &entries(matrices[i]), 2e-15);
        assert_close(&entries(gram), &entries(Sym::identity()), 2e-15);
    }
    Ok(())
}

on_every_backend!(
    a_helper_supplies_its_own_derivative,
    the_eigen_decomposition_has_the_right_derivative,
    eigenvalues_stay_accurate_where_they_repeat,
);

#[test]
fn a_number_that_is_no_variant_cannot_be_read_back() {
    #[qfunction]
    #[derive(Debug, PartialEq)]
    enum Side {
        Left = 1,
    }
    assert_eq!(quadrille::field::unflatten::<Side>(&[1.0]).ok(), Some(vec![Side::Left]));
    assert_refused(
        quadrille::field::unflatten::<Side>(&[1.0, 0.0]),
        &["value 1", "Side", "no variant"],
    );
}
