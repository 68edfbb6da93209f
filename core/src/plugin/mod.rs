//! The interface between the library and its backends, ours and others'.
//!
//! A backend is a [`Device`] that turns a [`Plan`] or a [`Map`] into a [`Kernel`], and a
//! [`Registration`] that gives it a resource string. Everything that reaches it has been checked:
//! sizes agree, offsets are in range, and a vector that is written is no other argument.
//!
//! This module and [`crate::ir`] have a version of their own, [`INTERFACE_VERSION`]. Programs that
//! only use backends need neither.

mod caller;
mod device;
mod map;
mod options;
mod plan;
pub(crate) mod registry;
mod report;
mod table;

pub(crate) use caller::Serving;
pub use caller::caller;
pub use device::{
    Access, Argument, Buffer, Device, Fault, Kernel, Launch, Memory, Pending, Profile, Verdict,
};
#[doc(hidden)]
pub use inventory;
pub use map::{Map, MapInput, MapOutput, Reduction};
pub use options::Options;
pub use plan::{Evaluation, Input, Nodal, Output, Plan, PointLayout, Step};
pub use registry::{INTERFACE_VERSION, Registration};
pub use report::{Capabilities, DeviceReport};
pub use table::Table;

pub use crate::restriction::{Addressing, Transform};
