//! Between the values on a rank's cells and the arrays of a checkpoint, which cover the whole mesh.

use crate::{Mesh, Result};

/// A rank's values as runs, in rising order of their cells' places in the order of tags.
pub(super) struct Runs<'a> {
    mesh: &'a Mesh,
    /// Each run's place and length.
    own: Vec<[usize; 2]>,
}

impl<'a> Runs<'a> {
    pub(super) fn new(mesh: &'a Mesh, own: impl Iterator<Item = [usize; 2]>) -> Self {
        Self { mesh, own: own.collect() }
    }

    /// A run for each cell, whose length `len` gives from its block.
    pub(super) fn of_cells(mesh: &'a Mesh, len: impl Fn(usize) -> usize) -> Self {
        let places = mesh.tag_places();
        let run = |(block, index): (usize, usize)| {
            [places[mesh.blocks()[block].range().start + index], len(block)]
        };
        Self::new(mesh, mesh.cells_by_tag().into_iter().map(run))
    }

    /// The values of every rank, in the order of the places. Collective.
    pub(super) fn gather(&self, own: Vec<f64>) -> Result<Vec<f64>> {
        let Some(whole) = self.mesh.distribution() else { return Ok(own) };
        let (all, mut runs, mut start) = (whole.world.concatenate(&own)?, Vec::new(), 0);
        for [place, len] in self.of_all_ranks()? {
            runs.push((place, start..start + len));
            start += len;
        }
        runs.sort_by_key(|run| run.0);
        Ok(runs.into_iter().flat_map(|(_, range)| &all[range]).copied().collect())
    }

    /// This rank's part of what `gather` gave, or `None` if that has another length. Collective.
    pub(super) fn pick(&self, whole: &[f64]) -> Result<Option<Vec<f64>>> {
        let mut runs = self.of_all_ranks()?;
        if runs.iter().map(|run| run[1]).sum::<usize>() != whole.len() {
            return Ok(None);
        }
        runs.sort_by_key(|run| run[0]);
        let (mut own, mut start) = (Vec::new(), 0);
        for [place, len] in runs {
            if self.own.binary_search_by_key(&place, |run| run[0]).is_ok() {
                own.extend_from_slice(&whole[start..start + len]);
            }
            start += len;
        }
        Ok(Some(own))
    }

    fn of_all_ranks(&self) -> Result<Vec<[usize; 2]>> {
        let Some(whole) = self.mesh.distribution() else { return Ok(self.own.clone()) };
        let own: Vec<_> = self.own.as_flattened().iter().map(|&number| number as f64).collect();
        let all = whole.world.concatenate(&own)?;
        Ok(all.as_chunks().0.iter().map(|run| run.map(|number| number as usize)).collect())
    }
}
