//! Batches: work that is held back, so that a sequence which recurs can be replayed as one graph.
//!
//! Only generated kernels are held, and only those of the thread that opened the batch. Any other use
//! of the stream sends what is held first, so a batch changes when work starts, and never its order.

mod replay;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};

use parking_lot::Mutex;
use quadrille_device::{Error, Result};
use smallvec::SmallVec;

pub(crate) use replay::Replays;

use super::module::Module;
use super::queue::Queue;
use super::stream::Stream;
use crate::driver::Launch;

/// Past this much work, a batch is sent as it comes.
const MOST_HELD: usize = 4096;

/// The arguments of a generated kernel.
pub(crate) type Words = SmallVec<[u64; 16]>;

#[derive(Clone)]
pub(crate) enum Work {
    Zero { address: usize, bytes: usize },
    Launch { launch: Launch, words: Words, _module: Arc<Module> },
}

impl PartialEq for Work {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Zero { address, bytes }, Self::Zero { address: at, bytes: size }) => {
                (address, bytes) == (at, size)
            }
            (Self::Launch { launch, words, .. }, Self::Launch { launch: it, words: its, .. }) => {
                (launch, words) == (it, its)
            }
            _ => false,
        }
    }
}

/// A queue's open batch, if it has one.
#[derive(Default)]
pub(crate) struct Batch {
    /// Whether `state` can be other than idle. It spares a lock to work outside batches.
    is_active: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The thread whose work is held, and how many batches it has open.
    owner: Option<(ThreadId, usize)>,
    held: Vec<Work>,
    /// Why some work never ran. Its callers were told that it would, so no later result can be trusted.
    lost: Option<Error>,
}

impl Batch {
    pub fn begin(&self) {
        let mut state = self.state.lock();
        let me = thread::current().id();
        let (owner, depth) = state.owner.get_or_insert((me, 0));
        *depth += usize::from(*owner == me);
        self.is_active.store(true, Ordering::Release);
    }

    pub fn end(&self, queue: &Arc<Queue>, stream: &Stream, replays: &Mutex<Replays>) -> Result<()> {
        let mut state = self.state.lock();
        let Some((_, depth)) = state.owner.as_mut().filter(|it| it.0 == thread::current().id())
        else {
            return Ok(());
        };
        *depth -= 1;
        if *depth > 0 {
            return Ok(());
        }
        state.owner = None;
        if state.lost.is_none() && replays.lock().launch(queue, stream, &state.held) {
            state.held.clear();
        }
        state.send(stream)?;
        self.is_active.store(false, Ordering::Release);
        Ok(())
    }

    /// Holds some work if this thread has a batch open, and says whether it did.
    ///
    /// # Safety
    /// The work must be sound to queue now.
    pub unsafe fn hold(&self, work: impl FnOnce() -> Work) -> bool {
        if !self.is_active.load(Ordering::Acquire) {
            return false;
        }
        let mut state = self.state.lock();
        let is_mine = state.owner.is_some_and(|(owner, _)| owner == thread::current().id());
        let holds = is_mine && state.lost.is_none() && state.held.len() < MOST_HELD;
        state.held.extend(holds.then(work));
        holds
    }

    /// Puts whatever is held on the stream.
    pub fn flush(&self, stream: &Stream) -> Result<()> {
        if self.is_active.load(Ordering::Acquire) { self.state.lock().send(stream) } else { Ok(()) }
    }
}

impl State {
    fn send(&mut self, stream: &Stream) -> Result<()> {
        if !self.held.is_empty() {
            self.lost = send(stream, &mut self.held).err();
            self.held.clear();
        }
        self.lost.clone().map_or(Ok(()), Err)
    }
}

fn send(stream: &Stream, held: &mut [Work]) -> Result<()> {
    let _entered = stream.context.enter()?;
    let runtime = stream.context.runtime;
    for work in held {
        // SAFETY: the work was sound when it was held, and memory is given up only after a flush.
        unsafe {
            match work {
                Work::Zero { address, bytes } => {
                    runtime.fill(*address, 0, *bytes, stream.handle)?
                }
                Work::Launch { launch, words, .. } => {
                    launch.queue(runtime, stream.handle, &mut pointers(words))?;
                }
            }
        }
    }
    Ok(())
}

/// The address of each word, as the vendors take a kernel's arguments.
pub(crate) fn pointers(words: &mut [u64]) -> SmallVec<[*mut std::ffi::c_void; 32]> {
    words.iter_mut().map(|word| std::ptr::from_mut(word).cast()).collect()
}
