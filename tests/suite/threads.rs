//! Host closures on the CPU backend's threads.

use std::collections::HashSet;
use std::sync::Mutex;

use quadrille::field::Value;
use quadrille::{Backend, Norm, Pointwise, QFunction, Vector};

use crate::harness::{Outcome, assert_refused};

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
