//! The language of QFunctions: the types of their fields, and the tracer that records them.

// Generated code names this crate as a user's would.
extern crate self as quadrille_language;

#[doc(hidden)]
pub mod __private;
pub mod field;
#[doc(hidden)]
#[allow(missing_docs, reason = "what is public here is hidden, and mirrors documented originals")]
pub mod trace;

mod qfunction;
mod shared;

pub use field::mode::{Mode, Part};
pub use nalgebra;
pub use qfunction::{Argument, Closure, ParameterSource, QFunction, Role};
#[doc(hidden)]
pub use quadrille_base::{Error, Result};
pub use quadrille_macros::qfunction;
pub use shared::{Shared, SharedMut, SharedRef};

#[doc(hidden)]
pub use field::mode::Weighting;
