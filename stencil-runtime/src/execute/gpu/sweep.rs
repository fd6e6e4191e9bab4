//! The executor of sweeps: it launches the wavefronts that the inspector lists, one at a time.

use super::compiled::{CompiledPlan, SingleKernel};
use super::packs::{Member, Packs, members};
use super::workspace::{Pool, Workspace, tables};
use crate::backend::{self, Argument, Backend, Usage};
use crate::error::Failure;

use crate::report::Execution;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use stencil_compiler::gpu::kernel::Limits;
use stencil_compiler::gpu::schedule::{ArgumentKind, KernelArgument, Launch, ScalarArgument};
use stencil_ir::sweep::{BlockLimits, Body, Findings, Inspector, List, Schedule, Sizes, Steering, Variant};
use stencil_ir::{Call, Type, Uniforms, Value};

/// Enough for the sweeps of a multigrid cycle, whose calls come round again.
const REMEMBERED_SWEEPS: usize = 32;

/// What a device keeps for its sweeps.
pub(super) struct Sweeps<B: Backend> {
    pub steering: Mutex<Steering>,
    /// The kernels that a forced [`Variant`] has asked for.
    #[cfg(feature = "testing")]
    variants: Mutex<HashMap<VariantKey, KeptVariant<B>>>,
    /// What the inspectors of the latest calls found, the newest last.
    recent: Mutex<Vec<Inspected<B>>>,
}

struct Inspected<B: Backend> {
    compiled: Arc<CompiledPlan<B>>,
    stage: usize,
    findings: Findings,
}

impl<B: Backend> Default for Sweeps<B> {
    fn default() -> Self {
        Sweeps {
            steering: Mutex::default(),
            #[cfg(feature = "testing")]
            variants: Mutex::default(),
            recent: Mutex::default(),
        }
    }
}

/// A plan, and the position of a sweep in its time tile.
type Site<'a, B> = (&'a Arc<CompiledPlan<B>>, usize);

/// A [`Site`] with the plan's address, and what its kernel is made for. The plan is kept, so that stays unique.
#[cfg(feature = "testing")]
type VariantKey = (usize, usize, Variant, Sizes);
#[cfg(feature = "testing")]
type KeptVariant<B> = (Arc<CompiledPlan<B>>, Arc<SingleKernel<B>>);

/// A kernel's parameters, and the kernel.
type Entry<'a, B> = (&'a [KernelArgument], &'a (<B as Backend>::Kernel, Usage));

/// A sweep with all the kernels and the memory that it needs.
pub(super) struct ReadySweep<'a, B: Backend> {
    inspector: Inspector<'a>,
    /// The kernel that `cargo build` generated.
    parametric: Entry<'a, B>,
    variants: HashMap<Sizes, Arc<SingleKernel<B>>>,
    /// A buffer for each of [`List::ALL`], and then for each of the kernel's tables.
    workspace: Workspace<'a, B>,
    /// The schedule whose lists those hold.
    listed: Option<Arc<Schedule>>,
}

impl<B: Backend> Sweeps<B> {
    /// Prepares the sweeps of `compiled` for these `steps`, by the position of their stages.
    pub fn ready<'a>(
        &self,
        (backend, pool): (&'a B, &'a Pool<B>),
        compiled: &'a Arc<CompiledPlan<B>>,
        call: &'a Call,
        steps: Range<i64>,
    ) -> Result<BTreeMap<usize, ReadySweep<'a, B>>, Failure> {
        let takes_tiles =
            |entry: &[KernelArgument]| entry.iter().any(|one| one.kind == ArgumentKind::List(List::Tiles));
        let entries = compiled.kernels.arguments.iter().map(Vec::as_slice).zip(&compiled.kernels.compiled);
        let kernels = entries.filter(|(entry, _)| takes_tiles(entry));
        let steering = *self.steering.lock().unwrap();
        let prepare = |((stage, body), parametric @ (_, (_, usage))): (_, Entry<'a, B>)| {
            let limits = BlockLimits { max_block_size: usage.max_block_size, ..block_limits(backend.limits()) };
            let steering = Steering { plan: steering.plan.or(compiled.plan.sweeps.get(&stage).copied()), ..steering };
            let steps = (steps.clone(), compiled.plan.depth as usize);
            let inspector = Inspector::new(body, call, steps, steering, Some(limits));
            Ok((stage, self.prepare((backend, pool), (compiled, stage), inspector, parametric)?))
        };
        compiled.kernels.sweeps().zip(kernels).map(prepare).collect()
    }

    fn prepare<'a>(
        &self,
        (backend, pool): (&'a B, &'a Pool<B>),
        site: Site<'_, B>,
        mut inspector: Inspector<'a>,
        parametric: Entry<'a, B>,
    ) -> Result<ReadySweep<'a, B>, Failure> {
        #[cfg_attr(not(feature = "testing"), expect(unused))]
        let (body, mut variants) = (inspector.body.clone(), HashMap::<Sizes, Arc<SingleKernel<B>>>::new());
        let mut sizes = Vec::new();
        let is_recalled = |known: &mut Inspected<B>| {
            Arc::ptr_eq(&known.compiled, site.0) && known.stage == site.1 && inspector.recall(&known.findings)
        };
        self.recent.lock().unwrap().extract_if(.., is_recalled).next();
        for schedule in inspector.schedules() {
            #[cfg(feature = "testing")]
            variants.extend(self.variant(backend, site, &body, &schedule)?.map(|it| (schedule.sizes.clone(), it)));
            let entry = variants.get(&schedule.sizes).map_or(parametric.0, |variant| &variant.entry);
            let lists = List::ALL.map(|list| contents(&schedule, list).len());
            let wanted = lists.into_iter().chain(tables(entry).map(|(ty, numbers)| ty.size() * numbers.len()));
            for (position, bytes) in wanted.enumerate() {
                sizes.resize(sizes.len().max(position + 1), 0);
                sizes[position] = bytes.max(sizes[position]);
            }
        }
        self.remember(Inspected { compiled: site.0.clone(), stage: site.1, findings: inspector.findings() });
        let workspace = pool.borrow(backend, &sizes)?;
        Ok(ReadySweep { inspector, parametric, variants, workspace, listed: None })
    }

    fn remember(&self, inspected: Inspected<B>) {
        let mut recent = self.recent.lock().unwrap();
        if recent.len() == REMEMBERED_SWEEPS {
            recent.remove(0);
        }
        recent.push(inspected);
    }

    #[cfg(feature = "testing")]
    fn variant(
        &self,
        backend: &B,
        (compiled, stage): Site<'_, B>,
        body: &Body,
        schedule: &Schedule,
    ) -> Result<Option<Arc<SingleKernel<B>>>, Failure> {
        let key = (Arc::as_ptr(compiled).addr(), stage, schedule.variant, schedule.sizes.clone());
        let mut variants = self.variants.lock().unwrap();
        if !variants.contains_key(&key)
            && let Some(made) = stencil_compiler::gpu::Generated::of_variant(body, schedule, backend.limits().target())
        {
            variants.insert(key.clone(), (compiled.clone(), SingleKernel::build(backend, made)?.into()));
        }
        Ok(variants.get(&key).map(|(_, kernel)| kernel.clone()))
    }
}

pub(super) fn block_limits(limits: &Limits) -> BlockLimits {
    BlockLimits { max_block_size: limits.max_block_size, shared_bytes: limits.shared_bytes }
}

/// Adds the sweeps of a time tile to the report on it. If it has nothing else, they replace what the plan would tell.
pub(super) fn describe<B: Backend>(sweeps: &mut BTreeMap<usize, ReadySweep<'_, B>>, execution: &mut Execution) {
    let Some(first) = sweeps.values().next().map(|sweep| &sweep.inspector) else { return };
    let mut plans = Vec::new();
    match first.body.graph.stages.len() == sweeps.len() {
        true => execution.obstacle = first.obstacle().map(Arc::new),
        false => plans.push(execution.plan.to_string()),
    }
    plans.extend(sweeps.values_mut().map(|sweep| sweep.inspector.describe()));
    execution.plan = plans.join("; ").into();
}

impl<B: Backend> ReadySweep<'_, B> {
    /// Queues what is due at the step with this `counter`. `launch` gives the numbers that are not the inspector's.
    /// Tells how many launches that took.
    pub fn queue<'b>(
        &mut self,
        (counter, uniforms): (i64, &Uniforms<'_>),
        launch: &Launch<'_>,
        packs: &'b Packs<'b, B>,
        cells: impl Fn(&ArgumentKind) -> Member<'b, B>,
    ) -> Result<u32, Failure> {
        let Some(schedule) = self.inspector.at(counter, uniforms) else { return Ok(0) };
        if !self.listed.as_ref().is_some_and(|listed| Arc::ptr_eq(listed, &schedule)) {
            List::ALL.iter().try_for_each(|&list| self.workspace.upload(list as usize, contents(&schedule, list)))?;
            self.listed = Some(schedule.clone());
        }
        let variant = self.variants.get(&schedule.sizes).cloned();
        let (entry, (kernel, _)) = variant.as_ref().map_or(self.parametric, |it| (&it.entry, &it.kernel));
        let (threads, packs) = (schedule.threads(), packs.fill(entry, members(entry).map(&cells))?);
        let mut count = 0;
        for (first, blocks) in launches(&schedule, &self.inspector.body) {
            count += 1;
            let number = |scalar: ScalarArgument, ty: Type| match scalar {
                ScalarArgument::Sweep(number) => Value::I64(schedule.number(number, first)).cast(ty),
                ScalarArgument::Start(member) => packs.start(member),
                _ => launch.number(scalar, ty),
            };
            let (mut next_table, mut next_pack) = (List::ALL.len().., 0..);
            for (position, (ty, numbers)) in next_table.clone().zip(tables(entry)) {
                self.workspace.set_table(position, numbers.iter().map(|&scalar| number(scalar, ty)))?;
            }
            let argument = |parameter: &KernelArgument| match parameter.kind {
                ArgumentKind::Input(_) | ArgumentKind::Overwritable(_) | ArgumentKind::Output(_) => {
                    Argument::Buffer(cells(&parameter.kind).0)
                }
                ArgumentKind::Pack { .. } => Argument::Buffer(packs.get(next_pack.next().expect("it has no end"))),
                ArgumentKind::List(list) => Argument::Buffer(self.workspace.get(list as usize)),
                ArgumentKind::Table(_) => {
                    Argument::Buffer(self.workspace.get(next_table.next().expect("it has no end")))
                }
                ArgumentKind::SharedMemory => Argument::Shared(schedule.shared_bytes().max(size_of::<u64>())),
                ArgumentKind::Number(scalar) => Argument::Number(number(scalar, parameter.ty)),
                ArgumentKind::Store(_) | ArgumentKind::Additions(_) | ArgumentKind::Patch(_) => {
                    unreachable!("a sweep only writes in place")
                }
            };
            let size = backend::Launch { blocks: [blocks, 1, 1], block_size: [threads, 1, 1] };
            // SAFETY: the arguments follow the entry's own parameters. The lists and the shared memory are those of
            // this schedule, and the call's checks have shown the region's reads and writes to be inside the grids.
            unsafe { self.workspace.backend.launch_soon(kernel, size, entry.iter().map(argument)) }?;
        }
        packs.copy_back().map(|()| count)
    }
}

fn contents(schedule: &Schedule, list: List) -> &[u8] {
    match list {
        List::CopiedIn | List::CopiedOut => bytemuck::cast_slice(&schedule.cells[list as usize]),
        List::Tiles => bytemuck::cast_slice(&schedule.origins),
    }
}

/// The first tile or the diagonal of each launch, and its blocks.
fn launches(schedule: &Schedule, body: &Body) -> Vec<(i64, u32)> {
    if schedule.variant == Variant::Diagonals {
        let lines = schedule.region.count() / schedule.region.length(body.line_axis());
        let blocks = lines.div_ceil(schedule.threads() as usize) as u32;
        return (0..schedule.diagonals()).map(|diagonal| (diagonal, blocks)).collect();
    }
    schedule.wavefronts.iter().map(|tiles| (tiles.start as i64, tiles.len() as u32)).collect()
}
