//! The twin of nalgebra's square matrices: inverses, triangular systems, LU, powers and the exponential.

use nalgebra::{Const, DimMin, LU};

use super::compare::{Bool, eq, gt, ne};
use super::integer::{Int, cast, int};
use super::matrix::{Entry, Matrix};
use super::option::Maybe;
use super::real::{Real, real};
use super::sequence::{Sequence, Total, range};
use crate::trace::flow::require;
use crate::trace::repeat::Loop;
use crate::trace::traceable::{Traceable, assign};

impl<T: Entry, const N: usize> Matrix<T, N, N> {
    pub fn determinant(&self) -> T {
        T::determinant(self)
    }

    pub fn try_inverse(self) -> Maybe<Self> {
        T::try_inverse(&self)
    }

    pub fn try_inverse_mut(&mut self) -> Bool {
        let inverse = self.try_inverse();
        assign(inverse.is_some.select(inverse.value, *self), self);
        inverse.is_some
    }

    pub fn is_invertible(&self) -> Bool {
        self.try_inverse().is_some
    }

    pub fn solve_lower_triangular<const K: usize>(
        &self,
        b: &Matrix<T, N, K>,
    ) -> Maybe<Matrix<T, N, K>> {
        self.has_full_diagonal().then_some(self.substitute(b, &Vec::from_iter(0..N)))
    }

    pub fn solve_upper_triangular<const K: usize>(
        &self,
        b: &Matrix<T, N, K>,
    ) -> Maybe<Matrix<T, N, K>> {
        self.has_full_diagonal().then_some(self.substitute(b, &Vec::from_iter((0..N).rev())))
    }

    fn has_full_diagonal(&self) -> Bool {
        (0..N).fold(Bool::known(true), |all, i| all & ne(self.0[i][i], T::constant(0.0)))
    }

    /// Solves a triangular system for its unknowns in this order.
    fn substitute<const K: usize>(&self, b: &Matrix<T, N, K>, order: &[usize]) -> Matrix<T, N, K> {
        let mut x = *b;
        for column in &mut x.0 {
            for (step, &i) in order.iter().enumerate() {
                column[i] = column[i] / self.0[i][i];
                for &later in &order[step + 1..] {
                    column[later] = column[later] - column[i] * self.0[i][later];
                }
            }
        }
        x
    }

    pub fn lu(mut self) -> Lu<T, N> {
        let mut permutation = Permutation([[Bool::known(false); N]; N]);
        for step in 0..N {
            let (pivot, _) = first_best(self.0[step][step..].iter().map(|entry| entry.size()), gt);
            for row in step + 1..N {
                permutation.0[step][row] = eq(pivot, int(row - step));
                self.exchange_rows(step, row, permutation.0[step][row]);
            }
            // A column of zeros is left as it is.
            let diagonal = self.0[step][step];
            let one = T::constant(1.0);
            let reciprocal = one / eq(diagonal, T::constant(0.0)).select(one, diagonal);
            for row in step + 1..N {
                let factor = self.0[step][row] * reciprocal;
                self.0[step][row] = factor;
                for column in &mut self.0[step + 1..] {
                    column[row] = column[row] - column[step] * factor;
                }
            }
        }
        Lu { factors: self, permutation }
    }

    pub fn pow(&self, exponent: Int<u32>) -> Self {
        let is_odd = |bits| eq(bits & int(1_u32), int(1));
        let mut product = is_odd(exponent).select(*self, Self::empty_product());
        let mut base = *self;
        let mut bits = exponent >> int(1);
        let mut repeat = Loop::new();
        while repeat.begin() {
            if repeat.proceed(ne(bits, int(0))) {
                assign(base * base, &mut base);
                assign(is_odd(bits).select(product * base, product), &mut product);
                bits >>= int(1);
            }
        }
        repeat.end();
        product
    }

    /// By scaling and squaring, with Taylor's series to the 19th power.
    ///
    /// The terms left out are bounded through the norms of the fourth and fifth powers (Al-Mohy and
    /// Higham). Those can be far below the matrix's own, as they are where its rows have different units.
    pub fn exp(&self) -> Self {
        let fourth = self.pow(int(4));
        let root = |power: Self, degree: f64| power.one_norm().log2() / real(degree);
        let logarithm = root(fourth, 4.0).max(root(fourth * self, 5.0)).min(self.one_norm().log2());
        let squarings = logarithm.ceil().max(real(0.0)).min(real(1024.0));
        let x = self.scale((-squarings).exp2());
        let square = x * x;
        let powers = [Self::empty_product(), x, square, square * x];
        let block = |first: usize| {
            let factorial = |n: usize| (1..=n).map(|k| k as f64).product::<f64>();
            let term = |k: usize| powers[k].scale(real(1.0 / factorial(first + k)));
            term(3) + term(2) + term(1) + term(0)
        };
        let step = square * square;
        let series =
            [12, 8, 4, 0].into_iter().fold(block(16), |sum, first| sum * step + block(first));
        range(int(0_usize), cast(squarings)).fold(series, |power, _| power * power)
    }

    /// The largest sum of sizes in a column.
    fn one_norm(&self) -> Real {
        self.map(T::size).row_sum().max()
    }
}

impl<T: Entry, const R: usize, const C: usize> Matrix<T, R, C> {
    fn exchange_rows(&mut self, a: usize, b: usize, condition: Bool) {
        for column in &mut self.0 {
            (column[a], column[b]) =
                condition.select((column[b], column[a]), (column[a], column[b]));
        }
    }
}

/// The position and the value of the first number that no later one `beats`.
pub(super) fn first_best(
    numbers: impl Iterator<Item = Real>,
    beats: fn(Real, Real) -> Bool,
) -> (Int<usize>, Real) {
    let numbers = numbers.enumerate().map(|(index, number)| (int(index), number));
    let best = numbers.reduce(|best, next| beats(next.1, best.1).select(next, best));
    best.unwrap_or_else(|| {
        require(Bool::known(false), "The input vector must not be empty.");
        (int(0), real(0.0))
    })
}

/// Row exchanges: entry `[step][row]` says whether that step takes its pivot from that row.
#[derive(Clone, Copy)]
pub struct Permutation<const N: usize>([[Bool; N]; N]);

impl<const N: usize> Permutation<N> {
    fn exchanges(&self) -> impl DoubleEndedIterator<Item = (usize, usize, Bool)> {
        (0..N).flat_map(move |step| (step + 1..N).map(move |row| (step, row, self.0[step][row])))
    }

    pub fn permute_rows<T: Entry, const K: usize>(&self, matrix: &mut Matrix<T, N, K>) {
        assign(exchanged(*matrix, self.exchanges()), matrix);
    }

    pub fn inv_permute_rows<T: Entry, const K: usize>(&self, matrix: &mut Matrix<T, N, K>) {
        assign(exchanged(*matrix, self.exchanges().rev()), matrix);
    }
}

fn exchanged<T: Entry, const R: usize, const C: usize>(
    mut matrix: Matrix<T, R, C>,
    exchanges: impl Iterator<Item = (usize, usize, Bool)>,
) -> Matrix<T, R, C> {
    for (a, b, condition) in exchanges {
        matrix.exchange_rows(a, b, condition);
    }
    matrix
}

/// `P A = L U`.
#[derive(Clone, Copy)]
pub struct Lu<T, const N: usize> {
    factors: Matrix<T, N, N>,
    permutation: Permutation<N>,
}

impl<T: Entry, const N: usize> Lu<T, N> {
    pub fn l(&self) -> Matrix<T, N, N> {
        Matrix::tabulate(
            |i, j| if i > j { self.factors.0[j][i] } else { T::constant(f64::from(i == j)) },
        )
    }

    pub fn u(&self) -> Matrix<T, N, N> {
        self.factors.upper_triangle()
    }

    pub fn p(&self) -> &Permutation<N> {
        &self.permutation
    }

    pub fn unpack(self) -> (Permutation<N>, Matrix<T, N, N>, Matrix<T, N, N>) {
        (self.permutation, self.l(), self.u())
    }

    pub fn solve<const K: usize>(&self, b: &Matrix<T, N, K>) -> Maybe<Matrix<T, N, K>> {
        let permuted = exchanged(*b, self.permutation.exchanges());
        self.factors.solve_upper_triangular(&self.l().solve_lower_triangular(&permuted).value)
    }

    pub fn solve_mut<const K: usize>(&self, b: &mut Matrix<T, N, K>) -> Bool {
        let solution = self.solve(b);
        assign(solution.value, b);
        solution.is_some
    }

    pub fn try_inverse(&self) -> Maybe<Matrix<T, N, N>> {
        self.solve(&Matrix::empty_product())
    }

    pub fn is_invertible(&self) -> Bool {
        self.factors.has_full_diagonal()
    }

    pub fn determinant(&self) -> T {
        let exchanges = self.permutation.exchanges();
        let is_odd = exchanges.fold(Bool::known(false), |is_odd, exchange| is_odd ^ exchange.2);
        let product = self.factors.diagonal().product();
        is_odd.select(-product, product)
    }
}

pub trait LuFunctions<E: Entry, const N: usize> {
    fn traced_new(matrix: Matrix<E, N, N>) -> Lu<E, N> {
        matrix.lu()
    }
}

impl<T, E, const N: usize> LuFunctions<E, N> for LU<T, Const<N>, Const<N>>
where
    T: nalgebra::ComplexField + Traceable<Twin = E>,
    E: Entry<Plain = T>,
    Const<N>: DimMin<Const<N>, Output = Const<N>>,
{
}
