//! Levels that run on the host's threads, smoothed by Gauss-Seidel.

use parking_lot::Mutex;
use quadrille_amg::{Array, Coarsening, DenseLu, GaussSeidel, Matrix, Packed, Precision};
use quadrille_core::Vector;

use crate::Result;
use crate::solve::LinearOperator;
use crate::solve::precondition::cycle::{Level, Start};

pub(super) struct HostLevel {
    smoother: GaussSeidel,
    prolongation: Packed,
    restriction: Packed,
    scratch: Mutex<Array<f64>>,
}

impl HostLevel {
    /// The `matrix` is kept in one `precision`, and the `transfers` in another.
    pub fn new(
        matrix: &Matrix,
        precision: Precision,
        step: &Coarsening,
        transfers: Precision,
    ) -> Result<Self> {
        Ok(Self {
            smoother: GaussSeidel::new(matrix, precision)?,
            prolongation: Packed::new(&step.prolongation, transfers)?,
            restriction: Packed::new(&step.restriction()?, transfers)?,
            scratch: Mutex::new(Array::zeros(matrix.unknowns())?),
        })
    }

    pub fn refill(&mut self, matrix: &Matrix) -> Result<()> {
        Ok(self.smoother.refill(matrix)?)
    }
}

impl Level for HostLevel {
    fn descend(
        &self,
        b: &Vector,
        x: &mut Vector,
        start: Start,
        coarse_b: &mut Vector,
    ) -> Result<()> {
        let threads = b.backend().threads();
        let residual = &mut **self.scratch.lock();
        let b = &*b.read()?;
        let x = &mut *if start == Start::Zero { x.write()? } else { x.read_write()? };
        let coarse_b = &mut *coarse_b.write()?;
        threads.install_under_lock(self.smoother.is_parallel(), || {
            match start {
                Start::Zero => self.smoother.start(b, x, residual),
                Start::Guess => self.smoother.restart(b, x, residual),
            }
            self.restriction.apply(residual, coarse_b, false);
        });
        Ok(())
    }

    fn ascend(&self, b: &Vector, x: &mut Vector, coarse_x: &mut Vector) -> Result<()> {
        let threads = b.backend().threads();
        let scratch = &mut **self.scratch.lock();
        let b = &*b.read()?;
        let coarse_x = &*coarse_x.read()?;
        let x = &mut *x.read_write()?;
        threads.install_under_lock(self.smoother.is_parallel(), || {
            self.prolongation.apply(coarse_x, x, true);
            self.smoother.smooth(b, x, scratch);
        });
        Ok(())
    }
}

/// The last level.
pub(super) struct HostFactors(pub DenseLu);

impl LinearOperator for HostFactors {
    fn apply(&self, b: &Vector, x: &mut Vector) -> Result<()> {
        let b = b.read()?;
        let mut x = x.write()?;
        x.copy_from_slice(&b);
        self.0.solve(&mut x);
        Ok(())
    }
}
