//! Vectors on the application's own slices.

use quadrille::{Backend, Result, Vector};

use crate::harness::{Outcome, assert_refused};

pub fn a_slice_is_the_host_copy(backend: &Backend) -> Outcome {
    let input = [1.0, 2.0, 3.0];
    let mut output = [10.0; 3];
    let x = Vector::borrowing(backend, &input)?;
    let place = output.as_ptr();
    Vector::with_slice(backend, &mut output, |y| {
        y.axpy(2.0, &x)?;
        assert_eq!((x.read()?.as_ptr(), y.read()?.as_ptr()), (input.as_ptr(), place));
        y.scale(0.5)
    })?;
    assert_eq!(output, [6.0, 7.0, 8.0]);
    Ok(Vector::with_slice(backend, &mut [], |y| y.fill(1.0))?)
}

pub fn a_vector_that_outlives_its_slice_takes_a_copy(backend: &Backend) -> Outcome {
    let mut values = vec![1.0, 2.0];
    let mut untouched = Vector::from_slice(backend, &[3.0, 4.0])?;
    Vector::with_slice(backend, &mut values, |y| {
        std::mem::swap(y, &mut untouched);
        Result::<()>::Ok(())
    })?;
    assert_eq!(values, [3.0, 4.0]);

    let mut viewed = Vector::from_slice(backend, &[5.0, 6.0])?;
    let escape = &mut viewed;
    let view = Vector::with_slice(backend, &mut values, |y| {
        std::mem::swap(y, escape);
        escape.read_write()
    })?;
    assert_eq!(values, [5.0, 6.0]);
    values.fill(f64::NAN);
    drop(values);
    assert_eq!((untouched.to_vec()?, view.to_vec()), (vec![1.0, 2.0], vec![3.0, 4.0]));

    let shrunk = Vector::with_slice(backend, &mut [0.0; 2], |y| {
        Vector::zeros(backend, 1).map(|one| *y = one)
    });
    assert_refused(shrunk, &["is 1", "slice has 2"]);
    Ok(())
}

pub fn borrowing_vectors_can_trade_places(backend: &Backend) -> Outcome {
    let mut first = [1.0, 2.0];
    let mut second = [3.0, 4.0];
    Vector::with_slice(backend, &mut first, |x| {
        Vector::with_slice(backend, &mut second, |y| {
            x.scale(10.0)?;
            std::mem::swap(x, y);
            y.scale(10.0)
        })
    })?;
    assert_eq!((first, second), ([3.0, 4.0], [100.0, 200.0]));
    Ok(())
}

pub fn a_panic_ends_the_borrow(backend: &Backend) -> Outcome {
    let mut values = vec![1.0, 2.0];
    let mut outside = Vector::zeros(backend, 2)?;
    let borrow = std::panic::AssertUnwindSafe(|| {
        Vector::with_slice(backend, &mut values, |y| -> Result<()> {
            std::mem::swap(y, &mut outside);
            std::panic::resume_unwind(Box::new(()))
        })
    });
    assert!(std::panic::catch_unwind(borrow).is_err());
    values.fill(f64::NAN);
    assert_eq!(outside.to_vec()?, [1.0, 2.0]);
    Ok(())
}
