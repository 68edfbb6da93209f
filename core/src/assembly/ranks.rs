//! Assembly across ranks: each assembles its own elements, and the whole is the sum.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Assembler;
use crate::operator::{Replacements, Side, Sides, Tap};
use crate::parallel::{Border, Numbering, distinct};
use crate::plugin::Access;
use crate::restriction::{Combinations, Terms};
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
    /// by some copies of those, by its ghosts, and by whatever else those are tied to.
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
        let combinations = &self.sides().combinations;
        let reaches = [Reach::new(input, combinations)?, Reach::new(output, combinations)?];
        let mut further = reaches.each_ref().map(Reach::further_nodes);
        // A square operator has a square part.
        if input.len == output.len && reaches[0].border == reaches[1].border {
            let both = distinct(further.concat());
            further.fill(both);
        }
        let is_tied = reaches.iter().any(|reach| reach.is_tied);
        let mut input = Extended::new(&reaches[0], &further[0], is_tied)?;
        let mut output = Extended::new(&reaches[1], &further[1], is_tied)?;
        let forms = self.planned().iter().map(|form| {
            let read = |tap: &Tap| input.tap(tap, combinations);
            form.active_part().map_active(read, |tap| output.tap(tap, combinations))
        });
        let forms = forms.collect::<Result<_>>()?;
        let sides = Sides {
            input: Some(input.side),
            output: Some(output.side),
            combinations: [input.combinations, output.combinations].concat(),
            ..self.sides().clone()
        };
        let operator = self.with_planned(forms, sides);
        Ok(RankPart { operator, rows: output.numbers, columns: input.numbers })
    }

    /// The border of a side that spans ranks.
    pub(crate) fn border(&self) -> Option<&Arc<Border>> {
        let Sides { input, output, .. } = self.sides();
        output.iter().chain(input).find_map(|side| side.constraints.border.as_ref())
    }
}

/// All the entries of a side that a rank's elements can reach, in global numbers.
struct Reach<'a> {
    side: &'a Side,
    border: &'a Border,
    numbering: Numbering,
    /// The number of each of the border's values.
    border_numbers: Vec<usize>,
    /// Whether any rank has ties or combinations.
    is_tied: bool,
    /// The unknowns behind each constrained entry. A fixed one has none.
    constrained: BTreeMap<usize, Terms>,
    /// The operator's combinations, in terms of unknowns.
    combinations: Vec<Vec<Terms>>,
}

impl<'a> Reach<'a> {
    /// Collective.
    fn new(side: &'a Side, combinations: &[Combinations]) -> Result<Self> {
        let constraints = &side.constraints;
        let border = constraints.border.as_deref().filter(|border| border.first.is_some());
        let border = border.ok_or_else(|| {
            Error::invalid("a rank's part needs spaces from `Space::distributed`")
        })?;
        let numbering = Numbering::new(side.len, Some(border))?;
        let border_numbers = numbering.of_border(Some(border))?;
        let is_tied = numbering.any(constraints.has_ties() || !combinations.is_empty())?;
        let own = constraints.ties.keys().map(|entry| numbering.own.start + entry);
        let constrained = numbering.fetch(own.chain(border_numbers.iter().copied()), |asked| {
            let tied = asked.iter().copied().filter(|entry| constraints.ties.contains_key(entry));
            let mut rows = numbering.unit_rows(tied);
            if is_tied {
                constraints.eliminate(&numbering, &mut rows)?;
            }
            let mut rows = rows.into_iter();
            let row = |entry: &usize| match constraints.ties.contains_key(entry) {
                true => rows.next(),
                false => constraints.contains(*entry).then(Vec::new),
            };
            Ok(asked.iter().map(row).collect())
        })?;
        let mut combinations = Vec::from_iter(combinations.iter().map(|rows| rows.to_vec()));
        for rows in &mut combinations {
            constraints.eliminate(&numbering, rows)?;
        }
        Ok(Self { side, border, numbering, border_numbers, is_tied, constrained, combinations })
    }

    /// The nodes of other ranks that are reached only through ties and combinations.
    fn further_nodes(&self) -> Vec<usize> {
        let width = self.border.components;
        let known = distinct(self.border_numbers.iter().copied());
        let rows = self.constrained.values().chain(self.combinations.iter().flatten());
        let is_further = |number: &usize| {
            !self.numbering.own.contains(number) && known.binary_search(number).is_err()
        };
        distinct(rows.flatten().map(|term| term.0).filter(is_further).map(|number| number / width))
    }
}

/// A side's vector, followed by its border's and by some further nodes.
struct Extended {
    side: Side,
    numbers: Vec<i64>,
    combinations: Vec<Combinations>,
    owned: usize,
    /// That of the border's restrictions, unless they are of stacked spaces.
    border_layout: Layout,
    width: usize,
    /// Under ties, the one entry that stands for each of the border's values. An element must not reach
    /// an unknown by two entries, or the diagonal would miss what joins them.
    originals: Option<Vec<usize>>,
    restrictions: Replacements<Restriction>,
}

impl Extended {
    fn new(reach: &Reach, further: &[usize], is_tied: bool) -> Result<Self> {
        let Reach { side, border, numbering, border_numbers, constrained, .. } = reach;
        let width = border.components;
        let further = further.iter().flat_map(|node| node * width..(node + 1) * width);
        let others = Vec::from_iter(border_numbers.iter().copied().chain(further));
        let places: BTreeMap<_, _> = others.iter().copied().zip(side.len..).collect();
        let place = |number: usize| match numbering.own.contains(&number) {
            true => number - numbering.own.start,
            false => places[&number],
        };
        let local = |row: &Terms| Vec::from_iter(row.iter().map(|&(number, w)| (place(number), w)));

        let mut numbers = Vec::from_iter(numbering.own.clone().map(|number| number as i64));
        let mut fixed = side.constraints.fixed.clone();
        let tie = |&entry: &usize| (entry, local(&constrained[&(numbering.own.start + entry)]));
        let mut ties: BTreeMap<_, _> = side.constraints.ties.keys().map(tie).collect();
        for (entry, number) in (side.len..).zip(&others) {
            let row = constrained.get(number);
            numbers.push(if row.is_some() { -1 } else { *number as i64 });
            match row {
                Some(row) if row.is_empty() || place(*number) != entry => fixed.push(entry),
                Some(row) => _ = ties.insert(entry, local(row)),
                None => {}
            }
        }
        let combinations =
            reach.combinations.iter().map(|rows| Arc::new(rows.iter().map(local).collect()));
        Ok(Self {
            side: Side {
                len: numbers.len(),
                constraints: Arc::new(Constraints::new(fixed, None, ties)?),
            },
            numbers,
            combinations: combinations.collect(),
            owned: side.len,
            border_layout: Layout::interleaved(border.nodes, width),
            width,
            originals: is_tied
                .then(|| border_numbers.iter().map(|&number| place(number)).collect()),
            restrictions: Replacements::default(),
        })
    }

    /// An active tap of an operator with these `combinations`, in the extended vector.
    fn tap(&mut self, tap: &Tap, combinations: &[Combinations]) -> Result<Tap> {
        let len = self.side.len;
        let extend = |old: &Restriction| {
            if let Some(at) = combinations.iter().position(|rows| tap.combines(rows)) {
                return Ok(old.clone().combining(&self.combinations[at]));
            }
            let new = match (&self.originals, old.addressing().offsets) {
                _ if !old.on_border => old.embedded(0, len),
                (Some(originals), _) => {
                    let offsets =
                        old.first_entries().flatten().map(|entry| originals[entry] as u32);
                    old.renumbered(offsets.collect(), Layout::strided(len, old.components(), 1, 1))?
                }
                (None, Some(offsets)) if old.layout() == self.border_layout => {
                    let offsets =
                        offsets.iter().map(|offset| offset + (self.owned / self.width) as u32);
                    old.renumbered(
                        offsets.collect(),
                        Layout::interleaved(len / self.width, self.width),
                    )?
                }
                (None, _) => old.embedded(self.owned, len),
            };
            Ok(new.marked(false))
        };
        tap.with_restriction(|old| self.restrictions.of(old, || extend(old)))
    }
}

/// Turns the diagonal, or the point blocks, of a rank's part into those of the entries that it owns.
#[derive(Debug)]
pub(super) struct Collector {
    border: Arc<Border>,
    /// The border whose ghosts are the further nodes that ties reach, if any rank has some.
    further: Option<Border>,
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
        let len = operator.output_len();
        let components = border.components;
        let further = rows[len + border.len()..].iter().step_by(components);
        let further = Vec::from_iter(further.map(|&number| number as usize / components));
        let further = Border::to_nodes(&border.world, len / components, &further)?;
        if rows.is_empty() {
            // With no nodes it has no layout to find point blocks by, and no neighbour to wait for.
            return Assembler::diagonal(&part).map(Some);
        }
        let Assembler(values, _) = assembler(&part)?;
        let width = values.output_len() / rows.len();
        Ok(Some(Assembler(values, Some(Self { border, further, width, rows, len: len * width }))))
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
        let node_width = self.border.components * self.width;
        let mut further = all.split_off(self.len + self.border.nodes * node_width);
        let (owned, border) = all.split_at_mut(self.len);
        self.border.add_into(owned, border, node_width)?;
        if let Some(border) = &self.further {
            further.resize(border.nodes * node_width, 0.0);
            border.add_into(owned, &mut further, node_width)?;
        }
        let mut owned = Vector::from_slice(part.backend(), owned)?;
        if let Some(error) = failure {
            owned.condemn(error);
        }
        if access == Access::Update { values.axpy(1.0, &owned) } else { values.copy_from(&owned) }
    }
}
