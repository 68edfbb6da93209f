//! Which field a space stands for, through its parts, its constraints and its stacks.

use std::sync::Arc;

use quadrille_base::{Result, version};

use super::{Constraints, Space};
use crate::Vector;

#[derive(Clone, Debug)]
pub(crate) struct Identity {
    /// A number that only the spaces derived from one space share.
    pub origin: u64,
    /// Its place in each stack that holds it, from the outermost in.
    pub stack_places: Vec<usize>,
    pub null_modes: Option<NullModes>,
}

impl Identity {
    pub(super) fn new() -> Self {
        Self { origin: version::next(), stack_places: Vec::new(), null_modes: None }
    }
}

/// The functions that a field's operators take to zero.
#[doc(hidden)]
#[derive(Clone)]
pub struct NullModes {
    /// Makes each, with its image under the mass matrix. They are vectors of the space as it was before any
    /// stacking. Collective.
    pub make: Arc<dyn Fn() -> Result<Vec<[Vector; 2]>> + Send + Sync>,
    pub has_rotations: bool,
}

impl std::fmt::Debug for NullModes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("NullModes")
    }
}

impl Space {
    /// The same space, whose operators tell solvers of a null space.
    #[doc(hidden)]
    pub fn with_null_modes(mut self, modes: NullModes) -> Self {
        self.identity.null_modes = Some(modes);
        self
    }

    /// The same functions with nothing fixed, tied or left out.
    #[doc(hidden)]
    pub fn without_constraints(&self) -> Self {
        let free = Constraints::default().with_ghost_layout(self.constraints.ghost_layout.clone());
        let identity = Identity { null_modes: None, ..self.identity.clone() };
        Self { constraints: Arc::new(free), identity, ..self.clone() }
    }
}
