//! The sizes and the numbers of a time tile's launches.

use super::partials::{self, Teams};
use super::pipeline::Pipeline;
use super::tile::Tile;
use super::time_tile::Shape;
use super::{Area, Count, KernelArgument, Level, Pass, ScalarArgument, Slabs, Store, TimeTile, trees};
use crate::gpu::kernel::LANES;
use std::collections::BTreeMap;
use std::ops::Range;
use stencil_ir::{Accumulator, Boxes, Call, Cells, Graph, Node, Stage, Storage, Type, Uniforms, Value, Version};

/// The most blocks along y and z that every device takes.
const MAX_BLOCKS: usize = 65_535;

/// The most cells in one box of a boundary region, and those that a thread takes.
const MAX_BOX_CELLS: usize = 1 << 30;
const BOUNDARY_REGION_CELLS: usize = 2;
/// With more, a cell keeps memory busy by itself, and following the rules at every cell would cost much.
const FEW_LOADS: usize = 10;

/// One launch of a kernel.
#[derive(Clone, Debug)]
pub struct Launch<'a> {
    /// Its position in the time tile's module.
    pub kernel: usize,
    /// Blocks along x, y and z.
    pub blocks: [u32; 3],
    /// Threads along x, y and z.
    pub block_size: [u32; 3],
    /// The stage, if it is a sweep. This then stands for all the launches that its inspector lists.
    pub sweep: Option<usize>,
    time_tile: &'a TimeTile,
    call: &'a Call,
    uniforms: &'a Uniforms<'a>,
    copied: Vec<Version>,
    slab: Cells,
    interior: Cells,
    numbers: Numbers,
}

/// What only some kinds of kernel are told.
#[derive(Clone, Debug, Default)]
struct Numbers {
    overwritten: Option<Cells>,
    boxes: Vec<Cells>,
    chunk: u32,
    /// Along each axis.
    tiles: Vec<Range<usize>>,
    teams: Teams,
    /// Where it starts in each tree.
    levels: Vec<trees::Numbers>,
}

impl TimeTile {
    /// The bytes of each buffer that its reductions may need.
    pub fn store_bytes(
        &self,
        call: &Call,
        storage: &Storage,
        max_block_size: impl Fn(usize) -> u32,
    ) -> BTreeMap<Store, usize> {
        let (nodes, mut sizes) = (&self.graph.nodes, BTreeMap::new());
        let mut ask = |store: Store, bytes: usize| _ = sizes.insert(store, bytes.max(*sizes.get(&store).unwrap_or(&0)));
        ask(Store::Readers, size_of::<i32>());
        for (pass, kernel) in self.passes.iter().zip(self.kernels()) {
            let stages = &self.graph.stages[pass.stages.clone()];
            let reductions = Vec::from_iter(partials::reductions(stages));
            let Some(kernel) = kernel.filter(|_| !reductions.is_empty()) else { continue };
            let grow = |uniforms: &Uniforms| {
                let (launch, mut launches) = (Launch::new(self, (call, uniforms), pass, storage, kernel), Vec::new());
                launch.expand(pass, &max_block_size, &mut launches);
                let teams = launches.first().map_or(Teams::of_blocks(1, 1), |launch| launch.numbers.teams);
                for (number, tree) in trees::of(stages).into_iter().enumerate() {
                    let parts = tree.levels(teams).last().map_or(0, |root| root[Level::Below as usize]);
                    let [totals, groups] = [Count::Totals, Count::Groups].map(|count| tree.teams(teams).count(count));
                    ask(Store::Counters(number), parts.max(1) * groups * size_of::<i32>());
                    for position in tree.reductions {
                        let accumulator = reductions[position].accumulator(nodes);
                        ask(Store::Parts(position), parts * totals * accumulator.bytes());
                        if let Accumulator::Binned(sum) = accumulator {
                            ask(Store::Table(pass.stages.start, position), sum.table_length() * size_of::<i64>());
                        }
                    }
                }
            };
            Uniforms::new(&self.graph, call).at_each_step(stages[0].region_moves(nodes), grow).for_each(drop);
        }
        sizes
    }

    /// The launches of each pass, at the step of `uniforms`. A time tile that `is_repeated` at once leaves out what the
    /// next overwrites. Blocks whose size is given at launch shrink to their kernel's `max_block_size`.
    pub fn launches<'a>(
        &'a self,
        (call, uniforms): (&'a Call, &'a Uniforms<'a>),
        (storage, slabs): (&Storage, &Slabs),
        is_repeated: bool,
        max_block_size: impl Fn(usize) -> u32,
    ) -> impl Iterator<Item = Vec<Launch<'a>>> {
        self.passes.iter().zip(self.kernels()).map(move |(pass, kernel)| {
            let mut launches = Vec::new();
            let Some(kernel) = kernel else { return launches };
            let mut launch = Launch::new(self, (call, uniforms), pass, storage, kernel);
            if let Shape::Stream(_, pipeline) = &pass.shape
                && (is_repeated || pipeline.has_only_scratch_transients(&self.graph))
            {
                let regions = pipeline.transient.iter().map(|&(_, stage)| uniforms.region(&self.graph.stages[stage]));
                launch.numbers.overwritten = regions.reduce(|a, b| a.intersection(&b));
            }
            match slabs.boxes.get(&pass.stages.start) {
                Some(boxes) => launch.cover_boxes(pass, boxes, max_block_size(kernel), &mut launches),
                None => launch.expand(pass, &max_block_size, &mut launches),
            }
            launches
        })
    }
}

impl<'a> Launch<'a> {
    fn new(
        time_tile: &'a TimeTile,
        (call, uniforms): (&'a Call, &'a Uniforms<'a>),
        pass: &Pass,
        storage: &Storage,
        kernel: usize,
    ) -> Self {
        let stage = &time_tile.graph.stages[pass.stages.start];
        let copied: Vec<Version> = match &pass.shape {
            Shape::Stream(_, pipeline) => pipeline.outputs.iter().map(|&(version, _)| version).collect(),
            _ => stage.updates().iter().filter(|it| storage.copies(it)).map(|update| update.version).collect(),
        };
        let grids = copied.iter().map(|version| call.layouts[version.grid.0].cells());
        let region = Some(uniforms.region(stage)).filter(|_| !matches!(pass.shape, Shape::Stream(..)));
        let slab = region.into_iter().chain(grids).reduce(|a, b| a.hull(&b)).expect("a streaming kernel has an output");
        let (blocks, block_size, interior, numbers) = ([1; 3], [1; 3], slab, Numbers::default());
        Launch { kernel, blocks, block_size, sweep: None, time_tile, call, uniforms, copied, slab, interior, numbers }
    }

    /// Appends the launches of `pass`.
    fn expand(mut self, pass: &Pass, max_block_size: &impl Fn(usize) -> u32, launches: &mut Vec<Launch<'a>>) {
        // The stages that it carries run even so.
        if self.slab.is_empty() && pass.span == pass.stages && pass.inherits.is_none() {
            return;
        }
        let stages = &self.time_tile.graph.stages[pass.stages.clone()];
        match &pass.shape {
            Shape::Plain(plain) if stages[0].scatter().is_some() => {
                // A row of blocks for each scatter, with a thread for each cell that may be added to.
                let cells = self.time_tile.graph.stages[pass.span.clone()].iter().filter_map(|stage| {
                    let scatter = stage.scatter()?;
                    let additions = self.uniforms.region(stage).count() * scatter.additions.len();
                    Some(additions.min(self.call.layouts[scatter.version.grid.0].cell_count()))
                });
                self.slab = Cells::whole(&[cells.fold(1, usize::max)]);
                self.cover_slab(plain.block, max_block_size(self.kernel));
                self.blocks[1] = pass.span.len() as u32;
            }
            Shape::Plain(plain) => self.cover_slab(plain.block, max_block_size(self.kernel)),
            Shape::BoundaryRegion => unreachable!("a boundary region's stage has boxes"),
            Shape::Slab => {
                let (boxes, most) = (Boxes::from_iter([self.slab]), max_block_size(self.kernel));
                return self.cover_boxes(pass, &boxes, most, launches);
            }
            Shape::Scalars | Shape::Carried => {}
            Shape::Sweep => self.sweep = Some(pass.stages.start),
            &Shape::Reduce { batch } => {
                let kept = partials::kept_axes(&stages[0]);
                self.cover_teams(Teams::of_terms(&self.slab, kept, batch, max_block_size(self.kernel)));
            }
            Shape::March(march, pipeline) => {
                self.cover_grid(pipeline, march.block_size(pipeline.axes), march.tile_size(pipeline.axes), march.chunk);
            }
            Shape::Stream(stream, pipeline) => {
                let tile = Tile::new(pipeline, *stream);
                let useful = tile.useful().map(i32::unsigned_abs);
                self.cover_grid(pipeline, [LANES, tile.warps as u32], useful, stream.chunk);
                let regions = stages.iter().filter(|stage| !stage.is_edge()).map(|stage| self.uniforms.region(stage));
                let inside = regions.fold(self.slab, |interior, cells| interior.intersection(&cells));
                let inside = pipeline.sources().fold(inside, |cells, source| source.within(&self.call.layouts, &cells));
                self.interior =
                    pipeline.columns().into_iter().fold(inside, |cells, index| beside(&cells, index.into()));
            }
        }
        self.fold(stages, launches);
    }

    /// Appends this launch, and then those that fold the parts of its totals if its kernel cannot.
    fn fold(mut self, stages: &[Stage], launches: &mut Vec<Launch<'a>>) {
        let (trees, teams, first) = (trees::of(stages), self.numbers.teams, launches.len());
        let levels = Vec::from_iter(trees.iter().map(|tree| tree.levels(teams)));
        self.numbers.levels = levels.iter().map(|levels| levels[0]).collect();
        launches.push(self);
        for (number, (tree, levels)) in trees.iter().zip(levels).enumerate() {
            for &level in &levels[1..] {
                let mut fold = launches[first].clone();
                fold.blocks[0] = (level[Level::Made as usize] * tree.teams(teams).count(Count::Groups)) as u32;
                (fold.numbers.teams.visits, fold.numbers.chunk) = (false, 0);
                fold.numbers.levels.fill(Default::default());
                fold.numbers.levels[number] = level;
                launches.push(fold);
            }
        }
    }

    /// Whether a kernel that takes these `arguments` needs it. One with fences, and so with counters or tables, takes one launch.
    pub fn is_needed(&self, arguments: &[KernelArgument]) -> bool {
        let counts = |argument: &KernelArgument| argument.kind.stores().any(Store::holds_zeros);
        self.numbers.levels.is_empty() || self.numbers.teams.visits || !arguments.iter().any(counts)
    }

    fn cover_slab(&mut self, [x, y]: [u32; 2], max_block_size: u32) {
        let rank = self.slab.rank();
        let lengths: [usize; 3] =
            std::array::from_fn(|direction| rank.checked_sub(direction + 1).map_or(1, |axis| self.slab.length(axis)));
        // A thin slab hands the threads that it cannot use to the other directions.
        let mut threads = ((x * y).min(max_block_size)) as usize;
        let wanted = [if lengths[1] == 1 { threads } else { x as usize }, threads, 64];
        for direction in 0..3 {
            let size = wanted[direction].min(lengths[direction].next_power_of_two()).min(threads);
            threads /= size;
            self.block_size[direction] = size as u32;
            let limit = if direction == 0 { i32::MAX as usize / size } else { MAX_BLOCKS };
            self.blocks[direction] = lengths[direction].div_ceil(size).min(limit) as u32;
        }
    }

    /// Appends the launches for the cells of `boxes` that are in its slab.
    fn cover_boxes(self, pass: &Pass, boxes: &Boxes, max_block_size: u32, launches: &mut Vec<Launch<'a>>) {
        let (size, graph) = (max_block_size.min(256), &self.time_tile.graph);
        let layers = box_layers(graph, &graph.stages[pass.stages.start]);
        let threads = |cells: &Cells| {
            let groups = cells.count() / cells.length(0) * cells.length(0).div_ceil(layers);
            groups.div_ceil(BOUNDARY_REGION_CELLS / layers)
        };
        for boxes in boxes.within(&self.slab).apart(MAX_BOX_CELLS).chunks(box_count(self.slab.rank())) {
            let most = boxes.iter().map(threads).max().unwrap_or(0);
            let blocks = [most.div_ceil(size as usize) as u32, boxes.len() as u32, 1];
            let numbers = Numbers { boxes: boxes.to_vec(), ..Numbers::default() };
            launches.push(Launch { blocks, block_size: [size, 1, 1], numbers, ..self.clone() });
        }
    }

    fn cover_grid(&mut self, pipeline: &Pipeline, block: [u32; 2], tile: [u32; 2], chunk: u32) {
        let whole = pipeline.hull(&self.call.layouts);
        let covered =
            if pipeline.is_partial { self.slab } else { whole }.ranges().zip(pipeline.axes.sizes(tile, chunk));
        let along =
            |(cells, size): (Range<i64>, usize)| cells.start as usize / size..(cells.end as usize).div_ceil(size);
        let (tiles, chunk) = match self.slab.is_empty() {
            true => (vec![0..1; self.slab.rank()], 0),
            false => (covered.map(along).collect(), chunk),
        };
        let blocks: usize = tiles.iter().map(Range::len).product();
        self.blocks[0] = blocks.try_into().expect("a grid in memory has fewer tiles than that");
        self.block_size = [block[0], block[1], 1];
        self.numbers.teams = Teams::of_blocks(blocks, (block[0] * block[1]) as usize);
        (self.numbers.tiles, self.numbers.chunk) = (tiles, chunk);
    }

    fn cover_teams(&mut self, teams: Teams) {
        self.blocks[0] = teams.blocks().try_into().expect("a grid in memory has fewer totals than that");
        (self.block_size, self.numbers.teams) = ([teams.block_size() as u32, 1, 1], teams);
    }

    /// The value of a number that the kernel takes as `ty`.
    pub fn number(&self, scalar: ScalarArgument, ty: Type) -> Value {
        let layouts = &self.call.layouts;
        ty.of(match scalar {
            ScalarArgument::Uniform(node) => return self.uniforms.get(node).cast(ty),
            ScalarArgument::ReciprocalPart(node, part) => return part.of(self.uniforms.get(node)),
            ScalarArgument::Extent(grid, axis) => layouts[grid.0].shape()[axis] as i64,
            ScalarArgument::Stride(grid, axis) => layouts[grid.0].stride(axis) as i64,
            ScalarArgument::Copies(version) => self.copied.contains(&version).into(),
            ScalarArgument::Bound(area, axis, end) => {
                let cells = self.cells(area).filter(|cells| !cells.is_empty());
                cells.map_or(0, |cells| [cells.start[axis], cells.end[axis]][end])
            }
            ScalarArgument::Reducing(count) => self.numbers.teams.count(count) as i64,
            ScalarArgument::Folding(tree, level) => self.numbers.levels[tree][level as usize] as i64,
            ScalarArgument::Sweep(_) => unreachable!("the inspector gives the numbers of a sweep"),
            ScalarArgument::Start(_) => unreachable!("whoever fills a pack gives these"),
            ScalarArgument::Chunk => self.numbers.chunk.into(),
            ScalarArgument::Tiles(axis) => self.numbers.tiles[axis].len() as i64,
            ScalarArgument::SkippedTiles(axis) => self.numbers.tiles[axis].start as i64,
        })
    }

    fn cells(&self, area: Area) -> Option<Cells> {
        match area {
            Area::Region(stage) => Some(self.uniforms.region(&self.time_tile.graph.stages[stage])),
            Area::Slab => Some(self.slab),
            Area::Interior => Some(self.interior),
            Area::Overwritten => self.numbers.overwritten,
            Area::Box(number) => self.numbers.boxes.get(number).copied(),
        }
    }
}

/// The larger part of `cells` that lies to one side of `index` along the last axis.
fn beside(cells: &Cells, index: i64) -> Cells {
    let (axis, last) = (cells.rank() - 1, cells.range(cells.rank() - 1));
    let is_early = index < last.start.midpoint(last.end);
    cells.with(axis, if is_early { last.start.max(index + 1)..last.end } else { last.start..last.end.min(index) })
}

/// How many cells of a box, which follow each other along axis 0, a thread computes before it stores any. A short
/// stage would otherwise have too few loads on their way.
pub(crate) fn box_layers(graph: &Graph, stage: &Stage) -> usize {
    let elements = graph.nodes.elements(stage.values());
    let loads = elements.iter().filter(|it| matches!(graph.nodes[it.node], Node::Read(_) | Node::Gather(..)));
    if stage.rank() > 1 && loads.count() <= FEW_LOADS { BOUNDARY_REGION_CELLS } else { 1 }
}

/// The boxes of one launch: one for each face of a grid.
pub(crate) fn box_count(rank: usize) -> usize {
    2 * rank
}
