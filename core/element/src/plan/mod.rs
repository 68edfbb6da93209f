//! An operator on one block of like elements, as plain data.

mod describe;
mod map;
mod product;
mod table;
mod valid;

use std::sync::Arc;

use quadrille_ir::{Function, Refusal};

pub use map::{Map, MapInput, MapOutput};
pub use product::SparseProduct;
pub use table::Table;

use crate::Restriction;

/// For each element: bring the inputs to the points, apply the function at each, and take its
/// results to the outputs.
///
/// Whatever has a shape is stored with its first direction fastest; directions that do not exist
/// have extent 1, and points with no tensor structure have the shape `[n, 1, 1]`.
///
/// The function's inputs are the scalars of [`Plan::inputs`] in order, and its outputs those of
/// [`Plan::outputs`]; all are floats. `argument` is always an index into `Launch::arguments`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The number of elements, which may be 0.
    pub elements: usize,
    /// The shape of each element's points.
    pub points: [usize; 3],
    /// What the function reads.
    pub inputs: Vec<Input>,
    /// What it writes.
    pub outputs: Vec<Output>,
    /// The function, which names the kernel. It may hold calls: see [`Function::inlined`].
    pub function: Function,
    /// If it is given, the plan is in single precision. Only a device that claims that gets one.
    pub scaling: Option<Scaling>,
}

/// How a plan in single precision keeps its values within the range of `f32`.
///
/// Such a plan is linear in one vector, and has only nodal outputs. Its function has no parameter and no
/// status, and only adds, multiplies, divides and changes signs. Vectors of nodal values hold `f64`, but each
/// stored value holds two `f32`, the first in its low half: the `components` of [`Input::Points`] and
/// [`Input::Element`] count those, and the device's layout is that for half as many.
///
/// A kernel multiplies what an element gathers from [`Scaling::input`] by a power of two that brings the
/// largest to about 2^[`Scaling::EXPONENT`], and then rounds it. The element's results are widened,
/// divided by that power, and multiplied by the element's factor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scaling {
    /// The vector that the plan is linear in. Other nodal inputs are rounded as they are.
    pub input: usize,
    /// The vector of values on each element, of which the first is its factor, as an `f64`.
    pub factors: usize,
    /// The number of those values on each element.
    pub words: usize,
}

impl Scaling {
    /// Everything else is about 1 or less, so this leaves more room below than above.
    pub const EXPONENT: u32 = 48;
}

/// The arithmetic of an operator's kernels. Vectors hold `f64` in either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Precision {
    /// `f64`.
    #[default]
    Double,
    /// `f32`: an error of about 10⁻⁶ of |A| |x|, however small A x is. That is enough for a preconditioner.
    Single,
}

/// Where some of the function's inputs come from.
#[derive(Clone, Debug)]
pub enum Input {
    /// A vector of nodal values, gathered and evaluated.
    Nodal(Nodal),
    /// Values stored at the points, in the device's layout for the plan's points.
    Points {
        /// The vector.
        argument: usize,
        /// The number of values at each point.
        components: usize,
    },
    /// Values that are constant on each element, in the device's layout for points `[1, 1, 1]`.
    Element {
        /// The vector.
        argument: usize,
        /// The number of values on each element.
        components: usize,
    },
    /// One value that depends only on a point's index in one direction: a reference coordinate,
    /// or a factor of the quadrature weight.
    Axis {
        /// The direction.
        direction: usize,
        /// A value for each index.
        values: Arc<[f64]>,
    },
}

/// Where some of the function's outputs go.
#[derive(Clone, Debug)]
pub enum Output {
    /// Through the transposed evaluation and restriction, summed into a vector. Several outputs may
    /// share one. Under `Access::Overwrite` the sum starts from zero in every entry of the
    /// vector, whether or not an element reaches it.
    Nodal(Nodal),
    /// Stored at the points, in the device's layout, whatever the access.
    Points {
        /// The vector.
        argument: usize,
        /// The number of values at each point.
        components: usize,
    },
}

/// The way between a vector of nodal values and the points. Its scalars are the channels of the
/// first component, then those of the second, and so on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Nodal {
    /// The vector.
    pub argument: usize,
    /// A vector of the same length that an input reads at constrained nodes, in place of zero.
    pub prescribed: Option<usize>,
    /// From the vector to each element's nodes.
    pub restriction: Restriction,
    /// From one component's nodes to the points.
    pub evaluation: Evaluation,
}

/// A linear map from an element's nodes to some channels at its points, as a forest of sweeps.
///
/// Its transpose runs the steps backwards with transposed tables, summing where branches meet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evaluation {
    /// Each step makes one tensor, from the nodes or from an earlier step.
    pub steps: Vec<Step>,
    /// The steps whose tensors the function sees. Each has the shape of the points.
    pub channels: Vec<usize>,
}

/// One tensor of an [`Evaluation`].
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// A run of the element's nodes. Runs do not overlap, and need not cover all the nodes.
    Nodes {
        /// The first node of the run.
        first: usize,
        /// The shape in which it is read.
        shape: [usize; 3],
    },
    /// An earlier tensor, with a table applied to each of its lines in one direction.
    Sweep {
        /// The earlier step.
        source: usize,
        /// The direction of the lines, whose length goes from the table's columns to its rows.
        direction: usize,
        /// The table.
        table: Table,
    },
}

impl Evaluation {
    /// The evaluation whose one channel is the nodes themselves.
    pub fn identity(shape: [usize; 3]) -> Self {
        Self { steps: vec![Step::Nodes { first: 0, shape }], channels: vec![0] }
    }

    /// The evaluation from one node to all the points, whose tables hold `entry` of their length.
    #[doc(hidden)]
    pub fn constant(points: [usize; 3], entry: fn(usize) -> f64) -> Self {
        let mut steps = vec![Step::Nodes { first: 0, shape: [1; 3] }];
        for (direction, rows) in points.into_iter().enumerate().filter(|&(_, rows)| rows > 1) {
            let table = Table::from_fn(rows, 1, |_, _| entry(rows));
            steps.push(Step::Sweep { source: steps.len() - 1, direction, table });
        }
        Self { channels: vec![steps.len() - 1], steps }
    }

    /// The index of `step`, which is added unless it is already there.
    pub fn intern(&mut self, step: Step) -> usize {
        self.steps.iter().position(|other| *other == step).unwrap_or_else(|| {
            self.steps.push(step);
            self.steps.len() - 1
        })
    }

    /// The shape of a step's tensor.
    pub fn shape(&self, step: usize) -> [usize; 3] {
        match &self.steps[step] {
            Step::Nodes { shape, .. } => *shape,
            Step::Sweep { source, direction, table } => {
                let mut shape = self.shape(*source);
                shape[*direction] = table.rows();
                shape
            }
        }
    }
}

impl Nodal {
    /// The way from a vector, with no prescribed values.
    pub fn new(argument: usize, restriction: Restriction, evaluation: Evaluation) -> Self {
        Self { argument, prescribed: None, restriction, evaluation }
    }

    /// The number of the function's scalars that this accounts for.
    pub fn scalars(&self) -> usize {
        self.restriction.components() * self.evaluation.channels.len()
    }
}

impl Input {
    /// The number of the function's inputs that this supplies.
    pub fn scalars(&self) -> usize {
        match self {
            Self::Nodal(nodal) => nodal.scalars(),
            Self::Points { components, .. } | Self::Element { components, .. } => *components,
            Self::Axis { .. } => 1,
        }
    }
}

impl Output {
    /// The number of the function's outputs that this takes.
    pub fn scalars(&self) -> usize {
        match self {
            Self::Nodal(nodal) => nodal.scalars(),
            Self::Points { components, .. } => *components,
        }
    }
}

impl Plan {
    /// The plan that applies `function` at each of the `points` of each element.
    pub fn new(
        elements: usize,
        points: [usize; 3],
        inputs: Vec<Input>,
        outputs: Vec<Output>,
        function: Function,
    ) -> Self {
        Self { elements, points, inputs, outputs, function, scaling: None }
    }

    /// The arithmetic of its sweeps and its function.
    pub fn precision(&self) -> Precision {
        self.scaling.map_or(Precision::Double, |_| Precision::Single)
    }

    /// The values in the device's layout that hold so many stored components.
    pub fn stored_words(&self, components: usize) -> usize {
        self.scaling.map_or(components, |_| components.div_ceil(2))
    }

    /// The number of points in each element.
    pub fn point_count(&self) -> usize {
        self.points.iter().product()
    }
}

/// How a device stores values at points.
///
/// Elements are taken in groups of `lanes`, the last one padded, and the elements of a group lie
/// side by side. Padding holds any bits, and a kernel may write it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PointLayout {
    /// The number of elements in a group.
    pub lanes: usize,
    /// The distance between one point and the next.
    pub point_stride: usize,
    /// The distance between one component and the next.
    pub component_stride: usize,
    /// The distance between one group and the next.
    pub group_stride: usize,
}

impl PointLayout {
    /// The layout `[group][point][component][lane]`.
    pub fn by_point(lanes: usize, points: usize, components: usize) -> Self {
        let point_stride = lanes * components;
        Self { lanes, point_stride, component_stride: lanes, group_stride: point_stride * points }
    }

    /// The layout `[group][component][point][lane]`.
    pub fn by_component(lanes: usize, points: usize, components: usize) -> Self {
        let component_stride = lanes * points;
        Self {
            lanes,
            point_stride: lanes,
            component_stride,
            group_stride: component_stride * components,
        }
    }

    /// The place of one value.
    pub fn index(&self, element: usize, point: usize, component: usize) -> usize {
        let group = element / self.lanes * self.group_stride + element % self.lanes;
        group + point * self.point_stride + component * self.component_stride
    }

    /// The length of a vector for `elements` elements, saturating.
    pub fn len(&self, elements: usize) -> usize {
        elements.div_ceil(self.lanes).saturating_mul(self.group_stride)
    }
}

/// The lowest refused point of the lowest element that has one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The element; 0 for a map.
    pub element: usize,
    /// The point within it.
    pub point: usize,
    /// Why it was refused.
    pub refusal: Refusal,
}
