//! Which nodes ranks share, and who owns each.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Communicator;
use super::communicator::Kind;
use crate::error::{checked_product, ensure_size};
use crate::{Error, Result};

/// The nodes of one rank's elements: those that it owns, and its *ghosts*, which others own. A node
/// belongs to the lowest rank that has it. Clones share their data.
#[derive(Clone, Debug)]
pub struct Halo(pub(super) Arc<Sharing>);

#[derive(Debug)]
pub(super) struct Sharing {
    /// The local node behind each node of a vector.
    pub owned: Vec<u32>,
    /// For each local node, its place among the owned nodes followed by the ghosts.
    pub places: Vec<u32>,
    /// Over that list.
    pub routes: Routes,
    /// The number of nodes that lower ranks own, and that all do.
    pub first: usize,
    pub total: usize,
}

/// What one rank sends and receives, as places in a list of nodes that each hold `width` values.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Routes {
    pub world: Communicator,
    /// For each rank that has ghosts of this one's nodes, those nodes.
    pub(super) lent: Vec<(usize, Vec<u32>)>,
    /// For each rank that owns some of this one's ghosts, those ghosts.
    pub(super) borrowed: Vec<(usize, Range<usize>)>,
}

impl Halo {
    /// Finds the owners of `nodes` local nodes. `shared` pairs each local node that another rank may
    /// have too with its global number; listing more does no harm. Collective.
    pub fn new(world: &Communicator, nodes: usize, shared: &[(usize, u128)]) -> Result<Self> {
        checked_product("a rank's number of nodes", &[nodes], i32::MAX as usize)?;
        check_shared(nodes, shared)?;
        let Partners { lent, borrowed } = Partners::find(world, shared)?;
        let mut places = vec![0; nodes];
        borrowed.values().flatten().for_each(|&node| places[node as usize] = u32::MAX);
        let owned: Vec<_> = (0..nodes as u32).filter(|&node| places[node as usize] == 0).collect();
        for (place, &node) in (0..).zip(owned.iter().chain(borrowed.values().flatten())) {
            places[node as usize] = place;
        }
        let placed = |nodes: Vec<u32>| nodes.iter().map(|&node| places[node as usize]).collect();
        let run = |nodes: Vec<u32>| {
            let first = places[nodes[0] as usize] as usize;
            first..first + nodes.len()
        };
        let routes = Routes {
            world: world.clone(),
            lent: lent.into_iter().map(|(rank, nodes)| (rank, placed(nodes))).collect(),
            borrowed: borrowed.into_iter().map(|(rank, nodes)| (rank, run(nodes))).collect(),
        };
        let counts = world.concatenate(&[owned.len() as f64])?;
        let [first, total] =
            [&counts[..world.rank()], &counts].map(|c| c.iter().sum::<f64>() as usize);
        Ok(Self(Arc::new(Sharing { owned, places, routes, first, total })))
    }

    /// The local nodes that this rank owns, in the order in which vectors hold them.
    pub fn owned(&self) -> &[u32] {
        &self.0.owned
    }

    /// The number of distinct nodes on all ranks.
    pub fn total(&self) -> usize {
        self.0.total
    }

    /// The number of ranks that this one sends to in an apply, and of nodes that it sends them. Sums
    /// return the same way.
    pub fn traffic(&self) -> (usize, usize) {
        let lent = &self.0.routes.lent;
        (lent.len(), lent.iter().map(|(_, nodes)| nodes.len()).sum())
    }

    /// The values of every local node, given `width` for each owned one. Collective.
    pub fn spread(&self, owned: &[f64], width: usize) -> Result<Vec<f64>> {
        let Sharing { places, routes, .. } = &*self.0;
        let expected = self.owned().len().saturating_mul(width);
        ensure_size("the number of values", owned.len(), "the owned nodes hold", expected)?;
        let mut all = owned.to_vec();
        all.resize(places.len() * width, 0.0);
        routes.lend(Some(&all), width)?;
        routes.borrow(&mut all, width)?;
        Ok(picked(&all, places, width).collect())
    }

    /// For each owned node, the sum of the `width` values that every rank has for it. Collective.
    pub fn sum(&self, local: &[f64], width: usize) -> Result<Vec<f64>> {
        let Sharing { places, routes, .. } = &*self.0;
        let expected = places.len().saturating_mul(width);
        ensure_size("the number of values", local.len(), "the local nodes hold", expected)?;
        let mut all = vec![0.0; local.len()];
        add_at(&mut all, places, width, local.iter().copied());
        routes.send_sums(&all, width)?;
        routes.add_sums(&mut all, width)?;
        all.truncate(self.owned().len() * width);
        Ok(all)
    }
}

fn check_shared(nodes: usize, shared: &[(usize, u128)]) -> Result<()> {
    let (mut locals, mut globals): (Vec<_>, Vec<_>) = shared.iter().copied().unzip();
    locals.sort_unstable();
    globals.sort_unstable();
    let fault = if let Some(node) = locals.last().filter(|&&node| node >= nodes) {
        format!("local node {node}, but there are {nodes}, counted from 0")
    } else if let Some(pair) = locals.windows(2).find(|pair| pair[0] == pair[1]) {
        format!("local node {} twice", pair[0])
    } else if let Some(pair) = globals.windows(2).find(|pair| pair[0] == pair[1]) {
        format!("the global number {} for two nodes", pair[0])
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("a halo's shared nodes list {fault}")))
}

/// Local nodes by the rank that borrows or owns them, in an order on which both ranks agree.
#[derive(Default)]
struct Partners {
    lent: BTreeMap<usize, Vec<u32>>,
    borrowed: BTreeMap<usize, Vec<u32>>,
}

impl Partners {
    /// Each global number goes to a rank that it picks, which tells all who sent it about one another.
    fn find(world: &Communicator, shared: &[(usize, u128)]) -> Result<Self> {
        let mut claims = vec![Vec::new(); world.size()];
        for &(node, number) in shared {
            let broker = (number % world.size() as u128) as usize;
            claims[broker].extend([(number >> 64) as u64, number as u64, node as u64]);
        }
        let mut sorted = Vec::new();
        for (rank, words) in world.all_to_all(claims)?.iter().enumerate() {
            sorted.extend(
                words.as_chunks().0.iter().map(|&[high, low, node]| ([high, low], rank, node)),
            );
        }
        sorted.sort_unstable();
        let mut replies = vec![Vec::new(); world.size()];
        for holders in sorted.chunk_by(|a, b| a.0 == b.0) {
            let (_, owner, original) = holders[0];
            for &(_, rank, ghost) in &holders[1..] {
                replies[owner].extend([rank as u64, original]);
                replies[rank].extend([owner as u64, ghost]);
            }
        }
        let mut partners = Self::default();
        for &[other, node] in world.all_to_all(replies)?.concat().as_chunks().0 {
            let is_owner = world.rank() < other as usize;
            let lists = if is_owner { &mut partners.lent } else { &mut partners.borrowed };
            lists.entry(other as usize).or_default().push(node as u32);
        }
        Ok(partners)
    }
}

impl Routes {
    /// Sends the values of owned nodes to their ghosts; `None` says that they have not changed.
    pub(crate) fn lend(&self, values: Option<&[f64]>, width: usize) -> Result<()> {
        self.lent.iter().try_for_each(|(rank, nodes)| {
            let words = |values| picked(values, nodes, width).map(f64::to_bits).collect();
            self.world.send(*rank, Kind::Forward, values.map_or_else(Vec::new, words))
        })
    }

    /// Receives the ghosts' values, and says whether any were sent.
    pub(crate) fn borrow(&self, values: &mut [f64], width: usize) -> Result<bool> {
        let mut is_changed = false;
        for (rank, nodes) in &self.borrowed {
            let words = self.world.receive(*rank, Kind::Forward)?;
            if !words.is_empty() && words.len() != nodes.len() * width {
                return Err(self.world.out_of_step(*rank));
            }
            is_changed |= !words.is_empty();
            let ghosts = values[nodes.start * width..].iter_mut();
            ghosts.zip(words).for_each(|(value, word)| *value = f64::from_bits(word));
        }
        Ok(is_changed)
    }

    /// Sends the ghosts' values to their owners.
    pub(crate) fn send_sums(&self, values: &[f64], width: usize) -> Result<()> {
        self.borrowed.iter().try_for_each(|(rank, nodes)| {
            let ghosts = values[nodes.start * width..nodes.end * width].iter();
            self.world.send(*rank, Kind::Backward, ghosts.map(|value| value.to_bits()).collect())
        })
    }

    /// Adds what [`Routes::send_sums`] sent, in the order of the ranks.
    pub(crate) fn add_sums(&self, values: &mut [f64], width: usize) -> Result<()> {
        for (rank, nodes) in &self.lent {
            let words = self.world.receive(*rank, Kind::Backward)?;
            if words.len() != nodes.len() * width {
                return Err(self.world.out_of_step(*rank));
            }
            add_at(values, nodes, width, words.into_iter().map(f64::from_bits));
        }
        Ok(())
    }
}

/// The `width` values of each of `nodes` in turn.
pub(super) fn picked(values: &[f64], nodes: &[u32], width: usize) -> impl Iterator<Item = f64> {
    nodes.iter().flat_map(move |&node| &values[node as usize * width..][..width]).copied()
}

/// The transpose of [`picked`].
pub(super) fn add_at(
    values: &mut [f64],
    nodes: &[u32],
    width: usize,
    terms: impl Iterator<Item = f64>,
) {
    let entries = nodes.iter().flat_map(|&node| node as usize * width..(node as usize + 1) * width);
    entries.zip(terms).for_each(|(entry, term)| values[entry] += term);
}
