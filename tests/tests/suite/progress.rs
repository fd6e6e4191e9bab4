//! A long call tells how far it has got, and can be stopped at a whole step.

use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;
use stencil_runtime::testing::waits;
use stencil_runtime::{Device, Error, Grid, Progress, Report, Result, stencil};
use stencil_tests::on_every_device;
use stencil_tests::random::programs;

stencil! {
    pub fn wave(u: &mut Grid<f64, 2>, old: &mut Grid<f64, 2>, first: usize, end: usize) -> Result<()> {
        for t in first..end {
            forall (i, j) in u.interior(1) { old = 2.0 * u - old + 0.1 * laplace::<2>(u) + t as f64; }
            swap(u, old);
        }
        Ok(())
    }

    fn record(trace: &mut Grid<i64, 1>, steps: usize) -> Result<()> {
        for t in 0..steps {
            trace[t] = 1;
        }
        Ok(())
    }

    fn count_down(u: &mut Grid<i32, 1>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall i in u { u -= 1; assert!(u >= 0); }
        }
        Ok(())
    }
}

const AN_HOUR: Duration = Duration::from_hours(1);

pub fn state(device: &Device) -> Result<[Grid<f64, 2>; 2]> {
    Ok([Grid::from_fn(device, [12, 9], |[i, j]| (i * i + j) as f64 / 7.0)?, Grid::zeros(device, [12, 9])?])
}

/// The cells of both grids after these steps, on the interpreter.
pub fn after(first: usize, end: usize) -> Result<[Vec<f64>; 2]> {
    let [mut u, mut old] = state(&Device::open("reference")?)?;
    wave(&mut u, &mut old, first, end)?;
    Ok([u.to_vec()?, old.to_vec()?])
}

pub fn until(steps: u64) -> impl Fn(Progress) -> ControlFlow<()> {
    move |at| if at.steps_done() < steps { Continue(()) } else { Break(()) }
}

#[test]
fn a_stopped_call_leaves_a_whole_step_and_can_be_resumed() {
    on_every_device(|device| {
        let ([mut u, mut old], mut seen) = (state(device)?, Vec::new());
        let callback = |at: Progress| {
            seen.push((at.program().to_owned(), at.steps_done(), at.steps()));
            until(3)(at)
        };
        let error = Progress::watch(Duration::ZERO, callback, || wave(&mut u, &mut old, 5, 15)).unwrap_err();
        assert!(matches!(&error, Error::Stopped { program, steps: 3 } if program == "wave"), "{error}");
        assert_eq!(seen, [1, 2, 3].map(|done| ("wave".to_owned(), done, Some(10))));
        assert_eq!([u.to_vec()?, old.to_vec()?], after(5, 8)?);

        wave(&mut u, &mut old, 8, 15)?;
        assert_eq!([u.to_vec()?, old.to_vec()?], after(5, 15)?);
        drop((u, old));
        assert_eq!(device.memory_in_use(), 0);
        Ok(())
    });
}

#[test]
fn another_thread_stops_a_call_that_would_never_end() {
    on_every_device(|device| {
        let ([mut u, mut old], is_wanted, (tell, told)) = (state(device)?, AtomicBool::new(true), mpsc::channel());
        let callback = |_: Progress| {
            let _ = tell.send(());
            if is_wanted.load(Relaxed) { Continue(()) } else { Break(()) }
        };
        let outcome = thread::scope(|scope| {
            let is_wanted = &is_wanted;
            scope.spawn(move || told.iter().nth(2).map(|()| is_wanted.store(false, Relaxed)));
            Progress::watch(Duration::from_millis(2), callback, || wave(&mut u, &mut old, 0, 1 << 50))
        });
        let Err(Error::Stopped { steps, .. }) = outcome else { panic!("{outcome:?}") };
        assert_eq!([u.to_vec()?, old.to_vec()?], after(0, steps as usize)?);
        Ok(())
    });
}

#[test]
fn pauses_change_no_bit_of_random_programs() {
    on_every_device(|device| {
        for program in programs().iter().step_by(if device.name() == "cpu" { 1 } else { 6 }) {
            let run = || (program.run)(device, &[9, 8, 5, 4][..program.rank], 4, 3);
            for interval in [Duration::ZERO, AN_HOUR] {
                assert!(Progress::watch(interval, until(u64::MAX), run)? == run()?, "{}", program.source);
            }
        }
        Ok(())
    });
}

#[test]
fn pauses_are_few_and_a_short_loop_soon_has_none() -> Result<()> {
    let device = Device::open("emulator")?;
    let [mut u, mut old] = state(&device)?;
    let runs = |report: Report| report.segments()[0].runs();
    let twice = || -> Result<_> {
        let (first, report) = Report::of(|| wave(&mut u, &mut old, 0, 70));
        assert_eq!(first.map(|()| runs(report))?, 3, "of 1, 8 and 61 steps");
        let before = waits(&device);
        let (second, report) = Report::of(|| wave(&mut u, &mut old, 0, 60));
        second.map(|()| (runs(report), waits(&device) - before))
    };
    assert_eq!(Progress::watch(AN_HOUR, |_| unreachable!("no interval has passed"), twice)?, (1, 1));
    Ok(())
}

#[test]
fn mistakes_are_those_of_the_whole_call() {
    on_every_device(|device| {
        let mut trace = Grid::zeros(device, [5])?;
        let outcome = Progress::watch(Duration::ZERO, until(3), || record(&mut trace, 6));
        assert!(matches!(outcome, Err(Error::OutOfBounds(_))), "{outcome:?}");
        assert_eq!(trace.to_vec()?, [0; 5]);

        let fail = || count_down(&mut Grid::from_vec(device, [3], vec![9, 2, 9])?, 8);
        let [watched, plain] = [Progress::watch(Duration::ZERO, until(3), fail), fail()].map(Result::unwrap_err);
        assert_eq!(watched.to_string(), plain.to_string());
        Ok(())
    });
}

#[test]
fn a_callback_may_run_programs_and_may_panic() {
    on_every_device(|device| {
        let ([mut u, mut old], mut trace) = (state(device)?, Grid::zeros(device, [9])?);
        let callback = |at: Progress| {
            record(&mut trace, 2 * at.steps_done() as usize).unwrap();
            if at.steps_done() < 2 { Continue(()) } else { std::panic::resume_unwind(Box::new(())) }
        };
        let watched = || Progress::watch(Duration::ZERO, callback, || wave(&mut u, &mut old, 0, 9));
        assert!(catch_unwind(AssertUnwindSafe(watched)).is_err());
        assert_eq!(trace.to_vec()?.iter().sum::<i64>(), 4);
        wave(&mut u, &mut old, 2, 9)?;
        assert_eq!([u.to_vec()?, old.to_vec()?], after(0, 9)?);
        Ok(())
    });
}
