//! Quadrille's spaces, operators and assembly, and the public names of the crates that they are built on.

// Generated code names this crate as a user's would.
extern crate self as quadrille_core;

pub mod field;

mod assembly;
mod operator;
mod space;

pub use assembly::{Assembler, CsrMatrix, DenseMatrices, RankPart, SparseIndex};
pub use nalgebra;
#[cfg(feature = "nalgebra-sparse")]
pub use nalgebra_sparse;
#[doc(hidden)]
pub use operator::custom;
pub use operator::{Bind, Binding, Cost, Delegation, Expression, Factors, Field, Fields, Operator};
pub use quadrille_base::{Error, OtherError, Result};
#[doc(hidden)]
pub use quadrille_base::{ensure_host_memory, ensure_node_memory, ensure_size, host_memory_left};
pub use quadrille_comm::{Communicator, Halo};
#[doc(hidden)]
pub use quadrille_device::vector::{Relaxation, SparseMatrix};
pub use quadrille_device::{
    Backend, BorrowedVector, DeviceView, DeviceViewMut, Norm, Pointwise, Vector, Vectors, View,
    ViewMut, plugin, register_backend,
};
#[doc(hidden)]
pub use quadrille_element::basis::Piola;
#[doc(hidden)]
pub use quadrille_element::map::{MapBounds, find_fold, vectors};
pub use quadrille_element::plan::Precision;
pub use quadrille_element::{
    Basis, Cell, Element, Layout, Mapping, Quadrature, Quantity, Restriction, Tabulation,
};
pub use quadrille_ir as ir;
pub use quadrille_language::{
    Argument, Mode, ParameterSource, Part, QFunction, Role, Shared, SharedMut, SharedRef, qfunction,
};
#[doc(inline)]
pub use quadrille_tensor as tensor;
pub use space::{Geometry, PointData, PointState, Space, Tie};
#[cfg(feature = "faer")]
pub use {assembly::FaerOperator, faer};
#[doc(hidden)]
pub use {assembly::HostMatrix, operator::UnknownField, operator::Unknowns, space::NullModes};
#[doc(hidden)]
pub use {quadrille_device::vector::noise, quadrille_element::parallel};

/// What generated code refers to. Nothing here is part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use quadrille_language::__private::*;
    pub use quadrille_tensor::__private::{__TwinOfSym, prelude};

    pub use crate::{Bind, Binding, Fields, Operator, Pointwise, Vector, Vectors, field};
}
