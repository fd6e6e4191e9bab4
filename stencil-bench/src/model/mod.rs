//! The performance model and the tuner, on programs that nothing was fitted to.

pub(crate) mod programs;

use std::time::Duration;

use anyhow::ensure;
use stencil_runtime::testing::cost::{Calibration, Sample};
use stencil_runtime::testing::plan::{Mapping, Plan, Strategy};
use stencil_runtime::testing::{Breadth, Surveyed, survey};
use stencil_runtime::{Device, Grid, Result};

use crate::field::{Field, Real, noise};
use programs::*;

/// Enough for every depth, and a multiple of most.
const STEPS: usize = 120;

type Take<'a> = &'a mut dyn FnMut(&mut dyn FnMut() -> Result<()>) -> Result<()>;

/// A program with its grids.
pub struct Subject {
    /// Its name in the benchmark.
    pub name: &'static str,
    /// The cells along each axis that take its grids far past any cache.
    side: usize,
    /// Makes the grids, and passes its call on.
    run: fn(&Device, usize, Take<'_>) -> Result<()>,
}

fn grids<T: Real, const RANK: usize, const COUNT: usize>(device: &Device, side: usize) -> Result<[Grid<T, RANK>; COUNT]>
where
    Grid<T, RANK>: Field,
{
    let grids = (1..=COUNT as i64).map(|seed| noise(device, [side; RANK], seed, 1.0)).collect::<Result<Vec<_>>>()?;
    Ok(grids.try_into().unwrap_or_else(|_| unreachable!("there are that many")))
}

fn field(device: &Device, side: usize) -> Result<Grid<[f32; 3], 3>> {
    let ([noise], mut field) = (grids(device, side)?, Grid::zeros(device, [side; 3])?);
    seed_field(&mut field, &noise).map(|()| field)
}

/// All of them.
pub fn subjects() -> Vec<Subject> {
    let subject = |name, side, run| Subject { name, side, run };
    vec![
        subject("gray-scott", 8192, |on, n, take| {
            let [mut u, mut v] = grids(on, n)?;
            take(&mut || gray_scott(&mut u, &mut v, STEPS))
        }),
        subject("shallow-water", 6000, |on, n, take| {
            let [mut h, mut u, mut v] = grids(on, n)?;
            take(&mut || shallow_water(&mut h, &mut u, &mut v, STEPS))
        }),
        subject("sobel", 12000, |on, n, take| {
            let [mut edges, image] = grids(on, n)?;
            take(&mut || sobel(&mut edges, &image))
        }),
        subject("perona-malik", 8192, |on, n, take| {
            let [mut u] = grids(on, n)?;
            take(&mut || perona_malik(&mut u, STEPS))
        }),
        subject("cahn-hilliard", 7000, |on, n, take| {
            let [mut c] = grids(on, n)?;
            take(&mut || cahn_hilliard(&mut c, STEPS))
        }),
        subject("staggered-wave", 8000, |on, n, take| {
            let [mut p, mut u, mut v, c] = grids(on, n)?;
            take(&mut || staggered_wave(&mut p, &mut u, &mut v, &c, STEPS))
        }),
        subject("life", 10000, |on, n, take| {
            let ([noise], mut cells) = (grids(on, n)?, Grid::zeros(on, [n; 2])?);
            seed_life(&mut cells, &noise)?;
            take(&mut || life(&mut cells, STEPS))
        }),
        subject("yee", 384, |on, n, take| {
            let (mut e, mut h) = (field(on, n)?, field(on, n)?);
            take(&mut || yee(&mut e, &mut h, STEPS))
        }),
        subject("helmholtz", 400, |on, n, take| {
            let [mut r, u, b, f] = grids(on, n)?;
            take(&mut || helmholtz(&mut r, &u, &b, &f))
        }),
        subject("horizontal-diffusion", 384, |on, n, take| {
            let [mut smooth, u, strength] = grids(on, n)?;
            take(&mut || horizontal_diffusion(&mut smooth, &u, &strength))
        }),
        subject("vorticity", 512, |on, n, take| {
            let (mut curl, velocity) = (Grid::zeros(on, [n; 3])?, field(on, n)?);
            take(&mut || vorticity(&mut curl, &velocity))
        }),
        subject("allen-cahn", 448, |on, n, take| {
            let [mut phase] = grids(on, n)?;
            take(&mut || allen_cahn(&mut phase, STEPS))
        }),
    ]
}

/// One plan of one program. Times are those of a step.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Timing {
    /// The program's name.
    pub case: &'static str,
    /// The model's seconds, given the registers and spills that the compiler reported.
    pub predicted: f64,
    /// The median seconds.
    pub measured: f64,
    /// Whether it is the plan that the program gets with no tuning.
    pub is_default: bool,
    /// The plan, in words.
    pub plan: String,
}

/// The figures over some programs.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Summary {
    /// How many programs there are.
    pub programs: usize,
    /// How many plans there are in all.
    pub plans: usize,
    /// The mean of `|predicted / measured - 1|`.
    pub mean_absolute_error: f64,
    /// The geometric mean of the default plan's speed, as a share of that of the program's fastest plan.
    pub default_share: f64,
}

/// What each axis of the space of plans adds to the speed of one program, on top of those before it.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Gains {
    /// The program's name.
    pub case: &'static str,
    /// How many plans were timed.
    pub plans: usize,
    /// The best block, and rows for each thread to walk, over the slowest plain kernel.
    pub threads: f64,
    /// Several cells to a thread, loaded as vectors.
    pub vectors: f64,
    /// Privatisation to registers: queues, and several rows to a thread.
    pub registers: f64,
    /// Privatisation to shared memory.
    pub local_memory: f64,
    /// Streaming kernels, which fuse stages and steps.
    pub fusion: f64,
    /// The time of the slowest plan over that of the fastest.
    pub spread: f64,
}

impl Subject {
    pub(crate) fn trials(
        &self,
        device: &Device,
        side: Option<usize>,
        breadth: Breadth,
    ) -> anyhow::Result<Vec<Surveyed>> {
        let mut trials = Vec::new();
        (self.run)(device, side.unwrap_or(self.side), &mut |call| {
            survey(device, breadth, Duration::ZERO, call).map(|mut found| trials = found.pop().unwrap_or_default())
        })?;
        ensure!(!trials.is_empty(), "{} has no plans to time", device.name());
        Ok(trials)
    }

    /// The default plan, ten from all over the range that the tuner considers, and what it then tries in `budget`.
    pub fn timings(&self, device: &Device, side: Option<usize>, budget: Duration) -> anyhow::Result<Vec<Timing>> {
        let timing = |(position, Surveyed { plan, sample, measured, .. })| Timing {
            case: self.name,
            predicted: Sample::seconds(&sample, &Calibration::FITTED),
            measured,
            is_default: position == 0,
            plan: Plan::to_string(&plan),
        };
        Ok(self
            .trials(device, side, Breadth::Promising { plans: 10, budget })?
            .into_iter()
            .enumerate()
            .map(timing)
            .collect())
    }

    /// Times every plan that the model ranks.
    pub fn gains(&self, device: &Device, side: Option<usize>) -> anyhow::Result<Gains> {
        let trials = self.trials(device, side, Breadth::All)?;
        let times =
            |last: u8| trials.iter().filter(move |trial| last_axis(&trial.plan) <= last).map(|trial| trial.measured);
        let slowest = |last: u8| times(last).fold(0.0, f64::max);
        let fastest = |last: u8| times(last).fold(f64::INFINITY, f64::min);
        let [vectors, registers, local_memory, fusion] = [2, 3, 4, 5].map(|axis| fastest(axis - 1) / fastest(axis));
        let (threads, spread) = (slowest(0) / fastest(1), slowest(5) / fastest(5));
        Ok(Gains { case: self.name, plans: trials.len(), threads, vectors, registers, local_memory, fusion, spread })
    }
}

/// The last of the axes in [`Gains`] that `plan` uses, counted from one; zero for plain kernels.
fn last_axis(plan: &Plan) -> u8 {
    let axes = plan.parts.iter().map(|part| match &part.mapping {
        Mapping::Plain(_) => 0,
        Mapping::March(march) if march.buffering.iter().any(|strategy| strategy.has_planes()) => 4,
        Mapping::March(march) if march.rows > 1 || march.buffering.contains(&Strategy::Queue) => 3,
        Mapping::March(march) => 1 + u8::from(march.cells > 1),
        Mapping::Stream(_) => 5,
    });
    axes.max().unwrap_or(0)
}

impl Summary {
    /// From the predicted and the measured seconds of each program's plans, the chosen one first.
    pub fn of(programs: &[Vec<[f64; 2]>]) -> Summary {
        let mean = |all: &[f64]| all.iter().sum::<f64>() / all.len() as f64;
        let errors =
            Vec::from_iter(programs.iter().flatten().map(|[predicted, measured]| (predicted / measured - 1.0).abs()));
        let share = |plans: &Vec<[f64; 2]>| {
            plans.iter().map(|[_, measured]| *measured).fold(f64::INFINITY, f64::min) / plans[0][1]
        };
        let logarithms = Vec::from_iter(programs.iter().map(|plans| share(plans).ln()));
        Summary {
            programs: programs.len(),
            plans: errors.len(),
            mean_absolute_error: mean(&errors),
            default_share: mean(&logarithms).exp(),
        }
    }
}
