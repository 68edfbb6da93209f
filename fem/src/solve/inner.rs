//! Every sum over the entries of vectors that a solver takes.
//!
//! All else that solvers do is local to an entry or belongs to an operator, so this is the one place
//! that must know whether a vector is spread over processes.

use quadrille_core::field::{State, Stored, Sum, Uniform};
use quadrille_core::{Backend, Norm, Pointwise, Vector, qfunction};

use crate::Result;

pub(super) fn dot(x: &Vector, y: &Vector) -> Result<f64> {
    Ok(x.dot(y)?)
}

pub(super) fn norm(x: &Vector) -> Result<f64> {
    Ok(x.norm(Norm::Two)?)
}

/// Sums that stay on the device, each in a vector of one entry.
pub(super) struct DeviceSums {
    product: Pointwise,
    descend: Pointwise,
    measured_descend: Pointwise,
}

impl DeviceSums {
    pub(super) fn new(backend: &Backend) -> Result<Self> {
        Ok(Self {
            product: Pointwise::new(backend, &product::qfunction()?)?,
            descend: Pointwise::new(backend, &descend::qfunction()?)?,
            measured_descend: Pointwise::new(backend, &measured_descend::qfunction()?)?,
        })
    }

    /// sum = x · y
    pub(super) fn dot(&self, x: &Vector, y: &Vector, sum: &mut Vector) -> Result<()> {
        Ok(self.product.apply(product::Vectors { x, y, out: sum })?)
    }

    /// r −= q times the [`step_length`] of `top` and `bottom`, and then squares = r · r if it is given.
    pub(super) fn descend(
        &self,
        [top, bottom]: [&Vector; 2],
        q: &Vector,
        r: &mut Vector,
        squares: Option<&mut Vector>,
    ) -> Result<()> {
        Ok(match squares {
            Some(out) => {
                self.measured_descend.apply(measured_descend::Vectors { top, bottom, q, r, out })
            }
            None => self.descend.apply(descend::Vectors { top, bottom, q, r }),
        }?)
    }
}

#[qfunction]
fn product(x: Stored<f64>, y: Stored<f64>) -> Sum<f64> {
    Sum(x.0 * y.0)
}

#[qfunction]
fn descend(top: Uniform<f64>, bottom: Uniform<f64>, q: Stored<f64>, r: &mut State<f64>) {
    r.0 -= step_length(top.0, bottom.0) * q.0;
}

#[qfunction]
fn measured_descend(
    top: Uniform<f64>,
    bottom: Uniform<f64>,
    q: Stored<f64>,
    r: &mut State<f64>,
) -> Sum<f64> {
    descend(top, bottom, q, r);
    Sum(r.0 * r.0)
}

/// The ratio of two numbers that are positive in a sound iteration. It is 0 once the residual has
/// vanished, and otherwise a wrong sign gives NaN, which the host sees at its next look.
#[qfunction]
pub(super) fn step_length(top: f64, bottom: f64) -> f64 {
    if bottom == 0.0 {
        0.0
    } else if top < 0.0 || bottom < 0.0 {
        f64::NAN
    } else {
        top / bottom
    }
}
