//! The levels of [`Multigrid`](super::Multigrid), and the choice of a smoother for each.

use quadrille_core::{Operator, Precision, Vector};
use quadrille_levels::{Parents, Stiffness};
use quadrille_mesh::mesh::child_vertices;

use super::cycle::{Cycle, Level, Start};
use super::level::OperatorLevel;
use crate::solve::amg::Algebraic;
use crate::solve::convergence::on_all_ranks;
use crate::solve::{Chebyshev, Direct, LinearOperator, Preconditioner, Schwarz};
use crate::{FunctionSpace, Result};

/// A cell is stretched if it is this many times stiffer along one direction than along another, as it is at an aspect
/// ratio of 4. Schwarz then takes half of Jacobi's iterations, at about the same cost each.
const STRETCHED: f64 = 16.0;

/// The share of the cells that must be unusual for the cycle to be chosen for them. Conjugate gradients copes with a few.
const NOTABLE_SHARE: f64 = 0.02;

/// The least [`Parents::softness`] at which they are quicker than algebraic multigrid: for one component, which that
/// coarsens along the short direction of stretched cells, and for several, which it does not.
const LEAST_SOFTNESS: [f64; 2] = [0.05, 1e-4];

/// The degree of the smoother on a Schwarz level, on order 1, and on a level of parents.
const SCHWARZ_DEGREE: usize = 3;
const ORDER_ONE_DEGREE: usize = 3;
const PARENT_DEGREE: usize = 4;

/// Order 1 goes to the parents of its cells if it has more unknowns than the first, and on down while a level has
/// more than the second. Below that, algebraic multigrid is set up as quickly.
const FEWEST_FOR_PARENTS: [usize; 2] = [10_000, 2_000];

/// What solves order 1.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OrderOne {
    /// The parents of refined cells, as far as they serve, and then algebraic multigrid.
    Parents,
    Algebraic,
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

impl Hierarchy {
    /// There is an operator for each space, whose orders fall to 1. `precision` is that of their applies.
    pub fn new(
        operators: &[Operator],
        spaces: &[FunctionSpace],
        order_one: OrderOne,
        precision: Precision,
    ) -> Result<Self> {
        let backend = operators[0].backend();
        let lowest = &operators[operators.len() - 1].linear_part()?;
        let lowest_space = &spaces[spaces.len() - 1];
        // At order 2 an element has too few nodes for its inverse to pay.
        let stiffness =
            if spaces[0].order() > 2 { stretched_cells(lowest, lowest_space)? } else { None };

        let mut cycle = Cycle::default();
        for (operator, pair) in operators.iter().zip(spaces.windows(2)) {
            let [space, coarse] = [&pair[0], &pair[1]];
            let operator = operator.clone().with_precision(precision);
            let smoother = match &stiffness {
                Some(stiffness) => {
                    let schwarz = Schwarz::with_stiffness(&operator, space, stiffness)?;
                    Chebyshev::with_schwarz(
                        &operator,
                        schwarz.with_precision(precision),
                        SCHWARZ_DEGREE,
                    )?
                }
                None => Chebyshev::new(&operator, smoothing_degree(space.order()))?,
            };
            let prolongation = Operator::interpolation(backend, coarse.space(), space.space())?;
            let level = OperatorLevel::new(smoother, prolongation.with_precision(precision))?;
            cycle.push(Stage { level, parents: None }, backend, coarse.len(), 1)?;
        }

        let generations = if order_one == OrderOne::Parents {
            generations(lowest, lowest_space)?
        } else {
            Vec::new()
        };
        let coarsest: Box<dyn Preconditioner + Send + Sync> = match generations.last() {
            Some(last) => Box::new(Direct::new(&last.operator)?),
            None if order_one == OrderOne::Direct => Box::new(Direct::new(lowest)?),
            None => Box::new(Algebraic::new(lowest, lowest_space)?),
        };
        // The parents' matrices stay in double: rounding them would give energy to the modes that have least.
        let mut operator = lowest.clone().with_precision(precision);
        let mut degree = ORDER_ONE_DEGREE;
        for parents in generations {
            let level = OperatorLevel::new(
                Chebyshev::new(&operator, degree)?,
                parents.prolongation.clone(),
            )?;
            operator = parents.operator.clone();
            degree = PARENT_DEGREE;
            cycle.push(
                Stage { level, parents: Some(parents) },
                backend,
                operator.input_len(),
                1,
            )?;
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

/// The stiffness of the cells, if enough of them are so stretched that Schwarz is the quicker smoother. Collective.
fn stretched_cells(operator: &Operator, space: &FunctionSpace) -> Result<Option<Stiffness>> {
    if !Schwarz::suits(space) {
        return Ok(None);
    }
    let stiffness = Stiffness::new(operator, space.space(), space.mesh().dimension())?;
    let ratios = stiffness.anisotropies()?;
    let stretched = ratios.iter().filter(|&&ratio| ratio > STRETCHED).count();
    let [stretched, all] = on_all_ranks(space.backend(), [stretched as f64, ratios.len() as f64])?;
    Ok((stretched > NOTABLE_SHARE * all).then_some(stiffness))
}

/// The parents of the cells, their parents, and so on. There are none if the mesh was not refined, or if point
/// smoothers would not do on them, as on stretched cells, which algebraic multigrid coarsens along one direction.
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
        let Some(parents) = Parents::find(operator, fine, child_vertices)? else { break };
        parents.refill()?;
        generations.push(parents);
    }
    let Some(last) = generations.last() else { return Ok(generations) };
    let softness = last.softness(space.components() + space.rotations()?.len())?;
    let least = LEAST_SOFTNESS[usize::from(space.components() > 1)];
    let soft = softness.iter().filter(|&&own| own < least).count();
    Ok(if soft as f64 <= NOTABLE_SHARE * softness.len() as f64 { generations } else { Vec::new() })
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
