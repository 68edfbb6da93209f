//! The twins of the functions that make and invert isometries.

use nalgebra::Isometry as Plain;
use quadrille_language::__private::prelude::*;
use quadrille_language::__private::{
    Array, Isometry, Matrix, Point, Real, Rotor, Total, Traceable, Translation, Twin,
};

type Vector<const N: usize> = Matrix<Real, N, 1>;

pub trait IsometryMethods<R: Rotor<N>, const N: usize>: Sized {
    fn inverse(&self) -> Self;
    fn inv_mul(&self, other: &Self) -> Self;
    fn inverse_transform_vector(&self, vector: &Vector<N>) -> Vector<N>;
    fn inverse_transform_point(&self, point: &Point<N>) -> Point<N>;
}

impl<R: Rotor<N>, const N: usize> IsometryMethods<R, N> for Isometry<R, N> {
    fn inverse(&self) -> Self {
        let back = self.rotation.reversed();
        Self::of(back, back * -self.translation.vector)
    }

    fn inv_mul(&self, other: &Self) -> Self {
        let back = self.rotation.reversed();
        Self::of(back * other.rotation, back * (other.translation.vector - self.translation.vector))
    }

    fn inverse_transform_vector(&self, vector: &Vector<N>) -> Vector<N> {
        self.rotation.reversed() * *vector
    }

    fn inverse_transform_point(&self, point: &Point<N>) -> Point<N> {
        self.inverse_transform_vector(&(point.coords - self.translation.vector)).into()
    }
}

pub trait IsometryFunctions<R: Rotor<N>, const N: usize> {
    fn traced_identity() -> Isometry<R, N> {
        Isometry::of(R::at_rest(), Vector::empty_sum())
    }

    fn traced_from_parts(translation: Translation<N>, rotation: R) -> Isometry<R, N> {
        Isometry { rotation, translation }
    }
}

impl<P, R, const N: usize> IsometryFunctions<R, N> for Plain<f64, P, N>
where
    P: Traceable<Twin = R>,
    R: Rotor<N, Plain = P>,
{
}

macro_rules! constructors {
    ($($Shifts:ident, $Motions:ident for $Alias:ident, $Turn:ident, $N:literal, $Angle:ty: $($axis:ident)*;)*) => {$(
        pub trait $Shifts {
            fn traced_identity() -> Translation<$N> {
                Translation { vector: Vector::empty_sum() }
            }

            fn traced_new($($axis: Real),*) -> Translation<$N> {
                Translation { vector: Array([$($axis),*]).into() }
            }
        }

        impl $Shifts for nalgebra::Translation<f64, $N> {}

        pub trait $Motions {
            fn traced_new(shift: Vector<$N>, angle: $Angle) -> Isometry<Twin<nalgebra::$Turn<f64>>, $N> {
                Isometry::of(nalgebra::$Turn::<f64>::traced_new(angle), shift)
            }

            fn traced_translation($($axis: Real),*) -> Isometry<Twin<nalgebra::$Turn<f64>>, $N> {
                Isometry::of(<Twin<nalgebra::$Turn<f64>>>::at_rest(), Array([$($axis),*]).into())
            }

            fn traced_rotation(angle: $Angle) -> Isometry<Twin<nalgebra::$Turn<f64>>, $N> {
                Self::traced_new(Vector::empty_sum(), angle)
            }
        }

        impl $Motions for nalgebra::$Alias<f64> {}
    )*};
}

constructors! {
    Translation2Functions, Isometry2Functions for Isometry2, UnitComplex, 2, Real: x y;
    Translation3Functions, Isometry3Functions for Isometry3, UnitQuaternion, 3, Vector<3>: x y z;
}

pub trait UnitComplexMethods {
    fn angle(&self) -> Real;
    fn cos_angle(&self) -> Real;
    fn sin_angle(&self) -> Real;
    fn transform_vector(&self, vector: &Vector<2>) -> Vector<2>;
    fn transform_point(&self, point: &Point<2>) -> Point<2>;
}

impl UnitComplexMethods for Twin<nalgebra::UnitComplex<f64>> {
    fn angle(&self) -> Real {
        self.im.atan2(self.re)
    }

    fn cos_angle(&self) -> Real {
        self.re
    }

    fn sin_angle(&self) -> Real {
        self.im
    }

    fn transform_vector(&self, vector: &Vector<2>) -> Vector<2> {
        self * vector
    }

    fn transform_point(&self, point: &Point<2>) -> Point<2> {
        self * point
    }
}
