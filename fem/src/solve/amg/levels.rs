//! The levels of a cycle, each of the kind that suits where it runs.

use quadrille_amg::{Analysis, Hierarchy, Matrix, Precision, Singular};
use quadrille_core::{Backend, Operator, Vector};

use super::Problem;
use super::host::{HostFactors, HostLevel};
use super::polynomial::{PolynomialLevel, Smoother};
use super::product::Product;
use super::ranks::{self, Gather};

use crate::solve::precondition::cycle::{Cycle, Level, Start};
use crate::{Error, Result};

/// A device keeps the finest matrix only if applying the operator takes as long as this many products with
/// it. Otherwise sending it would cost more than it saves, and it would double the memory.
const WORTH_A_MATRIX: f64 = 8.0;

pub(super) enum AnyLevel {
    Host(Box<HostLevel>),
    Polynomial(Box<PolynomialLevel>),
    Gather(Gather),
}

impl AnyLevel {
    fn get(&self) -> &dyn Level {
        match self {
            Self::Host(level) => &**level,
            Self::Polynomial(level) => &**level,
            Self::Gather(level) => level,
        }
    }
}

impl Level for AnyLevel {
    fn descend(
        &self,
        b: &Vector,
        x: &mut Vector,
        start: Start,
        coarse_b: &mut Vector,
    ) -> Result<()> {
        self.get().descend(b, x, start, coarse_b)
    }

    fn ascend(&self, b: &Vector, x: &mut Vector, coarse_x: &mut Vector) -> Result<()> {
        self.get().ascend(b, x, coarse_x)
    }
}

/// What solves the last level.
enum Last {
    Host(HostFactors),
    /// The inverse.
    Device(Box<Product>),
}

pub(super) struct Levels {
    cycle: Cycle<AnyLevel>,
    last: Last,
    /// What the levels were made from, if they can be refilled.
    hierarchy: Option<Hierarchy>,
    precisions: [Precision; 2],
}

fn precisions(analysis: &Analysis) -> [Precision; 2] {
    [1, 2].map(|visits| analysis.precision(visits))
}

fn analyze(hierarchy: &Hierarchy, matrix: &Matrix) -> Result<Analysis> {
    hierarchy.analyze(matrix)?.map_err(|Singular| Error::Singular)
}

impl Levels {
    /// On several ranks, `matrix` is this one's part.
    pub fn new(problem: &Problem, matrix: Matrix) -> Result<Self> {
        let backend = problem.operator.backend();
        let mut cycle = Cycle::default();
        let Some(numbers) = &problem.numbers else {
            let hierarchy = Hierarchy::new(&matrix, &problem.modes)?;
            let analysis = analyze(&hierarchy, &matrix)?;
            return Self::below(
                cycle,
                backend,
                Some(&problem.operator),
                &matrix,
                hierarchy,
                analysis,
                1,
            );
        };
        let whole = ranks::descend(problem, matrix, numbers, &mut cycle)?;
        let hierarchy = Hierarchy::new(&whole.matrix, &whole.modes)?;
        let analysis = analyze(&hierarchy, &whole.matrix)?;
        let levels =
            Self::below(cycle, backend, None, &whole.matrix, hierarchy, analysis, whole.visits)?;
        Ok(Self { hierarchy: None, ..levels })
    }

    /// Adds the levels of a `hierarchy` to a `cycle`, which `visits` the first that often. `finest` is the
    /// operator that `matrix` was assembled from, if it can stand in for it.
    fn below(
        mut cycle: Cycle<AnyLevel>,
        backend: &Backend,
        mut finest: Option<&Operator>,
        matrix: &Matrix,
        hierarchy: Hierarchy,
        analysis: Analysis,
        mut visits: usize,
    ) -> Result<Self> {
        let is_on_device = backend.capabilities().sparse_products;
        let transfers = analysis.precision(1);
        let mut fine = matrix;
        for step in &hierarchy.steps {
            let precision = analysis.precision(visits);
            let level = if is_on_device {
                let smoother = match finest.take() {
                    Some(operator) if is_cheap(operator, fine)? => Smoother::matrix_free(operator)?,
                    _ => Smoother::new(Product::new(backend, fine, precision)?, fine)?,
                };
                let prolongation = Product::new(backend, &step.prolongation, transfers)?;
                let restriction = Product::new(backend, &step.restriction()?, transfers)?;
                AnyLevel::Polynomial(Box::new(PolynomialLevel {
                    smoother,
                    prolongation,
                    restriction,
                }))
            } else {
                AnyLevel::Host(Box::new(HostLevel::new(fine, precision, step, transfers)?))
            };
            cycle.push(level, backend, step.coarse.unknowns(), step.visits)?;
            visits = step.visits;
            fine = &step.coarse;
        }
        let precisions = precisions(&analysis);
        let last = match is_on_device {
            true => Last::Device(
                Product::new(backend, &analysis.factors.inverse()?, Precision::Double)?.into(),
            ),
            false => Last::Host(HostFactors(analysis.factors)),
        };
        Ok(Self { cycle, last, hierarchy: Some(hierarchy), precisions })
    }

    /// Makes the next refill fail.
    pub fn forget_aggregates(&mut self) {
        self.hierarchy = None;
    }

    /// Takes a new `matrix` with the old prolongations, patterns, kernels and buffers. It is false if the
    /// levels must be made anew.
    pub fn refill(&mut self, problem: &Problem, matrix: &Matrix) -> Result<bool> {
        let Some(mut hierarchy) = self.hierarchy.take() else { return Ok(false) };
        if !hierarchy.refill(matrix)? {
            return Ok(false);
        }
        let analysis = analyze(&hierarchy, matrix)?;
        if precisions(&analysis) != self.precisions {
            let operator = &problem.operator;
            let cycle = Cycle::default();
            *self = Self::below(
                cycle,
                operator.backend(),
                Some(operator),
                matrix,
                hierarchy,
                analysis,
                1,
            )?;
            return Ok(true);
        }
        let matrices =
            std::iter::once(matrix).chain(hierarchy.steps.iter().map(|step| &step.coarse));
        for (level, matrix) in self.cycle.levels_mut().zip(matrices) {
            match level {
                AnyLevel::Host(level) => level.refill(matrix)?,
                AnyLevel::Polynomial(level) => level.smoother.refill(matrix)?,
                AnyLevel::Gather(_) => unreachable!("levels on ranks keep no hierarchy"),
            }
        }
        match &mut self.last {
            Last::Host(factors) => factors.0 = analysis.factors,
            Last::Device(inverse) => inverse.refill(&analysis.factors.inverse()?)?,
        }
        self.hierarchy = Some(hierarchy);
        Ok(true)
    }

    /// Sets `x` to the result of one cycle that starts from zero.
    pub fn apply(&self, b: &Vector, x: &mut Vector) -> Result<()> {
        match &self.last {
            Last::Host(factors) => self.cycle.apply(b, x, factors),
            Last::Device(inverse) => self.cycle.apply(b, x, &**inverse),
        }
    }
}

/// Whether an operator should stand in for its matrix on a device.
fn is_cheap(operator: &Operator, matrix: &Matrix) -> Result<bool> {
    let cost = operator.cost()?;
    let flops_per_byte = operator.backend().device().profile().flops_per_byte;
    let bytes = 4 * (matrix.values.len() + matrix.pattern.columns.len());
    Ok(cost.bytes.max(cost.flops / flops_per_byte) < WORTH_A_MATRIX * bytes as f64)
}
