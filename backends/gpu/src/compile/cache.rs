//! The disk cache of compiled kernels.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use quadrille_device::{Error, Result};

use super::{Binary, entry};
use crate::setting::{Bytes, path, variable};

const DEFAULT_BYTES: usize = 1 << 30;
const WHOLE: &str = ".kernel";
const PARTIAL: &str = ".kernel-part";
/// A partial file of this age was left by a process that died.
const ABANDONED: Duration = Duration::from_secs(3600);

/// The directory in which compiled kernels outlive a process.
///
/// `QUADRILLE_CACHE_DIR` moves it, and `QUADRILLE_CACHE_BYTES` bounds it. An entry appears whole or
/// not at all, so any number of processes may share it.
#[derive(Clone, Debug)]
pub struct KernelCache {
    directory: PathBuf,
    limit: u64,
}

/// How much a [`KernelCache`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheContents {
    /// The number of compiled programs.
    pub entries: usize,
    /// Their total size.
    pub bytes: u64,
}

struct Stored {
    used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

impl KernelCache {
    /// The cache that the environment names.
    pub fn from_env() -> Result<Self> {
        Self::locate()?.ok_or_else(|| Error::Invalid {
            message: "there is no home directory for the kernel cache; set QUADRILLE_CACHE_DIR"
                .into(),
        })
    }

    pub(crate) fn if_enabled() -> Result<Option<Self>> {
        Ok(Self::locate()?.filter(|cache| cache.limit > 0))
    }

    fn locate() -> Result<Option<Self>> {
        let Bytes(limit) = variable("QUADRILLE_CACHE_BYTES")?.unwrap_or(Bytes(DEFAULT_BYTES));
        let directory = path("QUADRILLE_CACHE_DIR").or_else(|| {
            let caches = path("XDG_CACHE_HOME").or_else(|| path("LOCALAPPDATA"));
            Some(caches.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("quadrille"))
        });
        Ok(directory.map(|directory| Self { directory, limit: limit as u64 }))
    }

    /// Its directory, which is made when the first kernel is stored.
    pub fn path(&self) -> &Path {
        &self.directory
    }

    /// How much it holds.
    pub fn contents(&self) -> Result<CacheContents> {
        let files = self.files(WHOLE).map_err(|error| self.failure("read", &error))?;
        Ok(CacheContents { entries: files.len(), bytes: files.iter().map(|file| file.bytes).sum() })
    }

    /// Removes every entry, and nothing else that the directory holds.
    pub fn clear(&self) -> Result<()> {
        let clear = |suffix| self.files(suffix)?.iter().try_for_each(|file| remove(&file.path));
        clear(WHOLE).and_then(|()| clear(PARTIAL)).map_err(|error| self.failure("clear", &error))
    }

    pub(crate) fn load(&self, digest: u128) -> Option<Binary> {
        // Opening a pipe would wait for ever.
        let place = Some(self.place(digest)).filter(|place| place.is_file())?;
        let mut file = File::open(place).ok()?;
        let metadata = file.metadata().ok().filter(|metadata| metadata.len() <= self.limit)?;
        if !is_private(&metadata) {
            self.warn(&io::Error::other("an entry is not private to this user, and was ignored"));
            return None;
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        // The time only orders evictions, so a read-only cache loses nothing by refusing.
        let _ = file.set_modified(SystemTime::now());
        entry::decode(digest, &bytes)
    }

    /// Stores a binary if it can. The cache only saves time, so a failure is just a warning.
    pub(crate) fn store(&self, digest: u128, binary: &Binary) {
        if let Err(error) = self.write(digest, binary).and_then(|()| self.trim()) {
            self.warn(&error);
        }
    }

    fn write(&self, digest: u128, binary: &Binary) -> io::Result<()> {
        let mut directories = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut directories, 0o700);
        directories.recursive(true).create(&self.directory)?;
        let mut file = tempfile::Builder::new().suffix(PARTIAL).tempfile_in(&self.directory)?;
        file.write_all(&entry::encode(digest, binary))?;
        file.persist(self.place(digest))?;
        Ok(())
    }

    /// Removes the entries that were used longest ago, until the rest fit.
    fn trim(&self) -> io::Result<()> {
        let mut files = self.files(WHOLE)?;
        files.sort_by_key(|file| std::cmp::Reverse(file.used));
        let mut total = 0;
        for file in files {
            total += file.bytes;
            if total > self.limit {
                remove(&file.path)?;
            }
        }
        let is_abandoned = |file: &&Stored| file.used.elapsed().is_ok_and(|age| age > ABANDONED);
        self.files(PARTIAL)?.iter().filter(is_abandoned).try_for_each(|file| remove(&file.path))
    }

    fn place(&self, digest: u128) -> PathBuf {
        self.directory.join(format!("{digest:032x}{WHOLE}"))
    }

    fn files(&self, suffix: &str) -> io::Result<Vec<Stored>> {
        let listing = match fs::read_dir(&self.directory) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing?,
        };
        let is_ours = |name: &str| {
            name.strip_suffix(suffix).is_some_and(|stem| {
                suffix == PARTIAL || stem.len() == 32 && u128::from_str_radix(stem, 16).is_ok()
            })
        };
        // Another process may remove a file at any moment.
        let stored = |item: fs::DirEntry| {
            item.file_name().to_str().filter(|name| is_ours(name))?;
            let metadata = item.metadata().ok().filter(fs::Metadata::is_file)?;
            Some(Stored {
                used: metadata.modified().ok()?,
                bytes: metadata.len(),
                path: item.path(),
            })
        };
        Ok(listing.flatten().filter_map(stored).collect())
    }

    /// Warns once in a process, since every kernel would meet the same fault.
    fn warn(&self, error: &io::Error) {
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        if !HAS_WARNED.swap(true, Ordering::Relaxed) {
            let advice = "QUADRILLE_CACHE_DIR moves it, and QUADRILLE_CACHE_BYTES=0 turns it off";
            let path = self.directory.display();
            tracing::warn!(target: "quadrille::compile", "cannot use the kernel cache in {path}: {error}; {advice}");
        }
    }

    fn failure(&self, verb: &str, error: &io::Error) -> Error {
        let path = self.directory.display();
        let message = format!(
            "cannot {verb} the kernel cache in {path}: {error}; QUADRILLE_CACHE_DIR moves it"
        );
        Error::Invalid { message }
    }
}

fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => Ok(()),
        _ => Err(error),
    })
}

/// Whether only this user can have written a file. An entry is code that will be run.
#[cfg(unix)]
fn is_private(metadata: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

#[cfg(not(unix))]
fn is_private(_: &fs::Metadata) -> bool {
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn binary(byte: u8) -> Binary {
        Binary { code: vec![byte; 1000], log: String::new() }
    }

    fn cache_in(parent: &tempfile::TempDir) -> KernelCache {
        KernelCache { directory: parent.path().join("cache"), limit: 2500 }
    }

    #[test]
    fn the_entry_unused_for_longest_is_evicted() -> io::Result<()> {
        let parent = tempfile::tempdir()?;
        let cache = cache_in(&parent);
        for digest in [1, 2] {
            cache.store(digest, &binary(digest as u8));
            let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(digest as u64);
            File::open(cache.place(digest))?.set_modified(long_ago)?;
        }
        assert_eq!(cache.load(1), Some(binary(1)));
        cache.store(3, &binary(3));
        assert_eq!([1, 2, 3].map(|digest| cache.load(digest).is_some()), [true, false, true]);
        Ok(())
    }

    #[test]
    fn what_a_killed_run_leaves_is_never_read_and_is_swept_up() -> io::Result<()> {
        let parent = tempfile::tempdir()?;
        let cache = cache_in(&parent);
        cache.store(1, &binary(1));
        let [fresh, old] =
            ["fresh", "old"].map(|name| cache.path().join(format!("{name}{PARTIAL}")));
        for path in [&fresh, &old] {
            fs::write(path, entry::encode(2, &binary(2)))?;
        }
        File::open(&old)?.set_modified(SystemTime::now() - 2 * ABANDONED)?;
        assert_eq!((cache.load(2), cache.contents().unwrap().entries), (None, 1));
        cache.store(3, &binary(3));
        assert_eq!([fresh.exists(), old.exists()], [true, false]);
        Ok(())
    }

    #[test]
    fn a_store_that_fails_leaves_nothing_and_spares_the_rest() -> io::Result<()> {
        let parent = tempfile::tempdir()?;
        let cache = cache_in(&parent);
        cache.store(1, &binary(1));
        fs::create_dir(cache.place(2))?;
        cache.store(2, &binary(2));
        assert_eq!([cache.load(1), cache.load(2)], [Some(binary(1)), None]);
        assert!(cache.files(PARTIAL)?.is_empty());
        Ok(())
    }

    #[test]
    fn clearing_spares_other_files() -> io::Result<()> {
        let parent = tempfile::tempdir()?;
        let cache = cache_in(&parent);
        cache.store(1, &binary(1));
        fs::write(cache.path().join("notes.kernel"), "mine")?;
        assert_eq!(cache.contents().unwrap().entries, 1);
        cache.clear().unwrap();
        assert_eq!(cache.contents().unwrap(), CacheContents { entries: 0, bytes: 0 });
        assert!(cache.path().join("notes.kernel").exists());
        Ok(())
    }

    #[test]
    #[cfg(unix)]
    fn the_cache_is_private_and_ignores_what_others_could_have_written() -> io::Result<()> {
        use std::os::unix::fs::PermissionsExt;
        let parent = tempfile::tempdir()?;
        let cache = cache_in(&parent);
        cache.store(1, &binary(1));
        assert_eq!(fs::metadata(cache.path())?.permissions().mode() & 0o777, 0o700);
        assert!(cache.load(1).is_some());
        fs::set_permissions(cache.place(1), fs::Permissions::from_mode(0o666))?;
        assert!(cache.load(1).is_none());
        Ok(())
    }
}
