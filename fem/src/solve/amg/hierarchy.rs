//! The levels that the host holds, and the cycle through them.

use super::aggregate::NearNullspace;
use super::coarsening::Coarsening;
use super::dense::DenseLu;
use super::smoother::Smoother;
use super::sparse::Sparse;
use crate::Result;

pub(super) enum Hierarchy {
    Direct(DenseLu),
    Level(Box<Level>),
}

pub(super) struct Level {
    matrix: Sparse,
    smoother: Smoother,
    prolongation: Sparse,
    restriction: Sparse,
    coarse: Hierarchy,
    /// How often the coarse level is visited in one cycle.
    visits: usize,
    scratch: Vec<f64>,
    coarse_b: Vec<f64>,
    coarse_x: Vec<f64>,
}

impl Hierarchy {
    pub(super) fn new(matrix: Sparse, unknowns: &NearNullspace) -> Result<Self> {
        if matrix.is_small() {
            return DenseLu::new(&matrix).map(Self::Direct);
        }
        let Coarsening { prolongation, restriction, matrix: coarse, unknowns, visits } =
            Coarsening::new(&matrix, unknowns, None)?;
        Ok(Self::Level(Box::new(Level {
            visits,
            smoother: Smoother::new(&matrix),
            scratch: vec![0.0; matrix.height()],
            coarse_b: vec![0.0; coarse.height()],
            coarse_x: vec![0.0; coarse.height()],
            coarse: Self::new(coarse, &unknowns)?,
            matrix,
            prolongation,
            restriction,
        })))
    }

    /// Sets `x` to the result of some cycles that start from zero.
    pub(super) fn solve(&mut self, b: &[f64], x: &mut [f64], cycles: usize) {
        match self {
            Self::Direct(factors) => factors.solve(b, x),
            Self::Level(level) => {
                x.fill(0.0);
                for _ in 0..cycles {
                    level.cycle(b, x);
                }
            }
        }
    }
}

impl Level {
    fn cycle(&mut self, b: &[f64], x: &mut [f64]) {
        self.smoother.smooth(&self.matrix, b, x, &mut self.scratch);
        self.matrix.apply(x, &mut self.scratch, |row, product, rest| *rest = b[row] - product);
        self.restriction.apply(&self.scratch, &mut self.coarse_b, |_, product, b| *b = product);
        self.coarse.solve(&self.coarse_b, &mut self.coarse_x, self.visits);
        self.prolongation.apply(&self.coarse_x, x, |_, product, x| *x += product);
        self.smoother.smooth(&self.matrix, b, x, &mut self.scratch);
    }
}
