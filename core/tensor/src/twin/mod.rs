//! Twins of the standard library's and nalgebra's functions that need nothing of the tracer but other twins.

use quadrille_language::__private::{Bool, Traced};

mod bits;
mod isometry;
pub mod library;
mod option;
mod sequence;
mod slice;

/// What a twin's body imports.
pub mod prelude {
    pub use super::bits::IntegerMethods as _;
    pub use super::isometry::{
        Isometry2Functions as _, Isometry3Functions as _, IsometryFunctions as _,
        IsometryMethods as _, Translation2Functions as _, Translation3Functions as _,
        UnitComplexMethods as _,
    };
    pub use super::library as __library;
    pub use super::option::{
        NestedOption as _, OptionMethods as _, OptionOfPair as _, OptionOfResult as _,
        OptionWrites as _, ResultMethods as _, ResultOfOption as _, ResultOfReference as _,
    };
    pub use super::sequence::SequenceMethods as _;
    pub use super::slice::{ArrayMethods as _, SliceMethods as _, SliceOrder as _};
}

trait Select {
    /// `if self { a } else { b }`, for values that have both been computed.
    fn select<T: Traced>(self, a: T, b: T) -> T;
}

impl Select for Bool {
    fn select<T: Traced>(self, a: T, b: T) -> T {
        self.then_some(a).unwrap_or(b)
    }
}
