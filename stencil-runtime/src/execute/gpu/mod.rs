//! Runs segments as kernels, on any back end.

mod batch;
mod compiled;
mod copier;
mod packs;
mod planner;
pub(crate) mod probe;
mod recording;
mod refusal;
mod resources;
mod scatter;
mod stores;
mod stretches;
mod sweep;
mod tape;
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
use crate::report::{Execution, waiting};
use crate::transfer::{Rows, Staging};
use planner::{Planner, Stamp, Stretch};
use probe::Gauge;
use recording::{Recording, Recordings};
use resources::Resources;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use stencil_compiler::gpu::kernel::Capabilities;
use stencil_compiler::gpu::schedule::Joining;
use stencil_ir::{Artifact, Call};
use stretches::Stretches;

/// The id of a graph, and how the short rows of its grids are joined.
type JoinedKey = (u64, Joining);

pub(crate) struct Gpu<B: Backend> {
    recordings: Recordings<B>,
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
        let (sweeps, points, pool, zeros, copier, joined, recordings) = Default::default();
        let resources = Arc::new(Resources { sweeps, points, pool, zeros, copier, backend });
        Gpu { recordings, planner: Arc::new(Planner::new(resources.clone(), gauge, plans)), resources, joined }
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
            let is_heat = stretch.as_ref().is_ok_and(|stretch| stretch.is_heat);
            let outcome = stretch.map_err(|failure| grids.error(failure)).and_then(|stretch| {
                part.steps.end = part.steps.start.wrapping_add_unsigned(stretch.steps());
                let first = &stretch.batches[0].compiled.kernels.time_tile;
                let is_fused = first.plan.is_split || (first.plan.depth > 1 && first.passes.len() == 1);
                let is_blamed = call.step_count() > 1 && !is_fused;
                let Stretch { batches, stamp, compile_time, trials, .. } = stretch;
                let known = self.recordings.take(segment, &part, |known| known.follows(&batches));
                let obstacle = || job.obstacle.clone().filter(|_| is_blamed);
                let mut recording = known.unwrap_or_else(|| Recording::new(segment, &part, batches, obstacle()));
                // Memory may not be so short the next time.
                recording.stamp = stamp.filter(|_| !matches!(policy, Policy::Lean));
                let execution = self.queue(&mut recording, &part, grids)?;
                // That of a rival would keep its kernels loaded.
                if !is_heat {
                    self.recordings.keep(recording);
                }
                Ok(Execution { compile_time, trials, ..execution })
            });
            match outcome {
                Ok(execution) => {
                    all.add(if is_heat { stretches::of_heat(execution) } else { execution });
                    part.steps.start = part.steps.end;
                }
                // It has lost its turn.
                Err(Error::OutOfMemory(_)) if is_heat => {}
                // Fused stages need a temporary for each grid that they write, and split ones for each value handed on.
                Err(Error::OutOfMemory(_)) if policy.may_yield() => policy = Policy::Lean,
                // Some cells have been written, which no other kind of error allows.
                Err(error) if left < call.step_count() => return Err(Error::Device(error.to_string())),
                Err(error) => return Err(error),
            }
        }
        Ok(all.execution())
    }

    fn queue(&self, recording: &mut Recording<B>, call: &Call, grids: &mut Grids<'_>) -> Result<Execution> {
        let _turn = self.planner.turn();
        recording.queue(&self.resources, call, grids)
    }
}

impl<B: Backend> Engine for Gpu<B> {
    fn name(&self) -> &str {
        self.resources.backend.name()
    }

    /// The host's arithmetic may need any capability.
    fn keeps_scalars(&self) -> bool {
        self.resources.backend.limits().capabilities == Capabilities::ALL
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

    fn clear(&self, buffer: &mut Buffer) -> Result<(), Failure> {
        let _turn = self.planner.turn();
        self.resources.backend.clear(buffer.get())
    }

    fn upload(&self, from: &[u8], to: &mut Buffer, rows: Rows) -> Result<(), Failure> {
        let _turn = self.planner.turn();
        waiting(|| self.resources.backend.upload(from, to.get(), rows))
    }

    fn send(&self, from: &[u8], to: &mut Buffer) -> Result<(), Failure> {
        let _turn = self.planner.turn();
        self.resources.backend.send(from, to.get())
    }

    fn download(&self, from: &Buffer, rows: Rows, to: &mut [u8]) -> Result<(), Failure> {
        let _turn = self.planner.turn();
        waiting(|| self.resources.backend.download(from.get(), rows, to))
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
        waiting(|| self.resources.backend.finish())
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
            return Ok(Execution { plan: format!("{}, short rows joined", execution.plan).into(), ..execution });
        }
        match self.recordings.take(segment, call, |_| true) {
            Some(mut known) if known.stamp.as_ref().is_some_and(Stamp::repeat) => {
                match self.queue(&mut known, call, grids) {
                    // Nothing has been written, and another plan may fit.
                    Err(Error::OutOfMemory(_)) => {}
                    outcome => return outcome.inspect(|_| self.recordings.keep(known)),
                }
            }
            known => known.into_iter().for_each(|known| self.recordings.keep(known)),
        }
        self.run_stretches(segment, call, grids)
    }
}
