//! One device, as all the backends of a process share it.

use std::marker::PhantomData;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use quadrille_codegen::Limits;
use quadrille_device::plugin::DeviceReport;
use quadrille_device::{Error, Result};

use super::module::Modules;
use super::pool::Pool;
use crate::driver::{Attribute, Compiler, Driver, Runtime, text, warn};

/// What a device is and allows. Asking does not start it.
#[derive(Clone, Debug)]
pub(crate) struct Properties {
    pub ordinal: usize,
    pub device: i32,
    pub name: String,
    pub architecture: String,
    pub memory_bytes: usize,
    pub limits: Limits,
    pub block: [usize; 3],
    pub grid: [usize; 3],
    pub driver_version: String,
    /// The compiler that suits it and the driver, or why there is none.
    pub compiler: Result<Compiler>,
}

impl Properties {
    pub fn query(driver: &dyn Driver, runtime: &Runtime, ordinal: usize) -> Result<Self> {
        let mut device = 0;
        let mut version = 0;
        let mut memory_bytes = 0;
        let mut name = [0; 256];
        // SAFETY: each call writes only to the local that it is given, and `name` is that long.
        unsafe {
            runtime.version(&mut version)?;
            runtime.device(&mut device, ordinal as i32)?;
            runtime.device_name(name.as_mut_ptr(), name.len() as i32, device)?;
            runtime.device_memory(&mut memory_bytes, device)?;
        }
        let get = |attribute| {
            let mut value = 0;
            // SAFETY: the call writes one integer.
            unsafe { runtime.device_attribute(&mut value, driver.attribute(attribute), device)? };
            Ok::<_, Error>(value as u32 as usize)
        };
        let extents =
            |of: fn(usize) -> Attribute| Ok::<_, Error>([get(of(0))?, get(of(1))?, get(of(2))?]);
        let architecture = driver.architecture(device)?;
        Ok(Self {
            ordinal,
            device,
            name: text(&name),
            compiler: driver.compiler(&architecture, Some(version)),
            architecture,
            memory_bytes,
            limits: Limits {
                threads: get(Attribute::BlockThreads)?,
                shared_bytes: get(Attribute::SharedBytes)?,
                warp: get(Attribute::Warp)?,
                multiprocessors: get(Attribute::Multiprocessors)?,
            },
            block: extents(Attribute::BlockExtent)?,
            grid: extents(Attribute::GridExtent)?,
            driver_version: driver.version_name(version),
        })
    }

    pub fn report(&self) -> DeviceReport {
        let mut report = DeviceReport::new(self.ordinal, &self.name, &self.architecture);
        report.memory_bytes = Some(self.memory_bytes);
        report.limits = vec![
            ("multiprocessors", self.limits.multiprocessors),
            ("warp", self.limits.warp),
            ("block_threads", self.limits.threads),
            ("shared_bytes", self.limits.shared_bytes),
            ("grid_x", self.grid[0]),
            ("grid_y", self.grid[1]),
            ("grid_z", self.grid[2]),
        ];
        report.versions = vec![
            ("driver", self.driver_version.clone()),
            ("compiler", self.compiler.as_ref().map_or("none", |compiler| &compiler.name).into()),
        ];
        report
    }
}

/// A started device. It stops when the last thing that was made on it has gone.
pub(crate) struct Context {
    pub driver: &'static dyn Driver,
    pub runtime: &'static Runtime,
    pub properties: Properties,
    pub compiler: Compiler,
    pub pool: Pool,
    pub modules: Modules,
    token: usize,
}

static STARTED: Mutex<Vec<Weak<Context>>> = Mutex::new(Vec::new());

impl Context {
    pub fn shared(
        driver: &'static dyn Driver,
        runtime: &'static Runtime,
        ordinal: usize,
    ) -> Result<Arc<Self>> {
        let mut started = STARTED.lock();
        started.retain(|context| context.strong_count() > 0);
        let is_it = |context: &Arc<Self>| {
            context.driver.name() == driver.name() && context.properties.ordinal == ordinal
        };
        if let Some(context) = started.iter().filter_map(Weak::upgrade).find(is_it) {
            return Ok(context);
        }
        let properties = Properties::query(driver, runtime, ordinal)?;
        let compiler = properties.compiler.clone()?;
        let token = driver.retain(properties.device)?;
        tracing::debug!(target: "quadrille::device", ordinal, name = properties.name, "started");
        let context = Arc::new(Self {
            driver,
            runtime,
            properties,
            compiler,
            pool: Default::default(),
            modules: Default::default(),
            token,
        });
        started.push(Arc::downgrade(&context));
        Ok(context)
    }

    /// Sends this thread's calls to the device, until the guard puts back the application's choice.
    pub fn enter(&self) -> Result<Entered<'_>> {
        let selected = self.driver.selected()?;
        if selected != Some(self.token) {
            // SAFETY: the token is retained for as long as `self` lives.
            unsafe { self.driver.select(self.token)? };
        }
        let previous = selected.filter(|&token| token != self.token);
        Ok(Entered { driver: self.driver, previous, on_this_thread: PhantomData })
    }

    /// Gives something back to the driver, where no caller could be told of a failure.
    pub fn clean_up(&self, work: impl FnOnce(&Runtime) -> Result<()>) {
        let _entered = self.enter().inspect_err(warn);
        work(self.runtime).unwrap_or_else(|error| warn(&error));
    }

    /// Waits for every stream of the device, which must have been entered.
    pub fn quiesce(&self) {
        // SAFETY: the call takes no argument.
        let outcome = unsafe { self.runtime.device_synchronize() };
        outcome.unwrap_or_else(|status| warn(&status.into()));
    }

    /// The bytes of the device's memory that no process holds.
    pub fn free_bytes(&self) -> Result<usize> {
        let _entered = self.enter()?;
        let mut free = 0;
        let mut total = 0;
        // SAFETY: the call writes the two sizes.
        unsafe { self.runtime.memory_info(&mut free, &mut total)? };
        Ok(free)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: whatever is made on a context holds it, so nothing of it is left.
        unsafe { self.driver.release(self.properties.device) }.unwrap_or_else(|error| warn(&error));
        tracing::debug!(target: "quadrille::device", ordinal = self.properties.ordinal, "stopped");
    }
}

/// Shows that this thread's calls go to a context's device.
pub(crate) struct Entered<'a> {
    driver: &'a dyn Driver,
    previous: Option<usize>,
    on_this_thread: PhantomData<*const ()>,
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        if let Some(token) = self.previous {
            // SAFETY: this thread had selected that token.
            unsafe { self.driver.select(token) }.unwrap_or_else(|error| warn(&error));
        }
    }
}
