//! A place where things run: the traits that a backend implements, their registry, and the user's handle.

mod backend;
mod caller;
mod interface;
mod registry;
mod report;
mod staging;
mod threads;

pub use backend::Backend;
pub(crate) use caller::Serving;
pub use caller::caller;
pub use interface::{
    Access, Argument, Buffer, Device, Kernel, Launch, Memory, Pending, Profile, Started, Verdict,
};
pub use registry::{INTERFACE_VERSION, Registration};
pub use report::{Capabilities, DeviceReport};
pub use staging::Staging;
pub use threads::{Threads, start_pool};
