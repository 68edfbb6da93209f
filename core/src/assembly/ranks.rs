//! Assembly across ranks: each assembles its own elements, and the whole is the sum.

use std::collections::BTreeMap;
use std::sync::Arc;

use quadrille_base::{Error, Result};
use quadrille_comm::GhostLayout;
use quadrille_element::restriction::{Combinations, Terms};

use super::Assembler;
use crate::operator::{ActiveVector, ActiveVectors, Replacements, ScalarRef};
use crate::plugin::Access;
use crate::space::{Constraints, GlobalNumbering, distinct};
use crate::{Layout, Operator, Restriction, Vector};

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
        let reaches =
            [ExtendedVector::new(input, combinations)?, ExtendedVector::new(output, combinations)?];
        let mut further = reaches.each_ref().map(ExtendedVector::further_nodes);
        // A square operator has a square part.
        if input.len == output.len && reaches[0].ghost_layout == reaches[1].ghost_layout {
            let both = distinct(further.concat());
            further.fill(both);
        }
        let is_tied = reaches.iter().any(|reach| reach.is_tied);
        let mut input = Extended::new(&reaches[0], &further[0], is_tied)?;
        let mut output = Extended::new(&reaches[1], &further[1], is_tied)?;
        let forms = self.planned().iter().map(|form| {
            let read = |scalar: &ScalarRef| input.scalar(scalar, combinations);
            form.active_part().map_active(read, |scalar| output.scalar(scalar, combinations))
        });
        let forms = forms.collect::<Result<_>>()?;
        let sides = ActiveVectors {
            input: Some(input.side),
            output: Some(output.side),
            combinations: [input.combinations, output.combinations].concat(),
            ..self.sides().clone()
        };
        let operator = self.with_planned(forms, sides);
        Ok(RankPart { operator, rows: output.numbers, columns: input.numbers })
    }

    /// The ghost vector of a side that spans ranks.
    pub(crate) fn ghost_layout(&self) -> Option<&Arc<GhostLayout>> {
        let ActiveVectors { input, output, .. } = self.sides();
        output.iter().chain(input).find_map(|side| side.constraints.ghost_layout.as_ref())
    }
}

/// All the entries of a side that a rank's elements can reach, in global numbers.
struct ExtendedVector<'a> {
    side: &'a ActiveVector,
    ghost_layout: &'a GhostLayout,
    numbering: GlobalNumbering,
    /// The number of each of the ghost vector's values.
    ghost_numbers: Vec<usize>,
    /// Whether any rank has ties or combinations.
    is_tied: bool,
    /// The unknowns behind each constrained entry. A fixed one has none.
    constrained: BTreeMap<usize, Terms>,
    /// The operator's combinations, in terms of unknowns.
    combinations: Vec<Vec<Terms>>,
}

impl<'a> ExtendedVector<'a> {
    /// Collective.
    fn new(side: &'a ActiveVector, combinations: &[Combinations]) -> Result<Self> {
        let constraints = &side.constraints;
        let ghost_layout =
            constraints.ghost_layout.as_deref().filter(|ghost_layout| ghost_layout.first.is_some());
        let ghost_layout = ghost_layout.ok_or_else(|| {
            Error::wrong_ranks("a rank's part needs spaces from `Space::distributed`")
        })?;
        let numbering = GlobalNumbering::new(side.len, Some(ghost_layout))?;
        let ghost_numbers = numbering.of_ghost_layout(Some(ghost_layout))?;
        let is_tied = numbering.any(constraints.has_ties() || !combinations.is_empty())?;
        let own = constraints.ties.keys().map(|entry| numbering.own.start + entry);
        let constrained = numbering.fetch(own.chain(ghost_numbers.iter().copied()), |asked| {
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
        Ok(Self {
            side,
            ghost_layout,
            numbering,
            ghost_numbers,
            is_tied,
            constrained,
            combinations,
        })
    }

    /// The nodes of other ranks that are reached only through ties and combinations.
    fn further_nodes(&self) -> Vec<usize> {
        let width = self.ghost_layout.components;
        let known = distinct(self.ghost_numbers.iter().copied());
        let rows = self.constrained.values().chain(self.combinations.iter().flatten());
        let is_further = |number: &usize| {
            !self.numbering.own.contains(number) && known.binary_search(number).is_err()
        };
        distinct(rows.flatten().map(|term| term.0).filter(is_further).map(|number| number / width))
    }
}

/// A side's vector, followed by its ghost vector's and by some further nodes.
struct Extended {
    side: ActiveVector,
    numbers: Vec<i64>,
    combinations: Vec<Combinations>,
    owned: usize,
    /// That of the ghost vector's restrictions, unless they are of stacked spaces.
    ghost_numbering: Layout,
    width: usize,
    /// Under ties, the one entry that stands for each of the ghost vector's values. An element must not reach
    /// an unknown by two entries, or the diagonal would miss what joins them.
    originals: Option<Vec<usize>>,
    restrictions: Replacements<Restriction>,
}

impl Extended {
    fn new(reach: &ExtendedVector, further: &[usize], is_tied: bool) -> Result<Self> {
        let ExtendedVector { side, ghost_layout, numbering, ghost_numbers, constrained, .. } =
            reach;
        let width = ghost_layout.components;
        let further = further.iter().flat_map(|node| node * width..(node + 1) * width);
        let others = Vec::from_iter(ghost_numbers.iter().copied().chain(further));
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
            side: ActiveVector {
                len: numbers.len(),
                constraints: Arc::new(Constraints::new(fixed, None, ties)?),
            },
            numbers,
            combinations: combinations.collect(),
            owned: side.len,
            ghost_numbering: Layout::interleaved(ghost_layout.nodes, width),
            width,
            originals: is_tied.then(|| ghost_numbers.iter().map(|&number| place(number)).collect()),
            restrictions: Replacements::default(),
        })
    }

    /// An active scalar of an operator with these `combinations`, in the extended vector.
    fn scalar(&mut self, scalar: &ScalarRef, combinations: &[Combinations]) -> Result<ScalarRef> {
        let len = self.side.len;
        let extend = |old: &Restriction| {
            if let Some(at) = combinations.iter().position(|rows| scalar.combines(rows)) {
                return Ok(old.clone().combining(&self.combinations[at]));
            }
            let new = match (&self.originals, old.addressing().offsets) {
                _ if !old.in_ghost_vector => old.embedded(0, len),
                (Some(originals), _) => {
                    let offsets =
                        old.first_entries().flatten().map(|entry| originals[entry] as u32);
                    old.renumbered(offsets.collect(), Layout::strided(len, old.components(), 1, 1))?
                }
                (None, Some(offsets)) if old.layout() == self.ghost_numbering => {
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
        scalar.with_restriction(|old| self.restrictions.of(old, || extend(old)))
    }
}

/// Turns the diagonal, or the point blocks, of a rank's part into those of the entries that it owns.
#[derive(Debug)]
pub(super) struct Collector {
    ghost_layout: Arc<GhostLayout>,
    /// The ghost vector whose ghosts are the further nodes that ties reach, if any rank has some.
    further: Option<GhostLayout>,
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
        let Some(ghost_layout) = operator.ghost_layout().cloned() else { return Ok(None) };
        let RankPart { operator: part, rows, .. } = operator.rank_part()?;
        let len = operator.output_len();
        let components = ghost_layout.components;
        let further = rows[len + ghost_layout.len()..].iter().step_by(components);
        let further = Vec::from_iter(further.map(|&number| number as usize / components));
        let further = GhostLayout::to_nodes(&ghost_layout.world, len / components, &further)?;
        if rows.is_empty() {
            // With no nodes it has no layout to find point blocks by, and no neighbour to wait for.
            return Assembler::diagonal(&part).map(Some);
        }
        let Assembler(values, _) = assembler(&part)?;
        let width = values.output_len() / rows.len();
        Ok(Some(Assembler(
            values,
            Some(Self { ghost_layout, further, width, rows, len: len * width }),
        )))
    }

    pub(super) fn run(&self, part: &Operator, values: &mut Vector, access: Access) -> Result<()> {
        let reason = "the assembler has";
        quadrille_base::ensure_size(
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
        let node_width = self.ghost_layout.components * self.width;
        let mut further = all.split_off(self.len + self.ghost_layout.nodes * node_width);
        let (owned, ghost_layout) = all.split_at_mut(self.len);
        self.ghost_layout.add_into(owned, ghost_layout, node_width)?;
        if let Some(ghost_layout) = &self.further {
            further.resize(ghost_layout.nodes * node_width, 0.0);
            ghost_layout.add_into(owned, &mut further, node_width)?;
        }
        let mut owned = Vector::from_slice(part.backend(), owned)?;
        if let Some(error) = failure {
            owned.invalidate(error);
        }
        if access == Access::Update { values.axpy(1.0, &owned) } else { values.copy_from(&owned) }
    }
}
