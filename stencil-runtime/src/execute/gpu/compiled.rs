//! A plan's kernels, compiled.

use super::refusal;
use crate::backend::{Backend, Usage};
use crate::error::Failure;
use crate::execute::executable::Executable;
use std::collections::BTreeMap;
use std::panic::resume_unwind;
use std::sync::Arc;
use stencil_compiler::gpu::Generated;
use stencil_compiler::gpu::cost::{Compiled, Machine, Prediction};
use stencil_compiler::gpu::kernel::{Capabilities, Module};
use stencil_compiler::gpu::schedule::{KernelArgument, Plan, TimeTile};
use stencil_ir::Call;
use stencil_ir::sweep::{Body, SweepPlan};

/// The kernels of a graph with more nodes are compiled apart: in parallel, and each once for all plans.
const MAX_NODES_IN_ONE_MODULE: usize = 1000;

/// A call of a segment on a device.
pub(super) struct Task<'a, B> {
    pub backend: &'a B,
    pub machine: &'a Machine,
    pub segment: &'a Executable,
    pub call: &'a Call,
}

impl<B> Task<'_, B> {
    /// The name of the user's program.
    pub fn program(&self) -> &str {
        &self.segment.artifact.frozen.program
    }
}

pub(super) struct Kernels<B: Backend> {
    pub time_tile: TimeTile,
    /// By kernel.
    pub arguments: Vec<Vec<KernelArgument>>,
    pub compiled: Vec<(B::Kernel, Usage)>,
}

/// A kernel that is compiled on its own, with its parameters.
pub(super) struct SingleKernel<B: Backend> {
    pub entry: Vec<KernelArgument>,
    pub kernel: (B::Kernel, Usage),
}

impl<B: Backend> SingleKernel<B> {
    pub fn build(backend: &B, Generated { module, mut arguments }: Generated) -> Result<Self, Failure> {
        Ok(SingleKernel { kernel: backend.compile(&module)?.remove(0), entry: arguments.remove(0) })
    }
}

/// Kernels, with what the model says of them for one job.
pub(super) struct CompiledPlan<B: Backend> {
    pub kernels: Arc<Kernels<B>>,
    /// That of its kernels, with the sizes of its sweeps.
    pub plan: Plan,
    pub descriptions: Vec<String>,
    /// Of a time tile, unless it has a sweep.
    pub prediction: Option<Prediction>,
}

impl<B: Backend> Kernels<B> {
    pub fn build(Task { backend, segment, call, .. }: &Task<'_, B>, plan: &Plan) -> Result<Kernels<B>, Failure> {
        let (artifact, limits, target) = (&segment.artifact, backend.limits(), backend.limits().target());
        if let Some(reason) = refusal::reason(&artifact.frozen, limits.capabilities) {
            return Err(Failure::Other(reason.to_owned()));
        }
        let unfit =
            |reason: &dyn std::fmt::Display| Failure::Other(format!("the plan `{plan}` does not fit: {reason}"));
        let time_tile = TimeTile::new(&artifact.frozen, call, plan).map_err(|reason| unfit(&reason))?;
        let generate = |passes, layouts| Generated::of_passes(&time_tile.graph, passes, layouts, target);
        let fits = |generated: &Generated| generated.most_parameters() <= target.max_parameters();
        let generated = match *plan == Plan::baseline() {
            true if B::RUNS_IR || time_tile.has_patches() || limits.capabilities != Capabilities::ALL => {
                vec![generate(&time_tile.passes, &[])]
            }
            true => {
                let embedded = Some(Generated::baseline(&artifact.sources, limits.dialect)).filter(fits);
                vec![embedded.unwrap_or_else(|| generate(&time_tile.passes, &[]))]
            }
            false if artifact.frozen.nodes.ids().len() > MAX_NODES_IN_ONE_MODULE => {
                time_tile.modules().map(|passes| generate(passes, &call.layouts)).collect()
            }
            false => vec![generate(&time_tile.passes, &call.layouts)],
        };
        if !generated.iter().all(fits) {
            return Err(unfit(&format_args!("the device takes only {} bytes of parameters", limits.parameter_bytes)));
        }
        let (modules, arguments): (Vec<Module>, Vec<_>) =
            generated.into_iter().map(|it| (it.module, it.arguments)).unzip();
        if modules.iter().flat_map(|module| &module.entries).any(|entry| entry.shared_bytes > limits.shared_bytes) {
            return Err(unfit(&"it needs too much shared memory"));
        }
        let compile =
            |module: &Module| if module.entries.is_empty() { Ok(Vec::new()) } else { backend.compile(module) };
        let compiled = in_parallel(&modules, compile).into_iter().collect::<Result<Vec<_>, _>>()?;
        let compiled: Vec<(B::Kernel, Usage)> = compiled.into_iter().flatten().collect();

        let blocks = modules.iter().flat_map(|module| &module.kernels).map(|kernel| kernel.block);
        let threads = blocks.map(|block| block.map_or(1, |block| block.size[0] * block.size[1]));
        if threads.zip(&compiled).any(|(threads, (_, usage))| threads > usage.max_block_size) {
            return Err(unfit(&"its blocks are too large"));
        }
        Ok(Kernels { time_tile, arguments: arguments.concat(), compiled })
    }

    pub fn has_sweep(&self) -> bool {
        self.time_tile.graph.stages.iter().any(|stage| stage.sweep().is_some())
    }

    /// Each with the position of its stage in the time tile.
    pub fn sweeps(&self) -> impl Iterator<Item = (usize, Body<'_>)> {
        let graph = &self.time_tile.graph;
        (0..graph.stages.len()).filter_map(|stage| Some((stage, Body::of(graph, stage)?)))
    }

    /// What the compiler made of the main kernel of each pass.
    pub fn usage(&self) -> Vec<Compiled> {
        let usages = self.time_tile.main_kernels().map(|kernel| self.compiled[kernel].1);
        usages.map(|Usage { registers, spilled_bytes, .. }| Compiled { registers, spilled_bytes }).collect()
    }
}

impl<B: Backend> CompiledPlan<B> {
    pub fn new(task: &Task<'_, B>, kernels: Arc<Kernels<B>>) -> CompiledPlan<B> {
        let passes = task.machine.predict(&kernels.time_tile, task.call, &kernels.usage());
        let (time_tile, mut descriptions) = (&kernels.time_tile, kernels.time_tile.describe());
        let has_sweep = kernels.has_sweep();
        for (kernel, pass) in time_tile.main_kernels().zip(&passes).filter(|_| !has_sweep) {
            descriptions[kernel] += &format!(", bound by {}", pass.bound);
        }
        let prediction = (!has_sweep).then(|| Prediction::total(&passes));
        CompiledPlan { plan: time_tile.plan.clone(), kernels, descriptions, prediction }
    }

    /// The same kernels, with other sizes for the sweeps.
    pub fn with_sweeps(&self, sweeps: BTreeMap<usize, SweepPlan>) -> CompiledPlan<B> {
        let (kernels, descriptions) = (self.kernels.clone(), self.descriptions.clone());
        CompiledPlan { kernels, descriptions, plan: Plan { sweeps, ..self.plan.clone() }, prediction: self.prediction }
    }

    pub fn build(task: &Task<'_, B>, plan: &Plan) -> Result<CompiledPlan<B>, Failure> {
        Ok(CompiledPlan::new(task, Kernels::build(task, plan)?.into()))
    }

    pub fn depth(&self) -> u64 {
        self.plan.depth.into()
    }
}

/// What was `built` for `plan`. A failure is only logged, since other plans remain.
pub(super) fn unless_refused<T>(plan: &Plan, built: Result<T, Failure>) -> Option<T> {
    built.inspect_err(|failure| tracing::debug!(%plan, %failure, "a plan was refused")).ok()
}

/// `work` on each of `inputs`, on threads of their own. The caller holds locks, so a thread of a shared
/// pool could take up another of the user's calls while it waits, and wait for those locks.
pub(super) fn in_parallel<I: Sync, O: Send>(inputs: &[I], work: impl Fn(&I) -> O + Sync) -> Vec<O> {
    if let [only] = inputs {
        return vec![work(only)];
    }
    std::thread::scope(|scope| {
        let threads: Vec<_> = inputs.iter().map(|input| scope.spawn(|| work(input))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}
