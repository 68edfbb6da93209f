//! Ogden's material, whose energy is a sum of powers of the principal stretches.
//!
//! Where two stretches are equal, as they all are at `F = I`, the eigenvectors have no derivative,
//! though the energy is smooth. So the two helpers here state their own derivatives.

use quadrille_core::field::{Value, VectorGrad};
use quadrille_core::qfunction;
use quadrille_core::tensor::{Eigen, Sym};

use crate::solids::deform;

/// The constants of [`ogden_energy()`]. At small strain the shear modulus is `Σ μₚαₚ / 2`.
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ogden<const N: usize> {
    /// The modulus `μₚ` of each term.
    pub moduli: [f64; N],
    /// The exponent `αₚ` of each term, which has the sign of its modulus and is not 0.
    pub exponents: [f64; N],
    /// Lamé's first parameter.
    pub lambda: f64,
}

/// `W = Σₚ μₚ ((Σᵢ sᵢ^αₚ − D) / αₚ − ln J) + λ/2 (ln J)²`, with `N` terms and the principal stretches `sᵢ`.
///
/// Its first and second derivatives are exact, at equal stretches too.
#[qfunction]
pub fn ogden_energy<const D: usize, const N: usize>(
    u: VectorGrad<D, D>,
    material: &Ogden<N>,
) -> Value {
    let (deformation, log_volume) = deform(&u.0);
    let cauchy_green = Sym::gram(&deformation);
    let eigen = cauchy_green.eigen();
    let mut energy = 0.5 * material.lambda * log_volume.powi(2);
    for p in 0..N {
        let exponent = material.exponents[p];
        let stretches = trace_of_power(cauchy_green, eigen, 0.5 * exponent);
        energy += material.moduli[p] * ((stretches - D as f64) / exponent - log_volume);
    }
    Value(energy)
}

/// `tr C^q`, given the eigen-decomposition of `C`.
#[qfunction(derivative = trace_of_power_changes)]
fn trace_of_power<const D: usize>(_c: Sym<D>, eigen: Eigen<D>, q: f64) -> f64 {
    eigen.values.map(|value| value.powf(q)).sum()
}

/// `q C^(q − 1) : dC + tr(C^q ln C) dq`. The change of `eigen` is that of `C` over again.
#[qfunction]
fn trace_of_power_changes<const D: usize>(
    c: Sym<D>,
    eigen: Eigen<D>,
    q: f64,
    _trace: f64,
    dc: Sym<D>,
    _deigen: Eigen<D>,
    dq: f64,
) -> f64 {
    let lower = q * power(c, eigen, q - 1.0);
    let by_exponent = eigen.values.map(|value| value.powf(q) * value.ln()).sum();
    lower.dot(&dc) + by_exponent * dq
}

/// `C^q`, given the eigen-decomposition of `C`.
#[qfunction(derivative = power_changes)]
fn power<const D: usize>(_c: Sym<D>, eigen: Eigen<D>, q: f64) -> Sym<D> {
    eigen.compose(&eigen.values.map(|value| value.powf(q)))
}

/// The Daleckii-Krein formula: in the eigenbasis, each entry of `dC` is scaled by a divided difference.
#[qfunction]
fn power_changes<const D: usize>(
    _c: Sym<D>,
    eigen: Eigen<D>,
    q: f64,
    _power: Sym<D>,
    dc: Sym<D>,
    _deigen: Eigen<D>,
    dq: f64,
) -> Sym<D> {
    let Eigen { values, vectors } = eigen;
    let change = dc.transform(&vectors.transpose());
    let scaled = Sym::<D>::from_fn(|i, j| {
        if i == j {
            values[i].powf(q) * (q / values[i] * change[(i, i)] + values[i].ln() * dq)
        } else {
            power_slope(values[i], values[j], q) * change[(i, j)]
        }
    });
    scaled.transform(&vectors)
}

/// `(b^q − a^q) / (b − a)`, with no loss of digits as `b` nears `a`.
#[qfunction]
fn power_slope(a: f64, b: f64, q: f64) -> f64 {
    let gap = (b - a) / a;
    let relative = if gap == 0.0 { q } else { (q * gap.ln_1p()).exp_m1() / gap };
    a.powf(q) / a * relative
}
