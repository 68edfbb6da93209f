//! What lets the `impl` of a marked trait ask rustc whether its type has a method of some name already.
//!
//! A question about a type is a constant of its [`Probe`]: an inherent one where the answer is yes, and else that of
//! [`Otherwise`]. The answer then picks a type to look the name up in, or `()`, which has no methods.

use std::marker::PhantomData;
use std::ops::Deref;

use super::traceable::Traceable;
use super::twin::array::Slice;
use super::twin::real::Real;

pub struct Probe<T: ?Sized>(PhantomData<T>);

pub trait Otherwise {
    const HAS_TWIN: bool = false;
    const HAS_TARGET: bool = false;
    const HAS_ENTRIES: bool = false;
}

impl<T: ?Sized> Otherwise for Probe<T> {}

impl<T: Traceable> Probe<T> {
    pub const HAS_TWIN: bool = true;
}

impl<T: Deref> Probe<T> {
    pub const HAS_TARGET: bool = true;
}

impl<T: Slice<Real>> Probe<T> {
    pub const HAS_ENTRIES: bool = true;
}

/// What has the methods that the twin of a matrix gets from a trait.
pub type Entries = dyn Slice<Real>;

macro_rules! choices {
    ($($Trait:ident: $Bound:path => $Type:ty;)*) => {$(
        pub trait $Trait<const CONDITION: bool> {
            type Type: ?Sized;
        }

        impl<T: ?Sized> $Trait<false> for T {
            type Type = ();
        }

        impl<T: ?Sized + $Bound> $Trait<true> for T {
            type Type = $Type;
        }
    )*};
}

choices! {
    TwinIf: Traceable => T::Twin;
    TargetIf: Deref => T::Target;
    SelfIf: std::borrow::Borrow<T> => T;
}

/// `T` if the condition holds.
pub type Only<T, const CONDITION: bool> = <T as SelfIf<CONDITION>>::Type;

/// What a name resolves to in a type that lacks it.
pub struct Absent;

#[diagnostic::on_unimplemented(
    message = "the type already has a method of this name, so a kernel and plain Rust could call different ones",
    label = "also a method of the type itself",
    note = "rename this one, or if the other is your own, mark its `impl` block `#[qfunction]`"
)]
pub trait Unique {}

#[diagnostic::do_not_recommend]
impl Unique for (Absent, Absent, Absent, Absent) {}

/// Compiles only if none of the lookups has found a method.
pub fn is_unique(_: impl Unique) {}
