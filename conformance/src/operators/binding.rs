//! A QFunction's `on`, and `Operator::bind`. Each expected value is an integral over the unit square.

use quadrille::prelude::*;
use quadrille::{Bind, Error, Layout, Restriction};

use super::support::{laplace, mass};
use crate::harness::{Outcome, assert_close, assert_refused};
use crate::ranks::alone_and_on_ranks;

/// Quadratics on 4 × 4 squares. The cell `corner` and the two faces `foot` are too few for each of three ranks to
/// have one.
pub(super) fn square(backend: &Backend) -> Result<FunctionSpace> {
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 4)?.with_cell_group("corner", [0])?;
    let mesh = mesh.with_boundary_group("foot", |[x, y, _]| y < 1e-9 && x < 0.51)?;
    FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 2)
}

/// Asserts that u · A(u) is `expected`, for u = x.
#[track_caller]
fn assert_work(operator: &Operator, space: &FunctionSpace, expected: f64) -> Result<()> {
    let u = space.interpolate(|[x, _, _]| x)?;
    assert_close(&[operator.applied(&u)?.dot(&u)?], &[expected], 1e-13);
    Ok(())
}

pub fn on_binds_every_field_to_a_whole_space(backend: &Backend) -> Outcome {
    alone_and_on_ranks(backend, |backend| {
        let space = square(backend)?;
        assert_work(&mass::on(&space)?, &space, 1.0 / 3.0)?;
        let stiffness = laplace::on::<2>(&space)?;
        assert_eq!(stiffness.backend(), backend);
        assert_work(&stiffness, &space, 1.0)
    })
}

#[qfunction]
fn outflow(u: Value, x: Position<2>, n: Normal<2>) -> Value {
    Value(u.0 * (x.0[0] * n.0[0] - n.0[1]))
}

pub fn on_binds_faces_and_cells(backend: &Backend) -> Outcome {
    alone_and_on_ranks(backend, |backend| {
        let space = square(backend)?;
        assert_work(&outflow::on(&space.on_faces("foot")?)?, &space, 1.0 / 24.0)?;
        assert_work(&outflow::on(&space.on_boundary()?)?, &space, 1.0)?;
        assert_work(&laplace::on::<2>(&space.on_cells("corner")?)?, &space, 1.0 / 16.0)
    })
}

#[qfunction]
fn blend(a: &f64, u: Value, k: Stored<f64>, b: &f64, c: PerElement<f64>) -> Value {
    Value(u.0 * (*a + 10.0 * k.0 + 100.0 * *b + 1000.0 * c.0))
}

pub fn on_takes_parameters_and_data_in_order(backend: &Backend) -> Outcome {
    alone_and_on_ranks(backend, |backend| {
        let space = square(backend)?;
        let corner = space.on_cells("corner")?;
        let k = PointData::zeros(backend, &corner, 1)?;
        k.set(&vec![2.0; k.len()])?;
        let c = PointData::per_element(backend, &corner, &vec![4.0; corner.elements()])?;
        let b = Shared::new(3.0);
        let operator = blend::on(&corner, &1.0, &k, &b, &c)?;
        assert_work(&operator, &space, 4321.0 / 768.0)?;
        *b.write()? = 5.0;
        assert_work(&operator, &space, 4521.0 / 768.0)
    })
}

#[qfunction]
fn accumulate(u: Value, history: &mut State<[f64; 2]>) -> Value {
    history.0[0] += 1.0;
    history.0[1] += u.0;
    Value(history.0[0] * history.0[1])
}

pub fn on_advances_a_state(backend: &Backend) -> Outcome {
    alone_and_on_ranks(backend, |backend| {
        let space = square(backend)?;
        let history = PointState::of::<[f64; 2]>(backend, &space)?;
        let operator = accumulate::on(&space, &history)?;
        for step in [1.0, 2.0, 3.0] {
            assert_work(&operator, &space, step * step / 3.0)?;
            history.commit()?;
        }
        Ok(())
    })
}

pub fn on_needs_a_space_with_a_geometry(backend: &Backend) -> Outcome {
    let bare = Space::nodal(Restriction::new([0, 1, 1, 2], 2, Layout::scalar(3))?);
    let space = square(backend)?;
    let passive = space.field(&Shared::new(space.zeros()?));
    for data in [&bare as &dyn Bind, &passive] {
        assert!(matches!(mass::on(data), Err(Error::BadBinding { .. })));
        assert_refused(mass::on(data), &["has a geometry", "`Operator::new`"]);
    }
    let operator = Operator::new(backend, mass::Fields { u: &bare, out: &bare })?;
    let ones = Vector::from_slice(backend, &[1.0; 3])?;
    assert_eq!(operator.applied(&ones)?.to_vec()?, [1.0, 2.0, 1.0]);
    Ok(())
}

#[qfunction]
fn cube(u: Value, scale: &f64) -> Value {
    Value(*scale * u.0.powi(3))
}

pub fn bind_takes_its_data_by_name(backend: &Backend) -> Outcome {
    let tangent = cube::qfunction()?.jacobian(&["u"])?;
    alone_and_on_ranks(backend, |backend| {
        let space = square(backend)?;
        let state = space.field(&Shared::new(space.interpolate(|_| 2.0)?));
        let foot = space.on_faces("foot")?;
        let bind = |data: &[(&str, &dyn Bind)]| Operator::bind(backend, &tangent, data);

        let operator = bind(&[("dout", &space), ("scale", &0.5), ("du", &space), ("u", &state)])?;
        assert_work(&operator, &space, 2.0)?;
        let operator = bind(&[("u", &foot), ("du", &foot), ("dout", &foot), ("scale", &1.0)])?;
        assert_work(&operator, &space, 3.0 / 160.0)?;

        assert_refused(bind(&[("v", &space)]), &["called `v`", "`u`, `scale`, `du`, `dout`"]);
        assert_refused(bind(&[("u", &state)]), &["`scale` is not bound"]);
        assert_refused(bind(&[("u", &state), ("u", &space)]), &["`u` is bound twice"]);
        let swapped = bind(&[("u", &0.5), ("scale", &state), ("du", &space), ("dout", &space)]);
        assert!(matches!(swapped, Err(Error::BadBinding { .. })));
        Ok(())
    })
}
