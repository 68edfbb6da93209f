//! The large levels of the hierarchy, on a device with memory of its own.
//!
//! The host builds them. Each matrix then becomes an ordinary operator, and Chebyshev takes the place
//! of Gauss-Seidel. The finest level needs no matrix: it applies the operator that was assembled.

use std::borrow::Cow;

use quadrille_core::field::{RefValue, Stored};
use quadrille_core::{
    Backend, Basis, Cell, Factors, Halo, Layout, Mapping, Operator, PointData, Quadrature,
    Restriction, Space, qfunction,
};
use rayon::prelude::*;

use super::aggregate::NearNullspace;
use super::coarsening::Coarsening;
use super::sparse::{CHUNK, Sparse};
use crate::Result;
use crate::solve::Chebyshev;
use crate::solve::precondition::level::OperatorLevel as Level;

/// The host cycles through a matrix of this many entries in the time that launching kernels takes.
const HOST_ENTRIES: usize = 20_000;

pub(super) const SMOOTHING_DEGREE: usize = 4;

/// The entries of a row that one element sums.
const RUN: usize = 8;

pub(super) struct DeviceLevel {
    pub(super) level: Level,
    /// How often the next level is visited in one cycle.
    pub(super) visits: usize,
}

/// Puts levels on the device, from `matrix` on, until one is small. That one is left in `matrix` and
/// `unknowns`. `finest` is the operator that the matrix was assembled from, if it can stand in for it.
pub(super) fn descend(
    backend: &Backend,
    mut finest: Option<&Operator>,
    matrix: &mut Sparse,
    unknowns: &mut Cow<NearNullspace>,
) -> Result<Vec<DeviceLevel>> {
    let mut levels = Vec::new();
    while matrix.values.len() > HOST_ENTRIES && !matrix.is_small() {
        let own = match finest.take() {
            Some(finest) => finest,
            None => &product(backend, matrix)?,
        };
        let smoother = Chebyshev::new(own, SMOOTHING_DEGREE)?;
        let next = Coarsening::new(matrix, unknowns, Some(smoother.spectral_radius()))?;
        let level = Level::new(smoother, product(backend, &next.prolongation)?)?;
        levels.push(DeviceLevel { level, visits: next.visits });
        (*matrix, *unknowns) = (next.matrix, Cow::Owned(next.unknowns));
    }
    Ok(levels)
}

/// A matrix as an operator. An element is a run of one row, with a point for each entry, and the
/// row's one shape function is 1 at all of them.
fn product(backend: &Backend, matrix: &Sparse) -> Result<Operator> {
    let mut values = Vec::new();
    let [x, out] = runs(matrix, 0..matrix.height(), |_| Restriction::ABSENT, &mut values)?;
    between(backend, &x, &values, &out)
}

/// The same for a rank's rows, whose columns are the local nodes of `halo`. Rows with no ghosts run
/// during the exchange.
pub(super) fn product_across(backend: &Backend, matrix: &Sparse, halo: &Halo) -> Result<Operator> {
    let has_ghosts = |&row: &usize| matrix.row(row).any(|entry| entry.0 >= halo.owned().len());
    let (ghost_layout, interior): (Vec<_>, Vec<_>) = (0..matrix.height()).partition(has_ghosts);
    // A distributed space has no absent nodes, so a row is padded with zeros in its first column.
    let mut values = Vec::new();
    let pad = |row| matrix.columns[matrix.starts[row]];
    let [x, out] = runs(matrix, interior.iter().copied(), pad, &mut values)?;
    let [ghost_x, ghost_out] = runs(matrix, ghost_layout.iter().copied(), pad, &mut values)?;
    let x = Space::join([x, ghost_x])?.distributed(halo)?;
    between(backend, &x, &values, &Space::join([out, ghost_out])?)
}

/// The input and output spaces of some rows, whose entries are appended to `values`.
fn runs(
    matrix: &Sparse,
    chosen: impl Iterator<Item = usize>,
    pad: impl Fn(usize) -> u32 + Sync,
    values: &mut Vec<f64>,
) -> Result<[Space; 2]> {
    let of_row = |row| matrix.range(row).step_by(RUN).map(move |first| (row as u32, first));
    let (rows, firsts): (Vec<_>, Vec<_>) = chosen.flat_map(of_row).unzip();
    // The row of each point, and its entry in the matrix unless it is padding.
    let entries = (0..rows.len() * RUN).into_par_iter().with_min_len(CHUNK).map(|point| {
        let row = rows[point / RUN] as usize;
        let entry = firsts[point / RUN] + point % RUN;
        (row, (entry < matrix.starts[row + 1]).then_some(entry))
    });
    let column =
        |(row, entry): (_, Option<usize>)| entry.map_or_else(|| pad(row), |at| matrix.columns[at]);
    let columns: Vec<_> = entries.clone().map(column).collect();
    values.par_extend(entries.map(|(_, entry)| entry.map_or(0.0, |at| matrix.values[at])));
    let points = Quadrature::gauss(Cell::Line, RUN)?;
    let sum = Basis::from_tables(&points, Mapping::Identity, 1, &[1.0; RUN], None)?;
    Ok([
        Space::nodal(Restriction::new(columns, RUN, Layout::scalar(matrix.width))?),
        Space::new(Restriction::new(rows, 1, Layout::scalar(matrix.height()))?, sum)?,
    ])
}

fn between(backend: &Backend, x: &Space, values: &[f64], out: &Space) -> Result<Operator> {
    let entry = &PointData::zeros(backend, out, 1)?;
    entry.set(values)?;
    let operator = Operator::new(backend, sparse_product::Fields { x, entry, out })?;
    Ok(operator.with_factors(Factors::Recomputed))
}

#[qfunction]
fn sparse_product(x: RefValue, entry: Stored<f64>) -> RefValue {
    RefValue(entry.0 * x.0)
}
