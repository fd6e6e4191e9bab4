//! Takes large reductions out of the way of fused steps, by storing their terms.
//!
//! `rows[i] += u * v` becomes `terms = u * v; rows[i] += terms`. The first is an assignment like any other, which the
//! interior fuses and a [boundary region](super::boundary_region) puts right. Only the second needs all cells of a step.

use super::tiling::Tiling;
use stencil_ir::{Call, Forall, Frozen, Graph, Layout, Read, Stage, StageKind, Subscript, Update, Version};

/// The graph of `tiling` in that form, and its call with the layouts of the grids of terms.
pub(crate) fn with_stored_terms(tiling: &Tiling) -> (Frozen, Call) {
    let (written, mut call) = (tiling.graph, tiling.call.clone());
    let (mut graph, number) = (Graph { stages: Vec::new(), ..Graph::clone(written) }, written.last_version() + 1);
    for (position, stage) in written.stages.iter().enumerate() {
        let is_large = !stage.reductions().is_empty() && !stage.is_edge() && tiling.suits(position);
        let Some(like) = is_large.then(|| tiling.grid(position)) else {
            graph.stages.push(stage.clone());
            continue;
        };
        let (mut updates, mut reductions) = (stage.updates().to_vec(), stage.reductions().to_vec());
        for reduction in &mut reductions {
            let ty = graph.nodes.ty(reduction.value.node);
            let version = Version { grid: graph.add_intermediate_grid(ty, stage.rank()), number };
            call.layouts.push(Layout::new(ty, call.layouts[like.0].shape()).expect("it is as large as a grid"));
            updates.push(Update::intermediate(version, reduction.value));
            let subscripts = Subscript::aligned(stage.rank()).collect();
            reduction.value = graph.nodes.read(Read { version, grid: version.grid, subscripts }, ty);
        }
        let reducing = StageKind::Forall(Forall { reductions, ..Forall::default() });
        graph
            .stages
            .extend([StageKind::assigning(updates, false), reducing].map(|kind| Stage { kind, ..stage.clone() }));
    }
    (Frozen::new(graph), call)
}
