//! The length, area or volume of a mesh.

use quadrille_core::field::Value;
use quadrille_core::{
    Backend, Basis, Element, Geometry, Operator, Quadrature, Restriction, Shared, Space, Vector,
    qfunction,
};

use super::Mesh;
use crate::Result;

impl Mesh {
    /// The length, area or volume of the cells, integrated by an operator on `backend`.
    pub fn measure(&self, backend: &Backend) -> Result<f64> {
        let coordinates = Shared::new(Vector::from_slice(backend, &self.coordinates)?);
        let maps = self.block_maps()?;
        let geometries = Geometry::of_mesh(&coordinates, maps.clone(), false, None)?;
        let space = |((restriction, element), geometry): ((Restriction, Element), _)| {
            // A volume's integrand is a polynomial. That of a curved surface is a square root.
            let is_polynomial =
                self.dimension() == self.space_dimension || element.len() <= self.dimension() + 1;
            let order = element.order();
            let points = if is_polynomial { (3 * order).div_ceil(2) } else { 3 * order + 5 };
            let basis = Basis::new(&element, &Quadrature::gauss(element.cell(), points)?)?;
            Space::new(restriction, basis)?.with_geometry(geometry)
        };
        let spaces = maps.into_iter().zip(&geometries).map(space);
        let cells = Space::join(spaces.collect::<quadrille_core::Result<Vec<_>>>()?)?;
        let integral = Operator::new(backend, one::Fields { out: &cells.constants(1)? })?;
        let mut measure = [integral.evaluate()?.read()?[0]];
        self.distribution().map(|whole| whole.world.sum(&mut measure)).transpose()?;
        Ok(measure[0])
    }
}

#[qfunction]
fn one() -> Value {
    Value(1.0)
}
