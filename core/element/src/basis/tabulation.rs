//! What can be asked of shape functions, and the tables that answer.

use std::fmt;

/// How a reference function û becomes a physical one, u, under a map with Jacobian J.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mapping {
    /// u = û: scalars, in H¹ and L².
    Identity,
    /// u = J⁻ᵀ û, which keeps tangential components: H(curl).
    Covariant,
    /// u = J û / det J, which keeps fluxes: H(div).
    Contravariant,
}

impl Mapping {
    /// The derivative that functions which map this way have.
    pub const fn derivative(self) -> Quantity {
        match self {
            Self::Identity => Quantity::Gradient,
            Self::Covariant => Quantity::Curl,
            Self::Contravariant => Quantity::Divergence,
        }
    }

    /// The number of components of `quantity` on a cell of `dimension`, or `None` if functions
    /// that map this way do not have it. In two dimensions the curl is a scalar.
    pub fn components(self, quantity: Quantity, dimension: usize) -> Option<usize> {
        (quantity == Quantity::Value || quantity == self.derivative())
            .then(|| quantity.parts(self, dimension).len())
    }
}

/// A shape function or one of its derivatives, in reference coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Quantity {
    /// The function itself.
    Value,
    /// The gradient of a scalar.
    Gradient,
    /// The curl of an H(curl) function.
    Curl,
    /// The divergence of an H(div) function.
    Divergence,
}

/// One component of a function, or one partial derivative of it, with a sign.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub sign: f64,
    pub component: usize,
    pub derivative: Option<usize>,
}

impl Quantity {
    /// Each component of the quantity, as a sum of parts.
    pub(super) fn parts(self, mapping: Mapping, dimension: usize) -> Vec<Vec<Part>> {
        let value = |component| vec![Part { sign: 1.0, component, derivative: None }];
        let partial = |sign, component, along| Part { sign, component, derivative: Some(along) };
        let curl = |a, b| vec![partial(1.0, b, a), partial(-1.0, a, b)];
        match self {
            Self::Value if mapping == Mapping::Identity => vec![value(0)],
            Self::Value => (0..dimension).map(value).collect(),
            Self::Gradient => (0..dimension).map(|d| vec![partial(1.0, 0, d)]).collect(),
            Self::Curl if dimension == 3 => vec![curl(1, 2), curl(2, 0), curl(0, 1)],
            Self::Curl => vec![curl(0, 1)],
            Self::Divergence => vec![(0..dimension).map(|d| partial(1.0, d, d)).collect()],
        }
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Value => "value",
            Self::Gradient => "gradient",
            Self::Curl => "curl",
            Self::Divergence => "divergence",
        })
    }
}

/// A quantity of every shape function at some points, stored as `[component][point][node]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Tabulation {
    shape: [usize; 3],
    entries: Vec<f64>,
}

impl Tabulation {
    pub(super) fn zeros(components: usize, points: usize, nodes: usize) -> Self {
        Self { shape: [components, points, nodes], entries: vec![0.0; components * points * nodes] }
    }

    /// The numbers of components, points and nodes.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// One component at one point, for each node.
    ///
    /// # Panics
    /// If there is no such component or point.
    pub fn row(&self, component: usize, point: usize) -> &[f64] {
        &self.entries[self.range(component, point)]
    }

    /// All entries, the node fastest and the component slowest.
    pub fn as_slice(&self) -> &[f64] {
        &self.entries
    }

    pub(super) fn row_mut(&mut self, component: usize, point: usize) -> &mut [f64] {
        let range = self.range(component, point);
        &mut self.entries[range]
    }

    fn range(&self, component: usize, point: usize) -> std::ops::Range<usize> {
        let [_, points, nodes] = self.shape;
        assert!(point < points, "point {point} is not among the {points} that were tabulated");
        let start = (component * points + point) * nodes;
        start..start + nodes
    }
}
