//! The twin of nalgebra's fixed-size matrices: maps, reductions and updates in place.

use super::array::{OUT_OF_BOUNDS, Slice};
use super::compare::{eq, gt, lt};
use super::geometry::series::arc_over_sine;
use super::integer::{Int, int};
use super::matrix::{Entry, Matrix};
use super::real::{Real, real};
use super::sequence::Total;
use super::square::first_best;
use crate::trace::flow::require;
use crate::trace::traceable::{Traceable, assign};

impl<T: Entry, const R: usize, const C: usize> Matrix<T, R, C> {
    pub fn cast<P: Traceable<Twin: Entry + From<T>>>(self) -> Matrix<P::Twin, R, C> {
        self.map(From::from)
    }

    pub fn map_with_location<U: Entry>(
        &self,
        mut function: impl FnMut(Int<usize>, Int<usize>, T) -> U,
    ) -> Matrix<U, R, C> {
        Matrix::tabulate(|i, j| function(int(i), int(j), self.0[j][i]))
    }

    pub fn zip_zip_map<U: Entry, V: Entry, W: Entry>(
        &self,
        second: &Matrix<U, R, C>,
        third: &Matrix<V, R, C>,
        mut function: impl FnMut(T, U, V) -> W,
    ) -> Matrix<W, R, C> {
        Matrix::tabulate(|i, j| function(self.0[j][i], second.0[j][i], third.0[j][i]))
    }

    pub fn fold<A>(&self, start: A, function: impl FnMut(A, T) -> A) -> A {
        self.entries().fold(start, function)
    }

    pub fn zip_fold<U: Entry, A>(
        &self,
        other: &Matrix<U, R, C>,
        start: A,
        mut function: impl FnMut(A, T, U) -> A,
    ) -> A {
        self.entries().zip(other.entries()).fold(start, |total, (a, b)| function(total, a, b))
    }

    pub fn apply(&mut self, mut function: impl FnMut(&mut T)) {
        for entry in self.elements_mut() {
            function(entry);
        }
    }

    pub fn zip_apply<U: Entry>(
        &mut self,
        other: &Matrix<U, R, C>,
        mut function: impl FnMut(&mut T, U),
    ) {
        for (entry, other) in self.elements_mut().iter_mut().zip(other.entries()) {
            function(entry, other);
        }
    }

    pub fn upper_triangle(&self) -> Self {
        Self::tabulate(|i, j| if i <= j { self.0[j][i] } else { T::constant(0.0) })
    }

    pub fn lower_triangle(&self) -> Self {
        Self::tabulate(|i, j| if i >= j { self.0[j][i] } else { T::constant(0.0) })
    }

    pub fn row_sum(&self) -> Matrix<T, 1, C> {
        Matrix::tabulate(|_, j| Matrix([self.0[j]]).sum())
    }

    pub fn row_sum_tr(&self) -> Matrix<T, C, 1> {
        self.row_sum().transpose()
    }

    pub fn column_sum(&self) -> Matrix<T, R, 1> {
        self.transpose().row_sum_tr()
    }

    pub fn row_mean(&self) -> Matrix<T, 1, C> {
        Matrix::tabulate(|_, j| Matrix([self.0[j]]).mean())
    }

    pub fn column_mean(&self) -> Matrix<T, R, 1> {
        self.scale(real(1.0 / C as f64)).column_sum()
    }

    pub fn variance(&self) -> T {
        let mean = self.mean();
        self.map(|entry| (entry - mean) * (entry - mean)).mean()
    }

    pub fn camax(&self) -> Real {
        self.map(T::size).max()
    }

    pub fn tr_dot(&self, other: &Matrix<T, C, R>) -> T {
        self.transpose().component_mul(other).sum()
    }

    pub fn ad_mul<const K: usize>(&self, other: &Matrix<T, R, K>) -> Matrix<T, C, K> {
        self.conjugate().tr_mul(other)
    }

    pub fn mul_to<const K: usize>(&self, other: &Matrix<T, C, K>, product: &mut Matrix<T, R, K>) {
        assign(self * other, product);
    }

    pub fn metric_distance(&self, other: &Self) -> Real {
        (self - other).map(|entry| (entry.conjugate() * entry).real_part()).sum().sqrt()
    }

    pub fn cap_magnitude(&self, most: Real) -> Self {
        let norm = self.norm();
        gt(norm, most).select(self.scale(most / norm), *self)
    }

    pub fn set_magnitude(&mut self, magnitude: Real) {
        self.scale_mut(magnitude / self.norm());
    }

    pub fn scale_mut(&mut self, factor: Real) {
        assign(self.scale(factor), self);
    }

    pub fn unscale_mut(&mut self, divisor: Real) {
        assign(self.unscale(divisor), self);
    }

    pub fn neg_mut(&mut self) {
        assign(-*self, self);
    }

    pub fn add_scalar_mut(&mut self, term: T) {
        assign(self.add_scalar(term), self);
    }

    pub fn component_mul_assign(&mut self, other: &Self) {
        assign(self.component_mul(other), self);
    }

    pub fn component_div_assign(&mut self, other: &Self) {
        assign(self.component_div(other), self);
    }

    pub fn tr_copy_from(&mut self, other: &Matrix<T, C, R>) {
        assign(other.transpose(), self);
    }

    pub fn copy_from_slice(&mut self, entries: &dyn Slice<T>) {
        require(eq(entries.len(), int(R * C)), OUT_OF_BOUNDS);
        assign(Self::tabulate(|i, j| *entries.element(int(j * R + i))), self);
    }

    pub fn fill_with_identity(&mut self) {
        assign(Self::empty_product(), self);
    }

    pub fn fill_lower_triangle(&mut self, value: T, shift: Int<usize>) {
        assign(self.map_with_location(|i, j, old| lt(i, j + shift).select(old, value)), self);
    }

    pub fn fill_upper_triangle(&mut self, value: T, shift: Int<usize>) {
        assign(self.map_with_location(|i, j, old| lt(j, i + shift).select(old, value)), self);
    }

    /// `self = term + factor self`. As in BLAS, a factor of 0 leaves the old entries unread.
    fn accumulate(&mut self, term: Self, factor: T) {
        let is_dropped = eq(factor, T::constant(0.0));
        let old = self.map(|entry| {
            let is_finite = entry.size().is_finite();
            (is_dropped & !is_finite).select(T::constant(0.0), entry)
        });
        assign(term + old * factor, self);
    }

    pub fn ger(&mut self, alpha: T, x: &Matrix<T, R, 1>, y: &Matrix<T, C, 1>, beta: T) {
        self.accumulate(x * (y * alpha).transpose(), beta);
    }

    pub fn gemm<const K: usize>(
        &mut self,
        alpha: T,
        a: &Matrix<T, R, K>,
        b: &Matrix<T, K, C>,
        beta: T,
    ) {
        self.accumulate(a * alpha * b, beta);
    }
}

impl<T: Entry, const N: usize> Matrix<T, N, N> {
    pub fn map_diagonal<U: Entry>(&self, function: impl FnMut(T) -> U) -> Matrix<U, N, 1> {
        self.diagonal().map(function)
    }

    pub fn set_diagonal(&mut self, diagonal: &Matrix<T, N, 1>) {
        for i in 0..N {
            assign(diagonal.0[0][i], &mut self.0[i][i]);
        }
    }

    pub fn hermitian_part(&self) -> Self {
        (self.adjoint() + self) * T::constant(0.5)
    }

    pub fn transpose_mut(&mut self) {
        assign(self.transpose(), self);
    }

    pub fn fill_lower_triangle_with_upper_triangle(&mut self) {
        assign(Self::tabulate(|i, j| self.0[i.max(j)][i.min(j)]), self);
    }

    pub fn fill_upper_triangle_with_lower_triangle(&mut self) {
        assign(Self::tabulate(|i, j| self.0[i.min(j)][i.max(j)]), self);
    }
}

impl<T: Entry, const N: usize> Matrix<T, N, 1> {
    pub fn axpy(&mut self, a: T, x: &Self, b: T) {
        self.accumulate(x * a, b);
    }

    pub fn gemv<const K: usize>(
        &mut self,
        alpha: T,
        a: &Matrix<T, N, K>,
        x: &Matrix<T, K, 1>,
        beta: T,
    ) {
        self.gemm(alpha, a, x, beta);
    }

    pub fn lerp(&self, other: &Self, t: T) -> Self {
        other * t + self * (T::constant(1.0) - t)
    }
}

impl<T: Entry> Matrix<T, 3, 1> {
    pub fn cross_matrix(&self) -> Matrix<T, 3, 3> {
        let [[x, y, z]] = self.0;
        let zero = T::constant(0.0);
        Matrix([[zero, z, -y], [-z, zero, x], [y, -x, zero]])
    }
}

impl<T: Entry> Matrix<T, 1, 1> {
    pub fn to_scalar(&self) -> T {
        self.0[0][0]
    }

    pub fn into_scalar(self) -> T {
        self.0[0][0]
    }
}

impl<const R: usize, const C: usize> Matrix<Real, R, C> {
    pub fn sup(&self, other: &Self) -> Self {
        self.zip_map(other, |a, b| Matrix([[a, b]]).max())
    }

    pub fn inf(&self, other: &Self) -> Self {
        self.zip_map(other, |a, b| Matrix([[a, b]]).min())
    }

    pub fn lp_norm(&self, p: Int<i32>) -> Real {
        self.map(|entry| entry.abs().powi(p)).sum().powf(Real::from(p).recip())
    }

    /// The arc cosine has no slope at 1, so the derivatives come from the chord between the directions.
    pub fn angle(&self, other: &Self) -> Real {
        let is_zero = eq(self.norm(), real(0.0)) | eq(other.norm(), real(0.0));
        let cosine = self.dot(other) / (self.norm() * other.norm());
        let angle = is_zero.select(real(0.0), cosine.clamp(real(-1.0), real(1.0)).acos());
        let [a, b] =
            [self, other].map(|side| is_zero.select(Self::empty_product(), side.normalize()));
        let ratio = arc_over_sine((a - b).norm_squared(), (a + b).norm());
        angle.changing_as(real(2.0) * (a - b).norm() * ratio)
    }
}

impl<const N: usize> Matrix<Real, N, 1> {
    pub fn argmax(&self) -> (Int<usize>, Real) {
        first_best(self.entries(), gt)
    }

    pub fn argmin(&self) -> (Int<usize>, Real) {
        first_best(self.entries(), lt)
    }

    pub fn imax(&self) -> Int<usize> {
        self.argmax().0
    }

    pub fn imin(&self) -> Int<usize> {
        self.argmin().0
    }

    pub fn iamax(&self) -> Int<usize> {
        self.abs().imax()
    }

    pub fn iamin(&self) -> Int<usize> {
        self.abs().imin()
    }
}
