//! Measures the volume and the surface area of a curved solid: a quarter of a thick pipe.
//!
//! An output bound to `constants` is integrated, over cells or over faces. The volume is found twice,
//! the second time from the boundary alone, as a third of the flux of x.
//!
//! `cargo run --release --example area [RESOURCE]`

use std::f64::consts::PI;

use quadrille::prelude::*;

#[qfunction]
fn one() -> Value {
    Value(1.0)
}

#[qfunction]
fn flux(x: Position<3>, n: Normal<3>) -> Value {
    Value(x.0.dot(&n.0) / 3.0)
}

fn main() -> Result<()> {
    let backend = Backend::new(&std::env::args().nth(1).unwrap_or("/cpu/self".into()))?;
    let polar = |[r, angle, z]: [f64; 3]| [r * angle.cos(), r * angle.sin(), z];
    let mesh = Mesh::cuboid(Cell::Hexahedron, &[1, 8, 2], &[1.0, 0.0, 0.0], &[2.0, PI / 2.0, 1.0])?;
    let space = FunctionSpace::h1(&backend, &mesh.mapped(4, polar)?, 4)?;
    let faces = space.on_boundary()?;

    let volume = one::on(&space.constants(1)?)?;
    let area = one::on(&faces.constants(1)?)?;
    let enclosed = flux::on(&faces.constants(1)?)?;

    for (name, integral, exact) in [
        ("volume", volume, 0.75 * PI),
        ("surface area", area, 3.0 * PI + 2.0),
        ("volume from the boundary", enclosed, 0.75 * PI),
    ] {
        let found = integral.evaluate()?.read()?[0];
        println!("{name}: {found:.10}, off by {:.1e}", found - exact);
        assert!((found - exact).abs() < 1e-7);
    }
    Ok(())
}
