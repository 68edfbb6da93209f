//! The backend, as the registry sees it.

use std::sync::Arc;

use parking_lot::Mutex;
use quadrille_codegen as codegen;
use quadrille_codegen::{Fusion, Program, Target};
use quadrille_device::plugin::{
    Buffer, Capabilities, Device, DeviceReport, Kernel, Map, Memory, Options, Plan, PointLayout,
    Profile, SparseProduct, Started, Threads,
};

use quadrille_device::{Error, Result};

use crate::config::Config;
use crate::driver::{Driver, Runtime, unavailable};
use crate::run::{Loaded, Tuned, generate};
use crate::runtime::batch::Replays;
use crate::runtime::context::{Context, Properties};
use crate::runtime::module::{Function, Module};
use crate::runtime::pool::Allocation;
use crate::runtime::queue::Queue;
use crate::runtime::stream::Stream;
use crate::setting::variable;

/// An open GPU backend: one stream on one device.
pub(crate) struct GpuDevice {
    pub resource: String,
    pub form: Fusion,
    pub queue: Arc<Queue>,
    /// The kernels that copy between buffers, one for each size of word, made on first use.
    pub copiers: Mutex<[Option<Arc<Function>>; 3]>,
    replays: Mutex<Replays>,
}

/// Loads a vendor's libraries, and counts its devices, of which there must be one.
fn start(driver: &dyn Driver) -> Result<(&'static Runtime, usize)> {
    let unavailable = |reason| unavailable(driver, reason);
    if variable("QUADRILLE_DISABLE_GPU")?.unwrap_or(false) {
        return Err(unavailable("QUADRILLE_DISABLE_GPU is set; unset it to use a GPU".into()));
    }
    let runtime = driver.runtime().map_err(unavailable)?;
    let mut count = 0;
    // SAFETY: initialising again is harmless, and the second call writes one integer.
    let started = unsafe { runtime.initialize(0).and_then(|()| runtime.device_count(&mut count)) };
    let advice = "check that this process may see a GPU, and that its driver is loaded";
    started.map_err(|status| unavailable(format!("{}; {advice}", Error::from(status))))?;
    if count <= 0 {
        return Err(unavailable(format!("the driver reports no device; {advice}")));
    }
    Ok((runtime, count as usize))
}

/// Opens `/gpu/VENDOR/ref` or `/gpu/VENDOR/gen`.
pub fn open(
    driver: &'static dyn Driver,
    form: Fusion,
    options: &mut Options,
) -> Result<Box<dyn Device>> {
    let config = Config::read(options)?;
    let (runtime, count) = start(driver)?;
    let ordinal = config.device_id.unwrap_or(config.local_rank % count);
    if ordinal >= count {
        return Err(Error::BadSetting {
            setting: format!("device_id={ordinal}"),
            expected: format!("a number below {count}, which is how many devices there are"),
        });
    }
    // A device that is busy, full or unknown to the compiler leaves the next alternative its turn.
    let stream = Context::shared(driver, runtime, ordinal).and_then(Stream::new).map_err(
        |error| match error {
            Error::Unavailable { .. } => error,
            _ => unavailable(driver, error.to_string()),
        },
    )?;
    let variant = if form == Fusion::Fused { "gen" } else { "ref" };
    let resource = options.resource(&format!("/gpu/{}/{variant}", driver.name()));
    Ok(Box::new(GpuDevice::new(resource, form, Queue::new(stream, config)?)))
}

/// What the planner is told of any GPU.
pub fn planning_profile() -> Profile {
    let mut profile = Profile::default();
    // An H100 does about ten operations in the time of one byte, and kernels reach half of that.
    profile.flops_per_byte = 5.0;
    profile
}

impl GpuDevice {
    pub fn new(resource: String, form: Fusion, queue: Arc<Queue>) -> Self {
        Self { resource, form, queue, copiers: Mutex::default(), replays: Mutex::default() }
    }

    fn target(&self) -> Target {
        let context = self.queue.context();
        let own = (context.driver.dialect(), context.properties.limits);
        let (dialect, mut limits) = self.queue.config.dialect.unwrap_or(own);
        limits.shared_bytes = limits.shared_bytes.min(own.1.shared_bytes);
        Target { dialect, limits, form: self.form, settings: self.queue.config.settings }
    }

    fn is_tuned(&self) -> bool {
        self.queue.config.autotune && self.form == Fusion::Fused
    }

    fn start(&self, name: &str, program: Program) -> Started {
        if !program.entries.is_empty() {
            Module::start(&self.queue, name, &program.source);
        }
        let queue = self.queue.clone();
        let name = name.to_owned();
        Box::new(move || Ok(Box::new(Loaded::new(&queue, &name, program)?)))
    }
}

// SAFETY: its kernels are generated for the layout given here, and its buffers are the pool's blocks.
unsafe impl Device for GpuDevice {
    fn resource(&self) -> String {
        self.resource.clone()
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.device_memory = true;
        capabilities.indexed_maps = true;
        capabilities.compiles_ahead = true;
        capabilities.single_precision = self.form == Fusion::Fused;
        capabilities.sparse_products = true;
        capabilities
    }

    fn devices(&self) -> Result<Vec<DeviceReport>> {
        let driver = self.queue.context().driver;
        let (runtime, count) = start(driver)?;
        (0..count)
            .map(|ordinal| Ok(Properties::query(driver, runtime, ordinal)?.report()))
            .collect()
    }

    fn threads(&self) -> &Threads {
        &self.queue.config.threads
    }

    fn profile(&self) -> Profile {
        planning_profile()
    }

    fn memory(&self) -> Option<&dyn Memory> {
        Some(self)
    }

    fn point_layout(&self, points: [usize; 3], components: usize) -> PointLayout {
        codegen::point_layout(points, components)
    }

    fn accepts(&self, function: &quadrille_device::ir::Function) -> Result<()> {
        codegen::accepts(function, &self.target())
    }

    fn delegation(&self, plan: &Plan) -> Result<Option<String>> {
        let reason = generate(&self.queue, plan, &self.target())?.unfused;
        Ok(reason.map(|reason| format!("runs in stages: {reason}")))
    }

    fn compile_plan(&self, plan: &Plan) -> Result<Box<dyn Kernel>> {
        if self.is_tuned() {
            return Ok(Box::new(Tuned::new(&self.queue, plan, self.target())?));
        }
        let program = generate(&self.queue, plan, &self.target())?;
        Ok(Box::new(Loaded::new(&self.queue, plan.function.name(), program)?))
    }

    fn compile_map(&self, map: &Map) -> Result<Box<dyn Kernel>> {
        let program = codegen::map(map, &self.target())?;
        Ok(Box::new(Loaded::new(&self.queue, map.function.name(), program)?))
    }

    fn start_plan(&self, plan: &Plan) -> Option<Started> {
        if self.is_tuned() {
            return None;
        }
        Some(self.start(plan.function.name(), generate(&self.queue, plan, &self.target()).ok()?))
    }

    fn start_map(&self, map: &Map) -> Option<Started> {
        Some(self.start(map.function.name(), codegen::map(map, &self.target()).ok()?))
    }

    fn compile_product(&self, product: &SparseProduct) -> Result<Box<dyn Kernel>> {
        let program = codegen::product(product, &self.target());
        Ok(Box::new(Loaded::new(&self.queue, "sparse_product", program)?))
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.stream()?.synchronize()
    }

    fn begin_batch(&self) {
        // Times and ranges are taken launch by launch.
        if !self.queue.config.profile && !self.queue.config.ranges {
            self.queue.batch.begin();
        }
    }

    fn end_batch(&self) -> Result<()> {
        self.queue.end_batch(&self.replays)
    }

    fn flush(&self) -> Result<()> {
        self.queue.stream().map(drop)
    }
}

impl Memory for GpuDevice {
    fn allocate(&self, len: usize) -> Result<Box<dyn Buffer>> {
        Ok(Box::new(self.queue.allocate(len.saturating_mul(size_of::<f64>()))?))
    }

    fn staging(&self, len: usize) -> Result<Option<Box<dyn quadrille_device::plugin::Staging>>> {
        Ok(Some(Box::new(crate::runtime::staging::Staged::new(&self.queue, len)?)))
    }
}

impl Buffer for Allocation {
    fn address(&self) -> *mut f64 {
        std::ptr::without_provenance_mut(self.address)
    }

    fn zero(&mut self) -> Result<()> {
        self.fill(0)
    }

    fn upload(&mut self, source: &[f64]) -> Result<()> {
        self.write(0, bytemuck::cast_slice(source))
    }

    fn download(&self, target: &mut [f64]) -> Result<()> {
        self.read(0, bytemuck::cast_slice_mut(target))
    }
}
