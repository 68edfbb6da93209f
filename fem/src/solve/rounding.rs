//! How much of a residual is rounding error. It is measured, since a bound from |u| would hide an
//! unknown that is far smaller than the others.

use quadrille_core::Vector;

use super::{inner, spectrum};
use crate::Result;

/// A share of u that is enough to round the residual afresh, and too little for curvature to show.
const NUDGE: f64 = 1e-7;

/// The residual at a state, or `None` if a QFunction refuses it.
type Residual<'a> = &'a dyn Fn(&Vector) -> Result<Option<Vector>>;

/// The larger of what the arithmetic loses near `u`, and what the spacing of u's own numbers costs.
pub(super) fn error(u: &Vector, residual: Residual) -> Result<f64> {
    // The kink of a contact or a yield lies at most on one side, and would pass for rounding there.
    let mut sides = Vec::new();
    for nudge in [-NUDGE, NUDGE] {
        let scaled = |steps: f64| {
            let mut state = u.try_clone()?;
            state.scale(1.0 + steps * nudge).map(|()| state)
        };
        let second_difference = [(1.0, scaled(1.0)?), (-2.0, scaled(2.0)?), (1.0, scaled(3.0)?)];
        sides.extend(combination(&second_difference, residual)?);
    }
    let last_bits = |entry| 1.0 + 4.0 * f64::EPSILON * spectrum::noise(entry).signum();
    let mut jittered = Vector::from_fn(u.backend(), u.len(), last_bits)?;
    jittered.multiply(u)?;
    let spacing = combination(&[(0.25, jittered), (-0.25, u.try_clone()?)], residual)?;
    Ok(sides.into_iter().reduce(f64::min).unwrap_or(0.0).max(spacing.unwrap_or(0.0)))
}

/// The norm of a weighted sum of residuals, if all of them exist.
fn combination(terms: &[(f64, Vector)], residual: Residual) -> Result<Option<f64>> {
    let mut sum = Vector::zeros(terms[0].1.backend(), terms[0].1.len())?;
    for (weight, state) in terms {
        let Some(r) = residual(state)? else { return Ok(None) };
        sum.axpy(*weight, &r)?;
    }
    Ok(Some(inner::norm(&sum)?).filter(|norm| norm.is_finite()))
}
