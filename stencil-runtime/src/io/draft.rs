//! Replaces a file whole, or not at all.

use super::writing;
use crate::error::Result;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};
use tempfile::NamedTempFile;

/// A new file that takes its name only in [`Draft::commit`]. Dropped before that, it is deleted.
pub(crate) struct Draft {
    pub file: NamedTempFile,
    target: PathBuf,
}

impl Draft {
    /// An empty file in the folder of `path`, or of the file that `path` links to.
    pub fn beside(path: &Path) -> io::Result<Draft> {
        let (target, permissions) = match fs::metadata(path) {
            // Renaming would replace a device, a pipe or a protected file without a word.
            Ok(old) if !old.is_file() => return Err(io::Error::other("it exists, and is not a regular file")),
            Ok(old) if old.permissions().readonly() => {
                return Err(io::Error::new(ErrorKind::PermissionDenied, "it exists, and is read-only"));
            }
            Ok(old) => (fs::canonicalize(path)?, Some(old.permissions())),
            Err(error) if error.kind() == ErrorKind::NotFound => (path::absolute(path)?, None),
            Err(error) => return Err(error),
        };
        // Created by hand, so that it has an ordinary file's permissions and not a secret's.
        let file = tempfile::Builder::new()
            .prefix(".stencil-")
            .suffix(".partial")
            .make_in(target.parent().unwrap_or(&target), |path| File::create_new(path))?;
        permissions.map_or(Ok(()), |old| file.as_file().set_permissions(old))?;
        Ok(Draft { file, target })
    }

    pub fn commit(self) -> io::Result<()> {
        // Or a crash could leave the name on contents that never reached the disk.
        self.file.as_file().sync_all()?;
        self.file.persist(self.target)?;
        Ok(())
    }
}

/// Gives `path` what `write` puts in a new file, if that succeeds.
pub(super) fn replace(path: &Path, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    let draft = Draft::beside(path).map_err(writing(path))?;
    write(draft.file.as_file())?;
    draft.commit().map_err(writing(path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn a_write_that_fails_halfway_keeps_the_old_file_and_leaves_no_other() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("result");
        fs::write(&path, "old")?;
        let full = |mut file: &File| file.write_all(b"half").and(Err(ErrorKind::StorageFull.into()));
        assert!(replace(&path, |file| full(file).map_err(writing(&path))).is_err());
        assert_eq!((fs::read_to_string(&path)?.as_str(), fs::read_dir(&folder)?.count()), ("old", 1));
        Ok(())
    }
}
