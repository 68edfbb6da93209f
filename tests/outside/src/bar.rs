//! One weak form and one Newton driver, for every material.

use fe::fem::solve::Newton;
use fe::gallery::vector_load;
use fe::prelude::*;

use crate::materials::Material;

/// `∫ ∇v : P`.
#[qfunction]
fn equilibrium<M: Material>(
    u: VectorGrad<3, 3>,
    material: &M,
) -> Result<VectorGrad<3, 3>, &'static str> {
    Ok(VectorGrad(material.first_piola(&(Matrix3::identity() + u.0))?))
}

/// The length of a unit cube that is held at one end and pulled at the other.
pub fn stretched_length<M: Material>(backend: &Backend, material: &M, pull: f64) -> Result<f64> {
    let mesh = Mesh::unit_box(Cell::Hexahedron, 2)?;
    let space = &FunctionSpace::h1(backend, &mesh, 1)?.with_components(3)?.with_fixed(["xmin"])?;
    let residual = equilibrium::on::<M>(space, material)?;
    let load = vector_load::on::<3>(&space.on_faces("xmax")?, &Vector3::new(pull, 0.0, 0.0))?;
    let load = load.evaluate()?;

    let u = Shared::new(space.zeros()?);
    Newton::new(&residual, space, &u)?.right_hand_side(&load).ramp(2, |_| Ok(()))?;
    Ok(1.0 + space.probe([[1.0, 0.5, 0.5]])?.values(&*u.read()?)?[0])
}
