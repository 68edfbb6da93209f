//! Symmetric matrices.

pub(crate) mod eigen;
mod spectral;
mod triangle;

use std::array;
use std::ops::{
    Add, AddAssign, Div, DivAssign, Index, IndexMut, Mul, MulAssign, Neg, Sub, SubAssign,
};

use nalgebra::{SMatrix, SVector};
use quadrille_language::__private::{Total, dense};
use quadrille_language::qfunction;

use eigen::{Eigen, decompose_symmetric_tensor};
use spectral::{Function, apply};
use triangle::Triangle;

/// A symmetric `D` × `D` matrix. Only its distinct entries are computed and stored.
///
/// In a field they are in Voigt's order, unscaled: `00 11 01` in 2D, and `00 11 22 12 02 01` in 3D.
///
/// ```
/// # mod quadrille { pub use quadrille_language::*; pub mod tensor { pub use quadrille_tensor::*; } }
/// use quadrille::nalgebra::Matrix2;
/// use quadrille::tensor::Sym;
///
/// let strain = Sym::from_matrix(&Matrix2::new(1.0, 4.0, 0.0, 3.0));
/// let stress = 2.0 * strain + strain.trace() * Sym::identity();
/// assert_eq!(stress.to_matrix(), Matrix2::new(6.0, 4.0, 4.0, 10.0));
/// ```
#[qfunction]
#[derive(Clone, Copy, PartialEq)]
pub struct Sym<const D: usize>(Triangle<[[f64; D]; D]>);

#[qfunction]
impl<const D: usize> Sym<D> {
    /// The matrix of `entry(i, j)`, which is called for `i <= j` only.
    pub fn from_fn(mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        Self(Triangle(array::from_fn(|i| {
            array::from_fn(|j| if i <= j { entry(i, j) } else { 0.0 })
        })))
    }

    /// The zero matrix.
    pub fn zeros() -> Self {
        Self::from_fn(|_, _| 0.0)
    }

    /// The identity matrix.
    pub fn identity() -> Self {
        Self::from_fn(|i, j| f64::from(i == j))
    }

    /// The matrix with this diagonal, and zeros elsewhere.
    pub fn from_diagonal(diagonal: &SVector<f64, D>) -> Self {
        Self::from_fn(|i, j| if i == j { diagonal[i] } else { 0.0 })
    }

    /// The symmetric part, `(A + Aᵀ) / 2`.
    pub fn from_matrix(a: &SMatrix<f64, D, D>) -> Self {
        Self::from_fn(|i, j| if i == j { a[(i, i)] } else { 0.5 * (a[(i, j)] + a[(j, i)]) })
    }

    /// `v vᵀ`.
    pub fn outer(v: &SVector<f64, D>) -> Self {
        Self::from_fn(|i, j| v[i] * v[j])
    }

    /// `Aᵀ A`, such as the right Cauchy-Green tensor of a deformation gradient.
    pub fn gram<const R: usize>(a: &SMatrix<f64, R, D>) -> Self {
        Self::from_fn(|i, j| (0..R).map(|k| a[(k, i)] * a[(k, j)]).sum())
    }

    /// The same matrix with all its entries.
    pub fn to_matrix(&self) -> SMatrix<f64, D, D> {
        SMatrix::from_fn(|i, j| self[(i, j)])
    }

    /// The matrix of `function` of each entry.
    #[must_use]
    pub fn map(&self, mut function: impl FnMut(f64) -> f64) -> Self {
        Self::from_fn(|i, j| function(self[(i, j)]))
    }

    /// The sum of the diagonal.
    pub fn trace(&self) -> f64 {
        (0..D).map(|i| self[(i, i)]).sum()
    }

    /// `A − (tr A / D) I`.
    #[must_use]
    pub fn deviator(&self) -> Self {
        let mean = self.trace() / D as f64;
        Self::from_fn(|i, j| if i == j { self[(i, i)] - mean } else { self[(i, j)] })
    }

    /// The double contraction `A : B = Σᵢⱼ AᵢⱼBᵢⱼ`.
    pub fn dot(&self, other: &Self) -> f64 {
        let row = |i: usize| (i + 1..D).map(|j| self[(i, j)] * other[(i, j)]).sum::<f64>();
        let diagonal: f64 = (0..D).map(|i| self[(i, i)] * other[(i, i)]).sum();
        diagonal + 2.0 * (0..D).map(row).sum::<f64>()
    }

    /// `A : A`.
    pub fn norm_squared(&self) -> f64 {
        self.dot(self)
    }

    /// The Frobenius norm, `√(A : A)`.
    pub fn norm(&self) -> f64 {
        self.norm_squared().sqrt()
    }

    /// `det A`.
    pub fn determinant(&self) -> f64 {
        dense::determinant(&self.to_matrix())
    }

    /// `A⁻¹`. That of a singular matrix holds infinities or NaN.
    #[must_use]
    pub fn inverse(&self) -> Self {
        let inverse = dense::inverse(&self.to_matrix());
        Self::from_fn(|i, j| inverse[(i, j)])
    }

    /// `B A Bᵀ`, such as a push-forward or a change of basis.
    pub fn transform<const R: usize>(&self, b: &SMatrix<f64, R, D>) -> Sym<R> {
        let left = b * self.to_matrix();
        Sym::from_fn(|i, j| (0..D).map(|k| left[(i, k)] * b[(j, k)]).sum())
    }

    /// The eigenvalues, in ascending order, and orthonormal eigenvectors.
    pub fn eigen(&self) -> Eigen<D> {
        decompose_symmetric_tensor(*self)
    }

    /// The logarithm of a positive definite matrix, so that `Sym::gram(&f).ln() / 2.0` is Hencky's strain.
    ///
    /// Its first and second derivatives are exact, at repeated eigenvalues too. If an eigenvalue is
    /// not positive, the result holds infinities or NaN.
    #[must_use]
    pub fn ln(&self) -> Self {
        apply(Function::Ln, *self, self.eigen())
    }

    /// The positive semi-definite square root, with derivatives as those of [`Sym::ln`].
    ///
    /// An eigenvalue that is negative by more than rounding gives NaN. Within a null space the slope is
    /// taken as 0, as that of `f64::sqrt` is at 0.
    #[must_use]
    pub fn sqrt(&self) -> Self {
        apply(Function::Sqrt, *self, self.eigen())
    }

    /// The matrix exponential, with derivatives as those of [`Sym::ln`].
    #[must_use]
    pub fn exp(&self) -> Self {
        apply(Function::Exp, *self, self.eigen())
    }
}

impl<const D: usize> std::iter::Sum for Sym<D> {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::zeros(), Add::add)
    }
}

impl<const D: usize> Total for __TwinOfSym<D> {
    fn empty_sum() -> Self {
        Sym::traced_zeros()
    }

    fn empty_product() -> Self {
        Sym::traced_identity()
    }
}

impl<const D: usize> Default for Sym<D> {
    fn default() -> Self {
        Self::zeros()
    }
}

impl<const D: usize> std::fmt::Debug for Sym<D> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Sym").field(&self.to_matrix()).finish()
    }
}

#[qfunction]
impl<const D: usize> Index<(usize, usize)> for Sym<D> {
    type Output = f64;

    fn index(&self, (i, j): (usize, usize)) -> &f64 {
        &self.0.0[i.min(j)][i.max(j)]
    }
}

/// Entries `(i, j)` and `(j, i)` are the same place.
#[qfunction]
impl<const D: usize> IndexMut<(usize, usize)> for Sym<D> {
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut f64 {
        &mut self.0.0[i.min(j)][i.max(j)]
    }
}

/// Implements an operator that acts entry by entry, and its assigning form.
macro_rules! entrywise {
    ($($Trait:ident::$method:ident, $Assign:ident::$assign:ident, $Other:tt, |$a:ident, $b:ident, $i:ident, $j:ident| $entry:expr;)*) => {$(
        #[qfunction]
        impl<const D: usize> $Trait<$Other> for Sym<D> {
            type Output = Self;

            fn $method(self, $b: $Other) -> Self {
                let $a = self;
                Self::from_fn(|$i, $j| $entry)
            }
        }

        #[qfunction]
        impl<const D: usize> $Assign<$Other> for Sym<D> {
            fn $assign(&mut self, $b: $Other) {
                let $a = *self;
                *self = Self::from_fn(|$i, $j| $entry);
            }
        }
    )*};
}

entrywise! {
    Add::add, AddAssign::add_assign, Self, |a, b, i, j| a[(i, j)] + b[(i, j)];
    Sub::sub, SubAssign::sub_assign, Self, |a, b, i, j| a[(i, j)] - b[(i, j)];
    Mul::mul, MulAssign::mul_assign, f64, |a, factor, i, j| a[(i, j)] * factor;
    Div::div, DivAssign::div_assign, f64, |a, divisor, i, j| a[(i, j)] / divisor;
}

#[qfunction]
impl<const D: usize> Neg for Sym<D> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(|entry| -entry)
    }
}

#[qfunction]
impl<const D: usize> Mul<Sym<D>> for f64 {
    type Output = Sym<D>;

    fn mul(self, a: Sym<D>) -> Sym<D> {
        a * self
    }
}

#[qfunction]
impl<const D: usize> Mul for Sym<D> {
    type Output = SMatrix<f64, D, D>;

    fn mul(self, other: Self) -> Self::Output {
        self.to_matrix() * other.to_matrix()
    }
}

#[qfunction]
impl<const D: usize, const C: usize> Mul<SMatrix<f64, D, C>> for Sym<D> {
    type Output = SMatrix<f64, D, C>;

    fn mul(self, other: SMatrix<f64, D, C>) -> Self::Output {
        self.to_matrix() * other
    }
}

#[qfunction]
impl<const D: usize, const R: usize> Mul<Sym<D>> for SMatrix<f64, R, D> {
    type Output = Self;

    fn mul(self, other: Sym<D>) -> Self {
        self * other.to_matrix()
    }
}
