//! Fields in an order that does not depend on how cells and nodes are numbered.

use quadrille_core::Vector;

use super::{FunctionSpace, ensure_size};
use crate::Result;

impl FunctionSpace {
    /// The coefficients of every cell's shape functions, ordered `[cell][node][component]`.
    ///
    /// Cells come by rising tag, those cut from one cell in the order in which refinement made
    /// them, and nodes in the order of the cell's [`Element`](quadrille_core::Element). A shared
    /// node appears in each cell that has it.
    pub fn export(&self, field: &Vector) -> Result<Vec<f64>> {
        let field = self.local_values(field)?;
        let mut values = Vec::with_capacity(self.export_len());
        for (block, index) in self.mesh().cells_by_tag() {
            values.extend(self.nodes.blocks[block].gather(index, self.components, &field));
        }
        Ok(values)
    }

    /// The field that [`export`](Self::export) gave as `values`. Where cells disagree about a shared
    /// node, the last one decides.
    pub fn import(&self, values: &[f64]) -> Result<Vector> {
        let reason = "the nodes of this space's cells hold";
        ensure_size("the number of values to import", values.len(), reason, self.export_len())?;
        self.field_from(|field| {
            self.import_into(field, values);
            Ok(())
        })
    }

    fn import_into(&self, field: &mut [f64], mut rest: &[f64]) {
        let components = self.components;
        for (block, index) in self.mesh().cells_by_tag() {
            let block = &self.nodes.blocks[block];
            let (own, others) = rest.split_at(block.element.len() * components);
            let mut local = own.to_vec();
            block.to_global(index, &mut local);
            for (&node, values) in block.offsets(index).iter().zip(local.chunks(components)) {
                field[node as usize * components..][..components].copy_from_slice(values);
            }
            rest = others;
        }
    }

    fn export_len(&self) -> usize {
        self.nodes.blocks.iter().map(|block| block.all_offsets().len() * self.components).sum()
    }
}
