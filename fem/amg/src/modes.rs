//! The near null space of a matrix.

use quadrille_base::Result;
use quadrille_sparse::{Array, for_each_chunk};

/// Vectors that a matrix nearly annihilates: constants, or rigid motions.
pub struct Modes {
    /// How many there are, which is at least 1.
    pub count: usize,
    /// Those of the first unknown, then those of the second, and so on.
    pub values: Array<f64>,
}

impl Modes {
    /// From whole vectors.
    pub fn new(vectors: &[Vec<f64>]) -> Result<Self> {
        let count = vectors.len();
        let mut values = Array::zeros(count * vectors[0].len())?;
        for_each_chunk(&mut values, count, |rows, values| {
            for (row, values) in rows.zip(values.chunks_exact_mut(count)) {
                for (value, vector) in values.iter_mut().zip(vectors) {
                    *value = vector[row];
                }
            }
        });
        Ok(Self { count, values })
    }
}
