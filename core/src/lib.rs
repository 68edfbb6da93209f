//! Quadrille's compiler, vectors, bases, operators and backend interface.

pub mod ir;
pub mod plugin;

mod assembly;
mod backend;
mod basis;
mod bind;
mod cell;
mod derived;
mod error;
mod launch;
mod memory;
mod operator;
mod pointwise;
mod qfunction;
mod restriction;
mod shared;
mod space;
mod stamp;
mod vector;

#[cfg(feature = "faer")]
pub use assembly::FaerOperator;
pub use assembly::{Assembler, CsrMatrix, DenseMatrices, SparseIndex};
pub use backend::Backend;
pub use basis::{Basis, Element, Mapping, Quadrature, Quantity, Tabulation};
pub use bind::{Bind, Binding, Fields};
pub use cell::Cell;
pub use error::{Error, Result};
pub use memory::ensure_host_memory;
pub use operator::{Cost, Expression, Factors, Operator};
pub use pointwise::Pointwise;
pub use qfunction::{Argument, Mode, ParameterSource, Part, QFunction, Role};
pub use restriction::{Layout, Restriction};
pub use shared::{Shared, SharedMut, SharedRef};
pub use space::{Field, Geometry, PointData, PointState, Space, Tie};
pub use vector::{BorrowedVector, DeviceView, DeviceViewMut, Norm, Vector, View, ViewMut};
