//! Runs segments as kernels, on any back end.

mod batch;
mod compiled;
mod copier;
mod packs;
mod planner;
pub(crate) mod probe;
mod refusal;
mod resources;
mod scatter;
mod stretches;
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
use crate::backend::cache::Cache;
use crate::error::{Error, Failure, Result};
use crate::report::Execution;
use crate::transfer::{Rows, Staging};
use batch::LaunchBatch;
use planner::Planner;
use probe::Gauge;
use resources::Resources;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use stencil_compiler::gpu::schedule::Joining;
use stencil_ir::{Artifact, Call, Layout};
use stretches::Stretches;

/// The id of a graph, and how the short rows of its grids are joined.
type JoinedKey = (u64, Joining);

pub(crate) struct Gpu<B: Backend> {
    planner: Arc<Planner<B>>,
    /// Work in the background keeps them until it has been given up.
    resources: Arc<Resources<B>>,
    /// The graphs that compute the same as another on grids whose short rows are joined.
    joined: Mutex<HashMap<JoinedKey, Option<Arc<Executable>>>>,
}

impl<B: Backend> Drop for Gpu<B> {
    fn drop(&mut self) {
        self.planner.cancel();
        // A driver's threads must not still be at work when the process exits.
        let _ = self.resources.backend.finish();
    }
}

impl<B: Backend> Gpu<B> {
    pub fn new(backend: B) -> Gpu<B> {
        Gpu::with(backend, Gauge::default(), if B::RUNS_IR { Cache::none() } else { Cache::of_user() })
    }

    /// The model's choices are kept in `plans`.
    pub fn with(backend: B, gauge: Gauge<B>, plans: Cache) -> Gpu<B> {
        let (sweeps, points, pool, copier, joined) = Default::default();
        let resources = Arc::new(Resources { sweeps, points, pool, copier, backend });
        Gpu { planner: Arc::new(Planner::new(resources.clone(), gauge, plans)), resources, joined }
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

    /// Runs a call in stretches, between which its plans may change.
    fn run_stretches(&self, segment: &Executable, call: &Call, grids: &mut Grids<'_>) -> Result<Execution> {
        let (job, mut policy) = (self.planner.job(segment, call), self.planner.policy());
        let (mut part, mut all) = (call.clone(), Stretches::default());
        while part.steps.start < call.steps.end {
            let left = call.steps.end.abs_diff(part.steps.start);
            let stretch = self.planner.next((&job, &segment.artifact, call), left, grids, &policy);
            let outcome = stretch.map_err(|failure| grids.error(failure)).and_then(|stretch| {
                part.steps.end = part.steps.start.wrapping_add_unsigned(stretch.steps());
                let obstacle = job
                    .obstacle
                    .clone()
                    .filter(|_| call.step_count() > 1 && !stretch.batches[0].compiled.plan.is_split);
                let execution = Execution {
                    obstacle,
                    compile_time: stretch.compile_time,
                    trials: stretch.trials,
                    ..Execution::default()
                };
                let _turn = self.planner.turn();
                self.queue(&stretch.batches, &part, grids, execution)
            });
            match outcome {
                Ok(execution) => {
                    all.add(execution);
                    part.steps.start = part.steps.end;
                }
                // Fused stages need a temporary for each grid that they write, and split ones for each value handed on.
                Err(Error::OutOfMemory(_)) if policy.may_yield() => policy = Policy::Lean,
                // Some cells have been written, which no other kind of error allows.
                Err(error) if left < call.step_count() => return Err(Error::Device(error.to_string())),
                Err(error) => return Err(error),
            }
        }
        Ok(all.execution())
    }

    /// Queues `batches`, which together have the steps of `call`, and completes the report on them.
    fn queue(
        &self,
        batches: &[LaunchBatch<B>],
        call: &Call,
        grids: &mut Grids<'_>,
        execution: Execution,
    ) -> Result<Execution> {
        let plan = Vec::from_iter(batches.iter().map(|batch| batch.compiled.plan.to_string())).join(", then ");
        let kernels = batches.iter().flat_map(|batch| batch.compiled.descriptions.clone()).collect();
        let predicted: Option<f64> =
            batches.iter().map(|batch| Some(batch.time_tiles as f64 * batch.compiled.prediction?.seconds)).sum();
        let predicted_time = predicted.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let mut execution = Execution { plan, kernels, predicted_time, ..execution };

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
        let _turn = self.planner.turn();
        Ok(Box::new(self.resources.backend.allocate(bytes)?))
    }

    fn upload(&self, from: &[u8], to: &mut Buffer, rows: Rows) -> Result<(), Failure> {
        let _turn = self.planner.turn();
        self.resources.backend.upload(from, to.get(), rows)
    }

    fn download(&self, from: &Buffer, rows: Rows, to: &mut [u8]) -> Result<(), Failure> {
        let _turn = self.planner.turn();
        self.resources.backend.download(from.get(), rows, to)
    }

    fn copy(&self, from: &Buffer, to: &mut Buffer) -> Result<(), Failure> {
        let _turn = self.planner.turn();
        self.resources.backend.copy((from.get(), 0), (to.get(), 0), from.size())
    }

    fn copy_box(&self, from: &Buffer, to: &mut Buffer, copy: &BoxCopy) -> Result<(), Failure> {
        let _turn = self.planner.turn();
        self.resources.copier.queue(&self.resources.backend, [from.get(), to.get()], None, copy)
    }

    fn finish(&self) -> Result<(), Failure> {
        self.resources.backend.finish()
    }

    fn staging(&self, bytes: usize) -> Result<Option<Box<dyn Staging>>, Failure> {
        self.resources.backend.staging(bytes)
    }

    fn set_tuning(&self, budget: Option<Duration>) {
        self.planner.set_policy(budget.map_or(Policy::Model, Policy::Tuned));
    }

    fn set_waiting_for_plans(&self, waits: bool) {
        self.planner.set_waiting(waits);
    }

    fn prepare(&self, graphs: &[&Executable]) {
        self.planner.prepare(graphs);
    }

    #[cfg(feature = "testing")]
    fn limits(&self) -> Option<&stencil_compiler::gpu::kernel::Limits> {
        Some(self.resources.backend.limits())
    }

    #[cfg(feature = "testing")]
    fn set_policy(&self, policy: Policy) {
        self.planner.set_policy(policy);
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
        self.run_stretches(segment, call, grids)
    }
}
