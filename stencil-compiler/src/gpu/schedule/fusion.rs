//! Which stages can share a streaming kernel, and why the others cannot.
//!
//! `b = a[i - 1] + a[i + 1]; c = b[i - 1] + b[i + 1]` becomes one kernel, which stores `b` only if it is read later.
//! With `c = b[0]` it stays two, since a tile sees only its own part of `b`.

use super::stagger::{Stagger, are_near, assigned};
use stencil_ir::{Frozen, Layout, MAX_RANK, Node, Obstacle, Reach, Read, Rule, Stage, Version};

/// What keeps a stage out of the kernel of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ObstacleKind {
    #[error("an edge or a single cell is assigned")]
    Edge,
    #[error("a reduction is made")]
    Reduction,
    #[error("cells are checked in every step")]
    Check,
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
    if let Some(reduction) = stages.iter().flat_map(|stage| stage.reductions()).next() {
        let is_check = graph.flag == Some(reduction.version.grid);
        return Some(if is_check { ObstacleKind::Check } else { ObstacleKind::Reduction });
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
    let first = layouts[stages[0].updates()[0].version.grid.0].cells();
    if !assigned(stages).all(|grid| are_near(&layouts[grid.0].cells(), &first)) {
        return Some(ObstacleKind::Shape);
    }
    let stagger = Stagger::of(layouts, assigned(stages)).expect("they assign");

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

/// A tile that hangs over a periodic edge stands in for the cells at the other side, which is right only if
/// everything that it looks at beside a cell wraps around too. These are the axes on which something does not.
pub(crate) fn partly_periodic_axes(graph: &Frozen, layouts: &[Layout], stages: &[Stage]) -> [bool; MAX_RANK] {
    let shape_of = |version: Version| layouts[version.grid.0].shape();
    let (shape, wrapped) = (shape_of(stages[0].updates()[0].version), wrapped_axes(graph, stages));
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
pub fn obstacle(graph: &Frozen, layouts: &[Layout]) -> Option<Obstacle> {
    let twice = graph.unrolled(2);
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
