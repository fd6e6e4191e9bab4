//! Checks and times a suite of stencils.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::{Parser, Subcommand};
use serde_json::json;
use stencil_bench::counts::{Count, counts};
use stencil_bench::fit::Timings;
use stencil_bench::model::{self, Gains, Subject, Summary, Timing};
use stencil_bench::small::SmallHeat;
use stencil_bench::wide::{Application, Calls, Scale, applications};
use stencil_bench::{Bench, Case, Measurement, Suite};
use stencil_runtime::Device;
use stencil_runtime::testing::cost::Calibration;

/// Checks and times stencils, on the best device or the one that STENCIL_DEVICE names.
#[derive(Parser)]
#[command(subcommand_negates_reqs = true, disable_help_subcommand = true)]
struct Options {
    #[command(subcommand)]
    other: Option<Other>,
    #[arg(required = true)]
    suite: Option<Suite>,
    /// Print one JSON object a line.
    #[arg(long, global = true)]
    json: bool,
    /// Run only this case; may be repeated.
    #[arg(long = "case", global = true, value_name = "NAME")]
    cases: Vec<String>,
    /// Cells along each axis (`dot` takes its square) [default: enough for gigabytes].
    #[arg(long, global = true, value_name = "N")]
    size: Option<usize>,
}

#[derive(Subcommand)]
enum Other {
    /// Counts the operations of well-known filters before and after reuse, and runs nothing.
    Counts,
    /// Times many plans of programs that nothing was fitted to, beside what the model predicts.
    Model {
        /// The tuner's seconds for each program.
        #[arg(long, value_name = "SECONDS", default_value_t = 3)]
        budget: u64,
    },
    /// Times all plans of those programs, and tells what each axis of the tuner's space gains.
    Space,
    /// Fits the model's constants to timings of plans, and prints them.
    Fit {
        /// Files of timings, such as those in stencil-bench/timings.
        #[arg(required_unless_present = "collect")]
        timings: Vec<PathBuf>,
        /// First time plans on this device, keep those timings in FILE, and fit to them too.
        #[arg(long, value_name = "FILE")]
        collect: Option<PathBuf>,
        /// The tuner's seconds for each program.
        #[arg(long, value_name = "SECONDS", default_value_t = 1)]
        budget: u64,
    },
    /// Times 10,000 steps of the heat equation on 64 x 64 cells on the CPU, beside plain loops.
    Small,
    /// Times the first call of whole applications, and a later one.
    Wide {
        /// Their sizes [default: those for the kind of device].
        #[arg(long)]
        scale: Option<Scale>,
        /// Also print each one's report, on the standard error.
        #[arg(long)]
        report: bool,
    },
}

fn main() -> Result<()> {
    let options = Options::parse();
    let subjects = || select(model::subjects(), |subject| subject.name, &options.cases);
    match (&options.other, options.suite) {
        (None, Some(suite)) => print_suite(suite, &options),
        (Some(Other::Model { budget }), _) => print_model(&subjects()?, Duration::from_secs(*budget), &options),
        (Some(Other::Fit { timings: files, collect: file, budget }), _) => {
            // First, so that a wrong name shows before minutes of timing, and a file is read before it is replaced.
            let mut timings = Timings::default();
            files.iter().try_for_each(|file| timings.load(file))?;
            if let Some(file) = file {
                collect(file, Duration::from_secs(*budget), &options)?;
                timings.load(file)?;
            }
            print_fit(&timings, &options)
        }
        (Some(Other::Space), _) => print_space(&subjects()?, &options),
        (Some(Other::Small), _) => print_small(&options),
        (Some(Other::Wide { scale, report }), _) => print_wide(*scale, *report, &options),
        _ => print_counts(&options),
    }
}

/// A heading, and the figure of a case that has one.
type Column = (&'static str, fn(&Measurement) -> Option<f64>);

/// What a suite shows beyond the rates.
fn figures(suite: Suite) -> Vec<Column> {
    let fraction: Column = ("fraction", |case| case.fraction);
    match suite {
        Suite::Steps | Suite::Single | Suite::Cpu => Vec::new(),
        Suite::Real => vec![fraction, ("gain", |case| Some(case.over_baseline?.gain))],
        Suite::Apps => vec![fraction],
        Suite::Large => vec![
            ("ms", |case| Some(1e3 * case.ceilings.as_ref()?.seconds)),
            ("gain", |case| Some(case.ceilings.as_ref()?.baselines.as_ref()?.gain)),
            fraction,
        ],
        Suite::Math => vec![("gain", |case| Some(case.over_library?.gain))],
        Suite::Reuse => vec![("gain", |case| Some(case.gain.as_ref()?.gain))],
        Suite::Sweeps => vec![
            ("gain", |case| Some(case.comparison?.gain)),
            ("sizes cost", |case| Some(case.comparison?.cost_of_parameters)),
            fraction,
        ],
    }
}

fn print_suite(suite: Suite, options: &Options) -> Result<()> {
    let cases = select(suite.cases(), Case::name, &options.cases)?;
    let device = Device::auto()?;
    let mut out = io::stdout();
    if !options.json {
        writeln!(out, "{}: billions of cell updates per second", device.name())?;
        let figures: String = figures(suite).iter().map(|(heading, _)| format!("{heading:>12}")).collect();
        writeln!(out, "{:<24}{:>9}{:>9}{figures}{:>11}  plan", "case", "stencil", "copy", "compiling")?;
    }
    let mut bench = Bench::new(device, options.size);
    let mut failures = 0;
    for case in &cases {
        match bench.measure(case) {
            Ok(measurement) if options.json => writeln!(out, "{}", serde_json::to_string(&measurement)?)?,
            Ok(measurement) => {
                let Measurement { case, gcells, copy_gcells, compile_seconds, plan, .. } = &measurement;
                let shown =
                    |figure: Option<f64>| figure.map_or(format!("{:12}", ""), |figure| format!("{figure:>12.3}"));
                let figures: String = figures(suite).iter().map(|(_, figure)| shown(figure(&measurement))).collect();
                writeln!(out, "{case:<24}{gcells:>9.2}{copy_gcells:>9.2}{figures}{compile_seconds:>9.2} s  {plan}")?;
            }
            Err(error) => {
                eprintln!("{error:#}");
                failures += 1;
            }
        }
    }
    if failures > 0 {
        bail!("{failures} of {} cases failed", cases.len());
    }
    Ok(())
}

fn print_small(options: &Options) -> Result<()> {
    ensure!(options.cases.is_empty(), "`small` has one program, and takes no `--case`");
    let times @ SmallHeat { stencil_seconds, loops_seconds } = SmallHeat::measure(options.size.unwrap_or(64))?;
    match options.json {
        true => writeln!(io::stdout(), "{}", serde_json::to_string(&times)?)?,
        false => writeln!(io::stdout(), "stencil!: {stencil_seconds:.4} s; plain loops: {loops_seconds:.4} s")?,
    }
    Ok(())
}

fn print_wide(scale: Option<Scale>, has_reports: bool, options: &Options) -> Result<()> {
    ensure!(options.size.is_none(), "an application has several sizes, so `wide` takes `--scale` and no `--size`");
    let (applications, device) = (select(applications(), |it| it.name, &options.cases)?, Device::auto()?);
    let (scale, mut out) = (scale.unwrap_or(Scale::of(&device)), io::stdout());
    if !options.json {
        writeln!(out, "{}: seconds\n{:<14}{:>9}{:>9}", device.name(), "case", "call", "first")?;
    }
    for application in applications {
        let calls @ Calls { case, seconds, first_seconds, report, .. } = &application.measure(&device, scale)?;
        match options.json {
            true => writeln!(out, "{}", serde_json::to_string(calls)?)?,
            false => writeln!(out, "{case:<14}{seconds:>9.4}{first_seconds:>9.2}")?,
        }
        if has_reports {
            eprintln!("{report}");
        }
    }
    Ok(())
}

fn print_counts(options: &Options) -> Result<()> {
    ensure!(options.size.is_none(), "the counts are those of an endless grid, so they take no `--size`");
    let (counts, mut out) = (select(counts().collect(), |count: &Count| count.case, &options.cases)?, io::stdout());
    if !options.json {
        writeln!(out, "{:<12}{:>9}{:>12}{:>10}", "case", "written", "operations", "compiled")?;
    }
    for count @ Count { case, written, operations, compiled } in counts {
        match options.json {
            true => writeln!(out, "{}", serde_json::to_string(&count)?)?,
            false => writeln!(out, "{case:<12}{written:>9}{operations:>12}{compiled:>10}")?,
        }
    }
    Ok(())
}

fn print_model(subjects: &[Subject], budget: Duration, options: &Options) -> Result<()> {
    let (device, mut out, mut programs) = (Device::auto()?, io::stdout(), Vec::new());
    if !options.json {
        writeln!(out, "{}: seconds of a step; * marks the default plan", device.name())?;
        writeln!(out, "{:<22}{:>11}{:>11}  plan", "case", "predicted", "measured")?;
    }
    for subject in subjects {
        let timings = subject.timings(&device, options.size, budget)?;
        for timing @ Timing { case, predicted, measured, is_default, plan } in &timings {
            let mark = if *is_default { '*' } else { ' ' };
            match options.json {
                true => writeln!(out, "{}", serde_json::to_string(timing)?)?,
                false => writeln!(out, "{case:<22}{predicted:>11.7}{measured:>11.7} {mark}{plan}")?,
            }
        }
        programs.push(timings.iter().map(|timing| [timing.predicted, timing.measured]).collect());
    }
    let summary @ Summary { plans, mean_absolute_error: error, default_share: share, .. } = Summary::of(&programs);
    match options.json {
        true => writeln!(out, "{}", serde_json::to_string(&summary)?)?,
        false => {
            writeln!(out, "{plans} plans: mean absolute error {error:.3}; default plans reach {share:.3} of the best")?
        }
    }
    Ok(())
}

/// The training programs are those of the suites that the model covers. Those of `model` are held out.
fn collect(file: &Path, budget: Duration, options: &Options) -> Result<()> {
    enum Program {
        Training(Case),
        Whole(Application),
        HeldOut(Subject),
    }
    let cases = [Suite::Steps, Suite::Single, Suite::Real, Suite::Apps, Suite::Large]
        .into_iter()
        .flat_map(Suite::cases)
        .map(Program::Training);
    let cases = cases.chain(applications().into_iter().map(Program::Whole));
    let all = cases.chain(model::subjects().into_iter().map(Program::HeldOut)).collect();
    let (mut bench, mut timings) = (Bench::new(Device::auto()?, options.size), Timings::default());
    let name_of = |program: &Program| match program {
        Program::Training(case) => case.name(),
        Program::Whole(application) => application.name,
        Program::HeldOut(subject) => subject.name,
    };
    for program in select(all, name_of, &options.cases)? {
        match &program {
            Program::Training(case) => timings.train_on(&mut bench, case, budget)?,
            Program::Whole(application) => timings.train_on_jobs(&bench, application, budget)?,
            Program::HeldOut(subject) => timings.hold_out(&bench, subject, budget)?,
        }
        // What has been timed outlasts a later failure.
        timings.save(file)?;
    }
    Ok(())
}

fn print_fit(timings: &Timings, options: &Options) -> Result<()> {
    let (fitted, mut out) = (timings.fit()?, io::stdout());
    for (programs, held_out) in [("training", false), ("held-out", true)] {
        let [present, new] = [&Calibration::FITTED, &fitted].map(|constants| timings.accuracy(constants, held_out));
        match options.json {
            true => writeln!(out, "{}", json!({ "programs": programs, "present": present, "fitted": new }))?,
            false => writeln!(
                out,
                "{} {programs} plans: mean absolute error {:.3} -> {:.3}; the first choice reaches {:.3} -> {:.3} of the best",
                new.plans, present.mean_absolute_error, new.mean_absolute_error, present.chosen_share, new.chosen_share
            )?,
        }
    }
    Ok(if options.json { writeln!(out, "{}", json!(fitted)) } else { writeln!(out, "{fitted:?}") }?)
}

fn print_space(subjects: &[Subject], options: &Options) -> Result<()> {
    let (device, mut out) = (Device::auto()?, io::stdout());
    if !options.json {
        writeln!(out, "{:<22}plans   threads   vectors registers     local    fusion    spread", device.name())?;
    }
    for subject in subjects {
        let gains = subject.gains(&device, options.size)?;
        let Gains { case, plans, threads, vectors, registers, local_memory, fusion, spread } = gains;
        let columns = [threads, vectors, registers, local_memory, fusion, spread].map(|gain| format!("{gain:>10.2}"));
        match options.json {
            true => writeln!(out, "{}", serde_json::to_string(&gains)?)?,
            false => writeln!(out, "{case:<22}{plans:>5}{}", columns.concat())?,
        }
    }
    Ok(())
}

/// The cases with these names, or all if there are no names.
fn select<C>(mut cases: Vec<C>, name_of: fn(&C) -> &'static str, names: &[String]) -> Result<Vec<C>> {
    let known: Vec<_> = cases.iter().map(name_of).collect();
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        bail!("this suite has no case `{unknown}`; its cases are {}", known.join(", "));
    }
    cases.retain(|case| names.is_empty() || names.iter().any(|name| name == name_of(case)));
    Ok(cases)
}
