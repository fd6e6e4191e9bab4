//! Whatever state the kernel cache is in, programs give the right result.

use super::assert_runs_programs;
use crate::child;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use stencil_runtime::Device;

/// Calls `test` with a new folder, and with a maker of processes that run a program with a given cache.
fn with_programs(test: impl FnOnce(&Path, &dyn Fn(&Path) -> Command)) {
    if child::is_this_process() {
        return assert_runs_programs(&Device::open("opencl").unwrap()).unwrap();
    }
    test(tempfile::tempdir().unwrap().path(), &|cache| {
        let mut command = child::this_test();
        command.env("STENCIL_CACHE_DIR", cache);
        command
    });
}

#[track_caller]
fn only_entry(cache: &Path) -> PathBuf {
    let files = fs::read_dir(cache).unwrap().map(|entry| entry.unwrap().path());
    let entries: Vec<PathBuf> = files.filter(|path| !path.ends_with(".stencil-tally")).collect();
    assert_eq!(entries.len(), 1, "{entries:?}");
    entries[0].clone()
}

#[test]
fn a_corrupt_entry_is_replaced() {
    with_programs(|cache, program| {
        child::run(&mut program(cache));
        let sound = fs::read(only_entry(cache)).unwrap();
        let mut flipped = sound.clone();
        flipped[sound.len() / 2] ^= 0xff;
        for damaged in [&flipped[..], &sound[..sound.len() / 2]] {
            fs::write(only_entry(cache), damaged).unwrap();
            child::run(&mut program(cache));
            assert!(fs::read(only_entry(cache)).unwrap() != damaged);
        }
    });
}

/// Permissions do not stop root, so the file system's own rules stand in for them.
#[test]
fn a_cache_that_cannot_be_written_is_done_without() {
    with_programs(|cache, program| {
        child::run(&mut program(cache));
        let entry = only_entry(cache);
        child::run(&mut program(&entry.join("below-a-file")));

        fs::remove_file(&entry).unwrap();
        fs::create_dir(&entry).unwrap();
        child::run(&mut program(cache));
        assert!(only_entry(cache).is_dir());
    });
}

#[test]
fn eight_processes_leave_one_sound_entry() {
    with_programs(|cache, program| {
        [(); 8].map(|()| program(cache).spawn().unwrap()).into_iter().for_each(child::assert_passes);
        let written_at = || only_entry(cache).metadata().unwrap().modified().unwrap();
        let before = written_at();
        child::run(&mut program(cache));
        assert_eq!(written_at(), before, "the entry had to be built again");
    });
}
