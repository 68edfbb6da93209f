//! Order 1: smoothed-aggregation multigrid, whose work is proportional to the matrix's entries at any size.
//!
//! The host's threads assemble the matrix and build every level, with [`quadrille_amg`]. The cycle then runs
//! wholly on the host, or wholly on a device that has sparse products.

mod host;
mod levels;
mod polynomial;
mod product;
mod ranks;

use quadrille_amg::{Array, Matrix, Modes};
use quadrille_core::{HostMatrix, Operator, RankPart, Vector};

use self::levels::Levels;
use super::{LinearOperator, Preconditioner, ensure_lengths};
use crate::{FunctionSpace, Result};

/// The share of the diagonal that gives a declared null space some energy on every level. The solver
/// projects out what the cycle then makes of it.
const NULL_SPACE_SHIFT: f64 = 1e-10;

pub(super) struct Algebraic {
    problem: Problem,
    levels: Levels,
}

/// What the levels are made from.
struct Problem {
    operator: Operator,
    space: Option<FunctionSpace>,
    components: usize,
    has_null_space: bool,
    modes: Modes,
    /// That of the coordinates which the modes were taken from.
    version: Option<u64>,
    /// The matrix of this process's cells.
    assembly: HostMatrix,
    /// On several ranks, the global number of each of its rows and columns, or −1.
    numbers: Option<Vec<i64>>,
}

impl Algebraic {
    pub(super) fn new(operator: &Operator, space: &FunctionSpace) -> Result<Self> {
        let has_null_space = space.has_null_space();
        Self::build(operator, Some(space), space.components(), &modes(space)?, has_null_space)
    }

    /// For an operator on one rank whose nodes have interleaved `components`, and whose [`modes`] never change.
    pub(super) fn on_nodes(
        operator: &Operator,
        components: usize,
        modes: Vec<Vec<f64>>,
        has_null_space: bool,
    ) -> Result<Self> {
        Self::build(operator, None, components, &modes, has_null_space)
    }

    fn build(
        operator: &Operator,
        space: Option<&FunctionSpace>,
        components: usize,
        modes: &[Vec<f64>],
        has_null_space: bool,
    ) -> Result<Self> {
        let backend = operator.backend();
        let (part, numbers) = match backend.communicator() {
            Some(_) => operator
                .rank_part()
                .map(|RankPart { operator, rows, .. }| (operator, Some(rows)))?,
            None => (operator.clone(), None),
        };
        let problem = Problem {
            operator: operator.clone(),
            space: space.cloned(),
            components,
            has_null_space,
            modes: backend.threads().install(|| Modes::new(modes))?,
            version: space.map(FunctionSpace::coordinates_version).transpose()?,
            assembly: HostMatrix::in_blocks(&part, components)?,
            numbers,
        };
        let matrix = problem.matrix()?;
        let levels = backend.threads().install(|| Levels::new(&problem, matrix))?;
        Ok(Self { problem, levels })
    }
}

impl Problem {
    /// The matrix as it is now. Collective.
    fn matrix(&self) -> Result<Matrix> {
        let backend = self.operator.backend();
        let size = self.components;
        let pattern = self.assembly.pattern.clone();
        let mut values = Array::zeros(pattern.columns.len() * size * size)?;
        let outcome = self.assembly.fill(&mut values);
        match backend.communicator() {
            Some(world) => world.agree(outcome)?,
            None => outcome?,
        }
        if self.has_null_space {
            for start in &pattern.starts[..pattern.height()] {
                for component in 0..size {
                    values[start * size * size + component * (size + 1)] *= 1.0 + NULL_SPACE_SHIFT;
                }
            }
        }
        Ok(Matrix { pattern, block: [size; 2], values })
    }
}

impl LinearOperator for Algebraic {
    fn apply(&self, b: &Vector, x: &mut Vector) -> Result<()> {
        ensure_lengths(self.problem.operator.input_len(), b, x)?;
        self.levels.apply(b, x)
    }
}

impl Preconditioner for Algebraic {
    fn update(&mut self) -> Result<()> {
        let Self { problem, levels } = self;
        let threads = problem.operator.backend().threads().clone();
        let matrix = problem.matrix()?;
        // The mesh may have moved, and the rotations with it.
        let version = problem.space.as_ref().map(FunctionSpace::coordinates_version).transpose()?;
        if let Some(space) = &problem.space
            && problem.modes.count > problem.components
            && (version != problem.version || problem.numbers.is_some())
        {
            let vectors = modes(space)?;
            let modes = threads.install(|| Modes::new(&vectors))?;
            if modes.values[..] != problem.modes.values[..] {
                problem.modes = modes;
                levels.forget_aggregates();
            }
            problem.version = version;
        }
        threads.install(|| {
            if !levels.refill(problem, &matrix)? {
                *levels = Levels::new(problem, matrix)?;
            }
            Ok(())
        })
    }
}

/// A constant in each component and, if the field can be a displacement, the rotations.
pub(super) fn modes(space: &FunctionSpace) -> Result<Vec<Vec<f64>>> {
    let mut modes = space.constants();
    for rotation in space.rotations()? {
        modes.push(rotation.interpolate()?.to_vec()?);
    }
    Ok(modes)
}
