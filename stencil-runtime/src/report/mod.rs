//! How segments were run.

mod host_loop;
mod kernel;
mod progress;
mod segment;
mod wait;

pub use host_loop::HostLoop;
pub use kernel::KernelReport;
#[cfg(feature = "gpu")]
pub(crate) use kernel::Samples;
pub(crate) use kernel::Timing;
pub use progress::Progress;
pub(crate) use progress::Taken;
pub(crate) use segment::{Execution, Origin};
pub use segment::{SegmentReport, Trial};
pub use wait::Wait;
pub(crate) use wait::{Blame, Cause};

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

thread_local! {
    /// One for each [`Report::of`] that this thread is inside.
    static OPEN: RefCell<Vec<Report>> = const { RefCell::new(Vec::new()) };
}

/// Does `work` that waits for rayon. Meanwhile this thread may take up another of the user's jobs, whose runs do not
/// belong in the reports that are open here.
pub(crate) fn apart<R>(work: impl FnOnce() -> R) -> R {
    /// Opens them again even if `work` panics.
    struct SetAside(Vec<Report>);

    impl Drop for SetAside {
        fn drop(&mut self) {
            OPEN.set(std::mem::take(&mut self.0));
        }
    }

    let _aside = SetAside(OPEN.take());
    work()
}

fn for_each_open(work: impl FnMut(&mut Report)) {
    // A grid may be dropped, and a device waited for, while its thread ends.
    let _ = OPEN.try_with(|open| open.borrow_mut().iter_mut().for_each(work));
}

/// Hands one run to the log and to this thread's open reports.
pub(crate) fn publish(run: &SegmentReport) {
    run.log();
    for_each_open(|report| report.add(run));
}

/// Adds the time that a call waited at its end to the segment that it queued last on the `device`, in the open reports
/// and in the device's `latest`.
pub(crate) fn add_wait(origin: &Arc<Origin>, device: &str, time: Duration, latest: Option<&mut SegmentReport>) {
    let add = |known: Option<&mut SegmentReport>| {
        known.into_iter().filter(|known| known.is_of(origin, device)).for_each(|known| known.add_time(time));
    };
    add(latest);
    for_each_open(|report| {
        let own = report.segments.iter_mut().zip(&report.turns).filter(|(known, _)| known.is_of(origin, device));
        add(own.max_by_key(|&(_, turn)| turn).map(|(known, _)| known));
    });
}

/// Does `work`, which is one wait for a device.
#[cfg(feature = "gpu")]
pub(crate) fn waiting<R>(work: impl FnOnce() -> R) -> R {
    let (start, result) = (std::time::Instant::now(), work());
    for_each_open(|Report { unnamed: (count, time), .. }| (*count, *time) = (*count + 1, *time + start.elapsed()));
    result
}

/// Does `work`, and names the cause of its waits.
pub(crate) fn blaming<R>(blame: Blame<'_>, work: impl FnOnce() -> R) -> R {
    for_each_open(|report| report.name(COPIES));
    let result = work();
    for_each_open(|report| report.name(blame));
    result
}

/// The cause of the waits that nothing is blamed for.
const COPIES: Blame<'_> = (None, None, Cause::Copy);

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn bandwidth(bytes: u64, time: Duration) -> f64 {
    bytes as f64 / time.max(Duration::from_nanos(1)).as_secs_f64()
}

/// How the segments of a call were run. `Display` gives a few lines for each.
///
/// ```
/// use stencil_runtime::{Device, Grid, Report, Result, stencil};
///
/// stencil! {
///     fn double(u: &mut Grid<f32, 1>) -> Result<()> {
///         forall i in u { u *= 2.0; }
///         Ok(())
///     }
/// }
///
/// let mut u = Grid::zeros(&Device::open("cpu")?, [1000])?;
/// let (outcome, report) = Report::of(|| double(&mut u));
/// outcome?;
/// println!("{report}");
/// assert_eq!(report.segments()[0].bytes(), 8000);
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Report {
    segments: Vec<SegmentReport>,
    /// For each, how many runs there had been at its latest.
    turns: Vec<u64>,
    runs: u64,
    waits: Vec<Wait>,
    /// The count and the time of the waits whose cause is not known yet.
    unnamed: (u64, Duration),
}

impl Report {
    /// Runs `work`, and reports on the segments that it completes on this thread.
    ///
    /// The runs of one segment on one kind of device and the same shapes are added up, so a long call takes no more room
    /// than a short one. Calls may nest, and may be made in rayon's jobs. Only if `work` itself waits for rayon can
    /// this thread take up another job meanwhile, whose segments then count too.
    pub fn of<R>(work: impl FnOnce() -> R) -> (R, Report) {
        /// Closes the report even if `work` panics.
        struct Closer<'a>(&'a mut Report);

        impl Drop for Closer<'_> {
            fn drop(&mut self) {
                *self.0 = OPEN.with_borrow_mut(Vec::pop).unwrap_or_default();
            }
        }

        let mut report = Report::default();
        OPEN.with_borrow_mut(|open| open.push(Report::default()));
        let closer = Closer(&mut report);
        let result = work();
        drop(closer);
        report.name(COPIES);
        (result, report)
    }

    /// The segments, in the order of their first runs.
    pub fn segments(&self) -> &[SegmentReport] {
        &self.segments
    }

    /// What made the host wait for a device that runs kernels, in the order of the first waits.
    pub fn waits(&self) -> &[Wait] {
        &self.waits
    }

    fn add(&mut self, run: &SegmentReport) {
        self.runs += 1;
        match self.segments.iter().rposition(|known| known.is_like(run)) {
            Some(position) => {
                self.segments[position].add(run);
                self.turns[position] = self.runs;
            }
            None => {
                self.segments.push(run.clone());
                self.turns.push(self.runs);
            }
        }
    }

    fn name(&mut self, blame: Blame<'_>) {
        if self.unnamed.0 > 0 {
            Wait::note(&mut self.waits, blame, std::mem::take(&mut self.unnamed));
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, rest)) = self.segments.split_first() else { return f.write_str("no segment was run") };
        first.fmt(f)?;
        rest.iter().try_for_each(|segment| write!(f, "\n{segment}"))?;
        self.waits.iter().try_for_each(|wait| write!(f, "\n{wait}"))
    }
}
