//! One stage's visit to its region, tile by tile.

use super::axes::{ALONG, Shape};
use super::caches::Caches;
use super::gather::GatherSource;
use super::reduce::{self, Partial, Reduction};
use super::row::RowFunctions;
use super::simd::Simd;
use super::source::Source;
use super::stores::{StoreTrials, Stores};
use super::subtile::Sink;
use super::target::Target;
use super::tiling::Tiling;
use super::workspace::Workspace;
use super::{joint, scatter};
use crate::execute::host::memory::HostMemory;
use crate::execute::host::threads;
use std::array::from_fn;
use std::fmt;
use stencil_ir::cpu::ForallSchedule;
use stencil_ir::{Call, Cells, Graph, GridId, MAX_RANK, Node, Stage, Storage, Subnormals, Uniforms};

/// In a CPU schedule's instructions: the least work that repays waking other threads, and handing out one share.
pub(super) const LEAST_WORK_FOR_THREADS: f64 = 600_000.0;
pub(super) const LEAST_WORK_OF_A_SHARE: f64 = 100_000.0;

/// Memory bounds a stage that has fewer instructions.
const LEAST_COST: f64 = 10.0;

/// Extra shares let a thread that is ahead help one that is behind.
pub(super) const SHARES_PER_THREAD: usize = 4;

/// The totals of a share should stay in the second-level cache.
const BYTES_OF_TOTALS: usize = 256 << 10;
/// Shorter rows are copied whole, which costs less than three subtiles.
const NARROWEST_INTERIOR: usize = 256;

/// The buffer with each number.
pub(super) type Memory<'a> = [&'a HostMemory];

/// Totals that lack other shares' terms, each with its reduction's number.
pub(super) type Totals = Vec<(usize, Box<dyn Partial>)>;

/// What the passes of a call share.
pub(super) struct Setting<'a> {
    /// That of the executable.
    pub id: u64,
    pub graph: &'a Graph,
    pub call: &'a Call,
    pub storage: &'a Storage,
    pub uniforms: Uniforms<'a>,
    /// How many steps come before that of `uniforms`.
    pub step: usize,
    /// The patch of a region that moves has room for so many steps, which may therefore be fused.
    pub slots: usize,
    pub simd: Simd,
    pub store_trials: &'a StoreTrials,
}

impl Setting<'_> {
    fn rules_use_counter(&self, grid: GridId) -> bool {
        let mut any = false;
        for rule in self.graph.grids[grid.0].rules.as_flattened() {
            rule.map(|number| any |= self.graph.nodes.uses_counter(number));
        }
        any
    }
}

/// A stage with the numbers of one step.
#[derive(Clone)]
pub(super) struct Pass<'a> {
    pub stage: &'a Stage,
    pub schedule: &'a ForallSchedule,
    pub functions: RowFunctions,
    /// The stage's own, from which those two were chosen.
    usual: (&'a ForallSchedule, RowFunctions),
    pub simd: Simd,
    pub subnormals: Subnormals,
    pub region: Cells,
    pub uniforms: Vec<u64>,
    /// One for each view.
    pub sources: Vec<Source>,
    pub gathers: Vec<GatherSource>,
    pub targets: Vec<Target>,
    /// For each of those that is a patch, the target of its [`Pass::paste`].
    pasted: Vec<Target>,
    pub is_paste: bool,
    pub reductions: Vec<Reduction>,
    /// The size of each value that is reduced or scattered.
    pub term_sizes: Vec<usize>,
    /// Where no read needs a rule. The rest of the region is its boundary region.
    interior: Cells,
    /// What a thread takes at a time.
    shares: Tiling,
    /// The cells of a tile's plane, such that all the planes in use at once stay in the cache.
    plane: usize,
    /// Whether it writes more than the caches hold, to buffers that it does not read.
    may_stream: bool,
    /// Whether its buffers already hold the right cells outside the region.
    pub has_borders: bool,
}

impl<'a> Pass<'a> {
    pub fn new(setting: &Setting<'_>, stage: &'a Stage, schedule: &'a ForallSchedule, functions: RowFunctions) -> Self {
        let region = setting.uniforms.region(stage).padded();
        let (usual, moves) = ((schedule, functions), stage.region_moves(&setting.graph.nodes));
        let (schedule, skipped) = joint::schedule_for(schedule, &region);
        let (targets, pasted): (_, Vec<_>) =
            stage.updates().iter().map(|update| Target::new(setting, update, region, moves)).unzip();
        let terms = stage.values().skip(stage.updates().len());
        let mut pass = Pass {
            stage,
            schedule,
            functions: &functions[skipped..],
            usual,
            simd: setting.simd,
            subnormals: setting.uniforms.subnormals(),
            region,
            uniforms: Vec::new(),
            sources: Vec::new(),
            gathers: schedule.inputs.gathers.iter().map(|&gather| GatherSource::new(setting, gather)).collect(),
            targets,
            pasted: pasted.into_iter().flatten().collect(),
            is_paste: false,
            reductions: Vec::new(),
            term_sizes: terms.map(|term| setting.graph.nodes.ty(term.node).size()).collect(),
            interior: region,
            shares: Tiling::whole(region),
            plane: 0,
            may_stream: false,
            has_borders: false,
        };
        if !region.is_empty() {
            pass.sources = schedule.views().map(|view| Source::new(setting, &pass, view)).collect();
        }
        pass.take_numbers(setting);
        let planes = pass.sources.iter().map(Source::planes).sum::<usize>() + pass.targets.len();
        let is_large = pass.work() >= LEAST_WORK_FOR_THREADS;
        let caches = if is_large { Caches::of_this_machine() } else { Caches::USUAL };
        pass.plane = caches.near * 3 / 4 / (planes.max(1) * size_of::<f64>());
        let written = pass.targets.iter().map(|target| region.count() * target.ty.size()).sum::<usize>();
        let reads_target = schedule.revises.contains(&true)
            || pass.sources.iter().any(|source| source.is_overwritten || source.strides[ALONG] > 1);
        pass.may_stream = written > caches.last && !reads_target && stage.reductions().is_empty();
        if is_large && stage.scatter().is_none() {
            pass.shares = pass.share_out();
        }
        pass
    }

    /// The pass that copies its patches to their grids, if it has any. That one computes nothing.
    pub fn paste(&self) -> Option<Pass<'a>> {
        let (uniforms, sources, gathers, pasted, reductions, term_sizes) = Default::default();
        let (region, targets) = (Cells::EMPTY, Some(&self.pasted).filter(|all| !all.is_empty())?.clone());
        let (is_paste, may_stream) = (true, false);
        Some(Pass {
            region,
            uniforms,
            sources,
            gathers,
            targets,
            pasted,
            is_paste,
            reductions,
            term_sizes,
            may_stream,
            ..*self
        })
    }

    /// Whether anything about it differs from step to step.
    pub fn changes_with_time(&self, setting: &Setting<'_>) -> bool {
        let (nodes, stage) = (&setting.graph.nodes, self.stage);
        stage.values().map(|value| value.node).chain(stage.uniforms()).any(|node| nodes.uses_counter(node))
            || (0..setting.graph.grids.len()).any(|grid| setting.rules_use_counter(GridId(grid)))
    }

    /// Moves to the step of `setting`, working out again only what depends on the counter.
    pub fn advance(&mut self, setting: &Setting<'_>) {
        let nodes = &setting.graph.nodes;
        if self.stage.region_moves(nodes) {
            *self = Pass::new(setting, self.stage, self.usual.0, self.usual.1);
            return;
        }
        for (position, view) in self.schedule.views().enumerate().take(self.sources.len()) {
            let Node::Read(read) = &nodes[view.node] else { unreachable!("a view is of a read") };
            if nodes.uses_counter(view.node) || setting.rules_use_counter(read.grid) {
                self.sources[position] = Source::new(setting, self, view);
            }
        }
        for (source, &gather) in self.gathers.iter_mut().zip(&self.schedule.inputs.gathers) {
            if setting.rules_use_counter(gather.1) {
                *source = GatherSource::new(setting, gather);
            }
        }
        self.take_numbers(setting);
    }

    /// What is cheap enough to work out at every step.
    fn take_numbers(&mut self, setting: &Setting<'_>) {
        let rank = self.stage.rank();
        self.interior = self.sources.iter().fold(self.region, |interior, source| interior.intersection(&source.inside));
        if self.interior.is_empty() || self.interior.length(ALONG) < NARROWEST_INTERIOR.min(self.region.length(ALONG)) {
            self.interior = Cells::EMPTY;
        }
        self.uniforms.clear();
        self.uniforms.extend(self.schedule.inputs.uniforms.iter().map(|&node| setting.uniforms.get(node).bits()));
        let step = (setting.graph, setting.storage, &setting.uniforms);
        self.reductions.clear();
        self.reductions.extend(self.stage.reductions().iter().map(|it| Reduction::new(step, it, rank, setting.simd)));
    }

    /// In a CPU schedule's instructions.
    pub fn work(&self) -> f64 {
        self.region.count() as f64 * self.schedule.cost.max(LEAST_COST)
    }

    /// Tiles whose sides are multiples of these have only whole subtiles and jams, along all axes but the last.
    pub fn unit(&self) -> Shape {
        self.schedule.subtile
    }

    fn share_out(&self) -> Tiling {
        let bytes = |it: &Reduction| self.region.flattened(it.kept).count() * it.accumulator.bytes();
        let for_totals = self.reductions.iter().map(bytes).sum::<usize>() / BYTES_OF_TOTALS;
        let wanted = for_totals.max(SHARES_PER_THREAD * rayon::current_num_threads());
        let count = wanted.min((self.work() / LEAST_WORK_OF_A_SHARE) as usize);
        let kept = from_fn(|axis| self.reductions.iter().any(|reduction| reduction.kept[axis]));
        Tiling::shares(self.region, count, self.unit(), kept)
    }

    /// # Safety
    /// The pass was made under `setting`, `memory` has the buffers of its step, and nothing else uses those that it
    /// writes meanwhile.
    pub unsafe fn run(&self, setting: &Setting<'_>, memory: &Memory<'_>) {
        if let Some(scatter) = self.stage.scatter() {
            let grid = memory[setting.storage.buffer(scatter.version)];
            let layout = &setting.call.layouts[scatter.version.grid.0];
            if !self.region.is_empty() {
                // SAFETY: this is the only tile, and the stage does not read the buffer that it adds to. The region is
                // not cut into an interior and a boundary region, so its subtiles come in order.
                unsafe {
                    let mut add = |subtile: Cells, terms: &[_]| {
                        scatter::add(self.subnormals, (grid, layout), subtile.count(), terms)
                    };
                    self.compute((self.region, &Cells::EVERYWHERE), memory, Stores::Cached, &mut add);
                }
            }
            return;
        }
        // SAFETY: the shares are apart, and so are the parts of the grids around them.
        let run = |stores: Stores| unsafe {
            let totals = match self.shares.count() {
                0 => return self.run_tile(&Cells::EVERYWHERE, memory, stores, &mut Vec::new()),
                1 => self.run_share(self.shares.tile(0), memory, stores),
                count => {
                    let run_share = |number| self.run_share(self.shares.tile(number), memory, stores);
                    threads::share_out(count, run_share).into_iter().flatten().collect()
                }
            };
            self.finish(totals, memory);
        };
        if self.may_stream {
            setting.store_trials.run((setting.id, self.stage.updates()[0].version), self.region.count(), run)
        } else {
            run(Stores::Cached)
        }
    }

    /// Totals for the terms of `share`, with none yet.
    pub fn begin(&self, share: Cells) -> Totals {
        let begun = self.reductions.iter().filter(|_| !share.is_empty()).map(|reduction| reduction.begin(share));
        begun.enumerate().collect()
    }

    /// Combines the totals of all shares into the targets.
    ///
    /// # Safety
    /// Nothing else uses the targets meanwhile.
    pub unsafe fn finish(&self, totals: Totals, memory: &Memory<'_>) {
        if !totals.is_empty() {
            for (number, total) in reduce::merge_in_order(totals) {
                // SAFETY: the caller reserves the target.
                unsafe { total.finish(memory[self.reductions[number].buffer]) };
            }
        }
    }

    /// # Safety
    /// As for [`Pass::run`]; `share` is in the region, and no other thread works on it.
    unsafe fn run_share(&self, share: Cells, memory: &Memory<'_>, stores: Stores) -> Totals {
        let mut totals = self.begin(share);
        for tile in Tiling::for_cache(share, self.plane, self.unit()).tiles() {
            // A tile at the region's side keeps the border from there to the grid's.
            // SAFETY: within the region, the tile is in the share.
            unsafe { self.run_tile(&tile.opened(&self.region), memory, stores, &mut totals) };
        }
        let is_complete = |(number, _): &mut (usize, _)| {
            let reduction = &self.reductions[*number];
            self.reductions.iter().all(|other| reduction.keeps_clear_of(other))
                && reduction.has_all_terms(share, self.region)
        };
        for (number, total) in totals.extract_if(.., is_complete) {
            // SAFETY: no other share has a term for these cells, and the stage does not read their buffer.
            unsafe { total.finish(memory[self.reductions[number].buffer]) };
        }
        totals
    }

    /// Makes the cells of `tile` in each new version, inside the region or not, and adds its terms to `totals`.
    ///
    /// # Safety
    /// `memory` has the buffers of the pass's step. No other thread writes a cell that the tile reads, or uses one that
    /// it writes.
    pub unsafe fn run_tile(&self, tile: &Cells, memory: &Memory<'_>, stores: Stores, totals: &mut Totals) {
        let mut add = |subtile: Cells, terms: &[_]| {
            totals.iter_mut().zip(terms).for_each(|((_, total), Workspace(terms))| total.add(subtile, terms));
        };
        // SAFETY: the caller reserves the tile.
        unsafe {
            self.run_area(tile, memory, stores, &mut add);
            if !self.has_borders {
                self.targets.iter().for_each(|target| target.keep(tile, &self.region, memory));
            }
        }
    }

    /// # Safety
    /// As for [`Pass::run_tile`]; it computes the cells of `tile` that are in the region.
    unsafe fn run_area(&self, tile: &Cells, memory: &Memory<'_>, stores: Stores, sink: &mut Sink<'_>) {
        let area = tile.intersection(&self.region);
        if area.is_empty() {
            return;
        }
        let interior = area.intersection(&self.interior);
        // SAFETY: these are parts of the area.
        unsafe {
            if !interior.is_empty() {
                self.compute((interior, tile), memory, stores, sink);
            }
            if interior != area {
                area.without(&interior).for_each(|part| self.compute((part, tile), memory, stores, sink));
            }
        }
    }
}

impl fmt::Display for Pass<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shares.count() {
            0 | 1 => f.write_str("one thread")?,
            count => {
                let (shape, threads) = (self.shares.shape(), rayon::current_num_threads());
                write!(f, "{count} tiles of {:?} on a pool of {threads}", &shape[MAX_RANK - self.stage.rank()..])?;
            }
        }
        if self.joins_rows() {
            f.write_str(", short rows joined")?;
        }
        let in_place = !self.targets.is_empty() && self.targets.iter().all(|target| !target.keeps);
        match self.pasted.is_empty() {
            false => f.write_str(", through a patch"),
            true if in_place => f.write_str(", in place"),
            true => Ok(()),
        }
    }
}
