//! Times calls in runs that are long enough to be steady.

use std::time::{Duration, Instant};
use stencil_runtime::testing::{Breadth, Surveyed, survey};

use anyhow::{Context, Result, bail};
use stencil_runtime::Device;

use crate::measure::Measurement;

/// Shorter bursts run up to a tenth faster than a GPU can sustain.
const RUN_TIME: Duration = Duration::from_millis(80);
const RUNS: usize = 5;

/// Times calls of a program with one segment, and keeps what their reports say.
pub(crate) struct Timer<'a> {
    device: &'a Device,
    compiling: Duration,
    plan: String,
    /// Which plans to time in place of the checked call.
    breadth: Option<Breadth>,
    surveyed: Vec<Surveyed>,
}

impl Timer<'_> {
    pub fn new(device: &Device) -> Timer<'_> {
        Timer { device, compiling: Duration::ZERO, plan: String::new(), breadth: None, surveyed: Vec::new() }
    }

    /// The timer of the program that a case is about.
    pub fn of_case(device: &Device, breadth: Option<Breadth>) -> Timer<'_> {
        Timer { breadth, ..Timer::new(device) }
    }

    /// What every case reports.
    pub fn measurement(self, case: &'static str, gcells: f64, steps: usize) -> Measurement {
        let (device, compile_seconds) = (self.device.name().to_owned(), self.compiling.as_secs_f64());
        Measurement {
            case,
            gcells,
            device,
            plan: self.plan,
            compile_seconds,
            steps,
            surveyed: self.surveyed,
            ..Measurement::default()
        }
    }

    /// The seconds of a call, averaged over a run.
    pub fn run(&mut self, call: &mut impl FnMut() -> stencil_runtime::Result<()>) -> Result<f64> {
        let (mut working, mut calls) = (Duration::ZERO, 0);
        while working < RUN_TIME {
            let start = Instant::now();
            call()?;
            let elapsed = start.elapsed();
            let report = self.device.last_report().context("the program left no report")?;
            working += elapsed.saturating_sub(report.compile_time());
            calls += 1;
            self.compiling += report.compile_time();
            report.plan().clone_into(&mut self.plan);
        }
        Ok(working.as_secs_f64() / f64::from(calls))
    }

    /// Like [`Timer::median`], if `check` passes. That gives the plan that it tried, which must be the one timed.
    pub fn checked_median(
        &mut self,
        mut call: impl FnMut() -> stencil_runtime::Result<()>,
        check: impl Fn() -> Result<String>,
    ) -> Result<f64> {
        if let Some(breadth) = self.breadth {
            self.surveyed = survey(self.device, breadth, Duration::ZERO, &mut call)?.pop().unwrap_or_default();
            return self.run(&mut call);
        }
        // The warm-up comes first, so that it meets the compilation and the check meets the kernels that are timed.
        self.run(&mut call)?;
        // A short job may get kernels of its own meanwhile, and so may its last steps.
        for _ in 0..3 {
            let (checked_plan, time) = (check()?, self.median(&mut call)?);
            if self.plan == checked_plan {
                return Ok(time);
            }
        }
        bail!("the plan {} was timed but not checked", self.plan)
    }

    pub fn median(&mut self, call: &mut impl FnMut() -> stencil_runtime::Result<()>) -> Result<f64> {
        let mut times = (0..RUNS).map(|_| self.run(call)).collect::<Result<Vec<_>>>()?;
        times.sort_by(f64::total_cmp);
        Ok(times[RUNS / 2])
    }
}
