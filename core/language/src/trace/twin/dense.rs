//! Determinants, inverses and solutions for square matrices of any size.
//!
//! Up to 3 × 3 these use cofactors, in nalgebra's order, and beyond that elimination with row pivoting.

use nalgebra::SMatrix;
use quadrille_macros::qfunction;

/// `det A`. Unlike nalgebra's method, it needs no bounds where `N` is generic.
#[qfunction]
pub fn determinant<const N: usize>(a: &SMatrix<f64, N, N>) -> f64 {
    match N {
        1 => a[(0, 0)],
        2 => a[(0, 0)] * a[(1, 1)] - a[(1, 0)] * a[(0, 1)],
        3 => a[(0, 0)] * minor(a, 0, 0) - a[(0, 1)] * minor(a, 0, 1) + a[(0, 2)] * minor(a, 0, 2),
        _ => {
            let mut upper = *a;
            let mut product = eliminate(&mut upper, &mut SMatrix::<f64, N, 0>::zeros());
            for i in 0..N {
                product *= upper[(i, i)];
            }
            product
        }
    }
}

/// `A⁻¹`. It cannot fail: the inverse of a singular matrix holds infinities or NaN.
#[qfunction]
pub fn inverse<const N: usize>(a: &SMatrix<f64, N, N>) -> SMatrix<f64, N, N> {
    if N > 3 {
        return solve(a, &SMatrix::<f64, N, N>::identity());
    }
    SMatrix::from_fn(|i, j| cofactor(a, j, i)) / determinant(a)
}

/// The twin of nalgebra's `try_inverse`.
#[qfunction]
#[allow(dead_code, reason = "only its twin is called")]
pub(crate) fn try_inverse<const N: usize>(a: &SMatrix<f64, N, N>) -> Option<SMatrix<f64, N, N>> {
    (determinant(a) != 0.0).then_some(inverse(a))
}

/// The `X` for which `A X = B`, by elimination with row pivoting. `B` is a vector or a matrix.
/// It cannot fail: for a singular `A` the result holds infinities or NaN.
///
/// ```
/// # mod quadrille { pub use quadrille_language::{__private::dense as tensor, nalgebra}; }
/// use quadrille::nalgebra::{Matrix2, Vector2};
///
/// let x = quadrille::tensor::solve(&Matrix2::new(0.0, 2.0, 4.0, 1.0), &Vector2::new(6.0, 7.0));
/// assert_eq!(x, Vector2::new(1.0, 3.0));
/// ```
#[qfunction]
pub fn solve<const N: usize, const K: usize>(
    a: &SMatrix<f64, N, N>,
    b: &SMatrix<f64, N, K>,
) -> SMatrix<f64, N, K> {
    let mut upper = *a;
    let mut x = *b;
    eliminate(&mut upper, &mut x);
    for i in (0..N).rev() {
        for k in 0..K {
            for j in i + 1..N {
                x[(i, k)] -= upper[(i, j)] * x[(j, k)];
            }
            x[(i, k)] /= upper[(i, i)];
        }
    }
    x
}

/// The determinant of a 3 × 3 matrix without one row and one column.
#[qfunction]
fn minor<const N: usize>(a: &SMatrix<f64, N, N>, row: usize, column: usize) -> f64 {
    let others = |skipped: usize| (usize::from(skipped == 0), 2 - usize::from(skipped == 2));
    let (top, bottom) = others(row);
    let (left, right) = others(column);
    a[(top, left)] * a[(bottom, right)] - a[(bottom, left)] * a[(top, right)]
}

/// A signed minor of a matrix of up to 3 × 3.
#[qfunction]
fn cofactor<const N: usize>(a: &SMatrix<f64, N, N>, row: usize, column: usize) -> f64 {
    let minor = match N {
        1 => 1.0,
        2 => a[(1 - row, 1 - column)],
        _ => self::minor(a, row, column),
    };
    if (row + column).is_multiple_of(2) { minor } else { -minor }
}

/// Makes `a` upper triangular, doing the same to the rows of `b`, and gives the sign of the
/// permutation. What lies below the diagonal afterwards means nothing.
#[qfunction]
fn eliminate<const N: usize, const K: usize>(
    a: &mut SMatrix<f64, N, N>,
    b: &mut SMatrix<f64, N, K>,
) -> f64 {
    let mut sign = 1.0;
    for pivot in 0..N {
        // Swapping as it goes keeps every index known, so that the matrix stays in registers.
        for row in pivot + 1..N {
            if a[(row, pivot)].abs() > a[(pivot, pivot)].abs() {
                a.swap_rows(pivot, row);
                b.swap_rows(pivot, row);
                sign = -sign;
            }
        }
        // A column of zeros is left as it is, so that the determinant is 0 rather than NaN.
        let divisor = if a[(pivot, pivot)] == 0.0 { 1.0 } else { a[(pivot, pivot)] };
        for row in pivot + 1..N {
            let factor = a[(row, pivot)] / divisor;
            for column in pivot + 1..N {
                a[(row, column)] -= factor * a[(pivot, column)];
            }
            for column in 0..K {
                b[(row, column)] -= factor * b[(pivot, column)];
            }
        }
    }
    sign
}
