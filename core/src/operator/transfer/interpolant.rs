//! Rows of the interpolation between two spaces, on the host, and the constraints that it carries over.

use quadrille_base::{Error, Result};
use quadrille_element::restriction::Terms;
use rustc_hash::FxHashMap;

use crate::operator::{Operator, transfer};
use crate::space::{Constraints, ElementBlock, GlobalNumbering, distinct, merged};
use crate::{Restriction, Space, Tie};

/// Global numbers for whatever a space's restrictions reach.
pub(super) struct Numbers {
    pub numbering: GlobalNumbering,
    /// Those of the ghost vector's values.
    pub ghost_layout: Vec<usize>,
}

impl Numbers {
    /// Collective.
    fn new(space: &Space) -> Result<Self> {
        let ghost_layout = space.constraints.ghost_layout.as_deref();
        let numbering = GlobalNumbering::new(space.len(), ghost_layout)?;
        Ok(Self { ghost_layout: numbering.of_ghost_layout(ghost_layout)?, numbering })
    }

    pub(super) fn number(&self, restriction: &Restriction, entry: usize) -> usize {
        if restriction.in_ghost_vector {
            self.ghost_layout[entry]
        } else {
            self.numbering.own.start + entry
        }
    }
}

/// The values that the entries of one space give to those of another, with no constraint on either.
pub(super) struct Interpolant<'a> {
    spaces: [&'a Space; 2],
    pub from: Numbers,
    pub to: Numbers,
}

impl<'a> Interpolant<'a> {
    /// Collective.
    pub(super) fn new(from: &'a Space, to: &'a Space) -> Result<Self> {
        Ok(Self { spaces: [from, to], from: Numbers::new(from)?, to: Numbers::new(to)? })
    }

    fn blocks(&self) -> impl Iterator<Item = (&'a ElementBlock, &'a ElementBlock)> {
        self.spaces[0].blocks.iter().zip(&*self.spaces[1].blocks)
    }

    /// The row of each of some distinct entries that this rank owns: the mean over its elements here.
    pub(super) fn rows(&self, entries: &[usize]) -> Result<Vec<Terms>> {
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let first = self.to.numbering.own.start;
        let places: FxHashMap<_, _> = entries.iter().map(|entry| first + entry).zip(0..).collect();
        let mut rows = vec![Vec::new(); entries.len()];
        let mut counts = vec![0.0; entries.len()];
        for (from, to) in self.blocks() {
            let place = |entry| places.get(&self.to.number(&to.restriction, entry)).copied();
            let is_wanted =
                |&element: &usize| to.restriction.entries(element).any(|e| place(e).is_some());
            let elements = Vec::from_iter((0..to.elements()).filter(is_wanted));
            if elements.is_empty() {
                continue;
            }
            let matrix = transfer::matrix(from, to)?;
            let dual = transfer::dual(&to.restriction)?;
            for element in elements {
                for place in to.restriction.entries(element).filter_map(place) {
                    counts[place] += 1.0;
                }
                for (node, weights) in matrix.chunks(from.restriction.nodes()).enumerate() {
                    for component in 0..dual.components() {
                        for (entry, sign) in dual.weighted_entries(element, node, component) {
                            let Some(place): Option<usize> = place(entry) else { continue };
                            let terms = self.terms(&from.restriction, element, component, weights);
                            rows[place].extend(terms.map(|(n, w)| (n, w * f64::from(sign))));
                        }
                    }
                }
            }
        }
        let mean = |(row, count): (Terms, f64)| {
            merged(row).into_iter().map(|(n, w)| (n, w / count)).collect()
        };
        Ok(rows.into_iter().zip(counts).map(mean).collect())
    }

    /// The sum of one component of an element's nodes with these `weights`.
    fn terms<'b>(
        &'b self,
        restriction: &'b Restriction,
        element: usize,
        component: usize,
        weights: &'b [f64],
    ) -> impl Iterator<Item = (usize, f64)> + 'b {
        let nodes = weights.iter().enumerate().filter(|(_, weight)| **weight != 0.0);
        nodes.flat_map(move |(node, weight)| {
            let entries = restriction.weighted_entries(element, node, component);
            entries.map(move |(entry, sign)| {
                (self.from.number(restriction, entry), weight * f64::from(sign))
            })
        })
    }

    /// Checks, on one function with no pattern, that the source's functions are the target's too. Each
    /// element then gives a shared entry the same value.
    pub(super) fn ensure_exact(&self) -> Result<()> {
        let sample = |number: usize| (number as f64 * 0.618_033_988_75).fract();
        // For the vector and for its ghost vector, what elements have given to each entry, and how many did.
        let mut given =
            [self.spaces[1].len(), self.to.ghost_layout.len()].map(|len| vec![[0.0; 2]; len]);
        for (from, to) in self.blocks() {
            // Tables at too few points have no interpolation to agree with.
            let Ok(matrix) = transfer::matrix(from, to) else { continue };
            let dual = transfer::dual(&to.restriction)?;
            let given = &mut given[usize::from(dual.in_ghost_vector)];
            for element in 0..to.elements() {
                let nodal = |node| {
                    let entries = from.restriction.weighted_entries(element, node, 0);
                    entries
                        .map(|(e, sign)| {
                            f64::from(sign) * sample(self.from.number(&from.restriction, e))
                        })
                        .sum()
                };
                let coarse: Vec<f64> = (0..from.restriction.nodes()).map(nodal).collect();
                let value = |row: &[f64]| row.iter().zip(&coarse).map(|(a, b)| a * b).sum();
                let values: Vec<f64> = matrix.chunks(coarse.len()).map(value).collect();
                for (node, value) in values.iter().enumerate() {
                    for (entry, sign) in dual.weighted_entries(element, node, 0) {
                        given[entry][0] += f64::from(sign) * value;
                    }
                    if let Some(entry) = dual.entry(element, node, 0) {
                        given[entry][1] += 1.0;
                    }
                }
                for (node, value) in values.iter().enumerate() {
                    let entries = to.restriction.weighted_entries(element, node, 0);
                    let mean: f64 =
                        entries.map(|(e, sign)| f64::from(sign) * given[e][0] / given[e][1]).sum();
                    if (mean - value).abs() > 1e-6 * (1.0 + value.abs()) {
                        return Err(Error::bad_transfer(
                            "the coarse space has functions that the fine one lacks, such as ones that jump \
                             between elements; give both the same continuity and the same absent nodes",
                        ));
                    }
                }
            }
        }
        Ok(())
    }

    /// This rank's entries in the elements where the source has one that `is_picked` by its number.
    fn entries_near(&self, is_picked: impl Fn(usize) -> bool) -> Vec<usize> {
        let own = &self.to.numbering.own;
        let mut numbers = Vec::new();
        for (ElementBlock { restriction: from, .. }, ElementBlock { restriction: to, .. }) in
            self.blocks()
        {
            for element in 0..from.elements() {
                if from.entries(element).any(|entry| is_picked(self.from.number(from, entry))) {
                    numbers.extend(to.entries(element).map(|entry| self.to.number(to, entry)));
                }
            }
        }
        distinct(numbers.into_iter().filter(|n| own.contains(n)).map(|n| n - own.start))
    }
}

impl Space {
    /// This space with the constraints of one of no lower order, as far as it has entries for them, and
    /// with zero prescribed. Collective.
    ///
    /// An entry is constrained if all that it is interpolated from are. It is then tied as they are,
    /// unless that would tie it to another such entry.
    #[doc(hidden)]
    pub fn with_constraints_from_finer(&self, fine: &Self) -> Result<Self> {
        transfer::ensure_alike(self, fine)?;
        let down = Interpolant::new(fine, self)?;
        let up = Interpolant::new(self, fine)?;
        let constraints = &fine.constraints;
        let numbering = &down.from.numbering;
        let own = constraints.entries().map(|entry| numbering.own.start + entry);
        let constrained =
            numbering.fetch(own.chain(down.from.ghost_layout.iter().copied()), |asked| {
                Ok(asked.iter().map(|&entry| constraints.contains(entry).then(Vec::new)).collect())
            })?;
        let near = down.entries_near(|number| constrained.contains_key(&number));
        let rows = down.rows(&near)?;
        let is_bound =
            |(_, row): &(usize, Terms)| row.iter().all(|term| constrained.contains_key(&term.0));
        let (entries, mut rows): (Vec<_>, Vec<_>) =
            near.into_iter().zip(rows).filter(is_bound).unzip();
        constraints.eliminate(numbering, &mut rows)?;
        numbering
            .substitute(&mut rows, |asked| Ok(up.rows(asked)?.into_iter().map(Some).collect()))?;

        let numbering = &down.to.numbering;
        let (fixed, tied): (Vec<_>, Vec<_>) =
            entries.into_iter().zip(rows).partition(|(_, row)| row.is_empty());
        let space = self.with_fixed(&Vec::from_iter(fixed.into_iter().map(|(entry, _)| entry)))?;
        let (entries, mut rows): (Vec<_>, Vec<_>) = tied.into_iter().unzip();
        space.constraints.drop_fixed(numbering, &mut rows)?;
        let chained = numbering.fetch(rows.iter().flatten().map(|term| term.0), |asked| {
            Ok(asked
                .iter()
                .map(|entry| entries.binary_search(entry).is_ok().then(Vec::new))
                .collect())
        })?;
        let ties = entries.iter().zip(rows);
        let ties = ties.filter(|(_, row)| row.iter().all(|term| !chained.contains_key(&term.0)));
        let ties = ties.map(|(entry, row)| Tie::new(numbering.own.start + entry, row));
        space.with_global_ties(&Vec::from_iter(ties))
    }

    /// This space with the constraints of another on the same vector too.
    #[doc(hidden)]
    pub fn with_constraints_of(&self, other: &Self) -> Result<Self> {
        quadrille_base::ensure_size(
            "the length of a space",
            other.len(),
            "the other has",
            self.len(),
        )?;
        let mut space = self.clone();
        space.constraints = Constraints::merge(&self.constraints, &other.constraints)?;
        Ok(space)
    }
}

impl Operator {
    /// `space` under the constraints of this operator's input in place of its own, with zero prescribed,
    /// or `None` if they are the same on every rank. Collective.
    #[doc(hidden)]
    pub fn constrained_space(&self, space: &Space) -> Result<Option<Space>> {
        let (input, _) = self.both_sides("a space with an operator's constraints")?;
        quadrille_base::ensure_size(
            "the length of the space",
            space.len(),
            "the operator's input has",
            input.len,
        )?;
        let numbering =
            GlobalNumbering::new(space.len(), space.constraints.ghost_layout.as_deref())?;
        if !numbering.any(input.constraints != space.constraints)? {
            return Ok(None);
        }
        let mut space = space.clone();
        space.constraints = input.constraints.homogeneous();
        Ok(Some(space))
    }
}
