//! The couplings along which a smoothed error varies slowly.

use std::ops::Range;

use quadrille_base::Result;
use quadrille_comm::Halo;
use quadrille_sparse::{Array, rows_per_task, share};

use crate::block::inverse;
use crate::matrix::roots;
use crate::{Matrix, Modes};

/// A scalar coupling is kept from this fraction of the strongest one at either of its ends. On stretched
/// hexahedra those across the short direction tend to a quarter of it, and on cubes the least is half.
const KEPT: f64 = 0.45;

/// A bound on the spectral radius of D⁻¹A for a filtered matrix, by Gershgorin's circles.
const FILTERED_RADIUS: f64 = 2.0;

/// The matrix whose couplings gather nodes into aggregates, and smooth the prolongation.
///
/// A scalar matrix keeps only its strong negative couplings. The rest join the diagonal, so that it still
/// does the same to its mode. Aggregates then follow the short direction of stretched cells, and
/// prolongations stay narrow. No one diagonal can do that for several modes at once.
pub(crate) struct Strength<'a> {
    pub matrix: &'a Matrix,
    /// For a scalar matrix, 1 for each entry off the diagonal that is kept.
    pub kept: Option<Array<u8>>,
    pub diagonal: Array<f64>,
    /// The [`roots`] of that diagonal.
    roots: Array<f64>,
    /// The spectral radius of D⁻¹A.
    pub radius: f64,
}

impl<'a> Strength<'a> {
    /// `radius` gives that of the whole matrix, from the roots of its diagonal. On several ranks, `halo`
    /// is that of the columns.
    pub fn new(
        matrix: &'a Matrix,
        diagonal: &[f64],
        modes: &Modes,
        radius: impl FnOnce(&[f64]) -> Result<f64>,
        halo: Option<&Halo>,
    ) -> Result<Self> {
        let own_roots = roots(diagonal)?;
        if matrix.block != [1, 1] || modes.count != 1 {
            let radius = radius(&own_roots)?;
            let diagonal = Array::from_fn(diagonal.len(), |row| diagonal[row])?;
            return Ok(Self { matrix, kept: None, diagonal, roots: own_roots, radius });
        }
        let spread = |rows: &[f64]| halo.map(|halo| halo.spread(rows, 1)).transpose();
        let all_roots = spread(&own_roots)?;
        let all_roots = all_roots.as_deref().unwrap_or(&own_roots);
        let strongest = strongest(matrix, all_roots)?;
        let all_strongest = spread(&strongest)?;
        let mode = spread(&modes.values)?;
        let filter = Filter {
            roots: all_roots,
            strongest: all_strongest.as_deref().unwrap_or(&strongest),
            mode: mode.as_deref().unwrap_or(&modes.values),
        };
        let mut kept = Array::zeros(matrix.values.len())?;
        let mut diagonal = Array::zeros(matrix.height())?;
        let tasks = matrix.pattern.split(&mut kept, 1).into_iter();
        share(
            tasks.zip(diagonal.chunks_mut(rows_per_task(matrix.height()))),
            || (),
            |(), ((rows, kept), diagonal)| filter.apply(matrix, rows, kept, diagonal),
        );
        let roots = roots(&diagonal)?;
        Ok(Self { matrix, kept: Some(kept), diagonal, roots, radius: FILTERED_RADIUS })
    }

    /// The squared norm of the block at an `entry`, relative to the diagonal at its two nodes.
    #[inline(always)]
    pub fn square(&self, node: usize, other: usize, entry: usize) -> f64 {
        if let Some(kept) = &self.kept {
            let scaled = self.matrix.values[entry] * self.roots[node] * self.roots[other];
            return scaled * scaled * f64::from(kept[entry]);
        }
        let size = self.matrix.block[0];
        let block = &self.matrix.values[entry * size * size..][..size * size];
        let mut sum = 0.0;
        for i in 0..size {
            for j in 0..size {
                let scaled = block[i * size + j]
                    * self.roots[node * size + i]
                    * self.roots[other * size + j];
                sum += scaled * scaled;
            }
        }
        sum / size as f64
    }

    /// Whether an unknown is coupled to any other at a node that is `picked`.
    #[inline(always)]
    pub fn is_coupled(
        &self,
        node: usize,
        component: usize,
        picked: impl Fn(usize) -> bool,
    ) -> bool {
        let size = self.matrix.block[0];
        self.matrix.pattern.range(node).any(|entry| {
            let other = self.matrix.pattern.columns[entry] as usize;
            let row = &self.matrix.values[(entry * size + component) * size..][..size];
            picked(other)
                && self.kept.as_ref().is_none_or(|kept| kept[entry] != 0)
                && (0..size).any(|j| row[j] != 0.0 && (other != node || j != component))
        })
    }
}

/// The strongest negative coupling of each row of a scalar matrix, or 0.
fn strongest(matrix: &Matrix, roots: &[f64]) -> Result<Array<f64>> {
    Array::from_fn(matrix.height(), |row| {
        let mut most = 0.0;
        for (column, value) in matrix.row_of::<1, 1>(row) {
            let pull = if column == row { 0.0 } else { -value[0] * roots[column] };
            most = if pull > most { pull } else { most };
        }
        most * roots[row]
    })
}

/// What filtering needs to know of each column.
struct Filter<'a> {
    roots: &'a [f64],
    strongest: &'a [f64],
    mode: &'a [f64],
}

impl Filter<'_> {
    fn apply(&self, matrix: &Matrix, rows: Range<usize>, kept: &mut [u8], diagonal: &mut [f64]) {
        let Self { roots, strongest, mode } = *self;
        let mut flags = kept.iter_mut();
        for (row, diagonal) in rows.zip(diagonal) {
            let own = strongest[row];
            let mut dropped = 0.0;
            let mut size = 0.0;
            for ((column, value), flag) in matrix.row_of::<1, 1>(row).zip(&mut flags) {
                let pull = -value[0] * roots[row] * roots[column];
                let other = strongest[column];
                let least = KEPT * if other < own { other } else { own };
                // A row with no negative coupling, as in a mass matrix, keeps what it has.
                let is_kept = (column != row) & (value[0] != 0.0) & ((own == 0.0) | (pull > least));
                *flag = u8::from(is_kept);
                let share = value[0] * mode[column];
                let kept_share = share * f64::from(*flag);
                size += kept_share.abs();
                dropped += share - kept_share;
            }
            let scale = inverse(mode[row]);
            *diagonal = (dropped * scale).max(size * scale.abs());
        }
    }
}
