//! Assembly across ranks: each assembles its own elements, and the whole is the sum.

use std::sync::Arc;

use super::Assembler;
use crate::operator::{Nodes, Side, Sides, Tap};
use crate::parallel::Border;
use crate::plugin::Access;
use crate::space::Constraints;
use crate::{Error, Layout, Operator, Restriction, Result, Vector};

/// One rank's term of a matrix that spans them all, from [`Operator::rank_part`].
///
/// Entry (i, j) of `operator` adds to entry (`rows[i]`, `columns[j]`) of the whole, where vectors are
/// numbered through the ranks in turn. Entries with a number of −1 are to be dropped.
#[derive(Debug)]
#[non_exhaustive]
pub struct RankPart {
    /// An operator with no halo, which assembles in any form. It is on the rank's own entries, followed
    /// by some copies of those and by its ghosts.
    pub operator: Operator,
    /// The global number of each row.
    pub rows: Vec<i64>,
    /// The global number of each column.
    pub columns: Vec<i64>,
}

impl Operator {
    /// This rank's term of the matrix, with global numbers for it. Collective.
    pub fn rank_part(&self) -> Result<RankPart> {
        let (input, output) = self.both_sides("a rank's part of a matrix")?;
        let ((columns, input), (rows, output)) = (Extended::new(input)?, Extended::new(output)?);
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        let forms = self.planned().iter().map(|form| {
            form.active_part()
                .map_active(|tap| input.tap(tap, &mut inputs), |tap| output.tap(tap, &mut outputs))
        });
        let forms = forms.collect::<Result<_>>()?;
        let sides =
            Sides { input: Some(input.side), output: Some(output.side), ..self.sides().clone() };
        Ok(RankPart { operator: self.with_planned(forms, sides), rows, columns })
    }

    /// The border of a side that spans ranks.
    pub(crate) fn border(&self) -> Option<&Arc<Border>> {
        let Sides { input, output, .. } = self.sides();
        output.iter().chain(input).find_map(|side| side.constraints.border.as_ref())
    }
}

/// A side's vector followed by its border's.
struct Extended {
    side: Side,
    layout: Layout,
    /// That of the border's restrictions, unless they are of stacked spaces.
    border_layout: Layout,
    width: usize,
    owned_nodes: u32,
}

impl Extended {
    /// Also gives each entry's global number.
    fn new(side: &Side) -> Result<(Vec<i64>, Self)> {
        let spread =
            side.constraints.border.as_ref().and_then(|border| Some((border, border.first?)));
        let Some((border, first)) = spread else {
            return Err(Error::invalid("a rank's part needs spaces from `Space::distributed`"));
        };
        let (width, fixed) = (border.components, &side.constraints.fixed);
        let mut numbers: Vec<_> = (first * width..).take(side.len).map(|n| n as f64).collect();
        let mut free = numbers.clone();
        fixed.iter().for_each(|&entry| free[entry] = -1.0);
        numbers.extend(border.spread(&free, width)?);
        let fixed =
            fixed.iter().copied().chain((side.len..numbers.len()).filter(|&e| numbers[e] < 0.0));
        let constraints = Arc::new(Constraints::new(fixed.collect(), None, Default::default())?);
        let extended = Self {
            side: Side { len: numbers.len(), constraints },
            layout: Layout::interleaved(numbers.len() / width, width),
            border_layout: Layout::interleaved(border.nodes, width),
            width,
            owned_nodes: (side.len / width) as u32,
        };
        Ok((numbers.into_iter().map(|number| number as i64).collect(), extended))
    }

    /// `known` keeps taps that shared a restriction doing so.
    fn tap(&self, tap: &Tap, known: &mut Vec<[Restriction; 2]>) -> Result<Tap> {
        let Some(nodes) = tap.nodes() else { return Ok(tap.clone()) };
        let old = &nodes.restriction;
        let restriction =
            match (known.iter().find(|[other, _]| other.is(old)), old.addressing().offsets) {
                (Some([_, new]), _) => new.clone(),
                (None, _) if tap.is_on_border() && old.layout() != self.border_layout => old
                    .embedded(self.owned_nodes as usize * self.width, self.side.len)
                    .marked(false),
                (None, Some(offsets)) if tap.is_on_border() => {
                    let offsets = offsets.iter().map(|offset| offset + self.owned_nodes).collect();
                    old.renumbered(offsets, self.layout)?.marked(false)
                }
                (None, _) => old.embedded(0, self.side.len),
            };
        known.push([old.clone(), restriction.clone()]);
        Ok(Nodes { restriction, ..nodes.clone() }.tap(tap.component, tap.quantity, tap.index))
    }
}

/// Turns the diagonal, or the point blocks, of a rank's part into those of the entries that it owns.
#[derive(Debug)]
pub(super) struct Collector {
    border: Arc<Border>,
    /// The number of values in each row.
    width: usize,
    rows: Vec<i64>,
    pub len: usize,
}

impl Collector {
    /// What `assembler` makes of the rank's part, if `operator` spans ranks.
    pub(super) fn around(
        operator: &Operator,
        assembler: fn(&Operator) -> Result<Assembler>,
    ) -> Result<Option<Assembler>> {
        let Some(border) = operator.border().cloned() else { return Ok(None) };
        let RankPart { operator: part, rows, .. } = operator.rank_part()?;
        if rows.is_empty() {
            // With no nodes it has no layout to find point blocks by, and no neighbour to wait for.
            return Assembler::diagonal(&part).map(Some);
        }
        let Assembler(values, _) = assembler(&part)?;
        let width = values.output_len() / rows.len();
        Ok(Some(Assembler(
            values,
            Some(Self { border, width, rows, len: operator.output_len() * width }),
        )))
    }

    pub(super) fn run(&self, part: &Operator, values: &mut Vector, access: Access) -> Result<()> {
        let reason = "the assembler has";
        crate::error::ensure_size(
            "the length of the assembled values",
            values.len(),
            reason,
            self.len,
        )?;
        let (mut all, failure) = match part.evaluate()?.to_vec() {
            Err(error) if part.backend().postpones(&error) => {
                (vec![f64::NAN; part.output_len()], Some(error))
            }
            all => (all?, None),
        };
        for (row, _) in all.chunks_mut(self.width).zip(&self.rows).filter(|pair| *pair.1 < 0) {
            row.fill(0.0);
        }
        let (owned, border) = all.split_at_mut(self.len);
        self.border.add_into(owned, border, self.border.components * self.width)?;
        let mut owned = Vector::from_slice(part.backend(), owned)?;
        failure.into_iter().for_each(|error| owned.condemn(error));
        if access == Access::Update { values.axpy(1.0, &owned) } else { values.copy_from(&owned) }
    }
}
