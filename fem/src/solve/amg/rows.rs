//! A sparse matrix whose rows are shared out between ranks.

use quadrille_core::{Communicator, Halo};

use super::sparse::Sparse;
use crate::Result;

/// The rows that this rank owns.
pub(super) struct Rows {
    pub(super) matrix: Sparse,
    pub(super) columns: Numbers,
}

/// A rank's indices into a vector that spans them all: its own entries, and then its ghosts.
#[derive(Clone)]
pub(super) struct Numbers {
    pub(super) world: Communicator,
    /// The global number of each rank's first entry, and then the total.
    starts: Vec<u64>,
    /// The global numbers of the ghosts, rising.
    pub(super) ghosts: Vec<u64>,
}

impl Numbers {
    /// With no ghosts yet. Collective.
    pub(super) fn new(world: &Communicator, owned: usize) -> Result<Self> {
        Ok(Self { world: world.clone(), starts: world.starts(owned)?, ghosts: Vec::new() })
    }

    pub(super) fn first(&self) -> u64 {
        self.starts[self.world.rank()]
    }

    pub(super) fn owned(&self) -> usize {
        (self.starts[self.world.rank() + 1] - self.first()) as usize
    }

    pub(super) fn total(&self) -> u64 {
        self.starts[self.world.size()]
    }

    pub(super) fn global(&self, index: usize) -> u64 {
        index.checked_sub(self.owned()).map_or(self.first() + index as u64, |at| self.ghosts[at])
    }

    fn len(&self) -> usize {
        self.owned() + self.ghosts.len()
    }

    fn owner(&self, number: u64) -> usize {
        self.starts.partition_point(|&start| start <= number) - 1
    }

    fn own_index(&self, number: u64) -> Option<usize> {
        number.checked_sub(self.first()).map(|at| at as usize).filter(|&at| at < self.owned())
    }

    /// The index of an entry that is owned or a ghost.
    fn index(&self, number: u64) -> usize {
        let ghost = || self.owned() + self.ghosts.partition_point(|&ghost| ghost < number);
        self.own_index(number).unwrap_or_else(ghost)
    }

    /// The same vector, whose ghosts are those of `numbers` that are not owned.
    fn reaching(&self, numbers: impl Iterator<Item = u64>) -> Self {
        let mut ghosts: Vec<_> =
            numbers.filter(|&number| self.own_index(number).is_none()).collect();
        ghosts.sort_unstable();
        ghosts.dedup();
        ghosts.shrink_to_fit();
        Self { world: self.world.clone(), starts: self.starts.clone(), ghosts }
    }
}

impl Rows {
    /// The sum of every rank's square `part`, whose rows and columns `number` places in `vector`, or
    /// drops. Collective.
    pub(super) fn sum(
        part: &Sparse,
        number: impl Fn(usize) -> Option<u64>,
        vector: &Numbers,
    ) -> Result<Self> {
        let mut messages = vec![Vec::new(); vector.world.size()];
        let mut own = Vec::new();
        let mut is_used = vec![false; part.width];
        for (row, global) in (0..part.height()).filter_map(|row| Some((row, number(row)?))) {
            if let Some(index) = vector.own_index(global) {
                for (column, _) in part.row(row) {
                    is_used[column] = true;
                }
                own.push((index, row));
            } else {
                let entries = part.row(row).filter_map(|(at, value)| Some((number(at)?, value)));
                encode(&mut messages[vector.owner(global)], global, entries);
            }
        }
        let words = vector.world.all_to_all(messages)?.concat();
        let mut others: Vec<_> = decode(&words).collect();
        others.sort_by_key(|other| other.0);
        own.sort_unstable();

        let used = |column: usize| number(column).filter(|_| is_used[column]);
        let received = others.iter().flat_map(|other| other.1).map(|entry| entry[0]);
        let columns = vector.reaching((0..part.width).filter_map(used).chain(received));
        let indices: Vec<_> =
            (0..part.width).map(|at| Some(columns.index(used(at)?) as u32)).collect();
        let matrix = Sparse::from_sums(columns.owned(), columns.len(), |row, sum| {
            let own = own[own.partition_point(|pair| pair.0 < row)..].iter();
            for (column, value) in
                own.take_while(|pair| pair.0 == row).flat_map(|pair| part.row(pair.1))
            {
                if let Some(index) = indices[column] {
                    sum.add(index as usize, value);
                }
            }
            let global = columns.global(row);
            let others = others[others.partition_point(|other| other.0 < global)..].iter();
            for &[column, bits] in
                others.take_while(|other| other.0 == global).flat_map(|other| other.1)
            {
                sum.add(columns.index(column), f64::from_bits(bits));
            }
        });
        Ok(Self { matrix, columns })
    }

    /// These rows, followed by those of the ghosts of `rows`. Collective.
    pub(super) fn with_ghost_rows(&self, rows: &Numbers) -> Result<Self> {
        let mut wanted = vec![Vec::new(); rows.world.size()];
        for &ghost in &rows.ghosts {
            wanted[rows.owner(ghost)].push(ghost);
        }
        let reply = |wanted: Vec<u64>| {
            let mut words = Vec::new();
            for row in wanted {
                encode(&mut words, row, self.global_row(rows.index(row)));
            }
            words
        };
        let replies = rows.world.all_to_all(wanted)?.into_iter().map(reply).collect();
        let words = rows.world.all_to_all(replies)?.concat();
        let received = decode(&words).flat_map(|row| row.1).map(|entry| entry[0]);
        let columns = self.columns.reaching(self.columns.ghosts.iter().copied().chain(received));
        let mut matrix = Sparse::new(columns.len());
        for row in 0..self.matrix.height() {
            matrix.push_row(self.global_row(row).map(|(at, value)| (columns.index(at), value)));
        }
        for (_, entries) in decode(&words) {
            matrix.push_row(
                entries.iter().map(|&[at, bits]| (columns.index(at), f64::from_bits(bits))),
            );
        }
        Ok(Self { matrix, columns })
    }

    /// The whole of a square matrix, on every rank, where global number n becomes `places[n]`. Collective.
    pub(super) fn whole(&self, places: &[usize]) -> Result<Sparse> {
        let mut own = Vec::new();
        for row in 0..self.matrix.height() {
            encode(&mut own, self.columns.global(row), self.global_row(row));
        }
        let all = self.columns.world.concatenate(bytemuck::cast_slice(&own))?;
        let mut rows: Vec<_> = decode(bytemuck::cast_slice(&all)).collect();
        rows.sort_unstable_by_key(|row| places[row.0 as usize]);
        let mut whole = Sparse::new(places.len());
        for (_, entries) in rows {
            whole.push_row(
                entries.iter().map(|&[at, bits]| (places[at as usize], f64::from_bits(bits))),
            );
        }
        // Transposing twice sorts each row, as the host's smoother needs.
        Ok(whole.transposed().transposed())
    }

    /// The halo whose local nodes are the columns. Collective.
    pub(super) fn halo(&self) -> Result<Halo> {
        Ok(Halo::with_ghosts(&self.columns.world, self.columns.owned(), &self.columns.ghosts)?)
    }

    /// The number of entries on all ranks. Collective.
    pub(super) fn total_entries(&self) -> Result<usize> {
        let mut count = [self.matrix.values.len() as f64];
        self.columns.world.sum(&mut count)?;
        Ok(count[0] as usize)
    }

    fn global_row(&self, row: usize) -> impl Iterator<Item = (u64, f64)> {
        self.matrix.row(row).map(|(column, value)| (self.columns.global(column), value))
    }
}

/// Appends a row's number, its length, and each column with the bits of its value.
fn encode(words: &mut Vec<u64>, row: u64, entries: impl Iterator<Item = (u64, f64)>) {
    let start = words.len();
    words.extend([row, 0]);
    words.extend(entries.flat_map(|(column, value)| [column, value.to_bits()]));
    words[start + 1] = (words.len() - start) as u64 / 2 - 1;
}

fn decode(words: &[u64]) -> impl Iterator<Item = (u64, &[[u64; 2]])> {
    let mut rest = words.as_chunks().0;
    std::iter::from_fn(move || {
        let &[row, len] = rest.split_off_first()?;
        Some((row, rest.split_off(..len as usize)?))
    })
}
