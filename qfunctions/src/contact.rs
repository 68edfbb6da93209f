//! Frictionless contact with a rigid surface, by a penalty, in SI units.

use quadrille_core::field::{Position, Value};
use quadrille_core::nalgebra::SVector;
use quadrille_core::qfunction;

/// A rigid plane or sphere, which in two dimensions is a line or a circle.
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Obstacle<const D: usize> {
    /// A point of its surface, in m. To move the obstacle, move this.
    pub point: SVector<f64, D>,
    /// The direction that leaves the obstacle at that point, of any length.
    pub normal: SVector<f64, D>,
    /// The reciprocal of its radius, in 1/m: 0 for a plane, and negative for a cavity.
    pub curvature: f64,
}

impl<const D: usize> Obstacle<D> {
    /// The half-space behind the plane through `point`, from which `normal` points away.
    pub fn plane(point: [f64; D], normal: [f64; D]) -> Self {
        Self { point: point.into(), normal: normal.into(), curvature: 0.0 }
    }

    /// A ball, or with a negative `radius` all that is outside one.
    pub fn sphere(centre: [f64; D], radius: f64) -> Self {
        let normal = SVector::<f64, D>::from_fn(|i, _| if i + 1 == D { -1.0 } else { 0.0 });
        Self { point: SVector::from(centre) + radius * normal, normal, curvature: radius.recip() }
    }
}

/// `∮ v · k min(g, 0) ν`, a term of the residual. The displaced point `x + u` has the distance `g` from the
/// obstacle, whose normal there is `ν`.
///
/// The `stiffness` `k` is in Pa/m, so a contact pressure `p` sinks `p / k` into the obstacle. About 100 times
/// Young's modulus over the size of a cell is usual.
#[qfunction]
pub fn rigid_contact<const D: usize>(
    u: Value<SVector<f64, D>>,
    x: Position<D>,
    obstacle: &Obstacle<D>,
    stiffness: &f64,
) -> Value<SVector<f64, D>> {
    let length = obstacle.normal.norm();
    assert!(length > 0.0, "the obstacle's normal is zero; give the direction that leaves it");
    let normal = obstacle.normal / length;
    // Measured from the surface, so that a large radius costs no digits.
    let offset = (x.0 - obstacle.point) + u.0;
    let outward = normal + obstacle.curvature * offset;
    let radii = outward.norm();
    let gap = (normal + outward).dot(&offset) / (1.0 + radii);
    if radii == 0.0 {
        // The centre of a sphere, from which no direction is the nearest.
        return Value(SVector::zeros());
    }
    Value(*stiffness * gap.min(0.0) / radii * outward)
}
