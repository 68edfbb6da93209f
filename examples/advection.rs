//! Carries a spreading wave across a periodic square: ∂u/∂t + a · ∇u = κ Δu.
//!
//! Each Crank-Nicolson step solves (M + Δt/2 K) u′ = (M − Δt/2 K) u. One QFunction makes both
//! operators, and GMRES solves the first, which advection makes unsymmetric.
//!
//! `cargo run --release --example advection [RESOURCE [SERIES.pvd]]`

use std::f64::consts::TAU;

use quadrille::fem::solve::{Jacobi, Krylov};
use quadrille::prelude::*;

const VELOCITY: [f64; 2] = [1.0, 0.5];
const DIFFUSIVITY: f64 = 0.01;
const STEP: f64 = 0.005;
const STEPS: usize = 50;

/// M + weight · K.
#[qfunction]
fn shifted(u: (Value, Grad<2>), weight: &f64) -> (Value, Grad<2>) {
    let (Value(value), Grad(gradient)) = u;
    let advection = Vector2::new(VELOCITY[0], VELOCITY[1]).dot(&gradient);
    (Value(value + *weight * advection), Grad(*weight * DIFFUSIVITY * gradient))
}

fn exact(time: f64) -> impl Fn([f64; 3]) -> f64 {
    let wave = move |x: f64, speed: f64| (TAU * (x - speed * time)).sin();
    let decay = (-2.0 * DIFFUSIVITY * TAU * TAU * time).exp();
    move |[x, y, _]| decay * wave(x, VELOCITY[0]) * wave(y, VELOCITY[1])
}

fn main() -> Result<()> {
    let backend = Backend::new(&std::env::args().nth(1).unwrap_or("/cpu/self".into()))?;
    let mut series = std::env::args().nth(2).map(TimeSeries::new).transpose()?;
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 4)?;
    let mesh = mesh.with_periodic("xmax", "xmin")?.with_periodic("ymax", "ymin")?;
    let space = FunctionSpace::h1(&backend, &mesh, 5)?;

    let implicit = shifted::on(&space, &(0.5 * STEP))?;
    let explicit = shifted::on(&space, &(-0.5 * STEP))?;
    let jacobi = Jacobi::new(&implicit)?;
    let mut gmres = Krylov::gmres(30);

    let mut u = space.interpolate(exact(0.0))?;
    let mut b = space.zeros()?;
    let mut iterations = 0;
    for step in 1..=STEPS {
        explicit.apply(&u, &mut b)?;
        iterations += gmres.solve(&implicit, &jacobi, &b, &mut u)?.iterations();
        if let Some(series) = &mut series {
            series.write(step as f64 * STEP, &Vtu::new(&mesh).field("u", &space, &u))?;
        }
    }

    let error = space.l2_error(&u, exact(STEPS as f64 * STEP))?;
    println!("{STEPS} steps took {iterations} GMRES iterations; the L² error is {error:.2e}");
    assert!(error < 2e-4);
    Ok(())
}
