//! Bends a hyperelastic cantilever far beyond small strain, given nothing but its energy.
//!
//! The library differentiates the energy once for the residual, and again for Newton's Jacobian.
//! The beam is slender, so its tip must follow Euler's elastica.
//!
//! `cargo run --release --example beam [RESOURCE [PICTURE.png]]`

use quadrille::prelude::*;

const LENGTH: f64 = 16.0;

/// A neo-Hookean solid whose Young's modulus is 2μ, and whose Poisson's ratio is 0.
#[qfunction]
fn energy(u: VectorGrad<3, 3>, mu: &f64) -> Value {
    let f = Matrix3::identity() + u.0;
    let volume = f.determinant();
    assert!(volume > 0.0, "the material is turned inside out");
    Value(*mu * (0.5 * (f.norm_squared() - 3.0) - volume.ln()))
}

fn main() -> Result<()> {
    let backend = Backend::new(&std::env::args().nth(1).unwrap_or("/cpu/self".into()))?;
    let mesh = Mesh::cuboid(Cell::Hexahedron, &[10, 1, 1], &[0.0; 3], &[LENGTH, 1.0, 1.0])?;
    let space = FunctionSpace::h1(&backend, &mesh, 3)?.with_components(3)?.with_fixed(["xmin"])?;

    let fields = energy::Fields { u: &space, mu: &0.5, out: &space.constants(1)? };
    let residual = Operator::new(&backend, fields)?.gradient()?;
    // A force P on the free end, with P L² / E I = 2.
    let force = Vector3::new(0.0, 0.0, -2.0 / (12.0 * LENGTH * LENGTH));
    let load = gallery::vector_load::on::<3>(&space.on_faces("xmax")?, &force)?.evaluate()?;

    let u = Shared::new(space.zeros()?);
    let mut newton = Newton::new(&residual, &space, &u)?.right_hand_side(&load);
    for step in newton.ramp(4, |_| Ok(()))? {
        println!("load {:.3}: {}", step.load, step.report);
    }

    let u = newton.solution()?;
    let tip = space.probe([[LENGTH, 0.5, 0.5]])?.values(&u)?;
    let shortening = -tip[0] / LENGTH;
    let deflection = -tip[2] / LENGTH;
    println!("the tip moves {shortening:.4} L back and {deflection:.4} L down");
    assert!((shortening - 0.16064).abs() < 2e-3 && (deflection - 0.49346).abs() < 2e-3);
    if let Some(path) = std::env::args().nth(2) {
        Plot::new(&space, &u).displaced(&space, &u, 1.0).write(path)?;
    }
    Ok(())
}
