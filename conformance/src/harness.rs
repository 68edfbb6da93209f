//! What every behaviour uses.

use quadrille::{Backend, Vector};

/// What a behaviour returns, so that it can use `?` on any error.
pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// A vector of reproducible values between -1 and 1.
pub fn seeded(backend: &Backend, len: usize, seed: u64) -> Outcome<Vector> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Ok(Vector::from_fn(backend, len, |_| 2.0 * rng.f64() - 1.0)?)
}

/// Asserts that two arrays agree to `tolerance`, relative to the greatest expected entry.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len(), "the lengths differ");
    let bound = tolerance * expected.iter().fold(0.0_f64, |scale, value| scale.max(value.abs()));
    for (index, (a, b)) in found.iter().zip(expected).enumerate() {
        assert!((a - b).abs() <= bound, "entry {index} is {a:e}, not {b:e}");
    }
}

/// Asserts that a call failed with a message that holds each of `words`.
#[track_caller]
pub fn assert_refused<T, E: std::fmt::Display>(result: Result<T, E>, words: &[&str]) {
    let Err(error) = result else { panic!("it was accepted; expected an error with {words:?}") };
    let message = error.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}
