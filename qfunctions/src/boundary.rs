//! Conditions on faces, in SI units. Each is a term of the residual: add it to the body's with `Operator::sum`.

use quadrille_core::field::{Normal, Value, VectorGrad};
use quadrille_core::nalgebra::SVector;
use quadrille_core::qfunction;

/// The Stefan-Boltzmann constant `σ`, in W/(m² K⁴).
const STEFAN_BOLTZMANN: f64 = 5.670_374_419_184_429e-8;

/// `∮ v · p n`: a pressure `p` in Pa, which pushes on the faces as they lie in the mesh.
#[qfunction]
pub fn pressure<const D: usize>(normal: Normal<D>, pressure: &f64) -> Value<SVector<f64, D>> {
    Value(*pressure * normal.0)
}

/// `∮ v · p J F⁻ᵀ n`: a pressure `p` in Pa, which turns and grows with the faces as the displacement `u`
/// moves them. Its Jacobian is not symmetric where the loaded faces have a free edge.
#[qfunction]
pub fn follower_pressure<const D: usize>(
    u: VectorGrad<D, D>,
    normal: Normal<D>,
    pressure: &f64,
) -> Value<SVector<f64, D>> {
    // By Cayley-Hamilton, J F⁻ᵀ is a polynomial in ∇u of degree D − 1.
    let trace = u.0.trace();
    let once = u.0.tr_mul(&normal.0);
    let mut area = normal.0 + (trace * normal.0 - once);
    if D == 3 {
        let second = 0.5 * (trace * trace - (u.0 * u.0).trace());
        area += second * normal.0 - trace * once + u.0.tr_mul(&once);
    }
    Value(*pressure * area)
}

/// The constants of [`robin()`].
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Film {
    /// `h`, the heat transfer coefficient, in W/(m² K).
    pub coefficient: f64,
    /// `u∞`, the temperature of the surroundings, in K.
    pub ambient: f64,
}

/// `∮ v h (u − u∞)`: the Robin condition `−k ∂u/∂n = h (u − u∞)`, as of convection to a fluid.
#[qfunction]
pub fn robin(u: Value, film: &Film) -> Value {
    Value(film.coefficient * (u.0 - film.ambient))
}

/// The constants of [`radiation()`].
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GreyBody {
    /// `ε`, between 0 and 1.
    pub emissivity: f64,
    /// `T∞`, the temperature of the surroundings, in K.
    pub ambient: f64,
}

/// `∮ v ε σ (T⁴ − T∞⁴)`, in W, for a temperature `T` in K: radiation to large surroundings.
///
/// Below 0 K, where an iterate of Newton's method may stray, `T⁴` is negated, so that there is no second solution.
#[qfunction]
pub fn radiation(temperature: Value, surface: &GreyBody) -> Value {
    let own = temperature.0;
    let ambient = surface.ambient;
    let difference = if own >= 0.0 {
        // The factors keep their digits near equilibrium.
        (own - ambient) * (own + ambient) * (own * own + ambient * ambient)
    } else {
        -(own.powi(4) + ambient.powi(4))
    };
    Value(surface.emissivity * STEFAN_BOLTZMANN * difference)
}
