//! Parallel loops whose threads each have scratch memory of their own.

use std::ops::Range;

use parking_lot::Mutex;
use rayon::prelude::*;

/// The rows that a thread takes at a time. A coarse matrix has few rows, but long ones.
pub fn rows_per_task(height: usize) -> usize {
    (height / 128).clamp(32, 4096)
}

/// Does the tasks in parallel, and gives back the scratch of each thread that took part.
///
/// Rayon's `for_each_init` would make scratch for each split, which is too often for an array as long
/// as a matrix is wide. A single task is done by the caller, which then needs no pool.
pub fn share<T: Send, S: Send>(
    tasks: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator + Send>,
    scratch: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) + Sync,
) -> Vec<S> {
    let tasks = tasks.into_iter();
    let count = tasks.len();
    let queue = Mutex::new(tasks);
    let used = Mutex::new(Vec::new());
    let next = || queue.lock().next();
    on_threads(count, &|| {
        let mut own = None;
        while let Some(task) = next() {
            work(own.get_or_insert_with(&scratch), task);
        }
        used.lock().extend(own);
    });
    used.into_inner()
}

/// Calls `work` once for each thread of the pool, or `most` times if that is fewer.
fn on_threads(most: usize, work: &(dyn Fn() + Sync)) {
    if most <= 1 {
        return work();
    }
    let threads = rayon::current_num_threads().min(most);
    (0..threads).into_par_iter().with_max_len(1).for_each(|_| work());
}

/// Calls `work` in parallel with ranges of rows and their values, of which each row has `per_row`.
pub fn for_each_chunk<T: Send>(
    values: &mut [T],
    per_row: usize,
    work: impl Fn(Range<usize>, &mut [T]) + Sync,
) {
    let rows = rows_per_task(values.len() / per_row);
    let chunks = values.chunks_mut(rows * per_row).enumerate();
    share(
        chunks,
        || (),
        |(), (index, chunk)| work(index * rows..index * rows + chunk.len() / per_row, chunk),
    );
}
