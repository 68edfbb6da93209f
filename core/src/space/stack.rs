//! Several spaces in one vector.

use std::ops::Range;
use std::sync::Arc;

use super::{Block, Space};
use crate::error::checked_product;
use crate::operator::{Computed, Side, Sides, sparse};
use crate::parallel::Border;
use crate::{Backend, Operator, Result};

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
        let border = Border::stacked(&spaces)?;
        let mut stacked: Vec<_> = spaces.into_iter().cloned().collect();
        let border_len = |border: &Option<Arc<Border>>| border.as_ref().map_or(0, |b| b.len());
        let mut border_start = 0;
        for (place, (space, Range { start, .. })) in stacked.iter_mut().zip(ranges).enumerate() {
            space.identity.stack_places.insert(0, place);
            let embed = |block: &Block| {
                let restriction = match block.restriction.on_border {
                    true => block.restriction.embedded(border_start, border_len(&border)),
                    false => block.restriction.embedded(start, len),
                };
                Block { restriction, ..block.clone() }
            };
            let own = space.range();
            space.blocks = space.blocks.iter().map(embed).collect();
            let values = space.constraints.prescribed.as_ref().and(prescribed.clone());
            border_start += border_len(&space.constraints.border);
            let constraints = space.constraints.stacked(place, start, values)?;
            space.constraints = Arc::new(constraints.with_border(border.clone()));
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
        let input = Side::free(space.len);
        let output = Side::free(space.range().len());
        let sides = Sides { input: Some(input), output: Some(output), ..Sides::default() };
        Ok(Self::from_forms(backend, vec![sparse::slice(space.range(), space.len)?], sides))
    }
}
