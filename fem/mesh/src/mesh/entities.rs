//! Dense numbers for the vertices, edges and faces of a mesh, found on all threads.
//!
//! Each task numbers the entities of some consecutive cells by itself. Few of those have all their vertices
//! in other tasks too, and only these few are then compared across tasks.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use quadrille_core::parallel;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::topology::{key, local_count, local_vertices};
use super::{CELLS_PER_TASK, CellBlock, Mesh};

/// Dense numbers for the entities of one dimension, in the order in which cells first use them.
/// Periodic links play no part.
#[doc(hidden)]
pub struct Numbering {
    /// The number of distinct entities.
    #[doc(hidden)]
    pub count: usize,
    /// For each block, the numbers of each cell's entities in turn.
    #[doc(hidden)]
    pub blocks: Vec<Vec<u32>>,
}

/// Longer tasks share fewer entities, and shorter ones keep their tables in cache.
const MOST_CELLS: usize = 4 * CELLS_PER_TASK;

/// The user of a vertex that several tasks have.
const SEVERAL: u32 = u32::MAX;

/// Some cells of a block, and room for the numbers of their entities.
struct Task<'a> {
    block: &'a CellBlock,
    cells: Range<usize>,
    numbers: &'a mut [u32],
}

/// What a task has found by itself.
struct Found {
    count: usize,
    /// The vertices of each entity that another task may have, and its number in this one.
    shared: Vec<(u128, u32)>,
}

/// An entity of a task: the task, and its number there.
type Place = (u32, u32);

impl Mesh {
    /// The numbering of the vertices, edges or faces; `dimension` is below that of the cells.
    #[doc(hidden)]
    pub fn numbering(&self, dimension: usize) -> &Numbering {
        let known = &self.numberings[dimension];
        known.get().unwrap_or_else(|| {
            // A thread that waits for others may take up a task that asks for the same, so no lock is held.
            let numbering = self.on_threads(|| self.number_entities(dimension));
            known.get_or_init(|| numbering)
        })
    }

    fn number_entities(&self, dimension: usize) -> Numbering {
        let per_cell = |block: &CellBlock| local_count(block.cell(), dimension);
        let mut blocks = Vec::from_iter(
            self.blocks.iter().map(|block| parallel::zeroed(block.len() * per_cell(block))),
        );
        let size =
            (self.cell_count() / (2 * parallel::threads())).clamp(CELLS_PER_TASK, MOST_CELLS);
        let mut tasks = Vec::new();
        for (block, numbers) in self.blocks.iter().zip(&mut blocks) {
            let parts =
                parallel::ranges(block.len(), size).zip(numbers.chunks_mut(size * per_cell(block)));
            tasks.extend(parts.map(|(cells, numbers)| Task { block, cells, numbers }));
        }
        let users = self.users(&tasks);
        let found = parallel::map(&mut tasks, |task| task.number(dimension, &users));
        let repeats = repeats(&found);

        // An entity's number is that of all before it, less those of them that repeat another.
        let mut starts = vec![0];
        for (task, (found, repeats)) in found.iter().zip(&repeats).enumerate() {
            starts.push(starts[task] + found.count - repeats.len());
        }
        let number = |(task, own): Place| {
            let skipped = repeats[task as usize].partition_point(|repeat| repeat.0 < own);
            (starts[task as usize] + own as usize - skipped) as u32
        };
        parallel::map(tasks.into_iter().enumerate(), |(index, task)| {
            let mut repeats = repeats[index].iter().peekable();
            let mut fresh = starts[index] as u32..;
            let final_number = |own| match repeats.next_if(|repeat| repeat.0 == own) {
                Some(&(_, original)) => Some(number(original)),
                None => fresh.next(),
            };
            let numbers = Vec::from_iter((0..found[index].count as u32).filter_map(final_number));
            for own in task.numbers {
                *own = numbers[*own as usize];
            }
        });
        Numbering { count: starts[found.len()], blocks }
    }

    /// For each node: 0, one more than the only task that uses it, or [`SEVERAL`].
    fn users(&self, tasks: &[Task]) -> Vec<AtomicU32> {
        let users = Vec::from_iter((0..self.node_count()).map(|_| AtomicU32::new(0)));
        parallel::map((1..).zip(tasks), |(own, Task { block, cells, .. })| {
            let width = block.nodes_per_cell();
            for &node in &block.nodes()[cells.start * width..cells.end * width] {
                let user = &users[node as usize];
                let known = user.load(Relaxed);
                if known != own
                    && known != SEVERAL
                    && user.compare_exchange(0, own, Relaxed, Relaxed).is_err()
                {
                    user.store(SEVERAL, Relaxed);
                }
            }
        });
        users
    }
}

impl Task<'_> {
    /// Numbers its entities from 0.
    fn number(&mut self, dimension: usize, users: &[AtomicU32]) -> Found {
        let cell = self.block.cell();
        let locals =
            (0..local_count(cell, dimension)).map(|local| local_vertices(cell, dimension, local));
        let locals = Vec::from_iter(locals);
        let mut known = FxHashMap::with_capacity_and_hasher(self.numbers.len() / 2, FxBuildHasher);
        let mut shared = Vec::new();
        for (index, numbers) in self.cells.clone().zip(self.numbers.chunks_mut(locals.len())) {
            let vertices = self.block.vertices(index);
            for (own, number) in locals.iter().zip(numbers) {
                let key: u128 = bytemuck::cast(key(own.iter().map(|&vertex| vertices[vertex])));
                let next = known.len() as u32;
                *number = *known.entry(key).or_insert(next);
                let is_shared =
                    |&vertex: &usize| users[vertices[vertex] as usize].load(Relaxed) == SEVERAL;
                if *number == next && own.iter().all(is_shared) {
                    shared.push((key, next));
                }
            }
        }
        Found { count: known.len(), shared }
    }
}

/// For each task, by rising number, its entities that an earlier task has, each with the first place that it has.
fn repeats(found: &[Found]) -> Vec<Vec<(u32, Place)>> {
    let mut shared = parallel::reserved(found.iter().map(|own| own.shared.len()).sum());
    for (task, own) in (0..).zip(found) {
        shared.extend(own.shared.iter().map(|&(key, number)| (key, (task, number))));
    }
    shared.par_sort_unstable();
    let mut repeats = vec![Vec::new(); found.len()];
    for same in shared.chunk_by(|a, b| a.0 == b.0) {
        for &(_, (task, number)) in &same[1..] {
            repeats[task as usize].push((number, same[0].1));
        }
    }
    parallel::map(&mut repeats, |own| own.sort_unstable());
    repeats
}

#[cfg(test)]
mod tests {
    use quadrille_core::Cell;
    use quadrille_core::plugin::Threads;

    use super::*;
    use crate::mesh::topology::KeySet;

    #[test]
    fn any_number_of_threads_numbers_entities_as_one_pass_does() {
        let ordered = Mesh::unit_box(Cell::Tetrahedron, 12).unwrap();
        let mut cells = Vec::from_iter(ordered.blocks[0].nodes().chunks(4));
        fastrand::Rng::with_seed(1).shuffle(&mut cells);
        let block =
            |cells: &[&[u32]]| CellBlock::new(Cell::Tetrahedron, 1, cells.concat()).unwrap();
        let shuffled =
            Mesh::new(3, ordered.coordinates().into(), cells.chunks(7000).map(block).collect())
                .unwrap();
        for mesh in [&ordered, &shuffled] {
            for dimension in 0..3 {
                let mut set = KeySet::new(mesh.node_count());
                let mut expected = Vec::new();
                mesh.for_each_key(dimension, 0..mesh.cell_count(), |_, key| {
                    expected.push(set.insert(key))
                });
                for threads in [1, 6] {
                    let found = Threads::new(threads).install(|| mesh.number_entities(dimension));
                    assert!(found.count == set.len() && found.blocks.concat() == expected);
                }
            }
        }
    }

    #[test]
    fn refinement_is_the_same_on_any_number_of_threads() {
        for cell in [Cell::Hexahedron, Cell::Tetrahedron] {
            let mesh = Mesh::unit_box(cell, 7).unwrap();
            let [one, many] =
                [1, 6].map(|threads| Threads::new(threads).install(|| mesh.refined(2)).unwrap());
            assert!(one.blocks == many.blocks && one.coordinates == many.coordinates);
            assert_eq!(one.node_count(), 29_usize.pow(3));
            Mesh::new(3, many.coordinates().into(), many.blocks().into()).unwrap();
        }
    }
}
