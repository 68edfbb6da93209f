//! The small vector on which elements work if they touch another rank's nodes.

use std::ops::Range;

use quadrille_base::Result;

use super::Communicator;
use super::collective::words;
use super::communicator::MessageKind;

/// A run of a ghost vector's nodes, with the rank that it is exchanged with.
#[doc(hidden)]
pub type Message = (usize, Range<usize>);

/// A list of nodes: the ghosts, a copy of each owned node for each rank that it is sent to, and copies
/// of the owned nodes that blocks with ghosts touch. So every message is one run of the list, and needs no
/// further packing. A restriction that is `in_ghost_vector` addresses this list, not the space's vector.
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub struct GhostLayout {
    pub world: Communicator,
    pub components: usize,
    pub nodes: usize,
    /// Each copy's place in the list, and the node of the vector behind it.
    pub copies: Vec<[u32; 2]>,
    /// The copies that other ranks have as ghosts. No element touches them.
    #[doc(hidden)]
    pub sent: Vec<Message>,
    #[doc(hidden)]
    pub received: Vec<Message>,
    /// The number of nodes that lower ranks own, or `None` if every rank holds the whole vector.
    pub first: Option<usize>,
}

/// Which way a ghost vector's values travel.
#[derive(Clone, Copy, PartialEq)]
#[doc(hidden)]
pub enum HaloDirection {
    ToGhosts,
    ToOwners,
}

impl GhostLayout {
    #[doc(hidden)]
    pub fn empty(world: &Communicator, components: usize, first: Option<usize>) -> Self {
        Self {
            world: world.clone(),
            components,
            nodes: 0,
            copies: Default::default(),
            sent: Default::default(),
            received: Default::default(),
            first,
        }
    }

    /// The ghost vector of one node that every rank holds, and adds to.
    #[doc(hidden)]
    pub fn replicated(world: &Communicator, components: usize) -> Self {
        Self { nodes: 1, copies: vec![[0, 0]], ..Self::empty(world, components, None) }
    }

    #[doc(hidden)]
    #[allow(clippy::len_without_is_empty, reason = "nothing asks")]
    pub fn len(&self) -> usize {
        self.nodes * self.components
    }

    /// Appends a copy of a node of the vector, and gives its place.
    #[doc(hidden)]
    pub fn add_copy(&mut self, node: u32) -> u32 {
        self.copies.push([self.nodes as u32, node]);
        self.nodes += 1;
        self.nodes as u32 - 1
    }

    /// Appends the ghost vector of a vector that starts `shift` entries into this one's, which has one component.
    #[doc(hidden)]
    pub fn append(&mut self, other: &Self, shift: usize) {
        let start = self.nodes;
        let width = other.components;
        let moved =
            |(rank, run): &Message| (*rank, start + run.start * width..start + run.end * width);
        self.sent.extend(other.sent.iter().map(moved));
        self.received.extend(other.received.iter().map(moved));
        let entries = other.entries(width);
        self.copies
            .extend(entries.map(|[place, entry]| [start + place, shift + entry].map(|n| n as u32)));
        self.first = self.first.zip(other.first).map(|(own, first)| own + first * width);
        self.nodes += other.len();
    }

    /// For each of the `width` values of each copy, its index in the ghost vector and in the vector.
    #[doc(hidden)]
    pub fn entries(&self, width: usize) -> impl Iterator<Item = [usize; 2]> + Clone {
        let of_copy = move |&pair: &[u32; 2]| {
            (0..width).map(move |index| pair.map(|node| node as usize * width + index))
        };
        self.copies.iter().flat_map(of_copy)
    }

    /// The kind of the messages, what is sent, and what is received.
    #[doc(hidden)]
    pub fn parcels(&self, direction: HaloDirection) -> (MessageKind, &[Message], &[Message]) {
        match direction {
            HaloDirection::ToGhosts => (MessageKind::Forward, &self.sent, &self.received),
            HaloDirection::ToOwners => (MessageKind::Backward, &self.received, &self.sent),
        }
    }

    /// The ghost vector's values, given `width` at each node of the vector. Collective.
    #[doc(hidden)]
    pub fn spread(&self, owned: &[f64], width: usize) -> Result<Vec<f64>> {
        let mut values = vec![0.0; self.nodes * width];
        for [place, entry] in self.entries(width) {
            values[place] = owned[entry];
        }
        self.exchange(HaloDirection::ToGhosts, &mut values, width).map(|()| values)
    }

    /// Adds every rank's ghost vector `values` into the vectors of their owners. Collective.
    #[doc(hidden)]
    pub fn add_into(&self, owned: &mut [f64], values: &mut [f64], width: usize) -> Result<()> {
        match self.first {
            Some(_) => self.exchange(HaloDirection::ToOwners, values, width)?,
            None => self.world.sum(values)?,
        }
        for [place, entry] in self.entries(width) {
            owned[entry] += values[place];
        }
        Ok(())
    }

    fn exchange(&self, direction: HaloDirection, values: &mut [f64], width: usize) -> Result<()> {
        let (kind, outgoing, incoming) = self.parcels(direction);
        for (rank, run) in outgoing {
            self.world.send(*rank, kind, words(&values[run.start * width..run.end * width]))?;
        }
        for (rank, run) in incoming {
            let words = self.world.receive(*rank, kind)?;
            if words.len() != run.len() * width {
                return Err(self.world.out_of_step(*rank));
            }
            values[run.start * width..run.end * width]
                .copy_from_slice(bytemuck::cast_slice(&words));
        }
        Ok(())
    }
}
