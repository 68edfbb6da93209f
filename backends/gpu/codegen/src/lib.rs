//! From a plan or a map to CUDA or HIP source, and a recipe for running it. Nothing here calls a driver.

mod cxx;
mod plan;
mod program;
mod schedule;
mod shape;
mod target;

use quadrille_element::plan::PointLayout;

pub use cxx::function::accepts;
pub use cxx::map::map;
pub use cxx::product::product;
pub use plan::{candidates, plan};
pub use program::{ArgumentSource, Constant, Entry, Grid, Program, Step};
pub use shape::{Components, LaunchOverrides, Tiling};
pub use target::{Dialect, Fusion, Limits, Settings, Target};

/// How kernels store `components` values at points of the given shape.
pub fn point_layout(points: [usize; 3], components: usize) -> PointLayout {
    let count = points.iter().product();
    PointLayout::by_component(if count <= 27 { 32 } else { 1 }, count, components)
}
