//! The polar decomposition.

use nalgebra::{Matrix3, SMatrix, Vector3};
use quadrille_language::__private::dense;
use quadrille_language::qfunction;

use super::symmetric::Sym;

/// With scaling, Newton's method takes fewer than ten steps for any matrix that has an inverse.
const MOST_STEPS: usize = 30;

/// `F = R U`, from [`polar()`].
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Polar<const D: usize> {
    /// `R`, the orthogonal matrix nearest to `F`. It is a reflection if `det F < 0`.
    pub rotation: SMatrix<f64, D, D>,
    /// The right stretch `U = √(Fᵀ F)`.
    pub stretch: Sym<D>,
}

#[qfunction]
impl<const D: usize> Polar<D> {
    /// The left stretch `V = R U Rᵀ`, for which `F = V R`.
    pub fn left_stretch(&self) -> Sym<D> {
        self.stretch.transform(&self.rotation)
    }
}

/// The polar decomposition `F = R U`, in up to three dimensions.
///
/// It never forms `Fᵀ F`, so a small stretch beside a large one keeps its digits. Its derivatives of
/// every order are exact, at equal stretches too.
///
/// ```
/// # mod quadrille { pub use quadrille_language::*; pub mod tensor { pub use quadrille_tensor::*; } }
/// use quadrille::nalgebra::Matrix2;
///
/// let polar = quadrille::tensor::polar(&Matrix2::new(0.0, -3.0, 2.0, 0.0));
/// assert!((polar.rotation - Matrix2::new(0.0, -1.0, 1.0, 0.0)).norm() < 1e-15);
/// assert!((polar.stretch.to_matrix() - Matrix2::new(2.0, 0.0, 0.0, 3.0)).norm() < 1e-15);
/// ```
///
/// # Panics
/// If `F` is singular or not finite. In a kernel that refuses the point.
#[qfunction]
pub fn polar<const D: usize>(f: &SMatrix<f64, D, D>) -> Polar<D> {
    const { assert!(D <= 3, "`polar` takes a matrix of up to 3 × 3") };
    iterate(*f)
}

/// Newton's method for `Rᵀ R = I`, with each term scaled to the norm of the other.
#[qfunction(derivative = turn)]
fn iterate<const D: usize>(f: SMatrix<f64, D, D>) -> Polar<D> {
    let mut rotation = f;
    for _ in 0..MOST_STEPS {
        // The largest entries are 1, so that no square overflows in any units.
        let direct = rotation / rotation.amax();
        let inverse = dense::solve(&direct.transpose(), &SMatrix::<f64, D, D>::identity());
        let inverse = inverse / inverse.amax();
        let [direct, inverse] =
            [direct, inverse].map(|term| term * (D as f64 / term.norm_squared()).sqrt());
        rotation = 0.5 * (direct + inverse);
        let error = (direct - inverse).norm_squared();
        assert!(error.is_finite(), "`polar` needs a finite matrix that is not singular");
        if error < 1e-16 {
            break;
        }
    }
    Polar { rotation, stretch: Sym::from_matrix(&rotation.tr_mul(&f)) }
}

#[qfunction]
fn turn<const D: usize>(
    _f: SMatrix<f64, D, D>,
    polar: Polar<D>,
    df: SMatrix<f64, D, D>,
) -> Polar<D> {
    change(polar, df, true)
}

/// Whether the rotation has a derivative: no two of the stretches are both 0, to rounding.
#[qfunction]
pub(crate) fn is_determined<const D: usize>(stretch: Sym<D>) -> bool {
    D == 1 || dense::determinant(&spin_matrix(stretch)) > 8.0 * f64::EPSILON
}

/// `I − U / tr U` in three dimensions. Its eigenvalues are the sums of two stretches, over that of all.
#[qfunction]
fn spin_matrix<const D: usize>(stretch: Sym<D>) -> Matrix3<f64> {
    let trace = stretch.trace();
    Matrix3::from_fn(|i, j| match (D, i == j) {
        (3, true) => {
            (stretch[((i + 1) % 3, (i + 1) % 3)] + stretch[((i + 2) % 3, (i + 2) % 3)]) / trace
        }
        (3, false) => -stretch[(i, j)] / trace,
        // A plane turns about its normal alone.
        (_, is_diagonal) => f64::from(is_diagonal && trace > 0.0),
    })
}

/// With `dR = R W`, the spin solves `W U + U W = Rᵀ dF − dFᵀ R`. It is taken as 0 unless `turns`.
#[qfunction]
pub(crate) fn change<const D: usize>(
    polar: Polar<D>,
    df: SMatrix<f64, D, D>,
    turns: bool,
) -> Polar<D> {
    let Polar { rotation, stretch } = polar;
    let local = rotation.tr_mul(&df);
    let skew =
        |i: usize, j: usize| if i < D && j < D { local[(i, j)] - local[(j, i)] } else { 0.0 };
    let compliance = dense::inverse(&spin_matrix(stretch)) / stretch.trace();
    let compliance = if turns { compliance } else { Matrix3::zeros() };
    let spin = (compliance * Vector3::new(skew(2, 1), skew(0, 2), skew(1, 0))).cross_matrix();
    let spin = SMatrix::<f64, D, D>::from_fn(|i, j| spin[(i, j)]);
    Polar { rotation: rotation * spin, stretch: Sym::from_matrix(&(local - spin * stretch)) }
}
