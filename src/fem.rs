//! Meshes, function spaces, solvers and output.

#[doc(inline)]
pub use quadrille_fem::{
    Error, FilePosition, FunctionSpace, Integration, Mesh, NullSpace, PointValue, Probe, Result,
    mesh, solve,
};
#[doc(inline)]
pub use quadrille_output as output;
