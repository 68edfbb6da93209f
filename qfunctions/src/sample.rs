//! Made-up data on which an entry succeeds, for benchmarks and tests.

use quadrille_core::{Argument, Backend, ParameterSource, Pointwise, Result, Role, Vector};

use crate::Entry;
use crate::catalogue::Range;

/// The range of a field that an entry says nothing of.
const SMALL: Range = Range { field: "", centre: &[], radius: 0.1 };

/// Arguments for applying an [`Entry`] alone, each kind in the order of the function's.
#[non_exhaustive]
pub struct Sample {
    /// A vector for each input field.
    pub inputs: Vec<Vector>,
    /// A value for each parameter.
    pub parameters: Vec<Box<dyn ParameterSource>>,
    /// A vector for each output or state field.
    pub outputs: Vec<Vector>,
}

impl Sample {
    /// Applies the entry's function to these arguments.
    pub fn apply(&mut self, function: &Pointwise) -> Result<()> {
        let inputs: Vec<_> = self.inputs.iter().collect();
        let parameters: Vec<_> = self.parameters.iter().map(|parameter| &**parameter).collect();
        function.apply_slices(&inputs, &parameters, &mut Vec::from_iter(&mut self.outputs))
    }
}

impl std::fmt::Debug for Sample {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut debug = f.debug_struct("Sample");
        debug.field("inputs", &self.inputs).field("outputs", &self.outputs).finish_non_exhaustive()
    }
}

impl Entry {
    /// Default parameters, and scattered values that the function accepts at each of `points` points.
    /// They are the same on every run and every backend.
    pub fn sample(&self, backend: &Backend, points: usize) -> Result<Sample> {
        let mut sample =
            Sample { inputs: Vec::new(), parameters: self.parameters(), outputs: Vec::new() };
        for (number, argument) in (0..).zip(self.qfunction()?.arguments()) {
            let len = points.saturating_mul(argument.scalars());
            let values = self.values(argument, number, points);
            match argument.role {
                Role::Input => sample.inputs.push(Vector::from_fn(backend, len, values)?),
                Role::State => sample.outputs.push(Vector::from_fn(backend, len, values)?),
                Role::Output => sample.outputs.push(Vector::zeros(backend, len)?),
                _ => {}
            }
        }
        Ok(sample)
    }

    fn values(&self, argument: &Argument, seed: u64, points: usize) -> impl FnMut(usize) -> f64 {
        let named = self.ranges.iter().find(|range| *range.field == *argument.name);
        let Range { centre, radius, .. } = *named.unwrap_or(&SMALL);
        let mut rng = fastrand::Rng::with_seed(seed);
        move |index| centre.get(index / points).unwrap_or(&0.0) + radius * (2.0 * rng.f64() - 1.0)
    }
}
