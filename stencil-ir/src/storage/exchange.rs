//! Keeps only those cells of an old version that are still to be read.
//!
//! In `let held = u[p, j]; u[p, j] = u[q, j]; u[q, j] = held;`, the last statement reads `u` as it was before the
//! first. So the two versions need a buffer each. Rows `p` and `q` are copied to the temporary, which then stands for
//! the old version, and the new one is made in the buffer that has all the other rows.

use super::traffic::{is_small, most_cells};
use crate::bounds::{Access, Footprint};
use crate::call::{Call, Uniforms};
use crate::cells::Boxes;
use crate::graph::{Frozen, Graph, Update, Version};

/// What is done before a stage: [`Exchange::boxes`] are copied from the first buffer to the second, and then the two
/// exchange their numbers.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// The position of the stage.
    pub stage: usize,
    /// The version that it makes.
    pub version: Version,
    /// The buffers of the version that it replaces, and of the one that it makes.
    pub buffers: [usize; 2],
    /// The reads of the replaced version from the stage on, each with the position of its stage.
    reads: Vec<(usize, Access)>,
}

impl Exchange {
    /// The one before `update`, if its region and all that is still read of the version that it replaces are small.
    pub(super) fn new(graph: &Frozen, call: &Call, update: &Update, buffers: [usize; 2]) -> Option<Exchange> {
        let Update { version, previous, .. } = *update;
        let first = graph.stages.iter().position(|stage| stage.changes().any(|(made, _)| made == version))?;
        let (nodes, layout, later) = (&graph.nodes, &call.layouts[version.grid.0], &graph.stages[first..]);
        let successors = later.iter().flat_map(|stage| stage.changes()).filter(|&(_, replaced)| replaced == previous);
        let is_needed_whole = successors.count() > 1 || graph.results.contains(&previous);
        if is_needed_whole || previous == version || !is_small(most_cells(graph, &later[0], call), layout) {
            return None;
        }
        let accesses = |(at, stage)| Footprint::of(graph, stage).accesses.into_iter().map(move |access| (at, access));
        let reads: Vec<_> =
            (first..).zip(later).flat_map(accesses).filter(|(_, access)| access.version == previous).collect();
        let moves = reads.iter().any(|(at, access)| graph.stages[*at].region_moves(nodes) || access.moves(nodes));
        let exchange = Exchange { stage: first, version, buffers, reads };
        let count = |uniforms: &Uniforms<'_>| exchange.boxes(graph, uniforms).iter().map(|cells| cells.count()).sum();
        let stays_small = Uniforms::new(graph, call).at_each_step(moves, count).all(|cells| is_small(cells, layout));
        stays_small.then_some(exchange)
    }

    /// The cells that are still to be read at the step of `uniforms`.
    pub fn boxes(&self, graph: &Graph, uniforms: &Uniforms<'_>) -> Boxes {
        let regions = self.reads.iter().map(|(stage, access)| (uniforms.region(&graph.stages[*stage]), access));
        let regions = regions.filter(|(region, _)| !region.is_empty());
        regions.flat_map(|(region, access)| access.cells(uniforms, &region)).collect()
    }
}
