//! How one segment was run.

use super::{HostLoop, KernelReport, counted};
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use stencil_ir::{Layout, Obstacle};

/// What an engine tells of one run of a segment. Runs that repeat share the words.
#[derive(Clone, Debug, Default)]
pub(crate) struct Execution {
    pub plan: Arc<str>,
    /// A line for each kernel.
    pub kernels: Arc<[String]>,
    pub table: Vec<KernelReport>,
    /// What the kernels of all steps read from the device's memory and write to it.
    pub bytes: u64,
    pub compile_time: Duration,
    /// What kept the engine from fusing the steps. [`Origin::host_loop`] stands in for `None`.
    pub obstacle: Option<Arc<Obstacle>>,
    pub predicted_time: Option<Duration>,
    pub trials: Vec<Trial>,
}

impl Execution {
    /// Adds the figures of a `later` run to its own.
    pub fn add(&mut self, later: &Execution) {
        self.bytes = self.bytes.saturating_add(later.bytes);
        self.compile_time += later.compile_time;
        self.predicted_time = self.predicted_time.zip(later.predicted_time).map(|(a, b)| a.saturating_add(b));
        self.trials.extend_from_slice(&later.trials);
        later.table.iter().for_each(|row| row.add_to(&mut self.table));
    }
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

/// One or more runs of a segment on grids of the same shapes. The figures are their sums; the plan, the kernels and the obstacle
/// are those of the latest.
#[derive(Clone)]
pub struct SegmentReport {
    origin: Arc<Origin>,
    device: Arc<str>,
    layouts: Vec<Layout>,
    runs: u64,
    steps: u64,
    time: Duration,
    execution: Execution,
}

impl SegmentReport {
    pub(crate) fn new(
        origin: Arc<Origin>,
        device: Arc<str>,
        (layouts, steps): (Vec<Layout>, u64),
        elapsed: Duration,
        mut execution: Execution,
    ) -> Self {
        let is_called_for_a_step = steps <= 1 && origin.host_loop.is_none();
        execution.obstacle = execution.obstacle.or_else(|| is_called_for_a_step.then(HostLoop::obstacle)?);
        let time = elapsed.saturating_sub(execution.compile_time);
        SegmentReport { origin, device, layouts, runs: 1, steps, time, execution }
    }

    /// Whether they are runs of one segment, on one kind of device and the same shapes.
    pub(super) fn is_like(&self, other: &SegmentReport) -> bool {
        self.is_of(&other.origin, &other.device) && self.layouts == other.layouts
    }

    pub(super) fn is_of(&self, origin: &Arc<Origin>, device: &str) -> bool {
        Arc::ptr_eq(&self.origin, origin) && *self.device == *device
    }

    pub(super) fn add(&mut self, run: &SegmentReport) {
        self.runs += run.runs;
        self.steps = self.steps.saturating_add(run.steps);
        self.time += run.time;
        let (sum, latest) = (&mut self.execution, &run.execution);
        sum.add(latest);
        (sum.plan, sum.kernels) = (latest.plan.clone(), latest.kernels.clone());
        let is_called_stepwise = run.obstacle().is_none() && self.steps == self.runs;
        sum.obstacle = if is_called_stepwise { run.origin.called_stepwise() } else { latest.obstacle.clone() };
    }

    pub(super) fn add_time(&mut self, time: Duration) {
        self.time += time;
    }

    pub(super) fn log(&self) {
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

    /// The shape of its largest grid; on ranks, of this rank's share.
    pub fn shape(&self) -> &[usize] {
        self.layouts.iter().max_by_key(|layout| layout.cell_count()).map_or(&[], Layout::shape)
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

    /// The figures of each kernel that any of its runs has launched.
    pub fn table(&self) -> &[KernelReport] {
        &self.execution.table
    }

    /// The time that the host spent on it, without [`SegmentReport::compile_time`]. A GPU's work is queued, and a wait
    /// for it counts towards the segment that needs a result, or else the last of the outermost call.
    pub fn time(&self) -> Duration {
        self.time
    }

    /// The time that the performance model expected its kernels to take, on a GPU.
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

    /// [`SegmentReport::bytes`] for each second of its kernels; or of [`SegmentReport::time`], if theirs is not known.
    pub fn bandwidth(&self) -> f64 {
        let of_kernels: Option<Duration> = self.table().iter().map(KernelReport::time).sum();
        super::bandwidth(self.bytes(), of_kernels.filter(|time| !time.is_zero()).unwrap_or(self.time))
    }

    /// The line that kept its time steps from being fused, if one did.
    pub fn obstacle(&self) -> Option<&Obstacle> {
        // A loop around its own time loop is no obstacle to that.
        self.execution.obstacle.as_deref().or(self.origin.host_loop.as_ref().filter(|_| self.steps <= self.runs))
    }
}

impl fmt::Display for SegmentReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = Vec::from_iter(self.shape().iter().map(usize::to_string)).join("x");
        write!(f, "`{}`", self.program())?;
        if let Some(line) = self.line() {
            write!(f, ", line {line},")?;
        }
        write!(f, " {shape} on {}: {} in {}", self.device, counted(self.steps, "step"), counted(self.runs, "run"))?;
        write!(f, ", {:.2?} on the host, {:.1} GB/s", self.time, self.bandwidth() / 1e9)?;
        if let Some(predicted) = self.predicted_time() {
            write!(f, " (predicted {predicted:.2?})")?;
        }
        if !self.compile_time().is_zero() {
            write!(f, ", and {:.2?} to compile", self.compile_time())?;
        }
        write!(f, "\n  plan: {}", self.plan())?;
        if !self.table().is_empty() {
            write!(f, "\n  {}", KernelReport::HEADING)?;
        }
        self.table().iter().try_for_each(|row| write!(f, "\n  {row}"))?;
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
