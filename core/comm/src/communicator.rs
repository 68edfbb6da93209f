//! The ranks of a run, and their messages. No wait outlasts the failure of a rank.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use quadrille_base::{Error, Result};

use super::{Envelope, Tag, Transport};

/// After waiting this long a rank asks whether the others wait for it, and again after twice as long.
const PATIENCE: Duration = Duration::from_millis(500);

/// What a message is for. A rank that gets another kind than it waits for is out of step.
#[derive(Clone, Copy, PartialEq)]
#[doc(hidden)]
pub enum MessageKind {
    Sum,
    Max,
    List,
    Verdict,
    Scatter,
    /// Values on their way to ghosts.
    Forward,
    /// Sums on their way to owners.
    Backward,
    /// The error that ends a rank. It is read out of turn.
    Failure,
    /// A rank's last message.
    Farewell,
    /// A question that is passed along a chain of waiting ranks. It is read out of turn.
    Probe,
}

/// The ranks of one run. Clones refer to the same ones.
///
/// Every rank must make the same collective calls in the same order, from one thread at a time. Once a
/// rank has stopped, a call that would wait for it is an error instead.
#[derive(Clone)]
pub struct Communicator(Arc<Inner>);

struct Inner {
    transport: Box<dyn Transport>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The first failure of another rank that this one heard of.
    failure: Option<Error>,
    /// Memory that was dropped while a send could still read it.
    kept: Vec<Box<dyn Send>>,
    is_closed: bool,
    /// How many messages have gone to each rank and come from it, probes aside.
    sent: Vec<u64>,
    received: Vec<u64>,
}

impl Communicator {
    /// Runs this rank's part of a program. It returns once every rank has, with an error if any failed.
    #[doc(hidden)]
    pub fn run<T, E: From<Error> + Display>(
        transport: impl Transport + 'static,
        program: impl FnOnce(&Self) -> Result<T, E>,
    ) -> Result<T, E> {
        /// Tells the others if the program panics.
        struct Running<'a>(&'a Communicator);

        impl Drop for Running<'_> {
            fn drop(&mut self) {
                self.0.close(Some("it panicked".into()));
            }
        }

        let none = vec![0; transport.size()];
        let state = Mutex::new(State { sent: none.clone(), received: none, ..State::default() });
        let world = Self(Arc::new(Inner { transport: Box::new(transport), state }));
        let running = Running(&world);
        let outcome = program(&world);
        let elsewhere = running.0.close(outcome.as_ref().err().map(E::to_string));
        outcome.and_then(|value| elsewhere.map_or(Ok(value), |error| Err(error.into())))
    }

    /// This rank, counted from 0.
    pub fn rank(&self) -> usize {
        self.0.transport.rank()
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.0.transport.size()
    }

    pub(super) fn others(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.size()).filter(|&other| other != self.rank())
    }

    #[doc(hidden)]
    pub fn reaches(&self, resource: &str) -> bool {
        self.0.transport.reaches(resource)
    }

    #[doc(hidden)]
    pub fn send(&self, to: usize, kind: MessageKind, message: Vec<u64>) -> Result<()> {
        let state = &mut *self.open()?;
        state.sent[to] += 1;
        self.0.transport.send(to, kind as Tag, message);
        Ok(())
    }

    /// # Safety
    /// `source` must address `len` values that the transport reaches. They must not change until
    /// [`Self::finish_sends`] has succeeded, and until then be dropped only by way of [`Self::keep`].
    #[doc(hidden)]
    pub unsafe fn send_in_place(
        &self,
        to: usize,
        kind: MessageKind,
        source: *const f64,
        len: usize,
    ) -> Result<()> {
        let state = &mut *self.open()?;
        state.sent[to] += 1;
        // SAFETY: the caller vouches for the values.
        unsafe { self.0.transport.send_in_place(to, kind as Tag, source.cast(), len) };
        Ok(())
    }

    /// Waits until no send reads memory in place.
    #[doc(hidden)]
    pub fn finish_sends(&self) -> Result<()> {
        let state = &mut *self.open()?;
        while self.0.transport.is_sending_in_place() {
            self.heed_failure(state)?;
        }
        Ok(())
    }

    /// Holds on to `memory` until the run ends.
    #[doc(hidden)]
    pub fn keep(&self, memory: Box<dyn Send>) {
        if let Ok(mut state) = self.open() {
            state.kept.push(memory);
        }
    }

    pub(super) fn receive(&self, from: usize, kind: MessageKind) -> Result<Vec<u64>> {
        let state = &mut *self.open()?;
        self.wait_for(state, from, kind).map(|envelope| self.take(envelope))
    }

    /// Sends each rank its message, and puts the one from that rank in its place. They are taken as they
    /// come, so a rank that is out of step is seen whichever others it holds up.
    pub(super) fn exchange(
        &self,
        kind: MessageKind,
        mut messages: Vec<Vec<u64>>,
    ) -> Result<Vec<Vec<u64>>> {
        for other in self.others() {
            self.send(other, kind, std::mem::take(&mut messages[other]))?;
        }
        let state = &mut *self.open()?;
        let mut awaited = Vec::from_iter(self.others());
        loop {
            let mut silent = Vec::new();
            for other in awaited {
                match self.poll(state, other, kind)? {
                    Some(envelope) => messages[other] = self.take(envelope),
                    None => silent.push(other),
                }
            }
            if silent.is_empty() {
                return Ok(messages);
            }
            awaited = silent;
            self.0.transport.idle();
        }
    }

    /// Receives `len` values, or an empty message, and says whether it was the values.
    ///
    /// # Safety
    /// `target` must address `len` values that the transport reaches and nothing else uses.
    #[doc(hidden)]
    pub unsafe fn receive_in_place(
        &self,
        from: usize,
        kind: MessageKind,
        target: *mut f64,
        len: usize,
    ) -> Result<bool> {
        let state = &mut *self.open()?;
        let envelope = self.wait_for(state, from, kind)?;
        if envelope.len != len && envelope.len != 0 {
            return Err(self.out_of_step(from));
        }
        // SAFETY: the caller vouches for the target, which the message fits.
        unsafe { self.0.transport.receive(envelope, target.cast()) };
        Ok(envelope.len > 0)
    }

    pub(super) fn out_of_step(&self, other: usize) -> Error {
        Error::wrong_ranks(format!(
            "ranks {} and {other} are out of step; every rank must make the same collective calls \
             in the same order",
            self.rank()
        ))
    }

    /// The lock under which the transport is used.
    fn open(&self) -> Result<MutexGuard<'_, State>> {
        Some(self.0.state.lock()).filter(|state| !state.is_closed).ok_or_else(|| {
            Error::wrong_ranks(
                "the ranks' run has ended; do collective work inside the closure that it ran",
            )
        })
    }

    fn wait_for(&self, state: &mut State, from: usize, kind: MessageKind) -> Result<Envelope> {
        let mut start = None;
        let mut patience = PATIENCE;
        loop {
            if let Some(envelope) = self.poll(state, from, kind)? {
                return Ok(envelope);
            }
            let waited = start.get_or_insert_with(Instant::now).elapsed();
            if waited > patience {
                patience = 2 * waited;
                let probe = vec![self.rank() as u64, state.progress(), state.received[from], 1];
                self.0.transport.send(from, MessageKind::Probe as Tag, probe);
            }
            if waited > PATIENCE {
                self.pass_on_probes(state, from)?;
            }
            self.0.transport.idle();
        }
    }

    /// Finds a ring of ranks that each wait for the next (Chandy, Misra and Haas), while this one waits for
    /// `awaited`. A probe goes on only if its sender has had all that was sent to it, so a slow rank is
    /// never taken for one that is stuck.
    fn pass_on_probes(&self, state: &State, awaited: usize) -> Result<()> {
        while let Some(envelope) = self.0.transport.probe(None, Some(MessageKind::Probe as Tag)) {
            self.pass_on(state, envelope, Some(awaited))?;
        }
        Ok(())
    }

    /// The same for one probe, which is dropped if no one rank is `awaited`.
    fn pass_on(&self, state: &State, envelope: Envelope, awaited: Option<usize>) -> Result<()> {
        let (&[origin, progress, received, hops], Some(awaited)) =
            (&self.take(envelope)[..], awaited)
        else {
            return Ok(());
        };
        if received != state.sent[envelope.from] {
            return Ok(());
        }
        if origin == self.rank() as u64 {
            return if progress == state.progress() {
                Err(self.out_of_step(awaited))
            } else {
                Ok(())
            };
        }
        if hops < self.size() as u64 {
            let probe = vec![origin, progress, state.received[awaited], hops + 1];
            self.0.transport.send(awaited, MessageKind::Probe as Tag, probe);
        }
        Ok(())
    }

    /// The next message from a rank, if it has come, which the caller will take. It must be of this `kind`.
    fn poll(&self, state: &mut State, from: usize, kind: MessageKind) -> Result<Option<Envelope>> {
        let mut next = self.0.transport.probe(Some(from), None);
        while let Some(probe) = next.filter(|envelope| envelope.tag == MessageKind::Probe as Tag) {
            // These kinds wait for every rank at once.
            let is_alone = !matches!(kind, MessageKind::Verdict | MessageKind::Scatter);
            self.pass_on(state, probe, is_alone.then_some(from))?;
            next = self.0.transport.probe(Some(from), None);
        }
        if next.is_some_and(|envelope| envelope.tag == kind as Tag) {
            state.received[from] += 1;
            return Ok(next);
        }
        self.heed_failure(state)?;
        next.map_or(Ok(None), |_| Err(self.out_of_step(from)))
    }

    fn heed_failure(&self, state: &mut State) -> Result<()> {
        if let Some(envelope) = self.0.transport.probe(None, Some(MessageKind::Failure as Tag)) {
            state.note_failure(&self.take(envelope));
        }
        state.failure.clone().map_or(Ok(()), Err)
    }

    fn take(&self, envelope: Envelope) -> Vec<u64> {
        let mut words = vec![0; envelope.len];
        // SAFETY: the target is that long, and on the host.
        unsafe { self.0.transport.receive(envelope, words.as_mut_ptr()) };
        words
    }

    /// Says farewell to every rank, and takes whatever they send until theirs, so that all their sends
    /// complete. Returns another rank's failure.
    fn close(&self, failure: Option<String>) -> Option<Error> {
        let mut state = self.open().ok()?;
        let transport = &self.0.transport;
        state.is_closed = true;
        // A rank that stops because of another passes on the first cause.
        let cause = match &state.failure {
            Some(Error::OnRank { rank, message }) => Some((*rank, message.clone())),
            _ => failure.map(|message| (self.rank(), message)),
        };
        for other in self.others() {
            if let Some((rank, message)) = &cause {
                let words = [*rank as u64].into_iter().chain(encode(message)).collect();
                transport.send(other, MessageKind::Failure as Tag, words);
            }
            transport.send(other, MessageKind::Farewell as Tag, Vec::new());
        }
        let mut staying = self.size() - 1;
        while staying > 0 {
            let Some(envelope) = transport.probe(None, None) else {
                transport.idle();
                continue;
            };
            let words = self.take(envelope);
            staying -= usize::from(envelope.tag == MessageKind::Farewell as Tag);
            if envelope.tag == MessageKind::Failure as Tag {
                state.note_failure(&words);
            }
        }
        transport.close();
        let failure = state.failure.clone();
        let _kept = std::mem::take(&mut state.kept);
        drop(state);
        failure
    }
}

impl State {
    /// A number that stays the same for as long as one wait lasts, and no longer.
    fn progress(&self) -> u64 {
        self.received.iter().sum()
    }

    fn note_failure(&mut self, words: &[u64]) {
        if let [rank, text @ ..] = words {
            self.failure
                .get_or_insert(Error::OnRank { rank: *rank as usize, message: decode(text) });
        }
    }
}

/// Two handles are equal if one is a clone of the other.
impl PartialEq for Communicator {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Communicator {}

impl std::fmt::Debug for Communicator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Communicator(rank {} of {})", self.rank(), self.size())
    }
}

pub(super) fn encode(text: &str) -> impl Iterator<Item = u64> {
    text.chars().map(u64::from)
}

pub(super) fn decode(words: &[u64]) -> String {
    words.iter().filter_map(|&word| char::from_u32(word as u32)).collect()
}
