//! Runs across ranks, here as threads: they must give what one rank gives.

mod faults;
mod geometry;
mod output;
mod reductions;
mod solvers;
mod spaces;
mod waiting;

use quadrille::fem::{self, FunctionSpace, Mesh};
use quadrille::field::{Grad, Value};
use quadrille::gpu::Gpu;
use quadrille::{
    Backend, Cell, Communicator, Error, Halo, Norm, Operator, Shared, gallery, qfunction,
};

use crate::harness::{Outcome, assert_close, assert_refused, skip};
use crate::spaces::scrambled_box;

on_every_backend!(an_operator_spans_ranks, only_shared_values_leave_a_device);

type Numbers = fem::Result<Vec<f64>>;

/// Checks that `program` gives the same numbers on every rank of each count as on one rank alone.
fn assert_alike(
    resource: &str,
    counts: &[usize],
    program: impl Fn(&Backend) -> Numbers + Sync,
) -> Outcome {
    let expected = program(&Backend::new(resource)?)?;
    for &ranks in counts {
        let run = |world: &Communicator| program(&Backend::new(resource)?.across(world)?);
        for found in Communicator::run_on_threads(ranks, run) {
            for (found, expected) in found?.iter().zip(&expected) {
                assert_close(&[*found], &[*expected], 1e-9);
            }
        }
    }
    Ok(())
}

fn wave([x, y, z]: [f64; 3]) -> [f64; 3] {
    [(2.0 * x + y).sin() + z, (x - 3.0 * z).cos() * y, 1.0 + x * y * z]
}

#[qfunction]
fn diffuse(u: (Value, Grad<2>), k: Value) -> (Value, Grad<2>) {
    (Value(u.0.0 * u.0.0), Grad(k.0 * u.1.0))
}

/// Prescribed values, a passive field that changes, a face term, a Jacobian, its diagonal and an integral.
fn an_operator_spans_ranks(backend: &Backend) -> Outcome {
    let mesh = scrambled_box(Cell::Quadrilateral, 3)?;
    assert_alike(backend.resource(), &[3], |backend| {
        let space = FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 2)?;
        let space = &space.with_prescribed(["xmin"], |x| wave(x)[1])?;
        let [u, k] = [0, 2].map(|part| space.interpolate(|x| wave(x)[part]).map(Shared::new));
        let u = u?;
        let k = k?;
        let top = &space.on_faces("ymax")?;
        let cells =
            Operator::new(backend, diffuse::Fields { u: space, k: &space.field(&k), out: space })?;
        let operator = Operator::sum(&[
            cells,
            Operator::new(backend, gallery::mass::Fields { u: top, out: top })?,
        ])?;
        let jacobian = operator.linearize(&u)?;
        let x = space.interpolate(|x| wave(x)[1])?;
        let mut numbers = vec![space.total_len() as f64, x.dot(&operator.applied(&*u.read()?)?)?];
        k.write()?.scale(3.0)?;
        let mut y = x.try_clone()?;
        jacobian.apply_add(&x, &mut y)?;
        numbers.extend([y.norm(Norm::Two)?, y.norm(Norm::Max)?, x.dot(&jacobian.diagonal()?)?]);
        let integral =
            gallery::mass::Fields { u: &space.field(&k), out: &space.space().constants(1)? };
        numbers.extend(Operator::new(backend, integral)?.evaluate()?.to_vec()?);
        Ok(numbers)
    })
}

fn only_shared_values_leave_a_device(backend: &Backend) -> Outcome {
    if Gpu::new(backend).is_err() {
        skip(&"this backend has no memory of its own");
        return Ok(());
    }
    for outcome in Communicator::run_on_threads(3, |world| {
        let backend = &Backend::new(backend.resource())?.across(world)?;
        let mesh = Mesh::unit_box(Cell::Quadrilateral, 6)?.distributed(backend, 0)?;
        let space = &FunctionSpace::h1(backend, &mesh, 2)?;
        let mass = Operator::new(backend, gallery::mass::Fields { u: space, out: space })?;
        let x = space.interpolate(|_| 1.0)?;
        let gpu = Gpu::new(backend)?;
        let mut y = mass.applied(&x)?;
        let before = gpu.statistics();
        mass.apply(&x, &mut y)?;
        let after = gpu.statistics();
        let neighbours = space.halo().into_iter().flat_map(Halo::neighbours);
        let bytes = 8 * neighbours.map(|(_, nodes)| nodes).sum::<usize>();
        assert!(bytes > 0);
        assert_eq!(after.downloaded_bytes - before.downloaded_bytes, bytes);
        assert_eq!(after.uploaded_bytes - before.uploaded_bytes, bytes);
        assert_close(&[x.dot(&y)?], &[1.0], 1e-13);
        Ok::<_, fem::Error>(())
    }) {
        outcome?;
    }
    Ok(())
}

#[test]
fn a_halo_joins_an_applications_global_numbers() -> Outcome {
    // Each rank has three nodes of a ring of eight.
    let outcomes = Communicator::run_on_threads(4, |world| {
        let shared = [0, 2].map(|node| (node, (2 * world.rank() + node) as u128 % 8));
        let halo = Halo::new(world, 3, &shared)?;
        assert_refused(Halo::new(world, 2, &shared), &["local node 2"]);
        Ok::<_, Error>((
            halo.total(),
            halo.owned().len(),
            halo.spread(&halo.sum(&[1.0; 3], 1)?, 1)?,
        ))
    });
    for (outcome, owned) in outcomes.into_iter().zip([3, 2, 2, 1]) {
        assert_eq!(outcome?, (8, owned, vec![2.0, 1.0, 2.0]));
    }
    Ok(())
}
