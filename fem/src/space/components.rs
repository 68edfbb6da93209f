//! How many values a space has at each node, and whether they make a vector.

use std::sync::Arc;

use quadrille_mesh::error::ensure_limit;

use super::FunctionSpace;
use super::constraints::has_turning_link;
use super::nodes::Nodes;
use crate::{Error, Result};

/// Far more than a kernel could hold at a point.
const MAX_COMPONENTS: usize = 1 << 16;

impl FunctionSpace {
    /// The space whose fields have `components` functions of this one's family and order.
    ///
    /// If a periodic link of the mesh rotates, an H¹ space with one for each coordinate must say what they
    /// are, by [`with_vector_components`](Self::with_vector_components) or
    /// [`with_scalar_components`](Self::with_scalar_components).
    pub fn with_components(self, components: usize) -> Result<Self> {
        let may_be_vector = components > 1 && components == self.mesh().space_dimension();
        if self.is_continuous() && may_be_vector && has_turning_link(self.mesh()) {
            return Err(Error::bad_space(format!(
                "a periodic link of the mesh rotates, and {components} components may or may not turn with \
                 it; call `with_vector_components()` for a displacement or a velocity, or \
                 `with_scalar_components({components})` for separate quantities"
            )));
        }
        let space = self.with_scalar_components(components)?;
        if may_be_vector { space.declared_a_vector() } else { Ok(space) }
    }

    /// The space whose fields are `components` separate quantities, such as concentrations. Each is the
    /// same on both sides of any periodic link.
    pub fn with_scalar_components(self, components: usize) -> Result<Self> {
        if components == 0 {
            return Err(Error::bad_space("a space has 0 components; give it at least one"));
        }
        ensure_limit("the number of components", components as u128, MAX_COMPONENTS)?;
        self.reshaped(components, false)
    }

    /// The space whose fields are vectors, with a component for each coordinate, such as a displacement.
    ///
    /// In H¹ they turn with a periodic link that rotates. Each side of it then has nodes of its own, and
    /// the entries of one side are [tied](Self::with_ties) to those of the other.
    pub fn with_vector_components(self) -> Result<Self> {
        let turns = self.is_continuous() && has_turning_link(self.mesh());
        let components = self.mesh().space_dimension();
        self.reshaped(components, turns)?.declared_a_vector()
    }

    fn reshaped(mut self, components: usize, turns: bool) -> Result<Self> {
        let turned = self.nodes.images.is_some();
        if components != self.components || turns != turned {
            self.constraints.ensure_free_of_components()?;
        }
        if turns && !turned {
            self.nodes = Arc::new(self.nodes.split_at_seams()?);
        } else if turned && !turns {
            let number = || Nodes::new(self.mesh(), self.nodes.family, self.order());
            self.nodes = Arc::new(self.backend.threads().install(number)?);
        }
        Self { components, ..self }.rebuilt()
    }
}
