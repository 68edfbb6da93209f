//! From one matrix to the next: the smoothed prolongation P, and PᵀAP.

use quadrille_core::ensure_host_memory;

use super::aggregate::{self, Unknowns, dot};
use super::dense::NO_ENERGY;
use super::sparse::Sparse;
use super::{filter, inverse};
use crate::solve::spectrum::noise;
use crate::{Error, Result};

pub(super) struct Coarsening {
    pub(super) prolongation: Sparse,
    pub(super) restriction: Sparse,
    /// The coarse matrix, with each row's columns in rising order.
    pub(super) matrix: Sparse,
    pub(super) unknowns: Unknowns,
    /// How often the coarse level is visited in one cycle.
    pub(super) visits: usize,
}

impl Coarsening {
    /// `radius` is the spectral radius of D⁻¹A, if that is known.
    pub(super) fn new(fine: &Sparse, unknowns: &Unknowns, radius: Option<f64>) -> Result<Self> {
        // A P can be as large as A, and is held twice while its pieces are joined; P and Pᵀ add a third.
        ensure_host_memory(36 * fine.values.len() as u128)?;
        let fine_scales = fine.inverse_diagonal();
        // No one diagonal can make up for weak couplings on several modes at once.
        let (guide, radius) = match &unknowns.modes[..] {
            [mode] => (&filter::strong_part(fine, &fine_scales, mode), filter::RADIUS),
            _ => (fine, radius.unwrap_or_else(|| spectral_radius(fine))),
        };
        let scales = guide.inverse_diagonal();
        let (piecewise, unknowns) = aggregate::coarsen(guide, &scales, unknowns);
        let prolongation = smoothed(guide, &scales, radius, &piecewise);
        let restriction = prolongation.transposed();
        let matrix = restriction.times(&fine.times(&prolongation)).sorted();
        // A part of the mesh that nothing holds may have shrunk to one aggregate, with no energy.
        let weight = |(column, value): (usize, f64)| value * value * inverse(fine_scales[column]);
        for (row, energy) in matrix.diagonal().into_iter().enumerate() {
            if energy.abs() < NO_ENERGY * restriction.row(row).map(weight).sum::<f64>().abs() {
                return Err(Error::Singular);
            }
        }
        // A W-cycle keeps the rate independent of the depth, and is cheap where levels shrink fast.
        let shrinks = 3 * matrix.values.len() < fine.values.len();
        let visits = if shrinks && !matrix.is_small() { 2 } else { 1 };
        Ok(Self { prolongation, restriction, matrix, unknowns, visits })
    }
}

/// (I − ω D⁻¹A) P, with the ω that damps the upper two thirds of the spectrum best.
pub(super) fn smoothed(matrix: &Sparse, scales: &[f64], radius: f64, piecewise: &Sparse) -> Sparse {
    let damping = 4.0 / 3.0 * inverse(radius);
    Sparse::from_sums(matrix.height(), piecewise.width, |row, sum| {
        sum.add_row(1.0, piecewise, row);
        for (column, value) in matrix.row(row).filter(|entry| entry.1 != 0.0) {
            sum.add_row(-damping * scales[row] * value, piecewise, column);
        }
    })
}

/// That of D⁻¹A, from below, by the power method on its symmetric form.
fn spectral_radius(matrix: &Sparse) -> f64 {
    let roots: Vec<_> = matrix.inverse_diagonal().iter().map(|scale| scale.abs().sqrt()).collect();
    let mut x: Vec<_> = (0..roots.len()).map(noise).collect();
    let (mut scaled, mut length) = (x.clone(), dot(&x, &x).sqrt());
    for _ in 0..10 {
        (0..x.len()).for_each(|row| scaled[row] = x[row] * roots[row] * inverse(length));
        matrix.apply(&scaled, &mut x, |row, product, x| *x = product * roots[row]);
        length = dot(&x, &x).sqrt();
    }
    length
}
