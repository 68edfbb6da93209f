//! From a resource string to a device.

use quadrille_base::{Error, Options, Result};

use super::Device;

/// The version of the [`plugin`](crate::plugin) and [`ir`](crate::ir) modules.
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

/// Adds a [`Registration`](super::Registration) to the registry of any program that links it.
#[macro_export]
macro_rules! register_backend {
    ($registration:expr) => {
        $crate::submit! { $registration }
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

/// Opens the first of the alternatives in `resource` that this machine can run, and of the backends
/// that an alternative matches, the best.
pub(crate) fn open(resource: &str) -> Result<Box<dyn Device>> {
    let alternatives: Vec<_> = resource.split('|').map(parse).collect::<Result<_>>()?;
    let mut refusals: Vec<(String, String)> = Vec::new();
    for (entries, options) in alternatives {
        for entry in entries {
            match entry.open(&options) {
                Err(Error::Unavailable { resource, reason }) => {
                    if refusals.iter().all(|(_, earlier)| *earlier != reason) {
                        tracing::info!(target: "quadrille::device", resource, reason, "not available");
                        refusals.push((resource, reason));
                    }
                }
                opened => return opened,
            }
        }
    }
    let reason = match &refusals[..] {
        [(_, reason)] => reason.clone(),
        several => {
            let lines = several.iter().map(|(name, reason)| format!("\n  `{name}`: {reason}"));
            format!("no backend that it names can run here{}", lines.collect::<String>())
        }
    };
    Err(Error::Unavailable { resource: resource.into(), reason })
}

/// The backends that one alternative names, of which there is at least one, and its options.
fn parse(alternative: &str) -> Result<(Vec<&'static Registration>, Options)> {
    let (path, options) = alternative.split_once(':').unwrap_or((alternative, ""));
    let path = path.trim().trim_end_matches('/');
    match candidates(path) {
        entries if entries.is_empty() => {
            Err(Error::unknown_resource(alternative.into(), nearest(path).into()))
        }
        entries => Ok((entries, Options::parse(options)?)),
    }
}

/// The name or prefix that ends with `path`, or else the one that is spelt most like it.
fn nearest(path: &str) -> &'static str {
    let path = path.to_lowercase();
    let prefixes = |name: &'static str| {
        name.match_indices('/').skip(1).map(move |(end, _)| &name[..end]).chain([name])
    };
    let distance = |name: &&str| (!name.ends_with(&path), strsim::osa_distance(name, &path));
    names().into_iter().flat_map(prefixes).min_by_key(distance).unwrap_or("/cpu/self")
}
