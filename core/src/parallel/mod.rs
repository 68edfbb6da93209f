//! Several processes that solve one problem.
//!
//! A [`Transport`] moves messages, and a [`Communicator`] builds the collective operations on it. A
//! vector holds only the entries that its rank owns. A [`Halo`] says which nodes ranks share, and who
//! owns each. Blocks of elements that touch another rank's nodes work on a small vector of their own,
//! the [`Border`], which is exchanged while the other blocks run.

mod border;
mod communicator;
mod halo;
mod threads;

pub(crate) use border::Border;
pub use communicator::{Communicator, Transport};
pub use halo::Halo;
