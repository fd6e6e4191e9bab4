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

/// Which trials are drawn.
pub struct Draws {
    pub rank: usize,
    /// The fewest cells along an axis.
    pub least: usize,
    /// How many must fit, on a device that compiles quickly.
    pub count: usize,
    /// The most steps of a plan that need not have a boundary region.
    pub deepest: u32,
    /// Whether the grids may end in unequal axes. Only some of them are then joined, and the others are unlike those.
    pub has_unequal_rows: bool,
}

impl Draws {
    pub fn new([rank, least]: [usize; 2]) -> Draws {
        Draws { rank, least, count: 8, deepest: u32::MAX, has_unequal_rows: false }
    }
}

/// `run` gives the bits of the results.
pub fn compare<T: PartialEq>(draws: Draws, fusion: Fusion, run: impl Fn(&Device, &Trial) -> Result<T>) {
    let Draws { rank, least, count, deepest, has_unequal_rows } = draws;
    let (interpreter, mut random) = (Device::open("reference").unwrap(), Rng::with_seed(rank as u64));
    for device in devices().iter().filter(|device| limits(device).is_some()) {
        let is_brief = compiles_slowly(device);
        let mut left = effort() * if is_brief { 1 } else { count };
        let mut draws = 0..MOST_DRAWS * left;
        while left > 0 {
            assert!(draws.next().is_some(), "too few plans fit");
            let mut trial = Trial::split(&mut random, rank, is_brief);
            trial.shape.iter_mut().for_each(|cells| *cells = least.max(*cells));
            if fusion != Fusion::BoundaryRegion {
                let (mapping, is_split) = (trial.plan.parts[0].mapping.clone(), fusion == Fusion::Any && random.bool());
                trial.plan = Plan { is_split, ..Plan::uniform(trial.plan.depth.clamp(2, deepest), mapping) };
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
            assert!(is_fused || has_unequal_rows && report.plan().contains("short rows joined"), "{trial:?}\n{report}");
            left -= 1;
        }
    }
}
