//! What every crate of Quadrille shares: the error type, settings, and what is known of the host.

pub mod cores;
#[doc(hidden)]
pub mod launcher;
pub mod version;

mod error;
mod memory;
mod options;
mod reduction;

pub use error::{Error, OtherError, Result, checked_product, ensure_size};
pub use memory::{
    Untouched, address_space_left, ensure_host_memory, ensure_node_memory, host_memory_left,
    reserved, zeroed,
};
pub use options::{FLAG_VALUES, Options, parse_flag};
pub use reduction::Reduction;
