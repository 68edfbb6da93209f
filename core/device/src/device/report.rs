//! What a backend says of itself and its hardware.

/// One processor or accelerator that a backend can use.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceReport {
    /// Its number, which the option `device_id` takes.
    pub id: usize,
    /// Its maker's name for it.
    pub name: String,
    /// What its code is compiled for.
    pub architecture: String,
    /// The size of its own memory, if it has any.
    pub memory_bytes: Option<usize>,
    /// What it has and allows, by name.
    pub limits: Vec<(&'static str, usize)>,
    /// The software that drives it, by name.
    pub versions: Vec<(&'static str, String)>,
}

impl DeviceReport {
    /// A report with no memory, limits or versions.
    pub fn new(id: usize, name: &str, architecture: &str) -> Self {
        let name = name.into();
        let architecture = architecture.into();
        Self { id, name, architecture, memory_bytes: None, limits: vec![], versions: vec![] }
    }

    /// The entry of [`DeviceReport::limits`] that has this name.
    pub fn limit(&self, name: &str) -> Option<usize> {
        self.limits.iter().find(|(other, _)| *other == name).map(|&(_, value)| value)
    }
}

/// What a backend can do, beyond what all must. The default claims nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// Whether it computes in memory of its own, so that looking at a vector may copy it.
    pub device_memory: bool,
    /// Whether it runs maps that are [indexed](crate::plugin::Map::is_indexed).
    pub indexed_maps: bool,
    /// Whether [`Device::start_plan`](super::Device::start_plan) and its like do anything.
    pub compiles_ahead: bool,
    /// Whether it compiles a [`SparseProduct`](crate::plugin::SparseProduct). If not, algebraic multigrid
    /// cycles on the host.
    pub sparse_products: bool,
    /// Whether it runs host closures, which have no IR.
    pub host_closures: bool,
    /// Whether it runs plans in single precision, which have a [`Scaling`](crate::plugin::Scaling).
    pub single_precision: bool,
}
