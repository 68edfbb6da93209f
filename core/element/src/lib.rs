//! Reference cells, their bases, the restrictions that place them in a vector, and the plans that a backend
//! compiles from those.

pub mod basis;
pub mod cell;
pub mod map;
#[doc(hidden)]
pub mod parallel;
pub mod plan;
pub mod restriction;

pub use basis::{Basis, Element, Mapping, Quadrature, Quantity, Tabulation};
pub use cell::Cell;
#[doc(hidden)]
pub use quadrille_base::{Error, Result};
pub use restriction::{Layout, Restriction};
