//! `/cpu/self/ref`: the user's plain function in plain loops, which every other backend is tested against.

mod map;
mod nodal;
pub(crate) mod plan;

use quadrille_device::Result;
use quadrille_device::plugin::{
    Argument, Device, INTERFACE_VERSION, Kernel, Map, Options, Plan, Profile, Registration,
};

const NAME: &str = "/cpu/self/ref";

quadrille_device::register_backend!(
    Registration::new(NAME, INTERFACE_VERSION, open)
        .aliases(&["/cpu/self/ref/serial", "/cpu/self/ref/blocked"])
);

fn open(_: &mut Options) -> Result<Box<dyn Device>> {
    Ok(Box::new(Reference))
}

/// Runs one point of one element at a time, on the calling thread.
pub(crate) struct Reference;

// SAFETY: its kernels check every index, and run on the calling thread.
unsafe impl Device for Reference {
    fn resource(&self) -> String {
        NAME.into()
    }

    fn profile(&self) -> Profile {
        let mut profile = Profile::default();
        profile.runs_plain_functions = true;
        profile.flops_per_byte = 0.0;
        profile
    }

    fn compile_plan(&self, plan: &Plan) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(plan::PlanLoops::new(plan, self)))
    }

    fn compile_map(&self, map: &Map) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(map::MapLoops(map.clone())))
    }
}

/// The vectors of one run, with every index checked. An input may also be an output, so none is
/// ever held as a slice.
#[derive(Clone, Copy)]
struct Vectors<'a>(&'a [Argument]);

impl<'a> Vectors<'a> {
    /// # Safety
    /// The arguments must be valid as `Kernel::run` requires for as long as this is used.
    unsafe fn new(arguments: &'a [Argument]) -> Self {
        Self(arguments)
    }

    fn get(self, argument: usize, entry: usize) -> f64 {
        let vector = &self.0[argument];
        assert!(entry < vector.len);
        // SAFETY: the entry is in range, and `new` was promised that the vector is ours to read.
        unsafe { *vector.address.add(entry) }
    }

    /// A prescribed value. An absent node lies beyond the vector, and reads as zero.
    fn get_or_zero(self, argument: usize, entry: usize) -> f64 {
        if entry < self.0[argument].len { self.get(argument, entry) } else { 0.0 }
    }

    fn set(self, argument: usize, entry: usize, value: f64) {
        let vector = &self.0[argument];
        assert!(entry < vector.len);
        // SAFETY: the entry is in range, and `new` was promised that outputs are ours to write.
        unsafe { *vector.address.add(entry) = value }
    }

    fn zero(self, argument: usize) {
        let vector = &self.0[argument];
        // SAFETY: as for `set`, over the whole vector.
        unsafe { vector.address.write_bytes(0, vector.len) }
    }
}
