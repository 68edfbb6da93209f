//! A level of multigrid whose operator and transfers run where the backend computes.

use quadrille_core::{Operator, Vector};

use super::cycle::{Level, Start};
use crate::Result;
use crate::solve::Chebyshev;

pub(in crate::solve) struct OperatorLevel {
    pub smoother: Chebyshev,
    pub prolongation: Operator,
    pub restriction: Operator,
}

impl OperatorLevel {
    /// The level whose restriction is the transpose of its prolongation.
    pub fn new(smoother: Chebyshev, prolongation: Operator) -> Result<Self> {
        Ok(Self { smoother, restriction: prolongation.transpose()?, prolongation })
    }
}

impl Level for OperatorLevel {
    fn descend(
        &self,
        b: &Vector,
        x: &mut Vector,
        start: Start,
        coarse_b: &mut Vector,
    ) -> Result<()> {
        self.smoother.smooth_and_restrict(b, x, start, &self.restriction, coarse_b)
    }

    fn ascend(&self, _: &Vector, x: &mut Vector, coarse_x: &mut Vector) -> Result<()> {
        self.smoother.correct_and_smooth(x, &self.prolongation, coarse_x)
    }
}
