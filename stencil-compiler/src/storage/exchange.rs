//! Keeps only those cells of an old version that are still to be read.
//!
//! In `let held = u[p, j]; u[p, j] = u[q, j]; u[q, j] = held;`, the last statement reads `u` as it was before the first.
//! So the two versions need a buffer each. Rows `p` and `q` are copied to the spare, which then stands for the old
//! version, and the new one is made in the buffer that has all the other rows.

use super::traffic::{greatest, is_small, most_cells};
use crate::boundary::Rule;
use crate::call::{Call, Cells, Uniforms};
use crate::frozen::Frozen;
use crate::graph::{Graph, Reach, Read, Subscript, Update, Version};

/// What is done before a stage: [`Exchange::boxes`] are copied from the first buffer to the second, and then the two
/// exchange their numbers.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// The position of the stage.
    pub stage: usize,
    /// The version that it makes.
    pub version: Version,
    /// Those of the version that it replaces, and of the one that it makes.
    pub buffers: [usize; 2],
    /// The reads of the former from the stage on, each with the position of its own.
    reads: Vec<(usize, Read, Reach)>,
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
        let (mut reads, mut moves) = (Vec::new(), false);
        for (position, stage) in (first..).zip(later) {
            if nodes.gathers(stage.values()).any(|(gather, _)| gather.version == previous) {
                return None;
            }
            for (read, reach) in nodes.reads(stage.values()).filter(|(read, _)| read.version == previous) {
                let mut positions = read.subscripts.iter().filter_map(Subscript::position);
                moves |= stage.region_moves(nodes) || positions.any(|node| nodes.uses_counter(node));
                reads.push((position, read.clone(), reach));
            }
        }
        let exchange = Exchange { stage: first, version, buffers, reads };
        let count = |uniforms: &Uniforms<'_>| exchange.boxes(graph, call, uniforms).iter().map(Cells::count).sum();
        is_small(greatest(graph, call, moves, count), layout).then_some(exchange)
    }

    /// The cells that are still to be read at the step of `uniforms`. They are inside the grid, and none is empty.
    pub fn boxes(&self, graph: &Graph, call: &Call, uniforms: &Uniforms<'_>) -> Vec<Cells> {
        let whole = call.layouts[self.version.grid.0].cells();
        let mut boxes = Vec::new();
        for (stage, read, reach) in &self.reads {
            let region = uniforms.region(&graph.stages[*stage]);
            if !region.is_empty() {
                let is_periodic = |axis: usize| graph.grids[read.grid.0].rules[axis][0] == Rule::Periodic;
                boxes.extend(uniforms.cells_read(&region, read, *reach).folded(&whole, is_periodic));
            }
        }
        boxes.retain(|cells| !cells.is_empty());
        boxes
    }
}
