//! No plan changes a bit: random programs, sizes, step counts and plans against the interpreter.

mod boundary_regions;
mod branches;
mod changes;
mod colours;
mod computed_planes;
mod conditions;
mod corners;
mod draw;
mod faults;
mod fused;
mod observers;
pub mod pieces;
mod quotients;
mod staggered;

#[cfg(feature = "mpi")]
pub use changes::compare_changing;
pub use draw::Trial;
pub use quotients::tiled_plans;

use fastrand::Rng;
use std::time::Duration;
use stencil_runtime::testing::kernel::Dialect;
use stencil_runtime::testing::{Breadth, emulator, force_plan, limits, survey};
use stencil_runtime::{Device, Error};
use stencil_tests::random::{RandomProgram, programs};
use stencil_tests::{devices, effort};

/// For each plan that is wanted, so that a test ends where none fits.
const MOST_DRAWS: usize = 100;

/// Runs each program under `trials` random plans that fit it, and describes the first that goes wrong.
pub fn compare<'a>(
    device: &Device,
    programs: impl Iterator<Item = &'a RandomProgram>,
    trials: usize,
    seed: u64,
) -> Result<(), String> {
    let interpreter = Device::open("reference").unwrap();
    let mut random = Rng::with_seed(seed);
    let is_brief = compiles_slowly(device);
    for program in programs {
        let mut left = trials * effort();
        let mut draws = 0..MOST_DRAWS * left;
        while left > 0 {
            draws.next().ok_or_else(|| format!("too few plans fit {}", program.name))?;
            let trial = Trial::draw(&mut random, program.rank, is_brief);
            let run = |device| (program.run)(device, &trial.shape, trial.steps, trial.seed);
            force_plan(device, Some(trial.plan.clone()));
            let problem = match run(device) {
                Err(Error::Device(message)) if message.contains("does not fit") => continue,
                Err(error) => error.to_string(),
                Ok(bits) if bits != run(&interpreter).unwrap() => "the bits differ".to_owned(),
                Ok(_) => {
                    left -= 1;
                    continue;
                }
            };
            return Err(format!("{} on {}: {problem}\n{trial:?}\n{}", program.name, device.name(), program.source));
        }
    }
    Ok(())
}

/// OpenCL on a CPU takes up to a minute for a long kernel with many barriers.
pub fn compiles_slowly(device: &Device) -> bool {
    limits(device).is_some_and(|limits| !limits.is_gpu)
}

fn assert_same(outcome: Result<(), String>) {
    outcome.unwrap_or_else(|problem| panic!("{problem}"));
}

#[test]
fn on_every_device() {
    for (device, seed) in devices().iter().zip(1..).filter(|(device, _)| device.name() != "reference") {
        // Each trial costs a real device a compilation.
        let trials = if device.name() == "emulator" { 3 } else { 1 };
        let every = if compiles_slowly(device) && effort() == 1 { 4 } else { 1 };
        assert_same(compare(device, programs().iter().step_by(every), trials, seed));
    }
}

/// Jobs this small would otherwise never be planned.
#[test]
fn those_that_the_model_chooses() {
    let (interpreter, mut random) = (Device::open("reference").unwrap(), Rng::with_seed(300));
    for (program, dialect) in programs()
        .iter()
        .step_by(if effort() == 1 { 2 } else { 1 })
        .zip([Dialect::Cuda, Dialect::OpenCl].into_iter().cycle())
    {
        let device = emulator(dialect, |_| {});

        for _ in 0..effort() {
            let shape: Vec<usize> = (0..program.rank).map(|_| random.usize(0..9)).collect();
            let (steps, seed) = (random.usize(1..4), random.u64(..));
            let run = |device| (program.run)(device, &shape, steps, seed).unwrap();
            let mut found = None;
            // A survey has the model choose, however short the call is.
            survey(&device, Breadth::Promising { plans: 0, budget: Duration::ZERO }, Duration::ZERO, || {
                found = Some(run(&device));
                Ok(())
            })
            .unwrap();
            assert!(found == Some(run(&interpreter)), "{shape:?}, {:?}\n{}", device.last_report(), program.source);
        }
    }
}

#[test]
fn without_shuffles_and_asynchronous_copies() {
    assert_same(compare(&emulator(Dialect::OpenCl, |_| {}), programs().iter(), 1, 100));
}

#[test]
fn with_shuffles_but_no_asynchronous_copies() {
    let device = emulator(Dialect::CudaBeforeAmpere, |module| {
        assert!(!module.source.contains("  fetch<"), "{}", module.source);
    });
    assert_same(compare(&device, programs().iter().step_by(3), 1, 500));
}

#[test]
fn with_threads_serialised_by_regions() {
    for (first, dialect) in [(0, Dialect::Cuda), (3, Dialect::OpenCl)] {
        let device = stencil_runtime::testing::emulator_by_regions(dialect);
        assert_same(compare(&device, programs().iter().skip(first).step_by(6), 1, 400));
    }
}

#[cfg(feature = "cuda")]
#[test]
fn their_cuda_compiles() {
    let compile = |source: &str, architecture| {
        let build = stencil_runtime::testing::compile_cuda(source, architecture);
        assert!(!build.unwrap_or_else(|log| panic!("{log}\n{source}")).image.is_empty());
    };
    // Turing has no asynchronous copies.
    for (architecture, every) in [(90, 3), (75, 10)] {
        let target = stencil_runtime::testing::cuda_target(architecture).unwrap();
        let device = stencil_runtime::testing::emulator_of(target, move |module| compile(&module.source, architecture));
        assert_same(compare(&device, programs().iter().step_by(every), 1, 200));
    }
}
