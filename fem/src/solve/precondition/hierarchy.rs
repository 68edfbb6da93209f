//! The levels of [`Multigrid`](super::Multigrid), and the choice of a smoother for each.

use quadrille_core::{Assembler, Backend, Operator, Precision, Vector};
use quadrille_levels::{Parents, Stiffness};
use quadrille_mesh::mesh::child_vertices;

use super::cycle::{Cycle, Level, Start};
use super::level::OperatorLevel;
use crate::solve::amg::{self, Algebraic};
use crate::solve::convergence::on_all_ranks;
use crate::solve::{Chebyshev, Direct, Jacobi, LinearOperator, Preconditioner, Schwarz};
use crate::{FunctionSpace, Result};

/// A cell is stretched if it is this many times stiffer along one direction than along another, as it is at an aspect
/// ratio of 4. Schwarz then takes half of Jacobi's iterations, at about the same cost each.
const STRETCHED: f64 = 16.0;

/// The share of the cells that must be unusual for the cycle to be chosen for them. Conjugate gradients copes with a few.
const NOTABLE_SHARE: f64 = 0.02;

/// The least [`Parents::softness`] at which they are quicker than algebraic multigrid: for one component, which that
/// coarsens along the short direction of stretched cells, and for several, which it does not.
const LEAST_SOFTNESS: [f64; 2] = [0.05, 1e-4];

/// The degree of the smoother on a Schwarz level, and on order 1 and its parents.
const SCHWARZ_DEGREE: usize = 3;
const MESH_DEGREE: usize = 3;

/// Order 1 goes to the parents of its cells if it has more unknowns than the first, and on down while a level has
/// more than the second. Below that, algebraic multigrid is set up as quickly.
const FEWEST_FOR_PARENTS: [usize; 2] = [10_000, 2_000];

/// What solves order 1.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OrderOne {
    /// The parents of refined cells, as far as they serve, and then algebraic multigrid.
    Multigrid,
    Direct,
}

pub(super) struct Hierarchy {
    cycle: Cycle<Stage>,
    coarsest: Box<dyn Preconditioner + Send + Sync>,
    /// What the Schwarz smoothers of all orders share.
    stiffness: Option<Stiffness>,
}

/// A level, with the next one's operator if that is kept as its parents' matrices.
struct Stage {
    level: OperatorLevel,
    parents: Option<Parents>,
}

/// A level whose smoother is still to be chosen, and whose kernels are being compiled meanwhile.
struct Draft {
    operator: Operator,
    diagonal: Assembler,
    prolongation: Operator,
}

impl Draft {
    /// The transfers stay in double precision, since memory limits them and not arithmetic.
    fn new(operator: &Operator, prolongation: Operator, precision: Precision) -> Result<Self> {
        let draft = Self {
            operator: operator.linear_part()?.with_precision(precision),
            diagonal: Assembler::diagonal(operator)?,
            prolongation,
        };
        draft.operator.prepare()?;
        draft.diagonal.prepare()?;
        Ok(draft)
    }

    fn with_jacobi(self, degree: usize) -> Result<OperatorLevel> {
        let jacobi = Jacobi::before_update(self.operator.backend(), self.diagonal)?;
        OperatorLevel::new(
            Chebyshev::with_jacobi(jacobi, self.operator, degree)?,
            self.prolongation,
        )
    }

    fn with_schwarz(
        self,
        space: &FunctionSpace,
        stiffness: &Stiffness,
        precision: Precision,
    ) -> Result<OperatorLevel> {
        let schwarz = Schwarz::before_update(space, self.diagonal, stiffness, precision)?;
        OperatorLevel::new(
            Chebyshev::with_schwarz(schwarz, self.operator, SCHWARZ_DEGREE)?,
            self.prolongation,
        )
    }
}

impl Stage {
    fn join(self, cycle: &mut Cycle<Self>) -> Result<()> {
        let backend = self.level.prolongation.backend().clone();
        let coarse_len = self.level.prolongation.input_len();
        cycle.push(self, &backend, coarse_len, 1)
    }
}

impl Hierarchy {
    /// There is an operator for each space, whose orders fall to 1. `precision` is that of their applies.
    ///
    /// All that can be made without a value is made first, so that a GPU's kernels compile side by side.
    pub fn new(
        operators: &[Operator],
        spaces: &[FunctionSpace],
        order_one: OrderOne,
        precision: Precision,
    ) -> Result<Self> {
        let lowest = &operators[operators.len() - 1].linear_part()?;
        let lowest_space = &spaces[spaces.len() - 1];
        let backend = lowest.backend();
        let mut orders = Vec::new();
        for (operator, pair) in operators.iter().zip(spaces.windows(2)) {
            let prolongation = Operator::interpolation(backend, pair[1].space(), pair[0].space())?;
            orders.push(Draft::new(operator, prolongation, precision)?);
        }
        let stiffness = stiffness(operators, spaces)?;
        let generations = match order_one {
            OrderOne::Multigrid => generations(lowest, lowest_space)?,
            OrderOne::Direct => Vec::new(),
        };
        let mut meshes = Vec::new();
        // A linear simplex has too little arithmetic to repay the scaling of its entries.
        let has_simplices =
            lowest_space.mesh().blocks().iter().any(|block| !block.cell().is_tensor());
        let mut finer = (lowest, if has_simplices { Precision::Double } else { precision });
        for parents in &generations {
            let (operator, precision) = finer;
            meshes.push(
                Draft::new(operator, parents.prolongation.clone(), precision)?
                    .with_jacobi(MESH_DEGREE)?,
            );
            // The parents' matrices stay in double: rounding them would give energy to the modes that have least.
            finer = (&parents.operator, Precision::Double);
        }

        let stiffness = match stiffness {
            Some(stiffness) if are_stretched(&stiffness, backend)? => Some(stiffness),
            _ => None,
        };
        let mut cycle = Cycle::default();
        for (draft, space) in orders.into_iter().zip(spaces) {
            let level = match &stiffness {
                Some(stiffness) => draft.with_schwarz(space, stiffness, precision)?,
                None => draft.with_jacobi(smoothing_degree(space.order()))?,
            };
            Stage { level, parents: None }.join(&mut cycle)?;
        }
        let coarsest: Box<dyn Preconditioner + Send + Sync> =
            if parents_serve(&generations, lowest_space)? {
                let coarsest = below_parents(&generations, lowest_space)?;
                for (level, parents) in meshes.into_iter().zip(generations) {
                    Stage { level, parents: Some(parents) }.join(&mut cycle)?;
                }
                Box::new(coarsest)
            } else if order_one == OrderOne::Direct {
                Box::new(Direct::new(lowest)?)
            } else {
                drop((meshes, generations));
                Box::new(Algebraic::new(lowest, lowest_space)?)
            };
        for stage in cycle.levels_mut() {
            stage.level.smoother.update()?;
        }
        Ok(Self { cycle, coarsest, stiffness })
    }

    pub fn smoothers(&self) -> impl Iterator<Item = &Chebyshev> {
        self.cycle.levels().map(|stage| &stage.level.smoother)
    }
}

/// The cost of a solve hardly depends on the smoother's degree. One that grows with the order keeps
/// the iterations level, and with them the work on order 1.
fn smoothing_degree(order: usize) -> usize {
    (order + 1).min(6)
}

/// What will measure the cells, if Schwarz could smooth them. Collective.
fn stiffness(operators: &[Operator], spaces: &[FunctionSpace]) -> Result<Option<Stiffness>> {
    let fine = &spaces[0];
    // At order 2 an element has too few nodes for its inverse to pay.
    if fine.order() <= 2 || !Schwarz::suits(fine) {
        return Ok(None);
    }
    // Order 1 is the cheapest to measure, but under ties its terms may read sums of entries.
    let level = if fine.is_constrained_by_entry() { 0 } else { spaces.len() - 1 };
    let stiffness = Stiffness::new(
        &operators[level].linear_part()?,
        spaces[level].space(),
        fine.mesh().dimension(),
    );
    let stiffness = if_by_cells(stiffness)?;
    let [lacking] = on_all_ranks(fine.backend(), [f64::from(stiffness.is_none())])?;
    Ok(stiffness.filter(|_| lacking == 0.0))
}

/// What was made, unless the operator has a term that is not on the space's cells, as springs between nodes are.
fn if_by_cells<T>(made: quadrille_core::Result<T>) -> Result<Option<T>> {
    match made {
        Err(
            quadrille_core::Error::BadTransfer { .. } | quadrille_core::Error::SizeMismatch { .. },
        ) => Ok(None),
        made => Ok(Some(made?)),
    }
}

/// Measures the cells, and says whether enough are so stretched that Schwarz is the quicker smoother. Collective.
fn are_stretched(stiffness: &Stiffness, backend: &Backend) -> Result<bool> {
    stiffness.refill()?;
    let ratios = stiffness.anisotropies();
    // A point that failed on one rank must not leave the others waiting.
    if let Some(world) = backend.communicator() {
        world.agree(ratios.as_ref().map(drop).map_err(Clone::clone))?;
    }
    let ratios = ratios?;
    let stretched = ratios.iter().filter(|&&ratio| ratio > STRETCHED).count();
    let [stretched, all] = on_all_ranks(backend, [stretched as f64, ratios.len() as f64])?;
    Ok(stretched > NOTABLE_SHARE * all)
}

/// The parents of the cells, their parents, and so on, with no values yet. There are none if the mesh was not refined.
fn generations(operator: &Operator, space: &FunctionSpace) -> Result<Vec<Parents>> {
    let mut generations: Vec<Parents> = Vec::new();
    let has_ties = operator.tied_entries().next().is_some();
    if space.backend().communicator().is_some() || has_ties || space.len() <= FEWEST_FOR_PARENTS[0]
    {
        return Ok(generations);
    }
    loop {
        let (operator, fine) = generations
            .last()
            .map_or((operator, space.space()), |last| (&last.operator, &last.space));
        if fine.len() <= FEWEST_FOR_PARENTS[1] {
            break;
        }
        let Some(parents) = if_by_cells(Parents::find(operator, fine, child_vertices))?.flatten()
        else {
            break;
        };
        generations.push(parents);
    }
    Ok(generations)
}

/// Computes the parents' matrices, and says whether point smoothers will do on them. They will not on stretched
/// cells, which algebraic multigrid coarsens along one direction.
fn parents_serve(generations: &[Parents], space: &FunctionSpace) -> Result<bool> {
    let Some(last) = generations.last() else { return Ok(false) };
    for parents in generations {
        parents.refill()?;
    }
    let softness = last.softness(space.components() + space.rotations()?.len())?;
    let least = LEAST_SOFTNESS[usize::from(space.components() > 1)];
    let soft = softness.iter().filter(|&&own| own < least).count();
    Ok(soft as f64 <= NOTABLE_SHARE * softness.len() as f64)
}

/// What solves the last of some generations below `space`.
fn below_parents(generations: &[Parents], space: &FunctionSpace) -> Result<Algebraic> {
    let components = space.components();
    let last = &generations[generations.len() - 1];
    let finest_entry = |entry: usize| {
        let node = generations
            .iter()
            .rev()
            .fold(entry / components, |node, parents| parents.nodes[node] as usize);
        node * components + entry % components
    };
    let on_last =
        |mode: &Vec<f64>| (0..last.space.len()).map(|entry| mode[finest_entry(entry)]).collect();
    let modes = amg::modes(space)?.iter().map(on_last).collect();
    Algebraic::on_nodes(&last.operator, components, modes, space.has_null_space())
}

impl Level for Stage {
    fn descend(
        &self,
        b: &Vector,
        x: &mut Vector,
        start: Start,
        coarse_b: &mut Vector,
    ) -> Result<()> {
        self.level.descend(b, x, start, coarse_b)
    }

    fn ascend(&self, b: &Vector, x: &mut Vector, coarse_x: &mut Vector) -> Result<()> {
        self.level.ascend(b, x, coarse_x)
    }
}

impl LinearOperator for Hierarchy {
    fn apply(&self, b: &Vector, x: &mut Vector) -> Result<()> {
        self.cycle.apply(b, x, &self.coarsest)
    }
}

impl Preconditioner for Hierarchy {
    fn update(&mut self) -> Result<()> {
        if let Some(stiffness) = &self.stiffness {
            stiffness.refill()?;
        }
        for stage in self.cycle.levels_mut() {
            stage.level.smoother.update()?;
            if let Some(parents) = &stage.parents {
                parents.refill()?;
            }
        }
        self.coarsest.update()
    }
}
