//! The twins of the language's built-in types. Each mirrors the methods of the original under the
//! same names, with the same arithmetic in the same order.

/// Implements a binary operator on values and on references, from one expression of two values.
macro_rules! operator {
    ([$($generics:tt)*] $Trait:ident::$method:ident($a:ident: $A:ty, $b:ident: $B:ty) -> $Output:ty $body:block) => {
        impl<$($generics)*> std::ops::$Trait<$B> for $A {
            type Output = $Output;

            fn $method(self, $b: $B) -> $Output {
                let $a = self;
                $body
            }
        }

        impl<$($generics)*> std::ops::$Trait<&$B> for $A {
            type Output = $Output;

            fn $method(self, other: &$B) -> $Output {
                <$A as std::ops::$Trait<$B>>::$method(self, *other)
            }
        }

        impl<$($generics)*> std::ops::$Trait<$B> for &$A {
            type Output = $Output;

            fn $method(self, other: $B) -> $Output {
                <$A as std::ops::$Trait<$B>>::$method(*self, other)
            }
        }

        impl<$($generics)*> std::ops::$Trait<&$B> for &$A {
            type Output = $Output;

            fn $method(self, other: &$B) -> $Output {
                <$A as std::ops::$Trait<$B>>::$method(*self, *other)
            }
        }
    };
}

/// As `operator!`, for one whose result has the type of its left side, with its assigning form.
macro_rules! assigning_operator {
    (
        [$($generics:tt)*] $Trait:ident::$method:ident, $Assign:ident::$assign:ident
        ($a:ident: $A:ty, $b:ident: $B:ty) $body:block
    ) => {
        operator!([$($generics)*] $Trait::$method($a: $A, $b: $B) -> $A $body);

        impl<$($generics)*> std::ops::$Assign<$B> for $A {
            fn $assign(&mut self, other: $B) {
                $crate::trace::traceable::assign(<$A as std::ops::$Trait<$B>>::$method(*self, other), self);
            }
        }

        impl<$($generics)*> std::ops::$Assign<&$B> for $A {
            fn $assign(&mut self, other: &$B) {
                <$A as std::ops::$Assign<$B>>::$assign(self, *other);
            }
        }
    };
}

/// Implements a unary operator on a value and on a reference.
macro_rules! unary_operator {
    ([$($generics:tt)*] $Trait:ident::$method:ident($a:ident: $A:ty) $body:block) => {
        impl<$($generics)*> std::ops::$Trait for $A {
            type Output = $A;

            fn $method(self) -> $A {
                let $a = self;
                $body
            }
        }

        impl<$($generics)*> std::ops::$Trait for &$A {
            type Output = $A;

            fn $method(self) -> $A {
                std::ops::$Trait::$method(*self)
            }
        }
    };
}

pub(crate) mod array;

mod bounds;
pub(crate) mod compare;
pub(crate) mod complex;
pub(crate) mod constructors;
mod coordinates;
pub mod dense;
mod elementary;
mod entrywise;
pub(crate) mod geometry;
pub(crate) mod integer;
pub(crate) mod matrix;
mod operators;
pub(crate) mod option;
pub(crate) mod order;
pub(crate) mod pattern;
pub(crate) mod real;
mod reshape;
pub(crate) mod result;
pub(crate) mod sequence;
mod slice;
pub(crate) mod square;
pub(crate) mod subslice;
pub(crate) mod table;
pub(crate) mod text;
pub(crate) mod variant;
mod views;
pub(crate) mod wrapper;

/// The traits that hold the twins of nalgebra's associated functions.
pub(crate) mod functions {
    pub use super::complex::ComplexFunctions as _;
    pub use super::constructors::new::*;
    pub use super::constructors::{MatrixFunctions as _, UnitVectors as _};
    pub use super::geometry::isometry::UnitComplexFunctions as _;
    pub use super::geometry::point::{
        NewPoint1 as _, NewPoint2 as _, NewPoint3 as _, PointFunctions as _,
    };
    pub use super::geometry::quaternion::{QuaternionFunctions as _, UnitQuaternionFunctions as _};
    pub use super::geometry::rotation::{
        Rotation2Functions as _, Rotation3Functions as _, RotationFunctions as _,
    };
    pub use super::geometry::unit::UnitFunctions as _;
    pub use super::square::LuFunctions as _;
}
