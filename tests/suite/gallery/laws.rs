//! Closed forms for the plain functions of scalar laws and geometric factors.

use quadrille::field::*;
use quadrille::gallery::*;
use quadrille::nalgebra::{Matrix3x2, Vector1, Vector2, Vector3};
use quadrille::tensor::Sym;

use super::*;
use crate::harness::assert_close;

#[test]
fn identity_and_scale_act_on_each_component() {
    assert_eq!(identity(RefValue([1.0, -2.0])), RefValue([1.0, -2.0]));
    assert_eq!(scale(RefValue([1.0, -2.0]), Stored(3.0)), RefValue([3.0, -6.0]));
}

#[test]
fn surface_factors_measure_a_slanted_parallelogram() {
    let a = Vector3::new(1.0, 2.0, 2.0);
    let b = Vector3::new(3.0, 0.0, 1.0);
    let jacobian = RefVectorGrad(Matrix3x2::from_columns(&[a, b]));
    let area = a.cross(&b).norm();
    assert_near(surface_mass_build(jacobian, Weight(0.5)).0, 0.5 * area, 1e-15);
    // The function g · x has the reference gradient Jᵀg, and only the tangential part of g counts.
    let g = Vector3::new(0.3, -1.0, 0.7);
    let normal = a.cross(&b) / area;
    let reference = jacobian.0.transpose() * g;
    let flux = poisson_apply(RefGrad(reference), surface_poisson_build(jacobian, Weight(0.5)));
    assert_near(flux.dot(&reference), 0.5 * area * g.cross(&normal).norm_squared(), 1e-14);
}

#[test]
fn a_layered_medium_conducts_along_its_layers() {
    let along = Vector2::new(0.6, 0.8);
    let across = Vector2::new(-0.8, 0.6);
    let conductivity = Stored(5.0 * Sym::outer(&along) + 0.1 * Sym::outer(&across));
    let flux = anisotropic_diffusion(Grad(along + across), conductivity);
    assert_close(flux.as_slice(), (5.0 * along + 0.1 * across).as_slice(), 1e-15);
}

/// Kirchhoff's transform: `u = ln(1 + x) / β` carries the same flux everywhere.
#[test]
fn nonlinear_diffusion_has_a_logarithmic_steady_state() {
    let law = ExponentialLaw { base: 3.0, growth: 2.0 };
    for x in [0.0_f64, 0.7, 9.0] {
        let u = (Value(x.ln_1p() / 2.0), Grad(Vector1::new(0.5 / (1.0 + x))));
        assert_near(nonlinear_diffusion(u, &law)[0], 1.5, 1e-15);
    }
}

/// In 3D at p = 4, the gradient of the fundamental solution is `r^(-2/3)`, and its flux `r⁻²`.
#[test]
fn the_p_laplacian_has_its_fundamental_solution() {
    let law = PowerLaw { exponent: 4.0, regularization: 0.0 };
    let outward = Vector3::new(0.0, 0.6, 0.8);
    let flux = p_laplace(Grad(8.0_f64.powf(-2.0 / 3.0) * outward), &law);
    assert_close(flux.as_slice(), (outward / 64.0).as_slice(), 1e-15);
    let smoothed = PowerLaw { regularization: 2.0, ..law };
    assert_close(p_laplace(Grad(outward), &smoothed).as_slice(), (5.0 * outward).as_slice(), 1e-15);
}

/// The row of a node between two linear elements of length `h` vanishes on `exp(a x / κ) + f x / a`.
#[test]
fn supg_is_exact_at_the_nodes_in_one_dimension() {
    let h = 0.1;
    let transport = Transport::new(0.5).with_source(2.0);
    for speed in [0.49, 0.51, 10.0, -30.0, 250.0_f64] {
        let exact = |x: f64| (speed * x / 0.5).exp_m1() + 2.0 * x / speed;
        let term = |from: f64| {
            let slope = Grad(Vector1::new((exact(from + h) - exact(from)) / h));
            advection_diffusion(slope, Value(Vector1::new(speed)), PerElement(h), &transport)
        };
        let left = term(-h);
        let right = term(0.0);
        let terms = [0.5 * h * left.0.0, 0.5 * h * right.0.0, left.1[0], -right.1[0]];
        let size: f64 = terms.iter().map(|term| term.abs()).sum();
        assert_near(terms.iter().sum::<f64>() / size, 0.0, 1e-14);
    }
    let still = Value(Vector1::new(0.0));
    let pure = Transport::new(0.0).with_source(2.0);
    let slope = Grad(Vector1::new(1.0));
    assert_eq!(advection_diffusion(slope, still, PerElement(h), &transport).1[0], 0.5);
    assert_eq!(advection_diffusion(slope, still, PerElement(h), &pure).1[0], 0.0);
    assert_near(
        advection_diffusion(slope, Value(Vector1::new(4.0)), PerElement(h), &pure).1[0],
        h,
        1e-15,
    );
}

fn settled(voltage: f64) -> (f64, Gates) {
    let mut gates = State(Gates { m: 0.5, h: 0.5, n: 0.5 });
    (hodgkin_huxley(Value(voltage), &mut gates, &Membrane::SQUID, &1e18).0, gates.0)
}

#[test]
fn the_squid_axon_rests_at_minus_65_millivolts() {
    let (current, Gates { m, h, n }) = settled(-65.0);
    assert_close(&[m, h, n], &[0.0529, 0.5961, 0.3177], 1e-4);
    assert!(current.abs() < 0.01 && settled(-66.0).0 < -1.0 && settled(-64.0).0 > 1.0);
}

/// At −40 mV the formula for sodium's opening rate is 0/0, with limit 1 and slope 1/20.
#[test]
fn a_gate_takes_a_backward_euler_step_at_the_removable_singularity() -> Outcome {
    let mut gates = State(Gates { m: 0.2, h: 0.5, n: 0.5 });
    hodgkin_huxley(Value(-40.0), &mut gates, &Membrane::SQUID, &0.3);
    let closing = 4.0 * (-25.0_f64 / 18.0).exp();
    assert_near((gates.m - 0.2) / 0.3, 1.0 - gates.m - closing * gates.m, 1e-14);

    let entry = find("hodgkin_huxley")?;
    let mut at = sample(entry, 5)?;
    at.extend(data([
        ("voltage", &[-40.4, -40.2, -40.0, -39.8, -39.6]),
        ("gates", &[0.5; 15]),
        ("dvoltage", &[1.0; 5]),
    ]));
    let slopes = &run(&oracle()?, &entry.jacobian()?, &at, 5)?["dout"];
    let interpolated = (4.0 * (slopes[1] + slopes[3]) - (slopes[0] + slopes[4])) / 6.0;
    assert_near(slopes[2], interpolated, 1e-7);
    Ok(())
}
