//! Runs a test again in a process of its own, whose environment can be changed.

use std::process::{Child, Command, Stdio};
use std::{env, thread};

const MARK: &str = "STENCIL_TEST_CHILD";

pub fn is_this_process() -> bool {
    env::var_os(MARK).is_some()
}

/// A process that runs the calling test again.
pub fn this_test() -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().expect("a test's thread has its name")]);
    command.env(MARK, "1").env_remove("STENCIL_DEVICE");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[track_caller]
pub fn run(command: &mut Command) {
    assert_passes(command.spawn().unwrap());
}

#[track_caller]
pub fn assert_passes(child: Child) {
    let output = child.wait_with_output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && out.contains(" 1 passed"), "{}\n{out}\n{err}", output.status);
}
