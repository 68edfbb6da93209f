//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use crate::{Error, Result};

/// Runs `fill` on a hidden file beside `path`, which takes its name once it is all on the disk.
pub(super) fn write(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<()> {
    // Renaming would replace a link, or a device such as /dev/null, and not what it leads to.
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let attempt = || {
        if target.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other("it exists, and is not a regular file"));
        }
        let directory = target.parent().filter(|parent| !parent.as_os_str().is_empty());
        // Unlike a private temporary file, this one gets the permissions of any new file.
        let file = (tempfile::Builder::new().prefix(".quadrille-").suffix(".partial"))
            .make_in(directory.unwrap_or(Path::new(".")), |path| File::create_new(path))?;
        let mut writer = BufWriter::new(file.as_file());
        fill(&mut writer)?;
        writer.into_inner()?.sync_all()?;
        file.persist(&target)?;
        Ok(())
    };
    attempt().map_err(Error::io(path))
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
