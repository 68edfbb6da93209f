//! Where things run: the interface of a backend, vectors that live on one, and QFunctions applied to them.

pub mod plugin;
pub mod vector;

mod device;
mod pointwise;

pub use device::Backend;
#[doc(hidden)]
pub use inventory::submit;
pub use pointwise::{Pointwise, Vectors};
pub use quadrille_base::{Error, Result, ensure_host_memory};
pub use quadrille_comm::Communicator;
pub use quadrille_element::{Layout, Restriction};
pub use quadrille_ir as ir;
pub use vector::{BorrowedVector, DeviceView, DeviceViewMut, Norm, Vector, View, ViewMut};
