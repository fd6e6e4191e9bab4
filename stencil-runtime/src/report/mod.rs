//! How segments were run.

mod host_loop;
mod progress;

pub use host_loop::HostLoop;
pub use progress::Progress;
pub(crate) use progress::Taken;

use std::cell::RefCell;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use stencil_ir::Obstacle;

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

/// Adds the time that a call waited at its end to the segment that it queued last on the `device`, in the open reports
/// and in the device's `latest`.
pub(crate) fn add_wait(origin: &Arc<Origin>, device: &str, time: Duration, latest: Option<&mut SegmentReport>) {
    let add = |known: &mut SegmentReport| {
        if Arc::ptr_eq(&known.origin, origin) && *known.device == *device {
            known.time += time;
        }
    };
    latest.into_iter().for_each(add);
    OPEN.with_borrow_mut(|open| open.iter_mut().flat_map(|report| &mut report.segments).for_each(add));
}

/// What an engine tells of one run of a segment. Runs that repeat share the words.
#[derive(Clone, Debug, Default)]
pub(crate) struct Execution {
    pub plan: Arc<str>,
    /// A line for each kernel.
    pub kernels: Arc<[String]>,
    /// What the kernels of all steps read from the device's memory and write to it.
    pub bytes: u64,
    pub compile_time: Duration,
    /// What kept the engine from fusing the steps. [`Origin::host_loop`] stands in for `None`.
    pub obstacle: Option<Arc<Obstacle>>,
    pub predicted_time: Option<Duration>,
    pub trials: Vec<Trial>,
}

/// Where a graph stands in the user's source. Its runs share one.
#[derive(Debug)]
pub(crate) struct Origin {
    pub program: String,
    pub line: Option<u32>,
    /// Why the loop around it, if there is one, is run by the host.
    pub host_loop: Option<Obstacle>,
    called_stepwise: OnceLock<Option<Arc<Obstacle>>>,
}

impl Origin {
    pub fn new(program: String, line: Option<u32>, host_loop: Option<Obstacle>) -> Origin {
        Origin { program, line, host_loop, called_stepwise: OnceLock::new() }
    }

    /// The obstacle of a loop outside every `stencil!` block, whose own line is not known.
    fn called_stepwise(&self) -> Option<Arc<Obstacle>> {
        let reason = "the host calls this once for each step, and steps are not fused across calls";
        let obstacle = || self.line.map(|line| Arc::new(Obstacle { line, reason: reason.to_owned() }));
        self.called_stepwise.get_or_init(obstacle).clone()
    }
}

/// A plan that the tuner timed.
#[derive(Clone, Debug)]
pub struct Trial {
    pub(crate) plan: String,
    pub(crate) predicted: Option<f64>,
    pub(crate) measured: f64,
}

impl Trial {
    /// The plan, in words for people.
    pub fn plan(&self) -> String {
        self.plan.clone()
    }

    /// The seconds of one time step by the model, which does not cover sweeps.
    pub fn predicted(&self) -> Option<f64> {
        self.predicted
    }

    /// The seconds of one time step, on copies of the grids.
    pub fn measured(&self) -> f64 {
        self.measured
    }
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
}

impl Report {
    /// Runs `work`, and reports on the segments that it completes on this thread.
    ///
    /// The runs of one segment on one kind of device are added up, so a long call takes no more room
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
        (result, report)
    }

    /// The segments, in the order of their first runs.
    pub fn segments(&self) -> &[SegmentReport] {
        &self.segments
    }

    fn add(&mut self, run: &SegmentReport) {
        let is_same =
            |known: &&mut SegmentReport| Arc::ptr_eq(&known.origin, &run.origin) && known.device == run.device;
        let Some(known) = self.segments.iter_mut().find(is_same) else { return self.segments.push(run.clone()) };
        known.runs += run.runs;
        known.steps = known.steps.saturating_add(run.steps);
        known.time += run.time;
        let (sum, latest) = (&mut known.execution, &run.execution);
        sum.bytes = sum.bytes.saturating_add(latest.bytes);
        sum.compile_time += latest.compile_time;
        sum.predicted_time = sum.predicted_time.zip(latest.predicted_time).map(|(a, b)| a.saturating_add(b));
        sum.trials.extend_from_slice(&latest.trials);
        (sum.plan, sum.kernels) = (latest.plan.clone(), latest.kernels.clone());
        let is_called_stepwise = run.obstacle().is_none() && known.steps == known.runs;
        sum.obstacle = if is_called_stepwise { run.origin.called_stepwise() } else { latest.obstacle.clone() };
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, rest)) = self.segments.split_first() else { return f.write_str("no segment was run") };
        first.fmt(f)?;
        rest.iter().try_for_each(|segment| write!(f, "\n{segment}"))
    }
}

/// One or more runs of a segment. The figures are their sums; the plan, the kernels and the obstacle
/// are those of the latest.
#[derive(Clone)]
pub struct SegmentReport {
    origin: Arc<Origin>,
    device: Arc<str>,
    runs: u64,
    steps: u64,
    time: Duration,
    execution: Execution,
}

impl SegmentReport {
    pub(crate) fn new(
        origin: Arc<Origin>,
        device: Arc<str>,
        steps: u64,
        elapsed: Duration,
        mut execution: Execution,
    ) -> Self {
        execution.obstacle = execution.obstacle.or_else(|| origin.host_loop.is_none().then(HostLoop::obstacle)?);
        let time = elapsed.saturating_sub(execution.compile_time);
        SegmentReport { origin, device, runs: 1, steps, time, execution }
    }

    /// Hands one run to the log and to this thread's open reports.
    pub(crate) fn publish(&self) {
        tracing::debug!(
            program = self.program(),
            line = self.line(),
            device = self.device(),
            steps = self.steps,
            plan = self.plan(),
            kernels = ?self.kernels(),
            time = ?self.time,
            compile_time = ?self.compile_time(),
            bytes = self.bytes(),
            bandwidth = self.bandwidth(),
            unfused_line = self.obstacle().map(|obstacle| obstacle.line),
            unfused_reason = self.obstacle().map(|obstacle| obstacle.reason.as_str()),
            "ran a segment"
        );
        OPEN.with_borrow_mut(|open| open.iter_mut().for_each(|report| report.add(self)));
    }

    /// The name of the program that the segment is in.
    pub fn program(&self) -> &str {
        &self.origin.program
    }

    /// The line of its first assignment or reduction; `None` if it only swaps.
    pub fn line(&self) -> Option<u32> {
        self.origin.line
    }

    /// The [`Device::name`](crate::Device::name) of where it ran.
    pub fn device(&self) -> &str {
        &self.device
    }

    /// How often the host started it.
    pub fn runs(&self) -> u64 {
        self.runs
    }

    /// The time steps of all runs. A segment that is no loop has one in each.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The plan, in words for people.
    pub fn plan(&self) -> &str {
        &self.execution.plan
    }

    /// What each kernel does, in words for people.
    pub fn kernels(&self) -> &[String] {
        &self.execution.kernels
    }

    /// The time that the host spent on it, without [`SegmentReport::compile_time`]. A GPU's work is queued, and a wait
    /// for it counts towards the segment that needs a result, or else the last of the outermost call.
    pub fn time(&self) -> Duration {
        self.time
    }

    /// What the performance model expected of [`SegmentReport::time`], on a device that runs kernels.
    /// It does not cover sweeps.
    pub fn predicted_time(&self) -> Option<Duration> {
        self.execution.predicted_time
    }

    /// The plans that the tuner timed, in order. The first is the model's own choice.
    pub fn trials(&self) -> &[Trial] {
        &self.execution.trials
    }

    /// The time that went into choosing, compiling, loading or tuning kernels.
    pub fn compile_time(&self) -> Duration {
        self.execution.compile_time
    }

    /// The bytes that the kernels read and write, counting each cell once for each kernel.
    pub fn bytes(&self) -> u64 {
        self.execution.bytes
    }

    /// [`SegmentReport::bytes`] for each second of [`SegmentReport::time`].
    pub fn bandwidth(&self) -> f64 {
        self.bytes() as f64 / self.time.max(Duration::from_nanos(1)).as_secs_f64()
    }

    /// The line that kept its time steps from being fused, if one did.
    pub fn obstacle(&self) -> Option<&Obstacle> {
        self.execution.obstacle.as_deref().or(self.origin.host_loop.as_ref())
    }
}

impl fmt::Display for SegmentReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = |count: u64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        write!(f, "`{}`", self.program())?;
        if let Some(line) = self.line() {
            write!(f, ", line {line},")?;
        }
        write!(f, " on {}: {} in {}", self.device, counted(self.steps, "step"), counted(self.runs, "run"))?;
        write!(f, ", {:.2?}, {:.1} GB/s", self.time, self.bandwidth() / 1e9)?;
        if let Some(predicted) = self.predicted_time() {
            write!(f, " (predicted {predicted:.2?})")?;
        }
        if !self.compile_time().is_zero() {
            write!(f, ", and {:.2?} to compile", self.compile_time())?;
        }
        write!(f, "\n  plan: {}", self.plan())?;
        self.kernels().iter().try_for_each(|kernel| write!(f, "\n  kernel: {kernel}"))?;
        match self.obstacle() {
            Some(Obstacle { line, reason }) => write!(f, "\n  steps not fused: line {line}: {reason}"),
            None => Ok(()),
        }
    }
}

/// The same as `Display`.
impl fmt::Debug for SegmentReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
