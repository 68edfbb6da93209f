//! The matrices and prolongations of every level.

use quadrille_base::{Result, ensure_host_memory};
use quadrille_sparse::{Array, Transpose};

use crate::drift::Sketch;
use crate::product::{diagonal_energies, galerkin};
use crate::prolongation::{piecewise, smoothed};
use crate::spectrum::spectral_radius;
use crate::strength::Strength;
use crate::{DenseLu, Matrix, Modes, Precision};

/// A matrix with at most this many rows is best factored.
const FACTORED_ROWS: usize = 300;

/// What is left of a diagonal entry, at most, when only rounding is.
pub(crate) const NO_ENERGY: f64 = 1e-12;

/// Rounding a matrix to single precision changes the energy of a vector by about 10⁻⁷ of what the diagonal
/// alone gives it. A cycle that starts from zero sees only the square of that, as it does for a rounded
/// prolongation. These are the least such shares that leave a wide margin in each case.
const SINGLE_FROM_GUESS: f64 = 1e-5;
const SINGLE_FROM_ZERO: f64 = 1e-11;

/// Each row is scaled by itself, and holds what matters in single precision if the whole diagonal spans no
/// more than this.
const SINGLE_RANGE: f64 = 1e40;

/// A matrix has a null vector: a part of the mesh that nothing holds has shrunk to one aggregate.
#[derive(Debug)]
pub struct Singular;

/// The step from one level to the next.
pub struct Coarsening {
    /// The smoothed prolongation P.
    pub prolongation: Matrix,
    /// PᵀAP.
    pub coarse: Matrix,
    /// How often the coarse level is visited in one cycle.
    pub visits: usize,
    transpose: Transpose,
    sketch: Sketch,
}

impl Coarsening {
    fn new(fine: &Matrix, modes: &Modes) -> Result<(Self, Modes)> {
        ensure_room(fine)?;
        let diagonal = fine.diagonal()?;
        let radius = |roots: &[f64]| spectral_radius(fine, roots);
        let strength = Strength::new(fine, &diagonal, modes, radius, None)?;
        let (piecewise, modes) = piecewise(&strength, modes)?;
        let prolongation = smoothed(&strength, &piecewise)?;
        drop((strength, piecewise));
        let transpose = prolongation.pattern.transposed()?;
        let coarse = galerkin(fine, &prolongation, &transpose)?;
        let visits = visits(fine.values.len(), coarse.values.len(), coarse.unknowns());
        let sketch = Sketch::new(fine, &diagonal)?;
        Ok((Self { prolongation, coarse, visits, transpose, sketch }, modes))
    }

    /// Pᵀ.
    pub fn restriction(&self) -> Result<Matrix> {
        self.prolongation.transposed_by(&self.transpose)
    }
}

/// The prolongation and the coarse matrix, each held twice while it is built, take about as much as the matrix
/// and half as much again.
pub(crate) fn ensure_room(fine: &Matrix) -> Result<()> {
    ensure_host_memory(18 * fine.values.len() as u128)
}

/// How often a coarse level of `rows` and `entries` is visited in one cycle. Twice keeps the rate
/// independent of the depth, and is cheap where levels shrink fast.
pub fn visits(fine_entries: usize, entries: usize, rows: usize) -> usize {
    if 3 * entries < fine_entries && rows > FACTORED_ROWS { 2 } else { 1 }
}

/// The levels below a matrix, which is not kept.
pub struct Hierarchy {
    /// From the finest down.
    pub steps: Vec<Coarsening>,
}

/// What the last level and the whole hierarchy show.
pub struct Analysis {
    /// The factors of the last matrix.
    pub factors: DenseLu,
    /// The least energy of a coarse function, as a share of what the finest diagonal alone gives it.
    least_energy: f64,
}

impl Hierarchy {
    /// Coarsens until a matrix is small enough to factor.
    pub fn new(finest: &Matrix, modes: &Modes) -> Result<Self> {
        let mut steps: Vec<Coarsening> = Vec::new();
        let mut coarse_modes = None;
        loop {
            let fine = steps.last().map_or(finest, |step| &step.coarse);
            if fine.unknowns() <= FACTORED_ROWS {
                return Ok(Self { steps });
            }
            let (step, next) = Coarsening::new(fine, coarse_modes.as_ref().unwrap_or(modes))?;
            steps.push(step);
            coarse_modes = Some(next);
        }
    }

    /// Gives the coarse matrices the values for a new finest one, with the same prolongations and patterns.
    /// It is false if the prolongations no longer suit, and the hierarchy must then be made anew.
    pub fn refill(&mut self, finest: &Matrix) -> Result<bool> {
        let mut fine = finest;
        for step in &mut self.steps {
            let sketch = Sketch::new(fine, &fine.diagonal()?)?;
            if !step.sketch.is_near(&sketch, &step.transpose.pattern, fine.block[0])?
                || step.sketch.has_new_couplings(&sketch, &step.prolongation)?
            {
                return Ok(false);
            }
            step.coarse.values = galerkin(fine, &step.prolongation, &step.transpose)?.values;
            fine = &step.coarse;
        }
        Ok(true)
    }

    /// Factors the last level, and looks for functions with little or no energy.
    pub fn analyze(&self, finest: &Matrix) -> Result<Result<Analysis, Singular>> {
        let mut diagonal = finest.diagonal()?;
        let mut least_energy = if range(&diagonal) < SINGLE_RANGE { 1.0 } else { 0.0 };
        let mut weights: Option<Array<f64>> = None;
        for Coarsening { prolongation, transpose, coarse, .. } in &self.steps {
            let energies = diagonal_energies(prolongation, transpose, &diagonal)?;
            diagonal = coarse.diagonal()?;
            if least_share(&diagonal, &energies) < NO_ENERGY {
                return Ok(Err(Singular));
            }
            let next = weights.map(|weights| diagonal_energies(prolongation, transpose, &weights));
            let next = next.transpose()?.unwrap_or(energies);
            least_energy = least_share(&diagonal, &next).min(least_energy);
            weights = Some(next);
        }
        let factors = DenseLu::new(self.steps.last().map_or(finest, |step| &step.coarse));
        let pivots = factors.pivots();
        if least_share(&pivots, &diagonal) < NO_ENERGY {
            return Ok(Err(Singular));
        }
        least_energy =
            least_share(&pivots, weights.as_ref().unwrap_or(&diagonal)).min(least_energy);
        Ok(Ok(Analysis { factors, least_energy }))
    }
}

impl Analysis {
    /// The precision that a level's matrix needs, if one cycle of the level above `visits` it that often.
    /// Prolongations need that for one visit.
    pub fn precision(&self, visits: usize) -> Precision {
        let least = if visits > 1 { SINGLE_FROM_GUESS } else { SINGLE_FROM_ZERO };
        if self.least_energy > least { Precision::Single } else { Precision::Double }
    }
}

/// The least ratio of the sizes of two vectors' entries, where the second is not zero.
pub(crate) fn least_share(parts: &[f64], wholes: &[f64]) -> f64 {
    let pairs = parts.iter().zip(wholes).filter(|pair| *pair.1 != 0.0);
    pairs.map(|(part, whole)| (part / whole).abs()).fold(f64::INFINITY, f64::min)
}

/// The ratio of the largest entry to the smallest, apart from those of unused and fixed unknowns.
fn range(diagonal: &[f64]) -> f64 {
    let sizes = diagonal.iter().map(|entry| entry.abs()).filter(|&size| size != 0.0 && size != 1.0);
    let (least, most) = sizes.fold((f64::INFINITY, 0.0_f64), |(least, most), size| {
        (if size < least { size } else { least }, if size > most { size } else { most })
    });
    most / least
}
