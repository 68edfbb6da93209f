//! `/cpu/self`: an element in each SIMD lane, compiled when it is first run.

use std::sync::Arc;

use quadrille_device::plugin::{
    Capabilities, Device, DeviceReport, INTERFACE_VERSION, Kernel, Map, Options, Plan, PointLayout,
    Profile, Registration, Threads, parallel,
};
use quadrille_device::{Error, Result};

use crate::lower;
use crate::run::{Generator, MapKernel, PlanKernel, Pool};

const NAME: &str = "/cpu/self";

/// What libCEED calls its tuned CPU backends.
const ALIASES: &[&str] = &[
    "/cpu/self/opt/serial",
    "/cpu/self/opt/blocked",
    "/cpu/self/avx/serial",
    "/cpu/self/avx/blocked",
    "/cpu/self/xsmm/serial",
    "/cpu/self/xsmm/blocked",
];

quadrille_device::register_backend!(
    Registration::new(NAME, INTERFACE_VERSION, open).priority(10).aliases(ALIASES)
);

pub(crate) struct Compiled {
    resource: String,
    generator: Generator,
    pool: Arc<Pool>,
    threads: Threads,
}

impl Compiled {
    pub fn new(resource: String, generator: Generator, threads: Threads) -> Self {
        Self { resource, generator, pool: Arc::new(Pool::new(threads.count())), threads }
    }
}

fn open(options: &mut Options) -> Result<Box<dyn Device>> {
    let isa: Option<String> = options.get("isa", "")?;
    let threads = Threads::from_options(options)?;
    let strict = options.flag("strict")?;
    let generator = match isa {
        Some(name) => forced(&name, strict)?,
        None => best(strict),
    };
    Ok(Box::new(Compiled::new(options.resource(NAME), generator, threads)))
}

/// The first generator that can run here.
fn best(strict: bool) -> Generator {
    let mut reasons = Vec::new();
    for name in Generator::NAMES {
        match Generator::new(name, strict) {
            Ok(generator) => {
                if generator.is_portable() {
                    tracing::warn!("`{NAME}` interprets its kernels: {}", reasons.join("; "));
                }
                return generator;
            }
            Err(reason) => reasons.push(format!("isa={name}: {reason}")),
        }
    }
    unreachable!("the portable generator runs anywhere")
}

fn forced(name: &str, strict: bool) -> Result<Generator> {
    let Some(name) = Generator::NAMES.into_iter().find(|&known| known == name) else {
        let expected = format!("one of {}", Generator::NAMES.join(", "));
        return Err(Error::BadSetting { setting: format!("isa={name}"), expected });
    };
    Generator::new(name, strict).map_err(|reason| Error::Unavailable {
        resource: format!("{NAME}:isa={name}"),
        reason: format!("{reason}; leave `isa` out to use the best that can run here"),
    })
}

// SAFETY: its kernels are lowered for the layout given here, and join their threads before they return.
unsafe impl Device for Compiled {
    fn resource(&self) -> String {
        self.resource.clone()
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.host_closures = true;
        capabilities.single_precision = self.generator.has_single_precision();
        capabilities
    }

    fn devices(&self) -> Result<Vec<DeviceReport>> {
        let mut report = DeviceReport::new(0, "host", self.generator.name());
        report.limits =
            vec![("lanes", self.generator.target().lanes), ("threads", self.pool.threads())];
        Ok(vec![report])
    }

    fn threads(&self) -> &Threads {
        &self.threads
    }

    fn profile(&self) -> Profile {
        let mut profile = Profile::default();
        // It may not depend on the threads, since what the planner stores changes the rounding.
        profile.flops_per_byte = match self.generator.is_portable() {
            true => 0.25,
            false => 1.0 + self.generator.target().lanes as f64 / 4.0,
        };
        profile
    }

    fn point_layout(&self, points: [usize; 3], components: usize) -> PointLayout {
        lower::plan::point_layout(
            self.generator.target().lanes,
            points.iter().product(),
            components,
        )
    }

    fn compile_plan(&self, plan: &Plan) -> Result<Box<dyn Kernel>> {
        // An element may have many more nodes than points, as that of a matrix has.
        let is_large = plan.elements.saturating_mul(plan.point_count().max(64)) > parallel::TASK;
        let new = || PlanKernel::new(plan, self.generator, self.pool.clone());
        Ok(Box::new(self.threads.install_apart(is_large, new)))
    }

    fn compile_map(&self, map: &Map) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(MapKernel::new(map, self.generator, self.pool.clone())?))
    }
}
