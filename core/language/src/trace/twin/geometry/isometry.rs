//! The twins of `Translation`, `UnitComplex` and `Isometry`.

use std::ops::{Add, Deref, Mul};

use nalgebra::{Isometry as Plain, SVector};

use super::Vector;
use super::point::Point;
use super::quaternion::Versor;
use super::rotation::Rotation;
use super::unit::Unit;
use crate::trace::generic::Mirror;
use crate::trace::traceable::{Data, Factory, Place, Traceable, Traced};
use crate::trace::tracer::Leaf;
use crate::trace::twin::complex::Complex;
use crate::trace::twin::matrix::Matrix;
use crate::trace::twin::real::{Real, real};
use crate::trace::twin::sequence::Total;
use crate::trace::words::{Sink, Source};

#[derive(Clone, Copy)]
pub struct Translation<const N: usize> {
    pub vector: Vector<N>,
}

traceable!(
    [const N: usize] nalgebra::Translation<f64, N> => Translation<N>,
    SVector<f64, N>, |translation| &translation.vector, Self::from
);
traced!([const N: usize] Translation<N>, vector);

impl<const N: usize> Translation<N> {
    pub fn inverse(&self) -> Self {
        (-self.vector).into()
    }

    pub fn transform_point(&self, point: &Point<N>) -> Point<N> {
        point + self.vector
    }

    pub fn inverse_transform_point(&self, point: &Point<N>) -> Point<N> {
        point - self.vector
    }
}

impl<const N: usize> From<Vector<N>> for Translation<N> {
    fn from(vector: Vector<N>) -> Self {
        Self { vector }
    }
}

impl<const N: usize> Deref for Translation<N> {
    type Target = Vector<N>;

    fn deref(&self) -> &Vector<N> {
        &self.vector
    }
}

/// The twin of `UnitComplex`.
type Phase = Unit<Complex>;

pub trait UnitComplexFunctions {
    fn traced_identity() -> Phase {
        Unit(Complex { re: real(1.0), im: real(0.0) })
    }

    fn traced_new(angle: Real) -> Phase {
        Phase::exponential(angle)
    }

    fn traced_from_angle(angle: Real) -> Phase {
        Phase::exponential(angle)
    }
}

impl UnitComplexFunctions for nalgebra::UnitComplex<f64> {}

impl Phase {
    fn exponential(angle: Real) -> Self {
        let (im, re) = angle.sin_cos();
        Self(Complex { re, im })
    }

    pub fn inverse(&self) -> Self {
        Self(self.0.conj())
    }

    pub fn to_rotation_matrix(self) -> Rotation<2> {
        Rotation(Matrix([[self.re, self.im], [-self.im, self.re]]))
    }
}

/// The twin of a rotation in `N` dimensions.
pub trait Rotor<const N: usize>:
    Mirror + Mul<Output = Self> + Mul<Vector<N>, Output = Vector<N>>
{
    fn at_rest() -> Self;

    fn reversed(self) -> Self;
}

macro_rules! rotors {
    ($([$($generics:tt)*] $Rotor:ty, $N:tt, $identity:expr;)*) => {$(
        impl<$($generics)*> Rotor<$N> for $Rotor {
            fn at_rest() -> Self {
                $identity
            }

            fn reversed(self) -> Self {
                self.inverse()
            }
        }

        operator!([$($generics)*] Mul::mul(a: Translation<$N>, b: $Rotor) -> Isometry<$Rotor, $N> {
            Isometry { rotation: b, translation: a }
        });
        operator!([$($generics)*] Mul::mul(a: $Rotor, b: Translation<$N>) -> Isometry<$Rotor, $N> {
            Isometry { rotation: a, translation: (a * b.vector).into() }
        });
        operator!([$($generics)*] Mul::mul(a: $Rotor, b: Isometry<$Rotor, $N>) -> Isometry<$Rotor, $N> {
            a * b.translation * b.rotation
        });
        assigning_operator!([$($generics)*] Mul::mul, MulAssign::mul_assign(a: Isometry<$Rotor, $N>, b: $Rotor) {
            Isometry { rotation: a.rotation * b, ..a }
        });
    )*};
}

rotors! {
    [] Phase, 2, Unit(Complex { re: real(1.0), im: real(0.0) });
    [] Versor, 3, super::quaternion::identity();
    [const N: usize] Rotation<N>, N, Rotation(Matrix::empty_product());
}

#[derive(Clone, Copy)]
pub struct Isometry<R, const N: usize> {
    pub rotation: R,
    pub translation: Translation<N>,
}

impl<P: Traceable, const N: usize> Traceable for Plain<f64, P, N> {
    type Twin = Isometry<P::Twin, N>;
    const WORDS: usize = P::WORDS + N;

    fn encode(&self, sink: &mut Sink) {
        self.rotation.encode(sink);
        self.translation.encode(sink);
    }

    fn decode(source: &mut Source) -> Self {
        Self { rotation: P::decode(source), translation: Traceable::decode(source) }
    }
}

impl<R: Traced, const N: usize> Traced for Isometry<R, N> {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        self.rotation.visit(visitor);
        self.translation.visit(visitor);
    }

    fn build(factory: &mut Factory) -> Self {
        Self { rotation: factory.part(&"rotation"), translation: factory.part(&"translation") }
    }
}

impl<P: Data, const N: usize> Data for Plain<f64, P, N> {}
impl<R: Place, const N: usize> Place for Isometry<R, N> {}

impl<R: Rotor<N>, const N: usize> Isometry<R, N> {
    pub fn of(rotation: R, shift: Vector<N>) -> Self {
        Self { rotation, translation: shift.into() }
    }

    pub fn transform_vector(&self, vector: &Vector<N>) -> Vector<N> {
        self.rotation * *vector
    }

    pub fn transform_point(&self, point: &Point<N>) -> Point<N> {
        (self.transform_vector(&point.coords) + self.translation.vector).into()
    }
}

assigning_operator!([] Mul::mul, MulAssign::mul_assign(a: Phase, b: Phase) { Unit(a.0 * b.0) });
operator!([] Mul::mul(a: Phase, b: Point<2>) -> Point<2> { (a * b.coords).into() });
operator!([] Mul::mul(a: Phase, b: Vector<2>) -> Vector<2> { a.to_rotation_matrix() * b });

assigning_operator!([const N: usize] Mul::mul, MulAssign::mul_assign(a: Translation<N>, b: Translation<N>) {
    a.vector.add(b.vector).into()
});
operator!([const N: usize] Mul::mul(a: Translation<N>, b: Point<N>) -> Point<N> { a.transform_point(&b) });
operator!([R: Rotor<N>, const N: usize] Mul::mul(a: Translation<N>, b: Isometry<R, N>) -> Isometry<R, N> {
    Isometry { translation: a * b.translation, ..b }
});

assigning_operator!(
    [R: Rotor<N>, const N: usize] Mul::mul, MulAssign::mul_assign(a: Isometry<R, N>, b: Translation<N>) {
        Isometry::of(a.rotation, a.translation.vector.add(a.transform_vector(&b.vector)))
    }
);
assigning_operator!(
    [R: Rotor<N>, const N: usize] Mul::mul, MulAssign::mul_assign(a: Isometry<R, N>, b: Isometry<R, N>) {
        Isometry { rotation: a.rotation * b.rotation, ..a * b.translation }
    }
);
operator!([R: Rotor<N>, const N: usize] Mul::mul(a: Isometry<R, N>, b: Point<N>) -> Point<N> {
    a.transform_point(&b)
});
operator!([R: Rotor<N>, const N: usize] Mul::mul(a: Isometry<R, N>, b: Vector<N>) -> Vector<N> {
    a.transform_vector(&b)
});
