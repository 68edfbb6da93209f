//! A force, or a source, at one point.

use quadrille_core::field::Value;
use quadrille_core::nalgebra::SVector;
use quadrille_core::{Operator, Quantity, qfunction};
use quadrille_mesh::error::ensure_size;

use super::FunctionSpace;
use crate::Result;

impl FunctionSpace {
    /// The term v(`point`) · `force`, at any point of the mesh. Like any load, it is evaluated for a
    /// right-hand side, or [scaled](Operator::scaled) by −1 and summed into a residual.
    #[doc(alias = "concentrated force", alias = "point source", alias = "Dirac")]
    pub fn point_load<const N: usize>(
        &self,
        point: impl AsRef<[f64]>,
        force: [f64; N],
    ) -> Result<Operator> {
        ensure_size(
            "the size of a point load",
            N,
            "the space's values have",
            self.width(Quantity::Value),
        )?;
        let out = &self.probe([point])?.space()?;
        Ok(Operator::new(
            &self.backend,
            point_load::Fields::<N> { force: &SVector::from(force), out },
        )?)
    }
}

#[qfunction]
fn point_load<const N: usize>(force: &SVector<f64, N>) -> Value<SVector<f64, N>> {
    Value(*force)
}
