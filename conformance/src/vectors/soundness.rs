//! Safe calls in awkward orders: forgotten guards, aliases and early drops.

use std::mem::forget;

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::field::Value;
use quadrille::{Backend, Cell, Norm, Operator, Pointwise, Shared, Vector, qfunction};

use crate::harness::{Outcome, assert_close, assert_refused};

#[qfunction]
fn weighted(u: Value, weight: Value) -> Value {
    assert!(weight.0 >= 0.0, "negative");
    Value(weight.0 * u.0)
}

pub fn a_forgotten_view_leaves_its_vector_usable(backend: &Backend) -> Outcome {
    #![allow(clippy::forget_non_drop, reason = "a guard may come to have a destructor")]
    let mut x = Vector::zeros(backend, 2)?;
    let mut view = x.write()?;
    view.fill(1.0);
    forget(view);
    x.scale(2.0)?;
    forget(x.read()?);
    forget(x.device_read()?);
    let mut view = x.read_write()?;
    view[1] = 3.0;
    forget(view);
    forget(x.device_read_write()?);
    x.scale(2.0)?;
    assert_eq!(x.to_vec()?, [4.0, 6.0]);
    Ok(())
}

pub fn a_write_only_view_never_shows_freed_values(backend: &Backend) -> Outcome {
    for is_on_device in [false, true] {
        Vector::zeros(backend, 100)?.fill(7.0)?;
        let mut x = Vector::from_slice(backend, &[0.0; 100])?;
        if is_on_device { x.device_write().map(|_| ()) } else { x.write().map(|_| ()) }?;
        assert_eq!((x.norm(Norm::Max)?, x.to_vec()?), (0.0, vec![0.0; 100]));
    }
    Ok(())
}

pub fn a_forgotten_borrow_is_not_read_after_its_slice_has_gone(backend: &Backend) -> Outcome {
    let mut values = vec![1.0; 100];
    let mut y = Vector::zeros(backend, 100)?;
    let x = Vector::borrowing(backend, &values)?;
    y.axpy(2.0, &x)?;
    forget(x);
    values.fill(f64::NAN);
    drop(values);
    assert_eq!(y.to_vec()?, [2.0; 100]);
    Ok(())
}

pub fn results_and_failures_outlive_all_that_made_them(backend: &Backend) -> Outcome {
    let squares = |value: f64| -> Outcome<Vector> {
        let backend = Backend::new(backend.resource())?;
        let x = Vector::from_slice(&backend, &[value; 1000])?;
        let mut out = Vector::zeros(&backend, x.len())?;
        let function = Pointwise::new(&backend, &weighted::qfunction()?)?;
        // A CPU reports a failure here too, and a GPU only later.
        let _ = function.apply(weighted::Vectors { u: &x, weight: &x, out: &mut out });
        Ok(out)
    };
    assert_eq!(squares(3.0)?.to_vec()?, [9.0; 1000]);
    assert_refused(squares(-3.0)?.to_vec(), &["negative"]);
    Ok(())
}

/// The mass matrix of the unit square, weighted by a field that starts as 2.
fn weighted_mass(backend: &Backend) -> Outcome<(Operator, Shared<Vector>, Vector)> {
    let u = &FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Quadrilateral, 2)?, 1)?;
    let weight = Shared::new(u.interpolate(|_| 2.0)?);
    let fields = weighted::Fields { u, weight: &u.field(&weight), out: u };
    Ok((Operator::new(backend, fields)?, weight, u.interpolate(|_| 1.0)?))
}

pub fn inputs_may_be_one_vector_but_an_output_may_be_no_input(backend: &Backend) -> Outcome {
    let (operator, weight, ones) = weighted_mass(backend)?;
    assert_close(&[operator.applied(&*weight.read()?)?.dot(&ones)?], &[4.0], 1e-14);
    assert_refused(operator.apply(&ones, &mut *weight.write()?), &["written"]);
    assert_close(&[operator.applied(&ones)?.dot(&ones)?], &[2.0], 1e-14);
    Ok(())
}

pub fn a_forgotten_guard_of_a_field_is_an_error(backend: &Backend) -> Outcome {
    let (operator, weight, ones) = weighted_mass(backend)?;
    operator.applied(&ones)?;
    forget(weight.write()?);
    assert_refused(operator.applied(&ones), &["written"]);
    Ok(())
}
