//! A small operator and a QFunction that use every kind of device data.

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::field::{Grad, Stored, Value};
use quadrille::{Backend, Cell, Operator, Pointwise, Result, Shared, Vector, qfunction};

use crate::harness::Outcome;

#[qfunction]
#[derive(Clone)]
pub struct Material {
    pub scale: f64,
    pub table: Vec<f64>,
}

/// Diffusion, with a conductivity from a table. An index beyond that is refused.
#[qfunction]
pub fn diffuse(u: Grad<2>, index: Value, material: &Material) -> Grad<2> {
    Grad(u.0 * (material.scale * material.table[index.0 as usize]))
}

#[qfunction]
pub fn root(x: Stored<f64>) -> Stored<f64> {
    assert!(x.0 >= 0.0, "negative");
    Stored(x.0.sqrt())
}

pub struct Problem {
    pub space: FunctionSpace,
    pub index: Shared<Vector>,
    pub material: Shared<Material>,
    pub operator: Operator,
    /// The function x₀, whose energy is the conductivity.
    pub x: Vector,
    pub y: Vector,
}

impl Problem {
    /// The conductivity starts as 2 × 10.
    pub fn new(backend: &Backend) -> Outcome<Self> {
        let space = FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Quadrilateral, 3)?, 2)?;
        let index = Shared::new(space.interpolate(|_| 1.5)?);
        let material = Shared::new(Material { scale: 2.0, table: vec![1.0, 10.0, 100.0] });
        let operator = Self::operator(&space, &index, &material)?;
        let x = space.interpolate(|x| x[0])?;
        let y = space.zeros()?;
        Ok(Self { space, index, material, operator, x, y })
    }

    pub fn operator(
        space: &FunctionSpace,
        index: &Shared<Vector>,
        material: &Shared<Material>,
    ) -> Outcome<Operator> {
        let fields = diffuse::Fields { u: space, index: &space.field(index), material, out: space };
        Ok(Operator::new(space.backend(), fields)?)
    }

    pub fn apply(&mut self) -> Result<()> {
        self.operator.apply(&self.x, &mut self.y)
    }

    /// x · Ax, rounded to nine places.
    pub fn energy(&mut self) -> Result<f64> {
        self.apply()?;
        Ok((self.x.dot(&self.y)? * 1e9).round() / 1e9)
    }
}

pub fn roots(backend: &Backend) -> Result<Pointwise> {
    Pointwise::new(backend, &root::qfunction()?)
}
