//! A plan applied to a segment: its unrolled graph, cut into passes.

use super::boundary_region::BoundaryRegion;
use super::launch::box_layers;
use super::pipeline::Pipeline;
use super::plan::{Mapping, March, Part, Plain, Plan, Stream, entry};
use super::tile::Tile;
use super::tiling::{MAX_TILED_EXTENT, Tiling, versions_made};
use super::{Slabs, carrying, fission, partials, with_layers};
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use stencil_ir::Layout;
use stencil_ir::{BufferUse, Call, Cells, Footprint, Frozen, Stage, StageKind, Storage, Uniforms, Version};

/// Why a plan cannot run a segment.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Unfit {
    #[error("a size is zero or out of range")]
    Sizes,
    #[error("the halo leaves nothing of a tile")]
    Halo,
}

/// A region of fewer cells is done before the device is full.
const LEAST_SLAB: usize = 1 << 12;

/// The kernel of a pass.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Plain(Plain),
    Reduce {
        batch: usize,
    },
    Sweep,
    /// One thread, for scalar stages.
    Scalars,
    /// None, since that of another pass runs this scalar stage or scatter.
    Carried,
    /// A stage on the boxes of a boundary region.
    BoundaryRegion,
    /// The same kernel, for a stage of a boundary region that takes all of its own region.
    Slab,
    March(March, Pipeline),
    Stream(Stream, Pipeline),
}

impl Shape {
    /// The shape that needs no tiles.
    fn plain(graph: &Frozen, stage: &Stage, plain: Plain) -> Shape {
        match &stage.kind {
            StageKind::Sweep(_) => Shape::Sweep,
            StageKind::Forall(forall) if !forall.reductions.is_empty() => {
                Shape::Reduce { batch: partials::batch(&graph.nodes, stage) }
            }
            _ => Shape::Plain(plain),
        }
    }

    fn stream(stream: Stream, pipeline: Pipeline) -> Result<Shape, Unfit> {
        let pipeline = pipeline.with_homes(stream.homes).timed_for_exchange(stream.timing);
        let is_useful = Tile::new(&pipeline, stream).useful().iter().all(|&cells| cells > 0);
        if is_useful { Ok(Shape::Stream(stream, pipeline)) } else { Err(Unfit::Halo) }
    }
}

/// Stages that run as one kernel.
#[derive(Clone, Debug)]
pub struct Pass {
    pub(crate) stages: Range<usize>,
    /// Those, with the stages around them that it carries.
    pub(crate) span: Range<usize>,
    /// With fences: whether it leaves its sums, and those scalar stages, to the next kernel.
    pub(crate) bequeaths: bool,
    /// For that kernel: the position of the stage with the sums, and the span of its pass.
    pub(crate) inherits: Option<(usize, Range<usize>)>,
    pub(crate) shape: Shape,
    /// The versions whose regions it computes in patches.
    pub(crate) patched: Vec<Version>,
}

impl Pass {
    fn of(stages: Range<usize>, shape: Shape) -> Pass {
        Pass { span: stages.clone(), stages, bequeaths: false, inherits: None, shape, patched: Vec::new() }
    }

    /// The position of its first stage in the time tile's graph.
    pub fn first_stage(&self) -> usize {
        self.stages.start
    }

    /// Whether it has a kernel of its own.
    pub(crate) fn has_kernel(&self) -> bool {
        !matches!(self.shape, Shape::Carried)
    }

    /// The word by which reports and profilers know its kernel.
    pub(crate) fn kind(&self, graph: &Frozen) -> &'static str {
        match self.shape {
            Shape::Plain(_) if graph.stages[self.stages.start].scatter().is_some() => "scattering",
            Shape::Plain(_) => "plain",
            Shape::Reduce { .. } => "reducing",
            Shape::Sweep => "sweeping",
            Shape::Scalars | Shape::Carried => "scalar",
            Shape::BoundaryRegion | Shape::Slab => "boundary",
            Shape::March(..) => "marching",
            Shape::Stream(..) => "streaming",
        }
    }

    /// The same with a marching kernel's pipeline timed, which is most of the work for a long formula.
    fn timed(&self) -> Pass {
        let Shape::March(march, pipeline) = &self.shape else { return self.clone() };
        let pipeline = if march.computes_planes { pipeline.clone().with_computed_planes() } else { pipeline.clone() };
        Pass::of(self.stages.clone(), Shape::March(march.clone(), pipeline.timed_for_reloading()))
    }

    /// The pass that `part` makes of the stages from `first` on, before it is [timed](Pass::timed).
    fn new(tiling: &Tiling, first: usize, part: &Part) -> Result<Pass, Unfit> {
        let (stage, mut stages) = (&tiling.graph.stages[first], first..first + 1);
        let shape = match &part.mapping {
            Mapping::Plain(plain) => Shape::plain(tiling.graph, stage, *plain),
            Mapping::March(march) if tiling.marches(first) => {
                let pipeline = tiling.pipeline(stages.clone(), march.walk);
                // A thread's cells must not run on into the next row.
                Shape::March(March { cells: march.cells.min(pipeline.alignment), ..march.clone() }, pipeline)
            }
            &Mapping::Stream(stream) if let Some(run) = tiling.longest_run(first, part.stages as usize) => {
                stages = run;
                Shape::stream(stream, tiling.pipeline(stages.clone(), stream.walk))?
            }
            _ => Shape::plain(tiling.graph, stage, Plain::USUAL),
        };
        Ok(Pass::of(stages, shape))
    }
}

/// The kernels that advance a segment by a plan's depth.
#[derive(Clone, Debug)]
pub struct TimeTile {
    /// The plan that it follows.
    pub plan: Plan,
    /// The segment, unrolled to the plan's depth.
    pub graph: Frozen,
    /// The kernels, in order.
    pub passes: Vec<Pass>,
    pub(crate) boundary_region: Option<BoundaryRegion>,
    /// What each stage reads.
    pub footprints: Vec<Footprint>,
    /// The layouts of the grids that it adds: layers, and those that cuts and reductions store values in.
    added: Vec<Layout>,
}

impl TimeTile {
    /// The time tile of one step in plain kernels, which suits every call.
    pub(crate) fn plain(graph: &Frozen, plain: Plain) -> TimeTile {
        let passes =
            graph.stages.iter().enumerate().map(|(at, stage)| Pass::of(at..at + 1, Shape::plain(graph, stage, plain)));
        TimeTile::of(Plan::uniform(1, Mapping::Plain(plain)), graph.clone(), passes.collect()).carrying_scalars()
    }

    fn of(plan: Plan, graph: Frozen, mut passes: Vec<Pass>) -> TimeTile {
        carrying::share_scatters(&graph, &mut passes);
        let footprints = graph.stages.iter().map(|stage| Footprint::of(&graph, stage)).collect();
        TimeTile { plan, graph, passes, boundary_region: None, footprints, added: Vec::new() }
    }

    /// The same, with patches for the regions that are small in `call`.
    fn with_patches(mut self, call: &Call) -> TimeTile {
        let first = Uniforms::new(&self.graph, call);
        for pass in self.passes.iter_mut().filter(|pass| matches!(pass.shape, Shape::Plain(_) | Shape::Reduce { .. })) {
            let (stage, footprint) = (&self.graph.stages[pass.stages.start], &self.footprints[pass.stages.start]);
            pass.patched = footprint.patched(&self.graph, stage, call, &first);
        }
        self
    }

    /// The same, where large plain stages take several cells at once.
    fn with_slabs(mut self, call: &Call) -> TimeTile {
        let first = Uniforms::new(&self.graph, call);
        for pass in self.passes.iter_mut().filter(|it| matches!(it.shape, Shape::Plain(_)) && it.patched.is_empty()) {
            let stage = &self.graph.stages[pass.stages.start];
            if stage.scatter().is_none()
                && box_layers(&self.graph, stage) > 1
                && first.region(stage).count() >= LEAST_SLAB
            {
                pass.shape = Shape::Slab;
            }
        }
        self
    }

    fn carrying_scalars(mut self) -> TimeTile {
        carrying::assign(&self.graph, &mut self.passes);
        self
    }

    /// Whether any of its kernels writes to a patch, which those of `TimeTile::plain` never do.
    pub fn has_patches(&self) -> bool {
        self.passes.iter().any(|pass| !pass.patched.is_empty())
    }

    /// The time tile of `plan`. It gives right results for every call with the same layouts.
    pub fn new(graph: &Frozen, call: &Call, plan: &Plan) -> Result<TimeTile, Unfit> {
        if !has_valid_sizes(plan) {
            return Err(Unfit::Sizes);
        }
        // The baseline's kernels were made before any shape was known.
        let is_baseline = *plan == Plan::baseline();
        let (graph, layered) =
            if is_baseline { (Cow::Borrowed(graph), Cow::Borrowed(call)) } else { with_layers(graph, call) };
        let (cut, extended) = fission::cut(&graph, &layered, &plan.cuts);
        let (time_tile, extended) = match TimeTile::split(&cut, &extended, plan)? {
            Some(split) => split,
            None => (TimeTile::unsplit(&cut, &extended, plan)?, extended),
        };
        Ok(TimeTile { added: extended.layouts[call.layouts.len()..].to_vec(), ..time_tile })
    }

    /// `call`, with the layouts of the grids that it has added. All its methods take that.
    pub fn extend<'a>(&self, call: &'a Call) -> Cow<'a, Call> {
        match self.added.is_empty() {
            true => Cow::Borrowed(call),
            false => Cow::Owned(Call { layouts: [&call.layouts[..], &self.added].concat(), ..call.clone() }),
        }
    }

    /// That with a boundary region, and its call, if `plan` asks for one and `graph` can have it.
    fn split(graph: &Frozen, call: &Call, plan: &Plan) -> Result<Option<(TimeTile, Call)>, Unfit> {
        let Some(&Part { mapping: Mapping::Stream(stream), .. }) = plan.parts.first().filter(|_| plan.is_split) else {
            return Ok(None);
        };
        let Some((graph, call, boundary_region)) = BoundaryRegion::new(graph, call, plan.depth as usize) else {
            return Ok(None);
        };
        let (first, pipeline) =
            (boundary_region.interior_stages, boundary_region.pipeline(&graph, &call.layouts, stream.walk));
        let interior = Pass::of(0..first, Shape::stream(stream, pipeline)?);
        let others = graph.stages.iter().enumerate().skip(first).map(|(at, stage)| {
            let is_confined = boundary_region.confines(stage);
            Pass::of(
                at..at + 1,
                if is_confined { Shape::BoundaryRegion } else { Shape::plain(&graph, stage, Plain::USUAL) },
            )
        });
        let passes = [interior].into_iter().chain(others).collect();
        let time_tile = TimeTile::of(plan.clone(), graph, passes).with_patches(&call).with_slabs(&call);
        Ok(Some((TimeTile { boundary_region: Some(boundary_region), ..time_tile }, call)))
    }

    fn unsplit(graph: &Frozen, call: &Call, plan: &Plan) -> Result<TimeTile, Unfit> {
        let graph = graph.unrolled(plan.depth as usize);
        crate::check::graph("fission and unrolling", &graph);
        let tiling = Tiling::new(&graph, call);
        if let Some(&Part { mapping: Mapping::Stream(stream), stages }) = plan.parts.first().filter(|_| plan.depth > 1)
            && stages as usize >= graph.stages.len()
            && let Some(graph) = super::with_selects(&tiling)
        {
            let all = 0..graph.stages.len();
            let pass =
                Pass::of(all.clone(), Shape::stream(stream, Tiling::new(&graph, call).pipeline(all, stream.walk))?);
            return Ok(TimeTile::of(plan.clone(), graph, vec![pass]));
        }
        let mut passes: Vec<Pass> = Vec::new();
        let mut first = 0;
        while first < graph.stages.len() {
            let part = entry(&plan.parts, passes.len()).ok_or(Unfit::Sizes)?;
            passes.push(Pass::new(&tiling, first, part)?);
            first = passes[passes.len() - 1].stages.end;
        }
        if passes.iter().any(|pass| matches!(pass.shape, Shape::March(..))) {
            passes = crate::gpu::parallel::map(&passes, Pass::timed);
        }
        Ok(TimeTile::of(plan.clone(), graph, passes).with_patches(call).carrying_scalars())
    }

    /// Whether it takes less time among others than alone: it then stores less, or the host lays out its boundary
    /// region while the one before it runs.
    pub fn is_faster_repeated(&self) -> bool {
        let stores_less = |pass: &Pass| matches!(&pass.shape, Shape::Stream(_, it) if !it.transient.is_empty());
        self.boundary_region.is_some() || self.passes.iter().any(stores_less)
    }

    /// The boxes of its boundary region, if it starts at the step of `uniforms`.
    pub fn slabs(&self, call: &Call, uniforms: &Uniforms<'_>) -> Slabs {
        self.boundary_region.as_ref().map_or_else(Slabs::default, |region| region.slabs(&self.graph, call, uniforms))
    }

    /// Its passes in runs that can be compiled apart: each alone, but those of a boundary region together.
    pub fn modules(&self) -> impl Iterator<Item = &[Pass]> {
        self.passes.chunk_by(|pass, _| self.boundary_region.is_some() && pass.stages.start > 0)
    }

    /// Each kernel of its module, in words for people.
    pub fn describe(&self) -> Vec<String> {
        let of_pass = |pass: &Pass| {
            let scatters = self.graph.stages[pass.span.clone()].iter().filter(|stage| stage.scatter().is_some());
            let stages = self.graph.stages[pass.stages.clone()].iter().chain(scatters);
            let lines: BTreeSet<u32> = stages.map(|stage| stage.line).collect();
            let lines = lines.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
            format!("{} kernel for line {lines}", pass.kind(&self.graph))
        };
        self.passes.iter().filter(|pass| pass.has_kernel()).map(of_pass).collect()
    }

    /// The position of each pass's kernel among those of its module, if it has one.
    pub fn kernels(&self) -> impl Iterator<Item = Option<usize>> {
        let mut positions = 0..;
        self.passes.iter().map(move |pass| pass.has_kernel().then(|| positions.next())?)
    }

    fn versions_read(&self, pass: &Pass) -> impl Iterator<Item = Version> {
        self.footprints[pass.stages.clone()].iter().flat_map(Footprint::versions)
    }

    /// The bytes that each pass reads and writes, if each visits a cell once.
    pub fn bytes_moved(&self, call: &Call, uniforms: &Uniforms<'_>, (storage, slabs): (&Storage, &Slabs)) -> Vec<u64> {
        let of_pass = |pass: &Pass| {
            let stages = &self.graph.stages[pass.stages.clone()];
            let made: BTreeSet<Version> = stages.iter().flat_map(Stage::changes).map(|(version, _)| version).collect();
            let read: BTreeSet<Version> = self.versions_read(pass).collect();
            let stored = made.iter().filter(|&&version| match &pass.shape {
                Shape::Stream(_, pipeline) => {
                    let is_unread = pipeline.is_transient(version) && pipeline.has_only_scratch_transients(&self.graph);
                    !is_unread && pipeline.outputs.iter().any(|output| output.0 == version)
                }
                _ => true,
            });
            let region = uniforms.region(&stages[0]);
            let points = match slabs.boxes.get(&pass.stages.start) {
                Some(boxes) => boxes.within(&region).apart(usize::MAX).iter().map(Cells::count).sum(),
                None => stages.iter().map(|stage| uniforms.region(stage).count()).max().unwrap_or(0),
            };
            // A sweep names what it reads of its own grids by the version that it makes.
            let is_read = |version: &&Version| !made.contains(version) || matches!(pass.shape, Shape::Sweep);
            let layouts = read.iter().filter(is_read).chain(stored).map(|version| &call.layouts[version.grid.0]);
            let copied = match pass.shape {
                Shape::BoundaryRegion | Shape::Stream(..) => 0,
                _ => storage.copied_bytes(&self.graph, &stages[0], call, uniforms),
            };
            let bytes = layouts.map(|layout| (points.min(layout.cell_count()) * layout.ty().size()) as u64);
            copied + bytes.sum::<u64>()
        };
        self.passes.iter().map(of_pass).collect()
    }

    /// What each pass reads and writes in this call.
    pub fn traffic(&self, call: &Call) -> Vec<BufferUse> {
        let of_pass = |pass: &Pass| {
            let (stages, footprint) = (&self.graph.stages[pass.stages.clone()], &self.footprints[pass.stages.start]);
            match &pass.shape {
                Shape::Plain(_)
                | Shape::Slab
                | Shape::Reduce { .. }
                | Shape::Sweep
                | Shape::Scalars
                | Shape::Carried => {
                    let traffic = footprint.traffic(&self.graph, &stages[0], call, true);
                    traffic.within_region(&self.graph, &stages[0], call, &pass.patched)
                }
                Shape::BoundaryRegion => {
                    let mut traffic = footprint.traffic(&self.graph, &stages[0], call, true);
                    for (version, overwritten) in &mut traffic.writes {
                        let of_the_interior =
                            self.boundary_region.as_ref().and_then(|it| it.finished.get(version)).copied();
                        traffic.reads.extend(of_the_interior);
                        *overwritten = of_the_interior.or(*overwritten);
                    }
                    traffic
                }
                // Whole accesses are stored, so a cell beside the region is written too.
                Shape::March(..) => footprint.traffic(&self.graph, &stages[0], call, false),
                Shape::Stream(_, pipeline) => {
                    let made: BTreeSet<Version> = versions_made(stages).collect();
                    let replaced = stages.iter().flat_map(Stage::changes).map(|(_, previous)| previous);
                    let reads = self.versions_read(pass).chain(replaced).filter(|version| !made.contains(version));
                    let totals = partials::reductions(stages).map(|it| (it.version, Some(it.previous)));
                    let writes = pipeline.outputs.iter().map(|&(version, _)| (version, None)).chain(totals);
                    BufferUse { reads: reads.collect(), writes: writes.collect(), ..BufferUse::default() }
                }
            }
        };
        // A layer needs no buffer.
        let updates = self.graph.stages.iter().flat_map(Stage::updates);
        let layers = BTreeSet::from_iter(updates.filter(|update| update.layer.is_some()).map(|update| update.version));
        let without_layers = |mut traffic: BufferUse| {
            traffic.writes.retain(|(version, _)| !layers.contains(version));
            traffic
        };
        self.passes.iter().map(of_pass).map(without_layers).collect()
    }
}

fn has_valid_sizes(plan: &Plan) -> bool {
    let within = |limit: u32, sizes: &[u32]| sizes.iter().all(|size| (1..=limit).contains(size));
    let is_width = |cells: u32| cells.is_power_of_two() && cells <= 16;
    let is_valid = |part: &Part| match part.mapping {
        Mapping::Plain(Plain { block }) => within(1024, &block),
        Mapping::March(March { cells, rows, block: [x, y], resident, unroll, chunk, .. }) => {
            is_width(cells)
                && within(16, &[rows])
                && within(1024, &[x, y, resident, unroll])
                && within(MAX_TILED_EXTENT as u32, &[chunk])
        }
        Mapping::Stream(Stream { cells, rows, warps, resident, ahead, unroll, chunk, .. }) => {
            is_width(cells)
                && within(32, &[rows, rows.saturating_mul(cells), warps, resident, unroll, ahead.saturating_sub(1)])
                && within(MAX_TILED_EXTENT as u32, &[chunk])
        }
    };
    within(64, &[plan.depth]) && plan.parts.iter().all(is_valid)
}
