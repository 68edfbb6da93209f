//! A plan, element by element.

use std::sync::Arc;

use quadrille_device::Result;
use quadrille_device::ir::Evaluator;
use quadrille_device::plugin::{
    Access, Device, Fault, Input, Kernel, Launch, Output, Plan, PointLayout, Verdict,
};

use super::Vectors;
use super::nodal::Path;

/// A vector of values at the points, or on the elements.
struct Stored {
    argument: usize,
    components: usize,
    layout: PointLayout,
}

enum Source {
    Nodal(Path),
    Stored(Stored),
    /// A value for each point, the same in every element.
    Fixed(Arc<[f64]>),
}

enum Target {
    Nodal(Path),
    Stored(Stored),
}

pub(crate) struct PlanLoops {
    plan: Arc<Plan>,
    sources: Vec<Source>,
    targets: Vec<Target>,
    /// One element's inputs and outputs, each scalar at all the points in turn.
    inputs: Vec<f64>,
    outputs: Vec<f64>,
}

impl PlanLoops {
    /// Prepares `plan` for vectors in the point layouts of `device`.
    pub fn new(plan: &Plan, device: &dyn Device) -> Self {
        let at_points = |argument, components| Stored {
            argument,
            components,
            layout: device.point_layout(plan.points, components),
        };
        let source = |input: &Input| match *input {
            Input::Nodal(ref nodal) => Source::Nodal(Path::new(nodal)),
            Input::Points { argument, components } => {
                Source::Stored(at_points(argument, components))
            }
            Input::Element { argument, components } => {
                let layout =
                    PointLayout { point_stride: 0, ..device.point_layout([1; 3], components) };
                Source::Stored(Stored { argument, components, layout })
            }
            Input::Axis { direction, ref values } => {
                let stride: usize = plan.points[..direction].iter().product();
                let value = |point| values[point / stride % plan.points[direction]];
                Source::Fixed((0..plan.point_count()).map(value).collect())
            }
        };
        let target = |output: &Output| match *output {
            Output::Nodal(ref nodal) => Target::Nodal(Path::new(nodal)),
            Output::Points { argument, components } => {
                Target::Stored(at_points(argument, components))
            }
        };
        Self {
            plan: Arc::new(plan.clone()),
            sources: plan.inputs.iter().map(source).collect(),
            targets: plan.outputs.iter().map(target).collect(),
            inputs: Vec::with_capacity(plan.function.inputs().len() * plan.point_count()),
            outputs: vec![0.0; plan.function.outputs().len() * plan.point_count()],
        }
    }

    fn read(&mut self, vectors: Vectors<'_>, element: usize) {
        let points = self.plan.point_count();
        self.inputs.clear();
        for source in &mut self.sources {
            match source {
                Source::Nodal(path) => path.evaluate(vectors, element, &mut self.inputs),
                Source::Fixed(values) => self.inputs.extend_from_slice(values),
                Source::Stored(stored) => {
                    for index in 0..stored.components * points {
                        let entry = stored.layout.index(element, index % points, index / points);
                        self.inputs.push(vectors.get(stored.argument, entry));
                    }
                }
            }
        }
    }

    fn write(&mut self, vectors: Vectors<'_>, element: usize) {
        let points = self.plan.point_count();
        let mut values = self.outputs.as_slice();
        for target in &mut self.targets {
            match target {
                Target::Nodal(path) => path.integrate(vectors, element, &mut values),
                Target::Stored(stored) => {
                    for index in 0..stored.components * points {
                        let entry = stored.layout.index(element, index % points, index / points);
                        vectors.set(stored.argument, entry, values[index]);
                    }
                    values = &values[stored.components * points..];
                }
            }
        }
    }
}

impl Kernel for PlanLoops {
    unsafe fn run(&mut self, launch: &Launch<'_>) -> Result<Verdict> {
        // SAFETY: our caller makes the same promise.
        let vectors = unsafe { Vectors::new(launch.arguments) };
        for output in &self.plan.outputs {
            if let Output::Nodal(nodal) = output
                && launch.arguments[nodal.argument].access == Access::Overwrite
            {
                vectors.zero(nodal.argument);
            }
        }
        let plan = self.plan.clone();
        let function = &plan.function;
        let points = plan.point_count();
        let mut evaluator = Evaluator::new(function, launch.parameters);
        let mut inputs = vec![0.0; function.inputs().len()];
        let mut outputs = vec![0.0; function.outputs().len()];
        for element in 0..self.plan.elements {
            self.read(vectors, element);
            for point in 0..points {
                for scalar in 0..inputs.len() {
                    inputs[scalar] = self.inputs[scalar * points + point];
                }
                if let Err(refusal) = evaluator.run(&inputs, &mut outputs) {
                    return Ok(Verdict::Failed(Fault { element, point, refusal }));
                }
                for scalar in 0..outputs.len() {
                    self.outputs[scalar * points + point] = outputs[scalar];
                }
            }
            self.write(vectors, element);
        }
        Ok(Verdict::Passed)
    }
}
