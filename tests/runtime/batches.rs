//! Work that is held back, and replayed as a graph.

use quadrille::{Result, Vector};

use crate::harness::{Outcome, assert_refused};
use crate::launches::shift;
use crate::problem::{Problem, root, roots};
use crate::stand_in::{self, Vendor};
use crate::support::lacks_stand_in;

for_each_vendor!(
    a_batch_that_recurs_is_replayed,
    a_replayed_operator_zeroes_its_output,
    applies_and_additions_alternate_on_a_small_output,
    threads_and_batches_share_an_operator_that_zeroes_its_output,
    conjugate_gradients_replay_their_iterations,
    a_batch_keeps_its_order_with_other_work,
    a_failure_in_a_batch_is_never_a_wrong_answer,
    wrapped_memory_goes_back_with_its_work_on_the_stream,
);

/// x = 2 x + step, in three launches.
fn advance(x: &mut Vector, ones: &Vector, step: f64) -> Result<()> {
    ones.backend().batch(|| {
        x.scale(4.0)?;
        ones.backend().batch(|| x.scale(0.5))?;
        x.axpy(step, ones)
    })
}

fn a_batch_that_recurs_is_replayed(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let ones = Vector::from_slice(gpu.backend(), &[1.0; 3])?;
    let mut x = Vector::zeros(gpu.backend(), 3)?;
    let mut expected = 0.0;
    for step in [[1.0; 10], [3.0; 10], [1.0; 10]].concat() {
        advance(&mut x, &ones, step)?;
        expected = 2.0 * expected + step;
    }
    assert_eq!(x.to_vec()?, [expected; 3]);
    // The first batch is cut short by an upload, and each kind then runs three times before it has a graph.
    let counts = gpu.statistics();
    assert_eq!(
        (counts.launches, counts.replays),
        (90, if vendor == Vendor::Cuda { 23 } else { 0 })
    );
    Ok(())
}

fn a_replayed_operator_zeroes_its_output(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let Problem { space, x, mut y, .. } = Problem::new(gpu.backend())?;
    let laplace = quadrille::gallery::laplace::Fields::<2> { u: &space, out: &space };
    let operator = quadrille::Operator::new(gpu.backend(), laplace)?;
    for _ in 0..8 {
        gpu.backend().batch(|| operator.apply(&x, &mut y).and_then(|()| y.scale(3.0)))?;
        assert!((x.dot(&y)? - 3.0).abs() < 1e-13);
    }
    assert_eq!(gpu.statistics().replays > 0, vendor == Vendor::Cuda);
    Ok(())
}

/// The kernel that zeroes its own output must leave its counts ready for either kind of launch.
fn applies_and_additions_alternate_on_a_small_output(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor, "gen:tiling=lines");
    let Problem { operator, x, mut y, .. } = Problem::new(gpu.backend())?;
    for additions in [0, 0, 2, 1, 0] {
        operator.apply(&x, &mut y)?;
        for _ in 0..additions {
            operator.apply_add(&x, &mut y)?;
        }
        assert!((x.dot(&y)? - 20.0 * f64::from(1 + additions)).abs() < 1e-11);
    }
    Ok(())
}

/// They share its counts too, whether a launch is held, replayed or refused at a point.
fn threads_and_batches_share_an_operator_that_zeroes_its_output(vendor: Vendor) -> Outcome {
    for variant in ["gen:tiling=lines", "gen:tiling=lines,zero_ahead=true"] {
        let gpu = gpu!(vendor, variant);
        let Problem { operator, material, x, y, .. } = &Problem::new(gpu.backend())?;
        let table = std::mem::take(&mut material.write()?.table);
        assert_refused(operator.applied(x).and_then(|y| y.check()), &["`diffuse` failed"]);
        material.write()?.table = table;
        let work = || -> Result<()> {
            let mut y = y.try_clone()?;
            for _ in 0..12 {
                gpu.backend().batch(|| {
                    operator.apply(x, &mut y)?;
                    operator.apply(x, &mut y)?;
                    operator.apply_add(x, &mut y)
                })?;
                assert!((x.dot(&y)? - 40.0).abs() < 1e-11);
            }
            Ok(())
        };
        let outcomes = std::thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(work)).map(|it| it.join().unwrap())
        });
        outcomes.into_iter().collect::<Result<()>>()?;
        work()?;
    }
    Ok(())
}

fn conjugate_gradients_replay_their_iterations(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let Problem { space, x, mut y, .. } = Problem::new(gpu.backend())?;
    let mass = quadrille::gallery::mass::Fields { u: &space, out: &space };
    let mass = quadrille::Operator::new(gpu.backend(), mass)?;
    let mut found = space.zeros()?;
    mass.apply(&x, &mut y)?;
    quadrille::fem::solve::Krylov::cg().iterate(&mass, None, &y, &mut found, 40)?;
    found.axpy(-1.0, &x)?;
    assert!(found.norm(quadrille::Norm::Max)? < 1e-9);
    assert_eq!(gpu.statistics().replays > 20, vendor == Vendor::Cuda);
    Ok(())
}

fn a_batch_keeps_its_order_with_other_work(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor, "gen:pool_bytes=0");
    let backend = gpu.backend();
    let roots = roots(gpu.backend())?;
    let mut x = Vector::zeros(backend, 2)?;
    let mut y = Vector::zeros(backend, 2)?;
    for _ in 0..6 {
        backend.batch(|| {
            x.fill(2.0)?;
            y.fill(1.0)?;
            shift(&gpu, None, &x, &mut y)?;
            y.axpy(1.0, &x.try_clone()?)?;
            std::thread::scope(|scope| scope.spawn(|| y.scale(2.0)).join().unwrap())?;
            y.axpy(-1.0, &x)?;
            roots.apply(root::Vectors { x: &y, out: &mut x })?;
            assert_eq!(x.to_vec()?, [3.0; 2]);
            y.scale(-1.0)?;
            roots.apply(root::Vectors { x: &y, out: &mut x })
        })?;
        assert_refused(x.check(), &["negative"]);
    }
    Ok(())
}

fn a_failure_in_a_batch_is_never_a_wrong_answer(vendor: Vendor) -> Outcome {
    if lacks_stand_in(vendor) {
        return Ok(());
    }
    let gpu = gpu!(vendor);
    crate::faults::for_each_call(|call| {
        let gpu = gpu.fork()?;
        let ones = Vector::from_slice(gpu.backend(), &[1.0])?;
        let mut x = Vector::zeros(gpu.backend(), 1)?;
        advance(&mut x, &ones, 1.0)?;
        let (outcome, failed) =
            stand_in::failing(call, || (0..5).try_for_each(|_| advance(&mut x, &ones, 1.0)));
        match outcome {
            Ok(()) => assert_eq!(x.to_vec()?, [63.0], "{failed:?}"),
            Err(_) => assert!(x.to_vec().is_err() && failed.is_some(), "{failed:?}"),
        }
        Ok(failed)
    })?;
    Ok(())
}

fn wrapped_memory_goes_back_with_its_work_on_the_stream(vendor: Vendor) -> Outcome {
    let owner = gpu!(vendor);
    let mut memory = owner.upload(&[1.0])?;
    // SAFETY: the stream is the owner's, which is dropped later.
    let guest = unsafe { owner.on_stream(owner.stream())? };
    guest.backend().batch(|| {
        // SAFETY: the owner rests while the vector lives, and then reads on the same stream.
        unsafe { guest.wrap(memory.as_mut_ptr(), 1)? }.scale(10.0)?;
        assert_eq!(memory.to_vec()?, [10.0]);
        Ok(())
    })
}
