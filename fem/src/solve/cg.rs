//! Conjugate gradients, with no scalar on the host.

use quadrille_core::field::{State, Stored, Uniform};
use quadrille_core::{Pointwise, Vector, qfunction};

use super::inner::{self, DeviceSums, step_length};
use super::krylov::{System, Watch, is_like};
use crate::Result;

const SUSPECT: &str = "the operator or the preconditioner is not positive definite, or gives NaN; \
    check that enough is fixed, or use GMRES";

pub(super) struct Cg {
    sums: DeviceSums,
    advance: Pointwise,
    r: Vector,
    p: Vector,
    /// A p, and then the preconditioned residual z.
    q: Vector,
    rz: Vector,
    next_rz: Vector,
    pq: Vector,
    rr: Vector,
}

impl Cg {
    pub(super) fn new(b: &Vector) -> Result<Self> {
        let backend = b.backend();
        let zeros = |len| Vector::zeros(backend, len);
        Ok(Self {
            sums: DeviceSums::new(backend)?,
            advance: Pointwise::new(backend, &advance::qfunction()?)?,
            r: zeros(b.len())?,
            p: zeros(b.len())?,
            q: zeros(b.len())?,
            rz: zeros(1)?,
            next_rz: zeros(1)?,
            pq: zeros(1)?,
            rr: zeros(1)?,
        })
    }

    pub(super) fn suits(&self, b: &Vector) -> bool {
        is_like(&self.r, b)
    }

    pub(super) fn solve(
        &mut self,
        system: System,
        x: &mut Vector,
        watch: &mut Watch,
    ) -> Result<()> {
        system.check([&mut self.p, &mut self.q])?;
        system.residual(x, &mut self.r)?;
        if watch.is_done(0, inner::norm(&self.r)?, SUSPECT)? {
            return Ok(());
        }
        match system.m {
            Some(m) => m.apply(&self.r, &mut self.p)?,
            None => self.p.copy_from(&self.r)?,
        }
        self.sums.dot(&self.r, &self.p, &mut self.rz)?;
        let mut iteration = 0;
        loop {
            let stride = watch.stride();
            for _ in 1..stride {
                // An iteration that the host does not look at can be replayed as a whole.
                system.b.backend().batch(|| {
                    self.descend(system, system.m.is_none())?;
                    self.advance(system, x)
                })?;
            }
            self.descend(system, true)?;
            iteration += stride;
            let residual = self.residual_norm()?;
            if watch.is_done(iteration, residual, SUSPECT)? {
                let length = step_length(self.rz.read()?[0], self.pq.read()?[0]);
                return Ok(x.axpy(length, &self.p)?);
            }
            self.advance(system, x)?;
        }
    }

    /// A sum of squares that has underflowed must not pass for convergence.
    fn residual_norm(&self) -> Result<f64> {
        let squares = self.rr.read()?[0];
        if squares < f64::MIN_POSITIVE { inner::norm(&self.r) } else { Ok(squares.sqrt()) }
    }

    /// The first half of an iteration, which updates the residual. Its norm costs a reduction across
    /// ranks, so it is taken only where `is_measured`.
    fn descend(&mut self, system: System, is_measured: bool) -> Result<()> {
        system.a.apply(&self.p, &mut self.q)?;
        self.sums.dot(&self.p, &self.q, &mut self.pq)?;
        self.sums.descend(
            [&self.rz, &self.pq],
            &self.q,
            &mut self.r,
            is_measured.then_some(&mut self.rr),
        )
    }

    /// The second half. The solution moves here, where the direction is read anyway.
    fn advance(&mut self, system: System, x: &mut Vector) -> Result<()> {
        let (z, next_rz) = match system.m {
            Some(m) => {
                m.apply(&self.r, &mut self.q)?;
                self.sums.dot(&self.r, &self.q, &mut self.next_rz)?;
                (&self.q, &mut self.next_rz)
            }
            None => (&self.r, &mut self.rr),
        };
        let (rz, pq, p) = (&self.rz, &self.pq, &mut self.p);
        self.advance.apply(advance::Vectors { rz, pq, next_rz, z, x, p })?;
        std::mem::swap(&mut self.rz, next_rz);
        Ok(())
    }
}

#[qfunction]
fn advance(
    rz: Uniform<f64>,
    pq: Uniform<f64>,
    next_rz: Uniform<f64>,
    z: Stored<f64>,
    x: &mut State<f64>,
    p: &mut State<f64>,
) {
    x.0 += step_length(rz.0, pq.0) * p.0;
    p.0 = z.0 + step_length(next_rz.0, rz.0) * p.0;
}
