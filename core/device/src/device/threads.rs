//! The host's threads on which a backend's set-up runs.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use quadrille_base::{Error, Options, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// More threads than this are a slip of the pen.
const MOST_THREADS: usize = 4096;

/// The address space that a thread reserves: its stack, and an arena of glibc's allocator.
const RESERVED_BYTES: u128 = 66 << 20;

/// A number of the host's threads, for numbering, assembly, solvers and output. They start when they
/// are first needed. Clones refer to the same threads.
///
/// ```
/// use quadrille_device::plugin::Threads;
///
/// assert_eq!(Threads::new(1).install(rayon::current_num_threads), 1);
/// ```
#[derive(Clone, Debug)]
pub struct Threads(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    count: usize,
    /// It is locked while a caller has it. A thread that waits takes up other tasks of its pool, and
    /// those of a second caller could want a lock that the first holds, or wait for its message.
    pool: Mutex<OnceLock<Option<ThreadPool>>>,
}

impl Threads {
    /// That many threads, or one if `count` is 0.
    pub fn new(count: usize) -> Self {
        Self(Arc::new(Inner { count: count.max(1), pool: Mutex::default() }))
    }

    /// As many as the option `threads` says, or else this process's share of the node's cores.
    pub fn from_options(options: &mut Options) -> Result<Self> {
        let expected = format!("a number of threads from 1 to {MOST_THREADS}");
        match options.get("threads", &expected)? {
            None => Ok(Self::new(quadrille_base::cores::default_threads())),
            Some(count @ 1..=MOST_THREADS) => Ok(Self::new(count)),
            Some(count) => Err(Error::BadSetting { setting: format!("threads={count}"), expected }),
        }
    }

    /// This process's share of the node's cores, for work that belongs to no backend.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Threads> =
            LazyLock::new(|| Threads::new(quadrille_base::cores::default_threads()));
        &SHARED
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.count
    }

    /// Does `work`, with rayon's parallel iterators within it on these threads.
    ///
    /// With a count of one no thread starts, and the caller does it all. So it does while another
    /// caller has the threads. A caller that is in a rayon pool already stays in that pool. Kernels
    /// that `work` launches on a CPU run on one thread, so keep applies outside it.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.install_if(true, work)
    }

    /// The same if the work `is_large` enough to repay waking the threads, which takes some tens of
    /// microseconds. Otherwise the caller does it all.
    pub fn install_if<T: Send>(&self, is_large: bool, work: impl FnOnce() -> T + Send) -> T {
        if rayon::current_thread_index().is_some() {
            return work();
        }
        if is_large
            && self.count() > 1
            && let Some(pool) = self.0.pool.try_lock()
            && let Some(pool) = pool.get_or_init(|| start_pool(self.count(), "set-up"))
        {
            return pool.install(work);
        }
        on_this_thread(work)
    }

    /// The same for a caller that may hold locks, with work that is parallel only where it finds a pool.
    ///
    /// A thread that waits in a pool takes up that pool's other tasks, and one of them could want such a
    /// lock. So the work leaves any pool that the caller is in.
    #[doc(hidden)]
    pub fn install_apart<T: Send>(&self, is_large: bool, work: impl FnOnce() -> T + Send) -> T {
        let run = || if is_large && self.count() > 1 { self.install(work) } else { work() };
        if rayon::current_thread_index().is_none() {
            return run();
        }
        std::thread::scope(|scope| scope.spawn(run).join())
            .unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// As [`Threads::install_apart`], for work that always uses rayon, and so always needs a pool.
    #[doc(hidden)]
    pub fn install_under_lock<T: Send>(
        &self,
        is_large: bool,
        work: impl FnOnce() -> T + Send,
    ) -> T {
        self.install_apart(false, || self.install_if(is_large, work))
    }
}

/// The caller's thread alone.
impl Default for Threads {
    fn default() -> Self {
        Self::new(1)
    }
}

/// A pool of `count` threads. Under a cap on the address space it has as many as leave half of that
/// free. There is none if no thread can start.
pub fn start_pool(count: usize, purpose: &'static str) -> Option<ThreadPool> {
    let fitting = quadrille_base::address_space_left().map(|left| left / (2 * RESERVED_BYTES));
    let threads = fitting.map_or(count, |fitting| fitting.min(count as u128) as usize);
    if threads < count {
        tracing::warn!(
            purpose,
            threads,
            wanted = count,
            "the address space has room for fewer threads"
        );
    }
    if threads == 0 {
        return None;
    }
    let builder = ThreadPoolBuilder::new().num_threads(threads);
    let started = builder.thread_name(move |index| format!("{purpose}-{index}")).build();
    let pool = started.inspect_err(|error| tracing::warn!(%error, "running on one thread")).ok()?;
    // Once each has run, later checks of memory see what it has reserved.
    pool.broadcast(|_| ());
    Some(pool)
}

/// Does `work` in a pool whose only worker is the calling thread, which must be in no other.
///
/// Rayon's own `use_current_thread` would leave the thread in that pool for good.
fn on_this_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let mut worker = None;
    let builder = ThreadPoolBuilder::new().num_threads(1).spawn_handler(|thread| {
        worker = Some(thread);
        Ok(())
    });
    let pool = builder.build().expect("a pool that starts no thread cannot fail");
    let worker = worker.expect("the pool has one worker");
    let mut outcome = None;
    let job: Box<dyn FnOnce() + Send + '_> =
        Box::new(|| outcome = Some(catch_unwind(AssertUnwindSafe(work))));
    // SAFETY: only the lifetime changes. No other thread can run the job, and `run` below returns
    // only once the pool has been dropped and its jobs are done.
    let job: Box<dyn FnOnce() + Send + 'static> = unsafe { std::mem::transmute(job) };
    pool.spawn(job);
    drop(pool);
    worker.run();
    outcome.expect("the worker has run its job").unwrap_or_else(|panic| resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread;

    use rayon::prelude::*;

    use super::*;

    #[test]
    fn one_thread_is_the_callers_own_and_is_left_in_no_pool() {
        let caller = thread::current().id();
        let all_here = || (0..1000).into_par_iter().all(|_| thread::current().id() == caller);
        assert!(Threads::new(1).install(all_here));
        assert!(Threads::new(3).install_if(false, all_here));
        let panic = catch_unwind(|| Threads::new(1).install(|| resume_unwind(Box::new(7))));
        assert_eq!(panic.map(|()| 0).unwrap_err().downcast_ref(), Some(&7));
        assert_eq!(rayon::current_thread_index(), None);
    }

    #[test]
    fn callers_that_wait_for_each_other_do_not_share_a_pool() {
        let threads = Threads::new(2);
        let all_inside = Barrier::new(3);
        let width = || {
            all_inside.wait();
            threads.install(rayon::current_num_threads)
        };
        let mut widths = thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(|| threads.install(width))).map(|it| it.join().unwrap())
        });
        widths.sort_unstable();
        assert_eq!(widths, [1, 1, 2]);
    }
}
