//! Diffusion and advection of a scalar.

use quadrille_core::field::{Grad, PerElement, Stored, Value};
use quadrille_core::nalgebra::SVector;
use quadrille_core::qfunction;
use quadrille_core::tensor::Sym;

/// `∫ ∇v · K ∇u`, with a conductivity tensor at each point.
#[qfunction]
pub fn anisotropic_diffusion<const D: usize>(u: Grad<D>, conductivity: Stored<Sym<D>>) -> Grad<D> {
    Grad(conductivity.0 * u.0)
}

/// The conductivity `k(u) = k₀ exp(β u)`.
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ExponentialLaw {
    /// `k₀`, its value at `u = 0`.
    pub base: f64,
    /// `β`, its relative growth with `u`.
    pub growth: f64,
}

/// `∫ ∇v · k(u) ∇u`.
#[qfunction]
pub fn nonlinear_diffusion<const D: usize>(u: (Value, Grad<D>), law: &ExponentialLaw) -> Grad<D> {
    let (value, gradient) = u;
    let conductivity = law.base * (law.growth * value.0).exp();
    Grad(conductivity * gradient.0)
}

/// The constants of [`p_laplace()`].
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PowerLaw {
    /// `p`, which is above 1.
    pub exponent: f64,
    /// `ε`, which keeps the Jacobian regular where `∇u = 0`.
    pub regularization: f64,
}

/// `∫ ∇v · (ε² + |∇u|²)^(p/2 − 1) ∇u`.
#[qfunction]
pub fn p_laplace<const D: usize>(u: Grad<D>, law: &PowerLaw) -> Grad<D> {
    let squared = law.regularization.powi(2) + u.0.norm_squared();
    Grad(squared.powf(0.5 * law.exponent - 1.0) * u.0)
}

/// The constants of [`advection_diffusion()`].
#[qfunction]
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Transport {
    /// `κ`, which may be 0.
    pub diffusivity: f64,
    /// `f`.
    pub source: f64,
}

#[qfunction]
impl Transport {
    /// Transport with this diffusivity, and no source.
    pub const fn new(diffusivity: f64) -> Self {
        Self { diffusivity, source: 0.0 }
    }

    /// The same with a source.
    #[must_use]
    pub const fn with_source(mut self, source: f64) -> Self {
        self.source = source;
        self
    }
}

/// `∫ (v + τ a · ∇v) (a · ∇u − f) + κ ∇v · ∇u`: streamline-upwind Petrov-Galerkin (SUPG).
///
/// `τ = h (coth Pe − 1/Pe) / 2|a|` with `Pe = |a| h / 2κ`, where `h` is the spacing of an element's
/// nodes. That makes linear elements exact at the nodes in 1D. The stabilised residual has no
/// second derivatives.
#[qfunction]
pub fn advection_diffusion<const D: usize>(
    u: Grad<D>,
    velocity: Value<SVector<f64, D>>,
    spacing: PerElement<f64>,
    transport: &Transport,
) -> (Value, Grad<D>) {
    let residual = velocity.0.dot(&u.0) - transport.source;
    let tau = upwind_time(velocity.0.norm(), spacing.0, transport.diffusivity);
    (Value(residual), Grad(transport.diffusivity * u.0 + tau * residual * velocity.0))
}

/// SUPG's `τ`.
#[qfunction]
fn upwind_time(speed: f64, spacing: f64, diffusivity: f64) -> f64 {
    if speed == 0.0 && diffusivity == 0.0 {
        return 0.0;
    }
    let peclet = 0.5 * speed * spacing / diffusivity;
    if peclet < 0.05 {
        // The series, where coth Pe and 1/Pe would cancel.
        let squared = peclet * peclet;
        let series = 1.0 - squared * (1.0 / 15.0 - squared * (2.0 / 315.0 - squared / 1575.0));
        spacing * spacing / (12.0 * diffusivity) * series
    } else {
        // Beyond 20, coth is 1 to rounding; the bound keeps κ = 0 differentiable.
        (0.5 * spacing / peclet.min(20.0).tanh() - diffusivity / speed) / speed
    }
}
