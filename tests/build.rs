//! Writes the random programs and sweeps that `src/random` includes.
//!
//! `STENCIL_TEST_PROGRAMS` and `STENCIL_TEST_SWEEPS` say how many, and `STENCIL_TEST_SEED` which. A program depends
//! only on the seed and its own number, so a larger count adds programs and changes none.

mod generator;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn setting(name: &str, default: u64) -> Result<u64, String> {
    println!("cargo::rerun-if-env-changed={name}");
    match env::var(name) {
        Ok(text) => text.parse().map_err(|_| format!("{name} must be a whole number, not `{text}`")),
        Err(_) => Ok(default),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (folder, seed) = (PathBuf::from(env::var("OUT_DIR")?), setting("STENCIL_TEST_SEED", 1)?);
    fs::write(folder.join("random_programs.rs"), generator::programs(seed, setting("STENCIL_TEST_PROGRAMS", 48)?))?;
    fs::write(folder.join("random_sweeps.rs"), generator::sweeps(seed, setting("STENCIL_TEST_SWEEPS", 24)?))?;
    Ok(())
}
