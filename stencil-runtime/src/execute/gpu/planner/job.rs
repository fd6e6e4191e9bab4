//! The calls that share their plans, and how far the choice of those has got.

use super::runoff::{self, Heat};
use crate::backend::{Backend, Effort};
use crate::error::Failure;
use crate::execute::executable::Executable;
use crate::execute::gpu::batch::LaunchBatch;
use crate::execute::gpu::compiled::{CompiledPlan, Kernels, Task};
use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use stencil_compiler::gpu::cost::Rates;
use stencil_compiler::gpu::schedule::{Plan, obstacle};
use stencil_ir::{Call, Layout, Obstacle, Uniforms, Version};

/// A program that makes grids of ever new shapes must not keep kernels without end.
const MAX_JOBS: usize = 1024;
/// Past this many steps, their exact number no longer changes which plan is best.
pub(super) const MANY_STEPS: u64 = 512;

/// The calls of one graph, on equal grids, over regions of like size.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct JobKey {
    pub segment: u64,
    layouts: Vec<Layout>,
    magnitude: u32,
    pub patched: Vec<Version>,
}

pub(in crate::execute::gpu) struct Job<B: Backend> {
    pub(super) key: JobKey,
    /// Tells it from all others, in any process.
    pub(super) identity: String,
    /// The seconds of a step under the baseline plan, and those of that plan's compile.
    pub(super) step_seconds: f64,
    pub(super) baseline_compile_seconds: f64,
    /// What kept the steps of its first call from being fused.
    pub obstacle: Option<Obstacle>,
    /// By the number of steps in a call; zero stands for the plans that take the fewest buffers.
    pub(super) choices: Mutex<HashMap<u64, Choice<B>>>,
    compiled: Mutex<HashMap<Build, Arc<CompiledPlan<B>>>>,
}

/// The [`Effort::Quick`] one is the baseline that all jobs of a graph share.
pub(super) type Build = (Plan, Effort);

/// Plans by falling depth. Each runs the steps that those before it leave over.
pub(super) type Ladder<B> = Vec<Arc<CompiledPlan<B>>>;

pub(super) struct Choice<B: Backend> {
    pub standing: Standing,
    /// The best so far. Where it does not reach, the baseline runs.
    pub ladder: Ladder<B>,
    pub meter: Arc<Meter>,
    /// The [`Meter::steps`] when the host last let the device catch up.
    pub awaited: u64,
    /// Until its runoff begins.
    pub awaits_runoff: bool,
    /// While it is [`Standing::Racing`].
    pub heat: Option<Heat<B>>,
}

#[derive(Clone, Copy, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "most choices end as the large one")]
pub(super) enum Standing {
    /// It has had too little work to be planned.
    Short,
    /// The cache has its plans, so it is planned at once.
    Remembered,
    Planning,
    /// By the model, at these rounded rates.
    Settled(Rates),
    /// Its calls are timing a heat of its runoff.
    Racing,
    /// By that runoff, which other rates do not outdate.
    Proven,
    /// By the tuner, which they do not either.
    Tuned,
}

/// What calls can learn of a choice without a lock.
#[derive(Default)]
pub(super) struct Meter {
    /// Those of all calls so far.
    pub steps: AtomicU64,
    pub changes: AtomicU64,
}

/// Lets a call be repeated under the same plans, without asking for them.
pub(in crate::execute::gpu) struct Stamp {
    pub(super) meter: Arc<Meter>,
    /// Counts the changes of the device's policy.
    pub(super) epoch: Arc<AtomicU64>,
    /// The [`Meter::changes`] and the epoch that it is good for.
    pub(super) seen: [u64; 2],
    pub(super) call_steps: u64,
    /// The [`Meter::steps`] at which the job is to be looked at again.
    pub(super) due: u64,
}

impl Stamp {
    /// Counts one more call, unless its plans must be asked for.
    pub fn repeat(&self) -> bool {
        let steps = self.meter.steps.load(Relaxed).saturating_add(self.call_steps);
        let holds = steps < self.due && self.seen == [self.meter.changes.load(Relaxed), self.epoch.load(Relaxed)];
        if holds {
            // A count that another thread loses by this only delays a plan.
            self.meter.steps.store(steps, Relaxed);
        }
        holds
    }
}

pub(super) struct Jobs<B: Backend>(Mutex<HashMap<JobKey, Arc<Job<B>>>>);

impl<B: Backend> Default for Jobs<B> {
    fn default() -> Self {
        Jobs(Mutex::default())
    }
}

impl<B: Backend> Jobs<B> {
    pub fn find(&self, segment: &Executable, task: &Task<'_, B>) -> Arc<Job<B>> {
        let (graph, key) = (&segment.artifact.frozen, JobKey::new(segment, task.call));
        let mut jobs = self.0.lock().unwrap();
        if jobs.len() >= MAX_JOBS && !jobs.contains_key(&key) {
            jobs.clear();
        }
        let job = jobs.entry(key).or_insert_with_key(|key @ JobKey { layouts, magnitude, patched, .. }| {
            let [step_seconds, baseline_compile_seconds] = task.machine.rounded().baseline_seconds(graph, task.call);
            let (device, limits) = (task.backend.identity(), task.backend.limits());
            Arc::new(Job {
                key: key.clone(),
                identity: format!("{device} {limits:?} {} {layouts:?} {magnitude} {patched:?}", segment.digest()),
                step_seconds,
                baseline_compile_seconds,
                obstacle: obstacle(graph, task.call),
                choices: Mutex::default(),
                compiled: Mutex::default(),
            })
        });
        job.clone()
    }
}

impl JobKey {
    fn new(segment: &Executable, call: &Call) -> JobKey {
        let graph = &segment.artifact.frozen;
        let uniforms = Uniforms::new(graph, call);
        let cells =
            graph.stages.iter().fold(0, |cells: usize, stage| cells.saturating_add(uniforms.region(stage).count()));
        let stages = graph.stages.iter().zip(&segment.footprints);
        let patched = stages.flat_map(|(stage, footprint)| footprint.patched(graph, stage, call, &uniforms)).collect();
        JobKey { segment: segment.id, layouts: call.layouts.clone(), magnitude: cells.leading_zeros(), patched }
    }
}

impl<B: Backend> Job<B> {
    /// `plan`, predicted at the rates of `task`. Its kernels come from `build` the first time.
    pub(super) fn compiled(
        &self,
        task: &Task<'_, B>,
        plan: &Build,
        build: impl FnOnce() -> Result<Arc<Kernels<B>>, Failure>,
    ) -> Result<Arc<CompiledPlan<B>>, Failure> {
        let known = self.compiled.lock().unwrap().get(plan).cloned();
        let kernels = match known {
            Some(known) if known.rates == task.machine.rates => return Ok(known),
            Some(known) => known.kernels.clone(),
            None => build()?,
        };
        let compiled = Arc::new(CompiledPlan::new(task, kernels));
        self.compiled.lock().unwrap().insert(plan.clone(), compiled.clone());
        Ok(compiled)
    }

    /// Frees the kernels of other plans, once no call has them. The baseline stays.
    pub(super) fn forget_all_but(&self, ladder: &Ladder<B>) {
        let is_kept = |(plan, effort): &Build| *effort == Effort::Quick || ladder.iter().any(|kept| kept.plan == *plan);
        self.compiled.lock().unwrap().retain(|build, _| is_kept(build));
    }

    /// The next turns of a heat in calls of so many `steps`, if any fit in those that are `left`.
    pub(super) fn entrant(&self, steps: u64, left: u64) -> Option<LaunchBatch<B>> {
        self.choices.lock().unwrap().get_mut(&steps)?.heat.as_mut()?.next(left)
    }

    pub(super) fn has_compiled(&self, plan: &Build) -> bool {
        self.compiled.lock().unwrap().contains_key(plan)
    }

    /// Has `change` alter the choice for calls of so many `steps`, and tells those who repeat calls.
    pub(super) fn change(&self, steps: u64, change: impl FnOnce(&mut Choice<B>)) {
        let mut choices = self.choices.lock().unwrap();
        let choice = choices.entry(steps).or_insert_with(|| Choice::new(Standing::Short));
        change(choice);
        choice.meter.changes.fetch_add(1, Relaxed);
    }
}

impl<B: Backend> Choice<B> {
    pub fn new(standing: Standing) -> Choice<B> {
        Choice { standing, ladder: Vec::new(), meter: Arc::default(), awaited: 0, awaits_runoff: true, heat: None }
    }

    /// The [`Meter::steps`] from which it is to have a runoff.
    pub fn runoff_steps(&self) -> u64 {
        self.ladder.first().filter(|_| self.awaits_runoff).map_or(u64::MAX, |plan| runoff::due_steps(plan))
    }

    /// Puts `ladder` first. The earlier plans of less depth stay, since a call that changes plans leaves other steps over.
    pub fn improve(&mut self, mut ladder: Ladder<B>) {
        let least = ladder.last().map_or(0, |plan| plan.depth());
        ladder.extend(self.ladder.drain(..).filter(|plan| plan.depth() < least));
        self.ladder = ladder;
    }
}

/// The batches in which `ladder` runs so many `steps`, and the steps that it leaves over.
pub(super) fn batches<B: Backend>(ladder: &[Arc<CompiledPlan<B>>], mut steps: u64) -> (Vec<LaunchBatch<B>>, u64) {
    let mut batches = Vec::new();
    for compiled in ladder {
        let time_tiles = steps / compiled.depth();
        steps %= compiled.depth();
        batches.extend((time_tiles > 0).then(|| LaunchBatch { compiled: compiled.clone(), time_tiles }));
    }
    (batches, steps)
}
