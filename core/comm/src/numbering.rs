//! Sparse rows over the entries of a vector, which may lie on other ranks. For set-up, on the host.

use std::collections::BTreeMap;
use std::ops::Range;

use quadrille_base::Result;

use crate::{Communicator, GhostLayout};

/// A weighted sum of entries, by their numbers.
type Terms = Vec<(usize, f64)>;

/// A sum that is this small beside its terms is their rounding error.
const CANCELLED: f64 = 1e-12;

/// Global numbers for a vector's entries, which count through the ranks in turn. If it spans ranks, every
/// method that returns a `Result` is collective.
pub struct GlobalNumbering {
    pub world: Option<Communicator>,
    /// The first number of each rank, and then the end.
    pub starts: Vec<usize>,
    /// The numbers of this rank's entries.
    pub own: Range<usize>,
}

impl GlobalNumbering {
    /// For a vector of `len` entries on this rank, which spans ranks if it has a ghost layout.
    pub fn new(len: usize, ghost_layout: Option<&GhostLayout>) -> Result<Self> {
        let Some(GhostLayout { world, .. }) =
            ghost_layout.filter(|ghost_layout| ghost_layout.first.is_some())
        else {
            return Ok(Self { world: None, starts: vec![0, len], own: 0..len });
        };
        let starts = Vec::from_iter(world.starts(len)?.into_iter().map(|start| start as usize));
        let own = starts[world.rank()]..starts[world.rank() + 1];
        Ok(Self { world: Some(world.clone()), starts, own })
    }

    pub fn total(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    pub fn owner(&self, number: usize) -> usize {
        self.starts.partition_point(|&start| start <= number) - 1
    }

    /// The number of each value of a ghost vector.
    pub fn of_ghost_layout(&self, ghost_layout: Option<&GhostLayout>) -> Result<Vec<usize>> {
        let Some(ghost_layout) = ghost_layout else { return Ok(Vec::new()) };
        let own = Vec::from_iter(self.own.clone().map(|number| number as f64));
        Ok(ghost_layout
            .spread(&own, ghost_layout.components)?
            .into_iter()
            .map(|n| n as usize)
            .collect())
    }

    /// Whether something holds on any rank.
    pub fn any(&self, holds: bool) -> Result<bool> {
        let mut flag = [f64::from(holds)];
        self.world.as_ref().map(|world| world.max(&mut flag)).transpose()?;
        Ok(flag[0] > 0.0)
    }

    /// For each of this rank's `entries`, the row that picks it.
    pub fn unit_rows(&self, entries: impl IntoIterator<Item = usize>) -> Vec<Terms> {
        entries.into_iter().map(|entry| vec![(self.own.start + entry, 1.0)]).collect()
    }

    /// Sends each row to the rank that owns its number. Returns those that came, by entry.
    pub fn deliver(
        &self,
        rows: impl IntoIterator<Item = (usize, Terms)>,
    ) -> Result<Vec<(usize, Terms)>> {
        let addressed = rows.into_iter().map(|(number, terms)| (self.owner(number), number, terms));
        let rows = self.post(addressed)?.into_iter();
        Ok(rows.map(|(_, number, terms)| (number - self.own.start, terms)).collect())
    }

    /// The rows that their owners have for the `wanted` numbers. `answer` is called once on every rank,
    /// with the entries that any asks for, in rising order.
    pub fn fetch(
        &self,
        wanted: impl IntoIterator<Item = usize>,
        answer: impl FnOnce(&[usize]) -> Result<Vec<Option<Terms>>>,
    ) -> Result<BTreeMap<usize, Terms>> {
        let wanted = distinct(wanted).into_iter();
        let asked = self.post(wanted.map(|number| (self.owner(number), number, Vec::new())))?;
        let entries = distinct(asked.iter().map(|(_, number, _)| number - self.own.start));
        let answers = answer(&entries)?;
        let replies = asked.into_iter().filter_map(|(rank, number, _)| {
            let place = entries.partition_point(|&entry| entry < number - self.own.start);
            Some((rank, number, answers[place].clone()?))
        });
        Ok(self.post(replies)?.into_iter().map(|(_, number, terms)| (number, terms)).collect())
    }

    /// Replaces each term of `rows` by the row that its owner has for it, if there is one. `answer` is
    /// as for [`GlobalNumbering::fetch`].
    pub fn substitute(
        &self,
        rows: &mut [Terms],
        answer: impl FnOnce(&[usize]) -> Result<Vec<Option<Terms>>>,
    ) -> Result<()> {
        let found = self.fetch(rows.iter().flatten().map(|term| term.0), answer)?;
        for row in rows.iter_mut().filter(|row| row.iter().any(|term| found.contains_key(&term.0)))
        {
            let mut terms = Vec::new();
            for &(number, weight) in &*row {
                match found.get(&number) {
                    Some(inner) => terms.extend(inner.iter().map(|&(n, w)| (n, weight * w))),
                    None => terms.push((number, weight)),
                }
            }
            *row = merged(terms);
        }
        Ok(())
    }

    /// Sends each `(rank, number, terms)` to that rank. In those that came, the rank is the sender.
    fn post(
        &self,
        rows: impl Iterator<Item = (usize, usize, Terms)>,
    ) -> Result<Vec<(usize, usize, Terms)>> {
        let Some(world) = &self.world else { return Ok(rows.collect()) };
        let mut messages = vec![Vec::new(); world.size()];
        for (rank, number, terms) in rows {
            messages[rank].extend([number as u64, terms.len() as u64]);
            messages[rank].extend(terms.iter().flat_map(|&(n, w)| [n as u64, w.to_bits()]));
        }
        let mut received = Vec::new();
        for (rank, words) in world.all_to_all(messages)?.iter().enumerate() {
            let mut pairs = words.as_chunks().0.iter();
            while let Some(&[number, count]) = pairs.next() {
                let terms = pairs.by_ref().take(count as usize);
                let terms = terms.map(|&[n, w]| (n as usize, f64::from_bits(w)));
                received.push((rank, number as usize, terms.collect()));
            }
        }
        Ok(received)
    }
}

/// The numbers in rising order, each once.
pub fn distinct(numbers: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut numbers = Vec::from_iter(numbers);
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}

/// The same sum with one term for each number, and none for those that cancel.
pub fn merged(mut terms: Terms) -> Terms {
    terms.sort_by_key(|term| term.0);
    let sum = |like: &[(usize, f64)]| {
        let sum: f64 = like.iter().map(|term| term.1).sum();
        let size: f64 = like.iter().map(|term| term.1.abs()).sum();
        (sum.abs() > CANCELLED * size || !size.is_finite()).then_some((like[0].0, sum))
    };
    terms.chunk_by(|a, b| a.0 == b.0).filter_map(sum).collect()
}
