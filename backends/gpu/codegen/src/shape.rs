//! How an element's work is divided among threads.

use std::fmt;
use std::str::FromStr;

use quadrille_base::{Options, Result};

/// What one thread holds in its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tiling {
    /// A whole element, so that no shared memory is needed.
    Element,
    /// A plane, so that a 3D operator turns its data once each way.
    Planes,
    /// A line for each sweep. The function runs along the last.
    Lines,
    /// A line for each sweep, or a few entries of a large one, and a point for the function.
    Points,
}

/// Who works on the components of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Components {
    /// One thread takes them all.
    Held,
    /// Each has its own threads, except where the function needs them together.
    Spread,
    /// Each has its own threads throughout. The function must treat them alike and couple none.
    Split,
}

/// The parts of a launch shape that are not left to the model. One that a plan cannot have is passed over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchOverrides {
    /// The option `tiling`.
    pub tiling: Option<Tiling>,
    /// The option `components`.
    pub components: Option<Components>,
    /// The option `block_elements`.
    pub elements: Option<usize>,
    /// The option `block_threads`.
    pub threads: Option<usize>,
    /// The option `resident_blocks`.
    pub resident: Option<usize>,
    /// The option `zero_ahead`.
    pub zero_ahead: Option<bool>,
    /// The option `early_loads`.
    pub early: Option<usize>,
}

impl LaunchOverrides {
    pub(crate) fn read(options: &mut Options) -> Result<Self> {
        let mut count = |name| {
            let count = options.get::<std::num::NonZeroU16>(name, "a count from 1 to 65535");
            count.map(|count| count.map(|count| count.get().into()))
        };
        Ok(Self {
            elements: count("block_elements")?,
            threads: count("block_threads")?,
            resident: count("resident_blocks")?,
            zero_ahead: options.get("zero_ahead", "`true` or `false`")?,
            early: options.get("early_loads", "a count")?,
            tiling: options.get("tiling", "`element`, `planes`, `lines` or `points`")?,
            components: options.get("components", "`held`, `spread` or `split`")?,
        })
    }
}

/// The options that ask for this shape, as a resource has them.
impl fmt::Display for LaunchOverrides {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn option(name: &str, value: Option<impl fmt::Debug>) -> Option<String> {
            value.map(|value| format!("{name}={value:?}").to_lowercase())
        }
        let options = [
            option("tiling", self.tiling),
            option("components", self.components),
            option("block_elements", self.elements),
            option("block_threads", self.threads),
            option("resident_blocks", self.resident),
            option("zero_ahead", self.zero_ahead),
            option("early_loads", self.early),
        ];
        let given: Vec<_> = options.into_iter().flatten().collect();
        f.write_str(&if given.is_empty() { "the model's".into() } else { given.join(",") })
    }
}

impl Tiling {
    pub(super) const ALL: [Self; 4] = [Self::Element, Self::Planes, Self::Lines, Self::Points];
}

impl Components {
    pub(super) const ALL: [Self; 3] = [Self::Held, Self::Spread, Self::Split];
}

fn named<T: std::fmt::Debug>(all: impl IntoIterator<Item = T>, name: &str) -> Result<T, ()> {
    all.into_iter().find(|one| format!("{one:?}").to_lowercase() == name).ok_or(())
}

impl FromStr for Tiling {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        named(Self::ALL, name)
    }
}

impl FromStr for Components {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        named(Self::ALL, name)
    }
}
