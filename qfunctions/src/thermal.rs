//! Conduction, and the stress that a change of temperature makes at small strain, in SI units.

use quadrille_core::field::{Grad, Value, VectorGrad};
use quadrille_core::nalgebra::SMatrix;
use quadrille_core::qfunction;

use crate::Elastic;

/// `∫ ∇v · k ∇T`, for a constant `conductivity` `k` in W/(m K).
#[qfunction]
pub fn conduction<const D: usize>(temperature: Grad<D>, conductivity: &f64) -> Grad<D> {
    Grad(*conductivity * temperature.0)
}

/// An isotropic thermal strain, `α (T − T₀) I`.
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expansion {
    /// `α`, the coefficient of linear expansion, in 1/K.
    pub coefficient: f64,
    /// `T₀`, the temperature at which there is no such strain, in K.
    pub reference: f64,
}

#[qfunction]
impl Expansion {
    /// `α (T − T₀)`.
    pub fn strain(&self, temperature: f64) -> f64 {
        self.coefficient * (temperature - self.reference)
    }
}

/// `−∫ div v (3λ + 2μ) α (T − T₀)`. Added to [`linear_elasticity()`](crate::linear_elasticity()), it takes the
/// thermal strain off the strain that makes stress. Two dimensions are plane strain.
#[qfunction]
pub fn thermal_strain<const D: usize>(
    temperature: Value,
    material: &Elastic,
    expansion: &Expansion,
) -> VectorGrad<D, D> {
    VectorGrad(SMatrix::from_diagonal_element(restrained_stress(
        temperature.0,
        material,
        expansion,
    )))
}

/// The normal stress in a body that cannot expand in any direction.
#[qfunction]
pub(crate) fn restrained_stress(
    temperature: f64,
    material: &Elastic,
    expansion: &Expansion,
) -> f64 {
    -material.young / (1.0 - 2.0 * material.poisson) * expansion.strain(temperature)
}
