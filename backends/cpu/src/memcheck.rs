//! `/cpu/self/memcheck`: the reference backend, on the watch for values that were never written.
//!
//! Write-only views and overwritten outputs start out full of a NaN that no arithmetic makes, and a
//! kernel refuses to read a vector that still holds it.

use std::sync::Arc;

use quadrille_device::ir::{Function, Port};
use quadrille_device::plugin::{
    Access, Device, INTERFACE_VERSION, Input, Kernel, Launch, Map, Options, Output, Plan, Profile,
    Registration, Verdict,
};
use quadrille_device::{Error, Result};

use crate::reference::Reference;

const NAME: &str = "/cpu/self/memcheck";
const POISON: u64 = 0x7ff8_dead_dead_dead;

quadrille_device::register_backend!(
    Registration::new(NAME, INTERFACE_VERSION, open)
        .priority(-10)
        .aliases(&["/cpu/self/memcheck/serial", "/cpu/self/memcheck/blocked"])
);

fn open(_: &mut Options) -> Result<Box<dyn Device>> {
    Ok(Box::new(Memcheck))
}

struct Memcheck;

// SAFETY: its kernels are the reference's, and so are its layout and profile.
unsafe impl Device for Memcheck {
    fn resource(&self) -> String {
        NAME.into()
    }

    fn profile(&self) -> Profile {
        Reference.profile()
    }

    fn poison(&self) -> Option<f64> {
        Some(f64::from_bits(POISON))
    }

    fn compile_plan(&self, plan: &Plan) -> Result<Box<dyn Kernel>> {
        let mut kernel = Checked::new(Reference.compile_plan(plan)?, &plan.function);
        let mut read = plan.function.inputs();
        let mut written = plan.function.outputs();
        for input in &plan.inputs {
            let arguments = match *input {
                Input::Nodal(ref nodal) => [Some(nodal.argument), nodal.prescribed],
                Input::Points { argument, .. } | Input::Element { argument, .. } => {
                    [Some(argument), None]
                }
                Input::Axis { .. } => [None; 2],
            };
            let ports = read.split_off(..input.scalars()).unwrap_or_default();
            for argument in arguments.into_iter().flatten() {
                kernel.watch(argument, ports);
            }
        }
        for output in &plan.outputs {
            let ports = written.split_off(..output.scalars()).unwrap_or_default();
            if let Output::Nodal(nodal) = output {
                kernel.watch(nodal.argument, ports);
            }
        }
        Ok(Box::new(kernel))
    }

    fn compile_map(&self, map: &Map) -> Result<Box<dyn Kernel>> {
        let mut kernel = Checked::new(Reference.compile_map(map)?, &map.function);
        let mut read = map.function.inputs();
        for input in &map.inputs {
            kernel.watch(input.argument, read.split_off(..input.components).unwrap_or_default());
        }
        Ok(Box::new(kernel))
    }
}

struct Checked {
    inner: Box<dyn Kernel>,
    function: String,
    /// Each argument that may be read or added to, and its field's name.
    watched: Vec<(usize, Arc<str>)>,
}

impl Checked {
    fn new(inner: Box<dyn Kernel>, function: &Function) -> Self {
        Self { inner, function: function.name().into(), watched: Vec::new() }
    }

    /// A field's scalars are called after it, with their indices appended.
    fn watch(&mut self, argument: usize, scalars: &[Port]) {
        let field = scalars.first().map(|first| first.name.trim_end_matches("_0"));
        self.watched.extend(field.map(|field| (argument, field.into())));
    }
}

impl Kernel for Checked {
    unsafe fn run(&mut self, launch: &Launch<'_>) -> Result<Verdict> {
        for vector in launch.arguments.iter().filter(|vector| vector.access == Access::Overwrite) {
            // SAFETY: the vector is ours to write, and overlaps no other.
            unsafe { std::slice::from_raw_parts_mut(vector.address, vector.len) }
                .fill(f64::from_bits(POISON));
        }
        for (argument, field) in &self.watched {
            let vector = launch.arguments[*argument];
            // SAFETY: the vector is ours to read, and nothing writes it meanwhile.
            let values = unsafe { std::slice::from_raw_parts(vector.address, vector.len) };
            let unwritten = values.iter().position(|value| value.to_bits() == POISON);
            if let Some(entry) = unwritten.filter(|_| vector.access != Access::Overwrite) {
                let what = format!("field `{field}` of `{}`", self.function);
                return Err(Error::Unwritten { what, entry });
            }
        }
        // SAFETY: our caller makes the same promise.
        unsafe { self.inner.run(launch) }
    }
}
