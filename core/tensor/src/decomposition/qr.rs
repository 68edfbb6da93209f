//! Householder's reflections, and the QR decomposition. The diagonal of `R` is not negative.

use nalgebra::{SMatrix, SVector};
use quadrille_language::qfunction;

/// A reflection of the rows from `first` on, which takes a vector to a multiple of axis `first`.
#[qfunction]
#[derive(Clone, Copy)]
pub struct Reflection<const N: usize> {
    first: usize,
    /// The unit normal of the mirror, unless the vector is zero.
    pub(super) normal: SVector<f64, N>,
    /// That multiple.
    pub(super) image: f64,
    pub(super) is_needed: bool,
}

/// The inner product of the entries from `first` on.
#[qfunction]
pub(super) fn dot_from<const N: usize>(
    first: usize,
    a: &SVector<f64, N>,
    b: &SVector<f64, N>,
) -> f64 {
    (first..N).fold(0.0, |sum, i| sum + a[i] * b[i])
}

/// 1 or −1, and 1 for either zero.
#[qfunction]
pub(super) fn sign(x: f64) -> f64 {
    if x >= 0.0 { 1.0 } else { -1.0 }
}

#[qfunction]
impl<const N: usize> Reflection<N> {
    pub(super) fn clearing(vector: SVector<f64, N>, first: usize) -> Self {
        let square = dot_from(first, &vector, &vector);
        // With the sign of the leading entry, adding the length cancels nothing.
        let length = sign(vector[first]) * square.sqrt();
        let normal_square = (square + vector[first] * length) * 2.0;
        let mut normal = vector;
        normal[first] += length;
        let is_needed = normal_square != 0.0;
        if is_needed {
            normal /= normal_square.sqrt();
            normal /= dot_from(first, &normal, &normal).sqrt();
        }
        Self { first, normal, image: if is_needed { -length } else { length }, is_needed }
    }

    /// Reflects the columns from `first_column` on, with the sign that makes the image positive.
    pub(super) fn apply<const K: usize>(&self, a: &mut SMatrix<f64, N, K>, first_column: usize) {
        let sign = self.image.signum();
        for j in first_column..K {
            let factor =
                dot_from(self.first, &self.normal, &a.column(j).into_owned()) * (sign * -2.0);
            for i in self.first..N {
                a[(i, j)] = factor * self.normal[i] + sign * a[(i, j)];
            }
        }
    }
}

#[qfunction]
#[derive(Clone, Copy)]
pub struct Qr<const N: usize> {
    reflections: [Reflection<N>; N],
    upper: SMatrix<f64, N, N>,
}

#[qfunction]
pub fn qr<const N: usize>(mut a: SMatrix<f64, N, N>) -> Qr<N> {
    let reflections = std::array::from_fn(|i| {
        let reflection = Reflection::<N>::clearing(a.column(i).into_owned(), i);
        if reflection.is_needed {
            reflection.apply(&mut a, i + 1);
        }
        a[(i, i)] = reflection.image.abs();
        reflection
    });
    Qr { reflections, upper: a.upper_triangle() }
}

#[qfunction]
impl<const N: usize> Qr<N> {
    pub fn q(&self) -> SMatrix<f64, N, N> {
        let mut q = SMatrix::<f64, N, N>::identity();
        for i in (0..N).rev() {
            self.reflections[i].apply(&mut q, i);
        }
        q
    }

    pub fn r(&self) -> SMatrix<f64, N, N> {
        self.upper
    }

    pub fn unpack_r(self) -> SMatrix<f64, N, N> {
        self.upper
    }

    pub fn unpack(self) -> (SMatrix<f64, N, N>, SMatrix<f64, N, N>) {
        (self.q(), self.upper)
    }

    pub fn q_tr_mul<const K: usize>(&self, b: &mut SMatrix<f64, N, K>) {
        for reflection in &self.reflections {
            reflection.apply(b, 0);
        }
    }

    pub fn solve<const K: usize>(&self, b: &SMatrix<f64, N, K>) -> Option<SMatrix<f64, N, K>> {
        let mut turned = *b;
        self.q_tr_mul(&mut turned);
        self.upper.solve_upper_triangular(&turned)
    }

    pub fn try_inverse(&self) -> Option<SMatrix<f64, N, N>> {
        self.solve(&SMatrix::<f64, N, N>::identity())
    }

    pub fn is_invertible(&self) -> bool {
        (0..N).all(|i| self.upper[(i, i)] != 0.0)
    }
}
