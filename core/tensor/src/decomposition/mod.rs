//! The twins of nalgebra's decompositions of real square matrices.
//!
//! The order of nalgebra's eigenvalues and the signs of its vectors follow no rule but its arithmetic.
//! So these take the same steps, with their sums in the same order. Every index is known, and a step
//! that nalgebra would not take is skipped by a branch.
//!
//! They are written in the language. Only their twins are used, since a plain function calls nalgebra.

mod cholesky;
mod qr;
mod svd;
mod symmetric_eigen;

use nalgebra::{Cholesky, Const, DimMin, QR, SVD, SymmetricEigen, U2, U3};
use quadrille_language::__private::{Bool, Int, Matrix, Maybe, Outcome, Real, Twin, lift};

type Square<const N: usize> = Matrix<Real, N, N>;

#[diagnostic::on_unimplemented(
    message = "a QFunction decomposes only square matrices of `f64`",
    label = "not such a matrix",
    note = "for least squares, decompose `a.transpose() * a`; `lu` takes a complex matrix too"
)]
pub trait RealSquare<const N: usize> {
    fn square(&self) -> &Square<N>;
}

#[diagnostic::do_not_recommend]
impl<const N: usize> RealSquare<N> for Square<N> {
    fn square(&self) -> &Self {
        self
    }
}

/// Declares methods of every matrix, which compile only for a real square one of size `$N`.
macro_rules! methods {
    ($N:ident, $a:ident; $(fn $name:ident($($argument:ident: $Type:ty),*) -> $Output:ty $body:block)*) => {
        pub trait Decompose {$(
            fn $name<const $N: usize>(&self, $($argument: $Type),*) -> $Output
            where
                Self: RealSquare<$N>,
            {
                let $a = self.square();
                $body
            }
        )*}
    };
}

methods! {
    N, a;

    fn cholesky() -> Maybe<Twin<cholesky::Cholesky<N>>> {
        cholesky::cholesky::Twin::call(*a)
    }

    fn qr() -> Twin<qr::Qr<N>> {
        qr::qr::Twin::call(*a)
    }

    fn symmetric_eigen() -> Twin<symmetric_eigen::SymmetricEigen<N>> {
        symmetric_eigen::symmetric_eigen::Twin::call(*a)
    }

    fn symmetric_eigenvalues() -> Matrix<Real, N, 1> {
        a.symmetric_eigen().eigenvalues
    }

    fn svd(has_u: Bool, has_v: Bool) -> Twin<svd::Svd<N>> {
        svd::svd::Twin::call(*a, has_u, has_v)
    }

    fn svd_unordered(has_u: Bool, has_v: Bool) -> Twin<svd::Svd<N>> {
        a.svd(has_u, has_v)
    }

    fn singular_values() -> Matrix<Real, N, 1> {
        a.svd(lift(&false), lift(&false)).singular_values
    }

    fn rank(threshold: Real) -> Int<usize> {
        a.svd(lift(&false), lift(&false)).rank(threshold)
    }

    fn pseudo_inverse(threshold: Real) -> Outcome<Square<N>, Twin<&'static str>> {
        a.svd(lift(&true), lift(&true)).pseudo_inverse(threshold)
    }

    fn polar() -> (Square<N>, Square<N>) {
        svd::left_polar::Twin::call(*a)
    }
}

impl<T, const R: usize, const C: usize> Decompose for Matrix<T, R, C> {}

/// `new`, of the decompositions that take nothing but the matrix.
pub trait NewDecomposition<const N: usize> {
    type Twin;

    fn traced_new(matrix: Square<N>) -> Self::Twin;
}

impl<const N: usize> NewDecomposition<N> for Cholesky<f64, Const<N>> {
    type Twin = Maybe<Twin<cholesky::Cholesky<N>>>;

    fn traced_new(matrix: Square<N>) -> Self::Twin {
        matrix.cholesky()
    }
}

impl<const N: usize> NewDecomposition<N> for QR<f64, Const<N>, Const<N>>
where
    Const<N>: DimMin<Const<N>, Output = Const<N>>,
{
    type Twin = Twin<qr::Qr<N>>;

    fn traced_new(matrix: Square<N>) -> Self::Twin {
        matrix.qr()
    }
}

impl<const N: usize> NewDecomposition<N> for SymmetricEigen<f64, Const<N>> {
    type Twin = Twin<symmetric_eigen::SymmetricEigen<N>>;

    fn traced_new(matrix: Square<N>) -> Self::Twin {
        matrix.symmetric_eigen()
    }
}

pub trait NewSvd<const N: usize> {
    fn traced_new(matrix: Square<N>, has_u: Bool, has_v: Bool) -> Twin<svd::Svd<N>> {
        matrix.svd(has_u, has_v)
    }
}

impl NewSvd<2> for SVD<f64, U2, U2> {}
impl NewSvd<3> for SVD<f64, U3, U3> {}
