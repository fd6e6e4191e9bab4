//! Cuts a stencil of stencils between the two, so that neither kernel has the halo of both.
//!
//! `v = d(k * d(u))` becomes `t = k * d(u)` and then `v = d(t)`.

use crate::gpu::schedule::materialise::{Price, Producer, cheapest, instructions, materialise};
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::{Graph, Layout, NodeId, Nodes, Offset, Stage};

/// The values of `stage` that spare it so many instructions for each of their bytes, if they are stored.
pub(super) fn shared_values(nodes: &Nodes, stage: &Stage, byte: u32) -> BTreeSet<NodeId> {
    // A thread's queues serve the shifts along axis 0.
    let mut columns: BTreeMap<NodeId, BTreeSet<Offset>> = BTreeMap::new();
    for element in nodes.elements(stage.values()) {
        columns.entry(element.node).or_default().insert(element.shift.with(0, 0));
    }
    let price = |node: NodeId| {
        let repeats = columns[&node].len() as u64 - 1;
        let loaded = repeats + u64::from(byte) * nodes.ty(node).size() as u64;
        Price { computed: repeats * instructions(nodes, node), loaded: Some(loaded) }
    };
    cheapest(nodes, stage, price).0
}

/// Appends the stages that store those, and then `stage`. Their grids, whose versions have this `number`, get `layouts`.
pub(super) fn cut(graph: &mut Graph, layouts: &mut Vec<Layout>, mut stage: Stage, byte: u32, number: usize) {
    let (values, shape) =
        (shared_values(&graph.nodes, &stage, byte), layouts[stage.updates()[0].version.grid.0].shape().to_vec());
    let mut added = BTreeMap::new();
    for Producer { stage, axes } in materialise(graph, &mut stage, &values, number) {
        let shape = Vec::from_iter(axes.into_iter().map(|(axis, further)| shape[axis] + further as usize));
        for grid in stage.updates().iter().map(|update| update.version.grid) {
            added.insert(grid, Layout::new(graph.grids[grid.0].ty, &shape).expect("it is hardly larger than a grid"));
        }
        graph.stages.push(stage);
    }
    layouts.extend(added.into_values());
    graph.stages.push(stage);
}
