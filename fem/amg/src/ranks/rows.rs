//! A sparse matrix whose rows are shared out between ranks.

use quadrille_base::Result;
use quadrille_comm::{Communicator, Halo};
use quadrille_sparse::Pattern;

use crate::Matrix;
use crate::product::RowSum;

/// The rows that this rank owns.
pub struct Rows {
    /// Its columns are local indices.
    pub matrix: Matrix,
    /// The nodes that those stand for.
    pub columns: Numbers,
}

/// A rank's indices into nodes that span them all: its own nodes, and then its ghosts.
#[derive(Clone)]
pub struct Numbers {
    pub(super) world: Communicator,
    /// The global number of each rank's first entry, and then the total.
    starts: Vec<u64>,
    /// The global numbers of the ghosts, rising.
    ghosts: Vec<u64>,
}

impl Numbers {
    /// With no ghosts yet. Collective.
    pub fn new(world: &Communicator, owned: usize) -> Result<Self> {
        Ok(Self { world: world.clone(), starts: world.starts(owned)?, ghosts: Vec::new() })
    }

    /// The global number of this rank's first node.
    pub fn first(&self) -> u64 {
        self.starts[self.world.rank()]
    }

    fn owned(&self) -> usize {
        (self.starts[self.world.rank() + 1] - self.first()) as usize
    }

    /// The number of nodes on all ranks.
    pub fn total(&self) -> u64 {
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
    /// The sum of every rank's square `part`, whose nodes `number` places in `vector`, or drops. Collective.
    pub fn sum(
        part: &Matrix,
        number: &(dyn Fn(usize) -> Option<u64> + Sync),
        vector: &Numbers,
    ) -> Result<Self> {
        let area = part.block[0] * part.block[1];
        let mut messages = vec![Vec::new(); vector.world.size()];
        let mut own = Vec::new();
        let mut is_used = vec![false; part.pattern.width];
        for (row, global) in (0..part.height()).filter_map(|row| Some((row, number(row)?))) {
            if let Some(index) = vector.own_index(global) {
                for &column in part.pattern.row(row) {
                    is_used[column as usize] = true;
                }
                own.push((index, row));
            } else {
                let entries = part.row(row).filter_map(|(at, block)| Some((number(at)?, block)));
                encode(&mut messages[vector.owner(global)], global, entries);
            }
        }
        let words = vector.world.all_to_all(messages)?.concat();
        let mut others = decode(&words);
        others.sort_by_key(|other| other.0);
        own.sort_unstable();

        let used = |column: usize| number(column).filter(|_| is_used[column]);
        let received = others.iter().flat_map(|other| entries(other.1, area)).map(|entry| entry.0);
        let columns = vector.reaching((0..is_used.len()).filter_map(used).chain(received));
        let indices: Vec<_> =
            (0..is_used.len()).map(|at| Some(columns.index(used(at)?) as u32)).collect();
        let matrix = summed([columns.owned(), columns.len()], part.block, &|row, sum| {
            sum.add_block(row, std::iter::empty());
            let own = own[own.partition_point(|pair| pair.0 < row)..].iter();
            for (column, block) in
                own.take_while(|pair| pair.0 == row).flat_map(|pair| part.row(pair.1))
            {
                if let Some(index) = indices[column] {
                    sum.add_block(index as usize, block.iter().copied());
                }
            }
            let global = columns.global(row);
            let others = others[others.partition_point(|other| other.0 < global)..].iter();
            for other in others.take_while(|other| other.0 == global) {
                for (column, block) in entries(other.1, area) {
                    sum.add_block(columns.index(column), block.iter().copied());
                }
            }
        })?;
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
        let ghost_rows = decode(&words);
        let block = self.matrix.block;
        let area = block[0] * block[1];
        let received = ghost_rows.iter().flat_map(|row| entries(row.1, area)).map(|entry| entry.0);
        let columns = self.columns.reaching(self.columns.ghosts.iter().copied().chain(received));
        let owned = self.matrix.height();
        let matrix = summed([owned + ghost_rows.len(), columns.len()], block, &|row, sum| {
            let add = |(column, block): (u64, &[f64])| {
                sum.add_block(columns.index(column), block.iter().copied());
            };
            match row.checked_sub(owned) {
                None => self.global_row(row).for_each(add),
                Some(ghost) => entries(ghost_rows[ghost].1, area).for_each(add),
            }
        })?;
        Ok(Self { matrix, columns })
    }

    /// The whole of a square matrix, on every rank, where global number n becomes `places[n]`. Collective.
    pub fn whole(&self, places: &[usize]) -> Result<Matrix> {
        let mut own = Vec::new();
        for row in 0..self.matrix.height() {
            encode(&mut own, self.columns.global(row), self.global_row(row));
        }
        let all = self.columns.world.concatenate(bytemuck::cast_slice(&own))?;
        let mut rows = decode(bytemuck::cast_slice(&all));
        rows.sort_unstable_by_key(|row| places[row.0 as usize]);
        let block = self.matrix.block;
        summed([places.len(); 2], block, &|row, sum| {
            for (column, values) in entries(rows[row].1, block[0] * block[1]) {
                sum.add_block(places[column as usize], values.iter().copied());
            }
        })
    }

    /// The halo whose local nodes are the columns. Collective.
    pub fn halo(&self) -> Result<Halo> {
        Halo::with_ghosts(&self.columns.world, self.columns.owned(), &self.columns.ghosts)
    }

    /// The number of entries on all ranks. Collective.
    pub fn total_entries(&self) -> Result<usize> {
        let mut count = [self.matrix.values.len() as f64];
        self.columns.world.sum(&mut count)?;
        Ok(count[0] as usize)
    }

    fn global_row(&self, row: usize) -> impl Iterator<Item = (u64, &[f64])> {
        self.matrix.row(row).map(|(column, block)| (self.columns.global(column), block))
    }
}

/// The matrix whose rows `fill` sums up, in parallel.
fn summed(
    shape: [usize; 2],
    block: [usize; 2],
    fill: &(dyn Fn(usize, &mut RowSum) + Sync),
) -> Result<Matrix> {
    let area = block[0] * block[1];
    let rows = Pattern::from_rows(
        shape,
        area,
        || RowSum::new(shape[1], area),
        |sum, range, rows| {
            for row in range {
                fill(row, sum);
                sum.finish(rows);
            }
        },
    )?;
    Ok(Matrix::new(block, rows))
}

/// Appends a row's number, the length of the rest, and each column with the bits of its block.
fn encode<'a>(words: &mut Vec<u64>, row: u64, entries: impl Iterator<Item = (u64, &'a [f64])>) {
    let start = words.len();
    words.extend([row, 0]);
    for (column, block) in entries {
        words.push(column);
        words.extend_from_slice(bytemuck::cast_slice(block));
    }
    words[start + 1] = (words.len() - start) as u64 - 2;
}

/// The number of each row, and the words of its [`entries`].
fn decode(mut words: &[u64]) -> Vec<(u64, &[u64])> {
    let mut rows = Vec::new();
    while let [row, len, rest @ ..] = words {
        rows.push((*row, &rest[..*len as usize]));
        words = &rest[*len as usize..];
    }
    rows
}

fn entries(words: &[u64], area: usize) -> impl Iterator<Item = (u64, &[f64])> {
    words.chunks_exact(1 + area).map(|entry| (entry[0], bytemuck::cast_slice(&entry[1..])))
}
