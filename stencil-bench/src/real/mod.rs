//! The suite `real`: programs with the boundaries, edges, sources and sizes that simulations have.

mod programs;

use anyhow::ensure;
use stencil_runtime::testing::plan::Plan;
use stencil_runtime::testing::{force_plan, limits};
use stencil_runtime::{Device, Grid, Points, Result};

use crate::cases::Case;
use crate::check::last_plan;
use crate::field::{Field, Real, noise};
use crate::measure::{Bench, Measurement, steps_per_call};
use crate::model::programs::gray_scott;
use crate::programs::{star2d_r1_f64, star3d_r1_f64};
use crate::timer::Timer;
use crate::weights::{Pattern, Weights};
use programs::*;

/// A program with grids of one type and shape.
struct Simulation<T, const RANK: usize> {
    shape: [usize; RANK],
    /// The cells at each side that are not counted as updated.
    border: usize,
    rival: Rival,
    /// Its steps in a call, unless they are left to the benchmark.
    steps: Option<usize>,
    grids: usize,
    advance: Box<Advance<T, RANK>>,
}

type Advance<T, const RANK: usize> = dyn Fn(&mut [Grid<T, RANK>], usize) -> Result<()>;

/// What a simulation's speed is set against.
#[derive(Clone, Copy)]
enum Rival {
    /// The case of the suite `steps` with this name.
    KeptBorder(&'static str),
    Baseline,
}

/// How a program compares with itself under the plan that `cargo build` generates.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct OverBaseline {
    /// Its speed as a multiple of that plan's.
    pub gain: f64,
    /// That plan's rate of updates.
    pub baseline_gcells: f64,
}

impl<T: Real, const RANK: usize> Simulation<T, RANK>
where
    Grid<T, RANK>: Field,
{
    fn new(
        shape: [usize; RANK],
        (border, grids): (usize, usize),
        advance: impl Fn(&mut [Grid<T, RANK>], usize) -> Result<()> + 'static,
    ) -> Self {
        Simulation { shape, border, rival: Rival::Baseline, steps: None, grids, advance: Box::new(advance) }
    }

    fn case(self, name: &'static str) -> Case {
        Case { name, measure: Box::new(move |bench| self.measure(bench, name)) }
    }

    fn measure(&self, bench: &mut Bench, case: &'static str) -> anyhow::Result<Measurement> {
        let border = 2 * self.border;
        let shape = if bench.side.is_some() { [bench.side(0, border)?; RANK] } else { self.shape };
        let copy_time = bench.copy_time::<T, RANK>(shape)?;
        let steps = self.steps.filter(|_| bench.side.is_none()).unwrap_or(steps_per_call(copy_time));
        let billions = |border: usize| shape.iter().map(|length| (length - border) as f64).product::<f64>() / 1e9;

        let device = &bench.device.clone();
        let (mut timed, mut timer) = (self.start(device, shape)?, Timer::of_case(device, bench.breadth));
        force_plan(device, Some(Plan::baseline()));
        let trusted = self.outcome(device, shape, steps);
        let is_compared = matches!(self.rival, Rival::Baseline) && limits(device).is_some();
        let baseline_time = is_compared.then(|| Timer::new(device).median(&mut || self.advance(&mut timed, steps)));
        force_plan(device, None);
        let (trusted, baseline_time) = (trusted?, baseline_time.transpose()?);
        let check = || {
            self.check_small(device)?;
            let (grids, plan) = (self.outcome(device, shape, steps)?, last_plan(device));
            let wrong: i64 = grids.iter().zip(&trusted).map(|(a, b)| a.differences(b)).sum::<Result<_, _>>()?;
            ensure!(wrong == 0, "{wrong} cells differ between the baseline and the plan {plan}");
            Ok(plan)
        };
        let time = timer.checked_median(|| self.advance(&mut timed, steps), check)?;
        drop((timed, trusted));

        let gcells = billions(border) * steps as f64 / time;
        let fraction = match self.rival {
            Rival::KeptBorder(name) => Some(gcells / bench.kept_border_gcells(name)?),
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

    /// The same random grids every time.
    fn start(&self, device: &Device, shape: [usize; RANK]) -> Result<Vec<Grid<T, RANK>>> {
        (1..=self.grids as i64).map(|seed| noise(device, shape, seed, 0.5)).collect()
    }

    fn advance(&self, grids: &mut [Grid<T, RANK>], steps: usize) -> Result<()> {
        (self.advance)(grids, steps)
    }

    /// The grids after one call.
    fn outcome(&self, device: &Device, shape: [usize; RANK], steps: usize) -> Result<Vec<Grid<T, RANK>>> {
        let mut grids = self.start(device, shape)?;
        self.advance(&mut grids, steps).map(|()| grids)
    }

    /// On a small grid of odd sizes, the device must equal the interpreter.
    fn check_small(&self, device: &Device) -> anyhow::Result<()> {
        let shape = std::array::from_fn(|axis| [9, 11, 37][3 - RANK + axis]);
        let bits = |device: &Device| -> Result<Vec<u64>> {
            let grids: Vec<Vec<T>> = self.outcome(device, shape, 5)?.iter().map(Grid::to_vec).collect::<Result<_>>()?;
            Ok(grids.into_iter().flatten().map(|cell| cell.into().to_bits()).collect())
        };
        ensure!(bits(device)? == bits(&Device::open("reference")?)?, "a small grid differs from the interpreter's");
        Ok(())
    }
}

fn each<G, const COUNT: usize>(grids: &mut [G]) -> &mut [G; COUNT] {
    grids.try_into().expect("a simulation starts with the grids that it takes")
}

pub(crate) fn cases() -> Vec<Case> {
    macro_rules! stars {
        ($kept:literal, $usual:expr, $awkward:expr, $star:ident, $edges:ident, $swapping:ident, $plain:ident) => {{
            let w = Weights::<f64, { $usual.len() }>::new(Pattern::Star, 1).table();
            let cases = [
                (
                    concat!($kept, "-periodic"),
                    Simulation::new($usual, (0, 1), move |u, n| periodic::$star(&mut u[0], w, n)),
                ),
                (concat!($kept, "-clamp"), Simulation::new($usual, (0, 1), move |u, n| clamp::$star(&mut u[0], w, n))),
                (
                    concat!($kept, "-mirror"),
                    Simulation::new($usual, (0, 1), move |u, n| mirror::$star(&mut u[0], w, n)),
                ),
                (concat!($kept, "-edges"), Simulation::new($usual, (1, 1), move |u, n| $edges(&mut u[0], w, n))),
                (
                    concat!($kept, "-swap"),
                    Simulation::new($usual, (1, 2), move |grids, n| {
                        let [u, next] = each(grids);
                        $swapping(u, next, w, n)
                    }),
                ),
                (concat!($kept, "-awkward"), Simulation::new($awkward, (1, 1), move |u, n| $plain(&mut u[0], w, n))),
            ];
            cases.map(|(name, simulation)| Simulation { rival: Rival::KeptBorder($kept), ..simulation }.case(name))
        }};
    }
    let flat = stars!("star2d-r1-f64", [16384; 2], [10007, 9973], star2d, edges2d, swapping2d, star2d_r1_f64);
    let solid = stars!("star3d-r1-f64", [768; 3], [511, 513, 509], star3d, edges3d, swapping3d, star3d_r1_f64);

    let w = Weights::<f64, 2>::new(Pattern::Star, 1).table();
    let sourced = Simulation::new([16384; 2], (1, 1), move |grids, steps| {
        let [u] = each(grids);
        let sources = Points::from_vec(u.device(), vec![u.shape().map(|length| 0.37 * (length - 1) as f64)])?;
        sourced2d(u, w, &sources, steps)
    });
    let reacting = Simulation::new([8192; 2], (0, 2), |grids, steps| {
        let [u, v] = each(grids);
        gray_scott(u, v, steps)
    });
    let waves = Simulation::new([8192; 2], (0, 3), |grids, steps| {
        let [ex, ey, hz] = each(grids);
        fdtd_2d(ex, ey, hz, steps)
    });
    let chip = Simulation::new([8192; 2], (0, 2), |grids, steps| {
        let [t, power] = each(grids);
        hotspot(t, power, [0.7, 0.9, 37.0], steps)
    });
    let small = Simulation::new([256; 2], (1, 1), |u, steps| heat(&mut u[0], 0.2, steps));
    let others = [
        Simulation { rival: Rival::KeptBorder("star2d-r1-f64"), ..sourced }.case("star2d-r1-f64-source"),
        reacting.case("gray-scott"),
        waves.case("fdtd-2d"),
        chip.case("hotspot"),
        Simulation { steps: Some(100_000), ..small }.case("heat-small"),
    ];
    flat.into_iter().chain(solid).chain(others).collect()
}
