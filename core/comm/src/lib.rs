//! Several processes that solve one problem.
//!
//! A [`Transport`] moves messages, and a [`Communicator`] builds the collective operations on it. A
//! vector holds only the entries that its rank owns. A [`Halo`] says which nodes ranks share, and who
//! owns each. Blocks of elements that touch another rank's nodes work on a small vector of their own,
//! laid out by a [`GhostLayout`], whose shared values are exchanged while the other blocks run.

mod collective;
mod communicator;
pub mod ghost_layout;
mod halo;
#[doc(hidden)]
pub mod numbering;
mod threads;
mod transport;

pub use communicator::Communicator;

pub use ghost_layout::{GhostLayout, HaloDirection};
pub use halo::Halo;

pub use transport::{Envelope, Tag, Transport};
