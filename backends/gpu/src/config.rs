//! The options and environment variables of the GPU backends.

use std::path::PathBuf;

use quadrille_codegen::{Dialect, Limits, Settings};
use quadrille_device::plugin::{Options, Threads, launcher};
use quadrille_device::{Error, Result};

use crate::compile::KernelCache;
use crate::driver::Flags;
use crate::setting::{Bytes, option, path, setting, variable};

/// Everything that the user has chosen for one backend.
#[derive(Clone, Debug)]
pub(crate) struct Config {
    pub device_id: Option<usize>,
    /// Another vendor's language, so that its text can be checked on this one's device.
    pub dialect: Option<(Dialect, Limits)>,
    pub local_rank: usize,
    pub threads: Threads,
    pub settings: Settings,
    pub flags: Flags,
    pub pool_bytes: Option<usize>,
    pub autotune: bool,
    pub profile: bool,
    pub ranges: bool,
    pub cache: Option<KernelCache>,
    pub dump: Option<PathBuf>,
}

impl Config {
    pub fn read(options: &mut Options) -> Result<Self> {
        let device_id = option(options, "device_id")?;
        let settings = Settings::read(options)?;
        let debug = setting(options, "debug")?.unwrap_or_default();
        let config = Self {
            device_id,
            dialect: option(options, "dialect")?,
            local_rank: if device_id.is_some() { 0 } else { local_rank()? },
            threads: Threads::from_options(options)?,
            flags: Flags { strict: settings.strict, debug },
            settings,
            pool_bytes: setting(options, "pool_bytes")?.map(|Bytes(bytes)| bytes),
            autotune: setting(options, "autotune")?.unwrap_or(false),
            profile: setting(options, "profile")?.unwrap_or(false),
            ranges: setting(options, "ranges")?.unwrap_or(false),
            cache: KernelCache::if_enabled()?,
            dump: path("QUADRILLE_DUMP_DIR"),
        };
        options.ensure_all_read()?;
        if config.autotune && settings.reproducible {
            let expected =
                "no `reproducible` beside it, since timings decide the order of sums".into();
            return Err(Error::BadSetting { setting: "autotune=true".into(), expected });
        }
        Ok(config)
    }
}

fn local_rank() -> Result<usize> {
    let first = launcher::local_rank_variables().find_map(|name| variable(name).transpose());
    first.unwrap_or(Ok(0))
}
