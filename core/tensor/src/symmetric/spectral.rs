//! Functions of a symmetric matrix, with exact derivatives where eigenvalues meet.
//!
//! By Daleckii and Krein, in the basis of eigenvectors the first derivative weights each entry of a
//! change by a divided difference `f[λᵢ, λⱼ]`, and the second by `f[λᵢ, λₖ, λⱼ]`. These are smooth,
//! and only rules read the eigenvectors, so nothing ever divides by a gap between eigenvalues.

use std::array;

use nalgebra::SMatrix;
use quadrille_language::qfunction;

use super::Sym;
use super::eigen::Eigen;

#[qfunction]
#[derive(Clone, Copy)]
pub(crate) enum Function {
    Ln,
    Sqrt,
    Exp,
}

/// The series of a second difference is used up to this spread, which is relative for a logarithm.
const NARROW: f64 = 0.125;
/// So many of its terms then reach the last bit.
const TERMS: usize = 18;

#[qfunction]
impl Function {
    /// The eigenvalues as the function takes them: a root is not to fail on the rounding of a zero.
    fn arguments<const D: usize>(self, eigen: &Eigen<D>) -> SMatrix<f64, D, 1> {
        let rounding = 8.0 * f64::EPSILON * eigen.values.amax();
        let is_root = matches!(self, Self::Sqrt);
        eigen.values.map(|x| if is_root && x < 0.0 && x >= -rounding { 0.0 } else { x })
    }

    fn value(self, x: f64) -> f64 {
        match self {
            Self::Ln => x.ln(),
            Self::Sqrt => x.sqrt(),
            Self::Exp => x.exp(),
        }
    }

    /// `f[a, b]`, for `a ≤ b`.
    fn first(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Ln if a == b => 2.0 / (a + b),
            Self::Ln => ((b - a) / a).ln_1p() / (b - a),
            Self::Sqrt if b == 0.0 => 0.0,
            Self::Sqrt => 1.0 / (a.sqrt() + b.sqrt()),
            Self::Exp if a == b => (0.5 * a + 0.5 * b).exp(),
            Self::Exp => b.exp() * ((a - b).exp_m1() / (a - b)),
        }
    }

    /// `f[a, b, c]`, for `a ≤ b ≤ c`.
    fn second(self, a: f64, b: f64, c: f64) -> f64 {
        match self {
            Self::Sqrt => -self.first(a, b) * self.first(b, c) * self.first(a, c),
            Self::Ln if c - a <= NARROW * b => {
                let coefficient = |k: usize| -1.0 / (k + 2) as f64;
                series((b - a) / b, (b - c) / b, coefficient) / b / b
            }
            Self::Exp if c - a <= NARROW => {
                let coefficient = |k: usize| 1.0 / (2..=k + 2).map(|n| n as f64).product::<f64>();
                b.exp() * series(a - b, c - b, coefficient)
            }
            _ => (self.first(b, c) - self.first(a, b)) / (c - a),
        }
    }
}

/// `Σ coefficient(i + j) xⁱ yʲ`: the second difference of a power series, at `x`, 0 and `y`.
#[qfunction]
fn series(x: f64, y: f64, coefficient: impl Fn(usize) -> f64) -> f64 {
    let mut in_x = 0.0;
    let mut in_both = 0.0;
    for k in (0..TERMS).rev() {
        in_x = coefficient(k) + x * in_x;
        in_both = in_x + y * in_both;
    }
    in_both
}

/// `f(A)`, given the decomposition of `A`.
#[qfunction(derivative = change)]
pub(crate) fn apply<const D: usize>(function: Function, _a: Sym<D>, eigen: Eigen<D>) -> Sym<D> {
    eigen.compose(&function.arguments(&eigen).map(|x| function.value(x)))
}

#[qfunction]
fn change<const D: usize>(
    function: Function,
    a: Sym<D>,
    eigen: Eigen<D>,
    _result: Sym<D>,
    _dfunction: Function,
    da: Sym<D>,
    _deigen: Eigen<D>,
) -> Sym<D> {
    let slopes = slopes(function, a, eigen);
    let entries = (0..D).flat_map(|p| (p..D).map(move |q| (p, q)));
    entries.map(|(p, q)| slopes[p][q] * da[(p, q)]).sum()
}

/// For `p ≤ q`, the derivative of `f(A)` by the entries `(p, q)` and `(q, p)` together.
#[qfunction(derivative = curvatures)]
fn slopes<const D: usize>(function: Function, _a: Sym<D>, eigen: Eigen<D>) -> [[Sym<D>; D]; D] {
    let values = function.arguments(&eigen);
    let weights = Sym::<D>::from_fn(|i, j| function.first(values[i], values[j]));
    for_each_entry(&eigen, |unit| Sym::from_fn(|i, j| weights[(i, j)] * unit[(i, j)]))
}

#[qfunction]
fn curvatures<const D: usize>(
    function: Function,
    _a: Sym<D>,
    eigen: Eigen<D>,
    _slopes: [[Sym<D>; D]; D],
    _dfunction: Function,
    da: Sym<D>,
    _deigen: Eigen<D>,
) -> [[Sym<D>; D]; D] {
    let values = function.arguments(&eigen);
    // Entry `[i][(j, k)]`, for `i ≤ j ≤ k`.
    let differences: [Sym<D>; D] = array::from_fn(|i| {
        Sym::from_fn(
            |j, k| if i <= j { function.second(values[i], values[j], values[k]) } else { 0.0 },
        )
    });
    let weight = |i: usize, j: usize, k: usize| differences[i.min(k)][(i.max(k), j)];
    let change = da.transform(&eigen.vectors.transpose());
    for_each_entry(&eigen, |unit| {
        Sym::from_fn(|i, j| {
            let term = |k: usize| {
                let weight = weight(i, j, k);
                (weight * unit[(i, k)]) * change[(k, j)] + (weight * unit[(k, j)]) * change[(i, k)]
            };
            (0..D).map(term).sum()
        })
    })
}

/// Applies `map`, which works in the basis of eigenvectors, to a unit change of each distinct entry.
#[qfunction]
fn for_each_entry<const D: usize>(
    eigen: &Eigen<D>,
    map: impl Fn(Sym<D>) -> Sym<D>,
) -> [[Sym<D>; D]; D] {
    let v = eigen.vectors;
    let unit = |p: usize, q: usize| {
        Sym::<D>::from_fn(|i, j| {
            if p == q {
                v[(p, i)] * v[(p, j)]
            } else {
                v[(p, i)] * v[(q, j)] + v[(q, i)] * v[(p, j)]
            }
        })
    };
    array::from_fn(|p| {
        array::from_fn(|q| if p <= q { map(unit(p, q)).transform(&v) } else { Sym::zeros() })
    })
}
