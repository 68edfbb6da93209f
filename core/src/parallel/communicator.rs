//! Collective operations on top of messages between two ranks.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::plugin::Reduction;
use crate::{Error, Result};

/// What carries messages between ranks. Those from one rank to another arrive in order.
pub trait Transport: Send + Sync {
    /// This rank, counted from 0.
    fn rank(&self) -> usize;

    /// The number of ranks.
    fn size(&self) -> usize;

    /// Starts a message to another rank, without waiting for it to be received.
    fn send(&self, to: usize, message: Vec<u64>);

    /// Waits for the next message from any rank, and says which sent it.
    fn receive(&self) -> (usize, Vec<u64>);

    /// Finishes the sends and gives up its resources. It is called once, after the last message.
    fn close(&self) {}
}

/// The last word of each message says what it is for.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Fold,
    Scatter,
    Forward,
    Backward,
    /// A rank's last message: its error, or nothing.
    Farewell,
}

/// The ranks of one run. Clones refer to the same ones.
///
/// Every rank must make the same collective calls in the same order, from one thread at a time. Once a
/// rank has stopped, a call that would wait for it is an error instead.
#[derive(Clone)]
pub struct Communicator(Arc<Inner>);

struct Inner {
    transport: Box<dyn Transport>,
    mail: Mutex<Mail>,
}

struct Mail {
    /// From each rank, the messages that nobody has asked for yet.
    unread: Vec<VecDeque<Vec<u64>>>,
    has_left: Vec<bool>,
    /// The first failure of another rank that this one heard of.
    failure: Option<Error>,
    is_closed: bool,
}

impl Communicator {
    /// Runs this rank's part of a program. It returns once every rank has, with an error if any failed.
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

        let size = transport.size();
        let (unread, has_left) = (vec![VecDeque::new(); size], vec![false; size]);
        let mail = Mutex::new(Mail { unread, has_left, failure: None, is_closed: false });
        let world = Self(Arc::new(Inner { transport: Box::new(transport), mail }));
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

    /// Replaces each value by its sum over the ranks, which has the same bits on all of them.
    pub fn sum(&self, values: &mut [f64]) -> Result<()> {
        self.reduce(values, Reduction::Sum)
    }

    /// Replaces each value by its greatest over the ranks, or by NaN if any has that.
    pub fn max(&self, values: &mut [f64]) -> Result<()> {
        self.reduce(values, Reduction::Max)
    }

    /// The values of every rank, one after another.
    pub fn concatenate(&self, values: &[f64]) -> Result<Vec<f64>> {
        let all = self.fold(words(values), |all, more| {
            all.extend(more);
            true
        })?;
        Ok(all.into_iter().map(f64::from_bits).collect())
    }

    /// Makes a point's failure on any rank the outcome on all, so that they can retry together. Any
    /// other error returns at once.
    pub fn agree(&self, outcome: Result<()>) -> Result<()> {
        let own = match outcome {
            Ok(()) => Vec::new(),
            Err(Error::PointFailure { function, message, element, point }) => {
                let text = format!("{function}\0{message} (on rank {})", self.rank());
                [element as u64, point as u64].into_iter().chain(encode(&text)).collect()
            }
            Err(other) => return Err(other),
        };
        let first = self.fold(own, |first, other| {
            if first.is_empty() {
                *first = other;
            }
            true
        })?;
        let [element, point, text @ ..] = &first[..] else { return Ok(()) };
        let (text, element, point) = (decode(text), *element as usize, *point as usize);
        let (function, message) = text.split_once('\0').unwrap_or_default();
        Err(Error::PointFailure {
            function: function.into(),
            message: message.into(),
            element,
            point,
        })
    }

    pub(crate) fn reduce(&self, values: &mut [f64], reduction: Reduction) -> Result<()> {
        let totals = self.fold(words(values), |totals, others| {
            for (total, &other) in totals.iter_mut().zip(&others) {
                let (a, b) = (f64::from_bits(*total), f64::from_bits(other));
                let is_sum = reduction == Reduction::Sum || a.is_nan() || b.is_nan();
                *total = if is_sum { a + b } else { a.max(b) }.to_bits();
            }
            totals.len() == others.len()
        })?;
        values.iter_mut().zip(totals).for_each(|(value, total)| *value = f64::from_bits(total));
        Ok(())
    }

    /// Combines every rank's words in the order of the ranks, up a binomial tree, and sends the result
    /// back down it. `combine` says whether its arguments fitted together.
    fn fold(
        &self,
        mut own: Vec<u64>,
        combine: impl Fn(&mut Vec<u64>, Vec<u64>) -> bool,
    ) -> Result<Vec<u64>> {
        let rank = self.rank();
        let children = (0..rank.trailing_zeros().min(31)).map(|level| rank + (1 << level));
        let children = children.filter(|&child| child < self.size());
        for child in children.clone() {
            if !combine(&mut own, self.receive(child, Kind::Fold)?) {
                return Err(self.out_of_step(child));
            }
        }
        if rank > 0 {
            let parent = rank & (rank - 1);
            self.send(parent, Kind::Fold, own)?;
            own = self.receive(parent, Kind::Fold)?;
        }
        children.rev().try_for_each(|child| self.send(child, Kind::Fold, own.clone()))?;
        Ok(own)
    }

    /// Sends a list to each rank, and returns the one from each.
    pub(super) fn all_to_all(&self, mut lists: Vec<Vec<u64>>) -> Result<Vec<Vec<u64>>> {
        let others = (0..self.size()).filter(|&other| other != self.rank());
        for other in others.clone() {
            self.send(other, Kind::Scatter, std::mem::take(&mut lists[other]))?;
        }
        for other in others {
            lists[other] = self.receive(other, Kind::Scatter)?;
        }
        Ok(lists)
    }

    pub(super) fn send(&self, to: usize, kind: Kind, mut message: Vec<u64>) -> Result<()> {
        if self.0.mail.lock().is_closed {
            return Err(ended());
        }
        message.push(kind as u64);
        self.0.transport.send(to, message);
        Ok(())
    }

    pub(super) fn receive(&self, from: usize, kind: Kind) -> Result<Vec<u64>> {
        let mail = &mut *self.0.mail.lock();
        loop {
            if mail.is_closed {
                return Err(ended());
            }
            if let Some(mut message) = mail.unread[from].pop_front() {
                let is_expected = message.pop() == Some(kind as u64);
                return if is_expected { Ok(message) } else { Err(self.out_of_step(from)) };
            }
            if let Some(failure) = &mail.failure {
                return Err(failure.clone());
            }
            if mail.has_left[from] {
                return Err(self.out_of_step(from));
            }
            mail.deliver(self.0.transport.receive());
        }
    }

    pub(super) fn out_of_step(&self, other: usize) -> Error {
        Error::invalid(format!(
            "ranks {} and {other} are out of step; every rank must make the same collective calls \
             in the same order",
            self.rank()
        ))
    }

    /// Says farewell to every rank and waits for theirs. Returns another rank's failure.
    fn close(&self, failure: Option<String>) -> Option<Error> {
        let mail = &mut *self.0.mail.lock();
        if std::mem::replace(&mut mail.is_closed, true) {
            return None;
        }
        // A rank that stops because of another passes on the first cause.
        let cause = match &mail.failure {
            Some(Error::OnRank { rank, message }) => Some((*rank, message.clone())),
            _ => failure.map(|message| (self.rank(), message)),
        };
        let mut farewell = Vec::new();
        if let Some((rank, message)) = cause {
            farewell.extend([rank as u64].into_iter().chain(encode(&message)));
        }
        farewell.push(Kind::Farewell as u64);
        for other in (0..self.size()).filter(|&other| other != self.rank()) {
            self.0.transport.send(other, farewell.clone());
        }
        mail.has_left[self.rank()] = true;
        while mail.has_left.contains(&false) {
            mail.deliver(self.0.transport.receive());
        }
        self.0.transport.close();
        mail.failure.clone()
    }
}

impl Mail {
    fn deliver(&mut self, (from, message): (usize, Vec<u64>)) {
        if message.last() != Some(&(Kind::Farewell as u64)) {
            return self.unread[from].push_back(message);
        }
        self.has_left[from] = true;
        if let [rank, text @ .., _] = &message[..] {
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

impl std::fmt::Debug for Communicator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Communicator(rank {} of {})", self.rank(), self.size())
    }
}

fn ended() -> Error {
    Error::invalid("the ranks' run has ended; do collective work inside the closure that it ran")
}

fn words(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| value.to_bits()).collect()
}

fn encode(text: &str) -> impl Iterator<Item = u64> {
    text.chars().map(u64::from)
}

fn decode(words: &[u64]) -> String {
    words.iter().filter_map(|&word| char::from_u32(word as u32)).collect()
}
