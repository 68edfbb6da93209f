//! A function applied entry by entry to whole vectors, as plain data.

use quadrille_base::Reduction;
use quadrille_ir::Function;

/// Applies a function at each of `Launch::points` points, which is at least 1.
///
/// Component `c` of point `i` is entry `c * points + i` of its vector. The function's inputs are the
/// components of [`Map::inputs`] in order, and its outputs those of [`Map::outputs`]; all are floats.
/// An input and an output with as many components may share an argument, to update it in place.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Map {
    /// What the function reads.
    pub inputs: Vec<MapInput>,
    /// What it writes.
    pub outputs: Vec<MapOutput>,
    /// The function, which names the kernel. It may hold calls: see [`Function::inlined`].
    pub function: Function,
    /// Whether the function has one more input, the last, which is the number of the point. Only a device
    /// that claims `indexed_maps` is given such a map.
    pub is_indexed: bool,
}

impl Map {
    /// The map that applies `function`.
    pub fn new(inputs: Vec<MapInput>, outputs: Vec<MapOutput>, function: Function) -> Self {
        Self { inputs, outputs, function, is_indexed: false }
    }
}

/// A vector that a [`Map`] reads.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MapInput {
    /// The index into `Launch::arguments`.
    pub argument: usize,
    /// The number of values at each point.
    pub components: usize,
    /// Whether the vector holds one set of components, which every point sees.
    pub uniform: bool,
}

impl MapInput {
    /// An input with values of its own at each point.
    pub fn varying(argument: usize, components: usize) -> Self {
        Self { argument, components, uniform: false }
    }

    /// An input whose values every point sees.
    pub fn uniform(argument: usize, components: usize) -> Self {
        Self { argument, components, uniform: true }
    }
}

/// A vector that a [`Map`] writes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MapOutput {
    /// The index into `Launch::arguments`.
    pub argument: usize,
    /// The number of values at each point.
    pub components: usize,
    /// If given, the vector receives one set of components, combined over all the points.
    pub reduction: Option<Reduction>,
}

impl MapOutput {
    /// An output that is stored at each point, or else reduced.
    pub fn new(argument: usize, components: usize, reduction: Option<Reduction>) -> Self {
        Self { argument, components, reduction }
    }
}
