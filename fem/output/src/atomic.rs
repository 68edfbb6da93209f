//! Files that appear whole or not at all.

use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use quadrille_fem::{Error, Result};

/// A longer chain of links is taken for a loop, as Linux does.
const MOST_LINKS: usize = 40;

/// Runs `fill` on a hidden file beside `path`, which takes its name once it is all on the disk.
/// Links are followed, and a file that is replaced passes on its permissions.
pub(super) fn write(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<()> {
    let attempt = || {
        let target = follow_links(path)?;
        let old = replaceable(&target)?;
        let directory = target.parent().filter(|parent| !parent.as_os_str().is_empty());
        let file = (tempfile::Builder::new().prefix(".quadrille-").suffix(".partial"))
            .make_in(directory.unwrap_or(Path::new(".")), |path| create(path, old.as_ref()))?;
        let mut writer = BufWriter::new(file.as_file());
        fill(&mut writer)?;
        writer.into_inner()?.sync_all()?;
        file.persist(&target)?;
        Ok(())
    };
    attempt().map_err(Error::io(path))
}

/// Refuses a file that [`write`] would not replace, before any that belongs with it is.
pub(super) fn ensure_replaceable(path: &Path) -> Result<()> {
    replaceable(path).map(drop).map_err(Error::io(path))
}

/// Where `path` leads, whether or not a file is there. Renaming would replace a link itself.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its links lead round in a loop"))
}

/// What is known of the file at `path`, if there is one. Renaming asks only for the right to change
/// the directory, so this checks that the file itself may be written.
fn replaceable(path: &Path) -> io::Result<Option<Metadata>> {
    let metadata = match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        metadata => metadata?,
    };
    if !metadata.is_file() {
        return Err(io::Error::other("it exists, and is not a regular file"));
    }
    if metadata.permissions().readonly() {
        let advice = "it is read-only; make it writable, or choose another name";
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, advice));
    }
    OpenOptions::new().write(true).open(path)?;
    Ok(Some(metadata))
}

/// A new file with the mode of `old`, and its owner and group where the process may give those.
#[cfg(unix)]
fn create(path: &Path, old: Option<&Metadata>) -> io::Result<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};

    let Some(old) = old else { return File::create_new(path) };
    // No one else may open it before it has its mode.
    let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    let mut mode = old.mode() & 0o777;
    let owned = fchown(&file, Some(old.uid()), Some(old.gid()));
    if owned.or_else(|_| fchown(&file, None, Some(old.gid()))).is_err() {
        // Another group gets no more than everyone had.
        mode &= 0o707 | mode << 3;
    }
    // A file system that has no modes refuses this, and gives every file the same.
    let _ = file.set_permissions(PermissionsExt::from_mode(mode));
    Ok(file)
}

#[cfg(not(unix))]
fn create(path: &Path, _old: Option<&Metadata>) -> io::Result<File> {
    File::create_new(path)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("result");
        write(&path, |file| file.write_all(b"old")).unwrap();
        let failed = write(&path, |file| file.write_all(b"new").and(Err(io::Error::other("full"))));
        assert!(failed.unwrap_err().to_string().ends_with("result: full"));
        assert_eq!(std::fs::read(&path).unwrap(), b"old");
        assert_eq!(std::fs::read_dir(&directory).unwrap().count(), 1);
        assert!(write(directory.path(), |_| Ok(())).is_err());
    }
}
