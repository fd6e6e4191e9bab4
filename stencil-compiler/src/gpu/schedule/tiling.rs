//! Which stages suit the kernels that cover a whole grid with tiles.

use super::pipeline::Pipeline;
use super::ranges::Ranges;
use super::{fusion, partials};
use stencil_ir::{Call, Frozen, Graph, GridId, Layout, Stage, Uniforms, Update, Version};

use std::collections::BTreeSet;
use std::ops::Range;

/// Kernels with tiles index each axis with an `i32`, and need space for halos and images.
pub(crate) const MAX_TILED_EXTENT: usize = 1 << 29;

/// A stage that reaches farther has nothing to gain from holding its neighbours.
pub(crate) const MAX_TILED_REACH: i32 = 64;

/// A stage of more values does not fit in the registers, and would take long to schedule.
const MAX_TILED_NODES: usize = 8000;

pub(crate) struct Tiling<'a> {
    pub graph: &'a Frozen,
    pub call: &'a Call,
    /// For each stage, whether its size and its reach suit tiles.
    suits: Vec<bool>,
}

impl<'a> Tiling<'a> {
    pub fn new(graph: &'a Frozen, call: &'a Call) -> Tiling<'a> {
        let uniforms = Uniforms::new(graph, call);
        let fits = call.layouts.iter().flat_map(Layout::shape).all(|&extent| extent <= MAX_TILED_EXTENT);
        let suits = |stage: &Stage| {
            let Some(grid) = tiled_grid(graph, &call.layouts, stage) else { return false };
            let cells = call.layouts[grid.0].cell_count();
            let is_patch = cells > 1 << 16 && uniforms.region(stage).count() < cells / 4;
            let footprint = graph.nodes.footprint(stage.values());
            let mut corners = footprint.values().flat_map(|reach| [reach.low.0, reach.high.0]).flatten();
            fits && !is_patch
                && values_computed(graph, stage) <= MAX_TILED_NODES
                && corners.all(|distance| distance.abs() <= MAX_TILED_REACH)
        };
        Tiling { graph, call, suits: graph.stages.iter().map(suits).collect() }
    }

    /// Whether the size and the reach of the stage at `position` suit tiles.
    pub fn suits(&self, position: usize) -> bool {
        self.suits[position]
    }

    /// Whether a marching kernel can compute the stage at `position`.
    pub fn marches(&self, position: usize) -> bool {
        let stage = &self.graph.stages[position];
        // A thread has one total for all its cells, and enough of them only if it has rows.
        let reduces_whole = stage.rank() > 1 && !partials::kept_axes(stage).contains(&true);
        self.suits[position]
            && (stage.reductions().is_empty() || reduces_whole)
            && (stage.updates().is_empty()
                || fusion::obstacle_but_reductions(self.graph, &self.call.layouts, std::slice::from_ref(stage))
                    .is_none())
    }

    /// Whether one streaming kernel can compute `stages`.
    pub fn streams(&self, stages: Range<usize>) -> bool {
        let Some(run) = self.graph.stages.get(stages.clone()) else { return false };
        !self.graph.follows_stop(stages.start)
            && self.suits[stages].iter().all(|&suits| suits)
            && !run.iter().flat_map(|stage| stage.updates()).any(Update::is_intermediate)
            && fusion::obstacle_kind(self.graph, &self.call.layouts, run).is_none()
    }

    /// The pipeline of `stages`, which stores what is read after them.
    pub fn pipeline(&self, stages: Range<usize>) -> Pipeline {
        let graph = self.graph;
        let later: BTreeSet<Version> =
            graph.stages[stages.end..].iter().flat_map(|stage| stage.versions_read(&graph.nodes)).collect();
        let is_kept = |version: &Version| later.contains(version) || graph.results.contains(version);
        let outputs: Vec<Version> = versions_made(&graph.stages[stages.clone()]).filter(is_kept).collect();
        let transient =
            stencil_ir::transient_results(graph, 0).into_iter().filter(|(result, _)| !later.contains(result));
        let grid = outputs
            .first()
            .map(|it| it.grid)
            .or_else(|| tiled_grid(graph, &self.call.layouts, &graph.stages[stages.start]));
        Pipeline::new(graph, stages, &outputs, grid.expect("the stages suit tiles"))
            .with_transient(transient)
            .aligned_to(&self.call.layouts)
    }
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

/// The values that a kernel with tiles computes for each cell of `stage`.
fn values_computed(graph: &Graph, stage: &Stage) -> usize {
    match graph.is_reuse_off {
        true => graph.nodes.elements(stage.values()).len(),
        false => graph.nodes.footprint(stage.values()).len(),
    }
}
