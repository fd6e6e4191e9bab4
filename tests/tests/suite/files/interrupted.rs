//! A process that ends in the middle of a save.

use super::SAVERS;
use crate::child;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};
use stencil_runtime::{Device, Grid, Result};

fn signal(name: &str, process: u32) {
    assert!(Command::new("kill").args([name, &process.to_string()]).status().unwrap().success());
}

/// Whether `process` has a file open in `folder`.
fn is_saving(process: u32, folder: &Path) -> bool {
    let files = fs::read_dir(format!("/proc/{process}/fd")).unwrap();
    files.filter_map(|file| fs::read_link(file.ok()?.path()).ok()).any(|path| path.starts_with(folder))
}

#[test]
fn a_save_that_is_interrupted_leaves_nothing() -> Result<()> {
    if child::is_this_process() {
        let (ending, save) = SAVERS[env::var("FORMAT").unwrap().parse::<usize>().unwrap()];
        let grid = Grid::zeros(&Device::open("cpu")?, [2048, 2048])?;
        loop {
            save(&grid, format!("u.{ending}").into())?;
        }
    }
    for (format, (name, number)) in [("-INT", 2), ("-TERM", 15), ("-INT", 2)].into_iter().enumerate() {
        let (folder, test) = (tempfile::tempdir().unwrap(), child::this_test());
        // A shell's background jobs would ignore Ctrl-C.
        let mut command = Command::new("env");
        command.arg("--default-signal").arg(test.get_program()).args(test.get_args());
        command.envs(test.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let mut saver = command.env("FORMAT", format.to_string()).current_dir(&folder).spawn().unwrap();
        while !is_saving(saver.id(), &folder.path().canonicalize().unwrap()) {
            assert!(saver.try_wait().unwrap().is_none(), "it has ended early");
            thread::yield_now();
        }
        signal(name, saver.id());
        assert_eq!(saver.wait().unwrap().signal(), Some(number));
        let names: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert!(names.iter().all(|name| name.to_string_lossy().starts_with("u.")), "{names:?}");
    }
    Ok(())
}
