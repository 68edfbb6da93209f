//! Mass, the Laplacian and loads, in physical quantities. They serve on cells, faces and surfaces alike.

use quadrille_core::field::{Grad, Value, VectorGrad};
use quadrille_core::nalgebra::SVector;
use quadrille_core::qfunction;

/// `∫ v u`.
#[qfunction]
pub fn mass(u: Value) -> Value {
    u
}

/// `∫ v · u`, for `N` components.
#[qfunction]
pub fn vector_mass<const N: usize>(u: Value<SVector<f64, N>>) -> Value<SVector<f64, N>> {
    u
}

/// `∫ ∇v · ∇u`, in `D` dimensions. On a surface it is the Laplace-Beltrami operator.
#[qfunction]
pub fn laplace<const D: usize>(u: Grad<D>) -> Grad<D> {
    u
}

/// `∫ ∇v : ∇u`, for `N` components in `D` dimensions.
#[qfunction]
pub fn vector_laplace<const N: usize, const D: usize>(u: VectorGrad<N, D>) -> VectorGrad<N, D> {
    u
}

/// `∫ v f`, for a constant source, or a constant flux through faces.
#[qfunction]
pub fn load(source: &f64) -> Value {
    Value(*source)
}

/// `∫ v · f`, for a constant body force, or a constant traction on faces.
#[qfunction]
pub fn vector_load<const N: usize>(force: &SVector<f64, N>) -> Value<SVector<f64, N>> {
    Value(*force)
}
