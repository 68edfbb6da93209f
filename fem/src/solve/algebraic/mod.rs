//! The coarsest level: smoothed-aggregation multigrid on the host (Vaněk, Mandel and Brezina).
//!
//! Its work is proportional to the matrix's entries at any size, which a sparse factorisation's is
//! not in three dimensions.

mod aggregate;
mod dense;
mod gather;
mod hierarchy;
mod smoother;
mod sparse;

use parking_lot::Mutex;
use quadrille_core::{Operator, Vector};

use self::aggregate::Unknowns;
use self::gather::Gathered;
use self::hierarchy::Hierarchy;
use super::{LinearOperator, Preconditioner};
use crate::error::ensure_size;
use crate::{FunctionSpace, Result};

pub(super) struct Algebraic {
    matrix: Gathered,
    /// The length of this rank's vectors.
    len: usize,
    unknowns: Unknowns,
    hierarchy: Mutex<Hierarchy>,
}

impl Algebraic {
    pub(super) fn new(operator: &Operator, space: &FunctionSpace) -> Result<Self> {
        let nodes =
            (0..space.total_len()).map(|entry| (entry / space.components()) as u32).collect();
        let matrix = Gathered::new(operator)?;
        let modes =
            modes(space)?.into_iter().map(|mode| matrix.whole(mode)).collect::<Result<_>>()?;
        let unknowns = Unknowns { nodes, modes };
        let hierarchy = Mutex::new(Hierarchy::new(matrix.to_sparse()?, &unknowns)?);
        Ok(Self { matrix, len: space.len(), unknowns, hierarchy })
    }
}

impl LinearOperator for Algebraic {
    fn apply(&self, b: &Vector, x: &mut Vector) -> Result<()> {
        let len = self.len;
        ensure_size("the length of the preconditioner's input", b.len(), "its space has", len)?;
        ensure_size("the length of the preconditioner's output", x.len(), "its space has", len)?;
        let Some(ranks) = &self.matrix.ranks else {
            self.hierarchy.lock().solve(&b.read()?, &mut x.write()?, 1);
            return Ok(());
        };
        let b = ranks.world.concatenate(&b.read()?)?;
        let mut whole = vec![0.0; b.len()];
        self.hierarchy.lock().solve(&b, &mut whole, 1);
        x.write()?.copy_from_slice(&whole[ranks.first..][..len]);
        Ok(())
    }
}

impl Preconditioner for Algebraic {
    fn update(&mut self) -> Result<()> {
        self.matrix.refill()?;
        *self.hierarchy.get_mut() = Hierarchy::new(self.matrix.to_sparse()?, &self.unknowns)?;
        Ok(())
    }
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
