//! Forms on H(curl) and H(div), and time-harmonic waves. The library supplies the Piola maps.

use quadrille_core::field::{Curl, Div, Grad, Value};
use quadrille_core::nalgebra::SVector;
use quadrille_core::qfunction;
use quadrille_core::tensor::{Complex, Sym};

/// `∫ v · ε E`, with a permittivity tensor.
#[qfunction]
pub fn hcurl_mass<const D: usize>(
    u: Value<SVector<f64, D>>,
    permittivity: &Sym<D>,
) -> Value<SVector<f64, D>> {
    Value(*permittivity * u.0)
}

/// `∫ curl v · μ⁻¹ curl E`. The curl has `N` entries: three in 3D and one in 2D.
#[qfunction]
pub fn curl_curl<const N: usize>(u: Curl<N>, permeability: &Sym<N>) -> Curl<N> {
    Curl(permeability.inverse() * u.0)
}

/// `∫ v · K⁻¹ u`, the flux term of Darcy's law in mixed form.
#[qfunction]
pub fn hdiv_mass<const D: usize>(
    u: Value<SVector<f64, D>>,
    conductivity: &Sym<D>,
) -> Value<SVector<f64, D>> {
    Value(conductivity.inverse() * u.0)
}

/// `∫ c div v div u`.
#[qfunction]
pub fn div_div(u: Div, coefficient: &f64) -> Div {
    Div(*coefficient * u.0)
}

/// `∫ ∇v · ∇u − k² v u`. With time as `exp(−iωt)`, a medium absorbs where `Im k > 0`.
#[qfunction]
pub fn helmholtz<const D: usize>(
    u: (Value<Complex<f64>>, Grad<D, Complex<f64>>),
    wavenumber: &Complex<f64>,
) -> (Value<Complex<f64>>, Grad<D, Complex<f64>>) {
    let (value, gradient) = u;
    (Value(-(*wavenumber * *wavenumber) * value.0), gradient)
}

/// `−∮ i k v u`: added to [`helmholtz()`] on faces, it lets a wave that meets them squarely leave.
#[qfunction]
pub fn absorbing_boundary(
    u: Value<Complex<f64>>,
    wavenumber: &Complex<f64>,
) -> Value<Complex<f64>> {
    Value(Complex::new(wavenumber.im, -wavenumber.re) * u.0)
}
