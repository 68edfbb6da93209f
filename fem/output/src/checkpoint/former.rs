//! Reading the arrays of a file of format 1 whose cells or faces are turned otherwise than the mesh's.
//!
//! Only their reader knows the points of point data, so the arrays stay as they were saved. The cells that they
//! were saved on stay with them, under `former`, also when the checkpoint is written again.

use std::ops::Range;
use std::sync::Arc;

use quadrille_core::PointData;
use quadrille_fem::Result;
use quadrille_fem::space::FunctionSpace;

use super::matching::{self, Matching};
use super::npz::{Array, Kind};
use super::{Checkpoint, floats, unsigned};

impl Checkpoint {
    /// Makes the file's cells the former ones, on which all its fields lie.
    pub(super) fn set_cells_aside(&mut self) {
        for name in ["tags", "marks"] {
            if let Some(array) = self.arrays.remove(&format!("cells/{name}")) {
                self.arrays.insert(format!("former/{name}"), array);
            }
        }
        let fields = self.arrays.keys().filter(|name| name.starts_with("field/"));
        for name in Vec::from_iter(fields.cloned()) {
            self.arrays.insert(format!("former/{name}"), unsigned(Vec::new()));
        }
    }

    /// Finds the former cells in the mesh, and says whether they are all there. Collective.
    pub(super) fn match_former_cells(&mut self) -> Result<bool> {
        let tags = self.whole(self.get("former", "tags", Kind::Unsigned)?)?;
        let marks = floats(self.whole(self.get("former", "marks", Kind::Float)?)?);
        self.ensure_memory(matching::BYTES * tags.len() as u128)?;
        self.former = Matching::new(&self.mesh, &tags, marks.as_chunks().0)?.map(Arc::new);
        Ok(self.former.is_some())
    }

    /// How to read a field, if it lies on the former cells.
    pub(super) fn former_cells_of(&self, field: &str) -> Option<&Matching> {
        self.former
            .as_deref()
            .filter(|_| self.arrays.contains_key(&format!("former/field/{field}")))
    }

    /// This rank's part of such a field, if it has the right length. Collective.
    pub(super) fn former_field(
        &self,
        cells: &Matching,
        values: &Array,
        space: &FunctionSpace,
    ) -> Result<Option<Vec<f64>>> {
        cells.field(space, values.len(), |parts| self.parts(values, parts).map(floats))
    }

    /// Point data of format 1 in the order of `data`, if `table` lists the same cells or faces. Collective.
    pub(super) fn former_points(
        &self,
        values: &Array,
        table: &Array,
        data: &PointData,
    ) -> Result<Option<Vec<f64>>> {
        let cells = match &self.former {
            Some(cells) => cells,
            None => &Matching::same(&self.mesh, self.get("cells", "tags", Kind::Unsigned)?.len()),
        };
        let table: Vec<_> = self.whole(table)?.into_iter().map(|entry| entry as usize).collect();
        let rows = table.as_chunks().0;
        self.ensure_memory(matching::BYTES * (rows.len() + self.mesh.cell_count()) as u128)?;
        let pick = |parts: &[Range<usize>]| self.parts(values, parts).map(floats);
        cells.points(&self.mesh, data, rows, values.len(), pick)
    }

    /// Collective.
    fn whole(&self, array: &Array) -> Result<Vec<u64>> {
        self.ensure_memory(16 * array.len() as u128)?;
        self.parts(array, std::slice::from_ref(&(0..array.len())))
    }

    /// Collective.
    fn parts(&self, array: &Array, parts: &[Range<usize>]) -> Result<Vec<u64>> {
        let picked = array.pick(parts).map_err(|cause| self.unreadable(cause));
        Ok(self.mesh.together(picked)?.expect("an array from a file is not one rank's part"))
    }
}
