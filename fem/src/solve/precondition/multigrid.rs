//! Multigrid over polynomial orders.

use quadrille_core::{Operator, Vector};

use super::cycle::Cycle;
use super::level::OperatorLevel;
use crate::solve::amg::Algebraic;
use crate::solve::{Chebyshev, Direct, LinearOperator, Preconditioner, ensure_on};
use crate::{Error, FunctionSpace, Result};

/// The cost of a solve hardly depends on the smoother's degree. One that grows with the order keeps
/// the iterations level, and with them the work on order 1.
fn smoothing_degree(order: usize) -> usize {
    (order + 1).min(6)
}

/// One V-cycle of p-multigrid, for a symmetric positive definite operator on an H¹ space.
///
/// The order is halved from level to level. Each level above order 1 is matrix-free, and smoothed
/// before and after by [`Chebyshev`]. Order 1 is assembled and goes to algebraic multigrid,
/// which takes a field with one component for each coordinate to be a displacement. A source or
/// prescribed values in the operator play no part.
pub struct Multigrid {
    /// From the finest down.
    levels: Cycle<OperatorLevel>,
    coarsest: Box<dyn Preconditioner + Send + Sync>,
}

/// What solves order 1.
#[derive(Clone, Copy)]
enum Coarsest {
    Algebraic,
    Direct,
}

impl Multigrid {
    /// The cycle whose coarse operators are Pᵀ A P. They work at the points of `operator` and share
    /// its stored factors, so any coefficient or point state is seen on every level.
    pub fn new(operator: &Operator, space: &FunctionSpace) -> Result<Self> {
        Self::galerkin(operator, space, Coarsest::Algebraic)
    }

    /// The same cycle, with order 1 solved by [`Direct`]. That takes more memory, and copes with what
    /// algebraic multigrid does not, such as a very high contrast.
    pub fn with_direct_coarse(operator: &Operator, space: &FunctionSpace) -> Result<Self> {
        Self::galerkin(operator, space, Coarsest::Direct)
    }

    fn galerkin(operator: &Operator, space: &FunctionSpace, coarsest: Coarsest) -> Result<Self> {
        let fine = &Self::space_of(operator, space)?;
        if !fine.is_constrained_by_entry() {
            return Self::build(operator, fine, coarsest, &mut |coarse| {
                Ok(operator.with_coarse_basis(fine.space(), coarse.space())?)
            });
        }
        let linear = operator.linear_part()?;
        Self::build(operator, fine, coarsest, &mut |coarse| {
            Ok(linear.coarsen_nearly(fine.space(), coarse.space())?)
        })
    }

    /// The cycle whose coarse operators `discretize` makes on the spaces that it is given. Those have
    /// fewer points, so a cycle is cheaper than with [`Multigrid::new`].
    pub fn rediscretized(
        operator: &Operator,
        space: &FunctionSpace,
        mut discretize: impl FnMut(&FunctionSpace) -> Result<Operator>,
    ) -> Result<Self> {
        Self::build(
            operator,
            &Self::space_of(operator, space)?,
            Coarsest::Algebraic,
            &mut discretize,
        )
    }

    /// The space with all the operator's constraints, which may be more than its own.
    fn space_of(operator: &Operator, space: &FunctionSpace) -> Result<FunctionSpace> {
        if !space.is_continuous() {
            return Err(Error::invalid("multigrid needs an H¹ space; use `Jacobi` or `Chebyshev`"));
        }
        ensure_on(operator, space)?;
        space.constrained_as(operator)
    }

    fn build(
        finest: &Operator,
        space: &FunctionSpace,
        coarsest: Coarsest,
        discretize: &mut dyn FnMut(&FunctionSpace) -> Result<Operator>,
    ) -> Result<Self> {
        let mut lower = None;
        let mut space = space.clone();
        let mut levels = Cycle::default();
        loop {
            let operator = lower.as_ref().unwrap_or(finest);
            ensure_on(operator, &space)?;
            if space.order() == 1 {
                let coarsest: Box<dyn Preconditioner + Send + Sync> = match coarsest {
                    Coarsest::Algebraic => Box::new(Algebraic::new(operator, &space)?),
                    Coarsest::Direct => Box::new(Direct::new(operator)?),
                };
                return Ok(Self { levels, coarsest });
            }
            let coarse = space.with_order(space.order().div_ceil(2))?;
            let prolongation =
                Operator::interpolation(space.backend(), coarse.space(), space.space())?;
            let smoother = Chebyshev::new(operator, smoothing_degree(space.order()))?;
            levels.push(
                OperatorLevel::new(smoother, prolongation)?,
                space.backend(),
                coarse.len(),
                1,
            )?;
            (lower, space) = (Some(discretize(&coarse)?), coarse);
        }
    }
}

impl LinearOperator for Multigrid {
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        self.levels.apply(x, y, &self.coarsest)
    }
}

impl Preconditioner for Multigrid {
    fn update(&mut self) -> Result<()> {
        for level in self.levels.levels_mut() {
            level.smoother.update()?;
        }
        self.coarsest.update()
    }
}

impl std::fmt::Debug for Multigrid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Multigrid")
            .field(
                "smoothers",
                &self.levels.levels().map(|level| &level.smoother).collect::<Vec<_>>(),
            )
            .finish_non_exhaustive()
    }
}
