//! From a plan or a map to CUDA or HIP source, and a recipe for running it. Nothing here calls a driver.

mod body;
mod expression;
mod function;
mod helper;
mod map;
mod names;
mod plan;
mod program;
mod target;
mod text;
mod unit;

use quadrille_core::plugin::PointLayout;

pub use function::accepts;
pub use map::map;
pub use plan::{Components, LaunchOverrides, Tiling, candidates, plan};
pub use program::{ArgumentSource, Constant, Entry, Grid, Program, Step};
pub use target::{Dialect, Fusion, Limits, Settings, Target};

/// How kernels store `components` values at points of the given shape.
pub fn point_layout(points: [usize; 3], components: usize) -> PointLayout {
    let count = points.iter().product();
    PointLayout::by_component(if count <= 27 { 32 } else { 1 }, count, components)
}
