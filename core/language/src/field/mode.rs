//! What a field's values mean at a point.

/// What a field's values mean at a point.
///
/// In every mode, a value is flattened as its [type](super::Data) is, so a gradient of several
/// components goes direction by direction. A complex component is two real ones, its real part first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// The physical value.
    Value,
    /// The physical gradient.
    Grad,
    /// The physical curl.
    Curl,
    /// The physical divergence.
    Div,
    /// The value on the reference cell.
    RefValue,
    /// The gradient on the reference cell.
    RefGrad,
    /// The curl on the reference cell.
    RefCurl,
    /// The divergence on the reference cell.
    RefDiv,
    /// The quadrature weight on the reference cell.
    Weight,
    /// The physical coordinates.
    Position,
    /// The outward unit normal.
    Normal,
    /// Values stored at each point.
    Stored,
    /// Values stored for each element.
    PerElement,
    /// Values at each point that are read and then replaced.
    State,
    /// One value for all points, held in a vector.
    Uniform,
    /// An output that is summed over the points, or in an operator integrated.
    Sum,
    /// An output whose greatest value over the points is kept.
    Max,
}

/// One mode of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Part {
    /// What the values mean.
    pub mode: Mode,
    /// How many scalars they flatten to.
    pub scalars: usize,
    /// The dimension that the field's type names, if it names one.
    pub dimension: Option<usize>,
    /// Whether the scalars are the real and imaginary parts of complex numbers in turn.
    #[doc(hidden)]
    pub is_complex: bool,
    /// How an operator weights the points of a `Sum`.
    #[doc(hidden)]
    pub weighting: Weighting,
}

/// How an operator weights the points of an output. A derivative's `Sum` is weighted as the outputs
/// that it is the derivative of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Weighting {
    /// By `w det J`.
    Integral,
    /// Not at all.
    Plain,
    /// Some of its terms would need weights and others none, so no operator can have it.
    Mixed,
}
