//! Calls do not wait for planning or compiling, and neither does an exit.

use crate::child;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Once, OnceLock, mpsc};
use std::time::Duration;
use std::{process, thread};
use stencil_runtime::testing::kernel::Module;
use stencil_runtime::testing::{observed_emulator, waits};
use stencil_runtime::{Device, Grid, Result, stencil};

stencil! {
    /// Each step leaves its mark, however many follow.
    fn spread(u: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        for t in 0..steps {
            forall (i, j) in u.interior(1) { u += 1e-4 * laplace::<2>(u) + t as f64; }
        }
        Ok(())
    }
}

/// Enough for several stretches of a tiny job.
const STEPS: usize = 12_001;

fn is_tiled(module: &Module) -> bool {
    module.kernels.iter().any(|kernel| kernel.block.is_some())
}

/// An emulator that does not wait for its plans, and whose kernels do nothing. `compile` sees the tiled ones.
fn idle_gpu(cache: &Path, compile: impl Fn(&Module) + Send + Sync + 'static) -> Device {
    let inspect = move |module: &mut Module| {
        if is_tiled(module) {
            compile(module);
        }
        module.kernels.iter_mut().for_each(|kernel| kernel.body.clear());
    };
    let device = observed_emulator(cache, inspect, |_| {});
    device.set_waiting_for_plans(false);
    device
}

fn plan(device: &Device) -> String {
    device.last_report().unwrap().plan().to_owned()
}

#[test]
fn a_call_starts_before_its_plan_is_compiled_and_changes_to_it() -> Result<()> {
    static LAUNCHED: OnceLock<()> = OnceLock::new();
    static DEVICE: OnceLock<Device> = OnceLock::new();
    let compile = |module: &mut Module| _ = is_tiled(module).then(|| LAUNCHED.wait());
    // So the second stretch has the new plan, however long that takes.
    let launch = |_| _ = LAUNCHED.get_or_init(|| DEVICE.wait().set_waiting_for_plans(true));
    let cache = tempfile::tempdir().unwrap();
    let device = DEVICE.get_or_init(|| observed_emulator(cache.path(), compile, launch));
    device.set_waiting_for_plans(false);

    let cells = |device| {
        let mut u = Grid::from_fn(device, [3, 40], |[i, j]| if i == 1 { (j * j) as f64 } else { 1e-3 })?;
        spread(&mut u, STEPS).and_then(|()| u.to_vec())
    };
    assert_eq!(cells(device)?, cells(&Device::open("cpu")?)?);
    assert!(plan(device).starts_with("plain depth=1") && plan(device).contains(", then stream"), "{}", plan(device));
    Ok(())
}

#[test]
fn the_host_runs_ahead_of_the_device_only_a_little_until_plans_are_settled() -> Result<()> {
    static RELEASED: OnceLock<()> = OnceLock::new();
    let cache = tempfile::tempdir().unwrap();
    let device = idle_gpu(cache.path(), |_| *RELEASED.wait());
    let mut u = Grid::zeros(&device, [8, 8])?;
    let mut waits_in_a_call = || {
        let before = waits(&device);
        spread(&mut u, 8 * STEPS).map(|()| waits(&device) - before)
    };
    assert!((5..30).contains(&waits_in_a_call()?));

    RELEASED.set(()).unwrap();
    device.set_waiting_for_plans(true);
    waits_in_a_call()?;
    device.set_waiting_for_plans(false);
    assert_eq!(waits_in_a_call()?, 1);
    let report = device.last_report().unwrap();
    assert!(report.plan().starts_with("stream") && report.compile_time().is_zero(), "{report}");
    Ok(())
}

#[test]
fn a_later_process_compiles_only_the_chosen_plan_and_has_it_from_its_first_step() -> Result<()> {
    let cache = tempfile::tempdir().unwrap();
    let run = |shape| {
        let compiles = Arc::new(AtomicUsize::new(0));
        let counter = compiles.clone();
        let device = idle_gpu(cache.path(), move |_| _ = counter.fetch_add(1, SeqCst));
        device.set_waiting_for_plans(true);
        let mut u = Grid::zeros(&device, shape)?;
        spread(&mut u, 24)?;
        let first = plan(&device);
        (0..20).try_for_each(|_| spread(&mut u, 24)).map(|()| (first, plan(&device), compiles.load(SeqCst)))
    };
    let (first, chosen, _) = run([64, 64])?;
    assert!(first.starts_with("plain") && chosen.starts_with("stream"), "{first}; {chosen}");
    assert_eq!(run([64, 64])?, (chosen.clone(), chosen.clone(), chosen.split(", then ").count()));
    assert_eq!(run([64, 65])?.0, first, "other shapes have plans of their own");
    Ok(())
}

#[test]
fn a_device_is_dropped_during_a_compile_and_its_work_ends() -> Result<()> {
    static DROPPED: OnceLock<()> = OnceLock::new();
    let (cache, (tell, told)) = (tempfile::tempdir().unwrap(), mpsc::channel());
    let device = idle_gpu(cache.path(), move |_| (tell.send(()), *DROPPED.wait()).1);
    spread(&mut Grid::zeros(&device, [8, 8])?, STEPS)?;
    told.recv().unwrap();
    drop(device);
    DROPPED.set(()).unwrap();
    // This ends when the back end has been freed. One more compile may have been under way beside the first.
    assert!(told.iter().count() <= 1);
    assert_eq!(cache.path().read_dir().unwrap().count(), 0, "a choice that was cut short is not remembered");
    Ok(())
}

/// Runs `work` in processes that exit as soon as it returns, from its thread or from the main one. Gives their caches.
fn assert_exits_cleanly(work: impl FnOnce(&Path)) -> Vec<tempfile::TempDir> {
    if child::is_this_process() {
        work(Path::new(&std::env::var_os("STENCIL_CACHE_DIR").unwrap()));
        if std::env::var_os("EXIT").is_some() {
            process::exit(7);
        }
        return Vec::new();
    }
    let caches = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [mut returns, mut exits] = caches.each_ref().map(|cache| {
        let mut command = child::this_test();
        command.env("STENCIL_CACHE_DIR", cache.path()).env("POCL_CACHE_DIR", cache.path());
        command
    });
    child::run(&mut returns);
    let output = exits.env("EXIT", "1").output().unwrap();
    assert_eq!((output.status.code(), String::from_utf8_lossy(&output.stderr)), (Some(7), "".into()));
    caches.into()
}

/// Returns while `compile` is at work on a plan.
fn leave_compiling(cache: &Path, compile: fn(&Module)) {
    let (tell, told) = mpsc::channel();
    let device = idle_gpu(cache, move |module| (tell.send(()), compile(module)).1);
    spread(&mut Grid::zeros(&device, [8, 8]).unwrap(), 500).unwrap();
    told.recv().unwrap();
    std::mem::forget(device);
}

#[test]
fn an_exit_waits_for_a_compile_that_cannot_be_interrupted() {
    let compile = |_: &Module| {
        thread::sleep(Duration::from_millis(600));
        std::fs::write(Path::new(&std::env::var_os("STENCIL_CACHE_DIR").unwrap()).join("ended"), "").unwrap();
    };
    for cache in assert_exits_cleanly(|cache| leave_compiling(cache, compile)) {
        assert!(cache.path().join("ended").exists());
    }
}

#[test]
fn main_returns_before_the_exit_handlers_that_a_compiler_adds_after_the_calling_thread_has_ended() {
    static IS_COMPILING: AtomicBool = AtomicBool::new(false);
    extern "C" fn free_the_compiler() {
        assert!(!IS_COMPILING.load(SeqCst));
    }
    #[expect(unsafe_code, reason = "only the C library keeps exit handlers")]
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }

    if !child::is_this_process() {
        return child::run(child::this_test().env("STENCIL_CACHE_DIR", tempfile::tempdir().unwrap().path()));
    }
    let compile = |_: &Module| {
        static FIRST: Once = Once::new();
        FIRST.call_once(|| {
            IS_COMPILING.store(true, SeqCst);
            for _ in 0..500 {
                atexit(free_the_compiler);
                thread::sleep(Duration::from_millis(1));
            }
            IS_COMPILING.store(false, SeqCst);
        });
    };
    let cache = PathBuf::from(std::env::var_os("STENCIL_CACHE_DIR").unwrap());
    thread::spawn(move || leave_compiling(&cache, compile)).join().unwrap();
    thread::sleep(Duration::from_millis(50));
}

#[cfg(feature = "cuda")]
#[test]
fn an_exit_cancels_nvrtc() {
    assert_exits_cleanly(|cache| {
        leave_compiling(cache, |module| while stencil_runtime::testing::compile_cuda(&module.source, 90).is_ok() {});
        thread::sleep(Duration::from_millis(100));
    });
}

#[cfg(feature = "opencl")]
#[test]
fn an_exit_leaves_an_opencl_compiler_at_work() {
    assert_exits_cleanly(|cache| {
        let device = Device::open("opencl").unwrap();
        leave_compiling(cache, |_| {
            drop(spread(&mut Grid::zeros(&Device::open("opencl").unwrap(), [8, 8]).unwrap(), 1))
        });
        thread::sleep(Duration::from_millis(100));
        drop(device);
    });
}

#[cfg(feature = "opencl")]
#[test]
fn all_graphs_of_a_program_are_compiled_as_soon_as_it_is_reached() -> Result<()> {
    stencil! {
        fn rarely(u: &mut Grid<f32, 1>, is_wanted: bool) -> Result<()> {
            forall i in u { u += 1.0; }
            let mut other: Grid<f32, 1> = Grid::zeros(u.device(), u.shape())?;
            if is_wanted {
                forall i in u { other = u; u += 2.0 * other; }
            }
            Ok(())
        }
    }
    if !child::is_this_process() {
        child::run(child::this_test().env("STENCIL_CACHE_DIR", tempfile::tempdir().unwrap().path()));
        return Ok(());
    }
    let cache = PathBuf::from(std::env::var_os("STENCIL_CACHE_DIR").unwrap());
    let is_entry = |file: &std::fs::DirEntry| !file.file_name().to_string_lossy().starts_with('.');
    let entries = || cache.read_dir().unwrap().flatten().filter(is_entry).count();
    let mut u = Grid::zeros(&stencil_runtime::testing::opencl_as_gpu().unwrap(), [3])?;
    rarely(&mut u, false)?;
    let mut looks = (0..6000).inspect(|_| thread::sleep(Duration::from_millis(10)));
    assert!(looks.any(|_| entries() == 2), "the second graph was not compiled");
    rarely(&mut u, true)?;
    assert_eq!((u.to_vec()?, entries()), (vec![6.0; 3], 2));
    Ok(())
}

#[test]
fn a_long_job_runs_rivals_for_a_few_steps_and_a_later_process_starts_with_the_winner() -> Result<()> {
    let cache = tempfile::tempdir().unwrap();
    static COMPILES: AtomicUsize = AtomicUsize::new(0);
    let device = idle_gpu(cache.path(), |_| _ = COMPILES.fetch_add(1, SeqCst));
    let (mut u, mut plans) = (Grid::zeros(&device, [2048; 2])?, String::new());
    // Only a call under settled plans waits for nothing but its end.
    let winner = loop {
        let before = waits(&device);
        spread(&mut u, 30_000)?;
        plans += &plan(&device);
        if waits(&device) == before + 1 {
            break plan(&device);
        }
    };
    assert!(plans.contains("a runoff") && COMPILES.load(SeqCst) > 10, "{plans}");

    let later = idle_gpu(cache.path(), |_| {});
    later.set_waiting_for_plans(true);
    spread(&mut Grid::zeros(&later, [2048; 2])?, 30_000)?;
    assert_eq!(plan(&later), winner);
    Ok(())
}
