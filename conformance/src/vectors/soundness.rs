//! Safe calls in awkward orders: forgotten guards, aliases, early drops, and panics on other threads.

use std::collections::HashSet;
use std::mem::forget;
use std::sync::Mutex;

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::field::Value;
use quadrille::{Backend, Cell, Norm, Operator, Pointwise, QFunction, Shared, Vector, qfunction};

use crate::harness::{Outcome, assert_close, assert_refused};

on_every_backend!(
    a_forgotten_view_leaves_its_vector_usable,
    a_write_only_view_never_shows_freed_values,
    a_forgotten_borrow_is_not_read_after_its_slice_has_gone,
    results_and_failures_outlive_all_that_made_them,
    inputs_may_be_one_vector_but_an_output_may_be_no_input,
    a_forgotten_guard_of_a_field_is_an_error,
);

#[qfunction]
fn weighted(u: Value, weight: Value) -> Value {
    assert!(weight.0 >= 0.0, "negative");
    Value(weight.0 * u.0)
}

fn a_forgotten_view_leaves_its_vector_usable(backend: &Backend) -> Outcome {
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

fn a_write_only_view_never_shows_freed_values(backend: &Backend) -> Outcome {
    for is_on_device in [false, true] {
        Vector::zeros(backend, 100)?.fill(7.0)?;
        let mut x = Vector::from_slice(backend, &[0.0; 100])?;
        if is_on_device { x.device_write().map(|_| ()) } else { x.write().map(|_| ()) }?;
        assert_eq!((x.norm(Norm::Max)?, x.to_vec()?), (0.0, vec![0.0; 100]));
    }
    Ok(())
}

fn a_forgotten_borrow_is_not_read_after_its_slice_has_gone(backend: &Backend) -> Outcome {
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

fn results_and_failures_outlive_all_that_made_them(backend: &Backend) -> Outcome {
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

fn inputs_may_be_one_vector_but_an_output_may_be_no_input(backend: &Backend) -> Outcome {
    let (operator, weight, ones) = weighted_mass(backend)?;
    assert_close(&[operator.applied(&*weight.read()?)?.dot(&ones)?], &[4.0], 1e-14);
    assert_refused(operator.apply(&ones, &mut *weight.write()?), &["written"]);
    assert_close(&[operator.applied(&ones)?.dot(&ones)?], &[2.0], 1e-14);
    Ok(())
}

fn a_forgotten_guard_of_a_field_is_an_error(backend: &Backend) -> Outcome {
    let (operator, weight, ones) = weighted_mass(backend)?;
    operator.applied(&ones)?;
    forget(weight.write()?);
    assert_refused(operator.applied(&ones), &["written"]);
    Ok(())
}

/// Enough points for `/cpu/self` to share a host closure among threads.
const MANY: usize = 1 << 17;

/// Applies a host closure to 0, 1, 2 and so on, on four threads.
fn on_threads(
    backend: &Backend,
    closure: impl Fn(f64) -> f64 + Send + Sync + 'static,
) -> quadrille::Result<Vector> {
    let function = QFunction::from_closure("host", ["x"], move |x: Value| Value(closure(x.0)))?;
    let x = Vector::from_fn(backend, MANY, |i| i as f64)?;
    let mut y = Vector::zeros(backend, MANY)?;
    Pointwise::new(backend, &function)?.apply_slices(&[&x], &[], &mut [&mut y])?;
    Ok(y)
}

/// Holds each thread at its first point until another thread has reached one too.
#[derive(Default)]
struct Meeting {
    arrived: Mutex<HashSet<std::thread::ThreadId>>,
    changed: std::sync::Condvar,
}

impl Meeting {
    /// Says whether this is the thread's first point.
    fn attend(&self) -> bool {
        let mut arrived = self.arrived.lock().unwrap();
        let is_first = arrived.insert(std::thread::current().id());
        if is_first {
            self.changed.notify_all();
            let patience = std::time::Duration::from_secs(60);
            let waited = self.changed.wait_timeout_while(arrived, patience, |all| all.len() < 2);
            assert!(!waited.unwrap().1.timed_out(), "no second thread came");
        }
        is_first
    }
}

#[test]
fn a_panic_on_a_worker_thread_is_an_error() -> Outcome {
    let backend = Backend::new("/cpu/self:threads=4")?;
    let caller = std::thread::current().id();
    let meeting = Meeting::default();
    let failed = on_threads(&backend, move |x| {
        assert!(!meeting.attend() || std::thread::current().id() == caller, "on a worker");
        x
    });
    assert_refused(failed, &["`host` failed at point", "on a worker"]);
    let no_text = |x| if x == 9e4 { std::panic::panic_any(x) } else { x };
    assert_refused(on_threads(&backend, no_text), &["point 90000", "it panicked"]);
    assert_eq!(on_threads(&backend, |x| -x)?.norm(Norm::Max)?, (MANY - 1) as f64);
    Ok(())
}

#[test]
fn a_host_closure_can_use_the_backend_that_runs_it() -> Outcome {
    let backend = Backend::new("/cpu/self:threads=2")?;
    // Long enough for its dot product to want both threads too.
    let mut ones = Vector::zeros(&backend, 16 * MANY)?;
    ones.fill(1.0)?;
    let meeting = Meeting::default();
    let y = on_threads(&backend, move |_| match meeting.attend() {
        true => ones.dot(&ones).unwrap(),
        false => 0.0,
    })?;
    assert_eq!(y.norm(Norm::One)?, (2 * 16 * MANY) as f64);
    Ok(())
}
