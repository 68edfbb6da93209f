//! The twin of nalgebra's fixed-size matrices: named entries.

use std::ops::{Deref, DerefMut};

use super::array::Array;
use super::geometry::quaternion::Quaternion;
use super::matrix::Matrix;
use super::real::Real;
use super::wrapper::Wrapper;

/// A small matrix's `data.0`, the array of its columns.
#[repr(transparent)]
pub struct Storage<T, const R: usize, const C: usize> {
    pub data: Wrapper<Array<Array<T, R>, C>>,
}

/// Gives small matrices their named entries, such as `v.x` and `m.m12`, listed column by column.
macro_rules! coordinates {
    ($($Name:ident, $R:literal, $C:literal: $($entry:ident)*;)*) => {$(
        #[repr(C)]
        pub struct $Name<T> {
            $(pub $entry: T,)*
        }

        const _: () = assert!(size_of::<$Name<u8>>() == $R * $C);

        impl<T> Deref for Matrix<T, $R, $C> {
            type Target = $Name<T>;

            fn deref(&self) -> &$Name<T> {
                // SAFETY: both are as many values of `T`, one after another: the matrix is
                // transparent over nested arrays, and the struct is `repr(C)` with one field type.
                unsafe { &*std::ptr::from_ref(self).cast() }
            }
        }

        impl<T> DerefMut for Matrix<T, $R, $C> {
            fn deref_mut(&mut self) -> &mut $Name<T> {
                // SAFETY: as for `deref`, and the result borrows `self` exclusively.
                unsafe { &mut *std::ptr::from_mut(self).cast() }
            }
        }

        impl<T> Deref for $Name<T> {
            type Target = Storage<T, $R, $C>;

            fn deref(&self) -> &Self::Target {
                // SAFETY: as above, since the storage is transparent over nested arrays too.
                unsafe { &*std::ptr::from_ref(self).cast() }
            }
        }

        impl<T> DerefMut for $Name<T> {
            fn deref_mut(&mut self) -> &mut Self::Target {
                // SAFETY: as for `deref`, and the result borrows `self` exclusively.
                unsafe { &mut *std::ptr::from_mut(self).cast() }
            }
        }
    )*};
}

coordinates! {
    X, 1, 1: x;
    Xy, 2, 1: x y;
    Xyz, 3, 1: x y z;
    Xyzw, 4, 1: x y z w;
    Xyzwa, 5, 1: x y z w a;
    Xyzwab, 6, 1: x y z w a b;
    RowXy, 1, 2: x y;
    RowXyz, 1, 3: x y z;
    RowXyzw, 1, 4: x y z w;
    M2x2, 2, 2: m11 m21 m12 m22;
    M2x3, 2, 3: m11 m21 m12 m22 m13 m23;
    M3x2, 3, 2: m11 m21 m31 m12 m22 m32;
    M3x3, 3, 3: m11 m21 m31 m12 m22 m32 m13 m23 m33;
    M4x4, 4, 4: m11 m21 m31 m41 m12 m22 m32 m42 m13 m23 m33 m43 m14 m24 m34 m44;
    M6x6, 6, 6: m11 m21 m31 m41 m51 m61 m12 m22 m32 m42 m52 m62 m13 m23 m33 m43 m53 m63
        m14 m24 m34 m44 m54 m64 m15 m25 m35 m45 m55 m65 m16 m26 m36 m46 m56 m66;
}

#[repr(C)]
pub struct Ijkw {
    pub i: Real,
    pub j: Real,
    pub k: Real,
    pub w: Real,
}

impl Deref for Quaternion {
    type Target = Ijkw;

    fn deref(&self) -> &Ijkw {
        // SAFETY: as for a matrix, which the coordinates are: both are four of `Real`.
        unsafe { &*std::ptr::from_ref(&self.coords).cast() }
    }
}

impl DerefMut for Quaternion {
    fn deref_mut(&mut self) -> &mut Ijkw {
        // SAFETY: as for `deref`, and the result borrows `self` exclusively.
        unsafe { &mut *std::ptr::from_mut(&mut self.coords).cast() }
    }
}
