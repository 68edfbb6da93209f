//! A map, point by point.

use quadrille_device::Result;
use quadrille_device::ir::Evaluator;
use quadrille_device::plugin::{Fault, Kernel, Launch, Map, Verdict};

use super::Vectors;

pub(super) struct MapLoops(pub Map);

impl Kernel for MapLoops {
    unsafe fn run(&mut self, launch: &Launch<'_>) -> Result<Verdict> {
        // SAFETY: our caller makes the same promise.
        let vectors = unsafe { Vectors::new(launch.arguments) };
        let map = &self.0;
        let points = launch.points;
        let sources: Vec<_> = (map.inputs.iter())
            .flat_map(|input| (0..input.components).map(move |c| (input, c)))
            .collect();
        let targets: Vec<_> = (map.outputs.iter())
            .flat_map(|output| (0..output.components).map(move |c| (output, c)))
            .collect();
        let mut totals: Vec<_> = (targets.iter())
            .map(|(output, _)| output.reduction.map_or(0.0, |reduction| reduction.identity()))
            .collect();
        let mut inputs = vec![0.0; sources.len()];
        let mut outputs = vec![0.0; targets.len()];
        let mut evaluator = Evaluator::new(&map.function, launch.parameters);
        for point in 0..points {
            for (value, &(input, c)) in inputs.iter_mut().zip(&sources) {
                let entry = if input.uniform { c } else { c * points + point };
                *value = vectors.get(input.argument, entry);
            }
            if let Err(refusal) = evaluator.run(&inputs, &mut outputs) {
                return Ok(Verdict::Failed(Fault { element: 0, point, refusal }));
            }
            for (index, &(output, c)) in targets.iter().enumerate() {
                match output.reduction {
                    Some(how) => totals[index] = how.combine(totals[index], outputs[index]),
                    None => vectors.set(output.argument, c * points + point, outputs[index]),
                }
            }
        }
        for (&(output, c), total) in targets.iter().zip(totals) {
            if output.reduction.is_some() {
                vectors.set(output.argument, c, total);
            }
        }
        Ok(Verdict::Passed)
    }
}
