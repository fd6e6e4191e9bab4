//! A plan's kernels, compiled.

use super::refusal;
use crate::backend::{Backend, Effort, Usage};
use crate::background::{in_parallel, is_cancelled, without_drivers};
use crate::error::Failure;
use crate::report::Samples;

use std::collections::BTreeMap;

use std::sync::Arc;
use stencil_compiler::gpu::Generated;
use stencil_compiler::gpu::cost::{Compiled, Machine, Prediction, Rates};
use stencil_compiler::gpu::kernel::{Capabilities, Limits, Module};
use stencil_compiler::gpu::schedule::{KernelArgument, Plan, TimeTile};
use stencil_ir::sweep::{Body, SweepPlan};
use stencil_ir::{Artifact, Call};

/// The kernels of a graph with more nodes are generated apart: in parallel, and each the same for all plans.
const MAX_NODES_IN_ONE_MODULE: usize = 1000;

/// A compile has a fixed cost, of about half of what a module of this many bytes adds.
const LEAST_PART_BYTES: usize = 16 << 10;

/// A call of a segment on a device.
pub(super) struct Task<'a, B> {
    pub backend: &'a B,
    pub machine: &'a Machine,
    pub artifact: &'a Artifact,
    pub call: &'a Call,
}

impl<B> Task<'_, B> {
    /// The name of the user's program.
    pub fn program(&self) -> &str {
        &self.artifact.frozen.program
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
    /// By kernel.
    pub descriptions: Vec<Arc<str>>,
    pub samples: Vec<Arc<Samples>>,
    /// Of a time tile, unless it has a sweep.
    pub prediction: Option<Prediction>,
    /// What that rests on.
    pub rates: Rates,
    /// Of a step, if each sweep took as long as a plain kernel.
    pub step_seconds: f64,
    /// Of its longest kernel, likewise.
    pub longest_seconds: f64,
}

impl<B: Backend> Kernels<B> {
    pub fn build(
        Task { backend, artifact, call, .. }: &Task<'_, B>,
        plan: &Plan,
        effort: Effort,
    ) -> Result<Kernels<B>, Failure> {
        let (limits, target) = (backend.limits(), backend.limits().target());
        if let Some(reason) = refusal::reason(&artifact.frozen, limits.capabilities) {
            return Err(Failure::Other(reason.to_owned()));
        }
        let unfit =
            |reason: &dyn std::fmt::Display| Failure::Other(format!("the plan `{plan}` does not fit: {reason}"));
        let time_tile =
            without_drivers(|| TimeTile::new(&artifact.frozen, call, plan)).map_err(|reason| unfit(&reason))?;
        let call = time_tile.extend(call);
        let generate =
            |passes, layouts| without_drivers(|| Generated::of_passes(&time_tile.graph, passes, layouts, target));
        let fits = |generated: &Generated| generated.most_parameters() <= target.max_parameters();
        let generated = match *plan == Plan::baseline() {
            true if B::RUNS_IR || time_tile.has_patches() => vec![generate(&time_tile.passes, &[])],
            true => vec![baseline(artifact, limits)],
            false if artifact.frozen.nodes.ids().len() > MAX_NODES_IN_ONE_MODULE => {
                in_parallel(&Vec::from_iter(time_tile.modules()), |passes| generate(passes, &call.layouts))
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
        let blocks = modules.iter().flat_map(|module| &module.kernels).map(|kernel| kernel.block);
        let threads = Vec::from_iter(blocks.map(|block| block.map_or(1, |block| block.size[0] * block.size[1])));

        let compiled = compile(*backend, modules, effort)?;
        if threads.into_iter().zip(&compiled).any(|(threads, (_, usage))| threads > usage.max_block_size) {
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

    /// What the compiler made of the kernel of each pass.
    pub fn usage(&self) -> Vec<Compiled> {
        let usage = |kernel: usize| {
            let Usage { registers, spilled_bytes, .. } = self.compiled[kernel].1;
            Compiled { registers, spilled_bytes }
        };
        self.time_tile.kernels().map(|kernel| kernel.map(usage).unwrap_or_default()).collect()
    }
}

impl<B: Backend> CompiledPlan<B> {
    pub fn new(task: &Task<'_, B>, kernels: Arc<Kernels<B>>) -> CompiledPlan<B> {
        let passes = task.machine.predict(&kernels.time_tile, task.call, &kernels.usage());
        let (time_tile, mut descriptions) = (&kernels.time_tile, kernels.time_tile.describe());
        let has_sweep = kernels.has_sweep();
        for (kernel, pass) in
            time_tile.kernels().zip(&passes).filter_map(|(kernel, pass)| Some((kernel.filter(|_| !has_sweep)?, pass)))
        {
            descriptions[kernel] += &format!(", bound by {}", pass.bound);
        }
        let prediction = (!has_sweep).then(|| Prediction::total(&passes));
        let (rates, step_seconds) =
            (task.machine.rates, Prediction::total(&passes).seconds / f64::from(time_tile.plan.depth));
        let (descriptions, samples) = descriptions.into_iter().map(|it| (it.into(), Arc::default())).unzip();
        let (plan, longest_seconds) = (time_tile.plan.clone(), passes.iter().map(|it| it.seconds).fold(0.0, f64::max));
        CompiledPlan { plan, kernels, descriptions, samples, prediction, rates, step_seconds, longest_seconds }
    }

    /// The same kernels, with other sizes for the sweeps.
    pub fn with_sweeps(&self, sweeps: BTreeMap<usize, SweepPlan>) -> CompiledPlan<B> {
        let (kernels, descriptions) = (self.kernels.clone(), self.descriptions.clone());
        let samples = self.samples.iter().map(|_| Arc::default()).collect();
        CompiledPlan { kernels, descriptions, samples, plan: Plan { sweeps, ..self.plan.clone() }, ..*self }
    }

    pub fn build(task: &Task<'_, B>, plan: &Plan) -> Result<CompiledPlan<B>, Failure> {
        Ok(CompiledPlan::new(task, Kernels::build(task, plan, Effort::Full)?.into()))
    }

    pub fn depth(&self) -> u64 {
        self.plan.depth.into()
    }
}

/// What was `built` for `plan`. A failure is only logged, since other plans remain.
pub(super) fn unless_refused<T>(plan: &Plan, built: Result<T, Failure>) -> Option<T> {
    built.inspect_err(|failure| tracing::debug!(%plan, %failure, "a plan was refused")).ok()
}

/// The baseline kernels for calls without patches: those that `cargo build` generated, if they suit these `limits`.
pub(super) fn baseline(artifact: &Artifact, limits: &Limits) -> Generated {
    let embedded =
        (limits.capabilities == Capabilities::ALL).then(|| Generated::baseline(&artifact.sources, limits.dialect));
    let embedded = embedded.filter(|embedded| embedded.most_parameters() <= limits.target().max_parameters());
    embedded.unwrap_or_else(|| without_drivers(|| Generated::plain(&artifact.frozen, limits.target())))
}

/// The model does not cover sweeps, so a graph that has some may keep its baseline kernels.
pub(super) fn baseline_effort(artifact: &Artifact) -> Effort {
    if artifact.frozen.stages.iter().any(|stage| stage.sweep().is_some()) { Effort::Full } else { Effort::Quick }
}

/// What is compiled of `module` at the same time, each with the positions of its entries. A CPU's compiler has too high a
/// fixed cost to gain.
pub(super) fn parts<B: Backend>(module: Module, limits: &Limits) -> Vec<(Module, Vec<usize>)> {
    match module.entries.len() {
        count @ 1.. if B::RUNS_IR || !limits.is_gpu => vec![(module, (0..count).collect())],
        _ => module.parts(LEAST_PART_BYTES),
    }
}

/// The kernels of `modules`, in order.
fn compile<B: Backend>(backend: &B, modules: Vec<Module>, effort: Effort) -> Result<Vec<(B::Kernel, Usage)>, Failure> {
    let mut all = Vec::new();
    for (number, module) in modules.into_iter().enumerate() {
        all.extend(parts::<B>(module, backend.limits()).into_iter().map(|(part, entries)| (number, part, entries)));
    }
    // The longest first, so that the threads end together.
    all.sort_by_key(|(_, part, _)| std::cmp::Reverse(part.source.len()));
    let compiled = in_parallel(&all, |(_, part, _)| compile_unless_cancelled(backend, part, effort));
    let mut kernels = BTreeMap::new();
    for ((number, _, entries), compiled) in all.into_iter().zip(compiled) {
        kernels.extend(entries.into_iter().map(|entry| (number, entry)).zip(compiled?));
    }
    Ok(kernels.into_values().collect())
}

pub(super) fn compile_unless_cancelled<B: Backend>(
    backend: &B,
    module: &Module,
    effort: Effort,
) -> Result<Vec<(B::Kernel, Usage)>, Failure> {
    if is_cancelled() {
        Err(Failure::Other("the compile was cancelled".into()))
    } else {
        backend.compile_with(module, effort)
    }
}
