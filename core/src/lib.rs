//! Quadrille's compiler, vectors, bases, operators and backend interface.

// Generated code names this crate as a user's would.
extern crate self as quadrille_core;

pub mod field;
pub mod ir;
pub mod plugin;
pub mod tensor;

mod assembly;
mod backend;
mod basis;
mod cell;
mod cores;
mod derived;
mod error;
mod memory;
mod operator;
mod parallel;
mod pointwise;
#[doc(hidden)]
pub mod private;
mod qfunction;
mod reduction;
mod restriction;
mod shared;
mod space;
#[allow(missing_docs, reason = "what is public here is hidden, and mirrors documented originals")]
mod trace;
mod vector;
mod version;

pub use assembly::{Assembler, CsrMatrix, DenseMatrices, RankPart, SparseIndex};
pub use backend::Backend;
pub use basis::{Basis, Element, Mapping, Quadrature, Quantity, Tabulation};
pub use cell::Cell;
pub use error::{Error, OtherError, Result};
pub use field::{Mode, Part};
pub use nalgebra;
#[cfg(feature = "nalgebra-sparse")]
pub use nalgebra_sparse;
pub use operator::{Bind, Binding, Fields};
pub use operator::{Cost, Delegation, Expression, Factors, Field, Operator};
pub use parallel::{Communicator, Halo};
pub use pointwise::{Pointwise, Vectors};
#[doc(hidden)]
pub use private as __private;
pub use qfunction::{Argument, ParameterSource, QFunction, Role};
pub use quadrille_macros::qfunction;
pub use restriction::{Layout, Restriction};
pub use shared::{Shared, SharedMut, SharedRef};
pub use space::{Geometry, PointData, PointState, Space, Tie};
#[doc(hidden)]
pub use space::{MapBounds, find_fold, vectors};
pub use vector::{BorrowedVector, DeviceView, DeviceViewMut, Norm, Vector, View, ViewMut};
#[cfg(feature = "faer")]
pub use {assembly::FaerOperator, faer};
#[doc(hidden)]
pub use {assembly::HostMatrix, operator::UnknownField, operator::Unknowns, space::NullModes};
#[doc(hidden)]
pub use {
    error::ensure_size, memory::ensure_host_memory, memory::ensure_node_memory,
    memory::host_memory_left,
};
