//! From source to machine code: from memory, from the disk, or else from the vendor's compiler.

mod background;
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

pub(crate) use background::Background;
pub use cache::{CacheContents, KernelCache};
pub(crate) use entry::Binary;

use crate::counters::Counters;
use crate::driver::{Compiler, Driver, Flags, Rtc, Usage};

/// How many outcomes stay in memory. Past that, the disk cache serves those that were forgotten.
const REMEMBERED: usize = 1024;

/// Who wrote some source.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Author {
    Library,
    Application,
}

/// All that decides a [`Binary`], and a name for messages.
pub(crate) struct Request {
    vendor: &'static str,
    rtc: &'static Rtc,
    name: String,
    source: String,
    options: Vec<String>,
    pub digest: u128,
}

struct Outcome {
    binary: Result<Arc<Binary>>,
    /// The first to use the binary takes this and counts it, so counts do not depend on what ran ahead.
    origin: Mutex<Option<Origin>>,
}

enum Origin {
    Cache,
    Compiler { seconds: f64 },
}

static OUTCOMES: Mutex<BTreeMap<u128, Arc<OnceLock<Outcome>>>> = Mutex::new(BTreeMap::new());

impl Request {
    pub fn new(
        driver: &dyn Driver,
        compiler: &Compiler,
        name: &str,
        source: &str,
        flags: Flags,
        author: Author,
    ) -> Self {
        let mut options = compiler.options.clone();
        options.extend(driver.options(flags).into_iter().map(String::from));
        if author == Author::Library {
            options.extend_from_slice(&compiler.for_generated);
        }
        let digest = digest(&compiler.name, &options, source);
        Self {
            vendor: driver.name(),
            rtc: compiler.rtc,
            name: name.into(),
            source: source.into(),
            options,
            digest,
        }
    }

    /// Has the binary made in the background, unless someone has asked for it already.
    pub fn start(self, cache: Option<KernelCache>, background: &Background) {
        let slot = self.slot();
        // Whoever else holds the slot is making the binary, or is about to.
        if slot.get().is_none() && Arc::strong_count(&slot) == 2 {
            background.add(Box::new(move || {
                slot.get_or_init(|| self.fetch(cache.as_ref()));
            }));
        }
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
        let slot = self.slot();
        let Outcome { binary, origin } = slot.get_or_init(|| self.fetch(cache));
        let kernel = &*self.name;
        let origin = origin.lock().take();
        match origin {
            Some(Origin::Cache) => {
                counters.update(|counts| counts.cache_hits += 1);
                tracing::debug!(target: "quadrille::compile", kernel, "read from the cache");
            }
            Some(Origin::Compiler { seconds }) => {
                counters.update(|counts| counts.compilations += 1);
                let accepted = binary.is_ok();
                tracing::info!(target: "quadrille::compile", kernel, seconds, accepted, "compiled");
            }
            None => {}
        }
        if binary.as_ref().is_err_and(|error| !matches!(error, Error::Compilation { .. })) {
            OUTCOMES.lock().remove(&self.digest);
        }
        binary.clone()
    }

    fn slot(&self) -> Arc<OnceLock<Outcome>> {
        let mut outcomes = OUTCOMES.lock();
        if outcomes.len() >= REMEMBERED {
            outcomes.retain(|_, outcome| Arc::strong_count(outcome) > 1);
        }
        outcomes.entry(self.digest).or_default().clone()
    }

    fn fetch(&self, cache: Option<&KernelCache>) -> Outcome {
        let start = Instant::now();
        if let Some(binary) = cache.and_then(|cache| cache.load(self.digest)) {
            return Outcome { binary: Ok(Arc::new(binary)), origin: Some(Origin::Cache).into() };
        }
        let binary = rtc::compile(self);
        let origin = Origin::Compiler { seconds: start.elapsed().as_secs_f64() };
        if let (Some(cache), Ok(binary)) = (cache, &binary) {
            cache.store(self.digest, binary);
        }
        Outcome { binary: binary.map(Arc::new), origin: Some(origin).into() }
    }

    /// A name for the source that is safe in a path, whatever the user called the function.
    fn file_name(&self) -> String {
        let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '_' };
        let stem: String = self.name.chars().take(64).map(plain).collect();
        format!("{stem}-{:08x}.{}", self.digest as u32, self.vendor)
    }

    fn dump(&self, directory: &Path) {
        let path = directory.join(self.file_name());
        let written =
            std::fs::create_dir_all(directory).and_then(|()| std::fs::write(&path, &self.source));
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
    let request =
        Request::new(driver, &compiler, "source", source, Flags::default(), Author::Application);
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
