//! The baseline kernels, which a call cannot start without unless it has better ones.

use super::job::Job;
use super::{Order, Planner};
use crate::backend::Backend;
use crate::background::{Urgency, in_parallel};
use crate::error::Failure;
use crate::execute::executable::Executable;
use crate::execute::gpu::compiled::{Kernels, Task, baseline, baseline_effort, compile_unless_cancelled, parts};
use crate::execute::gpu::refusal;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use stencil_compiler::gpu::Generated;
use stencil_compiler::gpu::schedule::Plan;
use stencil_ir::Version;

/// A longer source takes seconds to compile, and its jobs may well have other kernels sooner.
const MOST_BYTES_AHEAD: usize = 512 << 10;

/// The calls of one graph share their baseline kernels if they compute the same versions in patches.
type BaselineKey = (u64, Vec<Version>);

pub(super) enum Baseline<B: Backend> {
    UnderWay,
    Ready(Arc<Kernels<B>>),
    /// A call that needs it tries again, and so hears why.
    Failed,
}

pub(super) struct Baselines<B: Backend> {
    known: Mutex<HashMap<BaselineKey, Baseline<B>>>,
    /// The graphs that were compiled ahead.
    prepared: Mutex<HashSet<u64>>,
}

impl<B: Backend> Default for Baselines<B> {
    fn default() -> Self {
        Baselines { known: Mutex::default(), prepared: Mutex::default() }
    }
}

fn key<B: Backend>(job: &Job<B>) -> BaselineKey {
    (job.key.segment, job.key.patched.clone())
}

fn build<B: Backend>(task: &Task<'_, B>) -> Result<Kernels<B>, Failure> {
    Kernels::build(task, &Plan::baseline(), baseline_effort(task.artifact))
}

/// Ends a build, even one that panics.
struct Building<B: Backend>(Arc<Planner<B>>, BaselineKey, Option<Arc<Kernels<B>>>);

impl<B: Backend> Drop for Building<B> {
    fn drop(&mut self) {
        let Building(planner, key, kernels) = self;
        let outcome = kernels.take().map_or(Baseline::Failed, Baseline::Ready);
        planner.baselines.known.lock().unwrap().insert(key.clone(), outcome);
        planner.news.announce();
    }
}

impl<B: Backend> Planner<B> {
    /// The baseline kernels of `job`, which this thread compiles if it must. The cache lets only one do that at a time.
    pub(super) fn baseline(&self, task: &Task<'_, B>, job: &Job<B>) -> Result<Arc<Kernels<B>>, Failure> {
        if let Some(Baseline::Ready(kernels)) = self.baselines.known.lock().unwrap().get(&key(job)) {
            return Ok(kernels.clone());
        }
        let kernels = Arc::new(build(task)?);
        self.baselines.known.lock().unwrap().insert(key(job), Baseline::Ready(kernels.clone()));
        Ok(kernels)
    }

    pub(super) fn has_baseline(&self, job: &Job<B>) -> bool {
        matches!(self.baselines.known.lock().unwrap().get(&key(job)), Some(Baseline::Ready(_)))
    }

    /// Whether they are still to be compiled in the background. That starts here, if it `may` and has never been tried.
    pub(super) fn awaits_baseline(self: &Arc<Self>, task: &Task<'_, B>, job: &Job<B>, may: bool) -> bool {
        let mut known = self.baselines.known.lock().unwrap();
        match known.get(&key(job)) {
            None if may => drop(known.insert(key(job), Baseline::UnderWay)),
            other => return matches!(other, None | Some(Baseline::UnderWay)),
        }
        drop(known);
        let (mut building, order) = (Building(self.clone(), key(job), None), Order::of(task));
        self.owner.spawn(Urgency::Needed, move || {
            let (planner, machine) = (building.0.clone(), building.0.machine());
            building.finish(build(&order.task(&planner, &machine)).ok());
        })
    }

    /// Starts to compile the baseline kernels of `graphs` into the cache, where their first runs find them or wait for them.
    pub fn prepare(self: &Arc<Self>, graphs: &[&Executable]) {
        let limits = self.resources.backend.limits();
        if B::RUNS_IR || !limits.is_gpu {
            return;
        }
        let mut prepared = self.baselines.prepared.lock().unwrap();
        let new = graphs.iter().filter(|graph| prepared.insert(graph.id));
        let new = new.filter(|graph| refusal::reason(&graph.artifact.frozen, limits.capabilities).is_none());
        let (artifacts, resources) = (Vec::from_iter(new.map(|graph| graph.artifact.clone())), self.resources.clone());
        if artifacts.is_empty() {
            return;
        }
        self.owner.spawn(Urgency::Needed, move || {
            let (backend, mut all) = (&resources.backend, Vec::new());
            for artifact in &artifacts {
                let Generated { module, .. } = baseline(artifact, backend.limits());
                if module.source.len() <= MOST_BYTES_AHEAD {
                    let parts = parts::<B>(module, backend.limits()).into_iter();
                    all.extend(parts.map(|(part, _)| (part, baseline_effort(artifact))));
                }
            }
            in_parallel(&all, |(part, effort)| drop(compile_unless_cancelled(backend, part, *effort)));
        });
    }
}

impl<B: Backend> Building<B> {
    fn finish(&mut self, kernels: Option<Kernels<B>>) {
        self.2 = kernels.map(Arc::new);
    }
}
