//! The tuner changes no result, and remembers what it found.

use crate::child;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use stencil_runtime::testing::kernel::Dialect;
use stencil_runtime::testing::{Breadth, emulator, limits, survey};
use stencil_runtime::{Device, Error, Grid, Result, SegmentReport, stencil};
use stencil_tests::devices;

stencil! {
    fn spread(u: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        for t in 0..steps {
            forall (i, j) in u.interior(1) { u = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]) + t as f64; }
        }
        Ok(())
    }

    fn spread_and_sum(u: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        let mut total: f64 = 0.0;
        for _ in 0..steps {
            forall (i, j) in u.interior(1) {
                u = 0.5 * (u[i - 1, j] + u[i, j + 1]);
                total += u / 3.0;
            }
        }
        assert!(total > 0.0);
        Ok(())
    }

    fn relax(u: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            sweep (i, j) in u.interior(1) { u = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]); }
        }
        Ok(())
    }
}

type Program = fn(&mut Grid<f64, 2>, usize) -> Result<()>;

/// Enough for a call of these small grids to be tuned.
const STEPS: usize = 64;
const BRIEFLY: Option<Duration> = Some(Duration::from_millis(300));
/// The tuner stops when it has tried everything.
const FULLY: Option<Duration> = Some(Duration::from_secs(3600));

/// Runs `program`, which must give the interpreter's bits.
fn checked(device: &Device, program: Program, steps: usize) -> SegmentReport {
    let cells = |device: &Device| {
        let mut u = Grid::from_fn(device, [9, 11], |[i, j]| (i * i + 3 * j) as f64 / 7.0).unwrap();
        program(&mut u, steps).and_then(|()| u.to_vec()).unwrap()
    };
    assert_eq!(cells(device), cells(&Device::open("reference").unwrap()), "on {}", device.name());
    device.last_report().unwrap()
}

/// Runs `test` in a process with an empty cache, where no plan is remembered.
fn with_fresh_cache(test: impl FnOnce()) {
    if child::is_this_process() {
        return test();
    }
    let cache = tempfile::tempdir().unwrap();
    child::run(child::this_test().env("STENCIL_CACHE_DIR", cache.path()));
}

fn emulated() -> Device {
    Device::open("emulator").unwrap()
}

#[test]
fn the_fastest_plan_runs_and_is_remembered() {
    with_fresh_cache(|| {
        let is_quick = |device: &&Device| limits(device).is_some_and(|limits| limits.is_gpu);
        for device in devices().iter().filter(is_quick).chain([&emulator(Dialect::OpenCl, |_| {})]) {
            assert!(checked(device, spread, STEPS - 1).trials().is_empty(), "tuning is opt-in");
            device.set_tuning(Some(Duration::from_secs(1)));
            for program in [spread, spread_and_sum] {
                let report = checked(device, program, STEPS + usize::from(device.name() == "emulator"));
                let trials = report.trials();
                assert!(!trials.is_empty() || device.name() != "emulator", "a GPU may find the call too short to tune");
                assert!(trials.iter().all(|trial| trial.measured() > 0.0 && trial.predicted() > Some(0.0)));
            }
        }
        let device = emulated();
        device.set_tuning(FULLY);
        let tuned = checked(&device, spread_and_sum, STEPS + 2);
        let fastest = tuned.trials().iter().min_by(|a, b| a.measured().total_cmp(&b.measured())).unwrap();
        assert!(tuned.trials().len() > 5 && fastest.plan() == tuned.plan(), "{tuned}");

        for device in [device, emulated()] {
            let again = checked(&device, spread_and_sum, STEPS + 2);
            assert!(again.trials().is_empty() && again.plan() == tuned.plan(), "{again}");
        }
    });
}

#[test]
fn a_fast_plan_with_wrong_bits_is_not_used() {
    with_fresh_cache(|| {
        let device = emulator(Dialect::Cuda, |module| {
            module.kernels.iter_mut().filter(|kernel| kernel.block.is_some()).for_each(|kernel| kernel.body.clear());
        });
        device.set_tuning(BRIEFLY);
        let report = checked(&device, spread, STEPS);
        assert!(report.trials()[0].plan().starts_with("stream") && report.plan().starts_with("plain"), "{report}");
    });
}

#[test]
fn a_call_with_no_room_for_copies_runs_untuned() {
    with_fresh_cache(|| {
        let device = emulated();
        device.set_tuning(BRIEFLY);
        device.set_memory_limit(2 * 9 * 128);
        assert!(checked(&device, spread, STEPS).trials().is_empty());
    });
}

#[test]
fn the_sizes_of_a_sweep_are_tuned_with_one_compile() {
    with_fresh_cache(|| {
        let compiles = Arc::new(AtomicUsize::new(0));
        let counter = compiles.clone();
        let device = emulator(Dialect::Cuda, move |_| _ = counter.fetch_add(1, Relaxed));
        device.set_tuning(FULLY);
        let report = checked(&device, relax, 2);
        assert!(report.trials().len() >= 20, "{} sizes", report.trials().len());
        assert_eq!(compiles.load(Relaxed), 1);
    });
}

#[test]
fn the_environment_gives_seconds() {
    if child::is_this_process() {
        return match std::env::var("STENCIL_TUNE").unwrap().as_str() {
            "0.1" => assert!(!checked(&emulated(), spread, STEPS).trials().is_empty()),
            _ => assert!(matches!(Device::auto(), Err(Error::Argument(text)) if text.contains("STENCIL_TUNE"))),
        };
    }
    for text in ["0.1", "soon", "-1"] {
        let cache = tempfile::tempdir().unwrap();
        child::run(child::this_test().env("STENCIL_TUNE", text).env("STENCIL_CACHE_DIR", cache.path()));
    }
}

#[test]
fn a_survey_times_each_job_once_if_it_has_had_enough_work() {
    let (device, breadth) = (emulator(Dialect::Cuda, |_| {}), Breadth::Promising { plans: 0, budget: Duration::ZERO });
    let jobs = |least_work| {
        let calls = || {
            [spread, relax, spread].into_iter().for_each(|program| drop(checked(&device, program, 2)));
            Ok(())
        };
        Vec::from_iter(survey(&device, breadth, least_work, calls).unwrap().iter().map(|plans| plans[0].is_modelled))
    };
    assert_eq!(jobs(Duration::ZERO), [true, false]);
    assert!(jobs(Duration::from_secs(1)).is_empty());
}
