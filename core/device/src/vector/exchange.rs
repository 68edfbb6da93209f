//! Moving the shared values of a ghost vector between ranks, from wherever they lie.

use std::ops::Range;
use std::sync::Arc;

use quadrille_base::Result;
use quadrille_comm::ghost_layout::Message;
use quadrille_comm::{GhostLayout, HaloDirection};

use crate::device::Staging;
use crate::{Backend, Vector};

/// A ghost vector, whose messages are sent and received in place.
#[doc(hidden)]
pub struct HaloExchange {
    ghost_layout: Arc<GhostLayout>,
    direction: HaloDirection,
    /// `None` only while it is dropped.
    memory: Option<Memory>,
    /// Whether a send may still be reading that memory.
    is_sending: bool,
}

struct Memory {
    values: Vector,
    way: MessageMemory,
}

/// Where the transport finds the messages.
enum MessageMemory {
    /// In the vector's host copy.
    Host,
    /// In pinned memory, which holds the outgoing messages and then the incoming, and nothing else.
    Pinned(Box<dyn Staging>),
    /// In the device's memory.
    Direct(Box<dyn Staging>),
}

impl HaloExchange {
    #[doc(hidden)]
    pub fn new(
        backend: &Backend,
        ghost_layout: Arc<GhostLayout>,
        direction: HaloDirection,
    ) -> Result<Self> {
        let shared =
            count(&ghost_layout.sent, &ghost_layout) + count(&ghost_layout.received, &ghost_layout);
        let is_direct = ghost_layout.world.reaches(backend.resource());
        let memory = backend.device().memory().filter(|_| shared > 0);
        let staging = memory.map(|memory| memory.staging(if is_direct { 0 } else { shared }));
        let way = match staging.transpose()?.flatten() {
            Some(staging) if is_direct => MessageMemory::Direct(staging),
            Some(staging) => MessageMemory::Pinned(staging),
            None => MessageMemory::Host,
        };
        let memory = Some(Memory { values: Vector::zeros(backend, ghost_layout.len())?, way });
        Ok(Self { ghost_layout, direction, memory, is_sending: false })
    }

    #[doc(hidden)]
    pub fn values(&self) -> &Vector {
        &self.memory.as_ref().expect("it is not being dropped").values
    }

    /// The vector, once no send reads it.
    #[doc(hidden)]
    pub fn values_mut(&mut self) -> Result<&mut Vector> {
        self.finish()?;
        Ok(&mut self.memory.as_mut().expect("it is not being dropped").values)
    }

    /// Waits for the work that the backend has been given, and starts the outgoing messages.
    #[doc(hidden)]
    pub fn send(&mut self) -> Result<()> {
        self.finish()?;
        let (ghost_layout, Some(Memory { values, way })) = (&*self.ghost_layout, &mut self.memory)
        else {
            return Ok(());
        };
        let (kind, outgoing, incoming) = ghost_layout.parcels(self.direction);
        if outgoing.is_empty() && incoming.is_empty() {
            return Ok(());
        }
        let vector = way.address(values)?;
        if let MessageMemory::Pinned(staging) = way {
            for (entries, staged) in joined(outgoing, ghost_layout, 0) {
                // SAFETY: both ranges exist, and no send is under way.
                unsafe { staging.download(staged, vector.wrapping_add(entries.start)) }?;
            }
        }
        values.backend().synchronize()?;
        self.is_sending = true;
        way.within(&mut || {
            way.messages(vector, outgoing, ghost_layout, 0).try_for_each(|(rank, source, len)| {
                // SAFETY: the values are complete, and where the transport reaches. Receiving writes
                // other runs, `values_mut` waits for the sends, and `drop` keeps the memory for them.
                unsafe { ghost_layout.world.send_in_place(rank, kind, source, len) }
            })
        })
    }

    /// Sends word that the values are as they were.
    #[doc(hidden)]
    pub fn send_no_change(&self) -> Result<()> {
        let (kind, outgoing, _) = self.ghost_layout.parcels(self.direction);
        outgoing
            .iter()
            .try_for_each(|(rank, _)| self.ghost_layout.world.send(*rank, kind, Vec::new()))
    }

    /// Takes the incoming messages while the backend works on, and says whether any held values.
    ///
    /// # Safety
    /// No work on the vector may be queued, as none is after [`HaloExchange::send`].
    #[doc(hidden)]
    pub unsafe fn receive(&mut self) -> Result<bool> {
        let (ghost_layout, Some(Memory { values, way })) = (&*self.ghost_layout, &mut self.memory)
        else {
            return Ok(false);
        };
        let (kind, outgoing, incoming) = ghost_layout.parcels(self.direction);
        if incoming.is_empty() {
            return Ok(false);
        }
        let vector = way.address(values)?;
        let start = count(outgoing, ghost_layout);
        let mut is_changed = false;
        way.within(&mut || {
            for (rank, target, len) in way.messages(vector, incoming, ghost_layout, start) {
                // SAFETY: the run exists where the transport reaches, and no send or kernel uses it.
                is_changed |=
                    unsafe { ghost_layout.world.receive_in_place(rank, kind, target, len) }?;
            }
            Ok(())
        })?;
        if let (MessageMemory::Pinned(staging), true) = (way, is_changed) {
            for (entries, staged) in joined(incoming, ghost_layout, start) {
                // SAFETY: both ranges exist, and the caller vouches that no kernel uses the vector.
                unsafe { staging.upload(staged, vector.wrapping_add(entries.start)) }?;
            }
        }
        Ok(is_changed)
    }

    /// Waits for the outgoing messages, which may make no progress otherwise.
    #[doc(hidden)]
    pub fn finish(&mut self) -> Result<()> {
        if let Some(memory) = self.memory.as_ref().filter(|_| self.is_sending) {
            memory.way.within(&mut || self.ghost_layout.world.finish_sends())?;
            self.is_sending = false;
        }
        Ok(())
    }
}

impl Drop for HaloExchange {
    fn drop(&mut self) {
        if self.is_sending {
            self.ghost_layout.world.keep(Box::new(self.memory.take()));
        }
    }
}

impl MessageMemory {
    /// The address of the vector's copy that messages go from and to. Kernels held in a batch start.
    fn address(&self, values: &mut Vector) -> Result<*mut f64> {
        Ok(match self {
            Self::Host => values.read_write()?.as_mut_ptr(),
            Self::Pinned(_) | Self::Direct(_) => values.device_read_write()?.as_mut_ptr(),
        })
    }

    fn within(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        if let Self::Direct(staging) = self { staging.while_current(work) } else { work() }
    }

    /// Each parcel's rank, address and length.
    fn messages(
        &self,
        vector: *mut f64,
        parcels: &[Message],
        ghost_layout: &GhostLayout,
        start: usize,
    ) -> impl Iterator<Item = (usize, *mut f64, usize)> {
        parcels.iter().zip(runs(parcels, ghost_layout, start)).map(
            move |((rank, _), (entries, staged))| {
                let address = match self {
                    Self::Pinned(staging) => staging.host().wrapping_add(staged.start),
                    Self::Host | Self::Direct(_) => vector.wrapping_add(entries.start),
                };
                (*rank, address, entries.len())
            },
        )
    }
}

/// Some entries of the vector, and their place in pinned memory.
type Run = (Range<usize>, Range<usize>);

fn count(parcels: &[Message], ghost_layout: &GhostLayout) -> usize {
    parcels.iter().map(|(_, nodes)| nodes.len() * ghost_layout.components).sum()
}

/// The run of each parcel, where pinned memory holds them from `start` on.
fn runs(
    parcels: &[Message],
    ghost_layout: &GhostLayout,
    start: usize,
) -> impl Iterator<Item = Run> {
    let width = ghost_layout.components;
    parcels.iter().scan(start, move |end, (_, nodes)| {
        let start = std::mem::replace(end, *end + nodes.len() * width);
        Some((nodes.start * width..nodes.end * width, start..*end))
    })
}

/// The same, with neighbouring runs as one: a space's parcels then take a single copy.
fn joined(
    parcels: &[Message],
    ghost_layout: &GhostLayout,
    start: usize,
) -> impl Iterator<Item = Run> {
    let mut runs = runs(parcels, ghost_layout, start).peekable();
    std::iter::from_fn(move || {
        let (mut entries, mut staged) = runs.next()?;
        while let Some(next) = runs.next_if(|next| next.0.start == entries.end) {
            (entries.end, staged.end) = (next.0.end, next.1.end);
        }
        Some((entries, staged))
    })
}
