//! The eigen-decomposition of a symmetric matrix, of which the lower triangle is read: reflections make it
//! tridiagonal, and implicit QR steps with Wilkinson's shift make that diagonal.

use nalgebra::{SMatrix, SVector};
use quadrille_language::qfunction;

use super::qr::{Reflection, dot_from, sign};
use crate::symmetric::Sym;
use crate::symmetric::eigen::{Eigen, perturb};

/// Convergence is cubic, and takes two or three steps for each eigenvalue.
const MOST_STEPS_EACH: usize = 40;

#[qfunction]
#[derive(Clone, Copy)]
pub struct SymmetricEigen<const N: usize> {
    pub eigenvectors: SMatrix<f64, N, N>,
    pub eigenvalues: SVector<f64, N>,
}

#[qfunction]
impl<const N: usize> SymmetricEigen<N> {
    pub fn recompose(&self) -> SMatrix<f64, N, N> {
        let v = self.eigenvectors;
        v * SMatrix::<f64, N, N>::from_fn(|i, j| v[(j, i)] * self.eigenvalues[i])
    }

    fn exchange(&mut self, p: usize, q: usize) {
        self.eigenvalues.swap_rows(p, q);
        self.eigenvectors.swap_columns(p, q);
    }
}

/// The derivative pass needs the eigenvalues in ascending order. So they are sorted on the way to it, and
/// put back afterwards.
#[qfunction]
pub fn symmetric_eigen<const N: usize>(a: SMatrix<f64, N, N>) -> SymmetricEigen<N> {
    let mut eigen = diagonalize(a, f64::EPSILON);
    let mut exchanges = [[false; N]; N];
    for p in 0..N {
        for q in p + 1..N {
            exchanges[p][q] = eigen.eigenvalues[q] < eigen.eigenvalues[p];
            if exchanges[p][q] {
                eigen.exchange(p, q);
            }
        }
    }
    let sorted = Eigen { values: eigen.eigenvalues, vectors: eigen.eigenvectors };
    let sorted = decompose_symmetric_tensor(Sym::from_fn(|i, j| a[(j, i)]), sorted);
    let mut eigen = SymmetricEigen { eigenvectors: sorted.vectors, eigenvalues: sorted.values };
    for p in (0..N).rev() {
        for q in (p + 1..N).rev() {
            if exchanges[p][q] {
                eigen.exchange(p, q);
            }
        }
    }
    eigen
}

/// Gives a decomposition of `a` the derivatives of [`Sym::eigen`]. The derivative pass knows this
/// function by its name.
#[qfunction(derivative = perturb_known)]
pub(super) fn decompose_symmetric_tensor<const N: usize>(_a: Sym<N>, known: Eigen<N>) -> Eigen<N> {
    known
}

#[qfunction]
fn perturb_known<const N: usize>(
    a: Sym<N>,
    _known: Eigen<N>,
    eigen: Eigen<N>,
    da: Sym<N>,
    _dknown: Eigen<N>,
) -> Eigen<N> {
    perturb(a, eigen, da)
}

/// `Q T Qᵀ`, for a tridiagonal `T`.
#[qfunction]
#[derive(Clone, Copy)]
struct Tridiagonal<const N: usize> {
    basis: SMatrix<f64, N, N>,
    diagonal: SVector<f64, N>,
    /// Entry `i` couples `i` with `i + 1`. The last is 0.
    coupling: SVector<f64, N>,
}

/// The decomposition, without derivatives. A coupling counts as 0 at `tolerance` times its neighbours.
#[qfunction(derivative = held)]
pub(super) fn diagonalize<const N: usize>(
    a: SMatrix<f64, N, N>,
    tolerance: f64,
) -> SymmetricEigen<N> {
    let scale = a.amax();
    let mut matrix = Tridiagonal::<N>::new(if scale == 0.0 { a } else { a / scale });
    let (mut first, mut last) = matrix.last_block(N - 1, tolerance);
    let mut steps = 0;
    while first != last {
        assert!(steps < MOST_STEPS_EACH * N, "`symmetric_eigen` did not converge");
        steps += 1;
        if last == first + 1 {
            matrix.solve_pair(first, tolerance);
            last = first;
        } else if N > 2 {
            matrix.chase(first, last);
        }
        (first, last) = matrix.last_block(last, tolerance);
    }
    SymmetricEigen { eigenvectors: matrix.basis, eigenvalues: matrix.diagonal * scale }
}

#[qfunction]
fn held<const N: usize>(
    _a: SMatrix<f64, N, N>,
    _tolerance: f64,
    _eigen: SymmetricEigen<N>,
    _da: SMatrix<f64, N, N>,
    _dtolerance: f64,
) -> SymmetricEigen<N> {
    SymmetricEigen { eigenvectors: SMatrix::zeros(), eigenvalues: SVector::zeros() }
}

/// The cosine and the sine of the direction of `(x, y)` or of its opposite, whichever has a positive
/// cosine, and the length along it.
#[qfunction]
fn direction(x: f64, y: f64) -> (f64, f64, f64) {
    let length = sign(x) * (x * x + y * y).sqrt();
    (x / length, y / length, length)
}

/// `A ← H A H` in the lower triangle from `first` on, where `H = I − 2 n nᵀ`.
#[qfunction]
fn reflect_both_sides<const N: usize>(
    a: &mut SMatrix<f64, N, N>,
    n: SVector<f64, N>,
    first: usize,
) {
    // `2 A n`, as the sum of what lies left of the diagonal and of what lies below it.
    let image = SVector::<f64, N>::from_fn(|i, _| {
        let split = i.max(first + 1);
        let left = (first..split).map(|k| n[k] * a[(i, k)]).sum::<f64>();
        2.0 * (left + dot_from(split, &a.column(i).into_owned(), &n))
    });
    let along = dot_from(first, &n, &image) * 2.0;
    for j in first..N {
        for i in j..N {
            a[(i, j)] = a[(i, j)] - n[j] * image[i] - image[j] * n[i] + along * n[j] * n[i];
        }
    }
}

#[qfunction]
impl<const N: usize> Tridiagonal<N> {
    fn new(mut a: SMatrix<f64, N, N>) -> Self {
        let reflections: [Option<Reflection<N>>; N] = std::array::from_fn(|i| {
            (i + 1 < N).then(|| {
                let reflection = Reflection::<N>::clearing(a.column(i).into_owned(), i + 1);
                if reflection.is_needed {
                    reflect_both_sides(&mut a, reflection.normal, i + 1);
                }
                reflection
            })
        });
        let mut basis = SMatrix::<f64, N, N>::identity();
        let mut coupling = SVector::<f64, N>::zeros();
        for i in (0..N).rev() {
            if let Some(reflection) = reflections[i] {
                reflection.apply(&mut basis, i);
                coupling[i] = reflection.image.abs();
            }
        }
        Self { basis, diagonal: a.diagonal(), coupling }
    }

    /// The first and the last row of the lowest block that is still coupled, up to row `limit`, or two
    /// zeros if there is none. What couples that block to the rows above it is dropped.
    fn last_block(&mut self, limit: usize, tolerance: f64) -> (usize, usize) {
        let bound = |i: usize| tolerance * (self.diagonal[i].abs() + self.diagonal[i + 1].abs());
        let mut first = 0;
        let mut last = 0;
        for i in 0..N - 1 {
            if i < limit && self.coupling[i].abs() > bound(i) {
                last = i + 1;
            }
        }
        for i in 0..N - 1 {
            if i + 1 < last && self.coupling[i].abs() <= bound(i) {
                first = i + 1;
            }
        }
        for i in 0..N - 1 {
            if i + 1 == first {
                self.coupling[i] = 0.0;
            }
        }
        (first, last)
    }

    /// Turns the basis vectors `i` and `i + 1`.
    fn turn(&mut self, i: usize, cosine: f64, sine: f64) {
        for row in 0..N {
            let [a, b] = [self.basis[(row, i)], self.basis[(row, i + 1)]];
            self.basis[(row, i)] = a * cosine + sine * b;
            self.basis[(row, i + 1)] = b * cosine - sine * a;
        }
    }

    /// Diagonalises the block of rows `first` and `first + 1`, with the greater eigenvalue first.
    fn solve_pair(&mut self, first: usize, tolerance: f64) {
        let [a, b, coupling] =
            [self.diagonal[first], self.diagonal[first + 1], self.coupling[first]];
        let half_gap = (a - b) * 0.5;
        let radius = (coupling * coupling + half_gap * half_gap).sqrt();
        let greater = (a + b) * 0.5 + radius;
        // Of the two forms of its vector, the longer has the less cancellation.
        let (cosine, sine, length) = if (greater - b).abs() > (greater - a).abs() {
            direction(greater - b, coupling)
        } else {
            direction(coupling, greater - a)
        };
        for i in 0..N - 1 {
            if i == first {
                self.diagonal[i] = greater;
                self.diagonal[i + 1] = (a + b) * 0.5 - radius;
                if length.abs() > tolerance {
                    self.turn(i, cosine, sine);
                }
            }
        }
    }

    /// The eigenvalue of the block of rows `last − 1` and `last` that is nearer to its last entry.
    fn shift(&self, last: usize) -> f64 {
        let square = self.coupling[last - 1] * self.coupling[last - 1];
        let half_gap = (self.diagonal[last - 1] - self.diagonal[last]) * 0.5;
        let divisor = half_gap + half_gap.signum() * (half_gap * half_gap + square).sqrt();
        self.diagonal[last] - if square == 0.0 { 0.0 } else { square / divisor }
    }

    /// One implicit QR step on a block: a first rotation makes a bulge, which the others chase off its end.
    fn chase(&mut self, first: usize, last: usize) {
        let mut lead = self.diagonal[first] - self.shift(last);
        let mut bulge = self.coupling[first];
        for i in 0..N - 1 {
            if i < first || i >= last || bulge == 0.0 {
                continue;
            }
            let (cosine, sine, length) = direction(lead, bulge);
            if i > 0 && i > first {
                self.coupling[i - 1] = length;
            }
            let [a, b, coupling] = [self.diagonal[i], self.diagonal[i + 1], self.coupling[i]];
            let [cc, ss, cs] = [cosine * cosine, sine * sine, cosine * sine];
            self.diagonal[i] = (cc * a + ss * b) + cs * 2.0 * coupling;
            self.diagonal[i + 1] = (ss * a + cc * b) - cs * 2.0 * coupling;
            self.coupling[i] = coupling * (cc - ss) - cs * (a - b);
            if i + 1 < last {
                lead = self.coupling[i];
                bulge = sine * self.coupling[i + 1];
                self.coupling[i + 1] *= cosine;
            }
            self.turn(i, cosine, sine);
        }
    }
}
