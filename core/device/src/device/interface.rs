//! What a backend implements.

use std::any::Any;

use quadrille_base::{Error, Result};
use quadrille_element::plan::{Fault, Map, Plan, PointLayout, SparseProduct};
use quadrille_ir::{Function, Parameters};

use super::{Capabilities, DeviceReport, Threads};
use crate::Backend;

/// An open backend. Its work takes effect in the order in which it is given.
///
/// # Safety
/// The library hands a device's kernels the addresses of safe [`Vector`](crate::Vector)s, so:
///
/// - A kernel must stay within its arguments, and write only those that its plan or map writes. One
///   that works on the host's memory must be done with them when [`Kernel::run`] returns.
/// - [`Device::memory`], [`Device::point_layout`] and [`Device::profile`] must give the same answers
///   every time, and must describe what its kernels expect, also those that a delegate compiles.
/// - Each [`Buffer`] must own as many values as were asked for, at an address that does not change.
pub unsafe trait Device: Any + Send + Sync {
    /// The resource string of what really runs, with any options that were given.
    fn resource(&self) -> String;

    /// What it can do. By default, one that works on the host's memory runs host closures.
    fn capabilities(&self) -> Capabilities {
        let device_memory = self.memory().is_some();
        Capabilities { device_memory, host_closures: !device_memory, ..Capabilities::default() }
    }

    /// The backend that it hands some of its work to, if any.
    fn delegate(&self) -> Option<&Backend> {
        None
    }

    /// Every device that a backend of this kind can use here.
    fn devices(&self) -> Result<Vec<DeviceReport>> {
        Ok(vec![DeviceReport::new(0, "host", std::env::consts::ARCH)])
    }

    /// The host's threads on which work for this device is set up.
    fn threads(&self) -> &Threads {
        self.delegate().map_or_else(|| Threads::shared(), Backend::threads)
    }

    /// What the planner should know of this device.
    fn profile(&self) -> Profile {
        Profile::default()
    }

    /// The device's own memory, or `None` if its kernels work on the host's.
    fn memory(&self) -> Option<&dyn Memory> {
        None
    }

    /// How this device stores `components` values at points of the given shape.
    fn point_layout(&self, points: [usize; 3], components: usize) -> PointLayout {
        PointLayout::by_component(1, points.iter().product(), components)
    }

    /// A value that marks entries as unwritten. If a device that works on the host's memory has one,
    /// write-only views start out full of it, and a vector that still holds it cannot be read.
    fn poison(&self) -> Option<f64> {
        None
    }

    /// Says, without compiling it, why a function cannot run here.
    fn accepts(&self, _function: &Function) -> Result<()> {
        Ok(())
    }

    /// Says, without compiling it, how a plan would run and why, if not in this device's usual way.
    /// The words follow its function's name, as "runs in stages: …" does.
    fn delegation(&self, _plan: &Plan) -> Result<Option<String>> {
        Ok(None)
    }

    /// Prepares a plan. This is called once, just before its first run.
    fn compile_plan(&self, plan: &Plan) -> Result<Box<dyn Kernel>>;

    /// Prepares a map. This is called once, just before its first run.
    fn compile_map(&self, map: &Map) -> Result<Box<dyn Kernel>>;

    /// Starts to prepare a plan that will probably run, while the caller goes on. Finishing the result takes
    /// the place of [`Device::compile_plan`]. Only a device that claims `compiles_ahead` is asked.
    fn start_plan(&self, _plan: &Plan) -> Option<Started> {
        None
    }

    /// The same for a map.
    fn start_map(&self, _map: &Map) -> Option<Started> {
        None
    }

    /// Prepares a sparse product. This is called only if it claims [`Capabilities::sparse_products`].
    fn compile_product(&self, _product: &SparseProduct) -> Result<Box<dyn Kernel>> {
        Err(Error::invalid(
            "a backend that claims `sparse_products` must implement `compile_product`",
        ))
    }

    /// Lets the device hold back this thread's kernels until [`Device::end_batch`]. Batches nest.
    fn begin_batch(&self) {}

    /// Ends this thread's innermost batch.
    fn end_batch(&self) -> Result<()> {
        Ok(())
    }

    /// Queues whatever is held back, because the application is about to queue work of its own.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Waits until all work given so far is done.
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}

/// A kernel that is being prepared. Calling it waits for that, and dropping it gives the kernel up.
pub type Started = Box<dyn FnOnce() -> Result<Box<dyn Kernel>> + Send>;

/// What the planner should know of a device.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// Whether the device runs the user's own Rust function, which the planner must then leave whole.
    pub runs_plain_functions: bool,
    /// Roughly how many floating-point operations take as long as reading a byte from memory.
    pub flops_per_byte: f64,
}

impl Default for Profile {
    fn default() -> Self {
        Self { runs_plain_functions: false, flops_per_byte: 2.0 }
    }
}

/// Memory that the host cannot address.
pub trait Memory: Send + Sync {
    /// A buffer of `len` values, at least one, with any contents.
    fn allocate(&self, len: usize) -> Result<Box<dyn Buffer>>;

    /// Room for `len` values on their way to and from other ranks. Without it, a ghost vector passes whole
    /// through its vector's host copy.
    #[doc(hidden)]
    fn staging(&self, _len: usize) -> Result<Option<Box<dyn super::Staging>>> {
        Ok(None)
    }
}

/// An allocation on a device. Dropping it while work on it is in flight is allowed.
pub trait Buffer: Send + Sync {
    /// Its address on the device.
    fn address(&self) -> *mut f64;

    /// Sets every value to zero.
    fn zero(&mut self) -> Result<()>;

    /// Copies all its values from the host. `source` may change as soon as this returns.
    fn upload(&mut self, source: &[f64]) -> Result<()>;

    /// Copies all its values to the host, once earlier work is done.
    fn download(&self, target: &mut [f64]) -> Result<()>;

    /// Whether the application reads it by itself, so that its vector must leave its last values there.
    fn is_borrowed(&self) -> bool {
        false
    }
}

/// A compiled plan or map, with whatever scratch memory it needs.
pub trait Kernel: Send {
    /// Runs the kernel, or queues it.
    ///
    /// # Safety
    /// Each argument must address `len` values in the device's memory, `len` being enough for
    /// the plan or map that was compiled; one that is written must overlap no other; and nothing
    /// else may touch them until the work is done, but for later work on this device.
    /// There must be one set of parameters, of the right size, for each of the function's blocks.
    /// The plan or map must keep the rules in its type's documentation, as the library's own do.
    unsafe fn run(&mut self, launch: &Launch<'_>) -> Result<Verdict>;
}

/// The data for one run of a kernel.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Launch<'a> {
    /// The vectors.
    pub arguments: &'a [Argument],
    /// The values of the function's parameter arguments.
    pub parameters: &'a [&'a Parameters],
    /// The number of points of a map; unused by a plan.
    pub points: usize,
}

impl<'a> Launch<'a> {
    /// A run on these vectors and parameters.
    pub fn new(arguments: &'a [Argument], parameters: &'a [&'a Parameters], points: usize) -> Self {
        Self { arguments, parameters, points }
    }
}

/// A vector as a kernel sees it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Argument {
    /// Its first value, in the device's memory. It is aligned as an `f64`, and dangles if `len` is 0.
    pub address: *mut f64,
    /// Its length.
    pub len: usize,
    /// What the kernel does to it.
    pub access: Access,
}

impl Argument {
    /// The `len` values at `address`.
    pub fn new(address: *mut f64, len: usize, access: Access) -> Self {
        Self { address, len, access }
    }
}

/// What a kernel does to a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Only reads it.
    Read,
    /// Gives every entry a value, paying no heed to what was there.
    Overwrite,
    /// Adds into it (a plan), or updates it in place (a map).
    Update,
}

/// Whether any point was refused.
pub enum Verdict {
    /// None was, or none can be.
    Passed,
    /// At least one was.
    Failed(Fault),
    /// The kernel is still to finish.
    Pending(Box<dyn Pending>),
}

impl std::fmt::Debug for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Passed => f.write_str("Passed"),
            Self::Failed(fault) => f.debug_tuple("Failed").field(fault).finish(),
            Self::Pending(_) => f.debug_tuple("Pending").finish_non_exhaustive(),
        }
    }
}

/// The verdict on one run that was queued.
pub trait Pending: Send {
    /// Waits for that run to end.
    fn wait(&mut self) -> Result<Option<Fault>>;
}
