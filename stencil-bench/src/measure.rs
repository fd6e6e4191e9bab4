//! Checks a case, then times it. A suite whose cases are no [`Problem`]s does so in its own module, with what is here.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use stencil_runtime::testing::{Breadth, Surveyed};
use stencil_runtime::{Device, Grid};

use crate::cases::{Case, Suite};
use crate::field::{Field, Real};
use crate::large::Ceilings;
use crate::math::OverLibrary;
use crate::problem::Problem;
use crate::real::OverBaseline;
use crate::reuse::Gain;
use crate::sweeps::Comparison;
use crate::timer::Timer;

/// Measures cases on one device.
pub struct Bench {
    pub(crate) device: Device,
    /// The cells along each axis, if they were asked for.
    pub(crate) side: Option<usize>,
    /// Which plans of each case are timed for [`fit`](crate::fit). No result is then checked.
    pub(crate) breadth: Option<Breadth>,
    /// The seconds that one copy takes, by the bytes of a cell and the shape.
    copy_times: HashMap<(usize, Vec<usize>), f64>,
    /// The rates of the cases of `steps` that others were set against.
    kept_border_gcells: HashMap<&'static str, f64>,
}

/// The result of a case. Rates are in billions of cells per second, and leave out compilation.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Measurement {
    /// The case's name.
    pub case: &'static str,
    /// The rate of updates of interior cells.
    pub gcells: f64,
    /// The device's name.
    pub device: String,
    /// The rate of a program that copies a grid of the same type and shape. For an application, the rate of
    /// updates at which it would move its least bytes as fast as a copy moves as many.
    pub copy_gcells: f64,
    /// For an application or for columns, `gcells` as a share of `copy_gcells`. Fused steps can take it past 1.
    /// For a large calculation, the greater of its two shares in `ceilings`. In the suite `real`, a share of the rate
    /// of a case of `steps`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fraction: Option<f64>,
    /// For a large calculation, its time and how near that is to the least possible.
    #[serde(flatten)]
    pub ceilings: Option<Ceilings>,
    /// In the suite `reuse`, how it compares with the program that shares nothing.
    #[serde(flatten)]
    pub gain: Option<Gain>,
    /// In the suite `real`, how it compares with the baseline plan.
    #[serde(flatten)]
    pub over_baseline: Option<OverBaseline>,
    /// In the suite `math`, how it compares with the device's own function.
    #[serde(flatten)]
    pub over_library: Option<OverLibrary>,
    /// For a sweep in wavefronts on a device that runs kernels, how it compares with other kernels.
    #[serde(flatten)]
    pub comparison: Option<Comparison>,
    /// How the program was run.
    pub plan: String,
    /// The time spent compiling or loading the timed kernels.
    pub compile_seconds: f64,
    /// The time steps in each call.
    pub steps: usize,
    #[serde(skip)]
    pub(crate) surveyed: Vec<Surveyed>,
}

impl Bench {
    /// Grids will have `side` cells along each axis; by default, enough for gigabytes.
    pub fn new(device: Device, side: Option<usize>) -> Bench {
        device.set_waiting_for_plans(true);
        Bench { device, side, breadth: None, copy_times: HashMap::new(), kept_border_gcells: HashMap::new() }
    }

    /// Times a case. A wrong result is an error.
    pub fn measure(&mut self, case: &Case) -> Result<Measurement> {
        (case.measure)(self).with_context(|| format!("{} failed on {}", case.name(), self.device.name()))
    }

    pub(crate) fn measure_problem<T: Real, const RANK: usize>(
        &mut self,
        case: &'static str,
        suite: Suite,
        problem: &Problem<T, RANK>,
    ) -> Result<Measurement>
    where
        Grid<T, RANK>: Field,
    {
        let border = 2 * problem.weights.radius;
        let usual = if RANK == 2 { 16384 } else { 768 };
        let side = self.side(if suite == Suite::Cpu { crate::cpu::side(RANK) } else { usual }, border)?;
        let shape = [side; RANK];
        let copy_time = self.copy_time::<T, RANK>(shape)?;
        let steps = match suite {
            Suite::Single => 1,
            Suite::Cpu => crate::cpu::STEPS,
            _ => steps_per_call(copy_time),
        };

        let device = &self.device;
        let mut state = problem.start(device, shape)?;
        let mut timer = Timer::of_case(device, self.breadth);
        let check = || problem.check_small(device).and_then(|()| problem.check_large(device, shape, steps));
        let time = timer.checked_median(|| problem.advance(&mut state, steps), check)?;

        let billions = |side: usize| (side as f64).powi(RANK as i32) / 1e9;
        Ok(Measurement {
            copy_gcells: billions(side) / copy_time,
            ..timer.measurement(case, billions(side - border) * steps as f64 / time, steps)
        })
    }

    /// The rate of the case of `steps` with this name.
    pub(crate) fn kept_border_gcells(&mut self, name: &'static str) -> Result<f64> {
        if !self.kept_border_gcells.contains_key(name) {
            let case = Suite::Steps.cases().into_iter().find(|case| case.name == name).context("no such case")?;
            let breadth = self.breadth.take();
            let measured = self.measure(&case);
            self.breadth = breadth;
            let gcells = measured?.gcells;
            self.kept_border_gcells.insert(name, gcells);
        }
        Ok(self.kept_border_gcells[name])
    }

    /// The cells along each axis, of which `border` are not updated.
    pub(crate) fn side(&self, default: usize, border: usize) -> Result<usize> {
        let side = self.side.unwrap_or(default);
        ensure!(side > border, "a grid of size {side} has no interior; it must be larger than {border}");
        Ok(side)
    }

    /// The bytes per second, read plus written, of a copy that moves about `bytes`.
    pub(crate) fn copy_rate(&mut self, bytes: usize) -> Result<f64> {
        const ROW: usize = 16384;
        const ROW_BYTES: usize = 2 * size_of::<[f64; ROW]>();
        let rows = bytes.div_ceil(ROW_BYTES);
        Ok((rows * ROW_BYTES) as f64 / self.copy_time::<f64, 2>([rows, ROW])?)
    }

    pub(crate) fn copy_time<T: Real, const RANK: usize>(&mut self, shape: [usize; RANK]) -> Result<f64>
    where
        Grid<T, RANK>: Field,
    {
        let key = (size_of::<T>(), shape.to_vec());
        if !self.copy_times.contains_key(&key) {
            let (mut from, mut to) = (Grid::zeros(&self.device, shape)?, Grid::zeros(&self.device, shape)?);
            from.fill(1, 1.0)?;
            let mut call = || to.copy_from(&from);
            let mut timer = Timer::new(&self.device);
            timer.run(&mut call)?;
            self.copy_times.insert(key.clone(), timer.median(&mut call)?);
        }
        Ok(self.copy_times[&key])
    }
}

/// A count with many divisors, small enough to be run one step at a time for the check.
pub(crate) fn steps_per_call(copy_time: f64) -> usize {
    [240, 120, 48, 24].into_iter().find(|&steps| steps as f64 * copy_time < 0.4).unwrap_or(12)
}
