//! Thin plates that are loaded in their plane, at small strain, in SI units.
//!
//! As in plane strain, each term is for a unit of thickness, so tractions and pressures on the edges are in Pa.

use quadrille_core::field::{Value, VectorGrad};
use quadrille_core::nalgebra::Matrix2;
use quadrille_core::qfunction;

use crate::{Elastic, Expansion};

/// `∫ ∇v : σ` with `σ = E ν / (1 − ν²) tr ε I + 2μ ε`, so that no stress crosses the plane. `ν` may be 1/2.
#[qfunction]
pub fn plane_stress(u: VectorGrad<2, 2>, material: &Elastic) -> VectorGrad<2, 2> {
    let Elastic { young, poisson } = *material;
    let mean = young * poisson / (1.0 - poisson * poisson) * u.0.trace();
    let shear = material.mu() * (u.0 + u.0.transpose());
    VectorGrad(shear + Matrix2::from_diagonal_element(mean))
}

/// `−∫ div v E / (1 − ν) α (T − T₀)`: the thermal strain's term, to add to [`plane_stress()`].
#[qfunction]
pub fn plane_stress_thermal_strain(
    temperature: Value,
    material: &Elastic,
    expansion: &Expansion,
) -> VectorGrad<2, 2> {
    let stress = -material.young / (1.0 - material.poisson) * expansion.strain(temperature.0);
    VectorGrad(Matrix2::from_diagonal_element(stress))
}
