//! Quadrille's compiler, vectors, bases, operators and backend interface.

pub mod ir;
pub mod plugin;

mod backend;
mod basis;
mod bind;
mod cell;
mod derived;
mod error;
mod launch;
mod operator;
mod pointwise;
mod qfunction;
mod restriction;
mod shared;
mod space;
mod stamp;
mod vector;

pub use backend::Backend;
pub use basis::{Basis, Element, Mapping, Quadrature, Quantity, Tabulation};
pub use bind::{Bind, Binding, Fields};
pub use cell::Cell;
pub use error::{Error, Result};
pub use operator::{Cost, Expression, Factors, Operator};
pub use pointwise::Pointwise;
pub use qfunction::{Argument, Mode, ParameterSource, Part, QFunction, Role};
pub use restriction::{Layout, Restriction};
pub use shared::{Shared, SharedMut, SharedRef};
pub use space::{Field, Geometry, PointData, PointState, Space, Tie};
pub use vector::{BorrowedVector, DeviceView, DeviceViewMut, Norm, Vector, View, ViewMut};
