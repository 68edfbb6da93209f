//! Bodies of revolution, on a mesh of their cross-section, in SI units.
//!
//! The first coordinate is the radius `r`, and the second lies along the axis. Each term is that of the
//! whole body, with the factor `2π r`, so reactions are in N or W. A displacement is `(u_r, u_z)`; fix `u_r` on the axis.

use std::f64::consts::TAU;

use quadrille_core::field::{Grad, Normal, Position, Value, VectorGrad};
use quadrille_core::nalgebra::{Matrix2, Vector2};
use quadrille_core::qfunction;

use crate::thermal::restrained_stress;
use crate::{Elastic, Expansion, Film, GreyBody, Obstacle, radiation, rigid_contact, robin};

/// The radius of a point of the cross-section. Only terms on cells check it, since rounding may put a face of the
/// axis just beyond it.
#[qfunction]
fn radius(x: Position<2>) -> f64 {
    let r = x.0.x;
    assert!(
        r >= 0.0,
        "the radius is {r:e}; move the mesh so that its first coordinate is 0 on the axis"
    );
    r
}

/// `∫ v u 2π r`.
#[qfunction]
pub fn axisymmetric_mass(u: Value, x: Position<2>) -> Value {
    Value(TAU * x.0.x * u.0)
}

/// `∫ v f 2π r`, for a constant source in W/m³, or a constant flux through faces in W/m².
#[qfunction]
pub fn axisymmetric_load(x: Position<2>, source: &f64) -> Value {
    Value(TAU * x.0.x * *source)
}

/// `∫ ∇v · k ∇T 2π r`, for a `conductivity` `k` in W/(m K).
#[qfunction]
pub fn axisymmetric_conduction(
    temperature: Grad<2>,
    x: Position<2>,
    conductivity: &f64,
) -> Grad<2> {
    Grad(TAU * radius(x) * *conductivity * temperature.0)
}

/// [`robin()`] on a surface of revolution.
#[qfunction]
pub fn axisymmetric_robin(u: Value, x: Position<2>, film: &Film) -> Value {
    Value(TAU * x.0.x * robin(u, film).0)
}

/// [`radiation()`] from a surface of revolution.
#[qfunction]
pub fn axisymmetric_radiation(temperature: Value, x: Position<2>, surface: &GreyBody) -> Value {
    Value(TAU * x.0.x * radiation(temperature, surface).0)
}

/// `∫ (∇v : σ + v_r σ_θθ / r) 2π r` at small strain, where the hoop strain is `u_r / r`.
#[qfunction]
pub fn axisymmetric_elasticity(
    u: (Value<Vector2<f64>>, VectorGrad<2, 2>),
    x: Position<2>,
    material: &Elastic,
) -> (Value<Vector2<f64>>, VectorGrad<2, 2>) {
    let (value, gradient) = u;
    let r = radius(x);
    // A rule with points on the axis takes the limit there.
    let hoop = if r > 0.0 { value.0.x / r } else { gradient.0[(0, 0)] };
    let mean = material.lambda() * (gradient.0.trace() + hoop);
    let shear = material.mu() * (gradient.0 + gradient.0.transpose());
    let in_plane = shear + Matrix2::from_diagonal_element(mean);
    let around = mean + 2.0 * material.mu() * hoop;
    (Value(Vector2::new(TAU * around, 0.0)), VectorGrad(TAU * r * in_plane))
}

/// [`thermal_strain()`](crate::thermal_strain()) in a body of revolution, to add to [`axisymmetric_elasticity()`].
#[qfunction]
pub fn axisymmetric_thermal_strain(
    temperature: Value,
    x: Position<2>,
    material: &Elastic,
    expansion: &Expansion,
) -> (Value<Vector2<f64>>, VectorGrad<2, 2>) {
    let stress = TAU * restrained_stress(temperature.0, material, expansion);
    (Value(Vector2::new(stress, 0.0)), VectorGrad(Matrix2::from_diagonal_element(x.0.x * stress)))
}

/// `∫ v · f 2π r`, for a constant body force in N/m³, or a constant traction on faces in Pa.
#[qfunction]
pub fn axisymmetric_vector_load(x: Position<2>, force: &Vector2<f64>) -> Value<Vector2<f64>> {
    Value(TAU * x.0.x * *force)
}

/// [`pressure()`](crate::pressure()) on a surface of revolution.
#[qfunction]
pub fn axisymmetric_pressure(
    normal: Normal<2>,
    x: Position<2>,
    pressure: &f64,
) -> Value<Vector2<f64>> {
    Value(TAU * x.0.x * *pressure * normal.0)
}

/// [`rigid_contact()`] with an obstacle that is revolved too, as a circle on the axis is to a sphere.
#[qfunction]
pub fn axisymmetric_rigid_contact(
    u: Value<Vector2<f64>>,
    x: Position<2>,
    obstacle: &Obstacle<2>,
    stiffness: &f64,
) -> Value<Vector2<f64>> {
    Value(TAU * x.0.x * rigid_contact::<2>(u, x, obstacle, stiffness).0)
}
