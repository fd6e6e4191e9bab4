//! What is slow to make, such as compiled kernels, on disk. Whatever goes wrong here costs time and nothing more.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

/// A folder with one file for each entry: a checksum, then the bytes.
pub(crate) struct Cache {
    folder: Option<PathBuf>,
}

/// The hash of everything that an entry depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Key(blake3::Hash);

impl Key {
    pub fn new(parts: &[&str]) -> Key {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&part.len().to_le_bytes()).update(part.as_bytes());
        }
        Key(hasher.finalize())
    }

    /// Depends on the key too, so that a sound file under the wrong name is refused.
    fn checksum(self, binary: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.0.as_bytes(), binary)
    }

    fn path_in(self, folder: &Path) -> PathBuf {
        folder.join(self.0.to_hex().as_str())
    }
}

impl Cache {
    /// The cache in `STENCIL_CACHE_DIR`, or else in the user's cache directory.
    pub fn of_user() -> Cache {
        let chosen = env::var_os("STENCIL_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        Cache { folder: chosen.or_else(|| Some(dirs::cache_dir()?.join("stencil"))) }
    }

    /// A cache of its own for a test.
    #[cfg(any(test, feature = "testing"))]
    pub fn in_folder(folder: &Path) -> Cache {
        Cache { folder: Some(folder.into()) }
    }

    /// What `load` makes of the binary stored for `key`; failing that, what `build` gives, whose binary is stored.
    #[cfg(any(test, feature = "cuda", feature = "opencl"))]
    pub fn load_or_build<T, E>(
        &self,
        key: Key,
        load: impl FnOnce(&[u8]) -> Result<T, E>,
        build: impl FnOnce() -> Result<(T, Vec<u8>), E>,
    ) -> Result<T, E> {
        if let Some(Ok(loaded)) = self.get(key).as_deref().map(load) {
            return Ok(loaded);
        }
        let (built, binary) = build()?;
        self.put(key, &binary);
        Ok(built)
    }

    /// Stores `bytes` for `key`, if the disk allows.
    pub fn put(&self, key: Key, bytes: &[u8]) {
        if let Some(folder) = &self.folder {
            // A full or read-only disk must not stop the computation.
            let _ = write_atomically(folder, key, bytes);
        }
    }

    /// The bytes stored for `key`, unless they are missing or damaged.
    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        let file = fs::read(key.path_in(self.folder.as_ref()?)).ok()?;
        let (checksum, binary) = file.split_first_chunk::<{ blake3::OUT_LEN }>()?;
        (key.checksum(binary) == *checksum).then(|| binary.to_vec())
    }
}

fn write_atomically(folder: &Path, key: Key, binary: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(key.checksum(binary).as_bytes())?;
    file.write_all(binary)?;
    file.persist(key.path_in(folder))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Failure;

    const BINARY: &[u8] = b"machine code";

    #[derive(Debug, PartialEq)]
    enum Origin {
        Disk,
        Compiler,
    }

    fn key() -> Key {
        Key::new(&["source", "options", "compiler", "device"])
    }

    fn build() -> Result<(Origin, Vec<u8>), Failure> {
        Ok((Origin::Compiler, BINARY.to_vec()))
    }

    fn fetch(folder: &Path, key: Key) -> Origin {
        let load = |binary: &[u8]| {
            assert_eq!(binary, BINARY);
            Ok(Origin::Disk)
        };
        Cache::in_folder(folder).load_or_build(key, load, build).unwrap()
    }

    #[test]
    fn a_binary_is_built_once_and_leaves_one_file() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("not/yet/there");
        assert_eq!(fetch(&folder, key()), Origin::Compiler);
        assert_eq!(fetch(&folder, key()), Origin::Disk);
        assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
    }

    #[test]
    fn every_part_of_the_key_counts() {
        for other in [
            Key::new(&["other", "options", "compiler", "device"]),
            Key::new(&["source", "other", "compiler", "device"]),
            Key::new(&["source", "options", "other", "device"]),
            Key::new(&["source", "options", "compiler", "other"]),
            Key::new(&["sourceoptions", "", "compiler", "device"]),
        ] {
            assert_ne!(other, key());
        }
    }

    #[test]
    fn a_damaged_file_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        fetch(folder.path(), key());
        let path = key().path_in(folder.path());
        let sound = fs::read(&path).unwrap();
        for position in 0..sound.len() {
            let mut flipped = sound.clone();
            flipped[position] ^= 1;
            for damaged in [&flipped[..], &sound[..position]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(fetch(folder.path(), key()), Origin::Compiler);
                assert_eq!(fetch(folder.path(), key()), Origin::Disk);
            }
        }
    }

    #[test]
    fn a_file_under_another_name_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        fetch(folder.path(), key());
        let other = Key::new(&["", "", "", ""]);
        fs::rename(key().path_in(folder.path()), other.path_in(folder.path())).unwrap();
        assert_eq!(fetch(folder.path(), other), Origin::Compiler);
    }

    #[test]
    fn a_binary_that_the_driver_refuses_is_built_again() {
        let folder = tempfile::tempdir().unwrap();
        fetch(folder.path(), key());
        let cache = Cache::in_folder(folder.path());
        let refuse = |_: &[u8]| Err(Failure::Other("invalid image".into()));
        assert_eq!(cache.load_or_build(key(), refuse, build).unwrap(), Origin::Compiler);
    }

    #[test]
    fn an_unwritable_folder_only_costs_compilations() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let folder = file.path().join("below-a-file");
        assert_eq!(fetch(&folder, key()), Origin::Compiler);
        assert_eq!(fetch(&folder, key()), Origin::Compiler);
    }
}
