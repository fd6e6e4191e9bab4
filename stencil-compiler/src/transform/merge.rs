//! Merges neighbouring stages that one visit to each cell can compute, and drops what is never read.
//!
//! ```text
//! forall i in u { a = u[i - 1]; }          forall i in u {
//! forall i in u { b = 2.0 * a; }     ->        (a, b) = (u[i - 1], 2.0 * u[i - 1]);
//!                                          }
//! ```
//!
//! It changes no operation. Afterwards nothing reads a version that a reduction, a scatter or a sweep has replaced, so
//! those can work in place.

use std::collections::HashSet;
use stencil_ir::{Forall, Graph, Node, Nodes, Span, Stage, StageKind, Update, Value, Version};

pub(super) fn stages(mut graph: Graph) -> Graph {
    let mut fresh = graph.last_version();
    let read: HashSet<Version> = graph.nodes.versions(graph.stages.iter().flat_map(Stage::values)).collect();
    let mut stages: Vec<Stage> = Vec::new();
    for stage in std::mem::take(&mut graph.stages) {
        match stages.last_mut().filter(|last| can_merge(&graph.nodes, last, &stage, &read)).and_then(Stage::forall_mut)
        {
            Some(last) => merge(&mut graph.nodes, last, stage),
            None => stages.push(stage),
        }
    }
    let mut needed: HashSet<Version> = graph.results.iter().copied().collect();
    for mut stage in stages.into_iter().rev() {
        match &mut stage.kind {
            StageKind::Forall(forall) => forall.updates.retain(|update| needed.contains(&update.version)),
            StageKind::Sweep(sweep) => sweep.drop_overwritten(),
            StageKind::Scatter(_) => {}
        }
        needed.extend(graph.nodes.versions(stage.values()));
        // All but updates work in place, so what is still to be read is copied for them.
        let (mut copies, line, updates) = (Vec::new(), stage.line, stage.updates().len());
        for [_, previous] in stage.changes_mut().into_iter().skip(updates).filter(|[_, old]| needed.contains(old)) {
            fresh += 1;
            copies.push(copy(&mut graph, previous, fresh, line));
        }
        needed.extend(stage.changes().map(|(_, previous)| previous));
        graph.stages.extend([stage].into_iter().chain(copies).filter(|stage| stage.changes().next().is_some()));
    }
    graph.stages.reverse();
    graph
}

/// A stage that makes a new version with the cells of `version`, which becomes that one.
fn copy(graph: &mut Graph, version: &mut Version, number: usize, line: u32) -> Stage {
    let (grid, previous) = (&graph.grids[version.grid.0], *version);
    let nowhere = graph.nodes.constant(Value::I64(0)).node;
    version.number = number;
    let updates = vec![Update::new(*version, previous, graph.nodes.constant(grid.ty.of(0)))];
    let region = vec![Span { start: nowhere, end: nowhere }; grid.rank()];
    Stage { line, region, kind: StageKind::assigning(updates, false) }
}

/// Whether `next` covers the same cells as `stage`, and reads what that makes only at the cell itself.
/// `read` has the versions that any value of the graph reads.
fn can_merge(nodes: &Nodes, stage: &Stage, next: &Stage, read: &HashSet<Version>) -> bool {
    let (Some(first), Some(second)) = (stage.forall(), next.forall()) else { return false };
    let is_updated = |version| first.updates.iter().any(|update| update.version == version);
    let is_reduced = |version| first.reductions.iter().any(|reduction| reduction.version == version);
    // One kernel has one way to share its cells among threads.
    let reductions = first.reductions.iter().chain(&second.reductions);
    let kept: HashSet<_> = reductions.map(|it| it.kept_axes()).filter(|axes| axes.contains(&true)).collect();
    stage.region == next.region
        && kept.len() <= 1
        && second.reductions.iter().all(|reduction| !is_updated(reduction.previous))
        // A reduction may go on from another in place, unless something reads the total between them.
        && !second.reductions.iter().any(|it| is_reduced(it.previous) && read.contains(&it.previous))
        && !nodes.versions(next.values()).chain(second.updates.iter().map(|update| update.previous)).any(is_reduced)
        && !nodes.gathers(next.values()).any(|(gather, _)| is_updated(gather.version))
        && nodes.reads(next.values()).all(|(it, reach)| !is_updated(it.version) || it.is_own_cell(stage.rank(), reach))
}

fn merge(nodes: &mut Nodes, first: &mut Forall, mut next: Stage) {
    let made = |version: Version| first.updates.iter().find(|earlier| earlier.version == version);
    next.substitute(nodes, |nodes, leaf| match &nodes[leaf] {
        Node::Read(read) => made(read.version).map(|earlier| earlier.value),
        _ => None,
    });
    let second = next.forall_mut().expect("only a `forall` is merged");
    for update in &mut second.updates {
        update.previous = made(update.previous).map_or(update.previous, |earlier| earlier.previous);
    }
    first.updates.append(&mut second.updates);
    first.reductions.append(&mut second.reductions);
}
