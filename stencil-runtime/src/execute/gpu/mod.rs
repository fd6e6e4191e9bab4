//! Runs segments as kernels, on any back end.

mod batch;
mod compiled;
mod copier;
mod jobs;
mod packs;
pub(crate) mod probe;
mod refusal;
mod resources;
mod scatter;
mod sweep;
#[cfg(all(test, feature = "testing"))]
mod tests;
mod tune;
mod workspace;

use super::boxes::BoxCopy;
use super::engine::Engine;
use super::executable::Executable;
use super::grids::Grids;
use super::memory::{Allocation, Buffer};
use super::policy::Policy;
use crate::backend::Backend;
use crate::error::{Error, Failure, Result};
use crate::report::Execution;
use crate::transfer::{Rows, Staging};
use compiled::Task;
use jobs::{Chooser, Jobs};
use probe::Gauge;
use resources::Resources;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use stencil_compiler::gpu::schedule::Joining;
use stencil_ir::{Artifact, Call, Layout};
use tune::Bench;

/// The id of a graph, and how the short rows of its grids are joined.
type JoinedKey = (u64, Joining);

pub(crate) struct Gpu<B: Backend> {
    // Before the back end, so that kernels and buffers are freed while it still exists.
    jobs: Jobs<B>,
    resources: Resources<B>,
    /// The graphs that compute the same as another on grids whose short rows are joined.
    joined: Mutex<HashMap<JoinedKey, Option<Arc<Executable>>>>,
    policy: Mutex<Policy>,
    gauge: Gauge<B>,
}

impl<B: Backend> Gpu<B> {
    pub fn new(backend: B) -> Gpu<B> {
        Gpu::with_gauge(backend, Gauge::default())
    }

    pub fn with_gauge(backend: B, gauge: Gauge<B>) -> Gpu<B> {
        let (jobs, sweeps, points, pool, copier, joined, policy) = Default::default();
        Gpu { jobs, resources: Resources { sweeps, points, pool, copier, backend }, joined, policy, gauge }
    }

    /// The graph and the call to run instead, if the grids have short rows that can be joined.
    fn with_long_rows(&self, segment: &Executable, call: &Call) -> Option<(Arc<Executable>, Call)> {
        let Artifact { written, frozen, .. } = &segment.artifact;
        let joining = Joining::of(frozen, call)?;
        let executable = |graph| Executable::new(stencil_compiler::derive(written.clone(), graph), segment.code);
        let derive = || joining.graph(frozen).map(executable).map(Arc::new);
        let joined = self.joined.lock().unwrap().entry((segment.id, joining.clone())).or_insert_with(derive).clone()?;
        Some((joined, joining.call(frozen, call)))
    }

    fn attempt(&self, segment: &Executable, call: &Call, grids: &mut Grids<'_>, policy: &Policy) -> Result<Execution> {
        let (start, backend) = (Instant::now(), &self.resources.backend);
        let task = Task { backend, machine: &self.gauge.known(backend), segment, call };
        let job = self.jobs.find(&task);
        let mut job = job.lock().unwrap();
        job.steps += call.step_count() as f64;
        // A job that is too short for any plan but the baseline does not wait for the microbenchmarks.
        let is_planned = matches!(policy, Policy::Tuned(_)) || policy.surveys() || self.jobs.could_repay(&job, backend);
        let has_measured = is_planned && self.gauge.refresh(backend);
        let task = Task { machine: &self.gauge.known(backend), ..task };
        job.follow_rates(&task);

        let bench = Bench { task: &task, resources: &self.resources, grids };
        let mut chooser = Chooser::new(&self.jobs, &mut job, policy, bench);
        let batches = chooser.batches().map_err(|failure| grids.error(failure))?;
        let (trials, compile_time) =
            (chooser.trials, if chooser.has_worked || has_measured { start.elapsed() } else { Duration::ZERO });
        let obstacle = job.obstacle.clone().filter(|_| call.step_count() > 1 && !batches[0].compiled.plan.is_split);
        drop(job);

        let plan = Vec::from_iter(batches.iter().map(|batch| batch.compiled.plan.to_string())).join(", then ");
        let kernels = batches.iter().flat_map(|batch| batch.compiled.descriptions.clone()).collect();
        let predicted: Option<f64> =
            batches.iter().map(|batch| Some(batch.time_tiles as f64 * batch.compiled.prediction?.seconds)).sum();
        let predicted_time = predicted.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let mut execution = Execution { plan, kernels, bytes: 0, obstacle, compile_time, predicted_time, trials };

        // All the memory is taken before anything is launched.
        let (mut temporaries, mut counter): (Vec<Layout>, _) = (Vec::new(), call.steps.start);
        let ready = batches.iter().map(|batch| batch.ready(&self.resources, call, &mut counter, &mut temporaries));
        let mut ready = ready.collect::<Result<Vec<_>, _>>().map_err(|failure| grids.error(failure))?;
        let mut buffers = grids.time_loop(&temporaries)?;
        sweep::describe(&mut ready[0].sweeps, &mut execution);

        let mut counter = call.steps.start;
        let queued: Result<u64, Failure> = ready.iter_mut().map(|batch| batch.queue(&mut buffers, &mut counter)).sum();
        // The work may be half done, so this is no error after which a smaller plan can be tried.
        drop(buffers);
        execution.bytes = queued.map_err(|failure| grids.error(failure.late()))?;
        Ok(execution)
    }
}

impl<B: Backend> Engine for Gpu<B> {
    fn name(&self) -> &str {
        self.resources.backend.name()
    }

    fn queues(&self) -> bool {
        true
    }

    #[cfg(feature = "testing")]
    fn waits(&self) -> u64 {
        self.resources.backend.waits().count()
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation, Failure> {
        Ok(Box::new(self.resources.backend.allocate(bytes)?))
    }

    fn upload(&self, from: &[u8], to: &mut Buffer, rows: Rows) -> Result<(), Failure> {
        self.resources.backend.upload(from, to.get(), rows)
    }

    fn download(&self, from: &Buffer, rows: Rows, to: &mut [u8]) -> Result<(), Failure> {
        self.resources.backend.download(from.get(), rows, to)
    }

    fn copy(&self, from: &Buffer, to: &mut Buffer) -> Result<(), Failure> {
        self.resources.backend.copy((from.get(), 0), (to.get(), 0), from.size())
    }

    fn copy_box(&self, from: &Buffer, to: &mut Buffer, copy: &BoxCopy) -> Result<(), Failure> {
        self.resources.copier.queue(&self.resources.backend, [from.get(), to.get()], None, copy)
    }

    fn finish(&self) -> Result<(), Failure> {
        self.resources.backend.finish()
    }

    fn staging(&self, bytes: usize) -> Result<Option<Box<dyn Staging>>, Failure> {
        self.resources.backend.staging(bytes)
    }

    fn set_tuning(&self, budget: Option<Duration>) {
        *self.policy.lock().unwrap() = budget.map_or(Policy::Model, Policy::Tuned);
    }

    #[cfg(feature = "testing")]
    fn planning(&self) -> Option<(&stencil_compiler::gpu::kernel::Limits, &Mutex<Policy>)> {
        Some((self.resources.backend.limits(), &self.policy))
    }

    #[cfg(feature = "testing")]
    fn steering(&self) -> Option<&Mutex<stencil_ir::sweep::Steering>> {
        Some(&self.resources.sweeps.steering)
    }

    fn keep_points(&self, serial: i64, coordinates: Vec<f64>, rank: usize) {
        self.resources.points.insert(serial, coordinates, rank);
    }

    fn forget_points(&self, serial: i64) {
        self.resources.points.remove(serial);
    }

    fn run(&self, segment: &Executable, call: &Call, grids: &mut Grids<'_>) -> Result<Execution> {
        if let Some((joined, call)) = self.with_long_rows(segment, call) {
            let execution = self.run(&joined, &call, grids)?;
            return Ok(Execution { plan: format!("{}, short rows joined", execution.plan), ..execution });
        }
        let policy = self.policy.lock().unwrap().clone();
        match self.attempt(segment, call, grids, &policy) {
            // Fused stages need a temporary for each grid that they write, and split ones for each value handed on.
            Err(Error::OutOfMemory(_)) if policy.may_yield() => self.attempt(segment, call, grids, &Policy::Lean),
            outcome => outcome,
        }
    }
}
