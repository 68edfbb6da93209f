//! Function spaces on meshes, and solvers.

pub mod mesh;
pub mod solve;
#[doc(hidden)]
pub mod space;

#[doc(inline)]
pub use quadrille_mesh::{Error, FilePosition, Mesh, Result};
#[doc(inline)]
pub use space::{FunctionSpace, Integration, NullSpace, PointValue, Probe};
