//! Whole applications, written as their authors would and with no thought for the planner. `baselines/jax` has their twins.

#![allow(clippy::too_many_arguments, reason = "a program takes each of its grids")]

mod acoustic;
mod anisotropic;
mod basket;
mod cg;
mod dendrite;
mod euler;
mod glacier;
mod harris;
mod heart;
mod inversion;
mod maxwell;
mod multigrid;
mod optical_flow;
mod projection;
mod schrodinger;
mod survey;
mod weather;

use anyhow::{Context, ensure};
use std::time::{Duration, Instant};
use stencil_runtime::testing::{Breadth, Surveyed, survey};
use stencil_runtime::{Device, Report, Result};

/// A GPU has this long, from the start of the first call, to reach its full speed.
const SETTLING: Duration = Duration::from_secs(6);

/// Jobs with less work than this only set an application up, or hardly count in it.
const WORK_TO_SURVEY: Duration = Duration::from_millis(30);

/// Which of its sizes an application has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Scale {
    /// Small enough for the interpreter.
    Tiny,
    /// For about a second on a few cores.
    Cpu,
    /// For up to a few seconds on a large GPU.
    Gpu,
}

impl Scale {
    /// That for the kind of device.
    pub fn of(device: &Device) -> Scale {
        if device.name() == "cpu" { Scale::Cpu } else { Scale::Gpu }
    }

    fn pick<T: Copy>(self, sizes: [T; 3]) -> T {
        sizes[self as usize]
    }
}

/// Runs an application from its start, and gives a number that is read from its result.
type Call = Box<dyn FnMut() -> Result<f64>>;

/// A program with its inputs.
pub struct Application {
    /// That of its twin too.
    pub name: &'static str,
    prepare: fn(&Device, Scale) -> Result<Call>,
}

/// What the calls of an application took.
#[derive(Debug, serde::Serialize)]
pub struct Calls {
    /// The application's name.
    pub case: &'static str,
    /// The seconds of a call at full speed.
    pub seconds: f64,
    /// Those of the first, with whatever the kernel cache lacked.
    pub first_seconds: f64,
    /// The number that each call gave.
    pub probe: f64,
    /// Of the last call.
    #[serde(skip)]
    pub report: Report,
}

/// All of them.
pub fn applications() -> Vec<Application> {
    let application = |name, prepare| Application { name, prepare };
    vec![
        application("cg", cg::prepare),
        application("multigrid", multigrid::prepare),
        application("projection", projection::prepare),
        application("harris", harris::prepare),
        application("anisotropic", anisotropic::prepare),
        application("inversion", inversion::prepare),
        application("acoustic", acoustic::prepare),
        application("maxwell", maxwell::prepare),
        application("weather", weather::prepare),
        application("schrodinger", schrodinger::prepare),
        application("euler", euler::prepare),
        application("dendrite", dendrite::prepare),
        application("heart", heart::prepare),
        application("basket", basket::prepare),
        application("optical-flow", optical_flow::prepare),
        application("glacier", glacier::prepare),
    ]
}

impl Application {
    /// Times it, and checks that no change of plan changes its result, and that the tiny size agrees with the interpreter.
    pub fn measure(&self, device: &Device, scale: Scale) -> anyhow::Result<Calls> {
        let calls = self.time(device, scale).context(self.name)?;
        // Afterwards, so that the first call finds no kernel compiled.
        let tiny = |device: &Device| (self.prepare)(device, Scale::Tiny)?();
        let (own, wanted) = (tiny(device)?, tiny(&Device::open("reference")?)?);
        ensure!(own == wanted, "{}: the tiny size gives {own}, where the interpreter gives {wanted}", self.name);
        Ok(calls)
    }

    /// Times plans of each job that does much of its work.
    pub(crate) fn survey(&self, device: &Device, breadth: Breadth) -> Result<Vec<Vec<Surveyed>>> {
        let mut call = (self.prepare)(device, Scale::of(device))?;
        survey(device, breadth, WORK_TO_SURVEY, || call().map(drop))
    }

    fn time(&self, device: &Device, scale: Scale) -> anyhow::Result<Calls> {
        let (mut call, start) = ((self.prepare)(device, scale)?, Instant::now());
        let (probe, first_seconds) = (call()?, start.elapsed().as_secs_f64());
        loop {
            let (is_last, clock) = (scale != Scale::Gpu || start.elapsed() >= SETTLING, Instant::now());
            let (later, report) = Report::of(&mut call);
            let (seconds, later) = (clock.elapsed().as_secs_f64(), later?);
            ensure!(later == probe, "the first call gave {probe}, and a later one {later}");
            if is_last {
                return Ok(Calls { case: self.name, seconds, first_seconds, probe, report });
            }
        }
    }
}
