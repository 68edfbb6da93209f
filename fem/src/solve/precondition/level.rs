//! One level of a multigrid cycle, whose vectors stay where the backend computes.

use parking_lot::Mutex;
use quadrille_core::{Operator, Vector};

use crate::Result;
use crate::solve::{Chebyshev, LinearOperator};

pub(in crate::solve) struct Level {
    pub(in crate::solve) smoother: Chebyshev,
    prolongation: Operator,
    restriction: Operator,
    /// The right-hand side and the solution on the next level.
    coarse: Mutex<[Vector; 2]>,
}

/// Where a cycle starts.
#[derive(Clone, Copy)]
pub(in crate::solve) enum Start {
    /// At zero, whatever the vector holds.
    Zero,
    /// At what the vector holds.
    Guess,
}

impl Level {
    pub(in crate::solve) fn new(smoother: Chebyshev, prolongation: Operator) -> Result<Self> {
        let zeros = || Vector::zeros(prolongation.backend(), prolongation.input_len());
        let restriction = prolongation.transpose()?;
        let coarse = Mutex::new([zeros()?, zeros()?]);
        Ok(Self { smoother, prolongation, restriction, coarse })
    }

    /// Smooths, corrects by what `solve_coarse` makes of the restricted residual, and smooths again.
    pub(in crate::solve) fn cycle(
        &self,
        b: &Vector,
        x: &mut Vector,
        start: Start,
        solve_coarse: impl FnOnce(&Vector, &mut Vector) -> Result<()>,
    ) -> Result<()> {
        let [coarse_b, coarse_x] = &mut *self.coarse.lock();
        match start {
            Start::Zero => self.smoother.apply(b, x)?,
            Start::Guess => self.smoother.smooth(b, x)?,
        }
        self.smoother.map_residual(b, x, &self.restriction, coarse_b)?;
        solve_coarse(coarse_b, coarse_x)?;
        self.prolongation.apply_add(coarse_x, x)?;
        self.smoother.smooth(b, x)
    }
}
