//! The small vector on which elements work if they touch another rank's nodes.

use std::sync::Arc;

use super::halo::{Routes, add_at, picked};
use super::{Communicator, Halo};
use crate::error::ensure_size;
use crate::space::{Block, Constraints};
use crate::{Error, Layout, Restriction, Result, Space};

/// A list of nodes: copies of the owned ones that are lent or that border blocks touch, then the
/// ghosts. A restriction that is `on_border` addresses this list, not the space's vector.
#[derive(Debug, PartialEq)]
pub(crate) struct Border {
    pub components: usize,
    /// The node of the vector behind each copy.
    pub copies: Vec<u32>,
    pub nodes: usize,
    pub routes: Routes,
    /// The number of nodes that lower ranks own, or `None` if every rank holds the whole vector.
    pub first: Option<usize>,
}

impl Border {
    /// The border of one node that every rank holds, and adds to.
    pub(crate) fn replicated(world: &Communicator, components: usize) -> Self {
        let routes = Routes { world: world.clone(), lent: Vec::new(), borrowed: Vec::new() };
        Self { components, copies: vec![0], nodes: 1, routes, first: None }
    }

    pub(crate) fn len(&self) -> usize {
        self.nodes * self.components
    }

    /// The border's values, given `width` at each node of the vector. Collective.
    pub(crate) fn spread(&self, owned: &[f64], width: usize) -> Result<Vec<f64>> {
        let mut values: Vec<_> = picked(owned, &self.copies, width).collect();
        values.resize(self.nodes * width, 0.0);
        self.routes.lend(Some(&values), width)?;
        self.routes.borrow(&mut values, width)?;
        Ok(values)
    }

    /// Adds to each copy what other ranks hold for its node. Collective.
    pub(crate) fn collect(&self, values: &mut [f64], width: usize) -> Result<()> {
        if self.first.is_none() {
            return self.routes.world.sum(values);
        }
        self.routes.send_sums(values, width)?;
        self.routes.add_sums(values, width)
    }

    /// Adds every rank's border `values` into the vectors of their owners. Collective.
    pub(crate) fn add_into(
        &self,
        owned: &mut [f64],
        values: &mut [f64],
        width: usize,
    ) -> Result<()> {
        self.collect(values, width)?;
        add_at(owned, &self.copies, width, values.iter().copied());
        Ok(())
    }
}

impl Space {
    /// This rank's part of a space that spans them all. Its vectors hold [`Halo::owned`] nodes only, with
    /// their components side by side, and constraints name entries of those.
    ///
    /// `self` must have no constraints, and offsets into an interleaved layout of the halo's local
    /// nodes. Blocks with no ghosts run while the exchange is under way, so put the elements that have
    /// some in blocks of their own.
    pub fn distributed(&self, halo: &Halo) -> Result<Self> {
        let (sharing, components) = (&*halo.0, self.components());
        let (places, owned) = (&sharing.places, sharing.owned.len());
        let reason = "the halo's local nodes hold";
        ensure_size("the length of the space", self.len(), reason, places.len() * components)?;
        let nodes = |block| plain_offsets(block, Layout::interleaved(places.len(), components));
        let offsets = self.blocks.iter().map(nodes).collect::<Option<Vec<_>>>();
        let is_free = self.constraints.is_empty() && self.constraints.border.is_none();
        let offsets = offsets.filter(|_| is_free).ok_or_else(|| {
            Error::invalid(
                "a space to distribute needs offsets with none absent, an interleaved layout, and no \
                 constraints yet",
            )
        })?;

        let has_ghosts =
            |offsets: &[u32]| offsets.iter().any(|&n| places[n as usize] as usize >= owned);
        let on_border: Vec<_> = offsets.iter().map(|offsets| has_ghosts(offsets)).collect();
        let touched =
            offsets.iter().zip(&on_border).filter(|pair| *pair.1).flat_map(|pair| *pair.0);
        let (border, border_places) = border(halo, components, touched);
        let block = |((block, offsets), on_border): ((&Block, &[u32]), bool)| {
            let placed = offsets.iter().map(|&node| places[node as usize]);
            let restriction = if on_border {
                let offsets = placed.map(|place| border_places[place as usize]).collect();
                block.restriction.renumbered(offsets, Layout::interleaved(border.nodes, components))
            } else {
                block
                    .restriction
                    .renumbered(placed.collect(), Layout::interleaved(owned, components))
            };
            Ok(Block { restriction: restriction?.marked(on_border), ..block.clone() })
        };
        let blocks =
            self.blocks.iter().zip(offsets).zip(on_border).map(block).collect::<Result<_>>()?;
        let space = self.with_blocks(blocks).over(owned * components, components);
        Ok(space.with_border(border))
    }

    pub(crate) fn with_border(mut self, border: Border) -> Self {
        self.constraints = Arc::new(Constraints::default().with_border(Some(Arc::new(border))));
        self
    }
}

fn plain_offsets(block: &Block, layout: Layout) -> Option<&[u32]> {
    let restriction: &Restriction = &block.restriction;
    let addressing = restriction.addressing();
    let is_plain = restriction.layout() == layout && !addressing.constrained;
    addressing.offsets.map(|offsets| &offsets[..]).filter(|_| is_plain)
}

/// The border that holds the `touched` local nodes, and the place in it of each place in the halo.
fn border<'a>(
    halo: &Halo,
    components: usize,
    touched: impl Iterator<Item = &'a u32>,
) -> (Border, Vec<u32>) {
    let sharing = &*halo.0;
    let (count, owned) = (sharing.places.len(), sharing.owned.len());
    let mut is_held = vec![false; count];
    let lent = sharing.routes.lent.iter().flat_map(|(_, nodes)| nodes).copied();
    for place in touched.map(|&node| sharing.places[node as usize]).chain(lent) {
        is_held[place as usize] = true;
    }
    let copies: Vec<_> = (0..owned as u32).filter(|&place| is_held[place as usize]).collect();
    let mut places = vec![u32::MAX; count];
    for (new, old) in (0..).zip(copies.iter().copied().chain(owned as u32..count as u32)) {
        places[old as usize] = new;
    }
    let mut routes = sharing.routes.clone();
    for node in routes.lent.iter_mut().flat_map(|(_, nodes)| nodes) {
        *node = places[*node as usize];
    }
    let dropped = owned - copies.len();
    for (_, nodes) in &mut routes.borrowed {
        *nodes = nodes.start - dropped..nodes.end - dropped;
    }
    (
        Border { components, copies, nodes: count - dropped, routes, first: Some(sharing.first) },
        places,
    )
}
