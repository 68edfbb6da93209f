//! Vectors of a space as operators read them: passive fields, and completed vectors.

use std::sync::Arc;

use quadrille_base::{Error, Result, ensure_size};

use super::{ActiveVector, GhostCopy};
use crate::space::Constraints;
use crate::{Shared, Space, Vector};

/// A passive field, from [`Space::field`].
#[derive(Clone, Debug)]
pub struct Field {
    pub(crate) space: Space,
    pub(crate) values: Shared<Vector>,
    pub(crate) ghost_copy: Option<Arc<GhostCopy>>,
}

impl Space {
    /// A passive field: the function that `values` holds in this space, with its own fixed and tied entries.
    /// As an output, each apply overwrites it. For a `Uniform`, a `Sum` or a `Max`, `values` holds its scalars.
    pub fn field(&self, values: &Shared<Vector>) -> Field {
        let free = Constraints::default().with_ghost_layout(self.constraints.ghost_layout.clone());
        let ghost_copy =
            GhostCopy::new(values, ActiveVector { len: self.len(), constraints: Arc::new(free) });
        Field { space: self.clone(), values: values.clone(), ghost_copy }
    }

    /// The mesh's coordinates as a passive field at this space's points, for QFunctions that work out
    /// their own geometric factors from its `RefGrad`.
    pub fn coordinates(&self) -> Result<Field> {
        let missing = || {
            Error::bad_geometry(
                "the space has no coordinates; give it some with `Space::with_geometry`",
            )
        };
        let first =
            self.blocks.first().and_then(|block| block.geometry.as_ref()).ok_or_else(missing)?;
        let space = self.map_blocks(|block| {
            let geometry = block
                .geometry
                .as_ref()
                .filter(|geometry| geometry.coordinates().is(first.coordinates()));
            geometry.ok_or_else(missing)?.block(block)
        })?;
        Ok(space
            .over(first.restriction().vector_len(), first.dimension())
            .field(first.coordinates()))
    }

    /// Gives the fixed and tied entries of `x` their values. Collective, if ties join ranks.
    pub fn complete(&self, x: &mut Vector) -> Result<()> {
        ensure_size("the length of the vector", x.len(), "the space has", self.len())?;
        if self.constraints.remote.is_empty() {
            return self.constraints.complete_on_host(x);
        }
        ActiveVector { len: self.len(), constraints: self.constraints.clone() }.complete(x)
    }
}
