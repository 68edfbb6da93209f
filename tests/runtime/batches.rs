//! Work that is held back, and replayed as a graph.

use quadrille::gpu::Gpu;
use quadrille::{Result, Vector};

use crate::harness::{Outcome, assert_refused};
use crate::launches::shift;
use crate::problem::{Problem, root, roots};
use crate::stand_in::{self, Vendor};
use crate::support::lacks_stand_in;

for_each_vendor!(
    a_batch_that_recurs_is_replayed,
    a_replayed_operator_zeroes_its_output,
    a_batch_keeps_its_order_with_other_work,
    a_failure_in_a_batch_is_never_a_wrong_answer,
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
    let (mut x, mut expected) = (Vector::zeros(gpu.backend(), 3)?, 0.0);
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

fn a_batch_keeps_its_order_with_other_work(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor, "gen:pool_bytes=0");
    let (backend, roots) = (gpu.backend(), roots(gpu.backend())?);
    let (mut x, mut y) = (Vector::zeros(backend, 2)?, Vector::zeros(backend, 2)?);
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
        let gpu = Gpu::new(&gpu.fork()?)?;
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
