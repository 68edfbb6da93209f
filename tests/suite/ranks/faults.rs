//! One rank's fault is an error on all, and none hangs.

use quadrille::fem::output::Checkpoint;
use quadrille::fem::solve::{Chebyshev, LinearOperator, Multigrid, Newton};
use quadrille::fem::{self, FunctionSpace, Mesh};
use quadrille::field::{Max, State, Stored, Sum, Value};
use quadrille::{
    Backend, Cell, Communicator, Error, Norm, Operator, PointState, Pointwise, Shared, Vector,
    gallery, qfunction,
};

use crate::harness::{Outcome, assert_close, assert_refused};

on_every_backend!(
    a_fault_between_applies_reaches_all,
    a_spoilt_input_leaves_the_ranks_in_step,
    a_sum_of_a_spoilt_vector_fails_on_every_rank
);

#[test]
fn an_error_on_one_rank_reaches_all() {
    for waits in [true, false] {
        let outcomes = Communicator::run_on_threads(5, |world| match world.rank() {
            3 => Err(Error::Invalid { message: "the disk is full".into() }),
            _ if waits => world.sum(&mut [1.0]),
            _ => Ok(()),
        });
        for (rank, outcome) in outcomes.into_iter().enumerate() {
            assert_refused(
                outcome,
                &["the disk is full", if rank == 3 { "" } else { "on rank 3" }],
            );
        }
    }
    let skips =
        |world: &Communicator| if world.rank() == 1 { Ok(()) } else { world.sum(&mut [1.0]) };
    for outcome in Communicator::run_on_threads(3, skips) {
        assert_refused(outcome, &["out of step"]);
    }
}

#[qfunction]
fn root(u: Value) -> Value {
    assert!(u.0 >= 0.0, "u is negative");
    Value(u.0.sqrt())
}

/// The other ranks have messages under way to the one that stops.
fn a_fault_between_applies_reaches_all(backend: &Backend) -> Outcome {
    type Fault = fn(&Backend, &mut Vector) -> fem::Result<()>;
    let faults: [(Fault, _); 3] = [
        (|_, _| Mesh::read("absent.msh").map(drop), "absent.msh"),
        (|backend, _| Ok(Vector::zeros(backend, 1 << 50).map(drop)?), "memory"),
        (|_, u| Ok(u.fill(-9.0)?), "u is negative"),
    ];
    for (fault, cause) in faults {
        let outcomes = Communicator::run_on_threads(3, |world| {
            let backend = &Backend::new(backend.resource())?.across(world)?;
            let mesh = Mesh::unit_box(Cell::Line, 9)?.distributed(backend, 0)?;
            let space = &FunctionSpace::h1(backend, &mesh, 1)?;
            let operator = Operator::new(backend, root::Fields { u: space, out: space })?;
            let mut u = operator.applied(&space.interpolate(|_| 1.0)?)?;
            u.fill(1.0)?;
            if world.rank() == 2 {
                fault(backend, &mut u)?;
            }
            Ok::<_, fem::Error>(operator.applied(&u)?.norm(Norm::Two)?)
        });
        for (rank, outcome) in outcomes.into_iter().enumerate() {
            assert_refused(outcome, &[cause, if rank == 2 { "" } else { "on rank 2" }]);
        }
    }
    Ok(())
}

/// Quadratic elements on this rank's share of the unit interval.
fn interval(resource: &str, world: &Communicator, cells: usize) -> fem::Result<FunctionSpace> {
    let backend = &Backend::new(resource)?.across(world)?;
    FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Line, cells)?.distributed(backend, 0)?, 2)
}

/// The output of a failed apply is the next one's active input, a passive one, and a preconditioner's.
fn a_spoilt_input_leaves_the_ranks_in_step(backend: &Backend) -> Outcome {
    for outcome in Communicator::run_on_threads(3, |world| {
        let space = &interval(backend.resource(), world, 9)?;
        let backend = space.backend();
        let y = Shared::new(space.zeros()?);
        let first = Operator::new(backend, root::Fields { u: space, out: space })?;
        let active = Operator::new(backend, gallery::mass::Fields { u: space, out: space })?;
        let passive =
            Operator::new(backend, gallery::mass::Fields { u: &space.field(&y), out: space })?;
        let multigrid = Multigrid::new(&active, space)?;
        let ones = space.interpolate(|_| 1.0)?;
        let mut z = space.zeros()?;
        let mut attempt = |u: &Vector| -> fem::Result<[fem::Result<f64>; 3]> {
            first.apply(u, &mut *y.write()?)?;
            multigrid.apply(&active.applied(&*y.read()?)?, &mut z)?;
            let mut w = ones.try_clone()?;
            w.axpy(1.0, &passive.evaluate()?)?;
            let value = space.probe([[0.5]])?.values(&z).map(|values| values[0]);
            Ok([space.l2_error(&z, |_| 1.0), value, w.dot(&ones).map_err(Into::into)])
        };
        let before: fem::Result<Vec<_>> = attempt(&ones)?.into_iter().collect();
        for end in [0.0, 1.0] {
            let bad = space.interpolate(|[x, ..]| if x == end { -9.0 } else { 1.0 })?;
            for sum in attempt(&bad)? {
                assert_refused(sum, &["u is negative"]);
            }
        }
        let after = attempt(&ones)?.into_iter().collect::<fem::Result<Vec<_>>>()?;
        assert_close(&after, &before?, 1e-13);
        // The 19 ones, and the squares of Simpson's weights on 9 cells.
        assert_close(&after[2..], &[19.0 + (4.0 + 8.0 / 9.0 + 2.0 / 36.0) / 81.0], 1e-13);
        Ok::<_, fem::Error>(())
    }) {
        outcome?;
    }
    Ok(())
}

#[qfunction]
fn counted_root(u: Value, count: &mut State<f64>) -> Value {
    count.0 += 1.0;
    root(u)
}

#[test]
fn a_failed_point_stops_commits_integrals_and_output_on_every_rank() -> Outcome {
    for outcome in Communicator::run_on_threads(3, |world| {
        let u = &interval("/cpu/self/ref", world, 6)?;
        let backend = u.backend();
        let total = &u.space().constants(1)?;
        let count = &PointState::zeros(backend, u.space(), 1)?;
        let bad = u.interpolate(|[x, ..]| 0.9 - x)?;
        let words = ["u is negative", "on rank"];
        let operator = Operator::new(backend, counted_root::Fields { u, count, out: u })?;
        operator.applied(&bad)?;
        assert_refused(count.commit(), &words);
        assert_refused(u.project(count.trial(), 0), &words);
        assert_refused(Checkpoint::new(u.mesh()).set_points("count", count.trial()), &words);
        let integral = Operator::new(backend, root::Fields { u, out: total })?;
        assert_refused(integral.applied(&bad)?.to_vec(), &words);
        assert_refused(u.mesh().clone().with_group("pin", Cell::Point, &[0]), &["rank"]);

        operator.applied(&u.zeros()?)?;
        count.commit()?;
        assert_eq!(count.committed().to_vec()?, [1.0; 8]);
        Ok::<_, fem::Error>(())
    }) {
        outcome?;
    }
    Ok(())
}

/// Of eight triangles on eight ranks, some have no node that a lower rank lacks.
#[test]
fn a_rank_that_owns_no_entry_reports_its_failed_point() -> Outcome {
    let mesh = Mesh::unit_box(Cell::Triangle, 2)?;
    let lengths = Communicator::run_on_threads(8, |world| {
        let backend = &Backend::new("/cpu/self/ref")?.across(world)?;
        let space = &FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 1)?;
        let sign = Shared::new(1.0);
        let ones = space.interpolate(|_| 1.0)?;
        let operator =
            Operator::new(backend, signed_root::Fields { u: space, sign: &sign, out: space })?;
        let extent = Pointwise::new(backend, &extent::qfunction()?)?;
        let greatest = &mut Vector::zeros(backend, 1)?;
        let out = &mut Vector::zeros(backend, 1)?;
        *sign.write()? = if space.is_empty() { -1.0 } else { 1.0 };
        let mut x = operator.applied(&ones)?;
        x.scale(2.0)?;
        assert_refused(extent.apply(extent::Vectors { x: &x, greatest, out }), &["u is negative"]);
        assert_refused(x.norm(Norm::Max), &["u is negative"]);
        x.fill(3.0)?;
        assert_eq!(x.norm(Norm::Max)?, 3.0);
        Ok::<_, fem::Error>(space.len())
    });
    assert!(lengths.into_iter().collect::<fem::Result<Vec<_>>>()?.contains(&0));
    Ok(())
}

#[qfunction]
fn signed_root(u: Value, sign: &f64) -> Value {
    root(Value(*sign * u.0))
}

#[qfunction]
fn extent(x: Stored<f64>, greatest: &mut Max<f64>) -> Sum<f64> {
    greatest.0 = x.0;
    Sum(x.0)
}

fn a_sum_of_a_spoilt_vector_fails_on_every_rank(backend: &Backend) -> Outcome {
    for outcome in Communicator::run_on_threads(3, |world| {
        let space = &interval(backend.resource(), world, 9)?;
        let backend = space.backend();
        let operator = Operator::new(backend, root::Fields { u: space, out: space })?;
        let bad = space.interpolate(|[x, ..]| 0.99 - x)?;
        let mut y = space.zeros()?;
        operator.apply(&bad, &mut y)?;
        let greatest = &mut Vector::zeros(backend, 1)?;
        let out = &mut Vector::zeros(backend, 1)?;
        let extent = Pointwise::new(backend, &extent::qfunction()?)?;
        let outcomes = [
            extent.apply(extent::Vectors { x: &y, greatest, out }),
            greatest.check(),
            out.check(),
            bad.dot(&y).map(drop),
            world.agree(y.norm(Norm::Two).map(drop)),
            world.agree(y.check()),
        ];
        let messages = outcomes.map(|outcome| outcome.unwrap_err().to_string());
        assert!(messages.iter().all(|message| *message == messages[0]), "{messages:?}");
        assert!(messages[0].contains(" on rank ") && messages[0].contains("u is negative"));
        let ones = space.interpolate(|_| 1.0)?;
        assert_close(&[operator.applied(&ones)?.dot(&ones)?], &[1.0], 1e-13);
        Ok::<_, fem::Error>(())
    }) {
        outcome?;
    }
    Ok(())
}

/// Whichever rank fails, its neighbours wait for it in the second apply while it waits for their verdicts.
#[test]
fn a_rank_that_skips_an_apply_to_agree_hangs_none() {
    for cell in 0..7 {
        let outcomes = Communicator::run_on_threads(7, |world| {
            let space = &interval("/cpu/self/ref", world, 7)?;
            let [root, mass] = [
                Operator::new(space.backend(), root::Fields { u: space, out: space })?,
                Operator::new(space.backend(), gallery::mass::Fields { u: space, out: space })?,
            ];
            let middle = (f64::from(cell) + 0.5) / 7.0;
            let bad = space.interpolate(|[x, ..]| (x - middle).abs() - 0.05)?;
            let y = root.applied(&bad)?;
            world.agree(y.check().and_then(|()| mass.applied(&y)).map(drop))?;
            Ok::<_, fem::Error>(())
        });
        for outcome in outcomes {
            assert_refused(outcome, &["out of step"]);
        }
    }
}

#[test]
fn a_jacobian_that_fails_on_one_rank_cuts_the_load_on_all() -> Outcome {
    for outcome in Communicator::run_on_threads(4, |world| {
        for order in [1, 2] {
            let space = &interval("/cpu/self/ref", world, 12)?.with_order(order)?;
            let backend = space.backend();
            let b = &space.interpolate(|_| 1.0)?;
            let residual = Operator::new(backend, gallery::mass::Fields { u: space, out: space })?;
            let state = Shared::new(space.zeros()?);
            let u = Shared::new(space.zeros()?);
            let jacobian = Operator::new(backend, root::Fields { u: space, out: space })?;
            let newton = Newton::new(&residual, space, &u)?.jacobian(jacobian.linearize(&state)?);
            // At 1/4 it is the residual's own Jacobian. The first attempt finds one end negative.
            let mut is_first = true;
            let steps = newton.right_hand_side(b).ramp(1, |_| {
                let end = if std::mem::take(&mut is_first) { -9.0 } else { 0.25 };
                *state.write()? = space.interpolate(|[x, ..]| if x == 1.0 { end } else { 0.25 })?;
                Ok(())
            })?;
            assert_eq!(Vec::from_iter(steps.iter().map(|step| step.load)), [0.5, 1.0]);
        }
        Ok::<_, fem::Error>(())
    }) {
        outcome?;
    }
    Ok(())
}

#[test]
fn a_rank_with_no_cells_hears_that_an_operator_is_not_definite() -> Outcome {
    for outcome in Communicator::run_on_threads(3, |world| {
        let space = &interval("/cpu/self/ref", world, 2)?;
        let state = Shared::new(space.zeros()?);
        state.write()?.fill(f64::NAN)?;
        let operator = Operator::new(space.backend(), square::Fields { u: space, out: space })?;
        let smoother = Chebyshev::new(&operator.linearize(&state)?, 2);
        assert!(matches!(smoother, Err(fem::Error::NotPositiveDefinite)), "{smoother:?}");
        Ok::<_, fem::Error>(())
    }) {
        outcome?;
    }
    Ok(())
}

#[qfunction]
fn square(u: Value) -> Value {
    Value(u.0 * u.0)
}

#[test]
fn a_panic_on_one_rank_stops_the_others() {
    let told = std::sync::Mutex::new(Vec::new());
    let program = |world: &Communicator| {
        assert_ne!(world.rank(), 1, "as the test intends");
        world.sum(&mut [1.0]).inspect_err(|error| told.lock().unwrap().push(error.to_string()))
    };
    assert!(std::panic::catch_unwind(|| Communicator::run_on_threads(3, program)).is_err());
    assert_eq!(*told.lock().unwrap(), ["on rank 1: it panicked"; 2]);
}

#[test]
fn a_sum_is_not_mistaken_for_a_greatest_value() {
    let mixed = |world: &Communicator| {
        if world.rank() == 1 { world.max(&mut [1.0]) } else { world.sum(&mut [1.0]) }
    };
    for outcome in Communicator::run_on_threads(2, mixed) {
        assert_refused(outcome, &["out of step"]);
    }
}
