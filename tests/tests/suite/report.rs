//! What a report and the log say of a call.

use rayon::prelude::*;
use std::io::{Read, Seek};
use std::panic;
use stencil_runtime::testing::emulator;
use stencil_runtime::testing::kernel::Dialect;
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

    fn halve(u: &mut Grid<f64, 1>, mut show: impl FnMut(f64)) -> Result<u32> {
        let mut count = 0;
        loop {
            let mut sum = 0.0;
            forall i in u { u *= 0.5; sum += u; }
            count += 1;
            if sum < 1.0 { break; }
        }
        let mut sum = 0.0;
        for _ in 0..3 {
            forall i in u { sum += u; }
            show(sum);
        }
        Ok(count)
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
fn each_kernel_has_its_figures_on_each_shape() {
    on_every_device(|device| {
        let (mut small, mut large) = (zeros(device)?, Grid::zeros(device, [300])?);
        let (outcome, report) = Report::of(|| (0..4).try_for_each(|_| scale(&mut small, 1).and(scale(&mut large, 1))));
        assert_eq!(Vec::from_iter(report.segments().iter().map(|segment| segment.shape())), [[100], [300]], "{report}");
        for segment in report.segments().iter().filter(|_| device.name() != "reference") {
            let [kernel] = segment.table() else { panic!("{report}") };
            assert_eq!((kernel.launches(), kernel.bytes()), (4, 4 * 16 * segment.shape()[0] as u64), "{report}");
            assert!(
                kernel.description().contains(&format!("line {}", ABOVE + 13)) && kernel.time().is_some(),
                "{report}"
            );
        }
        outcome
    });
}

#[test]
fn waits_are_blamed_on_their_lines() -> Result<()> {
    let mut u = Grid::from_vec(&emulator(Dialect::Cuda, |_| {}), [4], vec![1.0; 4])?;
    let (outcome, report) = Report::of(|| halve(&mut u, |_| {}).and_then(|count| Ok((count, u.get([0])?))));
    assert_eq!(outcome?, (3, 0.125));
    let waits = Vec::from_iter(report.waits().iter().map(|wait| (wait.line().map(|line| line - ABOVE), wait.count())));
    assert!(waits.contains(&(Some(24), 1)) && waits.contains(&(Some(28), 3)), "{report}");
    let [.., returned, copied] = report.waits() else { panic!("{report}") };
    assert!(returned.reason().contains("returns") && copied.reason().contains("copied"), "{report}");
    assert!(report.to_string().contains(&format!(", in `halve`, line {}: ", ABOVE + 28)), "{report}");
    Ok(())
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
    let [title, plan, heading, row] = Vec::from_iter(text.lines())[..] else { panic!("{text}") };
    assert!(title.starts_with(&format!("`scale`, line {at}, 100 on cpu: 5 steps in 1 run, ")), "{text}");
    assert!(plan.starts_with("  plan: row functions in ") && plan.ends_with(", one thread, in place"), "{text}");
    assert_eq!(Vec::from_iter(heading.split_whitespace()), ["launches", "time", "GB/s", "kernel"]);
    assert!(row.trim().starts_with("5 ") && row.ends_with(&format!("  line {at}: assigns `u`")), "{text}");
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
