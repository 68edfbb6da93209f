//! The twin of nalgebra's fixed-size matrices: arithmetic.
//!
//! Sums run in nalgebra's order, so that both copies of a function give the same bits.

use std::ops::{Add, Div, Mul, Neg, Sub};

use nalgebra::{ArrayStorage, SMatrix};

use super::array::Array;
use super::compare::{Bool, Equal, le};
use super::dense;
use super::option::{Maybe, choose, none, some};
use super::real::{Real, real};
use super::sequence::Total;
use crate::trace::traceable::{Data, Factory, Place, Size, Traceable, Traced, assign, filled};
use crate::trace::tracer::Leaf;
use crate::trace::words::{Sink, Source};

/// The twin of a matrix's scalar type: `f64`, or a complex number.
#[diagnostic::on_unimplemented(message = "a matrix in a QFunction holds `f64` or `Complex<f64>`")]
pub trait Entry:
    Place
    + Equal
    + 'static
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + Mul<Real, Output = Self>
    + Div<Real, Output = Self>
{
    type Plain;

    /// Fills a matrix that is about to be written.
    const UNSET: Self;

    fn constant(value: f64) -> Self;

    fn conjugate(self) -> Self;

    fn real_part(self) -> Real;

    /// `|re| + |im|`, by which nalgebra chooses pivots.
    fn size(self) -> Real;

    fn determinant<const N: usize>(matrix: &Matrix<Self, N, N>) -> Self;

    fn try_inverse<const N: usize>(matrix: &Matrix<Self, N, N>) -> Maybe<Matrix<Self, N, N>>;
}

impl Entry for Real {
    type Plain = f64;
    const UNSET: Self = Self(Leaf::UNUSED);

    fn constant(value: f64) -> Self {
        real(value)
    }

    fn conjugate(self) -> Self {
        self
    }

    fn real_part(self) -> Real {
        self
    }

    fn size(self) -> Real {
        self.abs()
    }

    fn determinant<const N: usize>(matrix: &Matrix<Self, N, N>) -> Self {
        dense::determinant::Twin::call(matrix)
    }

    fn try_inverse<const N: usize>(matrix: &Matrix<Self, N, N>) -> Maybe<Matrix<Self, N, N>> {
        dense::try_inverse::Twin::call(matrix)
    }
}

/// A matrix, as its columns.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Matrix<T, const R: usize, const C: usize>(pub(crate) [[T; R]; C]);

impl<T, E, const R: usize, const C: usize> Traceable for SMatrix<T, R, C>
where
    T: Traceable<Twin = E>,
    E: Entry<Plain = T>,
{
    type Twin = Matrix<E, R, C>;
    const WORDS: usize = R * C * T::WORDS;

    fn encode(&self, sink: &mut Sink) {
        self.data.0.encode(sink);
    }

    fn decode(source: &mut Source) -> Self {
        Self::from_array_storage(ArrayStorage(Traceable::decode(source)))
    }
}

impl<T: Entry, const R: usize, const C: usize> Traced for Matrix<T, R, C> {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        for entry in self.0.as_flattened() {
            entry.visit(visitor);
        }
    }

    fn build(factory: &mut Factory) -> Self {
        Self::tabulate(|i, j| {
            if C == 1 { factory.part(&i) } else { factory.part(&format_args!("{i}_{j}")) }
        })
    }
}

impl<T, const R: usize, const C: usize> Data for SMatrix<T, R, C> where Self: Traceable {}
impl<T: Entry, const R: usize, const C: usize> Place for Matrix<T, R, C> {}
impl<T: Entry, const R: usize, const C: usize> Equal for Matrix<T, R, C> {}

impl<T: Entry, const R: usize, const C: usize> Total for Matrix<T, R, C> {
    fn empty_sum() -> Self {
        Self::tabulate(|_, _| T::constant(0.0))
    }

    fn empty_product() -> Self {
        Self::tabulate(|i, j| T::constant(f64::from(i == j)))
    }
}

/// The inner product of two columns, added to `total`, as nalgebra sums it in general: in eight
/// interleaved parts, then the remainder.
fn long_dot<T: Entry>(mut total: T, products: &[T]) -> T {
    let (whole, rest) = products.as_chunks::<8>();
    if !whole.is_empty() {
        let parts: [T; 8] =
            filled(&mut |k| whole.iter().fold(T::constant(0.0), |sum, chunk| sum + chunk[k]));
        total = (0..4).fold(total, |sum, k| sum + (parts[k] + parts[k + 4]));
    }
    rest.iter().fold(total, |sum, &product| sum + product)
}

impl<T: Entry, const R: usize, const C: usize> Matrix<T, R, C> {
    /// The matrix of `entry(row, column)`, made column by column.
    pub(crate) fn tabulate(mut entry: impl FnMut(usize, usize) -> T) -> Self {
        Self::tabulate_erased(&mut entry)
    }

    #[inline(never)]
    fn tabulate_erased(entry: &mut dyn FnMut(usize, usize) -> T) -> Self {
        let () = Size::<Self>::CHECKED;
        let mut columns = [[T::UNSET; R]; C];
        for (index, place) in columns.as_flattened_mut().iter_mut().enumerate() {
            *place = entry(index % R, index / R);
        }
        Self(columns)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = T> {
        self.0.as_flattened().iter().copied()
    }

    pub fn map<U: Entry>(&self, mut function: impl FnMut(T) -> U) -> Matrix<U, R, C> {
        Matrix::tabulate(|i, j| function(self.0[j][i]))
    }

    pub fn zip_map<U: Entry, V: Entry>(
        &self,
        other: &Matrix<U, R, C>,
        mut function: impl FnMut(T, U) -> V,
    ) -> Matrix<V, R, C> {
        Matrix::tabulate(|i, j| function(self.0[j][i], other.0[j][i]))
    }

    pub fn transpose(&self) -> Matrix<T, C, R> {
        Matrix::tabulate(|i, j| self.0[i][j])
    }

    pub fn conjugate(&self) -> Self {
        self.map(T::conjugate)
    }

    pub fn adjoint(&self) -> Matrix<T, C, R> {
        self.conjugate().transpose()
    }

    pub fn component_mul(&self, other: &Self) -> Self {
        self.zip_map(other, |a, b| a * b)
    }

    pub fn component_div(&self, other: &Self) -> Self {
        self.zip_map(other, |a, b| a / b)
    }

    pub fn add_scalar(&self, term: T) -> Self {
        self.map(|entry| entry + term)
    }

    pub fn scale(&self, factor: Real) -> Self {
        self.map(|entry| entry * factor)
    }

    pub fn unscale(&self, divisor: Real) -> Self {
        self.map(|entry| entry / divisor)
    }

    pub fn dot(&self, other: &Self) -> T {
        let products = self.component_mul(other);
        match (C, products.0.as_flattened()) {
            (1, &[a, b]) => a + b,
            (1, &[a, b, c]) => a + b + c,
            (1, &[a, b, c, d]) => (a + c) + (b + d),
            _ => products.0.iter().fold(T::constant(0.0), |total, column| long_dot(total, column)),
        }
    }

    pub fn dotc(&self, other: &Self) -> T {
        self.conjugate().dot(other)
    }

    pub fn tr_mul<const K: usize>(&self, other: &Matrix<T, R, K>) -> Matrix<T, C, K> {
        Matrix::tabulate(|i, j| Matrix([self.0[i]]).dot(&Matrix([other.0[j]])))
    }

    pub fn norm_squared(&self) -> Real {
        let squares =
            self.0.iter().map(|&column| Matrix([column]).dotc(&Matrix([column])).real_part());
        // No square is -0.0, so nalgebra's initial zero changes nothing.
        squares.reduce(Add::add).unwrap_or_else(|| real(0.0))
    }

    pub fn norm(&self) -> Real {
        self.norm_squared().sqrt()
    }

    pub fn magnitude_squared(&self) -> Real {
        self.norm_squared()
    }

    pub fn magnitude(&self) -> Real {
        self.norm()
    }

    pub fn normalize(&self) -> Self {
        self.unscale(self.norm())
    }

    pub fn normalize_mut(&mut self) -> Real {
        let norm = self.norm();
        assign(self.unscale(norm), self);
        norm
    }

    pub fn try_normalize(&self, least_norm: Real) -> Maybe<Self> {
        let norm = self.norm();
        choose(le(norm, least_norm), none, || some(self.unscale(norm)))
    }

    pub fn sum(&self) -> T {
        self.entries().fold(T::constant(0.0), Add::add)
    }

    pub fn product(&self) -> T {
        self.entries().fold(T::constant(1.0), Mul::mul)
    }

    pub fn mean(&self) -> T {
        self.sum() / T::constant((R * C).max(1) as f64)
    }

    pub fn cross(&self, other: &Self) -> Self {
        const { assert!(R * C == 3, "`cross` takes vectors of three entries; in 2D use `perp`") };
        let a = self.0.as_flattened();
        let b = other.0.as_flattened();
        Self::tabulate(|i, j| {
            let next = (i + j + 1) % 3;
            let last = (i + j + 2) % 3;
            a[next] * b[last] - a[last] * b[next]
        })
    }
}

impl<T: Entry> Matrix<T, 2, 1> {
    pub fn perp(&self, other: &Self) -> T {
        let [[ax, ay]] = self.0;
        let [[bx, by]] = other.0;
        ax * by - ay * bx
    }
}

impl<T: Entry, const N: usize> Matrix<T, N, N> {
    pub fn trace(&self) -> T {
        self.diagonal().sum()
    }

    pub fn diagonal(&self) -> Matrix<T, N, 1> {
        Matrix::tabulate(|i, _| self.0[i][i])
    }

    pub fn symmetric_part(&self) -> Self {
        (self.transpose() + self) * T::constant(0.5)
    }
}

impl<const R: usize, const C: usize> Matrix<Real, R, C> {
    pub fn abs(&self) -> Self {
        self.map(Real::abs)
    }

    /// The entry that `prefers` keeps over each later one. `model` differs only for a NaN or a zero's sign.
    fn extreme(&self, prefers: fn(Real, Real) -> Bool, model: fn(Real, Real) -> Real) -> Real {
        let keep = |a, b| prefers(a, b).select(a, b).changing_as(model(a, b));
        self.entries().reduce(keep).unwrap_or_else(|| real(0.0))
    }

    pub fn max(&self) -> Real {
        self.extreme(|a, b| le(b, a), Real::max)
    }

    pub fn min(&self) -> Real {
        self.extreme(le, Real::min)
    }

    pub fn amax(&self) -> Real {
        self.abs().max()
    }

    pub fn amin(&self) -> Real {
        self.abs().min()
    }
}

impl<T: Entry, const N: usize> From<Array<T, N>> for Matrix<T, N, 1> {
    fn from(entries: Array<T, N>) -> Self {
        Self([entries.0])
    }
}

impl<T: Entry, const N: usize> From<Matrix<T, N, 1>> for Array<T, N> {
    fn from(vector: Matrix<T, N, 1>) -> Self {
        Self(vector.0[0])
    }
}

impl<T: Entry, const R: usize, const C: usize> From<Array<Array<T, R>, C>> for Matrix<T, R, C> {
    fn from(columns: Array<Array<T, R>, C>) -> Self {
        Self(columns.0.map(|column| column.0))
    }
}

impl<T: Entry, const R: usize, const C: usize> From<Matrix<T, R, C>> for Array<Array<T, R>, C> {
    fn from(matrix: Matrix<T, R, C>) -> Self {
        Self(matrix.0.map(Array))
    }
}
