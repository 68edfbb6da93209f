//! Several spaces in one vector.

use std::ops::Range;
use std::sync::Arc;

use quadrille_base::{Result, checked_product};
use quadrille_comm::GhostLayout;

use super::form::sparse;
use super::{ActiveVector, ActiveVectors, Computed};
use crate::space::{ElementBlock, Space};
use crate::{Backend, Error, Operator};

impl Space {
    /// The same spaces over one long vector that holds theirs end to end, as for velocity and pressure.
    /// Each keeps its constraints, and its fixed entries go on following its own prescribed values.
    ///
    /// For a term on faces or on one material, stack again with that part in its space's place.
    pub fn stack<const N: usize>(spaces: [&Self; N]) -> Result<[Self; N]> {
        Ok(Self::stack_all(spaces)?.try_into().expect("there is one for each"))
    }

    /// As [`Space::stack`], for any number of spaces.
    pub fn stack_all<'a>(spaces: impl IntoIterator<Item = &'a Self>) -> Result<Vec<Self>> {
        let spaces = Vec::from_iter(spaces);
        let total = spaces.iter().fold(0_usize, |total, space| total.saturating_add(space.len));
        let len = checked_product("the length of stacked spaces", &[total], isize::MAX as usize)?;
        let mut end = 0;
        let ranges = Vec::from_iter(spaces.iter().map(|space| {
            end += space.len;
            end - space.len..end
        }));
        let given = spaces.iter().zip(&ranges).filter_map(|(space, range)| {
            Some((space.constraints.prescribed.clone()?, range.clone()))
        });
        let given: Vec<_> = given.collect();
        let prescribed = match given.is_empty() {
            true => None,
            false => Some(Computed::stacked(given, len)?),
        };
        let ghost_layout = stacked_ghosts(&spaces)?;
        let mut stacked: Vec<_> = spaces.into_iter().cloned().collect();
        let ghost_len =
            |ghost_layout: &Option<Arc<GhostLayout>>| ghost_layout.as_ref().map_or(0, |b| b.len());
        let mut ghost_start = 0;
        for (place, (space, Range { start, .. })) in stacked.iter_mut().zip(ranges).enumerate() {
            space.identity.stack_places.insert(0, place);
            let embed = |block: &ElementBlock| {
                let restriction = match block.restriction.in_ghost_vector {
                    true => block.restriction.embedded(ghost_start, ghost_len(&ghost_layout)),
                    false => block.restriction.embedded(start, len),
                };
                ElementBlock { restriction, ..block.clone() }
            };
            let own = space.range();
            space.blocks = space.blocks.iter().map(embed).collect();
            let values = space.constraints.prescribed.as_ref().and(prescribed.clone());
            ghost_start += ghost_len(&space.constraints.ghost_layout);
            let constraints = space.constraints.stacked(place, start, values)?;
            space.constraints = Arc::new(constraints.with_ghost_layout(ghost_layout.clone()));
            (space.len, space.stacked) = (len, Some(start + own.start..start + own.end));
        }
        Ok(stacked)
    }

    /// Its own entries among those of its vectors: all of them, unless it was [stacked](Space::stack).
    pub fn range(&self) -> Range<usize> {
        self.stacked.clone().unwrap_or(0..self.len)
    }
}

impl Operator {
    /// The operator that copies the [`Space::range`] of a stacked space out of the long vector, as a
    /// vector of the space that it was. Its transpose puts one back. Neither heeds constraints.
    pub fn unstack(backend: &Backend, space: &Space) -> Result<Self> {
        let input = ActiveVector::free(space.len);
        let output = ActiveVector::free(space.range().len());
        let sides =
            ActiveVectors { input: Some(input), output: Some(output), ..ActiveVectors::default() };
        Ok(Self::from_forms(backend, vec![sparse::slice(space.range(), space.len)?], sides))
    }
}

/// The ghost vectors of `spaces` end to end, as [`Space::stack`] lays their vectors, if they have any.
fn stacked_ghosts(spaces: &[&Space]) -> Result<Option<Arc<GhostLayout>>> {
    let Some(any) = spaces.iter().find_map(|space| space.constraints.ghost_layout.as_ref()) else {
        return Ok(None);
    };
    let mut whole = GhostLayout::empty(&any.world, 1, Some(0));
    let mut shift = 0;
    for space in spaces {
        let ghost_layout = space.constraints.ghost_layout.as_ref();
        let ghost_layout = ghost_layout
            .filter(|ghost_layout| ghost_layout.first.is_some() && ghost_layout.world == any.world);
        let ghost_layout = ghost_layout.ok_or_else(|| {
            Error::wrong_ranks(
                "on several ranks, every space of a stack must be distributed over them; keep \
                     constants and point values in vectors of their own",
            )
        })?;
        whole.append(ghost_layout, shift);
        shift += space.len();
    }
    checked_product("a rank's stacked entries", &[shift + whole.len()], i32::MAX as usize)?;
    Ok(Some(Arc::new(whole)))
}
