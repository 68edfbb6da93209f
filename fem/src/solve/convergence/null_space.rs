//! Solving with an operator that takes some declared fields to zero.
//!
//! With those modes as the columns of Z, and C = M Z for the mass matrix M, the problem becomes
//! A x + C λ = b and Cᵀ x = 0. So x has no mean motion whatever the mesh, and the multiplier λ spreads any
//! small imbalance of the load evenly. Scaled so that Cᵀ Z = I, both steps are projections.

use std::sync::Arc;

use quadrille_core::{Backend, Norm, UnknownField, Vector};

use super::{Components, Scales, Tolerance};
use crate::solve::LinearOperator;
use crate::{Error, Result};

/// The share of a load that may be out of balance. Quadrature and interpolation leave some.
const IMBALANCE: f64 = 0.01;

/// The energy of a null mode, at most, beside that of noise of its size.
const NO_ENERGY: f64 = 1e-13;

pub(in crate::solve) struct NullSpace {
    /// The columns of Z and of C.
    modes: Vec<[Vector; 2]>,
}

impl NullSpace {
    /// The one that some fields declare, if any does. Collective.
    pub fn new<'a>(
        fields: impl Iterator<Item = &'a UnknownField>,
        backend: &Backend,
        len: usize,
    ) -> Result<Option<Self>> {
        let mut space = Self { modes: Vec::new() };
        for field in fields {
            let Some(declared) = &field.null_modes else { continue };
            let embedded = |own: &Vector| -> Result<Vector> {
                let mut whole = Vector::zeros(backend, len)?;
                whole.read_write()?[field.range.clone()].copy_from_slice(&own.read()?);
                Ok(whole)
            };
            for [mode, dual] in (declared.make)()? {
                let mut mode = embedded(&mode)?;
                let mut dual = embedded(&dual)?;
                space.remove(&mut mode)?;
                space.balance(&mut dual)?;
                let length = mode.dot(&dual)?.sqrt();
                mode.scale(length.recip())?;
                dual.scale(length.recip())?;
                space.modes.push([mode, dual]);
            }
        }
        Ok((!space.modes.is_empty()).then_some(space))
    }

    /// x −= Z Cᵀ x
    pub fn remove(&self, x: &mut Vector) -> Result<()> {
        for [mode, dual] in &self.modes {
            x.axpy(-dual.dot(x)?, mode)?;
        }
        Ok(())
    }

    /// r −= C Zᵀ r
    pub fn balance(&self, r: &mut Vector) -> Result<()> {
        for [mode, dual] in &self.modes {
            r.axpy(-mode.dot(r)?, dual)?;
        }
        Ok(())
    }

    /// The same for a load, which may be nearly all imbalance. What the first round leaves of that is then
    /// not small beside the rest.
    pub fn balance_load(&self, b: &mut Vector) -> Result<()> {
        self.balance(b)?;
        self.balance(b)
    }

    /// The operator whose results are balanced.
    pub fn operator<'a>(&'a self, a: &'a dyn LinearOperator) -> impl LinearOperator {
        Projected { inner: Some(a), project: |y: &mut Vector| self.balance(y) }
    }

    /// The preconditioner whose results have no part in the null space.
    pub fn preconditioner<'a>(&'a self, m: Option<&'a dyn LinearOperator>) -> impl LinearOperator {
        Projected { inner: m, project: |y: &mut Vector| self.remove(y) }
    }
}

/// Refuses a linear operator that gives a declared mode some energy. The answer would be held away from it.
pub(in crate::solve) fn ensure_null(components: &Components, a: &dyn LinearOperator) -> Result<()> {
    let Some(null_space) = &components.null_space else { return Ok(()) };
    let mut noise = components.zeros()?;
    let mut image = components.zeros()?;
    for [mode, _] in &null_space.modes {
        components.fill_with_noise(&mut noise)?;
        noise.multiply(mode)?;
        a.apply(&noise, &mut image)?;
        image.multiply(mode)?;
        let terms = image.norm(Norm::One)?;
        a.apply(mode, &mut image)?;
        if mode.dot(&image)?.abs() > NO_ENERGY * terms {
            return Err(Error::bad_space(
                "the operator resists a field of the declared null space, as a mass term or a spring does, so \
                 the problem has a single solution; leave out `with_null_space`",
            ));
        }
    }
    Ok(())
}

/// Refuses an `x` for which a declared null space would have to take up a fair share of the load `b`.
pub(in crate::solve) fn ensure_balanced(
    components: &Arc<Components>,
    a: &dyn LinearOperator,
    b: &Vector,
    x: &Vector,
    tolerance: Tolerance,
) -> Result<()> {
    let Some(null_space) = &components.null_space else { return Ok(()) };
    let mut r = components.zeros()?;
    let mut terms = components.zeros()?;
    let mut scales = Scales::new(components)?;
    scales.probe(a, b, [&mut r, &mut terms])?;
    scales.weigh(x, b)?;
    a.apply(x, &mut r)?;
    r.axpby(1.0, b, -1.0)?;
    for [mode, dual] in &null_space.modes {
        terms.copy_from(b)?;
        terms.multiply(mode)?;
        let imbalance = mode.dot(&r)?.abs();
        let share = imbalance / terms.norm(Norm::One)?;
        // A load that has no part in this field leaves only rounding on both sides of that ratio.
        if share > IMBALANCE && imbalance * scales.norm(dual)? > tolerance.correction().max(1e-8) {
            return Err(Error::no_solution(format!(
                "the problem has no solution: {:.0}% of the load pushes along the declared null space, as a \
                 net force, moment or inflow does; balance the loads, or hold the field somewhere and leave \
                 out `with_null_space`",
                100.0 * share.min(1.0)
            )));
        }
    }
    Ok(())
}

struct Projected<'a, F> {
    inner: Option<&'a dyn LinearOperator>,
    project: F,
}

impl<F: Fn(&mut Vector) -> Result<()>> LinearOperator for Projected<'_, F> {
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        match self.inner {
            Some(inner) => inner.apply(x, y)?,
            None => y.copy_from(x)?,
        }
        (self.project)(y)
    }

    fn revision(&self) -> usize {
        self.inner.map_or(0, LinearOperator::revision)
    }
}
