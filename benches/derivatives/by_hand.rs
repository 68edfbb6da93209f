//! The neo-Hookean Jacobian, derived on paper, each with a function that stores its state.
//!
//! With `c = λ ln J − μ` and `L = dF F⁻¹`, the stress changes by `dP = μ dF + (λ tr L I − c Lᵀ) F⁻ᵀ`.

use quadrille::field::{RefVectorGrad, Stored, Weight};
use quadrille::gallery::Elastic;
use quadrille::nalgebra::Matrix3;
use quadrille::qfunction;
use quadrille::tensor::{Sym, determinant, inverse};

type Gradient = Matrix3<f64>;

/// The mesh's factors and the deformation, kept apart: 20 numbers.
#[qfunction]
#[derive(Clone, Copy)]
pub struct Material {
    inverse_jacobian: Gradient,
    volume: f64,
    inverse_deformation: Gradient,
    pressure: f64,
}

#[qfunction]
pub fn store_material(
    u: RefVectorGrad<3, 3>,
    jacobian: RefVectorGrad<3, 3>,
    weight: Weight,
    law: &Elastic,
) -> Stored<Material> {
    let inverse_jacobian = inverse(&jacobian.0);
    let deformation = Matrix3::identity() + u.0 * inverse_jacobian;
    Stored(Material {
        inverse_jacobian,
        volume: weight.0 * determinant(&jacobian.0),
        inverse_deformation: inverse(&deformation),
        pressure: law.lambda() * determinant(&deformation).ln() - law.mu(),
    })
}

#[qfunction]
pub fn material_form(
    du: RefVectorGrad<3, 3>,
    state: Stored<Material>,
    law: &Elastic,
) -> RefVectorGrad<3, 3> {
    let change = du.0 * state.inverse_jacobian;
    let spatial = stiffen(&(change * state.inverse_deformation), law.lambda(), state.pressure);
    let stress = law.mu() * change + spatial * state.inverse_deformation.transpose();
    RefVectorGrad(state.volume * stress * state.inverse_jacobian.transpose())
}

/// The same, merged into factors of the deformed mesh: 17 numbers.
#[qfunction]
#[derive(Clone, Copy)]
pub struct Spatial {
    to_deformed: Gradient,
    laplacian: Sym<3>,
    lambda: f64,
    pressure: f64,
}

#[qfunction]
pub fn store_spatial(
    u: RefVectorGrad<3, 3>,
    jacobian: RefVectorGrad<3, 3>,
    weight: Weight,
    law: &Elastic,
) -> Stored<Spatial> {
    let state = store_material(u, jacobian, weight, law).0;
    Stored(Spatial {
        to_deformed: state.inverse_jacobian * state.inverse_deformation,
        laplacian: law.mu() * state.volume * Sym::gram(&state.inverse_jacobian.transpose()),
        lambda: law.lambda() * state.volume,
        pressure: state.pressure * state.volume,
    })
}

#[qfunction]
pub fn spatial_form(du: RefVectorGrad<3, 3>, state: Stored<Spatial>) -> RefVectorGrad<3, 3> {
    let spatial = stiffen(&(du.0 * state.to_deformed), state.lambda, state.pressure);
    RefVectorGrad(du.0 * state.laplacian + spatial * state.to_deformed.transpose())
}

/// `λ tr L I − c Lᵀ`.
#[qfunction]
fn stiffen(l: &Gradient, lambda: f64, c: f64) -> Gradient {
    let swelling = lambda * l.trace();
    Matrix3::from_fn(|i, j| if i == j { swelling - c * l[(i, i)] } else { -c * l[(j, i)] })
}
