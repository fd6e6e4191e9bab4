//! What a report and the log say of a call.

use rayon::prelude::*;
use std::io::{Read, Seek};
use std::panic;
use stencil_runtime::{Device, Grid, Report, Result, stencil};
use stencil_tests::on_every_device;

const ABOVE: u32 = line!();
stencil! {
    fn smooth(u: &mut Grid<f64, 1>, steps: usize, mut progress: impl FnMut()) -> Result<()> {
        forall i in u { u += 1.0; }
        for _ in 0..steps {
            forall i in u.interior(1) { u = 0.5 * (u[i - 1] + u[i + 1]); }
            progress();
        }
        Ok(())
    }

    fn scale(u: &mut Grid<f64, 1>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall i in u { u *= 0.5; }
        }
        Ok(())
    }
}

fn zeros(device: &Device) -> Result<Grid<f64, 1>> {
    Grid::zeros(device, [100])
}

#[test]
fn the_runs_of_each_segment_are_added_up() {
    on_every_device(|device| {
        let mut u = zeros(device)?;
        let (outcome, report) = Report::of(|| smooth(&mut u, 7, || {}));
        let [first, looped] = report.segments() else { panic!("{report}") };
        assert_eq!((first.program(), first.device(), first.line()), ("smooth", device.name(), Some(ABOVE + 3)));
        assert_eq!((first.runs(), looped.runs(), looped.steps()), (1, 7, 7));

        let latest = device.last_report().unwrap();
        assert_eq!((latest.runs(), latest.plan(), 7 * latest.bytes()), (1, looped.plan(), looped.bytes()));
        assert!(looped.bytes() >= 7 * 98 * 16 && looped.bandwidth() > 0.0, "{report}");
        outcome
    });
}

#[test]
fn a_host_statement_is_blamed_for_steps_that_are_not_fused() {
    on_every_device(|device| {
        let mut u = zeros(device)?;
        let (outcome, report) = Report::of(|| smooth(&mut u, 2, || {}).and(scale(&mut u, 1)));
        let lines: Vec<_> = report.segments().iter().map(|segment| segment.obstacle().map(|at| at.line)).collect();
        assert_eq!(lines, [None, Some(ABOVE + 6), None], "{report}");
        assert!(report.to_string().contains(&format!("steps not fused: line {}: ", ABOVE + 6)), "{report}");
        outcome
    });
}

#[test]
fn a_report_reads_as_a_few_lines() -> Result<()> {
    let mut u = zeros(&Device::open("cpu")?)?;
    let (outcome, report) = Report::of(|| scale(&mut u, 5));
    let (text, at) = (report.to_string(), ABOVE + 13);
    assert!(text.starts_with(&format!("`scale`, line {at}, on cpu: 5 steps in 1 run, ")), "{text}");
    let ending = format!(", one thread, in place\n  kernel: line {at}: assigns `u`");
    assert!(text.contains(" GB/s\n  plan: row functions in ") && text.ends_with(&ending), "{text}");
    assert_eq!(report.segments()[0].bytes(), 5 * 100 * 16);
    assert_eq!(Report::of(|| ()).1.to_string(), "no segment was run");
    outcome
}

#[test]
fn reports_nest_and_outlast_a_panic_inside() {
    let steps = |report: &Report| report.segments()[0].steps();
    let run = |steps: usize| scale(&mut zeros(&Device::open("cpu").unwrap()).unwrap(), steps).unwrap();
    let (inner, outer) = Report::of(|| {
        run(1);
        panic::catch_unwind(|| Report::of(|| panic::resume_unwind(Box::new(())))).unwrap_err();
        Report::of(|| run(10)).1
    });
    assert_eq!((steps(&inner), steps(&outer)), (10, 11));
}

#[test]
fn a_report_in_a_rayon_job_has_only_its_own_runs() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(6).build().unwrap();
    for (name, cells) in [("cpu", 600_000), ("reference", 20_000)] {
        let device = Device::open(name).unwrap();
        let job = |_| {
            let (outcome, report) = Report::of(|| scale(&mut Grid::zeros(&device, [cells])?, 2));
            outcome.map(|()| report.segments()[0].runs())
        };
        // Each call shares out its cells, and its thread may take up another job while it waits for the last of them.
        let runs: Result<Vec<u64>> = pool.install(|| (0..100).into_par_iter().with_max_len(1).map(job).collect());
        assert_eq!(runs.unwrap(), [1; 100], "on {name}");
    }
}

#[test]
fn each_run_is_logged() -> Result<()> {
    let (mut u, mut file) = (zeros(&Device::open("cpu")?)?, tempfile::tempfile().unwrap());
    let logger = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_writer(file.try_clone().unwrap());
    // With one subscriber, `tracing` would cache the lack of interest of whichever thread logs first.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    tracing::subscriber::with_default(logger.finish(), || smooth(&mut u, 2, || {}))?;
    let mut log = String::new();
    file.rewind().and_then(|()| file.read_to_string(&mut log)).unwrap();
    assert_eq!(log.lines().count(), 3, "{log}");
    for field in ["program=\"smooth\"", "plan=\"row function", "kernels=[", " time=", "bytes=1600", "bandwidth="] {
        assert!(log.contains(field), "{field} is not in {log}");
    }
    assert_eq!(log.matches(&format!("unfused_line={}", ABOVE + 6)).count(), 2, "{log}");
    Ok(())
}
