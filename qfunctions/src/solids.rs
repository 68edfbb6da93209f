//! Elastic solids. The unknown is the displacement `u`, and two dimensions are plane strain.
//!
//! At finite strain `F = I + ∇u` and `J = det F`. A law is the term `∫ ∇v : P`, with the first
//! Piola-Kirchhoff stress `P`, or the energy density `W` whose `QFunction::gradient` that is.

use quadrille_core::field::{Value, VectorGrad};
use quadrille_core::nalgebra::SMatrix;
use quadrille_core::qfunction;
use quadrille_core::tensor::{Sym, determinant, inverse};

/// An isotropic elastic material.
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

/// `∫ ∇v : σ` at small strain.
#[qfunction]
pub fn linear_elasticity<const D: usize>(
    u: VectorGrad<D, D>,
    material: &Elastic,
) -> VectorGrad<D, D> {
    VectorGrad(material.stress(&Sym::from_matrix(&u.0)).to_matrix())
}

/// `F` and `ln J`, from `∇u`. It refuses a point where the material has turned inside out.
#[qfunction]
pub(crate) fn deform<const D: usize>(gradient: &SMatrix<f64, D, D>) -> (SMatrix<f64, D, D>, f64) {
    let deformation = SMatrix::<f64, D, D>::identity() + gradient;
    let volume = determinant(&deformation);
    assert!(volume > 0.0, "the deformation inverts the material; take a smaller step");
    (deformation, volume.ln())
}

/// `P = μ F + (λ ln J − μ) F⁻ᵀ`, the stress of [`neo_hookean_energy()`].
#[qfunction]
pub fn neo_hookean<const D: usize>(u: VectorGrad<D, D>, material: &Elastic) -> VectorGrad<D, D> {
    let (deformation, log_volume) = deform(&u.0);
    let (lambda, mu) = (material.lambda(), material.mu());
    let pressure = lambda * log_volume - mu;
    VectorGrad(mu * deformation + pressure * inverse(&deformation).transpose())
}

/// `W = μ/2 (F : F − D) − μ ln J + λ/2 (ln J)²`.
#[qfunction]
pub fn neo_hookean_energy<const D: usize>(u: VectorGrad<D, D>, material: &Elastic) -> Value {
    let (deformation, log_volume) = deform(&u.0);
    let stretching = 0.5 * (deformation.norm_squared() - D as f64) - log_volume;
    Value(material.mu() * stretching + 0.5 * material.lambda() * log_volume.powi(2))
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

/// `W = μ₁/2 (I₁ − 3) + μ₂/2 (I₂ − 3) − (μ₁ + 2μ₂) ln J + λ/2 (ln J)²`, with the invariants of `FᵀF`.
#[qfunction]
pub fn mooney_rivlin_energy<const D: usize>(u: VectorGrad<D, D>, material: &MooneyRivlin) -> Value {
    let MooneyRivlin { mu_1, mu_2, lambda } = *material;
    let (deformation, log_volume) = deform(&u.0);
    let cauchy_green = Sym::gram(&deformation);
    // In plane strain the third stretch is 1.
    let unstretched = (3 - D) as f64;
    let first = cauchy_green.trace() + unstretched;
    let second = 0.5 * (first * first - cauchy_green.norm_squared() - unstretched);
    let distortion = 0.5 * (mu_1 * (first - 3.0) + mu_2 * (second - 3.0));
    Value(distortion + (0.5 * lambda * log_volume - mu_1 - 2.0 * mu_2) * log_volume)
}
