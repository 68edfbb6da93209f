//! The singular value decomposition `A = U Σ Vᵀ` of a 2 × 2 or a 3 × 3 matrix.
//!
//! Its derivatives pass through the polar factors `R = U Vᵀ` and `V Σ Vᵀ`, which are smooth where singular
//! values meet. `Σ` and `V` then change as the second one's eigen-decomposition does, and `U` as `R V`.

use nalgebra::{SMatrix, SVector};
use quadrille_language::qfunction;

use super::qr::qr;
use super::symmetric_eigen::{decompose_symmetric_tensor, diagonalize};
use crate::stretch::{Polar, change, is_determined};
use crate::symmetric::Sym;
use crate::symmetric::eigen::Eigen;

#[qfunction]
#[derive(Clone, Copy)]
pub struct Svd<const N: usize> {
    pub u: Option<SMatrix<f64, N, N>>,
    pub v_t: Option<SMatrix<f64, N, N>>,
    pub singular_values: SVector<f64, N>,
}

#[qfunction]
impl<const N: usize> Svd<N> {
    pub fn rank(&self, threshold: f64) -> usize {
        assert!(threshold >= 0.0, "SVD rank: the epsilon must be non-negative.");
        self.singular_values.iter().filter(|&&value| value > threshold).count()
    }

    pub fn recompose(self) -> Result<SMatrix<f64, N, N>, &'static str> {
        let (u, v_t) = self
            .u
            .zip(self.v_t)
            .ok_or("this needs both sets of singular vectors; call `svd(true, true)`")?;
        Ok(scaled_columns(u, self.singular_values) * v_t)
    }

    pub fn pseudo_inverse(self, threshold: f64) -> Result<SMatrix<f64, N, N>, &'static str> {
        if threshold < 0.0 {
            return Err("the threshold for singular values must not be negative");
        }
        let singular_values =
            self.singular_values.map(|x| if x > threshold { 1.0 / x } else { 0.0 });
        Ok(Self { singular_values, ..self }.recompose()?.transpose())
    }

    pub fn solve<const K: usize>(
        &self,
        b: &SMatrix<f64, N, K>,
        threshold: f64,
    ) -> Result<SMatrix<f64, N, K>, &'static str> {
        Ok(self.pseudo_inverse(threshold)? * b)
    }

    pub fn to_polar(self) -> Option<(SMatrix<f64, N, N>, SMatrix<f64, N, N>)> {
        let u = self.u?;
        Some((scaled_columns(u, self.singular_values) * u.transpose(), u * self.v_t?))
    }
}

#[qfunction]
fn scaled_columns<const N: usize>(
    a: SMatrix<f64, N, N>,
    factors: SVector<f64, N>,
) -> SMatrix<f64, N, N> {
    SMatrix::from_fn(|i, j| a[(i, j)] * factors[j])
}

#[qfunction]
#[derive(Clone, Copy)]
struct Factors<const N: usize> {
    u: SMatrix<f64, N, N>,
    values: SVector<f64, N>,
    v: SMatrix<f64, N, N>,
}

#[qfunction]
pub fn svd<const N: usize>(a: SMatrix<f64, N, N>, has_u: bool, has_v: bool) -> Svd<N> {
    let factors = factorize(a);
    let polar = polar_factors(a, factors, has_u);
    let ascending = reversed(Eigen { values: factors.values, vectors: factors.v });
    let Eigen { values, vectors: v } =
        reversed(decompose_symmetric_tensor(polar.stretch, ascending));
    let u = changing_as(factors.u, polar.rotation * v);
    Svd { u: has_u.then_some(u), v_t: has_v.then_some(v.transpose()), singular_values: values }
}

/// nalgebra's `polar`: the left stretch, and the rotation.
#[qfunction]
pub fn left_polar<const N: usize>(
    a: SMatrix<f64, N, N>,
) -> (SMatrix<f64, N, N>, SMatrix<f64, N, N>) {
    let factors = factorize(a);
    let polar = polar_factors(a, factors, true);
    let stretch = scaled_columns(factors.u, factors.values) * factors.u.transpose();
    (changing_as(stretch, polar.left_stretch().to_matrix()), polar.rotation)
}

#[qfunction]
fn reversed<const N: usize>(eigen: Eigen<N>) -> Eigen<N> {
    Eigen {
        values: SVector::from_fn(|i, _| eigen.values[N - 1 - i]),
        vectors: SMatrix::from_fn(|i, j| eigen.vectors[(i, N - 1 - j)]),
    }
}

/// `value`, with the derivatives of `model`.
#[qfunction(derivative = as_the_model)]
fn changing_as<const N: usize>(
    value: SMatrix<f64, N, N>,
    _model: SMatrix<f64, N, N>,
) -> SMatrix<f64, N, N> {
    value
}

#[qfunction]
fn as_the_model<const N: usize>(
    _value: SMatrix<f64, N, N>,
    _model: SMatrix<f64, N, N>,
    _result: SMatrix<f64, N, N>,
    _dvalue: SMatrix<f64, N, N>,
    dmodel: SMatrix<f64, N, N>,
) -> SMatrix<f64, N, N> {
    dmodel
}

/// The polar factors of `a`, from its decomposition. `needs_rotation` says whether that factor is read.
#[qfunction(derivative = turn)]
fn polar_factors<const N: usize>(
    _a: SMatrix<f64, N, N>,
    factors: Factors<N>,
    _needs_rotation: bool,
) -> Polar<N> {
    let stretch = Sym::from_diagonal(&factors.values).transform(&factors.v);
    Polar { rotation: factors.u * factors.v.transpose(), stretch }
}

#[qfunction]
fn turn<const N: usize>(
    _a: SMatrix<f64, N, N>,
    _factors: Factors<N>,
    needs_rotation: bool,
    polar: Polar<N>,
    da: SMatrix<f64, N, N>,
    _dfactors: Factors<N>,
    _dneeds_rotation: bool,
) -> Polar<N> {
    let turns = is_determined(polar.stretch);
    assert!(
        turns || !needs_rotation,
        "the singular vectors of `svd` and the rotation of `polar` have no derivative where two singular \
         values are 0; call `singular_values` if those are all that you need"
    );
    change(polar, da, turns)
}

/// The decomposition, without derivatives.
#[qfunction(derivative = held)]
fn factorize<const N: usize>(a: SMatrix<f64, N, N>) -> Factors<N> {
    const {
        assert!(
            N == 2 || N == 3,
            "a QFunction has the singular values of 2 × 2 and 3 × 3 matrices only; \
             use `symmetric_eigen` of `a.transpose() * a`"
        );
    };
    if N == 2 { by_angles(a) } else { by_eigenvectors(a) }
}

#[qfunction]
fn held<const N: usize>(
    _a: SMatrix<f64, N, N>,
    _factors: Factors<N>,
    _da: SMatrix<f64, N, N>,
) -> Factors<N> {
    Factors { u: SMatrix::zeros(), values: SVector::zeros(), v: SMatrix::zeros() }
}

/// A 2 × 2 matrix is a scaled rotation plus a scaled reflection. The singular values are the sum and the
/// difference of their sizes, and the vectors lie at the mean and at half the difference of their angles.
#[qfunction]
fn by_angles<const N: usize>(a: SMatrix<f64, N, N>) -> Factors<N> {
    let in_polar_form = |x: f64, y: f64| ((x * x + y * y).sqrt(), y.atan2(x));
    let rotation = in_polar_form((a[(0, 0)] + a[(1, 1)]) * 0.5, (a[(1, 0)] - a[(0, 1)]) * 0.5);
    let reflection = in_polar_form((a[(0, 0)] - a[(1, 1)]) * 0.5, (a[(1, 0)] + a[(0, 1)]) * 0.5);
    let orientation = if rotation.0 < reflection.0 { -1.0 } else { 1.0 };
    let values = [rotation.0 + reflection.0, (rotation.0 - reflection.0) * orientation];
    let (left_sine, left_cosine) = ((rotation.1 + reflection.1) * 0.5).sin_cos();
    let (right_sine, right_cosine) = ((rotation.1 - reflection.1) * 0.5).sin_cos();
    Factors {
        u: SMatrix::from_column_slice(&[left_cosine, left_sine, -left_sine, left_cosine]),
        values: SVector::from_column_slice(&values),
        v: SMatrix::from_column_slice(&[
            right_cosine,
            -right_sine,
            right_sine * orientation,
            right_cosine * orientation,
        ]),
    }
}

/// `V` holds the eigenvectors of `Aᵀ A`, and `A V = U Σ` is then a QR decomposition (McAdams and others).
#[qfunction]
fn by_eigenvectors<const N: usize>(a: SMatrix<f64, N, N>) -> Factors<N> {
    let mut v = diagonalize(a.tr_mul(&a), 5.0 * f64::EPSILON).eigenvectors;
    let mut images = a * v;
    let mut squares = SVector::<f64, N>::from_fn(|j, _| images.column(j).norm_squared());
    for p in 0..N {
        for q in p + 1..N {
            if squares[p] < squares[q] {
                squares.swap_rows(p, q);
                // A quarter turn, which keeps the orientation.
                v.swap_columns(p, q);
                v.column_mut(q).neg_mut();
                images.swap_columns(p, q);
                images.column_mut(q).neg_mut();
            }
        }
    }
    let (u, upper) = qr(images).unpack();
    Factors { u, values: upper.diagonal(), v }
}
