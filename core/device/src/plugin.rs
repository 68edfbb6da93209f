//! The interface between the library and its backends, ours and others'.
//!
//! A backend is a [`Device`] that turns a [`Plan`] or a [`Map`] into a [`Kernel`], and a
//! [`Registration`] that gives it a resource string. Everything that reaches it has been checked:
//! sizes agree, offsets are in range, and a vector that is written is no other argument.
//!
//! Programs that only use backends need neither this module nor [`ir`](crate::ir).
//!
//! # How it grows
//! The enums that describe work are closed, so the compiler proves that a backend handles all of it.
//! Anything new, such as another precision, arrives as a field of a struct or as a provided method of
//! [`Device`], and is used only on a device that has claimed it in its [`Capabilities`]. A backend
//! that was written earlier thus keeps working, and the library refuses the new work on its behalf.
//! A change that cannot be made in this way raises [`INTERFACE_VERSION`].

#[doc(hidden)]
pub use quadrille_base::{FLAG_VALUES, launcher, parse_flag};
pub use quadrille_base::{Options, Reduction};
#[doc(hidden)]
pub use quadrille_comm::{Envelope, Tag, Transport};
#[doc(hidden)]
pub use quadrille_element::parallel;
pub use quadrille_element::plan::SparseProduct;
pub use quadrille_element::plan::{
    Evaluation, Fault, Input, Map, MapInput, MapOutput, Nodal, Output, Plan, PointLayout,
    Precision, Scaling, Step, Table,
};
pub use quadrille_element::restriction::{Addressing, Transform};

pub use crate::device::{
    Access, Argument, Buffer, Capabilities, Device, DeviceReport, INTERFACE_VERSION, Kernel,
    Launch, Memory, Pending, Profile, Registration, Started, Threads, Verdict, caller,
};
#[doc(hidden)]
pub use crate::device::{Staging, start_pool};
