//! Threads that compile ahead of need.
//!
//! A job is only a head start: whoever needs its binary first makes it, or waits for the thread that has begun.
//! So any job may be dropped.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

type Job = Box<dyn FnOnce() + Send>;

/// A compiler recurses deeply on a large kernel, so it gets the stack of a main thread.
const STACK_BYTES: usize = 8 << 20;

/// One backend's jobs. Dropping it drops those that have not begun, and waits for the rest.
pub(crate) struct Background {
    most_threads: usize,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Job>,
    /// How many of `threads` will look for another job.
    working: usize,
    threads: Vec<JoinHandle<()>>,
}

/// Where a thread has added jobs. They end when it does, since a process that exits without dropping its
/// backends would otherwise destroy the compiler's data under them.
struct Employer(Vec<Weak<Mutex<State>>>);

thread_local! {
    static EMPLOYER: RefCell<Employer> = const { RefCell::new(Employer(Vec::new())) };
}

impl Background {
    pub fn new(most_threads: usize) -> Self {
        Self { most_threads, state: Arc::default() }
    }

    pub fn add(&self, job: Job) {
        let noted = EMPLOYER.try_with(|employer| employer.borrow_mut().note(&self.state));
        if self.most_threads == 0 || noted.is_err() {
            return;
        }
        let subscriber = tracing::dispatcher::get_default(Clone::clone);
        let mut state = self.state.lock();
        state
            .waiting
            .push_back(Box::new(move || tracing::dispatcher::with_default(&subscriber, job)));
        if state.working == self.most_threads {
            return;
        }
        let shared = self.state.clone();
        let builder = thread::Builder::new().name("compile".into()).stack_size(STACK_BYTES);
        if let Ok(thread) = builder.spawn(move || work(&shared)) {
            state.working += 1;
            state.threads.retain(|thread| !thread.is_finished());
            state.threads.push(thread);
        }
    }
}

fn work(state: &Mutex<State>) {
    loop {
        let mut state = state.lock();
        let Some(job) = state.waiting.pop_front() else {
            state.working -= 1;
            return;
        };
        drop(state);
        job();
    }
}

fn stop(state: &Mutex<State>) {
    let mut state = state.lock();
    state.waiting.clear();
    let threads = std::mem::take(&mut state.threads);
    drop(state);
    for thread in threads {
        // After a panic the binary is still to be made, by whoever needs it.
        drop(thread.join());
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        stop(&self.state);
    }
}

impl Employer {
    fn note(&mut self, state: &Arc<Mutex<State>>) {
        self.0.retain(|known| known.strong_count() > 0 && known.as_ptr() != Arc::as_ptr(state));
        self.0.push(Arc::downgrade(state));
    }
}

impl Drop for Employer {
    fn drop(&mut self) {
        for state in self.0.iter().filter_map(Weak::upgrade) {
            stop(&state);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn jobs_run_together_and_those_that_have_begun_are_waited_for() {
        let background = Background::new(3);
        let all_begun = Arc::new(Barrier::new(4));
        let done = Arc::new(AtomicUsize::new(0));
        for _ in 0..3 {
            let all_begun = all_begun.clone();
            let done = done.clone();
            background.add(Box::new(move || {
                all_begun.wait();
                done.fetch_add(1, Ordering::Relaxed);
            }));
        }
        all_begun.wait();
        drop(background);
        assert_eq!(done.load(Ordering::Relaxed), 3);
    }
}
