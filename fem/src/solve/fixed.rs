//! The fixed entries of a problem, which solvers set once and then keep out of every residual.
//!
//! Their rows have other units than the rest, so in a norm they could hide all else.

use quadrille_core::field::{State, Stored};
use quadrille_core::{Norm, Operator, Pointwise, Vector, qfunction};

use crate::{Error, FunctionSpace, Result};

pub(super) struct Fixed {
    /// 0 at a fixed entry, and 1 at any other.
    is_free: Vector,
    take: Pointwise,
}

impl Fixed {
    pub(super) fn new(operator: &Operator) -> Result<Self> {
        let backend = operator.backend();
        let mut is_free = Vector::from_fn(backend, operator.input_len(), |_| 1.0)?;
        let mut flags = is_free.read_write()?;
        operator.fixed_entries().iter().for_each(|&entry| flags[entry] = 0.0);
        Ok(Self { is_free, take: Pointwise::new(backend, &take::qfunction()?)? })
    }

    /// Sets the fixed entries to zero.
    pub(super) fn clear(&self, x: &mut Vector) -> Result<()> {
        Ok(x.multiply(&self.is_free)?)
    }

    /// Gives the fixed entries of `u` the values that `operator` prescribes, which must be those of
    /// `space` if that has any.
    pub(super) fn impose(
        &self,
        operator: &Operator,
        space: Option<&FunctionSpace>,
        u: &mut Vector,
        scratch: &mut Vector,
    ) -> Result<()> {
        // A fixed row of the operator is the entry less its value.
        self.clear(u)?;
        operator.apply(u, scratch)?;
        self.take.apply(take::Vectors { is_free: &self.is_free, rows: scratch, u })?;
        let Some(values) = space.and_then(FunctionSpace::prescribed) else { return Ok(()) };
        scratch.axpy(1.0, &*values.read()?)?;
        let mut differences = Vector::zeros(u.backend(), u.len())?;
        let (is_free, u) = (&self.is_free, &mut differences);
        self.take.apply(take::Vectors { is_free, rows: scratch, u })?;
        if differences.norm(Norm::Max)? > 0.0 {
            return Err(Error::invalid(
                "the operator does not have the space's prescribed values; build it on the space \
                 that `with_prescribed` returned",
            ));
        }
        Ok(())
    }
}

#[qfunction]
fn take(is_free: Stored<f64>, rows: Stored<f64>, u: &mut State<f64>) {
    if is_free.0 == 0.0 {
        u.0 -= rows.0;
    }
}
