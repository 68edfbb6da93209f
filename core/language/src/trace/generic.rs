//! What lets a twin be generic.
//!
//! A twin keeps each type parameter `T` of its original, with the same bounds, and gains a second
//! parameter for `T`'s twin. [`Traceable`] leads from the first to the second and [`Mirror`] leads
//! back, so rustc infers both from either.

use std::marker::PhantomData;

use super::constant::lift;
use super::traceable::{Data, Factory, Place, Traceable, Traced};
use super::tracer::Leaf;
use super::twin::array::Array;
use super::twin::compare::{Bool, Equal};
use super::twin::complex::Complex;
use super::twin::geometry::isometry::{Isometry, Translation};
use super::twin::geometry::point::Point;
use super::twin::geometry::quaternion::Quaternion;
use super::twin::geometry::rotation::Rotation;
use super::twin::geometry::unit::Unit;
use super::twin::integer::{Int, Integer};
use super::twin::matrix::Matrix;
use super::twin::option::Maybe;
use super::twin::order::Order;
use super::twin::real::Real;
use super::twin::result::Outcome;
use super::twin::table::Table;
use super::twin::text::Text;
use super::words::{Sink, Source};

/// A twin that tells which plain type it stands for.
#[diagnostic::on_unimplemented(
    message = "a type parameter of a QFunction cannot stand for this",
    label = "not a number, an array, a matrix, or a struct or an enum marked `#[qfunction]`",
    note = "for a reference, declare the argument as `&T`; for a closure, as `impl Fn(..)`"
)]
pub trait Mirror: Place + 'static {
    type Plain: Traceable<Twin = Self>;
}

/// A type of the QFunction language that a type parameter can stand for.
pub trait Generic: Traceable<Twin: Mirror<Plain = Self>> + Send + Sync {}

impl<T: Traceable<Twin: Mirror<Plain = T>> + Send + Sync> Generic for T {}

macro_rules! mirrors {
    ($([$($generics:tt)*] $Twin:ty => $Plain:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Mirror for $Twin {
            type Plain = $Plain;
        }
    )*};
}

mirrors! {
    [] Real => f64;
    [] Bool => bool;
    [T: Traceable<Twin = Text<T>>] Text<T> => T;
    [] Complex => nalgebra::Complex<f64>;
    [T: Integer + Traceable<Twin = Int<T>>] Int<T> => T;
    [T: Mirror, const N: usize] Array<T, N> => [T::Plain; N];
    [const R: usize, const C: usize] Matrix<Real, R, C> => nalgebra::SMatrix<f64, R, C>;
    [const R: usize, const C: usize] Matrix<Complex, R, C> => nalgebra::SMatrix<nalgebra::Complex<f64>, R, C>;
    [const N: usize] Point<N> => nalgebra::Point<f64, N>;
    [const N: usize] Rotation<N> => nalgebra::Rotation<f64, N>;
    [const N: usize] Translation<N> => nalgebra::Translation<f64, N>;
    [R: Mirror, const N: usize] Isometry<R, N> => nalgebra::Isometry<f64, R::Plain, N>;
    [] Quaternion => nalgebra::Quaternion<f64>;
    [T: Mirror<Plain: Data>] Unit<T> => nalgebra::Unit<T::Plain>;
    [] Order => std::cmp::Ordering;
    [T: Mirror] Maybe<T> => Option<T::Plain>;
    [T: Mirror, E: Mirror] Outcome<T, E> => Result<T::Plain, E::Plain>;
    [T: Mirror] Table<T> => Vec<T::Plain>;
    [T: 'static] PhantomData<T> => Self;
    [] () => ();
    [A: Mirror] (A,) => (A::Plain,);
    [A: Mirror, B: Mirror] (A, B) => (A::Plain, B::Plain);
    [A: Mirror, B: Mirror, C: Mirror] (A, B, C) => (A::Plain, B::Plain, C::Plain);
    [A: Mirror, B: Mirror, C: Mirror, D: Mirror] (A, B, C, D) => (A::Plain, B::Plain, C::Plain, D::Plain);
}

/// `Default::default()`.
pub fn default<T: Mirror<Plain: Default>>() -> T {
    lift(&T::Plain::default())
}

/// A const parameter, as a type.
pub struct Extent<const N: usize>;

/// `T` itself, spelt so that a struct which holds it counts as using the parameters of `Self`.
pub trait Using<T> {
    type Type;
}

impl<T, Any> Using<T> for Any {
    type Type = T;
}

impl<T: 'static> Traceable for PhantomData<T> {
    type Twin = Self;
    const WORDS: usize = 0;

    fn encode(&self, _: &mut Sink) {}

    fn decode(_: &mut Source) -> Self {
        Self
    }
}

impl<T> Traced for PhantomData<T> {
    fn visit(&self, _: &mut dyn FnMut(&Leaf)) {}

    fn build(_: &mut Factory) -> Self {
        Self
    }
}

impl<T: 'static> Data for PhantomData<T> {}
impl<T> Place for PhantomData<T> {}
impl<T> Equal for PhantomData<T> {}
