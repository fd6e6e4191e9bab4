//! Hashes the sources of the GPU's code generator, so that plans on disk are never taken for another build's.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

const FOLDER: &str = "src/gpu";

fn add(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        return fs::read(path).map(|bytes| bytes.hash(hasher));
    }
    let mut paths = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    paths.iter().try_for_each(|path| add(path, hasher))
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    add(Path::new(FOLDER), &mut hasher)?;
    println!("cargo::rerun-if-changed={FOLDER}");
    println!("cargo::rustc-env=STENCIL_GPU_DIGEST={:016x}", hasher.finish());
    Ok(())
}
