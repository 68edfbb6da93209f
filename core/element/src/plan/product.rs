//! A product of a sparse matrix and a vector, as plain data.

/// Sets yᵢ = `kept` yᵢ + `own` xᵢ + `weight` sᵢ (bᵢ − (A x)ᵢ), for a matrix A in compressed rows of blocks.
///
/// A launch has one parameter argument, whose words are the floats `kept`, `own` and `weight`. y is read only if
/// `kept` is not 0, and xᵢ only if `own` is not 0. Its vectors are these, in order:
///
/// | Vector | Holds |
/// |---|---|
/// | indices | as `u32`: where each row of blocks starts, where the last ends, and then each block's column |
/// | values | a factor for each row of numbers, and then the blocks, each by rows |
/// | x, b | their values, or a null address for zeros |
/// | s | its values, or a null address for ones |
/// | y | the result, with at least one and fewer than 2³² entries |
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SparseProduct {
    /// The rows of blocks.
    pub rows: usize,
    /// The number of blocks.
    pub blocks: usize,
    /// The rows and columns of a block.
    pub block: [usize; 2],
    /// Whether the blocks are `f32`. All else is `f64`, the arithmetic included.
    pub is_single: bool,
}

impl SparseProduct {
    /// The product with a matrix of this shape.
    pub fn new(rows: usize, blocks: usize, block: [usize; 2], is_single: bool) -> Self {
        Self { rows, blocks, block, is_single }
    }
}
