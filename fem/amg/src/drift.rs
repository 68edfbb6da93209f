//! Whether a prolongation still suits a matrix whose values have changed.

use quadrille_base::Result;
use quadrille_device::vector::noise;
use quadrille_sparse::{Array, Pattern};

use crate::Matrix;
use crate::matrix::roots;

/// Within the support of one coarse function, the diagonal may change this much more at one unknown than
/// at another. Past that there is a new jump in the coefficient, which the function ignores.
const JUMP: f64 = 4.0;

/// The relative change of the scaled couplings from which a coarse function is out of date.
const CHANGE: f64 = 0.4;

/// The share of the coarse functions that may be out of date.
const STALE_SHARE: f64 = 0.02;

/// The change of the scaled couplings from which an unknown that was left to the smoother may need more.
const NEW_COUPLING: f64 = 0.05;

/// What is remembered of the matrix that a prolongation was made for.
pub(crate) struct Sketch {
    /// The roots of the diagonal.
    roots: Array<f64>,
    /// The image of some noise under the couplings, scaled by those roots.
    image: Array<f64>,
}

impl Sketch {
    pub fn new(matrix: &Matrix, diagonal: &[f64]) -> Result<Self> {
        let len = diagonal.len();
        let roots = roots(diagonal)?;
        let x = Array::from_fn(len, |row| roots[row] * noise(row))?;
        let mut y = Array::zeros(len)?;
        matrix.apply(&x, &mut y);
        let image = Array::from_fn(len, |row| roots[row] * (y[row] - diagonal[row] * x[row]))?;
        Ok(Self { roots, image })
    }

    /// Whether an unknown that the `prolongation` does not reach has gained couplings in the `new` matrix.
    pub fn has_new_couplings(&self, new: &Self, prolongation: &Matrix) -> Result<bool> {
        let [size, modes] = prolongation.block;
        let is_reached = |row: usize| {
            let mut blocks = prolongation.row(row / size);
            blocks.any(|(_, block)| block[row % size * modes..][..modes].iter().any(|&x| x != 0.0))
        };
        let is_served = Array::from_fn(self.image.len(), |row| {
            u8::from((new.image[row] - self.image[row]).abs() <= NEW_COUPLING || is_reached(row))
        })?;
        Ok(is_served.contains(&0))
    }

    /// Whether coarse functions with these `supports`, on nodes of `size` unknowns, suit the `new` matrix.
    pub fn is_near(&self, new: &Self, supports: &Pattern, size: usize) -> Result<bool> {
        let staleness = Array::from_fn(supports.height(), |function| {
            let mut least = f64::INFINITY;
            let mut most = 0.0_f64;
            let mut change = 0.0;
            let mut norm = 0.0;
            for &node in supports.row(function) {
                for row in node as usize * size..(node as usize + 1) * size {
                    // An unknown that is coupled to no other, as a fixed one is, plays no part.
                    if self.image[row].abs().max(new.image[row].abs()) < 1e-12 {
                        continue;
                    }
                    let growth = (self.roots[row] / new.roots[row]).powi(2);
                    least = least.min(growth);
                    most = most.max(growth);
                    change += (new.image[row] - self.image[row]).powi(2);
                    norm += self.image[row].powi(2);
                }
            }
            if most > JUMP * least {
                f64::INFINITY
            } else {
                f64::from(change > CHANGE * CHANGE * norm)
            }
        })?;
        Ok(staleness.iter().sum::<f64>() <= STALE_SHARE * supports.height() as f64)
    }
}
