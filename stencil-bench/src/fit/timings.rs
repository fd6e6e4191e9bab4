//! Collects timings of plans, and keeps them as gzipped JSON with one program on each line.

use std::fs::File;
use std::io::{BufReader, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use stencil_runtime::testing::cost::Sample;
use stencil_runtime::testing::{Breadth, Surveyed};

use crate::model::Subject;
use crate::wide::Application;
use crate::{Bench, Case};

/// Timings of many plans of many programs.
#[derive(Default)]
pub struct Timings(Vec<Program>);

#[derive(Serialize, Deserialize)]
pub(super) struct Program {
    case: String,
    device: String,
    /// Whether it only judges a fit.
    held_out: bool,
    pub plans: Vec<Timed>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Timed {
    plan: String,
    /// The seconds of a time step.
    pub measured: f64,
    pub sample: Sample,
}

impl Program {
    pub fn fastest(&self) -> f64 {
        self.plans.iter().map(|plan| plan.measured).fold(f64::INFINITY, f64::min)
    }
}

/// Plans from all over the range that the tuner considers, and those that it then tries.
fn breadth(budget: Duration) -> Breadth {
    Breadth::Promising { plans: 16, budget }
}

impl Timings {
    /// Times plans of a training program.
    pub fn train_on(&mut self, bench: &mut Bench, case: &Case, budget: Duration) -> Result<()> {
        bench.breadth = Some(breadth(budget));
        let measured = bench.measure(case);
        bench.breadth = None;
        self.push(bench, case.name(), false, measured?.surveyed)
    }

    /// Times plans of an application's main jobs, which are training programs too.
    pub fn train_on_jobs(&mut self, bench: &Bench, application: &Application, budget: Duration) -> Result<()> {
        let mut jobs = application.survey(&bench.device, breadth(budget))?;
        // The model does not cover sweeps.
        jobs.retain(|plans| plans.first().is_some_and(|first| first.is_modelled));
        jobs.into_iter().try_for_each(|plans| self.push(bench, application.name, false, plans))
    }

    /// Times plans of a program that judges the fit.
    pub fn hold_out(&mut self, bench: &Bench, subject: &Subject, budget: Duration) -> Result<()> {
        self.push(bench, subject.name, true, subject.trials(&bench.device, bench.side, breadth(budget))?)
    }

    fn push(&mut self, bench: &Bench, case: &str, held_out: bool, found: Vec<Surveyed>) -> Result<()> {
        ensure!(!found.is_empty(), "{} has no plans to time", bench.device.name());
        let plans = found
            .into_iter()
            .map(|Surveyed { plan, sample, measured, .. }| Timed { plan: plan.to_string(), measured, sample })
            .collect();
        self.0.push(Program { case: case.to_owned(), device: bench.device.name().to_owned(), held_out, plans });
        Ok(())
    }

    pub(super) fn programs(&self, held_out: bool) -> impl Iterator<Item = &Program> {
        self.0.iter().filter(move |program| program.held_out == held_out)
    }

    /// Adds those of a file.
    pub fn load(&mut self, path: &Path) -> Result<()> {
        let read = || -> Result<Vec<Program>> {
            let lines = serde_json::Deserializer::from_reader(BufReader::new(GzDecoder::new(File::open(path)?)));
            Ok(lines.into_iter().collect::<Result<_, _>>()?)
        };
        self.0.extend(read().with_context(|| format!("cannot read the timings in {}", path.display()))?);
        Ok(())
    }

    /// Replaces a file whole, or not at all.
    pub fn save(&self, path: &Path) -> Result<()> {
        let write = || -> Result<()> {
            let folder = std::path::absolute(path)?.with_file_name("");
            let draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
            let mut file = GzEncoder::new(draft, Compression::best());
            for program in &self.0 {
                writeln!(file, "{}", serde_json::to_string(program)?)?;
            }
            file.finish()?.persist(path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write the timings to {}", path.display()))
    }
}
