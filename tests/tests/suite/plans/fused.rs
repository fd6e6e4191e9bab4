//! Compares one program with the interpreter, under random plans that fuse its steps.

use super::{MOST_DRAWS, Trial, compiles_slowly};
use fastrand::Rng;
use stencil_runtime::testing::plan::Plan;
use stencil_runtime::testing::{force_plan, limits};
use stencil_runtime::{Device, Error, Result};
use stencil_tests::{devices, effort};

/// What the steps of a program must have come to.
#[derive(Clone, Copy, PartialEq)]
pub enum Fusion {
    OneKernel,
    BoundaryRegion,
    Any,
}

/// The grids have `rank` axes, and `least` cells or more along each. `run` gives the bits of the results.
pub fn compare<T: PartialEq>([rank, least]: [usize; 2], fusion: Fusion, run: impl Fn(&Device, &Trial) -> Result<T>) {
    let (interpreter, mut random) = (Device::open("reference").unwrap(), Rng::with_seed(rank as u64));
    for device in devices().iter().filter(|device| limits(device).is_some()) {
        let is_brief = compiles_slowly(device);
        let mut left = effort() * if is_brief { 1 } else { 16 / rank.max(2) };
        let mut draws = 0..MOST_DRAWS * left;
        while left > 0 {
            assert!(draws.next().is_some(), "too few plans fit");
            let mut trial = Trial::split(&mut random, rank, is_brief);
            trial.shape.iter_mut().for_each(|cells| *cells = least.max(*cells));
            if fusion != Fusion::BoundaryRegion {
                let (mapping, is_split) = (trial.plan.parts[0].mapping.clone(), fusion == Fusion::Any && random.bool());
                trial.plan = Plan { is_split, ..Plan::uniform(trial.plan.depth.clamp(2, 4), mapping) };
                trial.steps = 2 * trial.plan.depth as usize;
            }
            force_plan(device, Some(trial.plan.clone()));
            let found = match run(device, &trial) {
                Err(Error::Device(message)) if message.contains("does not fit") => continue,
                found => found.unwrap(),
            };
            assert!(found == run(&interpreter, &trial).unwrap(), "{trial:?} on {}", device.name());
            let report = device.last_report().unwrap();
            let is_fused = match fusion {
                Fusion::OneKernel => report.kernels().len() == 1 && report.obstacle().is_none(),
                Fusion::BoundaryRegion => report.kernels().iter().any(|kernel| kernel.starts_with("boundary")),
                Fusion::Any => true,
            };
            // Only grids that end in equal axes are joined, and the others are then unlike them.
            assert!(is_fused || report.plan().contains("short rows joined"), "{trial:?}\n{report}");
            left -= 1;
        }
    }
}
