//! What is slow to make, such as compiled kernels, on disk. Whatever goes wrong here costs time and nothing more.
//!
//! The folder has a file for each entry: a checksum, then the bytes. A file's time of change tells when it was last used.

#[cfg(any(test, feature = "cuda", feature = "opencl"))]
mod building;
mod size;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs};

/// The most that a folder holds, unless `STENCIL_CACHE_MIB` says otherwise.
const USUAL_BYTES: u64 = 512 << 20;
/// An entry's use is noted only if the last one is longer ago, so that a warm start writes nothing.
const RECENTLY: Duration = Duration::from_mins(10);

#[derive(Clone)]
pub(crate) struct Cache {
    folder: Option<PathBuf>,
    most_bytes: u64,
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

    /// The bytes of the entry in a `file`, unless that is damaged or none of ours.
    fn unpack(self, file: &[u8]) -> Option<&[u8]> {
        let (checksum, binary) = file.split_first_chunk::<{ blake3::OUT_LEN }>()?;
        (self.checksum(binary) == *checksum).then_some(binary)
    }
}

impl Cache {
    /// The cache in `STENCIL_CACHE_DIR`, or else in the user's cache directory.
    pub fn of_user() -> Cache {
        let chosen = env::var_os("STENCIL_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("stencil")));
        Cache { folder, most_bytes: Cache::size_of_user().unwrap_or(USUAL_BYTES) }
    }

    /// The most bytes that the user allows, or what is wrong with that setting.
    pub fn size_of_user() -> Result<u64, String> {
        let Some(text) = env::var_os("STENCIL_CACHE_MIB").filter(|text| !text.is_empty()) else {
            return Ok(USUAL_BYTES);
        };
        let bytes = text.to_str().and_then(|text| text.parse::<u64>().ok()).map(|count| count.saturating_mul(1 << 20));
        bytes.ok_or_else(|| format!("STENCIL_CACHE_MIB is {text:?}, but must be a whole number of mebibytes"))
    }

    /// One that keeps nothing.
    pub fn none() -> Cache {
        Cache { folder: None, most_bytes: 0 }
    }

    /// A cache of its own for a test.
    #[cfg(any(test, feature = "testing"))]
    pub fn in_folder(folder: &Path) -> Cache {
        Cache { folder: Some(folder.into()), most_bytes: USUAL_BYTES }
    }

    /// What `load` makes of the binary stored for `key`; failing that, what `build` gives, whose binary is stored.
    /// A thread that wants what another is building waits for that.
    #[cfg(any(test, feature = "cuda", feature = "opencl"))]
    pub fn load_or_build<T, E>(
        &self,
        key: Key,
        load: impl FnOnce(&[u8]) -> Result<T, E>,
        build: impl FnOnce() -> Result<(T, Vec<u8>), E>,
    ) -> Result<T, E> {
        let _alone = building::Alone::with(key);
        if let Some(Ok(loaded)) = self.get(key).as_deref().map(load) {
            return Ok(loaded);
        }
        let built = build();
        crate::background::note_compile();
        let (built, binary) = built?;
        self.put(key, &binary);
        Ok(built)
    }

    /// Stores `bytes` for `key`, if the disk allows.
    pub fn put(&self, key: Key, bytes: &[u8]) {
        let length = (blake3::OUT_LEN + bytes.len()) as u64;
        if let Some(folder) = self.folder.as_ref().filter(|_| size::fits(length, self.most_bytes)) {
            // A full or read-only disk must not stop the computation.
            let _ = write_atomically(folder, key, bytes).and_then(|()| size::add(folder, length, self.most_bytes));
        }
    }

    /// The bytes stored for `key`, unless they are missing or damaged.
    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        let path = key.path_in(self.folder.as_ref()?);
        let bytes = key.unpack(&fs::read(&path).ok()?)?.to_vec();
        if age(&path) > Some(RECENTLY) {
            let _ = fs::File::options().write(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        }
        Some(bytes)
    }
}

fn age(path: &Path) -> Option<Duration> {
    path.symlink_metadata().ok()?.modified().ok()?.elapsed().ok()
}

fn write_atomically(folder: &Path, key: Key, binary: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::with_prefix_in(size::DRAFT, folder)?;
    file.write_all(key.checksum(binary).as_bytes())?;
    file.write_all(binary)?;
    file.persist(key.path_in(folder))?;
    Ok(())
}
