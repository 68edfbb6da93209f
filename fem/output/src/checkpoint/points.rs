//! Point data in the order of the cells' tags.

use std::ops::Range;

use quadrille_core::PointData;
use quadrille_fem::{Error, Mesh, Result};
use rustc_hash::FxHashMap;

use super::ranks::Runs;

/// The width of the [`PointOrder::table`].
pub(super) const COLUMNS: usize = 4;

/// Reference coordinates run from 0 to 1, and another machine may round them otherwise.
pub(super) const ROUNDING: f64 = 1e-10;

/// The elements of some point data, sorted as a checkpoint holds them.
pub(super) struct PointOrder {
    scalars: usize,
    elements: Vec<Run>,
}

/// The values on one element.
struct Run {
    /// The place of its cell in the order of tags.
    rank: usize,
    /// 0 inside the cell, or one more than the local number of a face.
    side: usize,
    points: usize,
    /// The [`weighted_mean`] of their reference coordinates.
    mean: [f64; 3],
    /// Where they lie in the data's own order.
    values: Range<usize>,
}

impl PointOrder {
    pub(super) fn new(mesh: &Mesh, data: &PointData) -> Result<Self> {
        mesh.ensure_holds(data)?;
        let ranks = mesh.tag_places();
        let mut elements = Vec::new();
        let mut end = 0;
        // The elements of a block have the same rule.
        let mut means = FxHashMap::default();
        for (((cell, points), face), rule) in
            data.elements().zip(data.faces()).zip(data.reference_points())
        {
            let rank = *ranks.get(cell).ok_or_else(|| {
                Error::bad_output(format!(
                    "the point data has values on cell {cell}, but the checkpoint's mesh has {} cells",
                    ranks.len()
                ))
            })?;
            let values = end..end + points * data.scalars();
            end = values.end;
            let mean = match rule {
                [] | [_] => weighted_mean(rule),
                _ => *means.entry(rule.as_ptr()).or_insert_with(|| weighted_mean(rule)),
            };
            elements.push(Run {
                rank,
                side: face.map_or(0, |face| face + 1),
                points,
                mean,
                values,
            });
        }
        elements.sort_by_key(|run| (run.rank, run.side));
        Ok(Self { scalars: data.scalars(), elements })
    }

    /// Each element's place, side, points and scalars, and where they lie in the table of all ranks. Collective.
    pub(super) fn table(&self, mesh: &Mesh) -> Result<(Runs, Vec<u64>)> {
        let row =
            |run: &Run| [run.rank, run.side, run.points, self.scalars].map(|number| number as u64);
        let rows = Runs::new(mesh, self.elements.iter().map(|run| [run.rank, COLUMNS]))?;
        Ok((rows, self.elements.iter().flat_map(row).collect()))
    }

    /// Each element's mean point, and where those lie in the table of all ranks. Collective.
    pub(super) fn rules(&self, mesh: &Mesh) -> Result<(Runs, Vec<f64>)> {
        let rows = Runs::new(mesh, self.elements.iter().map(|run| [run.rank, 3]))?;
        Ok((rows, self.elements.iter().flat_map(|run| run.mean).collect()))
    }

    /// Collective.
    pub(super) fn runs(&self, mesh: &Mesh) -> Result<Runs> {
        Runs::new(mesh, self.elements.iter().map(|run| [run.rank, run.values.len()]))
    }

    pub(super) fn export(&self, own: &[f64]) -> Vec<f64> {
        self.places().map(|place| own[place]).collect()
    }

    pub(super) fn import(&self, sorted: &[f64]) -> Vec<f64> {
        let mut own = vec![0.0; sorted.len()];
        for (place, &value) in self.places().zip(sorted) {
            own[place] = value;
        }
        own
    }

    fn places(&self) -> impl Iterator<Item = usize> {
        self.elements.iter().flat_map(|run| run.values.clone())
    }
}

/// Σ sin(k²) xₖ / n over the points k = 1 to n. The weights follow no pattern, so that this changes
/// with the order of the points, and with any move of them, symmetric or not.
fn weighted_mean(points: &[[f64; 3]]) -> [f64; 3] {
    let mut mean = [0.0; 3];
    for (index, point) in points.iter().enumerate() {
        let weight = ((index + 1) as f64).powi(2).sin() / points.len() as f64;
        for axis in 0..3 {
            mean[axis] += weight * point[axis];
        }
    }
    mean
}
