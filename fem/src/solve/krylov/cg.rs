//! Conjugate gradients, with no scalar on the host.

use quadrille_core::field::{State, Stored, Sum, Uniform};
use quadrille_core::{Backend, Pointwise, Vector, qfunction};

use super::System;
use super::pass::{Next, Pass};
use crate::Result;
use crate::solve::LinearOperator;

/// The kernels, and the inner products, each in a vector of one entry.
pub(super) struct Cg {
    product: Pointwise,
    descend: Pointwise,
    measured_descend: Pointwise,
    advance: Pointwise,
    rz: Vector,
    next_rz: Vector,
    pq: Vector,
}

impl Cg {
    pub(super) fn new(backend: &Backend) -> Result<Self> {
        Ok(Self {
            product: Pointwise::new(backend, &product::qfunction()?)?,
            descend: Pointwise::new(backend, &descend::qfunction()?)?,
            measured_descend: Pointwise::new(backend, &measured_descend::qfunction()?)?,
            advance: Pointwise::new(backend, &advance::qfunction()?)?,
            rz: Vector::zeros(backend, 1)?,
            next_rz: Vector::zeros(backend, 1)?,
            pq: Vector::zeros(backend, 1)?,
        })
    }

    pub(super) fn backend(&self) -> &Backend {
        self.rz.backend()
    }

    /// `vectors` are the residual r, the direction p, and q, which holds A p and then the preconditioned
    /// residual z.
    pub(super) fn run(
        &mut self,
        system: System,
        vectors: &mut [Vector; 3],
        x: &mut Vector,
        pass: &mut Pass,
    ) -> Result<()> {
        let unit = pass.unit();
        let [r, p, _] = vectors;
        if unit != 1.0 {
            r.scale(unit.recip())?;
        }
        match system.m {
            Some(m) => m.apply(r, p)?,
            None => p.copy_from(r)?,
        }
        self.product.apply(product::Vectors { x: r, y: p, out: &mut self.rz })?;
        loop {
            let stride = pass.stride();
            for _ in 1..stride {
                // An iteration that the host does not look at can be replayed as a whole.
                system.b.backend().batch(|| {
                    self.descend(system, vectors)?;
                    self.advance(system, vectors, &unit, x)
                })?;
            }
            self.descend(system, vectors)?;
            let [r, p, q] = vectors;
            let next = pass.look(stride, pass.norm(r)?);
            if next != Next::Iterate {
                let length = unit * step_length(self.rz.read()?[0], self.pq.read()?[0]);
                q.copy_from(x)?;
                q.axpy(length, p)?;
                if next == Next::Stop || pass.accepts(q, length, p)? {
                    return Ok(x.copy_from(q)?);
                }
            }
            self.advance(system, vectors, &unit, x)?;
        }
    }

    /// The first half of an iteration, which updates the residual. With no preconditioner, the same
    /// kernel gives the next r · z.
    fn descend(&mut self, system: System, [r, p, q]: &mut [Vector; 3]) -> Result<()> {
        system.a.apply(p, q)?;
        self.product.apply(product::Vectors { x: p, y: q, out: &mut self.pq })?;
        let Self { rz, pq, next_rz: out, .. } = self;
        Ok(match system.m {
            Some(_) => self.descend.apply(descend::Vectors { rz, pq, q, r }),
            None => self.measured_descend.apply(measured_descend::Vectors { rz, pq, q, r, out }),
        }?)
    }

    /// The second half. The solution moves here, where the direction is read anyway.
    fn advance(
        &mut self,
        system: System,
        [r, p, q]: &mut [Vector; 3],
        unit: &f64,
        x: &mut Vector,
    ) -> Result<()> {
        let revision = system.m.map(LinearOperator::revision);
        let z = match system.m {
            Some(m) => {
                m.apply(r, q)?;
                self.product.apply(product::Vectors { x: r, y: q, out: &mut self.next_rz })?;
                q
            }
            None => r,
        };
        let Self { rz, pq, next_rz, .. } = self;
        self.advance.apply(advance::Vectors { rz, pq, next_rz, unit, z, x, p })?;
        std::mem::swap(rz, next_rz);
        // The old direction is conjugate to nothing under another preconditioner.
        if system.m.map(LinearOperator::revision) != revision {
            p.copy_from(z)?;
        }
        Ok(())
    }
}

#[qfunction]
fn product(x: Stored<f64>, y: Stored<f64>) -> Sum<f64> {
    Sum(x.0 * y.0)
}

#[qfunction]
fn descend(rz: Uniform<f64>, pq: Uniform<f64>, q: Stored<f64>, r: &mut State<f64>) {
    r.0 -= step_length(rz.0, pq.0) * q.0;
}

#[qfunction]
fn measured_descend(
    rz: Uniform<f64>,
    pq: Uniform<f64>,
    q: Stored<f64>,
    r: &mut State<f64>,
) -> Sum<f64> {
    descend(rz, pq, q, r);
    Sum(r.0 * r.0)
}

#[qfunction]
fn advance(
    rz: Uniform<f64>,
    pq: Uniform<f64>,
    next_rz: Uniform<f64>,
    unit: &f64,
    z: Stored<f64>,
    x: &mut State<f64>,
    p: &mut State<f64>,
) {
    x.0 += *unit * step_length(rz.0, pq.0) * p.0;
    p.0 = z.0 + step_length(next_rz.0, rz.0) * p.0;
}

/// The ratio of two numbers that are positive in a sound iteration. It is 0 once the residual has
/// vanished, and otherwise a wrong sign gives NaN, which the host sees at its next look.
#[qfunction]
fn step_length(top: f64, bottom: f64) -> f64 {
    if bottom == 0.0 {
        0.0
    } else if top < 0.0 || bottom < 0.0 {
        f64::NAN
    } else {
        top / bottom
    }
}
