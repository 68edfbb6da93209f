//! The largest eigenvalue of a preconditioned operator.

use quadrille_core::Vector;

use crate::solve::LinearOperator;
use crate::{Error, Result};

const STEPS: usize = 10;

/// That of M A, from below, by the Lanczos matrix that a few steps of conjugate gradients give.
/// The three vectors are scratch.
pub(in crate::solve) fn largest_eigenvalue(
    a: &dyn LinearOperator,
    m: &dyn LinearOperator,
    [r, p, q]: [&mut Vector; 3],
) -> Result<f64> {
    r.fill_noise(0)?;
    m.apply(r, p)?;
    let first = r.dot(p)?;
    let mut rz = first;
    let mut carried = 0.0;
    // Each row's diagonal entry, and the square of the entry to its right.
    let mut rows = Vec::new();
    while rows.len() < STEPS && rz.abs() > 1e-24 * first {
        a.apply(p, q)?;
        let length = rz / p.dot(q)?;
        if !(rz > 0.0 && length > 0.0 && length.is_finite()) {
            return Err(Error::NotPositiveDefinite);
        }
        r.axpy(-length, q)?;
        m.apply(r, q)?;
        let growth = r.dot(q)? / rz;
        p.axpby(1.0, q, growth)?;
        rows.push((length.recip() + carried, growth / (length * length)));
        (rz, carried) = (growth * rz, growth / length);
    }
    if !rows.is_empty() {
        return Ok(largest_of_tridiagonal(&rows));
    }
    // Only a problem that is empty on every rank has no first step.
    r.fill(1.0)?;
    if r.dot(r)? == 0.0 { Ok(1.0) } else { Err(Error::NotPositiveDefinite) }
}

/// By bisection: a shift is above every eigenvalue when all pivots of T − shift are negative.
fn largest_of_tridiagonal(rows: &[(f64, f64)]) -> f64 {
    let is_above = |shift: f64| {
        let eliminate = |fill: f64, &(diagonal, square): &(f64, f64)| {
            let pivot = diagonal - shift - fill;
            (pivot < 0.0).then_some(square / pivot)
        };
        rows.iter().try_fold(0.0, eliminate).is_some()
    };
    let mut low = 0.0;
    let mut high = rows.iter().map(|row| row.0).sum::<f64>();
    for _ in 0..40 {
        let middle = (low + high) / 2.0;
        *(if is_above(middle) { &mut high } else { &mut low }) = middle;
    }
    high
}
