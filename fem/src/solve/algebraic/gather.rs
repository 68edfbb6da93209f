//! The coarsest matrix, whole. If it spans ranks, each of them gets a copy.

use quadrille_core::{Communicator, CsrMatrix, Operator, RankPart, ensure_host_memory};

use super::sparse::Sparse;
use crate::Result;
use crate::error::ensure_limit;

pub(super) struct Gathered {
    matrix: CsrMatrix,
    pub(super) ranks: Option<Ranks>,
}

pub(super) struct Ranks {
    pub(super) world: Communicator,
    /// The global number of each row and column of this rank's matrix, or −1.
    numbers: Vec<i64>,
    total: usize,
    /// The global number of this rank's first entry.
    pub(super) first: usize,
}

impl Gathered {
    pub(super) fn new(operator: &Operator) -> Result<Self> {
        let Some(world) = operator.backend().communicator().cloned() else {
            return Ok(Self { matrix: operator.assemble()?, ranks: None });
        };
        let lens = world.concatenate(&[operator.output_len() as f64])?;
        let [first, total] =
            [&lens[..world.rank()], &lens].map(|lens| lens.iter().sum::<f64>() as usize);
        ensure_limit("the number of unknowns of order 1", total as u128, i32::MAX as usize)?;
        let RankPart { operator, rows: numbers, .. } = operator.rank_part()?;
        Ok(Self {
            matrix: operator.assemble()?,
            ranks: Some(Ranks { world, numbers, total, first }),
        })
    }

    pub(super) fn refill(&mut self) -> Result<()> {
        Ok(self.matrix.refill()?)
    }

    /// A vector that holds `own` for this rank.
    pub(super) fn whole(&self, own: Vec<f64>) -> Result<Vec<f64>> {
        Ok(match &self.ranks {
            Some(ranks) => ranks.world.concatenate(&own)?,
            None => own,
        })
    }

    pub(super) fn to_sparse(&self) -> Result<Sparse> {
        let matrix = &self.matrix;
        // A copy of the matrix, and about as much again twice for the products and coarser levels.
        let bytes = 36 * matrix.columns().len() as u128;
        let Some(Ranks { world, numbers, total, .. }) = &self.ranks else {
            ensure_host_memory(bytes)?;
            return Ok(Sparse {
                width: matrix.shape().1,
                starts: matrix.row_offsets().to_vec(),
                columns: matrix.columns().to_vec(),
                values: matrix.values().to_vec()?,
            });
        };
        ensure_host_memory(2 * bytes * world.size() as u128)?;
        let mut own = Vec::new();
        for ((row, column), &value) in matrix.indices().zip(matrix.values().read()?.iter()) {
            if numbers[row] >= 0 && numbers[column] >= 0 {
                own.extend([numbers[row] as f64, numbers[column] as f64, value]);
            }
        }
        let mut all = world.concatenate(&own)?;
        let entries: &mut [[f64; 3]] = all.as_chunks_mut().0;
        // The smoother needs each row's columns in rising order.
        entries.sort_by_key(|entry| (entry[0] as usize, entry[1] as usize));
        let start = |row: usize| entries.partition_point(|entry| (entry[0] as usize) < row);
        Ok(Sparse::from_sums(*total, *total, |row, sum| {
            for &[_, column, value] in &entries[start(row)..start(row + 1)] {
                sum.add(column as usize, value);
            }
        }))
    }
}
