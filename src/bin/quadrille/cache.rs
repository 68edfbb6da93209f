//! `quadrille cache`: the disk cache of compiled GPU kernels.

use quadrille::gpu::{CacheContents, KernelCache};
use serde_json::json;

use crate::Outcome;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    /// Remove every entry first
    #[arg(long)]
    clear: bool,
}

pub fn run(arguments: &Arguments, output: &mut Output) -> Outcome {
    let cache = KernelCache::from_env()?;
    if arguments.clear {
        cache.clear()?;
    }
    let CacheContents { entries, bytes, .. } = cache.contents()?;
    output
        .row(&json!({ "path": cache.path().to_string_lossy(), "entries": entries, "bytes": bytes }))
}
