//! The threads that help the caller.

use std::cell::Cell;
use std::sync::OnceLock;

use quadrille_device::plugin::start_pool;
use rayon::ThreadPool;

thread_local! {
    /// Whether this thread is doing its own share of a run.
    static IS_LEADING: Cell<bool> = const { Cell::new(false) };
}

/// A number of threads, of which the caller's is one. The others start when they are first needed.
pub(crate) struct Pool {
    threads: usize,
    helpers: OnceLock<Option<ThreadPool>>,
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        Self { threads, helpers: OnceLock::new() }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Runs `task` on each of `states`, at once if it can. Tasks must take their work from a common
    /// queue, so that any one of them can finish it alone.
    pub fn run<S: Send>(&self, states: &mut [S], task: impl Fn(&mut S) + Sync) {
        let [own, others @ ..] = states else { return };
        // A thread of the caller's own rayon pool would take up that pool's other tasks while it
        // waited here, and one of them could want the operator that it has locked. And a host
        // closure that starts a run within a run would wait for helpers that are waiting for it.
        let is_nested = rayon::current_thread_index().is_some() || IS_LEADING.get();
        let is_shared = !others.is_empty() && !is_nested;
        let Some(helpers) = is_shared.then(|| self.helpers()).flatten() else {
            for state in states {
                task(state);
            }
            return;
        };
        helpers.in_place_scope(|scope| {
            for state in others {
                scope.spawn(|_| task(state));
            }
            IS_LEADING.set(true);
            task(own);
            IS_LEADING.set(false);
        });
    }

    fn helpers(&self) -> Option<&ThreadPool> {
        self.helpers.get_or_init(|| start_pool(self.threads - 1, "quadrille")).as_ref()
    }
}
