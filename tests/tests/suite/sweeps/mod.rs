//! No tiling changes a bit: random sweeps, shapes and tile sizes against the interpreter.

mod language;
mod schedules;

use crate::plans::compiles_slowly;
use fastrand::Rng;
use std::array::from_fn;
use stencil_runtime::Device;
use stencil_runtime::testing::kernel::Dialect;
use stencil_runtime::testing::sweep::{Steering, SweepPlan, Variant};
use stencil_runtime::testing::{emulator, limits, steer_sweeps};
use stencil_tests::random::sweeps::{RandomSweep, sweeps};
use stencil_tests::{devices, effort};

/// The kinds of plan that are tried.
#[derive(Clone, Copy, Debug)]
pub enum Tiles {
    Usual,
    Single,
    /// They seldom divide the grid.
    Small,
    /// Wide enough for all of the CPU's lanes.
    Wide,
    LargerThanTheGrid,
    /// Shared memory holds only some of the arrays, or none.
    TooLarge,
}

const ALL: [Tiles; 6] =
    [Tiles::Usual, Tiles::Single, Tiles::Small, Tiles::Wide, Tiles::LargerThanTheGrid, Tiles::TooLarge];

impl Tiles {
    fn plan(self, random: &mut Rng) -> Option<SweepPlan> {
        let (sizes, shared_bytes) = match self {
            Tiles::Usual => return None,
            Tiles::Single => (1..=1, u32::MAX),
            Tiles::Small => (1..=5, u32::MAX),
            Tiles::Wide => (8..=19, u32::MAX),
            Tiles::LargerThanTheGrid => (100..=100_000, u32::MAX),
            Tiles::TooLarge => (2..=7, random.u32(..1500)),
        };
        let (steps, threads) = (random.u32(sizes.clone()), [1, 3, 8, 32][random.usize(..4)]);
        Some(SweepPlan { steps, tile: from_fn(|_| random.u32(sizes.clone())), threads, shared_bytes })
    }
}

/// Now and then an axis is narrower than the reach.
fn shape(random: &mut Rng, rank: usize, is_roomy: bool) -> Vec<usize> {
    let most = [[40, 14, 8], [200, 50, 24]][usize::from(is_roomy)][rank - 1];
    (0..rank).map(|_| if random.u32(..8) == 0 { random.usize(..4) } else { random.usize(most / 2..=most) }).collect()
}

/// Runs each sweep under a plan of each kind.
pub fn compare<'a>(device: &Device, sweeps: impl Iterator<Item = &'a RandomSweep>, kinds: &[Tiles], variant: Variant) {
    let (interpreter, mut random) = (Device::open("reference").unwrap(), Rng::with_seed(5));
    for RandomSweep { name, source, rank, run, .. } in sweeps {
        for kind in kinds.iter().cycle().take(effort() * kinds.len()) {
            let is_roomy = matches!(kind, Tiles::Usual | Tiles::Wide) && (*rank < 3 || device.name() != "emulator");
            let (shape, plan) = (shape(&mut random, *rank, is_roomy), kind.plan(&mut random));
            let steps = if *rank == 1 { random.usize(1..=40) } else { random.usize(1..=3) };
            steer_sweeps(device, Steering { plan, variant });
            let trial = format!("{name} on {} at {shape:?}, {steps} steps, {plan:?}\n{source}", device.name());
            let [got, wanted] = [device, &interpreter]
                .map(|on| run(on, &shape, steps, 3).unwrap_or_else(|error| panic!("{error}: {trial}")));
            assert!(got == wanted, "the bits differ: {trial}");
        }
    }
}

#[test]
fn every_device_equals_the_interpreter_at_every_tile_size() {
    for device in devices().iter().filter(|device| device.name() != "reference") {
        compare(
            device,
            sweeps().iter().step_by(if compiles_slowly(device) { 7 } else { 1 }),
            &ALL,
            Variant::Parametric,
        );
    }
}

#[test]
fn so_do_the_kernels_that_tiles_are_measured_against() {
    let is_gpu = |device: &&Device| limits(device).is_some_and(|limits| limits.is_gpu);
    for device in devices().iter().filter(is_gpu).chain([&emulator(Dialect::OpenCl, |_| {})]) {
        compare(device, sweeps().iter().step_by(2), &[Tiles::Small], Variant::Constant);
        compare(device, sweeps().iter().skip(1).step_by(2), &[Tiles::Small], Variant::Diagonals);
    }
}

#[cfg(feature = "cuda")]
#[test]
fn their_cuda_compiles() {
    let device = emulator(Dialect::Cuda, |module| {
        let build = stencil_runtime::testing::compile_cuda(&module.source, 90);
        assert!(!build.unwrap_or_else(|log| panic!("{log}\n{}", module.source)).image.is_empty());
    });
    compare(&device, sweeps().iter().step_by(5), &[Tiles::Small], Variant::Parametric);
}

#[test]
fn the_sweeps_draw_every_construct() {
    let rules = ["periodic", "clamp", "(reflect", "(mirror", "constant", "odd_reflect", "odd_mirror", "none"];
    for mark in ["(i,)", "(i, j,)", "(i, j, k,)", ".rev()", " b: ", "if ", "total += ", "forall", "t % 2", "f32", "u8"]
        .iter()
        .chain(&rules)
    {
        assert!(sweeps().iter().any(|sweep| sweep.source.contains(mark)), "no sweep has `{mark}`");
    }
}
