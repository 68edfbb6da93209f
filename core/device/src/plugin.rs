//! The interface between the library and its backends, ours and others'.
//!
//! A backend is a [`Device`] that turns a [`Plan`] or a [`Map`] into a [`Kernel`], and a
//! [`Registration`] that gives it a resource string. Everything that reaches it has been checked:
//! sizes agree, offsets are in range, and a vector that is written is no other argument.
//!
//! Programs that only use backends need neither this module nor [`crate::ir`].
//!
//! # How it grows
//! The enums that describe work are closed, so the compiler proves that a backend handles all of it.
//! Anything new, such as another precision, arrives as a field of a struct or as a provided method of
//! [`Device`], and is used only on a device that has claimed it in its [`Capabilities`]. A backend
//! that was written earlier thus keeps working, and the library refuses the new work on its behalf.
//! A change that cannot be made in this way raises [`INTERFACE_VERSION`].

mod caller;
mod device;
mod map;
mod options;
mod plan;
pub(crate) mod registry;
mod report;
mod staging;
mod table;
mod threads;

pub use crate::reduction::Reduction;
pub(crate) use caller::Serving;
pub use caller::caller;
pub use device::{
    Access, Argument, Buffer, Device, Fault, Kernel, Launch, Memory, Pending, Profile, Verdict,
};
pub use map::{Map, MapInput, MapOutput};
pub use options::Options;
pub use plan::{Evaluation, Input, Nodal, Output, Plan, PointLayout, Step};
pub use registry::{INTERFACE_VERSION, Registration};
pub use report::{Capabilities, DeviceReport};
#[doc(hidden)]
pub use staging::Staging;
pub use table::Table;
pub use threads::Threads;
#[doc(hidden)]
pub use threads::start_pool;

#[doc(hidden)]
pub use crate::parallel::{Envelope, Tag, Transport};
pub use crate::restriction::{Addressing, Transform};
