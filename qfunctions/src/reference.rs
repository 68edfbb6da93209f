//! Functions of reference quantities, for programs that keep their own geometric factors.
//!
//! A `build` function makes the factors from the Jacobian `J = ∂x/∂X` of the coordinates, and its
//! `apply` function reads them. The factors keep the sign of `det J`.

use quadrille_core::field::{RefGrad, RefValue, RefVectorGrad, Stored, Weight};
use quadrille_core::nalgebra::SVector;
use quadrille_core::qfunction;
use quadrille_core::tensor::{Sym, determinant, inverse};

/// Copies `N` components.
#[qfunction]
pub fn identity<const N: usize>(u: RefValue<[f64; N]>) -> RefValue<[f64; N]> {
    u
}

/// Multiplies `N` components by a number that is stored at each point.
#[qfunction]
pub fn scale<const N: usize>(u: RefValue<[f64; N]>, factor: Stored<f64>) -> RefValue<[f64; N]> {
    RefValue(u.0.map(|component| factor.0 * component))
}

/// `w det J`, for [`mass_apply()`] and [`vector_mass_apply()`].
#[qfunction]
pub fn mass_build<const D: usize>(jacobian: RefVectorGrad<D, D>, weight: Weight) -> Stored<f64> {
    Stored(weight.0 * determinant(&jacobian.0))
}

/// `w √det G` with `G = JᵀJ`: as [`mass_build()`], for cells of dimension `D` in a space of dimension `S`.
#[qfunction]
pub fn surface_mass_build<const S: usize, const D: usize>(
    jacobian: RefVectorGrad<S, D>,
    weight: Weight,
) -> Stored<f64> {
    Stored(weight.0 * Sym::gram(&jacobian.0).determinant().sqrt())
}

/// `∫ v u`, from stored factors.
#[qfunction]
pub fn mass_apply(u: RefValue, factor: Stored<f64>) -> RefValue {
    RefValue(factor.0 * u.0)
}

/// `∫ v · u` for `N` components, from stored factors.
#[qfunction]
pub fn vector_mass_apply<const N: usize>(
    u: RefValue<SVector<f64, N>>,
    factor: Stored<f64>,
) -> RefValue<SVector<f64, N>> {
    RefValue(factor.0 * u.0)
}

/// `w det J J⁻¹ J⁻ᵀ`, for [`poisson_apply()`] and [`vector_poisson_apply()`].
#[qfunction]
pub fn poisson_build<const D: usize>(
    jacobian: RefVectorGrad<D, D>,
    weight: Weight,
) -> Stored<Sym<D>> {
    let volume = weight.0 * determinant(&jacobian.0);
    Stored(volume * Sym::gram(&inverse(&jacobian.0).transpose()))
}

/// `w √det G G⁻¹` with `G = JᵀJ`: as [`poisson_build()`], for cells of dimension `D` in a space of
/// dimension `S`.
#[qfunction]
pub fn surface_poisson_build<const S: usize, const D: usize>(
    jacobian: RefVectorGrad<S, D>,
    weight: Weight,
) -> Stored<Sym<D>> {
    let metric = Sym::gram(&jacobian.0);
    let area = weight.0 * metric.determinant().sqrt();
    Stored(area * metric.inverse())
}

/// `∫ ∇v · ∇u`, from stored factors.
#[qfunction]
pub fn poisson_apply<const D: usize>(u: RefGrad<D>, factor: Stored<Sym<D>>) -> RefGrad<D> {
    RefGrad(factor.0 * u.0)
}

/// `∫ ∇v : ∇u` for `N` components, from stored factors.
#[qfunction]
pub fn vector_poisson_apply<const N: usize, const D: usize>(
    u: RefVectorGrad<N, D>,
    factor: Stored<Sym<D>>,
) -> RefVectorGrad<N, D> {
    RefVectorGrad(u.0 * factor.0)
}
