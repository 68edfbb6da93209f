//! The map from a reference cell to a physical one: bounds on its Jacobian, pullbacks, and arithmetic on points.

mod bernstein;
mod bounds;
pub mod cells;
mod fold;
pub mod frame;
pub mod vectors;

pub use bounds::{ColumnWeights, MapBounds};
pub use fold::find_fold;
