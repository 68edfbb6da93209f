//! Elastic solids. The unknown is the displacement `u`, and two dimensions are plane strain.
//!
//! At finite strain `F = I + ∇u` and `J = det F`. A law is the term `∫ ∇v : P`, with the first
//! Piola-Kirchhoff stress `P`, or the energy density `W` whose `QFunction::gradient` that is. Both keep
//! their digits however small the strain, and are exactly zero at rest.
//!
//! Each term is written once, for any law: [`solid()`] for a [`Solid`], and [`strain_energy()`] for a
//! [`Hyperelastic`] one. The functions that are named after a law are these, with the law chosen.

use quadrille_core::field::{Value, VectorGrad};
use quadrille_core::nalgebra::SMatrix;
use quadrille_core::qfunction;
use quadrille_core::tensor::Sym;

use crate::kinematics::{cauchy_green_less_identity, cofactors_less_identity, stretching, volume};

/// A law whose stress follows from the displacement gradient `H = ∇u` alone.
#[qfunction]
pub trait Solid {
    /// The first Piola-Kirchhoff stress, which at small strain is the stress.
    fn piola<const D: usize>(&self, h: &SMatrix<f64, D, D>) -> SMatrix<f64, D, D>;
}

/// A law that stores an energy.
#[qfunction]
pub trait Hyperelastic {
    /// The energy of a unit of undeformed volume, at the displacement gradient `H = ∇u`.
    fn energy<const D: usize>(&self, h: &SMatrix<f64, D, D>) -> f64;
}

/// `∫ ∇v : P`, for any law.
#[qfunction]
pub fn solid<L: Solid, const D: usize>(u: VectorGrad<D, D>, material: &L) -> VectorGrad<D, D> {
    VectorGrad(material.piola(&u.0))
}

/// `∫ W`, for any law. Its `QFunction::gradient` is the term `∫ ∇v : P`.
#[qfunction]
pub fn strain_energy<L: Hyperelastic, const D: usize>(u: VectorGrad<D, D>, material: &L) -> Value {
    Value(material.energy(&u.0))
}

/// An isotropic elastic material. As a law it is Hooke's, at small strain.
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Elastic {
    /// Young's modulus.
    pub young: f64,
    /// Poisson's ratio, between −1 and 1/2.
    pub poisson: f64,
}

#[qfunction]
impl Elastic {
    /// Lamé's first parameter.
    pub fn lambda(&self) -> f64 {
        self.young * self.poisson / ((1.0 + self.poisson) * (1.0 - 2.0 * self.poisson))
    }

    /// The shear modulus.
    pub fn mu(&self) -> f64 {
        self.young / (2.0 * (1.0 + self.poisson))
    }

    /// Hooke's law, `σ = λ tr ε I + 2μ ε`.
    pub fn stress<const D: usize>(&self, strain: &Sym<D>) -> Sym<D> {
        let pressure = self.lambda() * strain.trace();
        let shear = 2.0 * self.mu() * *strain;
        Sym::from_fn(|i, j| if i == j { shear[(i, j)] + pressure } else { shear[(i, j)] })
    }
}

#[qfunction]
impl Solid for Elastic {
    fn piola<const D: usize>(&self, h: &SMatrix<f64, D, D>) -> SMatrix<f64, D, D> {
        self.stress(&Sym::from_matrix(h)).to_matrix()
    }
}

#[qfunction]
impl Hyperelastic for Elastic {
    fn energy<const D: usize>(&self, h: &SMatrix<f64, D, D>) -> f64 {
        let strain = Sym::from_matrix(h);
        0.5 * self.stress(&strain).dot(&strain)
    }
}

/// `∫ ∇v : σ` at small strain.
#[qfunction]
pub fn linear_elasticity<const D: usize>(
    u: VectorGrad<D, D>,
    material: &Elastic,
) -> VectorGrad<D, D> {
    solid(u, material)
}

/// The neo-Hookean law that has these constants at small strain.
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NeoHookean(pub Elastic);

#[qfunction]
impl Solid for NeoHookean {
    fn piola<const D: usize>(&self, h: &SMatrix<f64, D, D>) -> SMatrix<f64, D, D> {
        let volume = volume(h);
        let mu = self.0.mu();
        // With J F⁻ᵀ = I + K, the stress is μ ∇u + (p − μ) K + p I, and each term vanishes at rest.
        let cofactors = cofactors_less_identity(h);
        let pressure = (self.0.lambda() * volume.log + mu * volume.change) / (1.0 + volume.change);
        let stress = mu * h + (pressure - mu) * cofactors;
        SMatrix::from_fn(|i, j| if i == j { stress[(i, i)] + pressure } else { stress[(i, j)] })
    }
}

#[qfunction]
impl Hyperelastic for NeoHookean {
    fn energy<const D: usize>(&self, h: &SMatrix<f64, D, D>) -> f64 {
        let volume = volume(h);
        self.0.mu() * stretching(h, &volume) + 0.5 * self.0.lambda() * volume.log.powi(2)
    }
}

/// `P = μ F + (λ ln J − μ) F⁻ᵀ`, the stress of [`neo_hookean_energy()`].
#[qfunction]
pub fn neo_hookean<const D: usize>(u: VectorGrad<D, D>, material: &Elastic) -> VectorGrad<D, D> {
    solid(u, &NeoHookean(*material))
}

/// `W = μ/2 (F : F − D) − μ ln J + λ/2 (ln J)²`.
#[qfunction]
pub fn neo_hookean_energy<const D: usize>(u: VectorGrad<D, D>, material: &Elastic) -> Value {
    strain_energy(u, &NeoHookean(*material))
}

/// The constants of [`mooney_rivlin_energy()`]. At small strain the shear modulus is `μ₁ + μ₂`, and
/// Lamé's first parameter is `λ + 2μ₂`.
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MooneyRivlin {
    /// `μ₁`, the modulus of the first invariant.
    pub mu_1: f64,
    /// `μ₂`, the modulus of the second invariant.
    pub mu_2: f64,
    /// `λ`, the modulus of the change of volume.
    pub lambda: f64,
}

#[qfunction]
impl Hyperelastic for MooneyRivlin {
    fn energy<const D: usize>(&self, h: &SMatrix<f64, D, D>) -> f64 {
        let Self { mu_1, mu_2, lambda } = *self;
        let volume = volume(h);
        // I₂ − 3 is twice I₁ − 3, and the second invariant of FᵀF − I.
        let strain = cauchy_green_less_identity(h);
        let second = 0.5 * (strain.trace().powi(2) - strain.norm_squared());
        let distortion = (mu_1 + 2.0 * mu_2) * stretching(h, &volume) + 0.5 * mu_2 * second;
        distortion + 0.5 * lambda * volume.log.powi(2)
    }
}

/// `W = μ₁/2 (I₁ − 3) + μ₂/2 (I₂ − 3) − (μ₁ + 2μ₂) ln J + λ/2 (ln J)²`, with the invariants of `FᵀF`.
#[qfunction]
pub fn mooney_rivlin_energy<const D: usize>(u: VectorGrad<D, D>, material: &MooneyRivlin) -> Value {
    strain_energy(u, material)
}
