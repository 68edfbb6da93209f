//! Building a matrix whose rows have lengths that are not known beforehand.

use std::ops::Range;

use bytemuck::Pod;
use quadrille_base::Result;

use crate::{Array, Pattern, rows_per_task, share};

/// The size past which a thread's slabs stop growing.
const SLAB_BYTES: usize = 4 << 20;

/// Some rows while they are written.
pub struct Rows<T> {
    /// The column of each entry.
    pub columns: Vec<u32>,
    /// The values of each entry in turn.
    pub values: Vec<T>,
    ends: Vec<usize>,
}

impl<T> Rows<T> {
    /// Makes a row of the entries that were added since the last.
    #[inline]
    pub fn end_row(&mut self) {
        self.ends.push(self.columns.len());
    }
}

/// Slices that one thread has put by, in arrays that never move.
struct Slabs<T> {
    slabs: Vec<Array<T>>,
    /// The slab of each slice, and its range there.
    slices: Vec<(usize, Range<usize>)>,
}

impl<T: Pod> Slabs<T> {
    fn new() -> Self {
        Self { slabs: vec![Vec::new().into()], slices: Vec::new() }
    }

    fn push(&mut self, values: &[T]) -> Result<()> {
        let mut first = self.slices.last().map_or(0, |slice| slice.1.end);
        let room = self.slabs[self.slabs.len() - 1].len();
        if first + values.len() > room {
            let len = (4 * room).min(SLAB_BYTES / size_of::<T>()).max(values.len());
            self.slabs.push(Array::zeros(len)?);
            first = 0;
        }
        let slab = self.slabs.len() - 1;
        self.slabs[slab][first..][..values.len()].copy_from_slice(values);
        self.slices.push((slab, first..first + values.len()));
        Ok(())
    }

    fn slices(&self) -> impl Iterator<Item = &[T]> {
        self.slices.iter().map(|(slab, range)| &self.slabs[*slab][range.clone()])
    }
}

/// What one thread holds.
struct Worker<S, T> {
    scratch: S,
    rows: Rows<T>,
    tasks: Vec<usize>,
    columns: Slabs<u32>,
    values: Slabs<T>,
    outcome: Result<()>,
}

impl Pattern {
    /// The pattern of a `[height, width]` whose rows `fill` writes, a range at a time and in parallel, and
    /// their values, of which each entry has `per_entry`.
    pub fn from_rows<S: Send, T: Pod + Send + Sync>(
        [height, width]: [usize; 2],
        per_entry: usize,
        scratch: impl Fn() -> S + Sync,
        fill: impl Fn(&mut S, Range<usize>, &mut Rows<T>) + Sync,
    ) -> Result<(Self, Array<T>)> {
        let step = rows_per_task(height);
        let mut lengths = Array::zeros(height + 1)?;
        let worker = || Worker {
            scratch: scratch(),
            rows: Rows { columns: Vec::new(), values: Vec::new(), ends: Vec::new() },
            tasks: Vec::new(),
            columns: Slabs::new(),
            values: Slabs::new(),
            outcome: Ok(()),
        };
        let tasks = lengths[1..].chunks_mut(step).enumerate();
        let workers = share(tasks, worker, |worker, (task, lengths)| {
            if worker.outcome.is_err() {
                return;
            }
            let rows = &mut worker.rows;
            rows.columns.clear();
            rows.values.clear();
            fill(&mut worker.scratch, task * step..task * step + lengths.len(), rows);
            assert_eq!(rows.ends.len(), lengths.len(), "every row is ended once");
            let mut start = 0;
            for (length, end) in lengths.iter_mut().zip(rows.ends.drain(..)) {
                *length = end - start;
                start = end;
            }
            worker.tasks.push(task);
            worker.outcome =
                worker.columns.push(&rows.columns).and_then(|()| worker.values.push(&rows.values));
        });
        let mut parts = Vec::new();
        for worker in &workers {
            worker.outcome.clone()?;
            parts.extend(
                worker.tasks.iter().zip(worker.columns.slices().zip(worker.values.slices())),
            );
        }
        parts.sort_unstable_by_key(|part| part.0);
        let mut pattern = Self::with_lengths(width, lengths)?;
        let mut values = Array::zeros(pattern.columns.len() * per_entry)?;
        let targets = pattern.split(&mut values, per_entry).into_iter();
        let targets = crate::split_rows(&pattern.starts, step, &mut pattern.columns, 1)
            .into_iter()
            .zip(targets);
        share(
            targets.zip(parts),
            || (),
            |(), (((_, columns), (_, values)), (_, part))| {
                columns.copy_from_slice(part.0);
                values.copy_from_slice(part.1);
            },
        );
        Ok((pattern, values))
    }
}
