//! From source to machine code: from memory, from the disk, or else from the vendor's compiler.

mod cache;
mod entry;
mod rtc;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use quadrille_device::{Error, Result};
use twox_hash::XxHash3_128;

pub use cache::{CacheContents, KernelCache};
pub(crate) use entry::Binary;

use crate::counters::Counters;
use crate::driver::{Compiler, Driver, Flags, Rtc, Usage};

/// How many outcomes stay in memory. Past that, the disk cache serves those that were forgotten.
const REMEMBERED: usize = 1024;

/// All that decides a [`Binary`], and a name for messages.
pub(crate) struct Request<'a> {
    driver: &'a dyn Driver,
    rtc: &'static Rtc,
    name: &'a str,
    source: &'a str,
    options: Vec<String>,
    pub digest: u128,
}

type Outcome = Arc<OnceLock<Result<Arc<Binary>>>>;

static OUTCOMES: Mutex<BTreeMap<u128, Outcome>> = Mutex::new(BTreeMap::new());

impl<'a> Request<'a> {
    pub fn new(
        driver: &'a dyn Driver,
        compiler: &Compiler,
        name: &'a str,
        source: &'a str,
        flags: Flags,
    ) -> Self {
        let mut options = compiler.options.clone();
        options.extend(driver.options(flags).into_iter().map(String::from));
        let digest = digest(&compiler.name, &options, source);
        Self { driver, rtc: compiler.rtc, name, source, options, digest }
    }

    /// The binary, made once however many threads ask. A rejection of the source is remembered too.
    pub fn binary(
        &self,
        cache: Option<&KernelCache>,
        dump: Option<&Path>,
        counters: &Counters,
    ) -> Result<Arc<Binary>> {
        if let Some(directory) = dump {
            self.dump(directory);
        }
        let outcome = {
            let mut outcomes = OUTCOMES.lock();
            if outcomes.len() >= REMEMBERED {
                outcomes.retain(|_, outcome| outcome.get().is_none());
            }
            outcomes.entry(self.digest).or_default().clone()
        };
        let binary = outcome.get_or_init(|| self.fetch(cache, counters)).clone();
        if binary.as_ref().is_err_and(|error| !matches!(error, Error::Compilation { .. })) {
            OUTCOMES.lock().remove(&self.digest);
        }
        binary
    }

    fn fetch(&self, cache: Option<&KernelCache>, counters: &Counters) -> Result<Arc<Binary>> {
        let kernel = self.name;
        let start = Instant::now();
        if let Some(binary) = cache.and_then(|cache| cache.load(self.digest)) {
            counters.update(|counts| counts.cache_hits += 1);
            tracing::debug!(target: "quadrille::compile", kernel, "read from the cache");
            return Ok(Arc::new(binary));
        }
        counters.update(|counts| counts.compilations += 1);
        let binary = rtc::compile(self);
        let seconds = start.elapsed().as_secs_f64();
        let accepted = binary.is_ok();
        tracing::info!(target: "quadrille::compile", kernel, seconds, accepted, "compiled");
        let binary = binary?;
        if let Some(cache) = cache {
            cache.store(self.digest, &binary);
        }
        Ok(Arc::new(binary))
    }

    /// A name for the source that is safe in a path, whatever the user called the function.
    fn file_name(&self) -> String {
        let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '_' };
        let stem: String = self.name.chars().take(64).map(plain).collect();
        format!("{stem}-{:08x}.{}", self.digest as u32, self.driver.name())
    }

    fn dump(&self, directory: &Path) {
        let path = directory.join(self.file_name());
        let written =
            std::fs::create_dir_all(directory).and_then(|()| std::fs::write(&path, self.source));
        if let Err(error) = written {
            tracing::warn!(target: "quadrille::compile", ?path, %error, "cannot dump the source");
        }
    }
}

fn digest(compiler: &str, options: &[String], source: &str) -> u128 {
    let key = [compiler, &options.join("\n"), source].join("\0");
    XxHash3_128::oneshot(key.as_bytes())
}

/// Compiles source for an architecture, with no device and no cache, and says what each kernel uses.
pub fn usage(driver: &dyn Driver, source: &str, architecture: &str) -> Result<Vec<Usage>> {
    let compiler = driver.compiler(architecture, None)?;
    let request = Request::new(driver, &compiler, "source", source, Flags::default());
    Ok(driver.usage(&rtc::compile(&request)?.log))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_the_key_changes_the_digest() {
        let options = ["-a".to_string()];
        let digests = std::collections::BTreeSet::from([
            digest("13.0", &options, "text"),
            digest("13.1", &options, "text"),
            digest("13.0", &[], "text"),
            digest("13.0", &[], "-atext"),
            digest("13.0", &options, "test"),
        ]);
        assert_eq!(digests.len(), 5);
    }
}
