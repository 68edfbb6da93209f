//! Cholesky's decomposition, which reads the lower triangle.

use nalgebra::SMatrix;
use quadrille_language::qfunction;

/// `A = L Lᵀ`.
#[qfunction]
#[derive(Clone, Copy)]
pub struct Cholesky<const N: usize> {
    lower: SMatrix<f64, N, N>,
}

#[qfunction]
pub fn cholesky<const N: usize>(a: SMatrix<f64, N, N>) -> Option<Cholesky<N>> {
    let mut lower = a.lower_triangle();
    let mut is_definite = true;
    for j in 0..N {
        for i in j..N {
            for k in 0..j {
                lower[(i, j)] -= lower[(j, k)] * lower[(i, k)];
            }
        }
        is_definite &= lower[(j, j)] > 0.0;
        lower[(j, j)] = lower[(j, j)].sqrt();
        for i in j + 1..N {
            lower[(i, j)] /= lower[(j, j)];
        }
    }
    is_definite.then_some(Cholesky { lower })
}

#[qfunction]
impl<const N: usize> Cholesky<N> {
    pub fn l(&self) -> SMatrix<f64, N, N> {
        self.lower
    }

    pub fn unpack(self) -> SMatrix<f64, N, N> {
        self.lower
    }

    pub fn solve<const K: usize>(&self, b: &SMatrix<f64, N, K>) -> SMatrix<f64, N, K> {
        let mut x = *b;
        for k in 0..K {
            for i in 0..N {
                for j in 0..i {
                    x[(i, k)] -= x[(j, k)] * self.lower[(i, j)];
                }
                x[(i, k)] /= self.lower[(i, i)];
            }
            for i in (0..N).rev() {
                let known = (i + 1..N).fold(0.0, |sum, j| sum + self.lower[(j, i)] * x[(j, k)]);
                x[(i, k)] = (x[(i, k)] - known) / self.lower[(i, i)];
            }
        }
        x
    }

    pub fn solve_mut<const K: usize>(&self, b: &mut SMatrix<f64, N, K>) {
        *b = self.solve(b);
    }

    pub fn inverse(&self) -> SMatrix<f64, N, N> {
        self.solve(&SMatrix::<f64, N, N>::identity())
    }

    pub fn determinant(&self) -> f64 {
        let root = self.lower.diagonal().product();
        root * root
    }

    pub fn ln_determinant(&self) -> f64 {
        self.lower.diagonal().map(|root| (root * root).ln()).sum()
    }
}
