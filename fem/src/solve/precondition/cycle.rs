//! The multigrid cycle, over levels of any kind: polynomial orders, coarser meshes or aggregates.

use parking_lot::Mutex;
use quadrille_core::{Backend, Vector};

use crate::Result;
use crate::solve::LinearOperator;

/// Below this many unknowns, a level's kernels take less time to run than to launch one by one.
const SMALL_LEVEL: usize = 1 << 19;

/// Where a level's iterate starts.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::solve) enum Start {
    /// At zero, whatever the vector holds.
    Zero,
    /// At what the vector holds.
    Guess,
}

/// What a level does for A x = b, before and after the coarser ones run.
pub(in crate::solve) trait Level {
    /// Smooths `x`, and sets `coarse_b` to the restricted residual.
    fn descend(
        &self,
        b: &Vector,
        x: &mut Vector,
        start: Start,
        coarse_b: &mut Vector,
    ) -> Result<()>;

    /// Adds the prolongation of `coarse_x` to `x`, and smooths again. It follows a `descend` with the same
    /// `b` and `x`, and may spoil `coarse_x`.
    fn ascend(&self, b: &Vector, x: &mut Vector, coarse_x: &mut Vector) -> Result<()>;
}

impl Level for Box<dyn Level + Send + Sync> {
    fn descend(
        &self,
        b: &Vector,
        x: &mut Vector,
        start: Start,
        coarse_b: &mut Vector,
    ) -> Result<()> {
        (**self).descend(b, x, start, coarse_b)
    }

    fn ascend(&self, b: &Vector, x: &mut Vector, coarse_x: &mut Vector) -> Result<()> {
        (**self).ascend(b, x, coarse_x)
    }
}

/// Every level but the coarsest, from the finest down.
pub(in crate::solve) struct Cycle<L>(Vec<Rung<L>>);

struct Rung<L> {
    level: L,
    /// How often the next level is visited in one cycle.
    visits: usize,
    /// The right-hand side and the solution on the next level.
    coarse: Mutex<[Vector; 2]>,
}

impl<L> Default for Cycle<L> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<L: Level> Cycle<L> {
    /// Adds a level below the others. The next one has `coarse_len` unknowns on `backend`, and is visited
    /// once in a V-cycle and twice in a W-cycle.
    pub fn push(
        &mut self,
        level: L,
        backend: &Backend,
        coarse_len: usize,
        visits: usize,
    ) -> Result<()> {
        let coarse = [Vector::zeros(backend, coarse_len)?, Vector::zeros(backend, coarse_len)?];
        self.0.push(Rung { level, visits, coarse: Mutex::new(coarse) });
        Ok(())
    }

    pub fn levels(&self) -> impl Iterator<Item = &L> {
        self.0.iter().map(|rung| &rung.level)
    }

    pub fn levels_mut(&mut self) -> impl Iterator<Item = &mut L> {
        self.0.iter_mut().map(|rung| &mut rung.level)
    }

    /// Sets `x` to the result of one cycle from zero, in which `coarsest` solves the last level.
    pub fn apply(&self, b: &Vector, x: &mut Vector, coarsest: &dyn LinearOperator) -> Result<()> {
        visit(&self.0, b, x, 1, coarsest)
    }
}

/// Sets `x` to the result of some cycles from zero through `rungs`.
fn visit<L: Level>(
    rungs: &[Rung<L>],
    b: &Vector,
    x: &mut Vector,
    cycles: usize,
    coarsest: &dyn LinearOperator,
) -> Result<()> {
    let mut run = || {
        let [rung, coarser @ ..] = rungs else { return coarsest.apply(b, x) };
        let [coarse_b, coarse_x] = &mut *rung.coarse.lock();
        for cycle in 0..cycles {
            let start = if cycle == 0 { Start::Zero } else { Start::Guess };
            rung.level.descend(b, x, start, coarse_b)?;
            visit(coarser, coarse_b, coarse_x, rung.visits, coarsest)?;
            rung.level.ascend(b, x, coarse_x)?;
        }
        Ok(())
    };
    // A GPU replays the small levels as one graph. The large ones start at once, and run while that is recorded.
    if b.len() < SMALL_LEVEL { b.backend().batch(run) } else { run() }
}
