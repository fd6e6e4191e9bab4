//! Runs segments as kernels, on any back end.

mod copier;
mod jobs;
mod leg;
mod program;
mod scatter;
mod scratch;
mod sweep;
mod tune;

use super::{Allocation, Engine, Grids, Policy};
use crate::backend::{Backend, Failure, Rows};
use crate::error::{Error, Result};
use crate::memory::Buffer;
use crate::probe;
use crate::report::Execution;
use crate::segment::Segment;
use copier::Copier;
use jobs::{Chooser, Jobs};
use leg::Leg;
use program::Task;
use scatter::PointSets;
use scratch::Pool;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use stencil_compiler::call::{Call, Layout};
use stencil_compiler::graph::Graph;
use stencil_compiler::kernel::Limits;
use stencil_compiler::model::Machine;
use stencil_compiler::number::Type;
use stencil_compiler::sweep::Steering;
use sweep::Sweeps;
use tune::Bench;

/// A job is long enough to measure its device for once its baseline kernels would have taken so many seconds.
const MEASURED_JOB_SECONDS: f64 = 60.0;

pub(crate) struct Gpu<B: Backend> {
    // Before the back end, so that kernels and buffers are freed while it still exists.
    jobs: Jobs<B>,
    sweeps: Sweeps<B>,
    points: PointSets<B>,
    pool: Pool<B>,
    copier: Copier<B>,
    backend: B,
    policy: Mutex<Policy>,
    /// With the rates that an earlier run measured, or nominal ones.
    assumed: OnceLock<Machine>,
    measured: OnceLock<Machine>,
}

impl<B: Backend> Gpu<B> {
    pub fn new(backend: B) -> Gpu<B> {
        let (jobs, sweeps, points, pool, copier, policy, assumed, measured) = Default::default();
        Gpu { jobs, sweeps, points, pool, copier, backend, policy, assumed, measured }
    }

    /// The device as the model sees it. It is measured only if that `is_due`, and only once.
    fn machine(&self, is_due: bool) -> &Machine {
        let machine = |rates| Machine::new(self.backend.limits().clone(), rates);
        let measure =
            || probe::measure(&self.backend).inspect_err(|failure| tracing::debug!(%failure, "no rates were measured"));
        match self.measured.get() {
            Some(machine) => machine,
            None if is_due => {
                self.measured.get_or_init(|| machine(probe::cached(&self.backend).or_else(|| measure().ok())))
            }
            None => self.assumed.get_or_init(|| machine(probe::cached(&self.backend))),
        }
    }

    fn attempt(
        &self,
        segment: &'static Segment,
        call: &Call,
        grids: &mut Grids<'_>,
        policy: &Policy,
    ) -> Result<Execution> {
        let start = Instant::now();
        let task = Task { backend: &self.backend, machine: self.machine(false), segment, call };
        let job = self.jobs.find(&task);
        let mut job = job.lock().unwrap();
        job.seconds += job.step_seconds * call.step_count() as f64;
        let is_long = job.seconds > MEASURED_JOB_SECONDS && self.backend.limits().is_gpu;
        let task =
            Task { machine: self.machine(is_long || matches!(policy, Policy::Tuned(_) | Policy::Survey(..))), ..task };

        let bench = Bench {
            task: &task,
            pool: &self.pool,
            sweeps: &self.sweeps,
            points: &self.points,
            copier: &self.copier,
            grids,
        };
        let mut chooser = Chooser {
            jobs: &self.jobs,
            job: &mut job,
            policy,
            bench,
            trials: Vec::new(),
            ranking: None,
            has_worked: false,
        };
        let legs = chooser.legs().map_err(|failure| grids.error(failure))?;
        let (trials, compile_time) =
            (chooser.trials, if chooser.has_worked { start.elapsed() } else { Duration::ZERO });
        let obstacle = job.obstacle.clone().filter(|_| call.step_count() > 1 && !legs[0].program.plan.is_framed);
        drop(job);

        let plans: Vec<String> = legs.iter().map(|leg| leg.program.plan.to_string()).collect();
        let kernels = legs.iter().flat_map(|leg| leg.program.descriptions.clone()).collect();
        let predicted: Option<f64> =
            legs.iter().map(|leg| Some(leg.rounds as f64 * leg.program.prediction?.seconds)).sum();
        let predicted_time = predicted.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let mut execution = Execution {
            plan: plans.join(", then "),
            kernels,
            bytes: 0,
            obstacle,
            compile_time,
            predicted_time,
            trials,
        };
        self.travel(&legs, call, grids, &mut execution).map(|()| execution)
    }

    /// Takes all the memory that `legs` need, and then runs them. Adds to `execution` how that went.
    fn travel(&self, legs: &[Leg<B>], call: &Call, grids: &mut Grids<'_>, execution: &mut Execution) -> Result<()> {
        let (mut spares, mut counter): (Vec<Layout>, _) = (Vec::new(), call.steps.start);
        let ready = legs.iter().map(|leg| {
            leg.ready(
                &self.backend,
                (&self.pool, &self.sweeps, &self.points, &self.copier),
                call,
                &mut counter,
                &mut spares,
            )
        });
        let mut ready = ready.collect::<Result<Vec<_>, _>>().map_err(|failure| grids.error(failure))?;
        let mut buffers = grids.time_loop(&spares)?;
        sweep::describe(&mut ready[0].sweeps, execution);

        let mut counter = call.steps.start;
        let queued: Result<u64, Failure> = ready.iter_mut().map(|leg| leg.queue(&mut buffers, &mut counter)).sum();
        let finished = self.backend.finish();
        // The work may be half done, so this is no error after which a smaller plan can be tried.
        execution.bytes = finished.and(queued).map_err(|failure| buffers.error(Failure::Other(failure.to_string())))?;
        Ok(())
    }
}

/// A float type that `graph` has the device compute with, and that the device gets wrong.
fn inexact_type(graph: &Graph, limits: &Limits) -> Option<Type> {
    let refused =
        [(Type::F32, limits.exact_f32), (Type::F64, limits.exact_f64)].into_iter().filter(|(_, exact)| !exact);
    refused.map(|(ty, _)| ty).find(|&ty| {
        let computed = graph.nodes.footprint(graph.stages.iter().flat_map(|stage| stage.values()));
        computed.into_keys().any(|node| graph.nodes.ty(node) == ty)
    })
}

impl<B: Backend> Engine for Gpu<B> {
    fn name(&self) -> &str {
        self.backend.name()
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation, Failure> {
        Ok(Box::new(self.backend.allocate(bytes)?))
    }

    fn upload(&self, from: &[u8], to: &mut Buffer, rows: Rows) -> Result<(), Failure> {
        self.backend.upload(from, to.get(), rows)
    }

    fn download(&self, from: &Buffer, rows: Rows, to: &mut [u8]) -> Result<(), Failure> {
        self.backend.download(from.get(), rows, to)
    }

    fn copy(&self, from: &Buffer, to: &mut Buffer) -> Result<(), Failure> {
        self.backend.copy(from.get(), to.get())?;
        self.backend.finish()
    }

    #[cfg(feature = "mpi")]
    fn copy_box(&self, from: &Buffer, to: &mut Buffer, copy: &super::BoxCopy<'_>) -> Result<(), Failure> {
        self.copier.queue(&self.backend, [from.get(), to.get()], copy)
    }

    #[cfg(feature = "mpi")]
    fn finish(&self) -> Result<(), Failure> {
        self.backend.finish()
    }

    #[cfg(feature = "mpi")]
    fn ferry(&self, bytes: usize) -> Result<Box<dyn crate::backend::ferry::Ferry>, Failure> {
        self.backend.ferry(bytes)
    }

    fn limits(&self) -> Option<&Limits> {
        Some(self.backend.limits())
    }

    fn set_policy(&self, policy: Policy) {
        *self.policy.lock().unwrap() = policy;
    }

    fn steer_sweeps(&self, steering: Steering) {
        *self.sweeps.steering.lock().unwrap() = steering;
    }

    fn keep_points(&self, serial: i64, coordinates: Vec<f64>, rank: usize) {
        self.points.insert(serial, coordinates, rank);
    }

    fn forget_points(&self, serial: i64) {
        self.points.remove(serial);
    }

    fn run(&self, segment: &'static Segment, call: &Call, grids: &mut Grids<'_>) -> Result<Execution> {
        if let Some(ty) = inexact_type(&segment.artifact().frozen, self.backend.limits()) {
            let reason = format!("the device lacks IEEE division, square root or subnormals for `{ty}`");
            return Err(grids.error(Failure::Other(reason)));
        }
        if let Some((joined, call)) = segment.for_long_rows(call) {
            let execution = self.run(joined, &call, grids)?;
            return Ok(Execution { plan: format!("{}, short rows joined", execution.plan), ..execution });
        }
        let policy = match &*self.policy.lock().unwrap() {
            Policy::Survey(program, _) if *program != segment.artifact().frozen.program => Policy::Model,
            policy => policy.clone(),
        };
        match self.attempt(segment, call, grids, &policy) {
            // Fused stages need a spare buffer for each grid that they write, and cut ones for each value handed on.
            Err(Error::OutOfMemory(_)) if !matches!(policy, Policy::Forced(_)) => {
                self.attempt(segment, call, grids, &Policy::Lean)
            }
            outcome => outcome,
        }
    }
}
