//! Ogden's material, whose energy is a sum of powers of the principal stretches.
//!
//! Where two stretches are equal, as they all are at `F = I`, the eigenvectors have no derivative,
//! though the energy is smooth. So the two helpers here state their own derivatives. They take
//! `A = C − I`, since `C = FᵀF` has lost the digits of a small strain.

use quadrille_core::field::{Value, VectorGrad};
use quadrille_core::nalgebra::SMatrix;
use quadrille_core::qfunction;
use quadrille_core::tensor::{Eigen, Sym};

use crate::kinematics::{cauchy_green_less_identity, exp_remainder, volume};
use crate::solids::{Hyperelastic, strain_energy};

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
    strain_energy(u, material)
}

#[qfunction]
impl<const N: usize> Hyperelastic for Ogden<N> {
    fn energy<const D: usize>(&self, h: &SMatrix<f64, D, D>) -> f64 {
        let strain = cauchy_green_less_identity(h);
        let eigen = strain.eigen();
        let mut energy = 0.5 * self.lambda * volume(h).log.powi(2);
        for p in 0..N {
            let exponent = self.exponents[p];
            energy += self.moduli[p] / exponent * power_energy(strain, eigen, 0.5 * exponent);
        }
        energy
    }
}

/// `tr(C^q − I − q ln C)`, given the eigen-decomposition of `A`.
#[qfunction(derivative = power_energy_changes)]
fn power_energy<const D: usize>(_a: Sym<D>, eigen: Eigen<D>, q: f64) -> f64 {
    let exponents = eigen.values.map(|value| q * value.ln_1p());
    exponents.map(|x| exp_remainder(x, x.exp_m1())).sum()
}

/// `q (C^q − I) C⁻¹ : dA + tr((C^q − I) ln C) dq`. The change of `eigen` is that of `A` over again.
#[qfunction]
fn power_energy_changes<const D: usize>(
    a: Sym<D>,
    eigen: Eigen<D>,
    q: f64,
    _energy: f64,
    da: Sym<D>,
    _deigen: Eigen<D>,
    dq: f64,
) -> f64 {
    let stress = q * power_stress(a, eigen, q);
    let logarithms = eigen.values.map(|value| value.ln_1p());
    let by_exponent = logarithms.map(|log| (q * log).exp_m1() * log).sum();
    stress.dot(&da) + by_exponent * dq
}

/// `(C^q − I) C⁻¹`, given the eigen-decomposition of `A`.
#[qfunction(derivative = power_stress_changes)]
fn power_stress<const D: usize>(_a: Sym<D>, eigen: Eigen<D>, q: f64) -> Sym<D> {
    eigen.compose(&eigen.values.map(|value| principal_stress(value, q)))
}

/// The Daleckii-Krein formula: in the eigenbasis, each entry of `dA` is scaled by a divided difference.
#[qfunction]
fn power_stress_changes<const D: usize>(
    _a: Sym<D>,
    eigen: Eigen<D>,
    q: f64,
    _stress: Sym<D>,
    da: Sym<D>,
    _deigen: Eigen<D>,
    dq: f64,
) -> Sym<D> {
    let Eigen { values, vectors } = eigen;
    let change = da.transform(&vectors.transpose());
    let scaled = Sym::<D>::from_fn(|i, j| {
        let log = values[i].ln_1p();
        let lower_power = (q * log).exp() * (1.0 + values[i]).recip();
        // The divided difference of c^q is c^(q − 1) times this, with no loss of digits as the values meet.
        let gap = (values[j] - values[i]) * (1.0 + values[i]).recip();
        let relative = if i == j || gap == 0.0 { q } else { (q * gap.ln_1p()).exp_m1() / gap };
        let slope =
            (lower_power * relative - principal_stress(values[i], q)) * (1.0 + values[j]).recip();
        if i == j {
            slope * change[(i, i)] + lower_power * log * dq
        } else {
            slope * change[(i, j)]
        }
    });
    scaled.transform(&vectors)
}

/// `(c^q − 1) / c`, for `c = 1 + a`.
#[qfunction]
fn principal_stress(a: f64, q: f64) -> f64 {
    (q * a.ln_1p()).exp_m1() * (1.0 + a).recip()
}
