//! The types of a QFunction's arguments. The module `field` of the core has the user's guide to them.

pub(crate) mod mode;
mod typed;

use std::ops::{Deref, DerefMut};

use nalgebra::{SMatrix, SVector};

pub use typed::count_values;
pub use typed::{flatten, unflatten};

pub use crate::trace::traceable::Data;

use crate::trace::generic::Mirror;
use crate::trace::traceable::{Traceable, is_complex};
use crate::trace::twin::wrapper::Wrapper;
use crate::trace::words::{Sink, Source};
use crate::{Mode, Part};

/// A field type, or a tuple of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say what kind of field it is",
    note = "wrap it in a field type such as `Value` or `Stored`, or take a parameter by `&`"
)]
pub trait FieldType: Traceable {
    /// Each mode.
    #[doc(hidden)]
    fn parts() -> Vec<Part>;
}

/// A field type that can be read.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an input field",
    note = "an input is a field type such as `Value` or `Stored`, other than `Sum` and `Max`; \
            a parameter is taken by `&`"
)]
pub trait InputField: FieldType {}

/// A field type that can be written.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an output field",
    note = "an output is a field type such as `Value` or `Stored`, \
            other than `Weight`, `Position`, `Normal`, `PerElement` and `Uniform`"
)]
pub trait OutputField: FieldType {}

/// Defines field types. After the contents come the mode, the dimension that the type names, and
/// one instance, which hosts the twin's constructor.
macro_rules! fields {
    ($(
        $(#[$doc:meta])*
        $Name:ident[$($declared:tt)*][$($generics:tt)*][$($arguments:tt)*]($Contents:ty):
        $mode:ident, $dimension:expr, [$($instance:tt)*], $($Role:ident)*;
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(transparent)]
        pub struct $Name<$($declared)*>(pub $Contents);

        impl<$($generics)*> Deref for $Name<$($arguments)*> {
            type Target = $Contents;

            fn deref(&self) -> &$Contents {
                &self.0
            }
        }

        impl<$($generics)*> DerefMut for $Name<$($arguments)*> {
            fn deref_mut(&mut self) -> &mut $Contents {
                &mut self.0
            }
        }

        impl $Name<$($instance)*> {
            #[doc(hidden)]
            pub fn traced_tuple<X>(contents: X) -> Wrapper<X> {
                Wrapper(contents)
            }
        }

        impl<$($generics)*> Traceable for $Name<$($arguments)*> where $Contents: Traceable {
            type Twin = Wrapper<<$Contents as Traceable>::Twin>;
            const WORDS: usize = <$Contents>::WORDS;

            fn encode(&self, sink: &mut Sink) {
                self.0.encode(sink);
            }

            fn decode(source: &mut Source) -> Self {
                Self(Traceable::decode(source))
            }
        }

        impl<$($generics)*> FieldType for $Name<$($arguments)*> where $Contents: Data, Self: 'static {
            fn parts() -> Vec<Part> {
                let (scalars, is_complex) = (Self::WORDS, is_complex::<Self>());
                let weighting = crate::Weighting::Integral;
                vec![Part { mode: Mode::$mode, scalars, dimension: $dimension, is_complex, weighting }]
            }
        }

        roles!([$($generics)*] $Name<$($arguments)*>: $($Role)*);
    )*};
}

macro_rules! roles {
    ([$($generics:tt)*] $Type:ty:) => {};
    ([$($generics:tt)*] $Type:ty: $Role:ident $($others:ident)*) => {
        impl<$($generics)*> $Role for $Type where Self: FieldType {}
        roles!([$($generics)*] $Type: $($others)*);
    };
}

fields! {
    /// The physical value: a scalar, or a vector or struct with a scalar for each component.
    Value[T = f64][T][T](T): Value, None, [f64], InputField OutputField;
    /// The physical gradient of a real or complex scalar in `D` dimensions.
    Grad[const D: usize, T = f64][const D: usize, T][D, T](SVector<T, D>): Grad, Some(D), [0], InputField OutputField;
    /// The physical gradient of `N` components: entry `(i, j)` is `∂uᵢ/∂xⱼ`.
    VectorGrad[const N: usize, const D: usize, T = f64][const N: usize, const D: usize, T][N, D, T](SMatrix<T, N, D>):
        Grad, Some(D), [0, 0], InputField OutputField;
    /// The physical curl, which has `N` entries: three in 3D and one in 2D.
    Curl[const N: usize = 3, T = f64][const N: usize, T][N, T](SVector<T, N>): Curl, None, [3], InputField OutputField;
    /// The physical divergence.
    Div[T = f64][T][T](T): Div, None, [f64], InputField OutputField;

    /// The value on the reference cell.
    RefValue[T = f64][T][T](T): RefValue, None, [f64], InputField OutputField;
    /// The gradient of a scalar on a reference cell of dimension `D`.
    RefGrad[const D: usize, T = f64][const D: usize, T][D, T](SVector<T, D>): RefGrad, Some(D), [0], InputField OutputField;
    /// The gradient of `N` components on the reference cell. That of the coordinates is the Jacobian.
    RefVectorGrad[const N: usize, const D: usize, T = f64][const N: usize, const D: usize, T][N, D, T](SMatrix<T, N, D>):
        RefGrad, Some(D), [0, 0], InputField OutputField;
    /// The curl on the reference cell, which has `N` entries: three in 3D and one in 2D.
    RefCurl[const N: usize = 3, T = f64][const N: usize, T][N, T](SVector<T, N>): RefCurl, None, [3], InputField OutputField;
    /// The divergence on the reference cell.
    RefDiv[T = f64][T][T](T): RefDiv, None, [f64], InputField OutputField;

    /// The quadrature weight on the reference cell.
    Weight[][][](f64): Weight, None, [], InputField;
    /// The physical coordinates of the point.
    Position[const D: usize][const D: usize][D](SVector<f64, D>): Position, Some(D), [0], InputField;
    /// The outward unit normal, on a face.
    Normal[const D: usize][const D: usize][D](SVector<f64, D>): Normal, Some(D), [0], InputField;

    /// Data that is stored at each point.
    Stored[T][T][T](T): Stored, None, [f64], InputField OutputField;
    /// Data that is stored once for each element, such as a material's number.
    PerElement[T][T][T](T): PerElement, None, [f64], InputField;
    /// Data that lives at the points. As a `&mut` argument it starts as the committed copy, and what
    /// it is left as becomes the trial copy. In a function applied alone, it is updated in place.
    State[T][T][T](T): State, None, [f64], InputField OutputField;

    /// One value for all points, which stays in a vector on the device.
    Uniform[T = f64][T][T](T): Uniform, None, [f64], InputField;
    /// An output whose scalars are each summed over the points. An operator weights them by `w det J`, and so
    /// gives their integrals.
    Sum[T = f64][T][T](T): Sum, None, [f64], OutputField;
    /// An output whose scalars each keep their greatest value over the points: NaN if any is, and −∞ for no points.
    Max[T = f64][T][T](T): Max, None, [f64], OutputField;
}

/// All field types share one twin, so a type parameter takes any of them for this one.
#[diagnostic::do_not_recommend]
impl<T: Mirror> Mirror for Wrapper<T> {
    type Plain = Value<T::Plain>;
}

macro_rules! tuples {
    ($(($($F:ident)*))*) => {$(
        impl<$($F: FieldType),*> FieldType for ($($F,)*) {
            fn parts() -> Vec<Part> {
                [$($F::parts()),*].concat()
            }
        }

        impl<$($F: InputField),*> InputField for ($($F,)*) {}
        impl<$($F: OutputField),*> OutputField for ($($F,)*) {}
    )*};
}

tuples!((A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F));
