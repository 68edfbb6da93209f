//! Names whose meaning the macro cannot tell from their spelling, and leaves to rustc's lookup.

use std::ops::Deref;

use super::constant::{Constant, lift};
use super::generic::Mirror;

use super::traceable::Traceable;
use super::twin::integer::{Int, Integer};
use super::twin::real::Real;
use super::twin::text::Text;

/// What the twin of a `P` dereferences to, so that rustc looks for a method here last of all.
///
/// Each twin function declares every method that it calls on this type, as a call of [`Method`]. That
/// finds the methods of a trait whose twin has not been imported, and gives advice for any other.
pub trait Receiver<P: Traceable> {
    fn traced_receiver(&self) -> &P::Twin;
}

impl<T: Mirror> Receiver<T::Plain> for T {
    fn traced_receiver(&self) -> &T {
        self
    }
}

macro_rules! receivers {
    ($([$($generics:tt)*] $Twin:ty => $Plain:ty;)*) => {$(
        impl<$($generics)*> Deref for $Twin {
            type Target = dyn Receiver<$Plain>;

            fn deref(&self) -> &Self::Target {
                self
            }
        }
    )*};
}

receivers! {
    [] Real => f64;
    [T: Integer + Traceable<Twin = Int<T>>] Int<T> => T;
    [T: Traceable<Twin = Text<T>>] Text<T> => T;
}

/// A method of a marked trait, by the hash of its name. `Trait` is left to inference.
#[diagnostic::on_unimplemented(
    message = "a QFunction cannot call this method of `{P}`",
    label = "not part of the QFunction language",
    note = "if the method is your own, mark its `impl` block `#[qfunction]`",
    note = "if it is a marked trait's, and takes `&mut self` or a closure, mark the trait's `use` too"
)]
pub trait Method<Trait, P: Traceable, const NAME: u64> {
    type Arguments;
    type Output;

    fn call(receiver: &P::Twin, arguments: Self::Arguments) -> Self::Output;
}

/// A name in lower case that is not called: the twin of a function, or else a constant.
pub struct Item<T>(pub T);

/// What a constant's name resolves to where a function's would be its module.
pub mod constant {
    pub struct Twin;

    impl Twin {
        #[allow(non_upper_case_globals)]
        pub const call: Self = Self;
    }
}

impl Item<constant::Twin> {
    pub fn traced_item<T: Constant>(self, constant: &T) -> T::Twin {
        lift(constant)
    }
}

pub trait FunctionItem<F> {
    fn traced_item(self, _: &()) -> F;
}

impl<F> FunctionItem<F> for Item<F> {
    fn traced_item(self, (): &()) -> F {
        self.0
    }
}

/// `Name(a, b)` becomes `Name::traced_tuple.traced_call2(a, b)`. For a tuple struct that calls the twin
/// of its constructor. The module of a function with a capital has a constant with such a method.
macro_rules! constructors {
    ($($Trait:ident::$call:ident($($value:ident: $T:ident),*);)*) => {
        pub mod constructors {$(
            pub trait $Trait<$($T,)* R>: FnOnce($($T),*) -> R + Sized {
                #[allow(clippy::too_many_arguments)]
                fn $call(self, $($value: $T),*) -> R {
                    self($($value),*)
                }
            }

            impl<$($T,)* R, Function: FnOnce($($T),*) -> R> $Trait<$($T,)* R> for Function {}
        )*}
    };
}

constructors! {
    Call0::traced_call0();
    Call1::traced_call1(a: A);
    Call2::traced_call2(a: A, b: B);
    Call3::traced_call3(a: A, b: B, c: C);
    Call4::traced_call4(a: A, b: B, c: C, d: D);
    Call5::traced_call5(a: A, b: B, c: C, d: D, e: E);
    Call6::traced_call6(a: A, b: B, c: C, d: D, e: E, f: F);
    Call7::traced_call7(a: A, b: B, c: C, d: D, e: E, f: F, g: G);
    Call8::traced_call8(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H);
}
