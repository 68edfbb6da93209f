//! The fixed and tied entries of a problem, which solvers set once and then keep out of every residual.
//!
//! Their rows have other units than the rest, so in a norm they could hide all else.

use quadrille_core::field::{State, Stored};
use quadrille_core::{Norm, Operator, Pointwise, Vector, qfunction};

use crate::error::ensure_size;
use crate::{Error, FunctionSpace, Result};

pub(super) const RIGHT_HAND_SIDE: &str = "the length of the right-hand side";

pub(super) struct Fixed {
    /// 0 at a fixed or tied entry, and 1 at any other.
    is_free: Vector,
    take: Pointwise,
}

impl Fixed {
    pub(super) fn new(operator: &Operator) -> Result<Self> {
        let (backend, to) = (operator.backend(), operator.output_len());
        let what = "the length of the output of an operator to solve with";
        ensure_size(what, to, "its input has", operator.input_len())?;
        let is_square = match operator.has_identity_rows() {
            true => Ok(()),
            false => Err(quadrille_core::Error::Invalid {
                message: "the operator's input and output have different constraints, so it has no \
                          single solution; bind every active field to spaces with the same conditions"
                    .into(),
            }),
        };
        backend.communicator().map_or(is_square.clone(), |world| world.agree(is_square))?;
        let mut is_free = Vector::from_fn(backend, operator.input_len(), |_| 1.0)?;
        let mut flags = is_free.read_write()?;
        let entries = operator.fixed_entries().iter().copied().chain(operator.tied_entries());
        entries.for_each(|entry| flags[entry] = 0.0);
        Ok(Self { is_free, take: Pointwise::new(backend, &take::qfunction()?)? })
    }

    pub(super) fn ensure_len(&self, what: &str, x: &Vector) -> Result<()> {
        ensure_size(what, x.len(), "the operator's unknowns are", self.is_free.len())
    }

    /// r = weight · b − `operator`(u), in the rows that are free.
    pub(super) fn residual(
        &self,
        operator: &Operator,
        u: &Vector,
        b: Option<(f64, &Vector)>,
        r: &mut Vector,
    ) -> Result<()> {
        operator.apply(u, r)?;
        match b {
            Some((weight, b)) => {
                self.ensure_len(RIGHT_HAND_SIDE, b)?;
                r.axpby(weight, b, -1.0)?;
            }
            None => r.scale(-1.0)?,
        }
        self.clear(r)
    }

    /// Sets the fixed and tied entries to zero.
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
