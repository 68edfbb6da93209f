//! The distance between a field and a function of position.

use quadrille_core::{Quadrature, Quantity, Vector};
use rayon::prelude::*;

use super::interpolate::Function;
use super::{FunctionSpace, PointValue, Sampler};
use crate::Result;

impl FunctionSpace {
    /// (∫ |field − exact|²)^½, on the host, with a rule exact to degree 2p + 4.
    pub fn l2_error<V: PointValue>(
        &self,
        field: &Vector,
        exact: impl Fn([f64; 3]) -> V + Sync,
    ) -> Result<f64> {
        self.distance(Quantity::Value, field, &self.erase(Quantity::Value, exact)?)
    }

    /// The same for the field's derivative, which `exact` gives: the curl in H(curl), the divergence
    /// in H(div), and otherwise the gradient of each component. In two dimensions a curl is a scalar.
    pub fn derivative_error<V: PointValue>(
        &self,
        field: &Vector,
        exact: impl Fn([f64; 3]) -> V + Sync,
    ) -> Result<f64> {
        let quantity = self.mapping().derivative();
        self.distance(quantity, field, &self.erase(quantity, exact)?)
    }

    fn distance(&self, quantity: Quantity, field: &Vector, exact: &Function) -> Result<f64> {
        let field = &self.local_values(field)?[..];
        let mut total = [0.0];
        for (block, cells) in self.sound_mesh()?.blocks().iter().enumerate() {
            let rule = Quadrature::exact_to(cells.cell(), 2 * self.order() + 4)?;
            let sampler = Sampler::new(self, block, &rule)?;
            let square = |index: usize| -> Result<f64> {
                let mut expected = vec![0.0; self.width(quantity)];
                let positions = sampler.positions(index)?;
                let jacobians = sampler.maps.jacobians(index)?;
                let found = sampler.sample_under(&jacobians, index, quantity, field)?;
                let mut sum = 0.0;
                for (point, found) in found.chunks(expected.len()).enumerate() {
                    exact(positions[point], &mut expected);
                    let square: f64 =
                        found.iter().zip(&expected).map(|(a, b)| (a - b).powi(2)).sum();
                    sum += square * rule.weights()[point] * jacobians[point].determinant.abs();
                }
                Ok(sum)
            };
            quadrille_core::ensure_host_memory(32 * cells.len() as u128)?;
            // Summing in the order of the cells keeps the result free of the number of threads.
            let squares: Result<Vec<_>> = self
                .backend
                .threads()
                .install(|| (0..cells.len()).into_par_iter().map(square).collect());
            total[0] += squares?.iter().sum::<f64>();
        }
        self.backend.communicator().map(|world| world.sum(&mut total)).transpose()?;
        Ok(total[0].sqrt())
    }
}
