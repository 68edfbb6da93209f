//! Ranks as threads of one process.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use parking_lot::Mutex;
use quadrille_base::{Error, Result};

use super::{Communicator, Envelope, Tag, Transport};

type Message = (Envelope, Vec<u64>);

struct Channels {
    rank: usize,
    outboxes: Vec<Sender<Message>>,
    inbox: Mutex<Receiver<Message>>,
    /// What has been taken from the inbox, and not yet received.
    arrived: Mutex<VecDeque<Message>>,
}

// SAFETY: a send in place copies its words at once, and a receive copies as many as the envelope says.
unsafe impl Transport for Channels {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.outboxes.len()
    }

    fn reaches(&self, _resource: &str) -> bool {
        false
    }

    fn send(&self, to: usize, tag: Tag, message: Vec<u64>) {
        self.outboxes[to]
            .send((Envelope { from: self.rank, tag, len: message.len() }, message))
            .expect("a rank stays until all have said farewell");
    }

    unsafe fn send_in_place(&self, to: usize, tag: Tag, source: *const u64, len: usize) {
        // SAFETY: the caller vouches for the words, which are on the host since this reaches no device.
        self.send(to, tag, unsafe { std::slice::from_raw_parts(source, len) }.to_vec());
    }

    fn is_sending_in_place(&self) -> bool {
        false
    }

    fn probe(&self, from: Option<usize>, tag: Option<Tag>) -> Option<Envelope> {
        self.arrived.lock().iter().map(|message| message.0).find(|envelope| {
            from.is_none_or(|from| from == envelope.from)
                && tag.is_none_or(|tag| tag == envelope.tag)
        })
    }

    fn idle(&self) {
        // It returns now and then, so that a wait which will never end can be found out.
        let message = self.inbox.lock().recv_timeout(Duration::from_millis(250));
        self.arrived.lock().extend(message);
    }

    unsafe fn receive(&self, Envelope { from, tag, len }: Envelope, target: *mut u64) {
        let mut arrived = self.arrived.lock();
        let at = arrived.iter().position(|(other, _)| (other.from, other.tag) == (from, tag));
        let (_, words) = at.and_then(|at| arrived.remove(at)).expect("the message was probed");
        // SAFETY: the caller vouches for the target, which is on the host.
        unsafe { target.copy_from_nonoverlapping(words[..len].as_ptr(), len) };
    }

    fn close(&self) {}
}

impl Communicator {
    /// Runs `program` on `ranks` threads of this process, and returns each one's outcome. This tests a
    /// parallel program, or drives several devices, with no MPI.
    ///
    /// # Panics
    /// If a rank panics, once the others have stopped.
    pub fn run_on_threads<T: Send, E: From<Error> + Display + Send>(
        ranks: usize,
        program: impl Fn(&Self) -> Result<T, E> + Sync,
    ) -> Vec<Result<T, E>> {
        let (outboxes, inboxes): (Vec<_>, Vec<_>) = (0..ranks).map(|_| channel()).unzip();
        std::thread::scope(|scope| {
            let start = |(rank, inbox)| {
                let inbox = Mutex::new(inbox);
                let arrived = Mutex::default();
                let channels = Channels { rank, outboxes: outboxes.clone(), inbox, arrived };
                scope.spawn(|| Self::run(channels, &program))
            };
            let threads: Vec<_> = inboxes.into_iter().enumerate().map(start).collect();
            let outcomes = threads.into_iter().map(|thread| thread.join());
            outcomes
                .map(|outcome| outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }
}
