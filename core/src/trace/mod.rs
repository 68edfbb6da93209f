//! What a QFunction's tracing twin runs on.
//!
//! `#[qfunction]` keeps the user's function and adds a twin of the same shape, in which every type
//! `T` is replaced by [`Twin<T>`]. The scalars of a twin type are [`Leaf`] handles, and running the
//! twin once records the IR of the function in the thread's [`tracer`].
//!
//! - [`tracer`] maps leaves to IR values, and sees every write to a place, by its address.
//! - [`flow`] runs both arms of a branch, each in its own region, and merges what they wrote.
//! - [`repeat`] unrolls a loop while it can, and otherwise records it once.
//! - [`twin`] holds the twins of scalars, arrays, matrices, tables and iterators.
//! - [`entry`] turns a twin into a [`crate::QFunction`], and [`rule`] keeps a helper whole.

mod constant;
mod entry;
mod flow;
mod missing;
mod naming;
mod repeat;
mod rule;
pub(crate) mod traceable;
pub(crate) mod tracer;
pub(crate) mod twin;

/// What generated code refers to. Nothing here is part of the public API.
pub mod private {
    pub use super::constant::lift;
    pub use super::entry::{Definition, ParameterAt, Ports, Prepared, qfunction};
    pub use super::flow::{Branch, Call, Join, Scope, fail, require};
    pub use super::missing::functions as missing;
    pub use super::naming::Named;
    pub use super::repeat::{Counter, Loop};
    pub use super::rule::with_rule;
    pub use super::traceable::{
        Factory, Kind, Parts, Place, Traceable, Traced, Twin, assign, replace, swap, undefined,
    };
    pub use super::tracer::Leaf;
    pub use super::twin::array::{Array, Slice, from_fn, repeated};
    pub use super::twin::compare::{Bool, Equal, eq, ge, gt, le, lt, ne};
    pub use super::twin::complex::Complex;
    pub use super::twin::integer::{Int, Primitive, cast, int};
    pub use super::twin::matrix::Matrix;
    pub use super::twin::option::{Maybe, none, some};
    pub use super::twin::real::{Real, real};
    pub use super::twin::sequence::{range, range_from, range_inclusive, sequence, zip};
    pub use crate::field::words::{Sink, Source};
    pub use crate::field::{self, Data};
    pub use crate::ir::Parameters;
    pub use crate::tensor::symmetric::__TwinOfSym;
    pub use crate::{Bind, Binding, Fields, Pointwise, QFunction, Result, Vector, Vectors};
    pub use inventory::submit;

    /// The traits whose methods a twin calls.
    pub mod prelude {
        pub use super::super::naming::{NameNothing as _, NameValue as _};
        pub use super::super::traceable::{Parts as _, Place as _, Traceable as _};
        pub use super::super::twin::array::Slice as _;
        pub use super::super::twin::complex::ComplexFunctions as _;
        pub use super::super::twin::constructors::{
            MatrixFunctions as _, New1 as _, New2 as _, New3 as _, New4 as _, New5 as _, New6 as _,
            New9 as _, UnitVectors as _,
        };
        pub use super::super::twin::sequence::{IntoSequence as _, Sequence as _};
    }
}
