//! Which stages can share a streaming kernel, and why the others cannot.
//!
//! `b = a[i - 1] + a[i + 1]; c = b[i - 1] + b[i + 1]` becomes one kernel, which stores `b` only if it is read later.
//! With `c = b[0]` it stays two, since a tile sees only its own part of `b`.

use super::layers::with_layers;
use super::partials;
use super::ranges::Ranges;
use super::stagger::{Stagger, are_near, assigned};
use std::collections::BTreeSet;
use stencil_ir::{Call, Frozen, Layout, MAX_RANK, Node, Obstacle, Reach, Read, Rule, Stage, Version};

/// What keeps a stage out of the kernel of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ObstacleKind {
    #[error("an edge or a single cell is assigned")]
    Edge,
    #[error("a reduction keeps an axis, or has another region than the grids that are assigned")]
    Reduction,
    #[error("a total is used")]
    Total,
    #[error("points are added to a grid")]
    Scatter,
    #[error("a sweep is made")]
    Sweep,
    #[error("grids of different shapes are assigned")]
    Shape,
    #[error("a grid that was just assigned is read with other subscripts than the loop's")]
    Subscripts,
    #[error("a grid that was just assigned is read through a clamp or an image")]
    Rule,
    #[error("an axis is periodic for some shifted reads and not for others")]
    PartlyPeriodic,
}

/// The reason, if there is one, why `stages` cannot run as one streaming kernel.
pub(crate) fn obstacle_kind(graph: &Frozen, layouts: &[Layout], stages: &[Stage]) -> Option<ObstacleKind> {
    if let Some(obstacle) = obstacle_of_reductions(graph, stages) {
        return Some(obstacle);
    }
    if stages.iter().any(|stage| stage.scatter().is_some()) {
        return Some(ObstacleKind::Scatter);
    }
    if stages.iter().any(|stage| stage.sweep().is_some()) {
        return Some(ObstacleKind::Sweep);
    }
    if stages.iter().any(|stage| stage.is_edge()) {
        return Some(ObstacleKind::Edge);
    }
    let first = layouts[assigned(stages).next()?.0].cells();
    if !assigned(stages).all(|grid| are_near(&layouts[grid.0].cells(), &first)) {
        return Some(ObstacleKind::Shape);
    }
    let stagger = Stagger::of(layouts, assigned(stages)).expect("they assign");
    let is_covered = |stage: &Stage| {
        let region = Ranges::of(graph, layouts, stage).map(|ranges| ranges.region);
        region.is_some_and(|region| region.rank() == first.rank() && stagger.hull.contains(&region))
    };
    if !stages.iter().filter(|stage| stage.updates().is_empty()).all(is_covered) {
        return Some(ObstacleKind::Reduction);
    }

    // A tile sees the cells that it makes itself only as they stream by.
    if graph.nodes.gathers(stages.iter().flat_map(Stage::values)).any(|(gather, _)| makes(stages, gather.version)) {
        return Some(ObstacleKind::Subscripts);
    }
    for (read, reach) in reads_of_own_versions(graph, stages) {
        if !read.is_aligned(first.rank()) {
            return Some(ObstacleKind::Subscripts);
        }
        for (axis, rules) in graph.grids[read.grid.0].rules.iter().enumerate() {
            let overhang = stagger.overhang(layouts[read.version.grid.0].shape(), axis);
            let are_reached = [reach.low[axis] < 0, reach.high[axis] + overhang > 0];
            if rules[0] == Rule::Periodic && stagger.is_along(axis) && (overhang > 0 || reach.moves_along(axis)) {
                return Some(ObstacleKind::Shape);
            }
            let mut sides = rules.iter().zip(are_reached);
            if sides.any(|(rule, is_reached)| is_reached && rule.turns_back()) {
                return Some(ObstacleKind::Rule);
            }
        }
    }

    partly_periodic_axes(graph, layouts, stages).contains(&true).then_some(ObstacleKind::PartlyPeriodic)
}

/// A thread has one total for all its cells, and the kernel finishes those only at its end.
fn obstacle_of_reductions(graph: &Frozen, stages: &[Stage]) -> Option<ObstacleKind> {
    let targets = BTreeSet::from_iter(partials::reductions(stages).map(|reduction| reduction.version.grid));
    if targets.is_empty() {
        return None;
    }
    let read = graph.nodes.versions(stages.iter().flat_map(Stage::values)).map(|version| version.grid);
    if read.chain(assigned(stages)).chain(graph.scalars.iter().copied()).any(|grid| targets.contains(&grid)) {
        return Some(ObstacleKind::Total);
    }
    stages.iter().any(|stage| partials::kept_axes(stage).contains(&true)).then_some(ObstacleKind::Reduction)
}

/// A tile that hangs over a periodic edge stands in for the cells at the other side, which is right only if
/// everything that it looks at beside a cell wraps around too. These are the axes on which something does not.
pub(crate) fn partly_periodic_axes(graph: &Frozen, layouts: &[Layout], stages: &[Stage]) -> [bool; MAX_RANK] {
    let shape_of = |version: Version| layouts[version.grid.0].shape();
    let first = assigned(stages).next().expect("they assign");
    let (shape, wrapped) = (layouts[first.0].shape(), wrapped_axes(graph, stages));
    let wraps = |node: &Node, axis: usize| match node {
        Node::Index(_) => false,
        Node::Read(read) => {
            read.is_aligned(shape.len())
                && graph.grids[read.grid.0].rules[axis][0] == Rule::Periodic
                && shape_of(read.version)[axis] == shape[axis]
        }
        _ => true,
    };
    let footprint = graph.nodes.footprint(stages.iter().flat_map(Stage::values));
    std::array::from_fn(|axis| {
        wrapped[axis]
            && footprint.iter().any(|(&node, reach)| reach.moves_along(axis) && !wraps(&graph.nodes[node], axis))
    })
}

/// The first obstacle in two steps of `graph`, if any keeps them from being one kernel.
pub fn obstacle(graph: &Frozen, call: &Call) -> Option<Obstacle> {
    let (graph, call) = with_layers(graph, call);
    let (twice, layouts) = (graph.unrolled(2), &call.layouts);
    twice.stages.iter().enumerate().find_map(|(last, stage)| {
        let reason = obstacle_kind(&twice, layouts, &twice.stages[..=last])?;
        Some(Obstacle { line: stage.line, reason: reason.to_string() })
    })
}

/// The axes along which `stages` read their own results across a periodic edge.
pub(crate) fn wrapped_axes(graph: &Frozen, stages: &[Stage]) -> [bool; MAX_RANK] {
    let mut wrapped = [false; MAX_RANK];
    for (read, reach) in reads_of_own_versions(graph, stages) {
        for (axis, rules) in graph.grids[read.grid.0].rules.iter().enumerate() {
            wrapped[axis] |= rules[0] == Rule::Periodic && reach.moves_along(axis);
        }
    }
    wrapped
}

fn reads_of_own_versions<'a>(graph: &'a Frozen, stages: &'a [Stage]) -> impl Iterator<Item = (&'a Read, Reach)> {
    graph.nodes.reads(stages.iter().flat_map(Stage::values)).filter(move |(read, _)| makes(stages, read.version))
}

fn makes(stages: &[Stage], version: Version) -> bool {
    stages.iter().flat_map(|stage| stage.updates()).any(|update| update.version == version)
}
