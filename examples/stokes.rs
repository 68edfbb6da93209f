//! Solves Stokes flow, −div grad u + grad p = f and div u = 0, with Taylor-Hood elements, and checks
//! the errors against a known solution. Velocity and pressure lie end to end in one vector.
//!
//! `cargo run --release --example stokes [RESOURCE]`

use std::f64::consts::PI;

use quadrille::prelude::*;

/// What multiplies each test function: `v` and its gradient for the momentum, and `q` for the mass.
#[qfunction]
struct Residual {
    v: (Value<Vector2<f64>>, VectorGrad<2, 2>),
    q: Value,
}

/// `∇v : (∇u − p I) − v · f − q div u`.
#[qfunction]
fn stokes(u: VectorGrad<2, 2>, p: Value, x: Position<2>) -> Residual {
    let angle = PI * x.0;
    let force =
        PI * PI * Vector2::new(angle.x.sin() * angle.y.cos(), -3.0 * angle.x.cos() * angle.y.sin());
    let stress = u.0 - p.0 * Matrix2::identity();
    Residual { v: (Value(-force), VectorGrad(stress)), q: Value(-u.trace()) }
}

/// With this velocity and pressure no traction acts at x = 1, so that side is left free.
fn exact_velocity([x, y, _]: [f64; 3]) -> [f64; 2] {
    [(PI * x).sin() * (PI * y).cos(), -(PI * x).cos() * (PI * y).sin()]
}

fn exact_pressure([x, y, _]: [f64; 3]) -> f64 {
    PI * (PI * x).cos() * (PI * y).cos()
}

/// The L² errors of velocity and pressure on n × n squares, each cut in two.
fn errors(backend: &Backend, n: usize) -> Result<[f64; 2]> {
    let mesh = Mesh::unit_box(Cell::Triangle, n)?;
    let velocity = FunctionSpace::h1(backend, &mesh, 2)?
        .with_components(2)?
        .with_prescribed(["xmin", "ymin", "ymax"], exact_velocity)?;
    let pressure =
        FunctionSpace::h1(backend, &mesh, 1)?.with_integration(velocity.integration())?;
    let [u, p] = &Space::stack([velocity.space(), pressure.space()])?;
    let residual = Operator::new(backend, stokes::Fields { u, p, x: u, v: u, q: p })?;
    let x = Solver::new(&residual, [&velocity, &pressure]).solve()?;

    let errors = [
        velocity.l2_error(&Operator::unstack(backend, u)?.applied(&x)?, exact_velocity)?,
        pressure.l2_error(&Operator::unstack(backend, p)?.applied(&x)?, exact_pressure)?,
    ];
    println!("{n} × {n}: the errors are {:.2e} in u and {:.2e} in p", errors[0], errors[1]);
    Ok(errors)
}

fn main() -> Result<()> {
    let backend = Backend::new(&std::env::args().nth(1).unwrap_or("/cpu/self".into()))?;
    let coarse = errors(&backend, 8)?;
    let fine = errors(&backend, 16)?;
    let [in_u, in_p] = [0, 1].map(|unknown| (coarse[unknown] / fine[unknown]).log2());
    assert!(in_u > 2.9 && in_p > 1.9, "the rates are {in_u} and {in_p}, not 3 and 2");
    Ok(())
}
