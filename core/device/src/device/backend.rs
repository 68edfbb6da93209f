//! The user's handle to a place where things run.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use quadrille_base::{Error, Result};

use super::{Capabilities, Device, DeviceReport, Threads, registry};
use crate::Communicator;

/// Where vectors live and operators run, chosen by a resource string. Clones refer to the same backend.
///
/// | Resource | Runs |
/// |---|---|
/// | `/cpu/self` | SIMD machine code on every core |
/// | `/cpu/self/ref` | the user's function as written, in plain loops |
/// | `/gpu/cuda/gen`, `/gpu/hip/gen` | one fused kernel for each operator |
/// | `/gpu/cuda/ref`, `/gpu/hip/ref` | one kernel for each stage |
///
/// A prefix such as `/gpu` picks the best backend below it that this machine can run. Options follow
/// a colon: `/cpu/self:threads=1`. Alternatives are tried in turn: `/gpu|/cpu/self`.
#[derive(Clone)]
pub struct Backend(Arc<Inner>);

struct Inner {
    // Declared first, so that the kernels are dropped before their device.
    builtins: OnceLock<Box<dyn Any + Send + Sync>>,
    resource: String,
    device: Box<dyn Device>,
    world: OnceLock<Communicator>,
}

impl Backend {
    /// Opens the backend that `resource` names. A GPU resource never falls back to the CPU unasked.
    pub fn new(resource: &str) -> Result<Self> {
        registry::open(resource).map(Self::from_device)
    }

    /// Opens the backend that `QUADRILLE_BACKEND` names, or else `/cpu/self`.
    pub fn from_env() -> Result<Self> {
        let resource =
            std::env::var_os("QUADRILLE_BACKEND").filter(|resource| !resource.is_empty());
        Self::new(&resource.as_deref().map_or("/cpu/self".into(), std::ffi::OsStr::to_string_lossy))
    }

    /// The name of every registered backend, whether or not this machine can run it.
    pub fn registered() -> Vec<&'static str> {
        registry::names()
    }

    /// Wraps a device that was opened without the registry.
    pub fn from_device(device: Box<dyn Device>) -> Self {
        Self(Arc::new(Inner {
            builtins: OnceLock::new(),
            resource: device.resource(),
            device,
            world: OnceLock::new(),
        }))
    }

    /// Makes this backend, clones included, one rank's share of a parallel run. Its vectors are then
    /// parts of longer ones: dot products, norms and a QFunction's `Sum` and `Max` span the ranks, and
    /// are collective. With one rank nothing changes.
    pub fn across(self, world: &Communicator) -> Result<Self> {
        if world.size() > 1 && self.0.world.get_or_init(|| world.clone()) != world {
            return Err(Error::wrong_ranks("this backend already spans other ranks; open another"));
        }
        Ok(self)
    }

    /// The ranks that it spans, if there are several.
    pub fn communicator(&self) -> Option<&Communicator> {
        self.0.world.get()
    }

    /// Whether an error that has spoilt some outputs waits in them. On ranks a failed point does, until
    /// they are read or summed, so that no rank leaves out the collective calls that follow.
    #[doc(hidden)]
    pub fn postpones(&self, error: &Error) -> bool {
        matches!(error, Error::PointFailure { .. }) && self.communicator().is_some()
    }

    /// What is left to report now of an outcome that the outputs hold too.
    #[doc(hidden)]
    pub fn postponed(&self, outcome: Result<()>) -> Result<()> {
        outcome.or_else(|error| if self.postpones(&error) { Ok(()) } else { Err(error) })
    }

    /// The resource string of what really runs.
    pub fn resource(&self) -> &str {
        &self.0.resource
    }

    /// What it can do.
    pub fn capabilities(&self) -> Capabilities {
        self.device().capabilities()
    }

    /// The backend that it hands some of its work to, if any.
    pub fn delegate(&self) -> Option<&Self> {
        self.device().delegate()
    }

    /// Every device that a backend of this kind can use here, in the order of their `device_id`.
    pub fn devices(&self) -> Result<Vec<DeviceReport>> {
        self.device().devices()
    }

    /// The host's threads that the option `threads` gives it. Numbering, assembly, solvers and output
    /// run on them.
    pub fn threads(&self) -> &Threads {
        self.device().threads()
    }

    /// Waits until all work given to this backend is done.
    pub fn synchronize(&self) -> Result<()> {
        self.device().synchronize()
    }

    /// Does `work`, and lets the backend submit the kernels that it gives as a whole. Results are the same.
    ///
    /// This pays where kernels take only microseconds. When the same kernels recur on the same vectors
    /// and parameters, as in the iterations of a solver, CUDA replays them as one graph.
    pub fn batch<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        /// Ends the batch if `work` fails or panics, whose report then takes precedence.
        struct Open<'a>(&'a dyn Device);

        impl Drop for Open<'_> {
            fn drop(&mut self) {
                let _ = self.0.end_batch();
            }
        }

        self.device().begin_batch();
        let open = Open(self.device());
        let outcome = work()?;
        std::mem::forget(open);
        self.device().end_batch()?;
        Ok(outcome)
    }

    /// The device, if it has the type `D`. This is how a backend's crate adds methods of its own.
    pub fn downcast<D: Device>(&self) -> Option<&D> {
        (self.device() as &dyn Any).downcast_ref()
    }

    /// The device itself, for a backend that delegates to this one.
    pub fn device(&self) -> &dyn Device {
        &*self.0.device
    }

    /// The kernels of vector arithmetic, which live as long as the backend. Their type is the caller's.
    pub(crate) fn builtins<T: Default + Send + Sync + 'static>(&self) -> &T {
        let builtins = self.0.builtins.get_or_init(|| Box::new(T::default()));
        builtins.downcast_ref().expect("a backend keeps one type of built-in kernels")
    }

    /// Checks that `what`, which lives on `owner`, can be used here.
    #[doc(hidden)]
    pub fn ensure_owns(&self, what: impl std::fmt::Display, owner: &Self) -> Result<()> {
        if self == owner {
            return Ok(());
        }
        Err(Error::WrongBackend {
            what: what.to_string(),
            found: owner.resource().into(),
            expected: self.resource().into(),
        })
    }
}

/// Two handles are equal if one is a clone of the other.
impl PartialEq for Backend {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Backend {}

impl std::fmt::Debug for Backend {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Backend").field(&self.resource()).finish()
    }
}
