//! Sparsity patterns and sums of element matrices, made on the threads of the current rayon pool. No result depends on
//! the number of threads.

mod array;
mod elements;
mod meeting;
mod pattern;
mod rows;
mod tasks;

pub use array::Array;
pub use elements::{ElementMatrices, ElementSum, Reach, Share};
pub use meeting::{Meeting, Meetings};
pub use pattern::{ABSENT, Pattern, Transpose, split_rows};
pub use rows::Rows;
pub use tasks::{for_each_chunk, rows_per_task, share};
