//! The types of a QFunction's arguments, which say what each field means at a point.
//!
//! | Argument | Is |
//! |---|---|
//! | `u: F` | an input field |
//! | `p: &P` | a parameter: one value for all points |
//! | `v: &mut F` | an output field that starts at zero, or a [`State`] that starts as it was committed |
//! | the return value | the output field `out` |
//!
//! A field's type `F` is one of the wrappers below, or a tuple of them where one field is needed in
//! several modes, as in `u: (Value, Grad<3>)`. Each dereferences to its contents, which are `.0`.
//!
//! [`Value`], [`Grad`], [`VectorGrad`], [`Curl`] and [`Div`] are physical. As outputs they are
//! integrated against that quantity of the test function, and the library supplies `w det J`. Their
//! `Ref` forms are quantities on the reference cell, with no mapping and no weight.

pub use quadrille_language::Closure;
pub use quadrille_language::field::*;

pub use crate::operator::Parameter;
