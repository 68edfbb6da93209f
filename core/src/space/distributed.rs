//! Spaces whose vectors span ranks.

use std::sync::Arc;

use quadrille_base::{Error, Result, ensure_size};
use quadrille_comm::{GhostLayout, Halo};

use super::{Constraints, ElementBlock};
use crate::{Layout, Restriction, Space};

impl Space {
    /// This rank's part of a space that spans them all. Its vectors hold [`Halo::owned`] nodes only, with
    /// their components side by side, and constraints name entries of those.
    ///
    /// `self` must have no constraints, and offsets into an interleaved layout of the halo's local
    /// nodes. Blocks with no ghosts run while the exchange is under way, so put the elements that have
    /// some in blocks of their own.
    pub fn distributed(&self, halo: &Halo) -> Result<Self> {
        self.distributed_with(halo, |_| false)
    }

    /// The same, where the blocks whose index `waits` picks count as having ghosts. Spaces that share
    /// a vector must agree about that.
    #[doc(hidden)]
    pub fn distributed_with(&self, halo: &Halo, waits: impl Fn(usize) -> bool) -> Result<Self> {
        let sharing = &*halo.0;
        let components = self.components();
        let places = &sharing.places;
        let owned = sharing.owned.len();
        let reason = "the halo's local nodes hold";
        ensure_size("the length of the space", self.len(), reason, places.len() * components)?;
        let nodes = |block| plain_offsets(block, Layout::interleaved(places.len(), components));
        let offsets = self.blocks.iter().map(nodes).collect::<Option<Vec<_>>>();
        let is_free = self.constraints.is_empty() && self.constraints.ghost_layout.is_none();
        let offsets = offsets.filter(|_| is_free).ok_or_else(|| {
            Error::bad_space(
                "a space to distribute needs offsets with none absent, an interleaved layout, and no \
                 constraints yet",
            )
        })?;

        let mut ghost_layout = GhostLayout { components, ..sharing.ghost_layout.clone() };
        let mut copies = vec![u32::MAX; owned];
        let mut placed = Vec::new();
        for (block, offsets) in offsets.into_iter().enumerate() {
            let mut offsets: Vec<_> = offsets.iter().map(|&node| places[node as usize]).collect();
            let in_ghost_vector =
                waits(block) || offsets.iter().any(|&place| place as usize >= owned);
            for place in offsets.iter_mut().filter(|_| in_ghost_vector) {
                *place = match copies.get_mut(*place as usize) {
                    None => *place - owned as u32,
                    Some(copy @ &mut u32::MAX) => {
                        *copy = ghost_layout.add_copy(*place);
                        *copy
                    }
                    Some(copy) => *copy,
                };
            }
            placed.push((offsets, in_ghost_vector));
        }
        let block = |(block, (offsets, in_ghost_vector)): (&ElementBlock, (Vec<u32>, bool))| {
            let layout = Layout::interleaved(
                if in_ghost_vector { ghost_layout.nodes } else { owned },
                components,
            );
            let restriction =
                block.restriction.renumbered(offsets, layout)?.marked(in_ghost_vector);
            Ok(ElementBlock { restriction, ..block.clone() })
        };
        let blocks = self.blocks.iter().zip(placed).map(block).collect::<Result<_>>()?;
        Ok(self
            .with_blocks(blocks)
            .over(owned * components, components)
            .with_ghost_layout(ghost_layout))
    }

    pub(crate) fn with_ghost_layout(mut self, ghost_layout: GhostLayout) -> Self {
        self.constraints =
            Arc::new(Constraints::default().with_ghost_layout(Some(Arc::new(ghost_layout))));
        self
    }
}

fn plain_offsets(block: &ElementBlock, layout: Layout) -> Option<&[u32]> {
    let restriction: &Restriction = &block.restriction;
    let addressing = restriction.addressing();
    // With one component, a blocked layout is the same thing.
    let own = restriction.layout();
    let is_scalar =
        restriction.components() == 1 && own == Layout::scalar(restriction.vector_len());
    let is_plain = (own == layout || is_scalar) && !addressing.constrained;
    addressing.offsets.map(|offsets| &offsets[..]).filter(|_| is_plain)
}
