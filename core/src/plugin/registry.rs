//! From a resource string to a device.

use super::{Device, Options};
use crate::{Error, Result};

/// The version of the [`crate::plugin`] and [`crate::ir`] modules.
pub const INTERFACE_VERSION: u32 = 1;

/// Opens a device. It reads every option that it knows before it does anything slow.
type Open = fn(&mut Options) -> Result<Box<dyn Device>>;

/// A backend's entry in the registry, made known by [`register_backend!`](crate::register_backend).
#[derive(Debug)]
pub struct Registration {
    name: &'static str,
    priority: i32,
    aliases: &'static [&'static str],
    interface_version: u32,
    open: Open,
}

inventory::collect!(Registration);

/// Adds a [`Registration`](crate::plugin::Registration) to the registry of any program that links it.
#[macro_export]
macro_rules! register_backend {
    ($registration:expr) => {
        $crate::plugin::inventory::submit! { $registration }
    };
}

impl Registration {
    /// A backend called `name`, written for `interface_version`. Nothing runs until it is asked for.
    pub const fn new(name: &'static str, interface_version: u32, open: Open) -> Self {
        Self { name, priority: 0, aliases: &[], interface_version, open }
    }

    /// Among the backends that a prefix matches, the one of highest priority is tried first.
    #[must_use]
    pub const fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Other full names for this backend.
    #[must_use]
    pub const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    fn open(&self, options: &Options) -> Result<Box<dyn Device>> {
        if self.interface_version != INTERFACE_VERSION {
            let reason = format!(
                "it was written for version {} of the backend interface, and this is version {INTERFACE_VERSION}; \
                 update the crate that provides it",
                self.interface_version
            );
            return Err(Error::Unavailable { resource: self.name.into(), reason });
        }
        let mut options = options.clone();
        let device = (self.open)(&mut options)?;
        options.ensure_all_read()?;
        Ok(device)
    }
}

fn registrations() -> Vec<&'static Registration> {
    let mut all: Vec<_> = inventory::iter::<Registration>.into_iter().collect();
    all.sort_by_key(|entry| (std::cmp::Reverse(entry.priority), entry.name));
    all
}

/// The name of every registered backend, sorted.
pub(crate) fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = registrations().iter().map(|entry| entry.name).collect();
    names.sort_unstable();
    names
}

/// The backends that `path` asks for, best first: those of that very name, or else those below it.
fn candidates(path: &str) -> Vec<&'static Registration> {
    let matching = |test: &dyn Fn(&Registration) -> bool| {
        Some(registrations().into_iter().filter(|entry| test(entry)).collect::<Vec<_>>())
            .filter(|all| !all.is_empty())
    };
    let is_below = |name: &str| {
        !path.is_empty() && name.strip_prefix(path).is_some_and(|rest| rest.starts_with('/'))
    };
    matching(&|entry| entry.name == path || entry.aliases.contains(&path))
        .or_else(|| matching(&|entry| is_below(entry.name)))
        .or_else(|| matching(&|entry| entry.aliases.iter().any(|alias| is_below(alias))))
        .unwrap_or_default()
}

/// Opens the first of the alternatives in `resource` that this machine can run.
pub(crate) fn open(mut resource: &str) -> Result<Box<dyn Device>> {
    while let Some((first, rest)) = resource.split_once('|') {
        match open_best(first) {
            Err(error @ Error::Unavailable { .. }) => {
                tracing::info!(target: "quadrille::device", %error, "trying `{rest}`");
                resource = rest;
            }
            opened => return opened,
        }
    }
    open_best(resource)
}

/// Opens the best backend that matches `resource` and that this machine can run.
fn open_best(resource: &str) -> Result<Box<dyn Device>> {
    let (path, options) = resource.split_once(':').unwrap_or((resource, ""));
    let (path, options) = (path.trim().trim_end_matches('/'), Options::parse(options)?);
    let mut unavailable = None;
    for entry in candidates(path) {
        match entry.open(&options) {
            Err(error @ Error::Unavailable { .. }) => unavailable = unavailable.or(Some(error)),
            opened => return opened,
        }
    }
    Err(unavailable.unwrap_or_else(|| {
        let nearest =
            registrations().into_iter().min_by_key(|entry| strsim::levenshtein(entry.name, path));
        Error::UnknownResource {
            resource: resource.into(),
            nearest: nearest.map_or("/cpu/self", |e| e.name).into(),
        }
    }))
}
