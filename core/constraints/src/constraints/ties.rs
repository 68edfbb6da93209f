//! Entries that are weighted sums of others, on this rank or on any.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use quadrille_base::{Error, Result};
use quadrille_comm::Communicator;
use quadrille_comm::numbering::{GlobalNumbering, merged};
use quadrille_element::restriction::Terms;

use super::Constraints;

/// An entry that is a weighted sum of others, as at a hanging node or across a periodic boundary.
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "MPC", alias = "hanging node")]
pub struct Tie {
    entry: usize,
    terms: Terms,
}

impl Tie {
    /// `x[entry] = Σ weight * x[other]` over the `(other, weight)` pairs of `terms`.
    pub fn new(entry: usize, terms: impl IntoIterator<Item = (usize, f64)>) -> Self {
        Self { entry, terms: terms.into_iter().collect() }
    }

    /// Checks it against a vector of `len` entries.
    fn check(&self, len: usize) -> Result<()> {
        let entry = self.entry;
        super::ensure_entries(self.terms.iter().map(|term| term.0).chain([entry]), len)?;
        if self.terms.iter().any(|(_, weight)| !weight.is_finite()) {
            return Err(Error::bad_constraint(format!(
                "the tie of entry {entry} has a weight that is not finite"
            )));
        }
        Ok(())
    }
}

/// The terms on other ranks of the ties from one call. Every rank has one, though it may be empty.
#[derive(Clone, Debug)]
pub struct RemoteTerms {
    /// A hash of the terms on all ranks, so that all agree on whether two sets are the same.
    pub id: u64,
    /// By entry, in the global numbers of the vector for which they were given.
    terms: Arc<BTreeMap<usize, Terms>>,
    /// Where each rank's numbers start in that vector.
    starts: Arc<[usize]>,
    /// Where that vector now starts in this rank's.
    shift: usize,
}

impl RemoteTerms {
    /// The same terms in a stack, whose space number `place` starts at `shift`.
    pub fn stacked(&self, place: usize, shift: usize) -> Self {
        Self { id: hash((self.id, place)), shift: self.shift + shift, ..self.clone() }
    }

    /// The terms of each entry in the present numbering. Collective.
    fn renumbered(&self, numbering: &GlobalNumbering) -> Result<Vec<(usize, Terms)>> {
        let Some(world) = &numbering.world else { return Ok(Vec::new()) };
        let firsts = world.concatenate(&[(numbering.own.start + self.shift) as f64])?;
        let moved = |&(number, weight): &(usize, f64)| {
            let rank = self.starts.partition_point(|&start| start <= number) - 1;
            (firsts[rank] as usize + number - self.starts[rank], weight)
        };
        let rows = self.terms.iter();
        Ok(rows
            .map(|(entry, terms)| (entry + self.shift, terms.iter().map(moved).collect()))
            .collect())
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Constraints {
    /// The same fixed entries, with `ties` among `len` entries and no others.
    pub fn stating(&self, ties: &[Tie], len: usize) -> Result<Self> {
        let mut added = BTreeMap::new();
        for tie in ties {
            tie.check(len)?;
            insert_tie(&mut added, tie.entry, tie.terms.clone())?;
        }
        Self::new(self.fixed.clone(), None, added)
    }

    /// As [`Self::stating`], for ties among the entries of all ranks. Collective.
    pub fn stating_globally(
        &self,
        ties: &[Tie],
        numbering: &GlobalNumbering,
        world: &Communicator,
    ) -> Result<Self> {
        for tie in ties {
            tie.check(numbering.total())?;
        }
        let mut given = BTreeMap::new();
        let rows = ties.iter().map(|tie| (tie.entry, merged(tie.terms.clone())));
        for (entry, terms) in numbering.deliver(rows)? {
            insert_tie(&mut given, numbering.own.start + entry, terms)?;
        }
        let first = numbering.own.start;
        let mut local = BTreeMap::new();
        let mut remote = BTreeMap::new();
        for (number, terms) in given {
            let (near, far): (Terms, Terms) =
                terms.into_iter().partition(|term| numbering.own.contains(&term.0));
            local.insert(number - first, near.into_iter().map(|(n, w)| (n - first, w)).collect());
            remote.extend((!far.is_empty()).then_some((number - first, far)));
        }
        let mut added = Self::new(self.fixed.clone(), None, local)?;
        if !numbering.any(!remote.is_empty())? {
            return Ok(added);
        }
        let words = remote.iter().flat_map(|(&entry, terms)| {
            terms.iter().map(move |&(number, weight)| (entry, number, weight.to_bits()))
        });
        // An `f64` holds 53 bits.
        let hashes = world.concatenate(&[(hash(Vec::from_iter(words)) >> 11) as f64])?;
        let id = hash(Vec::from_iter(hashes.into_iter().map(f64::to_bits)));
        let starts = numbering.starts[..].into();
        added.remote.push(RemoteTerms { id, terms: Arc::new(remote), starts, shift: 0 });
        Ok(added)
    }
    /// Whether this rank has work to do for ties.
    pub fn has_ties(&self) -> bool {
        !self.ties.is_empty() || !self.remote.is_empty()
    }

    /// A numbering in which the ties can be written. It spans ranks only if they do.
    pub fn tie_numbering(&self, len: usize) -> Result<GlobalNumbering> {
        GlobalNumbering::new(len, self.ghost_layout.as_deref().filter(|_| !self.remote.is_empty()))
    }

    /// Replaces the tied entries in `rows` by their terms.
    pub fn substitute_ties(&self, numbering: &GlobalNumbering, rows: &mut [Terms]) -> Result<()> {
        if self.remote.is_empty() {
            let global = |terms: &Terms| shifted(terms, numbering.own.start);
            return numbering.substitute(rows, |asked| {
                Ok(asked.iter().map(|entry| self.ties.get(entry).map(global)).collect())
            });
        }
        let (entries, ties) = self.resolved_across_ranks(numbering)?;
        numbering.substitute(rows, |asked| Ok(look_up(&entries, &ties, asked)))
    }

    /// Drops the fixed entries from `rows`.
    pub fn drop_fixed(&self, numbering: &GlobalNumbering, rows: &mut [Terms]) -> Result<()> {
        let zero = |entry: &usize| self.fixed.binary_search(entry).is_ok().then(Vec::new);
        numbering.substitute(rows, |asked| Ok(asked.iter().map(zero).collect()))
    }

    /// Writes `rows` in terms of the entries that are neither tied nor fixed.
    pub fn eliminate(&self, numbering: &GlobalNumbering, rows: &mut [Terms]) -> Result<()> {
        self.substitute_ties(numbering, rows)?;
        self.drop_fixed(numbering, rows)
    }

    /// The tied entries and their terms, none of which is tied on any rank. Collective.
    pub fn resolved_across_ranks(
        &self,
        numbering: &GlobalNumbering,
    ) -> Result<(Vec<usize>, Vec<Terms>)> {
        let mut remote = BTreeMap::new();
        for set in &self.remote {
            for (entry, terms) in set.renumbered(numbering)? {
                insert_tie(&mut remote, entry, terms)?;
            }
        }
        let entries = Vec::from_iter(self.stated.keys().copied());
        let whole = |(entry, own): (&usize, &Terms)| {
            [shifted(own, numbering.own.start), remote.remove(entry).unwrap_or_default()].concat()
        };
        let mut ties = Vec::from_iter(self.stated.iter().map(whole));
        // Each round doubles the length of chain that is resolved, so only a ring outlasts these.
        let mut rounds = numbering.total().max(1).ilog2() + 2;
        loop {
            let earlier = ties.clone();
            let mut chained = None;
            numbering.substitute(&mut ties, |asked| {
                chained = asked.iter().copied().find(|entry| self.stated.contains_key(entry));
                Ok(look_up(&entries, &earlier, asked))
            })?;
            if !numbering.any(chained.is_some())? {
                return Ok((entries, ties));
            }
            if rounds == 0 {
                return Err(Error::bad_constraint(
                    "an entry is tied to itself by way of other ranks; leave one entry of the ring free",
                ));
            }
            rounds -= 1;
        }
    }
}

/// The row of each entry that is `asked` for, where `rows` belong to the sorted `entries`.
fn look_up(entries: &[usize], rows: &[Terms], asked: &[usize]) -> Vec<Option<Terms>> {
    asked.iter().map(|entry| entries.binary_search(entry).ok().map(|at| rows[at].clone())).collect()
}

pub fn shifted(terms: &[(usize, f64)], shift: usize) -> Terms {
    terms.iter().map(|&(other, weight)| (other + shift, weight)).collect()
}

/// Adds a tie, unless its entry has another.
pub fn insert_tie(ties: &mut BTreeMap<usize, Terms>, entry: usize, terms: Terms) -> Result<()> {
    if ties.get(&entry).is_some_and(|other| *other != terms) {
        return Err(Error::bad_constraint(format!(
            "entry {entry} is tied twice, in different ways; keep one tie, since chains of them are followed"
        )));
    }
    ties.insert(entry, terms);
    Ok(())
}

/// Substitutes ties into one another until every term is an untied entry.
pub fn resolve_chains(mut ties: BTreeMap<usize, Terms>) -> Result<BTreeMap<usize, Terms>> {
    // Each round doubles the length of chain that is resolved, so only a cycle outlasts these.
    for _ in 0..=ties.len().max(1).ilog2() + 1 {
        let chained = ties
            .iter()
            .filter(|(_, terms)| terms.iter().any(|(other, _)| ties.contains_key(other)));
        let substitute = |(&entry, terms): (&usize, &Terms)| {
            let mut sum = BTreeMap::new();
            for &(other, weight) in terms {
                for &(root, factor) in ties.get(&other).map_or(&[(other, 1.0)][..], Vec::as_slice) {
                    *sum.entry(root).or_insert(0.0) += weight * factor;
                }
            }
            (entry, sum.into_iter().collect())
        };
        let substituted: Vec<_> = chained.map(substitute).collect();
        if substituted.is_empty() {
            break;
        }
        ties.extend(substituted);
    }
    match ties.values().flatten().find(|(other, _)| ties.contains_key(other)) {
        Some((entry, _)) => Err(Error::bad_constraint(format!(
            "entry {entry} is tied to itself; leave one entry of the ring free"
        ))),
        None => Ok(ties),
    }
}
