//! Ranks as threads of one process.

use std::fmt::Display;
use std::sync::mpsc::{Receiver, Sender, channel};

use parking_lot::Mutex;

use super::{Communicator, Transport};
use crate::{Error, Result};

type Message = (usize, Vec<u64>);

struct Channels {
    rank: usize,
    outboxes: Vec<Sender<Message>>,
    inbox: Mutex<Receiver<Message>>,
}

impl Transport for Channels {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.outboxes.len()
    }

    fn send(&self, to: usize, message: Vec<u64>) {
        self.outboxes[to]
            .send((self.rank, message))
            .expect("a rank stays until all have said farewell");
    }

    fn receive(&self) -> Message {
        self.inbox.lock().recv().expect("a rank holds a sender to itself")
    }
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
                let channels =
                    Channels { rank, outboxes: outboxes.clone(), inbox: Mutex::new(inbox) };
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
