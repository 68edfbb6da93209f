//! `/cpu/example`: a small backend, written on the public interface alone.
//!
//! It runs maps itself, by interpreting their IR, and hands plans to `/cpu/self`.

use quadrille::ir::Evaluator;
use quadrille::plugin::{
    Device, Fault, Kernel, Launch, Map, Options, Plan, PointLayout, Profile, Registration, Verdict,
};
use quadrille::{Backend, Result};

const NAME: &str = "/cpu/example";

// The low priority keeps the prefix `/cpu` from choosing it.
quadrille::register_backend!(Registration::new(NAME, 1, open).priority(-100));

fn open(_: &mut Options) -> Result<Box<dyn Device>> {
    Ok(Box::new(Example { delegate: Backend::new("/cpu/self")? }))
}

struct Example {
    delegate: Backend,
}

// SAFETY: the delegate works on the host's memory too, and the layout and profile are its own. The
// interpreter reaches only the entries that a map names.
unsafe impl Device for Example {
    fn resource(&self) -> String {
        NAME.into()
    }

    fn delegate(&self) -> Option<&Backend> {
        Some(&self.delegate)
    }

    fn profile(&self) -> Profile {
        self.delegate.device().profile()
    }

    fn point_layout(&self, points: [usize; 3], components: usize) -> PointLayout {
        self.delegate.device().point_layout(points, components)
    }

    fn compile_plan(&self, plan: &Plan) -> Result<Box<dyn Kernel>> {
        self.delegate.device().compile_plan(plan)
    }

    fn compile_map(&self, map: &Map) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(Interpreted(map.clone())))
    }
}

struct Interpreted(Map);

impl Kernel for Interpreted {
    unsafe fn run(&mut self, launch: &Launch<'_>) -> Result<Verdict> {
        let Map { inputs, outputs, function, .. } = &self.0;
        let mut evaluator = Evaluator::new(function, launch.parameters);
        let mut given = Vec::new();
        let mut results = vec![0.0; function.outputs().len()];
        for point in 0..launch.points {
            let place = |argument: usize, component: usize, is_single: bool| {
                let entry = if is_single { component } else { component * launch.points + point };
                launch.arguments[argument].address.wrapping_add(entry)
            };
            given.clear();
            for input in inputs {
                let places = (0..input.components).map(|c| place(input.argument, c, input.uniform));
                // SAFETY: the caller promises vectors that are long enough for the map.
                given.extend(places.map(|place| unsafe { *place }));
            }
            if let Err(refusal) = evaluator.run(&given, &mut results) {
                return Ok(Verdict::Failed(Fault { element: 0, point, refusal }));
            }
            let scalars = outputs.iter().flat_map(|out| (0..out.components).map(move |c| (out, c)));
            for ((output, component), &value) in scalars.zip(&results) {
                let place = place(output.argument, component, output.reduction.is_some());
                // SAFETY: as above, and nothing else uses an output meanwhile.
                let entry = unsafe { &mut *place };
                *entry = match output.reduction {
                    Some(reduction) if point > 0 => reduction.combine(*entry, value),
                    _ => value,
                };
            }
        }
        Ok(Verdict::Passed)
    }
}
