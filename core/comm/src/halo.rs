//! Which nodes ranks share, and who owns each.

use std::collections::BTreeMap;
use std::sync::Arc;

use quadrille_base::{Error, Result, checked_product, ensure_size};

use super::{Communicator, GhostLayout};

/// The nodes of one rank's elements: those that it owns, and its *ghosts*, which others own. A node
/// belongs to the lowest rank that has it. Clones share their data.
#[derive(Clone)]
pub struct Halo(#[doc(hidden)] pub Arc<Sharing>);

#[doc(hidden)]
pub struct Sharing {
    /// The local node behind each node of a vector.
    pub owned: Vec<u32>,
    /// For each local node, its place among the owned nodes followed by the ghosts.
    pub places: Vec<u32>,
    /// The ghosts, followed by the nodes that are sent.
    pub ghost_layout: GhostLayout,
    pub total: usize,
}

impl Halo {
    /// Finds the owners of `nodes` local nodes. `shared` pairs each local node that another rank may
    /// have too with its global number; listing more does no harm. Collective.
    pub fn new(world: &Communicator, nodes: usize, shared: &[(usize, u128)]) -> Result<Self> {
        checked_product("a rank's number of nodes", &[nodes], i32::MAX as usize)?;
        check_shared(nodes, shared)?;
        Self::between(world, nodes, Partners::find(world, shared)?)
    }

    /// The halo whose local nodes are `owned` of this rank's own, followed by `ghosts`. Those are the
    /// rising global numbers of other ranks' nodes, which count through the ranks in turn. Collective.
    #[doc(hidden)]
    pub fn with_ghosts(world: &Communicator, owned: usize, ghosts: &[u64]) -> Result<Self> {
        let nodes = owned.saturating_add(ghosts.len());
        checked_product("a rank's number of nodes", &[nodes], i32::MAX as usize)?;
        let starts = world.starts(owned)?;
        let mut partners = Partners::default();
        let mut wanted = vec![Vec::new(); world.size()];
        for (node, &number) in (owned as u32..).zip(ghosts) {
            let owner = starts.partition_point(|&start| start <= number) - 1;
            if owner == world.rank() || owner == world.size() {
                return Err(Error::wrong_ranks(format!("no other rank owns node {number}")));
            }
            wanted[owner].push(number - starts[owner]);
            partners.received.entry(owner).or_default().push(node);
        }
        for (rank, nodes) in world.all_to_all(wanted)?.into_iter().enumerate() {
            if !nodes.is_empty() {
                partners.sent.insert(rank, nodes.into_iter().map(|node| node as u32).collect());
            }
        }
        Self::between(world, nodes, partners)
    }

    fn between(world: &Communicator, nodes: usize, partners: Partners) -> Result<Self> {
        let Partners { sent, received } = partners;
        let mut places = vec![0; nodes];
        for &node in received.values().flatten() {
            places[node as usize] = u32::MAX;
        }
        let owned: Vec<_> = (0..nodes as u32).filter(|&node| places[node as usize] == 0).collect();
        for (place, &node) in (0..).zip(owned.iter().chain(received.values().flatten())) {
            places[node as usize] = place;
        }
        let starts = world.starts(owned.len())?;
        let mut ghost_layout = GhostLayout::empty(world, 1, Some(starts[world.rank()] as usize));
        for (rank, nodes) in received {
            ghost_layout
                .received
                .push((rank, ghost_layout.nodes..ghost_layout.nodes + nodes.len()));
            ghost_layout.nodes += nodes.len();
        }
        for (rank, nodes) in sent {
            ghost_layout.sent.push((rank, ghost_layout.nodes..ghost_layout.nodes + nodes.len()));
            for &node in &nodes {
                ghost_layout.add_copy(places[node as usize]);
            }
        }
        Ok(Self(Arc::new(Sharing {
            owned,
            places,
            ghost_layout,
            total: starts[world.size()] as usize,
        })))
    }

    /// The local nodes that this rank owns, in the order in which vectors hold them.
    pub fn owned(&self) -> &[u32] {
        &self.0.owned
    }

    /// The number of distinct nodes on all ranks.
    pub fn total(&self) -> usize {
        self.0.total
    }

    /// Each rank with which this one exchanges nodes, and how many. In an apply, the values of each
    /// node go one way and its sums the other.
    pub fn neighbours(&self) -> impl Iterator<Item = (usize, usize)> {
        let ghost_layout = &self.0.ghost_layout;
        ghost_layout
            .received
            .iter()
            .chain(&ghost_layout.sent)
            .map(|(rank, nodes)| (*rank, nodes.len()))
    }

    /// The values of every local node, given `width` for each owned one. Collective.
    pub fn spread(&self, owned: &[f64], width: usize) -> Result<Vec<f64>> {
        let expected = self.owned().len().saturating_mul(width);
        ensure_size("the number of values", owned.len(), "the owned nodes hold", expected)?;
        let ghosts = self.0.ghost_layout.spread(owned, width)?;
        let values = |&place: &u32| match (place as usize * width).checked_sub(owned.len()) {
            Some(first) => &ghosts[first..][..width],
            None => &owned[place as usize * width..][..width],
        };
        Ok(self.0.places.iter().flat_map(values).copied().collect())
    }

    /// For each owned node, the sum of the `width` values that every rank has for it. Collective.
    pub fn sum(&self, local: &[f64], width: usize) -> Result<Vec<f64>> {
        let Sharing { places, ghost_layout, owned, .. } = &*self.0;
        let expected = places.len().saturating_mul(width);
        ensure_size("the number of values", local.len(), "the local nodes hold", expected)?;
        let mut sums = vec![0.0; (owned.len() + ghost_layout.nodes) * width];
        for (node, &place) in places.iter().enumerate() {
            sums[place as usize * width..][..width]
                .copy_from_slice(&local[node * width..][..width]);
        }
        let mut ghosts = sums.split_off(owned.len() * width);
        ghost_layout.add_into(&mut sums, &mut ghosts, width)?;
        Ok(sums)
    }
}

impl std::fmt::Debug for Halo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Halo")
            .field("owned", &self.owned().len())
            .field("total", &self.total())
            .field("neighbours", &self.neighbours().collect::<Vec<_>>())
            .finish()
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
    Err(Error::wrong_ranks(format!("a halo's shared nodes list {fault}")))
}

/// Local nodes by the rank that borrows or owns them, in an order on which both ranks agree.
#[derive(Default)]
struct Partners {
    sent: BTreeMap<usize, Vec<u32>>,
    received: BTreeMap<usize, Vec<u32>>,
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
            let lists = if is_owner { &mut partners.sent } else { &mut partners.received };
            lists.entry(other as usize).or_default().push(node as u32);
        }
        Ok(partners)
    }
}

impl GhostLayout {
    /// The ghost vector that brings some nodes of other ranks to one that has `owned` of its own, or `None` if
    /// no rank wants any. They have rising global numbers, and come first in it. Collective.
    #[doc(hidden)]
    pub fn to_nodes(world: &Communicator, owned: usize, ghosts: &[usize]) -> Result<Option<Self>> {
        let mut most = [ghosts.len() as f64];
        world.max(&mut most)?;
        if most == [0.0] {
            return Ok(None);
        }
        let ghosts = Vec::from_iter(ghosts.iter().map(|&number| number as u64));
        Ok(Some(Halo::with_ghosts(world, owned, &ghosts)?.0.ghost_layout.clone()))
    }
}
