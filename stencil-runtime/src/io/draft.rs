//! Replaces a file whole, or not at all.

use super::litter::Litter;
use super::writing;
use crate::error::Result;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};
use tempfile::TempPath;

/// The file that a save replaces or makes.
struct Target {
    /// Absolute, and no link.
    path: PathBuf,
    /// Those of the old file.
    permissions: Option<Permissions>,
}

impl Target {
    fn of(path: &Path) -> io::Result<Target> {
        let permissions = match fs::metadata(path) {
            // Renaming would replace a device, a pipe or a protected file without a word.
            Ok(old) if !old.is_file() => return Err(io::Error::other("it exists, and is not a regular file")),
            Ok(old) if old.permissions().readonly() => {
                return Err(io::Error::new(ErrorKind::PermissionDenied, "it exists, and is read-only"));
            }
            Ok(old) => Some(old.permissions()),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        // One link at a time, since the last may lead to nothing yet. A circle of them was an error above.
        let mut target = Target { path: path::absolute(path)?, permissions };
        while target.path.is_symlink() {
            target.path = target.folder().join(fs::read_link(&target.path)?);
        }
        Ok(target)
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Has `make` put a file at a new, hidden path beside it.
    fn hidden<T>(&self, make: impl Fn(&Path) -> io::Result<T>) -> io::Result<(T, Hidden)> {
        let made = tempfile::Builder::new().prefix(".stencil-").suffix(".partial").make_in(self.folder(), |path| {
            let litter = Litter::new(path);
            Ok((make(path)?, litter))
        });
        let ((made, litter), path) = made?.into_parts();
        Ok((made, Hidden { path, _litter: litter }))
    }
}

/// A name that is deleted when this is dropped, or when the process is interrupted.
struct Hidden {
    path: TempPath,
    _litter: Litter,
}

/// A new file that takes its name only in [`Draft::commit`]. Dropped before that, it is deleted.
pub(crate) struct Draft {
    file: File,
    /// None while the file has no name at all.
    hidden: Option<Hidden>,
    target: Target,
}

impl Draft {
    /// An empty file in the folder of `path`, or of the file that `path` links to. Where the system allows, it has no
    /// name, so that nothing is left however the process ends.
    fn beside(path: &Path) -> io::Result<Draft> {
        let target = Target::of(path)?;
        match nameless::create(target.folder()) {
            Some(file) => Ok(Draft { file, hidden: None, target }),
            None => Draft::named_beside(path),
        }
    }

    /// One that has a [`Draft::path`].
    pub fn named_beside(path: &Path) -> io::Result<Draft> {
        let target = Target::of(path)?;
        // Created by hand, so that it has an ordinary file's permissions and not a secret's.
        let (file, hidden) = target.hidden(|path| File::create_new(path))?;
        target.permissions.clone().map_or(Ok(()), |old| file.set_permissions(old))?;
        Ok(Draft { file, hidden: Some(hidden), target })
    }

    /// By which other processes can open it.
    pub fn path(&self) -> Option<&Path> {
        self.hidden.as_ref().map(|hidden| &*hidden.path)
    }

    pub fn commit(self) -> io::Result<()> {
        let Draft { file, hidden, target } = self;
        // Or a crash could leave the name on contents that never reached the disk.
        file.sync_all()?;
        let hidden = match hidden {
            Some(hidden) => hidden,
            // A link cannot replace a file, but a rename can.
            None => {
                target.permissions.clone().map_or(Ok(()), |old| file.set_permissions(old))?;
                target.hidden(|path| nameless::link(&file, path))?.1
            }
        };
        Ok(hidden.path.persist(target.path)?)
    }
}

/// Linux's `O_TMPFILE`, which local file systems have and NFS lacks.
#[cfg(target_os = "linux")]
mod nameless {
    use rustix::fs::{AtFlags, CWD, Mode, OFlags};
    use std::fs::{self, File};
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666)).ok()?);
        fs::metadata(handle(&file)).is_ok().then_some(file)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub fn create(_folder: &Path) -> Option<File> {
        None
    }

    pub fn link(_file: &File, _path: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Gives `path` what `write` puts in a new file, if that succeeds.
pub(super) fn replace(path: &Path, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    let draft = Draft::beside(path).map_err(writing(path))?;
    write(&draft.file)?;
    draft.commit().map_err(writing(path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn a_draft_that_is_dropped_keeps_the_old_file_and_leaves_no_other() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("result");
        let state = || io::Result::Ok((fs::read_to_string(&path)?, fs::read_dir(&folder)?.count()));
        for begin in [Draft::beside, Draft::named_beside] {
            fs::write(&path, "old")?;
            begin(&path)?.file.write_all(b"half")?;
            assert_eq!(state()?, ("old".to_owned(), 1));
            let mut draft = begin(&path)?;
            draft.file.write_all(b"new")?;
            draft.commit()?;
            assert_eq!(state()?, ("new".to_owned(), 1));
        }
        Ok(())
    }
}
