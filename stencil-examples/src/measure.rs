//! Checks a case, then times it.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use stencil_runtime::testing::{force_plan, limits, plan::Plan, sweep::Variant};
use stencil_runtime::{Device, Grid};

use crate::apps::{self, App};
use crate::cases::{Case, Suite};
use crate::check::last_plan;
use crate::field::{Field, Real, noise};
use crate::large::{self, Baselines, Calculation, Ceilings};
use crate::problem::Problem;
use crate::real::{OverBaseline, Rival, Simulation};
use crate::reuse::Gain;
use crate::sweeps::{self, Comparison, Sweeping, with_variant};
use crate::timer::Timer;

/// Measures cases on one device.
pub struct Bench {
    device: Device,
    side: Option<usize>,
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
    /// For an application or for columns, `gcells` as a share of `copy_gcells`. Fused steps can take it past 1. For a large
    /// calculation, the greater of its two shares in `ceilings`. In the suite `real`, a share of the rate of a case of `steps`.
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
    /// For a sweep in wavefronts on a device that runs kernels, how it compares with other kernels.
    #[serde(flatten)]
    pub comparison: Option<Comparison>,
    /// How the program was run.
    pub plan: String,
    /// The time spent compiling or loading the timed kernels.
    pub compile_seconds: f64,
    /// The time steps in each call.
    pub steps: usize,
}

impl Bench {
    /// Grids will have `side` cells along each axis; by default, enough for gigabytes.
    pub fn new(device: Device, side: Option<usize>) -> Bench {
        Bench { device, side, copy_times: HashMap::new(), kept_border_gcells: HashMap::new() }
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
        let mut timer = Timer::new(device);
        let check = || problem.check_small(device).and_then(|()| problem.check_large(device, shape, steps));
        let time = timer.checked_median(|| problem.advance(&mut state, steps), check)?;

        let billions = |side: usize| (side as f64).powi(RANK as i32) / 1e9;
        Ok(Measurement {
            copy_gcells: billions(side) / copy_time,
            ..timer.measurement(case, billions(side - border) * steps as f64 / time, steps)
        })
    }

    pub(crate) fn measure_simulation<T: Real, const RANK: usize>(
        &mut self,
        case: &'static str,
        simulation: &Simulation<T, RANK>,
    ) -> Result<Measurement>
    where
        Grid<T, RANK>: Field,
    {
        let border = 2 * simulation.border;
        let shape = if self.side.is_some() { [self.side(0, border)?; RANK] } else { simulation.shape };
        let copy_time = self.copy_time::<T, RANK>(shape)?;
        let steps = simulation.steps.filter(|_| self.side.is_none()).unwrap_or(steps_per_call(copy_time));
        let billions = |border: usize| shape.iter().map(|length| (length - border) as f64).product::<f64>() / 1e9;

        let device = &self.device.clone();
        let (mut timed, mut timer) = (simulation.start(device, shape)?, Timer::new(device));
        force_plan(device, Some(Plan::baseline()));
        let trusted = simulation.outcome(device, shape, steps);
        let is_compared = matches!(simulation.rival, Rival::Baseline) && limits(device).is_some();
        let baseline_time =
            is_compared.then(|| Timer::new(device).median(&mut || simulation.advance(&mut timed, steps)));
        force_plan(device, None);
        let (trusted, baseline_time) = (trusted?, baseline_time.transpose()?);
        let check = || {
            simulation.check_small(device)?;
            let (grids, plan) = (simulation.outcome(device, shape, steps)?, last_plan(device));
            let wrong: i64 = grids.iter().zip(&trusted).map(|(a, b)| a.differences(b)).sum::<Result<_, _>>()?;
            ensure!(wrong == 0, "{wrong} cells differ between the baseline and the plan {plan}");
            Ok(plan)
        };
        let time = timer.checked_median(|| simulation.advance(&mut timed, steps), check)?;
        drop((timed, trusted));

        let gcells = billions(border) * steps as f64 / time;
        let fraction = match simulation.rival {
            Rival::KeptBorder(name) => Some(gcells / self.kept_border_gcells(name)?),
            Rival::Baseline => None,
        };
        let over_baseline =
            baseline_time.map(|slow| OverBaseline { gain: slow / time, baseline_gcells: gcells * time / slow });
        Ok(Measurement {
            copy_gcells: billions(0) / copy_time,
            fraction,
            over_baseline,
            ..timer.measurement(case, gcells, steps)
        })
    }

    fn kept_border_gcells(&mut self, name: &'static str) -> Result<f64> {
        if !self.kept_border_gcells.contains_key(name) {
            let case = Suite::Steps.cases().into_iter().find(|case| case.name == name).context("no such case")?;
            let gcells = self.measure(&case)?.gcells;
            self.kept_border_gcells.insert(name, gcells);
        }
        Ok(self.kept_border_gcells[name])
    }

    pub(crate) fn measure_app<A: App>(&mut self, case: &'static str) -> Result<Measurement> {
        let side = self.side(A::SIDE, 2 * A::BORDER)?;
        let device = &self.device.clone();
        let mut app = A::start(device, side)?;
        let updates = app.updates();
        let copy_gcells = self.copy_rate(updates * A::BYTES)? / A::BYTES as f64 / 1e9;

        let mut timer = Timer::new(device);
        let check = || apps::check_small::<A>(device).and_then(|()| apps::check_large::<A>(device, side));
        let time = timer.checked_median(|| app.advance(0..A::STEPS), check)?;
        let gcells = (updates * A::STEPS) as f64 / time / 1e9;
        Ok(Measurement {
            copy_gcells,
            fraction: Some(gcells / copy_gcells),
            ..timer.measurement(case, gcells, A::STEPS)
        })
    }

    pub(crate) fn measure_calculation<C: Calculation>(&mut self) -> Result<Measurement> {
        let shape = [self.side(C::SIDE, 2 * C::BORDER)?; 3];
        let updates = C::updates(shape);
        let copy_rate = self.copy_rate(updates * C::BYTES)?;
        let arithmetic_rate = self.arithmetic_rate(shape)?;

        let device = &self.device;
        let mut timer = Timer::new(device);
        let mut first = C::start(device, shape)?;
        let mut timed = C::start(device, shape)?;
        let [whole, per_output] = large::baseline_plans();
        let mut plain_seconds = |plan| {
            force_plan(device, Some(plan));
            let mut timer = Timer::new(device);
            timer.run(&mut || timed.evaluate()).and_then(|_| timer.median(&mut || timed.evaluate()))
        };
        let plain = limits(device).map(|_| anyhow::Ok([plain_seconds(per_output)?, plain_seconds(whole)?]));
        let evaluated = first.evaluate();
        force_plan(device, None);
        let plain = evaluated.map(|()| plain)?.transpose()?;
        let check = || large::check_small::<C>(device).and_then(|()| large::check_large(&first, device, shape));
        let seconds = timer.checked_median(|| timed.evaluate(), check)?;

        let baselines = plain.map(|[per_output_seconds, one_kernel_seconds]| Baselines {
            gain: per_output_seconds.min(one_kernel_seconds) / seconds,
            one_kernel_seconds,
            per_output_seconds,
        });
        let rate = updates as f64 / seconds;
        let memory_fraction = rate * C::BYTES as f64 / copy_rate;
        let arithmetic_fraction = rate * C::kernels().float_instructions() as f64 / arithmetic_rate;
        Ok(Measurement {
            copy_gcells: copy_rate / C::BYTES as f64 / 1e9,
            fraction: Some(memory_fraction.max(arithmetic_fraction)),
            ceilings: Some(Ceilings { seconds, memory_fraction, arithmetic_fraction, baselines }),
            ..timer.measurement(C::NAME, rate / 1e9, 1)
        })
    }

    pub(crate) fn measure_sweeps<S: Sweeping>(&mut self) -> Result<Measurement> {
        let (side, device) = (self.side(S::SIDE, 2)?, &self.device.clone());
        let (mut timed, mut untiled) = (S::start(device, side)?, S::start(device, side)?);
        // One call may take seconds, so it is not repeated. The small one compiles its kernel.
        let untiled_time = with_variant(device, Variant::Diagonals, || {
            S::start(device, 3)?.call()?;
            let start = Instant::now();
            untiled.call()?;
            anyhow::Ok(start.elapsed().as_secs_f64())
        })?;
        let mut timer = Timer::new(device);
        timer.run(&mut || timed.call())?;
        sweeps::check(device, side, &untiled)?;
        let time = timer.median(&mut || timed.call())?;

        let mut compare = || {
            let (mut timer, mut constant) = (Timer::new(device), S::start(device, side)?);
            constant.call()?;
            ensure!(constant.differences(&untiled)? == 0, "the results differ with the sizes as constants");
            let constant_time = timer.median(&mut || timed.call())?;
            Ok(Comparison { gain: untiled_time / time, cost_of_parameters: time / constant_time })
        };
        let is_compared = S::BYTES.is_none() && limits(device).is_some();
        let comparison = is_compared.then(|| with_variant(device, Variant::Constant, &mut compare)).transpose()?;
        let (updates, bytes) = (timed.updates(), S::BYTES.unwrap_or(2 * size_of::<f64>()));
        let (gcells, copy_gcells) =
            ((updates * S::STEPS) as f64 / time / 1e9, self.copy_rate(updates * bytes)? / bytes as f64 / 1e9);
        Ok(Measurement {
            copy_gcells,
            fraction: S::BYTES.map(|_| gcells / copy_gcells),
            comparison,
            ..timer.measurement(S::NAME, gcells, S::STEPS)
        })
    }

    /// The instructions per second of a program that does little else than multiply and add `f64`.
    fn arithmetic_rate(&self, shape: [usize; 3]) -> Result<f64> {
        let mut grid = noise(&self.device, shape, 1, 0.1)?;
        let mut call = || large::multiply_and_add(&mut grid);
        let mut timer = Timer::new(&self.device);
        timer.run(&mut call)?;
        let instructions = shape.iter().product::<usize>() * large::MULTIPLY_AND_ADD.float_instructions();
        Ok(instructions as f64 / timer.median(&mut call)?)
    }

    /// The cells along each axis, of which `border` are not updated.
    fn side(&self, default: usize, border: usize) -> Result<usize> {
        let side = self.side.unwrap_or(default);
        ensure!(side > border, "a grid of size {side} has no interior; it must be larger than {border}");
        Ok(side)
    }

    /// The bytes per second, read plus written, of a copy that moves about `bytes`.
    fn copy_rate(&mut self, bytes: usize) -> Result<f64> {
        const ROW: usize = 16384;
        const ROW_BYTES: usize = 2 * size_of::<[f64; ROW]>();
        let rows = bytes.div_ceil(ROW_BYTES);
        Ok((rows * ROW_BYTES) as f64 / self.copy_time::<f64, 2>([rows, ROW])?)
    }

    fn copy_time<T: Real, const RANK: usize>(&mut self, shape: [usize; RANK]) -> Result<f64>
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
fn steps_per_call(copy_time: f64) -> usize {
    [240, 120, 48, 24].into_iter().find(|&steps| steps as f64 * copy_time < 0.4).unwrap_or(12)
}
