//! Keeps what was worked out to queue a call, for the calls that repeat it.

use super::batch::{AssignedBatch, LaunchBatch};
use super::planner::Stamp;
use super::resources::Resources;
use super::sweep;
use crate::backend::Backend;
use crate::error::Result;
use crate::execute::executable::Executable;
use crate::execute::grids::Grids;
use crate::report::Execution;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use stencil_ir::{Call, Layout, Obstacle};

/// Enough for the levels of a multigrid cycle, each with a few regions.
const MOST_OF_A_GRAPH: usize = 32;
/// They keep their kernels loaded, so a program that makes ever new graphs must not keep them all.
const MOST_GRAPHS: usize = 1024;
/// A run that moves so many bytes takes far longer than its launches, so those are not held back for later ones.
const LONG_RUN_BYTES: u64 = 64 << 20;

/// All steps of a call under its plans. A later call may differ in its buffers, and in the host values and counters
/// that only kernels compute with.
pub(super) struct Recording<B: Backend> {
    segment: u64,
    call: Call,
    batches: Vec<AssignedBatch<B>>,
    temporaries: Vec<Layout>,
    execution: Execution,
    /// Tells whether its plans are still those to use.
    pub stamp: Option<Stamp>,
}

impl<B: Backend> Recording<B> {
    /// `obstacle` is what kept the steps from being fused.
    pub fn new(
        segment: &Executable,
        call: &Call,
        batches: Vec<LaunchBatch<B>>,
        obstacle: Option<Obstacle>,
    ) -> Box<Self> {
        let plan = Vec::from_iter(batches.iter().map(|batch| batch.compiled.plan.to_string())).join(", then ").into();
        let kernels = batches.iter().flat_map(|batch| &batch.compiled.descriptions).map(Arc::to_string).collect();
        let predicted: Option<f64> =
            batches.iter().map(|batch| Some(batch.time_tiles as f64 * batch.compiled.prediction?.seconds)).sum();
        let predicted_time = predicted.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let execution =
            Execution { plan, kernels, obstacle: obstacle.map(Arc::new), predicted_time, ..Execution::default() };

        let mut temporaries = Vec::new();
        let batches = batches.into_iter().map(|batch| batch.assign(call, &mut temporaries)).collect();
        Box::new(Recording { segment: segment.id, call: call.clone(), batches, temporaries, execution, stamp: None })
    }

    fn serves(&self, call: &Call) -> bool {
        self.call.step_count() == call.step_count()
            && self.batches.iter().all(|batch| batch.inputs.are_equal(&self.call, call))
    }

    /// Whether it runs these very batches.
    pub fn follows(&self, batches: &[LaunchBatch<B>]) -> bool {
        let identity = |batch: &LaunchBatch<B>| (Arc::as_ptr(&batch.compiled), batch.time_tiles);
        self.batches.iter().map(|own| identity(&own.batch)).eq(batches.iter().map(identity))
    }

    /// Queues a `call` that it serves. All the memory is taken before anything is launched.
    pub fn queue(&mut self, resources: &Resources<B>, call: &Call, grids: &mut Grids<'_>) -> Result<Execution> {
        let (mut execution, mut counter) = (self.execution.clone(), call.steps.start);
        let mut ready = Vec::with_capacity(self.batches.len());
        for batch in &mut self.batches {
            ready.push(batch.ready(resources, call, &mut counter).map_err(|failure| grids.error(failure))?);
        }
        let mut buffers = grids.time_loop(&self.temporaries)?;
        sweep::describe(&mut ready[0].sweeps, &mut execution);

        let mut counter = call.steps.start;
        let queued = ready.iter_mut().try_for_each(|batch| batch.queue(&mut buffers, &mut counter, &mut execution));
        drop(buffers);
        let submit = |()| if execution.bytes < LONG_RUN_BYTES { Ok(()) } else { resources.backend.submit() };
        // The work may be half done, so this is no error after which a smaller plan can be tried.
        queued.and_then(submit).map_err(|failure| grids.error(failure.late()))?;
        Ok(execution)
    }
}

/// A device's recordings: by the id of their graph, and the latest last. A thread takes one out while it queues it.
pub(super) struct Recordings<B: Backend>(Mutex<BTreeMap<u64, OfGraph<B>>>);

type OfGraph<B> = Vec<Box<Recording<B>>>;

impl<B: Backend> Default for Recordings<B> {
    fn default() -> Self {
        Recordings(Mutex::default())
    }
}

impl<B: Backend> Recordings<B> {
    /// The latest that serves `call` and `is_wanted`. Others stay, since a runoff's rivals only interrupt their plans.
    pub fn take(
        &self,
        segment: &Executable,
        call: &Call,
        is_wanted: impl Fn(&Recording<B>) -> bool,
    ) -> Option<Box<Recording<B>>> {
        let mut all = self.0.lock().unwrap();
        let own = all.get_mut(&segment.id)?;
        Some(own.remove(own.iter().rposition(|recording| recording.serves(call) && is_wanted(recording))?))
    }

    pub fn keep(&self, recording: Box<Recording<B>>) {
        let mut all = self.0.lock().unwrap();
        if all.len() == MOST_GRAPHS && !all.contains_key(&recording.segment) {
            all.pop_first();
        }
        let own = all.entry(recording.segment).or_default();
        if own.len() == MOST_OF_A_GRAPH {
            own.remove(0);
        }
        own.push(recording);
    }
}
