//! The couplings of a scalar matrix along which a smoothed error varies slowly.

use quadrille_core::Halo;
use rayon::prelude::*;

use super::sparse::{CHUNK, Sparse};
use crate::Result;

/// A coupling is strong from this fraction of the strongest one at either of its ends. On stretched
/// hexahedra those across the short direction tend to a quarter of it, and on cubes the least is half.
const STRONG: f64 = 0.45;

/// A bound on the spectral radius of D⁻¹A for a [`strong_part`], by Gershgorin's circles.
pub(super) const RADIUS: f64 = 2.0;

/// The matrix with only its strong negative couplings. The rest join the diagonal, so that it does to
/// the positive vector `mode` what `matrix` does. On several ranks, `halo` is that of the columns.
///
/// Aggregates then follow the short direction of stretched cells, and prolongations stay narrow.
pub(super) fn strong_part(matrix: &Sparse, mode: &[f64], halo: Option<&Halo>) -> Result<Sparse> {
    let of_columns = |rows: Vec<f64>| match halo {
        Some(halo) => halo.spread(&rows, 1),
        None => Ok(rows),
    };
    let scales = of_columns(matrix.inverse_diagonal())?;
    let roots = roots(&scales);
    let strongest = of_columns(strongest(matrix, &roots))?;
    Ok(keeping(matrix, [&scales, &roots, &of_columns(mode.to_vec())?, &strongest]))
}

/// The strongest coupling of each row.
fn strongest(matrix: &Sparse, roots: &[f64]) -> Vec<f64> {
    let pulls =
        |row| others(matrix, row).map(|(column, value)| -value * roots[column]).fold(0.0, f64::max);
    let rows = (0..matrix.height()).into_par_iter().with_min_len(CHUNK);
    rows.map(|row| pulls(row) * roots[row]).collect()
}

/// The factors that make a matrix's diagonal 1 from both sides, given the inverse of that diagonal.
pub(super) fn roots(scales: &[f64]) -> Vec<f64> {
    scales.iter().map(|scale| scale.abs().sqrt()).collect()
}

fn others(matrix: &Sparse, row: usize) -> impl Iterator<Item = (usize, f64)> {
    matrix.row(row).filter(move |entry| entry.0 != row && entry.1 != 0.0)
}

/// The [`strong_part`], given these arrays for every column.
fn keeping(matrix: &Sparse, [scales, roots, mode, strongest]: [&[f64]; 4]) -> Sparse {
    let pull = |row: usize, (column, value): (usize, f64)| -value * roots[row] * roots[column];
    Sparse::from_sums(matrix.height(), matrix.width, |row, sum| {
        let mut diagonal = super::inverse(scales[row]);
        let mut kept = 0.0;
        for (column, value) in others(matrix, row) {
            let share = value * mode[column] / mode[row];
            // A row with no negative coupling, as in a mass matrix, keeps what it has.
            let least = STRONG * strongest[row].min(strongest[column]);
            if strongest[row] == 0.0 || pull(row, (column, value)) > least {
                sum.add(column, value);
                kept += share.abs();
            } else {
                diagonal += share;
            }
        }
        sum.add(row, diagonal.max(kept));
    })
}
