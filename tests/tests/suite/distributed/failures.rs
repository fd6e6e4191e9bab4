//! A rank that fails ends the job with a message, and never leaves the others waiting.

use super::job::{self, Ended, on_ranks};
use super::{heat, on_cpu, rough};
use std::process::{self, Command};
use std::time::Duration;
use std::{env, fs, thread};
use stencil_runtime::testing::plan::Plan;
use stencil_runtime::{Device, Error, Grid, Result};

/// Runs `work` on three ranks, in a folder where `u.npy` exists. The job must fail and leave that as it was.
fn failing_job(work: impl FnOnce(&Device) -> Result<()>) -> String {
    if job::is_rank() {
        let outcome = on_cpu().open().and_then(|device| work(&device));
        outcome.iter().for_each(|()| println!("a rank has finished"));
        process::exit(outcome.map_or_else(|error| (println!("a rank was told: {error}"), 1).1, |()| 0));
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("u.npy"), "earlier").unwrap();
    let Ended { has_succeeded, output } = job::run(job::this_test(3).current_dir(&folder));
    assert!(!has_succeeded, "{output}");
    assert_eq!(fs::read(folder.path().join("u.npy")).unwrap(), b"earlier", "{output}");
    output
}

#[test]
fn a_rank_that_cannot_allocate_is_an_error_on_all() {
    let output = failing_job(|device| {
        let mut u = rough(device, [90, 40])?;
        if device.rank() == 1 {
            device.set_memory_limit(device.memory_in_use() + 8000);
        }
        let too_large = Grid::<f64, 2>::zeros(device, [90, 40]);
        assert!(matches!(&too_large, Err(Error::OutOfMemory(why)) if why.starts_with("on rank 1: ")), "{too_large:?}");
        let outcome = heat(&mut u, 5);
        assert!(matches!(outcome, Err(Error::OutOfMemory(_))), "{outcome:?}");
        assert_eq!(u.to_vec()?, rough(&Device::open("cpu")?, [90, 40])?.to_vec()?);
        outcome.and_then(|()| u.save_npy("u.npy"))
    });
    assert_eq!(output.matches("a rank was told: on rank 1: in `heat`: ").count(), 3, "{output}");
}

#[test]
fn a_rank_that_is_killed_while_the_others_save_ends_the_job() {
    let output = failing_job(|device| {
        let u = rough(device, [90, 40])?;
        if device.rank() == 1 {
            while fs::read_dir(".").unwrap().count() == 1 {
                thread::sleep(Duration::from_millis(1));
            }
            Command::new("kill").args(["-KILL", &process::id().to_string()]).status().unwrap();
        }
        u.save_npy("u.npy")
    });
    assert!(output.contains("signal 9") && !output.contains("a rank has finished"), "{output}");
}

#[test]
fn a_rank_that_writes_half_of_its_share_leaves_the_old_file() {
    let output = failing_job(|device| {
        let u = rough(device, [90, 40])?;
        if device.rank() == 1 {
            let limits = ["--fsize=14400", "--core=0", &format!("--pid={}", process::id())];
            assert!(Command::new("prlimit").args(limits).status().unwrap().success());
        }
        u.save_npy("u.npy")
    });
    // Some systems kill a process that passes the limit, and others fail its write.
    let is_told = output.contains("signal 25") || output.matches("cannot write `u.npy`: on rank 1: ").count() == 3;
    assert!(is_told && !output.contains("a rank has finished"), "{output}");
}

#[test]
fn a_rank_that_leaves_is_an_error_on_the_others() {
    let output = failing_job(|device| {
        let mut u = rough(device, [90, 40])?;
        if device.rank() == 2 {
            process::exit(0);
        }
        heat(&mut u, 5).and_then(|()| u.save_npy("u.npy"))
    });
    assert_eq!(output.matches("a rank was told: rank 2 has stopped").count(), 2, "{output}");
}

#[test]
fn different_calls_and_a_device_that_fails_are_errors_on_all() {
    on_ranks(&[3], || {
        let device = on_cpu().device("emulator").depth(1).open()?;
        let mut u = rough(&device, [30, 8])?;
        heat(&mut u, 2)?;
        let outcome = heat(&mut u, 2 + device.rank() / 2);
        assert!(
            matches!(&outcome, Err(Error::Distribution(why)) if why.contains("not making the same call")),
            "{outcome:?}"
        );
        let outcome = Grid::<f64, 2>::load_npy(&device, env::temp_dir().join("there is no such file"));
        assert!(matches!(outcome, Err(Error::Read { .. })), "{outcome:?}");

        // No device can run this plan. The others would go on for a long time.
        let unfit = Plan { parts: Vec::new(), ..Plan::baseline() };
        stencil_runtime::testing::force_plan(&device, (device.rank() == 1).then_some(unfit));
        let outcome = heat(&mut u, 1 << 40);
        assert!(matches!(&outcome, Err(Error::Device(why)) if why.contains("on rank 1: ")), "{outcome:?}");
        stencil_runtime::testing::force_plan(&device, None);
        heat(&mut u, 2)
    });
}
