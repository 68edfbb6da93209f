//! The coarsest level: smoothed-aggregation multigrid on the host (Vaněk, Mandel and Brezina).
//!
//! Its work is proportional to the matrix's entries at any size, which a sparse factorisation's is
//! not in three dimensions.

mod aggregate;
mod dense;
mod hierarchy;
mod smoother;
mod sparse;

use parking_lot::Mutex;
use quadrille_core::{CsrMatrix, Operator, Vector, ensure_host_memory};

use self::aggregate::Unknowns;
use self::hierarchy::Hierarchy;
use self::sparse::Sparse;
use super::{LinearOperator, Preconditioner};
use crate::error::ensure_size;
use crate::{FunctionSpace, Result};

pub(super) struct Algebraic {
    matrix: CsrMatrix,
    unknowns: Unknowns,
    hierarchy: Mutex<Hierarchy>,
}

impl Algebraic {
    pub(super) fn new(operator: &Operator, space: &FunctionSpace) -> Result<Self> {
        let nodes = (0..space.len()).map(|entry| (entry / space.components()) as u32).collect();
        let (matrix, unknowns) = (operator.assemble()?, Unknowns { nodes, modes: modes(space)? });
        let hierarchy = Mutex::new(hierarchy(&matrix, &unknowns)?);
        Ok(Self { matrix, unknowns, hierarchy })
    }
}

impl LinearOperator for Algebraic {
    fn apply(&self, b: &Vector, x: &mut Vector) -> Result<()> {
        let len = self.unknowns.nodes.len();
        ensure_size("the length of the preconditioner's input", b.len(), "its space has", len)?;
        ensure_size("the length of the preconditioner's output", x.len(), "its space has", len)?;
        self.hierarchy.lock().solve(&b.read()?, &mut x.write()?, 1);
        Ok(())
    }
}

impl Preconditioner for Algebraic {
    fn update(&mut self) -> Result<()> {
        self.matrix.refill()?;
        *self.hierarchy.get_mut() = hierarchy(&self.matrix, &self.unknowns)?;
        Ok(())
    }
}

fn hierarchy(matrix: &CsrMatrix, unknowns: &Unknowns) -> Result<Hierarchy> {
    // A copy of the matrix, and about as much again twice for the products and coarser levels.
    ensure_host_memory(36 * matrix.columns().len() as u128)?;
    let copy = Sparse {
        width: unknowns.nodes.len(),
        starts: matrix.row_offsets().to_vec(),
        columns: matrix.columns().to_vec(),
        values: matrix.values().to_vec()?,
    };
    Hierarchy::new(copy, unknowns)
}

/// A constant in each component and, if the field can be a displacement, the rotations.
fn modes(space: &FunctionSpace) -> Result<Vec<Vec<f64>>> {
    let (components, entries) = (space.components(), 0..space.len());
    let constant = |own| entries.clone().map(|at| f64::from(at % components == own)).collect();
    let mut modes: Vec<_> = (0..components).map(constant).collect();
    let dimension = space.mesh().space_dimension();
    if components != dimension {
        return Ok(modes);
    }
    let [low, high] = space.mesh().bounds();
    for (a, b) in (0..dimension).flat_map(|b| (0..b).map(move |a| (a, b))) {
        let turn = |x: [f64; 3]| {
            let mut velocity = [0.0; 3];
            velocity[a] = (low[b] + high[b]) / 2.0 - x[b];
            velocity[b] = x[a] - (low[a] + high[a]) / 2.0;
            velocity
        };
        let rotation = match dimension {
            2 => space.interpolate(|x| [turn(x)[0], turn(x)[1]]),
            _ => space.interpolate(turn),
        };
        modes.push(rotation?.to_vec()?);
    }
    Ok(modes)
}

/// 1/x, or 0 for 0: an unknown that the matrix does not touch is left alone.
fn inverse(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x.recip() }
}
