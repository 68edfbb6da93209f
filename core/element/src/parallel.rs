//! Passes over large arrays, on the threads of the caller's rayon pool. Outside a pool the caller does it all.
//!
//! No result depends on the number of threads.

use std::hash::BuildHasher;
use std::ops::Range;

use parking_lot::Mutex;
pub use quadrille_base::{reserved, zeroed};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// The entries that one task of a light pass takes. A shorter array is not worth waking threads for.
pub const TASK: usize = 1 << 16;

/// The number of threads that [`map`] has.
pub fn threads() -> usize {
    rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads())
}

/// What `work` makes of each task, in the order of the tasks.
pub fn map<T: Send, R: Send>(
    tasks: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let slots = Vec::from_iter(tasks.into_iter().map(|task| Mutex::new((Some(task), None))));
    run(slots.len(), &|index| {
        let (task, result) = &mut *slots[index].lock();
        *result = task.take().map(&work);
    });
    slots.into_iter().filter_map(|slot| slot.into_inner().1).collect()
}

/// It is not generic, so rayon's machinery is compiled once.
fn run(count: usize, task: &(dyn Fn(usize) + Sync)) {
    if count > 1 && threads() > 1 {
        return (0..count).into_par_iter().with_max_len(1).for_each(task);
    }
    for index in 0..count {
        task(index);
    }
}

/// `0..len` in ranges of `size`, of which the last may be shorter.
pub fn ranges(len: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

/// Gives `work` each row of `width` values, with its number.
pub fn for_each_row<T: Send>(
    values: &mut [T],
    width: usize,
    work: impl Fn(usize, &mut [T]) + Sync,
) {
    let rows = TASK.div_ceil(width);
    map(values.chunks_mut(rows * width).enumerate(), |(task, chunk)| {
        for (index, row) in chunk.chunks_mut(width).enumerate() {
            work(task * rows + index, row);
        }
    });
}

/// The array whose entry `i` is `entry(i)`.
pub fn from_fn<T: Clone + Default + Send>(len: usize, entry: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let mut values = zeroed(len);
    fill(&mut values, entry);
    values
}

/// Sets entry `i` to `entry(i)`.
pub fn fill<T: Send>(values: &mut [T], entry: impl Fn(usize) -> T + Sync) {
    map(values.chunks_mut(TASK).enumerate(), |(task, chunk)| {
        for (index, value) in (task * TASK..).zip(chunk) {
            *value = entry(index);
        }
    });
}

/// Copies between slices of one length.
pub fn copy<T: Copy + Send + Sync>(source: &[T], target: &mut [T]) {
    assert_eq!(source.len(), target.len());
    // A thread that faults a huge page in keeps waiting any other that touches it.
    let size = (2 << 20) / size_of::<T>();
    map(source.chunks(size).zip(target.chunks_mut(size)), |(from, to)| to.copy_from_slice(from));
}

/// A hash for [`Classes`].
pub fn hash<T: std::hash::Hash>(values: &[T]) -> u64 {
    FxBuildHasher.hash_one(values)
}

/// Items, sorted into classes of equal hashes that are numbered as they first appear.
pub struct Classes {
    /// The class of each item.
    pub numbers: Vec<u32>,
    /// The first item of each class.
    pub firsts: Vec<u32>,
}

impl Classes {
    /// The classes of fewer than 2³² items, unless there are more than `most`.
    pub fn of(hashes: &[u64], most: usize) -> Option<Self> {
        let shards = threads().min(hashes.len().div_ceil(1 << 12)).max(1);
        let shard_of = |hash: u64| (((hash >> 32) * shards as u64) >> 32) as usize;
        let tables = map(0..shards, |shard| {
            let mut table = FxHashMap::default();
            for (item, &hash) in (0_u32..).zip(hashes).filter(|pair| shard_of(*pair.1) == shard) {
                table.entry(hash).or_insert(item);
                if table.len() > most {
                    return None;
                }
            }
            Some(table)
        });
        let mut tables = tables.into_iter().collect::<Option<Vec<_>>>()?;
        if tables.iter().map(FxHashMap::len).sum::<usize>() > most {
            return None;
        }
        // The class of an item that is the first of one is the number of such items before it.
        let mut is_first = vec![0_u64; hashes.len().div_ceil(64)];
        for &item in tables.iter().flat_map(FxHashMap::values) {
            is_first[item as usize / 64] |= 1 << (item % 64);
        }
        let mut firsts = Vec::new();
        let mut before = Vec::with_capacity(is_first.len());
        for (word, &bits) in (0_u32..).zip(&is_first) {
            before.push(firsts.len() as u32);
            let mut rest = bits;
            while rest != 0 {
                firsts.push(64 * word + rest.trailing_zeros());
                rest &= rest - 1;
            }
        }
        map(&mut tables, |table| {
            for item in table.values_mut() {
                let word = *item as usize / 64;
                *item = before[word] + (is_first[word] & ((1 << (*item % 64)) - 1)).count_ones();
            }
        });
        let numbers = from_fn(hashes.len(), |item| tables[shard_of(hashes[item])][&hashes[item]]);
        Some(Self { numbers, firsts })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_are_numbered_as_they_appear_on_any_number_of_threads() {
        let mut rng = fastrand::Rng::with_seed(1);
        let hashes = Vec::from_iter((0..100_000).map(|_| hash(&[rng.u32(..3000)])));
        let mut seen = FxHashMap::default();
        let mut firsts = Vec::new();
        let number = |(item, hash): (u32, &u64)| {
            *seen.entry(*hash).or_insert_with(|| {
                firsts.push(item);
                firsts.len() as u32 - 1
            })
        };
        let numbers = Vec::from_iter((0..).zip(&hashes).map(number));
        for threads in [1, 5] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let classes = pool.install(|| Classes::of(&hashes, firsts.len())).unwrap();
            assert!(classes.numbers == numbers && classes.firsts == firsts);
            assert!(pool.install(|| Classes::of(&hashes, firsts.len() - 1)).is_none());
        }
    }
}
