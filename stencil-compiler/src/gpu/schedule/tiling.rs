//! Which stages suit the kernels that cover a whole grid with tiles.

use super::pipeline::Pipeline;
use super::ranges::Ranges;
use super::{fusion, partials};
use stencil_ir::{Call, Footprint, Frozen, Graph, GridId, Layout, Stage, Uniforms, Update, Version};

use std::collections::BTreeSet;
use std::ops::Range;

/// Kernels with tiles index each axis with an `i32`, and need space for halos and images.
pub(crate) const MAX_TILED_EXTENT: usize = 1 << 29;

/// A stage that reaches farther has nothing to gain from holding its neighbours.
pub(crate) const MAX_TILED_REACH: i32 = 64;

/// A stage of more values does not fit in the registers, and would take long to schedule.
const MAX_TILED_NODES: usize = 8000;

/// Each takes registers, and a tenth of a second or more to compile.
const MAX_FUSED_TOTALS: usize = 8;

pub(crate) struct Tiling<'a> {
    pub graph: &'a Frozen,
    pub call: &'a Call,
    /// For each stage whose size and reach suit tiles, how much of its grid it covers.
    covers: Vec<Option<Cover>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cover {
    /// At least a quarter.
    Much,
    /// Less, but the grid is so small that a kernel may as well visit all of it.
    Little,
    Patch,
}

impl<'a> Tiling<'a> {
    pub fn new(graph: &'a Frozen, call: &'a Call) -> Tiling<'a> {
        let uniforms = Uniforms::new(graph, call);
        let fits = call.layouts.iter().flat_map(Layout::shape).all(|&extent| extent <= MAX_TILED_EXTENT);
        let cover = |stage: &Stage| {
            let cells = call.layouts[tiled_grid(graph, &call.layouts, stage)?.0].cell_count();
            let footprint = graph.nodes.footprint(stage.values());
            let mut corners = footprint.values().flat_map(|reach| [reach.low.0, reach.high.0]).flatten();
            let suits = fits
                && values_computed(graph, stage) <= MAX_TILED_NODES
                && corners.all(|distance| distance.abs() <= MAX_TILED_REACH);
            suits.then_some(match uniforms.region(stage).count() < cells / 4 {
                false => Cover::Much,
                true if cells <= 1 << 16 => Cover::Little,
                true => Cover::Patch,
            })
        };
        Tiling { graph, call, covers: graph.stages.iter().map(cover).collect() }
    }

    /// Whether the stage at `position` suits tiles that cover all of its grid.
    pub fn suits(&self, position: usize) -> bool {
        self.covers[position].is_some_and(|cover| cover != Cover::Patch)
    }

    /// The grid that those tiles cover.
    pub fn grid(&self, position: usize) -> GridId {
        tiled_grid(self.graph, &self.call.layouts, &self.graph.stages[position]).expect("the stage suits tiles")
    }

    /// Whether a marching kernel can compute the stage at `position`.
    pub fn marches(&self, position: usize) -> bool {
        let (stage, layouts) = (&self.graph.stages[position], &self.call.layouts);
        // A thread has one total for all its cells, and enough of them only if it has rows.
        let reduces_whole = stage.rank() > 1 && !partials::kept_axes(stage).contains(&true);
        let shapes = stage.updates().iter().map(|update| layouts[update.version.grid.0].shape());
        self.covers[position].is_some()
            && (stage.reductions().is_empty() || reduces_whole)
            && BTreeSet::from_iter(shapes).len() <= 1
            && (self.suits(position) && !stage.is_edge() || self.has_rows_in_place(position))
    }

    /// Whether a stage has rows of several cells, and needs no patch and no copy of its grids.
    fn has_rows_in_place(&self, position: usize) -> bool {
        let (graph, stage) = (self.graph, &self.graph.stages[position]);
        let later = graph.stages[position + 1..].iter().flat_map(|later| later.versions_read(&graph.nodes));
        let needed = BTreeSet::from_iter(later.chain(graph.results.iter().copied()));
        let writes = Footprint::of(graph, stage).traffic(graph, stage, self.call, false).writes;
        Uniforms::new(graph, self.call).region(stage).length(stage.rank() - 1) > 1
            && writes.iter().all(|(_, overwritable)| overwritable.is_some_and(|old| !needed.contains(&old)))
    }

    /// Whether one streaming kernel can compute `stages`.
    pub fn streams(&self, stages: Range<usize>) -> bool {
        let Some(run) = self.graph.stages.get(stages.clone()) else { return false };
        let updates = || run.iter().flat_map(Stage::updates);
        !self.graph.follows_stop(stages.start)
            && stages.into_iter().all(|position| self.suits(position))
            && updates().next().is_some()
            && updates().all(|update| update.layer.is_some() || !update.is_intermediate())
            && partials::reductions(run).count() <= MAX_FUSED_TOTALS
            && fusion::obstacle_kind(self.graph, &self.call.layouts, run).is_none()
    }

    /// The longest run that [streams](Tiling::streams), of at `most` so many stages from the `first` on.
    pub fn longest_run(&self, first: usize, most: usize) -> Option<Range<usize>> {
        let suited = (first..self.graph.stages.len()).take(most.max(1)).take_while(|&position| self.suits(position));
        (1..=suited.count()).rev().map(|length| first..first + length).find(|run| self.streams(run.clone()))
    }

    /// The pipeline of `stages`, which stores what is read after them.
    pub fn pipeline(&self, stages: Range<usize>, walk: Option<usize>) -> Pipeline {
        let graph = self.graph;
        let later: BTreeSet<Version> =
            graph.stages[stages.end..].iter().flat_map(|stage| stage.versions_read(&graph.nodes)).collect();
        let is_kept = |Update { version, layer, .. }: &&Update| {
            layer.is_some() || later.contains(version) || graph.results.contains(version)
        };
        let updates = graph.stages[stages.clone()].iter().flat_map(Stage::updates);
        let outputs: Vec<Version> = updates.filter(is_kept).map(|update| update.version).collect();
        let transient =
            stencil_ir::transient_results(graph, 0).into_iter().filter(|(result, _)| !later.contains(result));
        let grid = outputs.first().map_or_else(|| self.grid(stages.start), |it| it.grid);
        let is_partial = self.covers[stages.start] != Some(Cover::Much);
        let pipeline = Pipeline::new((graph, &self.call.layouts), stages, &outputs, grid, walk);
        Pipeline { is_partial, ..pipeline }.with_transient(transient).aligned_to(&self.call.layouts)
    }
}

/// The axes that are worth walking along in a kernel for `stages`: the first with several cells, and the first along
/// which cells share anything. The problems along those before that one are independent, as the members of an ensemble are.
pub(crate) fn walks(graph: &Graph, call: &Call, stages: &[Stage]) -> Vec<usize> {
    let (region, last) = (Uniforms::new(graph, call).region(&stages[0]), stages[0].rank() - 1);
    let footprint = graph.nodes.footprint(stages.iter().flat_map(Stage::values));
    let first = (0..last).find(|&axis| region.length(axis) > 1).unwrap_or(0);
    let coupled = (first..last).find(|&axis| footprint.values().any(|reach| reach.moves_along(axis)));
    [first].into_iter().chain(coupled.filter(|&axis| axis != first)).collect()
}

/// The grid that tiles would cover: one that `stage` assigns to. If it only reduces, one that it streams, and that has
/// its region in every call.
fn tiled_grid(graph: &Graph, layouts: &[Layout], stage: &Stage) -> Option<GridId> {
    if stage.reductions().is_empty() || !stage.updates().is_empty() {
        return stage.updates().first().filter(|_| !graph.is_scalar(stage)).map(|update| update.version.grid);
    }
    let region = Ranges::of(graph, layouts, stage)?.region;
    let streamed = graph.nodes.reads(stage.values()).filter(|(read, _)| read.is_aligned(stage.rank()));
    streamed.map(|(read, _)| read.version.grid).find(|grid| layouts[grid.0].cells().intersection(&region) == region)
}

pub(crate) fn versions_made(stages: &[Stage]) -> impl Iterator<Item = Version> {
    stages.iter().flat_map(|stage| stage.updates()).map(|update| update.version)
}

pub(crate) fn intermediates(stages: &[Stage]) -> impl Iterator<Item = Version> {
    stages.iter().flat_map(Stage::updates).filter(|update| update.is_intermediate()).map(|update| update.version)
}

/// The values that a kernel with tiles computes for each cell of `stage`.
fn values_computed(graph: &Graph, stage: &Stage) -> usize {
    match graph.is_reuse_off {
        true => graph.nodes.elements(stage.values()).len(),
        false => graph.nodes.footprint(stage.values()).len(),
    }
}
