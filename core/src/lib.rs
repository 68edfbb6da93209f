//! Quadrille's compiler, vectors, bases, operators and backend interface.

mod cell;
mod error;

pub use cell::Cell;
pub use error::{Error, Result};
