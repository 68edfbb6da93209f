//! Fluxes of a gas.

use quadrille::field::*;
use quadrille::gallery::*;
use quadrille::nalgebra::{Matrix4x2, Vector2, Vector4};

use super::*;
use crate::harness::{assert_close, assert_refused};

const GAS: Gas = Gas::new(1.4).with_viscosity(0.3, 0.7);
const NORMAL: Vector2<f64> = Vector2::new(0.6, 0.8);

fn state(density: f64, velocity: Vector2<f64>, pressure: f64) -> Value<Vector4<f64>> {
    let energy = pressure / 0.4 + 0.5 * density * velocity.norm_squared();
    Value(Vector4::new(density, density * velocity.x, density * velocity.y, energy))
}

fn normal_flux(q: Value<Vector4<f64>>) -> Vector4<f64> {
    euler::<2, 4>(q, &GAS).0 * NORMAL
}

#[test]
fn the_euler_flux_carries_mass_momentum_and_enthalpy() {
    let flux = euler::<2, 4>(state(2.0, Vector2::new(3.0, -1.0), 4.0), &GAS);
    let expected = Matrix4x2::new(6.0, -2.0, 22.0, -6.0, -6.0, 6.0, 72.0, -24.0);
    assert_close(flux.as_slice(), expected.as_slice(), 1e-15);
}

/// The flux of an ideal gas is homogeneous of degree 1, so `F'(q) q = F(q)`.
#[test]
fn the_euler_flux_is_its_jacobian_times_the_state() -> Outcome {
    let entry = find("euler")?;
    let backend = &oracle()?;
    let mut at = sample(entry, 5)?;
    at.insert("dq".into(), at["q"].clone());
    let flux = run(backend, &entry.qfunction()?, &at, 5)?;
    let product = run(backend, &entry.jacobian()?, &at, 5)?;
    assert_close(&product["dout"], &flux["out"], 1e-14);
    at.insert("q".into(), vec![-1.0; 25]);
    assert_refused(run(backend, &entry.qfunction()?, &at, 5), &["not positive"]);
    Ok(())
}

#[test]
fn the_viscous_flux_is_newtons_stress_and_fouriers_heat() {
    // At the origin u = (2, 1), ∇u = [[3, 5], [0, 0]], and p/ρ grows by 7 along y.
    let field = |x: f64, y: f64| {
        let density = 1.5 + 0.3 * x - 0.2 * y;
        state(density, Vector2::new(2.0 + 3.0 * x + 5.0 * y, 1.0), density * (4.0 + 7.0 * y)).0
    };
    // It is a cubic, for which this difference is exact.
    let slope = |x: f64, y: f64| {
        (8.0 * (field(x, y) - field(-x, -y))
            - (field(2.0 * x, 2.0 * y) - field(-2.0 * x, -2.0 * y)))
            / 1.5
    };
    let q = Value(field(0.0, 0.0));
    let gradient = Matrix4x2::from_columns(&[slope(0.125, 0.0), slope(0.0, 0.125)]);
    let viscous = euler::<2, 4>(q, &GAS).0 - navier_stokes((q, VectorGrad(gradient)), &GAS).0;
    let xx = 0.3 * 4.0;
    let xy = 0.3 * 5.0;
    let yy = 0.3 * -2.0;
    let heat = 0.3 / 0.7 * 3.5 * 7.0;
    let expected = Matrix4x2::new(0.0, 0.0, xx, xy, xy, yy, 2.0 * xx + xy, 2.0 * xy + yy + heat);
    assert_close(viscous.as_slice(), expected.as_slice(), 1e-13);
}

#[test]
fn the_hllc_flux_is_consistent_conservative_and_upwind() {
    let flux = |q, outside, normal| hllc(q, outside, Normal(normal), &GAS).0;
    for speed in [-5.0, -0.4, 0.0, 0.4, 5.0_f64] {
        let q = state(1.0, speed * NORMAL, 1.0);
        let outside = state(0.5, Vector2::new(0.7 * speed, speed), 0.3);
        assert_close(flux(q, q, NORMAL).as_slice(), normal_flux(q).as_slice(), 1e-14);
        let across = flux(q, outside, NORMAL);
        assert_close(across.as_slice(), (-flux(outside, q, -NORMAL)).as_slice(), 1e-14);
        if speed.abs() > 1.0 {
            assert_eq!(across, normal_flux(if speed > 0.0 { q } else { outside }));
        }
    }
}

#[test]
fn the_hllc_flux_keeps_a_contact_sharp_and_a_wall_tight() {
    let drift = 0.3 * NORMAL;
    let tangent = Vector2::new(-0.8, 0.6);
    let q = state(1.0, drift + tangent, 2.0);
    let outside = state(0.1, drift - tangent, 2.0);
    assert_close(
        hllc(q, outside, Normal(NORMAL), &GAS).as_slice(),
        normal_flux(q).as_slice(),
        1e-14,
    );

    // Against its mirror image, the gas is stopped by the pressure p + ρu (2u + c).
    let wall = hllc(q, state(1.0, tangent - drift, 2.0), Normal(NORMAL), &GAS);
    let pressure = 2.0 + 0.3 * (0.6 + 2.8_f64.sqrt());
    assert_close(wall.as_slice(), &[0.0, 0.6 * pressure, 0.8 * pressure, 0.0], 1e-14);
}
