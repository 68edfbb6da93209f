//! `Sum`, `Max` and `Uniform` fields.

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::field::{Grad, Max, Position, RefValue, Stored, Sum, Uniform, Value};
use quadrille::gpu::Gpu;
use quadrille::{
    Backend, Cell, Factors, Operator, PointData, Shared, Tie, Vector, gallery, qfunction,
};

use crate::harness::{Outcome, assert_close, assert_refused, seeded, skip};

on_every_backend!(
    a_sum_is_an_integral_and_a_max_is_not_weighted,
    a_max_counts_its_own_points_and_no_others,
    an_element_that_reads_a_tie_counts_once,
    a_reduction_beside_a_residual_has_a_vector_of_its_own,
    the_gradient_of_an_energy_is_its_force,
    the_gradient_by_a_parameter_is_that_of_the_operator,
    a_reduction_stays_on_the_device,
);

/// The rectangle from (0, 0) to (3, 2), in a number of cells that fills no batch.
fn rectangle(backend: &Backend, cell: Cell, order: usize) -> Outcome<FunctionSpace> {
    let mesh = Mesh::cuboid(cell, &[7, 3], &[0.0, 0.0], &[3.0, 2.0])?;
    Ok(FunctionSpace::h1(backend, &mesh, order)?)
}

fn results(backend: &Backend, len: usize) -> Outcome<Shared<Vector>> {
    Ok(Shared::new(Vector::from_fn(backend, len, |_| 1e9)?))
}

#[qfunction]
fn survey(u: (Value, Grad<2>), area: &mut Sum, slopes: &mut Max<[f64; 2]>) -> Sum<[f64; 2]> {
    area.0 = 1.0;
    slopes.0 = [u.1.0.x, u.1.0.y];
    Sum([u.0.0, u.0.0 * u.0.0])
}

fn a_sum_is_an_integral_and_a_max_is_not_weighted(backend: &Backend) -> Outcome {
    for cell in [Cell::Quadrilateral, Cell::Triangle] {
        let space = rectangle(backend, cell, 2)?;
        let u = space.interpolate(|[x, y, _]| x - 2.0 * y)?;
        let operator = survey::on(&space)?;
        let mut y = operator.applied(&u)?;
        assert_close(&y.read()?, &[6.0, 1.0, -2.0, -3.0, 14.0], 1e-13);
        operator.apply_add(&u, &mut y)?;
        assert_close(&y.read()?, &[12.0, 2.0, -4.0, -6.0, 28.0], 1e-13);
        let boundary = survey::on(&space.on_boundary()?)?.applied(&u)?;
        assert_close(&boundary.read()?[..4], &[10.0, 1.0, -2.0, -5.0], 1e-13);
        // Scattered points have no weights.
        let probes = space.probe([[1.0, 1.0], [2.9, 0.2]])?.space()?;
        let found = survey::on(&probes)?.applied(&u)?;
        assert_close(&found.read()?, &[2.0, 1.0, -2.0, 1.5, 7.25], 1e-12);
    }
    Ok(())
}

#[qfunction]
fn greatest(x: Stored<f64>) -> Max {
    assert!(x.0 != 13.0, "unlucky");
    Max(x.0)
}

#[qfunction]
fn greatest_value(u: Value) -> Max {
    Max(u.0)
}

fn a_max_counts_its_own_points_and_no_others(backend: &Backend) -> Outcome {
    let space = rectangle(backend, Cell::Quadrilateral, 1)?;
    let data = PointData::zeros(backend, space.space(), 1)?;
    let operator = greatest::on(&space, &data)?;
    let with = |point: usize, value: f64| {
        let mut values = vec![-5.0; data.len()];
        values[point] = value;
        data.set(&values)?;
        operator.evaluate()?.to_vec()
    };
    for point in [0, 100, data.len() - 1] {
        assert_eq!(with(point, -2.0)?, [-2.0]);
        assert!(with(point, f64::NAN)?[0].is_nan());
        assert_refused(with(point, 13.0), &["unlucky"]);
        assert_eq!(with(point, f64::NEG_INFINITY)?, [-5.0]);
    }

    // The terms of a sum are reduced together, and an empty part adds nothing.
    let u = space.interpolate(|[x, _, _]| -1.0 - x)?;
    let [left, right] = ["xmin", "xmax"].map(|side| space.on_faces(side));
    let left = greatest_value::on(&left?)?;
    let right = greatest_value::on(&right?)?;
    let none = greatest_value::on(&space.space().subset(&[])?)?;
    assert_close(&right.applied(&u)?.read()?, &[-4.0], 1e-14);
    assert_eq!(none.applied(&u)?.to_vec()?, [f64::NEG_INFINITY]);
    let all = Operator::sum([&right, &none, &left, &left])?;
    assert_close(&all.applied(&u)?.read()?, &[-1.0], 1e-14);

    // It sees constrained entries as an apply does, and not what the vector holds there.
    let tied = space.space().with_ties(&[Tie::new(0, [(1, 1.0)])])?;
    let spike =
        Vector::from_fn(backend, space.len(), |entry| if entry == 0 { 99.0 } else { -1.0 })?;
    assert_close(&greatest_value::on(&tied)?.applied(&spike)?.read()?, &[-1.0], 1e-14);
    Ok(())
}

#[qfunction]
fn integral(u: Value) -> Sum {
    Sum(u.0)
}

/// So few elements read the tie that they are left out of the term, and run apart.
fn an_element_that_reads_a_tie_counts_once(backend: &Backend) -> Outcome {
    let space = FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Quadrilateral, 12)?, 1)?;
    let space = &space.space().with_ties(&[Tie::new(0, [(1, 1.0)])])?;
    let u = Vector::from_fn(backend, space.len(), |entry| if entry == 0 { 99.0 } else { 2.0 })?;
    assert_close(&integral::on(space)?.applied(&u)?.read()?, &[2.0], 1e-13);
    let total = results(backend, 1)?;
    Operator::new(backend, integral::Fields { u: space, out: &space.field(&total) })?
        .applied(&u)?;
    assert_close(&total.read()?.read()?, &[2.0], 1e-13);
    Ok(())
}

#[qfunction]
fn flux(u: Grad<2>, k: Uniform, speed: &mut Max, work: &mut Sum) -> Grad<2> {
    assert!(k.0 > 0.0, "k is not positive");
    speed.0 = -k.0 * u.0.norm();
    work.0 = k.0 * u.0.norm_squared();
    Grad(k.0 * u.0)
}

fn a_reduction_beside_a_residual_has_a_vector_of_its_own(backend: &Backend) -> Outcome {
    let space = &rectangle(backend, Cell::Quadrilateral, 2)?;
    let u = Shared::new(space.interpolate(|[x, y, _]| 3.0 * x + 4.0 * y)?);
    let [k, speed, work] = [(); 3].map(|()| results(backend, 1));
    let (k, speed, work) = (k?, speed?, work?);
    let fields = flux::Fields {
        u: space,
        k: &space.field(&k),
        speed: &space.field(&speed),
        work: &space.field(&work),
        out: space,
    };
    for factors in [Factors::Stored, Factors::Recomputed] {
        let operator = Operator::new(backend, fields)?.with_factors(factors);
        k.write()?.fill(-1.0)?;
        assert_refused(operator.applied(&*u.read()?).and_then(|y| y.check()), &["not positive"]);
        assert_refused(speed.read()?.check(), &["not positive"]);

        k.write()?.fill(2.0)?;
        let y = operator.applied(&*u.read()?)?;
        assert_close(&[y.dot(&*u.read()?)?], &[300.0], 1e-13);
        // A Jacobian has no passive outputs.
        operator.linearize(&u)?.applied(&y)?;
        assert_close(&speed.read()?.read()?, &[-10.0], 1e-13);
        assert_close(&work.read()?.read()?, &[300.0], 1e-13);
    }
    Ok(())
}

#[qfunction]
fn energy(u: Grad<2>, mu: &f64) -> Sum {
    Sum(0.25 * *mu * u.0.norm_squared().powi(2))
}

#[qfunction]
fn force(u: Grad<2>, mu: &f64) -> Grad<2> {
    Grad(*mu * u.0.norm_squared() * u.0)
}

fn the_gradient_of_an_energy_is_its_force(backend: &Backend) -> Outcome {
    let space =
        rectangle(backend, Cell::Quadrilateral, 2)?.with_prescribed(["xmin"], |[_, y, _]| y)?;
    let u = Shared::new(seeded(backend, space.len(), 1)?);
    let du = seeded(backend, space.len(), 2)?;
    let energy = energy::on(&space, &3.0)?;
    let found = energy.gradient()?;
    let expected = force::on(&space, &3.0)?;
    let forces = expected.applied(&*u.read()?)?;
    assert_close(&found.applied(&*u.read()?)?.read()?, &forces.read()?, 1e-13);
    let [found, expected] = [found, expected].map(|it| it.linearize(&u)?.applied(&du)?.to_vec());
    assert_close(&found?, &expected?, 1e-13);

    let mut free = du.to_vec()?;
    for &entry in space.fixed_entries() {
        free[entry] = 0.0;
    }
    let change = Vector::from_slice(backend, &free)?.dot(&forces)?;
    assert_close(&energy.linearize(&u)?.applied(&du)?.read()?, &[change], 1e-12);
    Ok(())
}

#[qfunction]
fn unweighted(u: RefValue, mu: &f64) -> RefValue {
    RefValue(*mu * u.0)
}

/// Each operator is linear in μ, so that v · ∂A(u)/∂μ is v · A(u) / μ.
fn the_gradient_by_a_parameter_is_that_of_the_operator(backend: &Backend) -> Outcome {
    let space = &rectangle(backend, Cell::Triangle, 2)?;
    let u = seeded(backend, space.len(), 1)?;
    let v = Shared::new(seeded(backend, space.len(), 2)?);
    for function in [force::qfunction()?, unweighted::qfunction()?] {
        let operator =
            Operator::bind(backend, &function, &[("u", space), ("mu", &4.0), ("out", space)])?;
        let expected = operator.applied(&u)?.dot(&*v.read()?)? / 4.0;
        let by_mu = Operator::bind(
            backend,
            &function.jacobian_transpose(&["mu"])?,
            &[("u", space), ("mu", &4.0), ("dout", &space.field(&v)), ("dmu", space)],
        )?;
        assert_close(&by_mu.applied(&u)?.read()?, &[expected], 1e-12);
    }
    Ok(())
}

fn a_reduction_stays_on_the_device(backend: &Backend) -> Outcome {
    let Ok(gpu) = Gpu::new(backend) else {
        skip(&"this backend has no memory of its own");
        return Ok(());
    };
    let space = rectangle(backend, Cell::Quadrilateral, 2)?;
    let u = seeded(backend, space.len(), 1)?;
    let operator = survey::on(&space)?;
    let mut y = operator.applied(&u)?;
    let before = gpu.statistics();
    operator.apply(&u, &mut y)?;
    let after = gpu.statistics();
    assert_eq!(after.downloaded_bytes, before.downloaded_bytes);
    assert_eq!(after.uploaded_bytes, before.uploaded_bytes);
    Ok(())
}

#[qfunction]
fn both_kinds(u: Value, _x: Position<2>, mu: &f64, kept: &mut Stored<f64>) -> Value {
    kept.0 = *mu;
    Value(*mu * u.0)
}

#[test]
fn what_has_no_meaning_is_refused() -> Outcome {
    let backend = &Backend::new("/cpu/self")?;
    let space = &rectangle(backend, Cell::Quadrilateral, 1)?;
    let u = Shared::new(space.zeros()?);
    let peak = greatest_value::on(space)?;
    assert_refused(peak.gradient(), &["`Max`", "greatest_value"]);
    assert_refused(peak.linearize(&u), &["`Max`"]);
    assert_refused(peak.scaled(-1.0), &["`Max`"]);
    assert_refused(gallery::mass::on(space)?.gradient(), &["`Sum`"]);
    assert_refused(flux::on(space), &["`speed`", "`out`", "space.field(&vector)"]);

    let into = |out: &dyn quadrille::Bind| {
        Operator::new(backend, greatest_value::Fields { u: space, out })
    };
    assert_refused(into(&space.field(&results(backend, 2)?)), &["field `out`", "2", "1"]);
    let data = &PointData::zeros(backend, space.space(), 1)?;
    assert_refused(into(data), &["`Max`", "bind it to a space"]);

    let k = &space.field(&results(backend, 1)?);
    let twice = &space.field(&results(backend, 1)?);
    let fields = flux::Fields { u: space, k, speed: twice, work: twice, out: space };
    assert_refused(Operator::new(backend, fields)?.applied(&*u.read()?), &["one of its own"]);

    let mixed = both_kinds::qfunction()?.jacobian_transpose(&["mu"])?;
    let data: [&dyn quadrille::Bind; 6] = [space, space, &1.0, data, &space.field(&u), space];
    assert_refused(Operator::new(backend, (&mixed, &data[..])), &["`dmu`", "one kind of output"]);
    Ok(())
}
