//! The language of QFunctions: the types of their fields, the tracer that records them, and small tensors.

// Generated code names this crate as a user's would.
extern crate self as quadrille_language;

#[doc(hidden)]
pub mod __private;
pub mod field;
pub mod tensor;
#[doc(hidden)]
#[allow(missing_docs, reason = "what is public here is hidden, and mirrors documented originals")]
pub mod trace;

mod qfunction;
mod shared;

pub use field::mode::{Mode, Part};
pub use nalgebra;
pub use qfunction::{Argument, Closure, ParameterSource, QFunction, Role};
pub use quadrille_macros::qfunction;
pub use shared::{Shared, SharedMut, SharedRef};

#[doc(hidden)]
pub use field::mode::Weighting;
