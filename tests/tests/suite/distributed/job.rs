//! Starts ranks, and ends them if they take too long.

use std::ffi::OsStr;
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, thread};
use stencil_runtime::Result;

const MARK: &str = "STENCIL_TEST_RANK";
/// Only a job that hangs takes this long.
const TIME_LIMIT: Duration = Duration::from_secs(240);

/// The ranks of one job already outnumber the cores.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

pub struct Ended {
    pub has_succeeded: bool,
    /// What all ranks and the launcher printed.
    pub output: String,
}

pub fn mpiexec(ranks: usize, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("mpiexec");
    // Whatever a batch system offers, MPICH and Open MPI stay on this machine and off its network.
    command.envs([("HYDRA_LAUNCHER", "fork"), ("HYDRA_RMK", "user"), ("HYDRA_IFACE", "lo"), ("UCX_TLS", "self,sm")]);
    command.envs([("OMPI_MCA_btl", "self,vader"), ("OMPI_MCA_rmaps_base_oversubscribe", "1")]);
    command.args(["-host", "localhost", "-n", &ranks.to_string()]).arg(program).env_remove("STENCIL_DEVICE");
    command
}

/// Ranks that run the tests of this binary that `filters` choose.
pub fn tests(ranks: usize, filters: &[&str]) -> Command {
    let mut command = mpiexec(ranks, env::current_exe().unwrap());
    command.args(["--test-threads=1", "--nocapture"]).args(filters).env(MARK, "1");
    command
}

/// Ranks that run the calling test again.
pub fn this_test(ranks: usize) -> Command {
    tests(ranks, &["--exact", thread::current().name().expect("a test's thread has its name")])
}

pub fn is_rank() -> bool {
    env::var_os(MARK).is_some()
}

pub fn run(command: &mut Command) -> Ended {
    let _alone = ONE_AT_A_TIME.lock();
    let (mut log, start) = (tempfile::tempfile().unwrap(), Instant::now());
    command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log.try_clone().unwrap());
    let mut launcher = command.spawn().expect("mpiexec is installed");
    while launcher.try_wait().unwrap().is_none() && start.elapsed() < TIME_LIMIT {
        thread::sleep(Duration::from_millis(10));
    }
    let status = launcher.try_wait().unwrap();
    if status.is_none() {
        // Unlike a kill, this lets the launcher end its ranks.
        Command::new("kill").arg(launcher.id().to_string()).status().unwrap();
        launcher.wait().unwrap();
    }
    let mut output = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut output)).unwrap();
    let output = String::from_utf8_lossy(&output).into_owned();
    Ended { has_succeeded: status.unwrap_or_else(|| panic!("the job hangs:\n{output}")).success(), output }
}

/// Asserts that each of the `ranks` ran some tests, and passed them.
#[track_caller]
pub fn assert_passes(ranks: usize, command: &mut Command) -> String {
    let Ended { has_succeeded, output } = run(command);
    let has_run = output.matches(" passed; 0 failed").count() == ranks && !output.contains(" 0 passed");
    assert!(has_succeeded && has_run, "on {ranks} ranks:\n{output}");
    output
}

/// Runs `test` on each rank of a job of each size.
#[track_caller]
pub fn on_ranks(counts: &[usize], test: impl FnOnce() -> Result<()>) {
    match is_rank() {
        true => test().unwrap(),
        false => counts.iter().for_each(|&ranks| print!("{}", assert_passes(ranks, &mut this_test(ranks)))),
    }
}
