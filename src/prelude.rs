//! The names that most programs need, for `use quadrille::prelude::*`.
//!
//! Its `Result` is that of [`fem`](crate::fem), into which `?` converts every error of the library.

#[doc(no_inline)]
pub use crate::fem::output::{Checkpoint, Plot, TimeSeries, Vtu};
#[doc(no_inline)]
pub use crate::fem::solve::{Newton, Solver};
#[doc(no_inline)]
pub use crate::fem::{FunctionSpace, Mesh, Result};
#[doc(no_inline)]
pub use crate::field::{
    Curl, Div, Grad, Max, Normal, PerElement, Position, State, Stored, Sum, Value, VectorGrad,
};
#[doc(no_inline)]
pub use crate::nalgebra::{Matrix2, Matrix3, SMatrix, SVector, Vector2, Vector3};
#[doc(no_inline)]
pub use crate::tensor::{Complex, Sym};
#[doc(no_inline)]
pub use crate::{
    Backend, Cell, Operator, PointData, PointState, Shared, Space, Vector, gallery, qfunction,
};
