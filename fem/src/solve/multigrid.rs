//! Multigrid over polynomial orders.

use parking_lot::Mutex;
use quadrille_core::{Operator, Vector};

use super::algebraic::Algebraic;
use super::{Chebyshev, LinearOperator, Preconditioner, share};
use crate::{Error, FunctionSpace, Result};

/// The cost of a solve hardly depends on the smoother's degree. One that grows with the order keeps
/// the iterations level, and with them the visits to the host.
fn smoothing_degree(order: usize) -> usize {
    (order + 1).min(6)
}

/// One V-cycle of p-multigrid, for a symmetric positive definite operator on an H¹ space.
///
/// The order is halved from level to level. Each level above order 1 is matrix-free, and smoothed
/// before and after by [`Chebyshev`]. Order 1 is assembled and goes to algebraic multigrid on the
/// host, which takes a field with one component for each coordinate to be a displacement.
pub struct Multigrid {
    /// From the finest down.
    levels: Vec<Level>,
    coarsest: Algebraic,
}

struct Level {
    smoother: Chebyshev,
    prolongation: Operator,
    restriction: Operator,
    /// The right-hand side and the solution on the next level.
    coarse: Mutex<[Vector; 2]>,
}

impl Multigrid {
    /// The cycle whose coarse operators are Pᵀ A P. They work at the points of `operator` and share
    /// its stored factors, so any coefficient or point state is seen on every level.
    pub fn new(operator: &Operator, space: &FunctionSpace) -> Result<Self> {
        Self::build(operator, space, &mut |coarse| {
            Ok(operator.coarsen(space.space(), coarse.space())?)
        })
    }

    /// The cycle whose coarse operators `discretize` makes on the spaces that it is given. Those have
    /// fewer points, so a cycle is cheaper than with [`Multigrid::new`].
    pub fn rediscretized(
        operator: &Operator,
        space: &FunctionSpace,
        mut discretize: impl FnMut(&FunctionSpace) -> Result<Operator>,
    ) -> Result<Self> {
        Self::build(operator, space, &mut discretize)
    }

    fn build(
        operator: &Operator,
        space: &FunctionSpace,
        discretize: &mut dyn FnMut(&FunctionSpace) -> Result<Operator>,
    ) -> Result<Self> {
        if !space.is_continuous() {
            return Err(Error::invalid("multigrid needs an H¹ space; use `Jacobi` or `Chebyshev`"));
        }
        let (mut operator, mut space, mut levels) = (share(operator)?, space.clone(), Vec::new());
        loop {
            if [operator.input_len(), operator.output_len()] != [space.len(); 2] {
                return Err(Error::invalid(format!(
                    "an operator from {} entries to {} is not on a space of {} unknowns",
                    operator.input_len(),
                    operator.output_len(),
                    space.len()
                )));
            }
            if space.order() == 1 {
                return Ok(Self { levels, coarsest: Algebraic::new(&operator, &space)? });
            }
            let coarse = space.with_order(space.order().div_ceil(2))?;
            let prolongation =
                Operator::interpolation(space.backend(), coarse.space(), space.space())?;
            levels.push(Level {
                smoother: Chebyshev::owning(operator, smoothing_degree(space.order()))?,
                restriction: prolongation.transpose()?,
                prolongation,
                coarse: Mutex::new([coarse.zeros()?, coarse.zeros()?]),
            });
            (operator, space) = (discretize(&coarse)?, coarse);
        }
    }

    fn cycle(&self, depth: usize, b: &Vector, x: &mut Vector) -> Result<()> {
        let Some(level) = self.levels.get(depth) else { return self.coarsest.apply(b, x) };
        let [coarse_b, coarse_x] = &mut *level.coarse.lock();
        level.smoother.apply(b, x)?;
        level.smoother.map_residual(b, x, &level.restriction, coarse_b)?;
        self.cycle(depth + 1, coarse_b, coarse_x)?;
        level.prolongation.apply_add(coarse_x, x)?;
        level.smoother.smooth(b, x)
    }
}

impl LinearOperator for Multigrid {
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        self.cycle(0, x, y)
    }
}

impl Preconditioner for Multigrid {
    fn update(&mut self) -> Result<()> {
        self.levels.iter_mut().try_for_each(|level| level.smoother.update())?;
        self.coarsest.update()
    }
}

impl std::fmt::Debug for Multigrid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Multigrid")
            .field(
                "smoothers",
                &self.levels.iter().map(|level| &level.smoother).collect::<Vec<_>>(),
            )
            .finish_non_exhaustive()
    }
}
