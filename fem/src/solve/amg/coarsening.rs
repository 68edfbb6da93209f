//! From one matrix to the next: the smoothed prolongation P, and PᵀAP.

use std::borrow::Cow;

use quadrille_core::{Halo, ensure_host_memory};

use super::aggregate::{self, NearNullspace, dot};
use super::dense::NO_ENERGY;
use super::sparse::{FACTORED_ROWS, Sparse};
use super::{filter, inverse};
use crate::noise::noise;
use crate::{Error, Result};

pub(super) struct Coarsening {
    pub(super) prolongation: Sparse,
    pub(super) restriction: Sparse,
    /// The coarse matrix, with each row's columns in rising order.
    pub(super) matrix: Sparse,
    pub(super) unknowns: NearNullspace,
    /// How often the coarse level is visited in one cycle.
    pub(super) visits: usize,
}

impl Coarsening {
    /// `radius` is the spectral radius of D⁻¹A, if that is known.
    pub(super) fn new(
        fine: &Sparse,
        unknowns: &NearNullspace,
        radius: Option<f64>,
    ) -> Result<Self> {
        let strength_matrix = StrengthMatrix::new(fine, unknowns, radius, None)?;
        let (piecewise, unknowns) =
            aggregate::coarsen(&strength_matrix.matrix, &strength_matrix.scales, unknowns);
        let prolongation = strength_matrix.smooth(&piecewise);
        drop(strength_matrix);
        let restriction = prolongation.transposed();
        let matrix = restriction.times(&fine.times(&prolongation)).sorted();
        if has_no_energy(&matrix.diagonal(), &diagonal_energies(&prolongation, &fine.diagonal())) {
            return Err(Error::Singular);
        }
        let visits = visits(fine.values.len(), matrix.values.len(), matrix.height());
        Ok(Self { prolongation, restriction, matrix, unknowns, visits })
    }
}

/// The matrix whose couplings gather nodes into aggregates, and smooth the prolongation.
pub(super) struct StrengthMatrix<'a> {
    pub(super) matrix: Cow<'a, Sparse>,
    /// The inverse of its diagonal.
    pub(super) scales: Vec<f64>,
    radius: f64,
}

impl<'a> StrengthMatrix<'a> {
    /// `radius` is as for [`Coarsening::new`]. On several ranks, `halo` is that of the columns.
    pub(super) fn new(
        fine: &'a Sparse,
        unknowns: &NearNullspace,
        radius: Option<f64>,
        halo: Option<&Halo>,
    ) -> Result<Self> {
        // A P can be as large as A, and is held twice while its pieces are joined; P and Pᵀ add a third.
        // With several modes it can be twice that.
        ensure_host_memory(36 * (unknowns.modes.len().min(2) * fine.values.len()) as u128)?;
        // No one diagonal can make up for weak couplings on several modes at once.
        let (matrix, radius) = match &unknowns.modes[..] {
            [mode] => (Cow::Owned(filter::strong_part(fine, mode, halo)?), filter::RADIUS),
            _ => (Cow::Borrowed(fine), radius.unwrap_or_else(|| spectral_radius(fine))),
        };
        Ok(Self { scales: matrix.inverse_diagonal(), matrix, radius })
    }

    /// (I − ω D⁻¹A) P, with the ω that damps the upper two thirds of the spectrum best.
    pub(super) fn smooth(&self, piecewise: &Sparse) -> Sparse {
        let damping = 4.0 / 3.0 * inverse(self.radius);
        Sparse::from_sums(self.matrix.height(), piecewise.width, |row, sum| {
            sum.add_row(1.0, piecewise, row);
            for (column, value) in self.matrix.row(row).filter(|entry| entry.1 != 0.0) {
                sum.add_row(-damping * self.scales[row] * value, piecewise, column);
            }
        })
    }
}

/// The diagonal of PᵀDP, for the fine matrix's diagonal D.
pub(super) fn diagonal_energies(prolongation: &Sparse, diagonal: &[f64]) -> Vec<f64> {
    let mut energies = vec![0.0; prolongation.width];
    for (row, own) in diagonal.iter().enumerate() {
        for (column, value) in prolongation.row(row) {
            energies[column] += value * value * own;
        }
    }
    energies
}

/// Whether an entry of the coarse `diagonal` is lost in the rounding of its [`diagonal_energies`]. A part
/// of the mesh that nothing holds has then shrunk to one aggregate.
pub(super) fn has_no_energy(diagonal: &[f64], energies: &[f64]) -> bool {
    diagonal.iter().zip(energies).any(|(own, scale)| own.abs() < NO_ENERGY * scale.abs())
}

/// How often a coarse level of `rows` and `entries` is visited in one cycle. Twice keeps the rate
/// independent of the depth, and is cheap where levels shrink fast.
pub(super) fn visits(fine_entries: usize, entries: usize, rows: usize) -> usize {
    if 3 * entries < fine_entries && rows > FACTORED_ROWS { 2 } else { 1 }
}

/// That of D⁻¹A, from below, by the power method on its symmetric form.
fn spectral_radius(matrix: &Sparse) -> f64 {
    let roots = filter::roots(&matrix.inverse_diagonal());
    let mut x: Vec<_> = (0..roots.len()).map(noise).collect();
    let mut scaled = x.clone();
    let mut length = dot(&x, &x).sqrt();
    for _ in 0..10 {
        for row in 0..x.len() {
            scaled[row] = x[row] * roots[row] * inverse(length);
        }
        matrix.apply(&scaled, &mut x, |row, product, x| *x = product * roots[row]);
        length = dot(&x, &x).sqrt();
    }
    length
}
