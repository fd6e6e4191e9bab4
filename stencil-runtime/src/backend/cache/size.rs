//! Keeps a cache's folder under its size, by removing the entries that were least recently used.
//!
//! Listing the folder for each new entry would be slow. So every writer appends a byte to the *tally* for each block that
//! it has added, which needs no lock between processes. The one that finds the tally too long lists the folder.

use super::{Key, age};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

pub(super) const TALLY: &str = ".stencil-tally";
/// Starts the name of an entry that is being written.
pub(super) const DRAFT: &str = ".stencil-draft-";
/// An older draft is that of a process that was killed.
const ABANDONED: Duration = Duration::from_hours(1);
/// The room that the smallest file takes on most disks.
const BLOCK_BYTES: u64 = 4096;

/// The blocks at which the folder is pruned, and those that it then keeps. The first leaves room for the tally, and for
/// what others write meanwhile.
fn marks(most_bytes: u64) -> [u64; 2] {
    let blocks = most_bytes / BLOCK_BYTES;
    [blocks * 15 / 16, blocks * 3 / 4]
}

/// Whether a file of this `length` could be kept.
pub(super) fn fits(length: u64, most_bytes: u64) -> bool {
    length.div_ceil(BLOCK_BYTES) <= marks(most_bytes)[1]
}

/// Counts a new file of this `length`.
pub(super) fn add(folder: &Path, length: u64, most_bytes: u64) -> io::Result<()> {
    let (blocks, [high, low]) = (length.div_ceil(BLOCK_BYTES), marks(most_bytes));
    let mut tally = File::options().create(true).append(true).open(folder.join(TALLY))?;
    tally.write_all(&vec![0; blocks as usize])?;
    let counted = tally.metadata()?.len();
    // A new tally knows nothing of the files that were there before it.
    if counted > high || counted == blocks {
        let tally = File::options().write(true).open(folder.join(TALLY))?;
        let kept = prune(folder, low)?;
        // What others have added meanwhile may count twice, which only brings the next listing forward.
        tally.set_len(kept + tally.metadata()?.len().saturating_sub(counted))?;
    }
    Ok(())
}

/// Leaves the newest entries that fit in `most` blocks, and tells how many they take.
fn prune(folder: &Path, most: u64) -> io::Result<u64> {
    let mut entries = Vec::new();
    // Another process may remove any file at any time.
    for file in fs::read_dir(folder)?.flatten() {
        let (name, path) = (file.file_name().to_string_lossy().into_owned(), file.path());
        let Some(metadata) = file.metadata().ok().filter(fs::Metadata::is_file) else { continue };
        if let Ok(hash) = blake3::Hash::from_hex(&name) {
            entries.push((metadata.modified()?, metadata.len().div_ceil(BLOCK_BYTES), Key(hash), path));
        } else if name.starts_with(DRAFT) && age(&path) > Some(ABANDONED) {
            let _ = fs::remove_file(path);
        }
    }
    entries.sort_by_key(|(used, ..)| *used);
    let mut blocks: u64 = entries.iter().map(|entry| entry.1).sum();
    for (_, own, key, path) in entries {
        if blocks <= most {
            break;
        }
        blocks -= own;
        // The user may keep other files there that are named by a hash. Only ours have the checksum of their name.
        if fs::read(&path).is_ok_and(|file| key.unpack(&file).is_some()) {
            let _ = fs::remove_file(path);
        }
    }
    Ok(blocks)
}
