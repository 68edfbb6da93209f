//! The eigen-decomposition of a small symmetric matrix, by Jacobi's method.
//!
//! The closed form for 3 × 3 loses half its digits near repeated eigenvalues, which is where
//! elastic materials live: `F = I` has three.

use nalgebra::{SMatrix, SVector};
use quadrille_language::qfunction;

use super::Sym;

/// Convergence is quadratic, so a 3 × 3 matrix needs about four sweeps.
const MOST_SWEEPS: usize = 30;

/// `A = V diag(λ) Vᵀ`, from [`Sym::eigen`].
///
/// Its derivative is that of the mathematical decomposition. Within a repeated eigenvalue the
/// vectors have none, so a derivative that reads them is taken with the values a little
/// apart, and has about seven digits there.
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Eigen<const D: usize> {
    /// The eigenvalues, in ascending order.
    pub values: SVector<f64, D>,
    /// An orthonormal eigenvector for each, as a column.
    pub vectors: SMatrix<f64, D, D>,
}

#[qfunction]
impl<const D: usize> Eigen<D> {
    /// `V diag(values) Vᵀ`: the matrix with these eigenvectors and other eigenvalues.
    pub fn compose(&self, values: &SVector<f64, D>) -> Sym<D> {
        let v = self.vectors;
        Sym::from_fn(|i, j| (0..D).map(|k| v[(i, k)] * values[k] * v[(j, k)]).sum())
    }
}

/// The derivative pass knows this function by its name.
#[qfunction(derivative = perturb)]
pub(super) fn decompose_symmetric_tensor<const D: usize>(mut a: Sym<D>) -> Eigen<D> {
    let mut vectors = SMatrix::<f64, D, D>::identity();
    for _ in 0..MOST_SWEEPS {
        for p in 0..D {
            for q in p + 1..D {
                rotate(&mut a, &mut vectors, p, q);
            }
        }
        let mut is_diagonal = true;
        for p in 0..D {
            for q in p + 1..D {
                is_diagonal &= is_negligible(&a, p, q);
            }
        }
        if is_diagonal {
            break;
        }
    }
    let mut values = SVector::<f64, D>::from_fn(|i, _| a[(i, i)]);
    for p in 0..D {
        for q in p + 1..D {
            if values[q] < values[p] {
                values.swap_rows(p, q);
                vectors.swap_columns(p, q);
            }
        }
    }
    Eigen { values, vectors }
}

/// Whether dropping entry `(p, q)` moves no eigenvalue by more than a fraction of its last bit.
#[qfunction]
fn is_negligible<const D: usize>(a: &Sym<D>, p: usize, q: usize) -> bool {
    a[(p, q)].abs() <= 0.125 * f64::EPSILON * (a[(p, p)].abs() + a[(q, q)].abs())
}

/// Zeroes entry `(p, q)` by the smaller of the two rotations that do so.
#[qfunction]
fn rotate<const D: usize>(a: &mut Sym<D>, vectors: &mut SMatrix<f64, D, D>, p: usize, q: usize) {
    let cotangent = (a[(q, q)] - a[(p, p)]) / (2.0 * a[(p, q)]);
    let root =
        1.0_f64.copysign(cotangent) / (cotangent.abs() + (1.0 + cotangent * cotangent).sqrt());
    let tangent = if a[(p, q)] == 0.0 { 0.0 } else { root };
    let cosine = 1.0 / (1.0 + tangent * tangent).sqrt();
    let sine = tangent * cosine;
    let turn = |x: f64, y: f64| (cosine * x - sine * y, sine * x + cosine * y);
    let shift = tangent * a[(p, q)];
    a[(p, p)] -= shift;
    a[(q, q)] += shift;
    a[(p, q)] = 0.0;
    for k in 0..D {
        if k != p && k != q {
            (a[(k, p)], a[(k, q)]) = turn(a[(k, p)], a[(k, q)]);
        }
        (vectors[(k, p)], vectors[(k, q)]) = turn(vectors[(k, p)], vectors[(k, q)]);
    }
}

/// First-order perturbation: with `B = Vᵀ dA V`, `dλᵢ = Bᵢᵢ` and `dvⱼ = Σᵢ Bᵢⱼ vᵢ / (λⱼ − λᵢ)`.
#[qfunction]
pub(crate) fn perturb<const D: usize>(_a: Sym<D>, eigen: Eigen<D>, change: Sym<D>) -> Eigen<D> {
    let Eigen { values, vectors } = eigen;
    let b = change.transform(&vectors.transpose());
    let turned = |row: usize, j: usize| -> f64 {
        let term = |i: usize| {
            let gap = values[j] - values[i];
            let resolution = 8.0 * f64::EPSILON * values[i].abs().max(values[j].abs());
            let weight = if gap.abs() > resolution { 1.0 / gap } else { 0.0 };
            vectors[(row, i)] * (weight * b[(i, j)])
        };
        (0..j).map(term).sum::<f64>() + (j + 1..D).map(term).sum::<f64>()
    };
    Eigen { values: SVector::from_fn(|i, _| b[(i, i)]), vectors: SMatrix::from_fn(turned) }
}
